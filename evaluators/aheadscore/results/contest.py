"""Models on one set of shared rows, and the test between any two of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.errors import plural
from aheadscore.kernel import Pairs
from aheadscore.kernel.sum_tables import add_up, label_columns
from aheadscore.metrics import Metric
from aheadscore.results.difference import Difference
from aheadscore.results.losses import ModelLosses
from aheadscore.results.paired_test import LEAST_ORIGINS, LEVEL, ROUNDING, cosine_terms, overlapping, paired_test
from aheadscore.times.bins import Bin, Bins, assign_bins

TELLING_ORIGINS = 8
"""With fewer independent origins than this, only a large difference shows."""
BOUND_CONFIDENCE = 0.8
"""A surer bound would stop so many equal models on a short backtest that no team would keep the gate."""
BOUND_TERMS = TELLING_ORIGINS - 1
"""The bound takes so many cosine terms if the origins allow. With the test's two, it stops more equal models."""


@dataclass(frozen=True)
class Contest:
    """Arrays with an element for each origin, step and segment."""

    origin: Array
    step: Array
    day: Array
    rows: Array
    weight: Array
    losses: ModelLosses
    most_origins: int | None

    @classmethod
    def of(cls, pairs: Pairs, loss: Metric) -> Contest:
        origin, step, day, rows, weight = (
            pairs.sums[n].to_numpy() for n in ("origin", "step", "day", "rows", "weight")
        )
        return cls(
            origin, step, day, rows, weight, ModelLosses.of(loss, pairs.sums, len(pairs.issued)), pairs.most_origins
        )

    def take(self, cells: Array) -> Contest:
        arrays = {name: getattr(self, name)[cells] for name in ("origin", "step", "day", "rows", "weight")}
        return Contest(**arrays, losses=self.losses.take(cells), most_origins=self.most_origins)

    def by_bin(self, bins: Bins) -> Iterator[tuple[Bin, Contest]]:
        stepped = np.flatnonzero(self.step > 0)
        found, places = assign_bins(bins, self.step[stepped], self.day[stepped])
        for place, cells in pd.Series(places).groupby(places).indices.items():
            yield found[place], self.take(stepped[cells])

    def share_of(self, whole: Contest, model: int) -> float:
        """The share of a whole's weight that these rows hold or, if that is more, of a model's loss."""
        with np.errstate(all="ignore"):
            loss = np.divide(self.losses.total_loss(model), whole.losses.total_loss(model))
            return float(np.fmax(self.weight.sum() / whole.weight.sum(), loss))

    def _independent(self, origins: int) -> int:
        """Integer times of series that share no clock, as in M4, only look like different origins."""
        if self.most_origins is None or origins <= self.most_origins:
            return origins
        return self.most_origins if self.step.any() else 1

    def difference(self, name: str, champion: int = 0, challenger: int = 1) -> Difference:
        ticks, at = np.unique(self.origin, return_inverse=True)
        count, origins = int(self.rows.sum()), self._independent(len(ticks))
        if not count:
            return Difference(name, 0, 0, reason="no row has both models' forecasts and an actual")
        ours, theirs = self.losses.values[[champion, challenger]].tolist()
        if np.isnan(change := theirs - ours):
            metric = self.losses.metric
            return Difference(name, count, origins, reason=f"{metric.name} is undefined where {metric.undefined}")
        found = Difference(name, count, origins, ours, theirs, change, change / abs(ours) if ours else None)
        (first, second), effect = self.losses.by_group([champion, challenger])
        by_origin = np.bincount(at, first), np.bincount(at, second)
        error, badness = self.losses.error_of(champion), self.losses.badness
        excess = float(badness[challenger] - badness[champion]) / error if error else None
        if origins == len(ticks):
            found = replace(found, origins_won=int((by_origin[1] < by_origin[0]).sum()))
        found = replace(found, excess=excess)
        if origins < LEAST_ORIGINS:
            reason = f"too few origins to tell skill from luck: {plural(origins, 'origin')}, of {LEAST_ORIGINS} needed"
            return replace(found, reason=reason)

        horizon = int(self.step.max())
        horizons = (ticks[-1] - ticks[0]) / max(horizon, 1) + 1
        in_horizon = overlapping(ticks, horizon)
        overlap = f"its {origins} origins overlap so much that they count as about {horizons:.0f}"
        if not (terms := cosine_terms(origins, in_horizon)):
            return replace(found, reason=f"too few origins to tell skill from luck: {overlap}")
        if (abs(second - first) <= ROUNDING * abs(first)).all():
            found = replace(found, excess=0.0, excess_margin=0.0, excess_bound=0.0)
            return replace(found, low=0.0, high=0.0, p_value=1.0, reason="both have the same loss from every origin")

        weight = np.bincount(at, self.weight)
        counted = weight > 0
        if not (terms := min(terms, int(counted.sum()) - 1)) > 0:
            return replace(found, reason="too few origins have any weight")
        estimate = paired_test(np.bincount(at, second - first)[counted], weight[counted], terms)
        # From a mean loss to the metric, as from the MSE to its root.
        stretch = (
            abs(change / estimate.mean)
            if abs(change) > ROUNDING * abs(ours) and estimate.mean
            else effect * weight.sum()
        )
        margin = float(estimate.margin * stretch)
        found = replace(
            found, low=change - margin, high=change + margin, statistic=estimate.statistic, p_value=estimate.p_value
        )
        if excess is not None and (total := by_origin[0].sum()):
            terms = min(cosine_terms(origins, in_horizon, BOUND_TERMS), int(counted.sum()) - 1)
            ratio = paired_test(by_origin[1][counted], by_origin[0][counted], terms)
            slack = float(ratio.slack(BOUND_CONFIDENCE) * abs(total) * stretch / weight.sum())
            found = replace(found, excess_margin=margin / error, excess_bound=excess + slack / error)
        if estimate.p_value < LEVEL:
            return replace(found, verdict="better" if badness[challenger] < badness[champion] else "worse")
        reason = "the difference is within what chance could give"
        few = horizons < min(TELLING_ORIGINS, origins - 0.5)
        return replace(found, reason=f"{reason}, and {overlap}" if few else reason)


def series_losses(pairs: Pairs, loss: Metric, series: pd.DataFrame) -> ModelLosses:
    """By series, from some of the rows of `pairs.series`, where a series has a row for each of its segments."""
    labels = label_columns(series)
    ids = [name for name in labels if name.startswith("id")]
    return ModelLosses.of(loss, series if ids == labels else add_up([series], ids), len(pairs.issued))
