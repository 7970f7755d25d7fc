"""The test of a mean loss difference between two models, for forecasts that overlap and records that are short.

It is Diebold and Mariano's, with the variance from equally weighted cosine terms (Lazarus and others, 2018).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy  # which loads a part on first use. Many reports need none, and they take a fifth of a second

from aheadscore.blocks import Array

LEVEL = 0.05
LEAST_ORIGINS = 3
ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A mean, its standard error, and the degrees of freedom of that."""

    mean: float
    error: float
    freedom: int

    @property
    def margin(self) -> float:
        """Half the width of the confidence interval."""
        return self.slack(1 - LEVEL / 2)

    def slack(self, confidence: float) -> float:
        """How far above the mean its one-sided upper bound lies."""
        return float(scipy.special.stdtrit(self.freedom, confidence)) * self.error

    @property
    def p_value(self) -> float:
        if self.error == 0:
            return float(self.mean == 0)
        return float(2 * scipy.special.stdtr(self.freedom, -abs(self.mean) / self.error))

    @property
    def statistic(self) -> float | None:
        return self.mean / self.error if self.error else None


def cosine_waves(values: Array, terms: int) -> Array:
    """The sizes of the slowest few cosine waves along the last axis."""
    return scipy.fft.dct(values, norm="ortho")[..., 1 : terms + 1]


def cosine_variance(values: Array, terms: int) -> float:
    """The long-run variance of a series: the mean square of its slowest few cosine waves."""
    return float(np.square(cosine_waves(values, terms)).mean())


def overlapping(origins: Array, horizon: int) -> int:
    """How many of the distinct, rising origins usually fall within one horizon."""
    within = np.searchsorted(origins, origins + max(horizon, 1)) - np.arange(len(origins))
    return int(np.quantile(within, 0.9, method="higher"))


def cosine_terms(origins: int, overlap: int, fewest: int = 2) -> int:
    """Few terms are safe from errors that persist, and many give power. With none there is no test."""
    if origins < LEAST_ORIGINS:
        return 0
    return int(min(origins - 1, max(fewest, 0.7 * origins ** (2 / 3)), origins / (1.5 * overlap - 0.5)))


def paired_test(difference: Array, weight: Array, terms: int) -> Estimate:
    """From each origin's total loss difference and the rows behind it.

    The totals are over all series, which makes the test indifferent to how those move together.
    """
    mean = float(difference.sum() / weight.sum())
    residual = (difference - mean * weight) / weight.mean()
    size = float(np.abs(residual).max()) or 1.0  # huge errors must not overflow when squared
    variance = cosine_variance(residual / size, terms)
    if variance <= ROUNDING**2 * len(residual):  # no slow wave at all, as when two values alternate
        variance = float((residual / size).var())
    error = size * (variance / len(residual)) ** 0.5
    return Estimate(mean, 0.0 if error <= ROUNDING * abs(mean) else error, terms)


def holm(p_values: Array) -> Array:
    """P-values raised so that all of the tests together hold the level."""
    order = p_values.argsort()
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1)).clip(max=1)
    return adjusted
