"""What chance could explain in one model's results, judged by how they scatter from origin to origin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from aheadscore.blocks import Array
from aheadscore.metrics import Metric
from aheadscore.metrics.catalog import coverage_terms
from aheadscore.results.figures import percent
from aheadscore.results.paired_test import LEVEL, Estimate, cosine_terms, cosine_waves, overlapping, paired_test

COVERAGE_SLACK = 0.05
GROSS_MISS = 0.25
"""With too few origins for a test, only an interval that is this far from its level is remarked on."""
FEW_ROWS = 30


class Coverage(NamedTuple):
    """How a central interval did."""

    level: float
    held: float
    miss: float
    """How far it is from its level: below 0 if too narrow. An actual on a bound counts in the interval's favour."""
    clear: bool
    """Whether that is more than a little, and more than chance explains."""

    @classmethod
    def untested(cls, level: float, held: float, miss: float, rows: float) -> Coverage:
        return cls(level, held, miss, abs(miss) >= GROSS_MISS and rows >= FEW_ROWS)

    @property
    def fault(self) -> str:
        return f"{100 * self.level:g}% interval is too {'narrow' if self.miss < 0 else 'wide'}"

    def __str__(self) -> str:
        return f"{self.fault}: it holds {percent(self.held)} of the actuals"


class Scatter:
    """Sums with an `origin`, for forecasts that reach `horizon` ticks ahead. An origin may pool `width` ticks."""

    def __init__(self, sums: Mapping[str, Array], horizon: int, width: int = 1) -> None:
        self.sums = sums
        ticks, self._at = np.unique(sums["origin"], return_inverse=True)
        overlap = overlapping(ticks, horizon)
        self.terms = cosine_terms(len(ticks), overlap)
        self.independent = len(ticks) / overlap * max(1, width // max(horizon, 1))
        """About how many of the origins' horizons do not overlap."""

    def ratio(self, above: str, below: str) -> Estimate | None:
        """One sum over another, or None if there are too few origins for a test."""
        tops, bottoms = (np.bincount(self._at, self.sums[name]) for name in (above, below))
        return estimate_ratio(tops, bottoms, self.terms)

    def ratio_by_step(self, above: str, below: str, steps: Array) -> tuple[Array, Array]:
        """The ends of the 95% interval of one sum over another at each step, NaN where few origins reach it."""
        tops, bottoms = np.zeros((2, len(steps), self._at.max() + 1))
        known = np.isin(self.sums["step"], steps)
        places = steps.searchsorted(self.sums["step"][known]), self._at[known]
        tops[places], bottoms[places] = self.sums[above][known], self.sums[below][known]
        enough = (np.count_nonzero(bottoms, axis=1) > self.terms) & (self.terms > 0)
        ratio, margin = np.full((2, len(steps)), np.nan)
        if enough.any():
            tops, bottoms = tops[enough], bottoms[enough]
            ratio[enough] = tops.sum(axis=1) / bottoms.sum(axis=1)
            residual = (tops - ratio[enough, None] * bottoms) / bottoms.mean(axis=1, keepdims=True)
            error = np.hypot.reduce(cosine_waves(residual, self.terms), axis=1, initial=0) / np.sqrt(
                self.terms * residual.shape[1]
            )
            margin[enough] = scipy.special.stdtrit(self.terms, 1 - LEVEL / 2) * error
        return ratio - margin, ratio + margin

    def coverages(self, metrics: Sequence[Metric]) -> list[Coverage]:
        """Those of the coverage metrics that have sums here. The test allows for their number."""
        summed = [
            one
            for one in metrics
            if all(self.sums.get(f"{term}:rows", np.empty(0)).any() for term in coverage_terms(one))
        ]
        return [self._coverage(metric, LEVEL / len(summed)) for metric in summed]

    def _coverage(self, metric: Metric, test_level: float) -> Coverage:
        covered, inside = coverage_terms(metric)
        level, rows = float(metric.target or 0), float(self.sums["rows"].sum())
        held, strictly = (float(self.sums[term].sum() / self.sums[f"{term}:rows"].sum()) for term in (covered, inside))
        term, miss = (covered, held - level) if held < level else (inside, max(strictly - level, 0))
        if (estimate := self.ratio(term, f"{term}:rows")) is None:
            return Coverage.untested(level, held, miss, rows)
        error = max(estimate.error, (level * (1 - level) / rows) ** 0.5)  # no surer than independent rows would be
        beyond_chance = Estimate(miss, error, estimate.freedom).p_value < test_level
        return Coverage(level, held, miss, beyond_chance and abs(miss) > min(COVERAGE_SLACK, (1 - level) / 2))


def estimate_ratio(above: Array, below: Array, terms: int) -> Estimate | None:
    """The ratio of two totals over a run of origins or periods, or None if too few of those count."""
    counted = below > 0
    terms = min(terms, int(counted.sum()) - 1)
    return paired_test(above[counted], below[counted], terms) if terms > 0 else None


def clearly_more_error(own: Array, other: Array, trials: Array, compared: int) -> Array:
    """Which series' errors exceed another forecast's by more than chance could give in one of so many `compared`.

    A report keeps no sums by series and origin. So each of the `trials` is taken to have an exponential error, apart
    for the two forecasts. Real errors scatter less than that, which makes this slow to single a series out.
    """
    return own > other * scipy.special.fdtri(2 * trials, 2 * trials, 1 - LEVEL / compared)
