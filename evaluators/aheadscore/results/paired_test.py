"""The Diebold-Mariano test of a mean loss difference, for overlapping forecasts and short samples."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy import fft, special

LEVEL = 0.05


@dataclass(frozen=True)
class Estimate:
    """A mean, its classic Newey-West standard error, and the corrected one with its degrees of freedom."""

    mean: float
    newey_west: float
    error: float
    freedom: float

    @property
    def margin(self) -> float:
        """Half the width of the confidence interval."""
        return float(special.stdtrit(self.freedom, 1 - LEVEL / 2)) * self.error

    @property
    def p_value(self) -> float:
        if self.error == 0:
            return float(self.mean == 0)
        return float(2 * special.stdtr(self.freedom, -abs(self.mean) / self.error))

    @property
    def statistic(self) -> float | None:
        return self.mean / self.newey_west if self.newey_west else None


def diebold_mariano(origin: np.ndarray, step: np.ndarray, rows: np.ndarray, difference: np.ndarray) -> Estimate:
    """Test loss differences that are summed over all series, by origin and step. Needs several origins.

    Summing over series first makes the test indifferent to how they move together. Overlapping forecasts also share
    the outcomes they aim at, which a short run of origins can hide, so the differences are then lined up by the
    time forecast as well, and the wider interval counts.
    """
    mean = float(difference.sum() / rows.sum())
    horizon = int(step.max())
    by_origin = _along(origin, rows, difference - mean * rows, mean, horizon)
    time = origin + step
    if len(np.unique(time)) == len(time):
        return by_origin
    steps = np.unique(step, return_inverse=True)[1]
    step_means = np.bincount(steps, difference) / np.bincount(steps, rows)
    by_time = _along(time, rows, difference - step_means[steps] * rows, mean, horizon)
    return max(by_origin, by_time, key=lambda estimate: estimate.margin)


def _along(tick: np.ndarray, rows: np.ndarray, residual: np.ndarray, mean: float, horizon: int) -> Estimate:
    """Estimate the mean's uncertainty from residuals pooled per tick."""
    ticks, position = np.unique(tick, return_inverse=True)
    count = len(ticks)
    weight = np.bincount(position, rows) / rows.sum()
    residual = np.bincount(position, residual) / rows.sum()
    overlap = float(np.quantile(np.searchsorted(ticks, ticks + max(horizon, 1)) - np.arange(count), 0.9))
    lags = max(min(ceil(overlap) - 1, count // 3), ceil(count ** (1 / 3)))
    bartlett = 1 - np.arange(lags + 1) / (lags + 1)
    variance = max(float(residual @ _smooth(residual, bartlett)), 0.0)
    if variance == 0:
        return Estimate(mean, 0.0, 0.0, count - 1)
    persistence = _persistence(residual, longest=max(overlap * 0.75, count / 6))
    error = (variance * _understatement(weight, bartlett, persistence)) ** 0.5
    return Estimate(mean, variance**0.5, error, _freedom(weight, bartlett, persistence))


def _persistence(residual: np.ndarray, longest: float) -> float:
    """The lag-one autocorrelation, freed of its small-sample bias, with a memory of at most `longest` ticks."""
    count = len(residual)
    observed = 1 - np.square(np.diff(residual)).sum() / (2 * residual @ residual)
    return float(np.clip(observed + (1 + 4 * observed) / count, 0, np.exp(-1 / longest)))


def _understatement(weight: np.ndarray, bartlett: np.ndarray, persistence: float) -> float:
    """The true variance of the mean over what Newey-West finds on average, if the differences were AR(1).

    This is the Harvey-Leybourne-Newbold correction, worked out for autocorrelated and unevenly weighted origins.
    """
    correlation = persistence ** np.arange(len(weight))
    with_mean = weight * _smooth(weight, correlation)
    true = with_mean.sum()
    uncentred = weight @ _smooth(weight, bartlett * correlation[: len(bartlett)])
    found = uncentred + (true * weight - 2 * with_mean) @ _smooth(weight, bartlett)
    return float(true / found)


def _freedom(weight: np.ndarray, bartlett: np.ndarray, persistence: float) -> float:
    """Satterthwaite's degrees of freedom: how many frequencies the variance really rests on."""
    count = len(weight)
    window = 2 * fft.rfft(bartlett, 2 * count).real[1:count] - 1
    spectrum = 1 / (1 + persistence**2 - 2 * persistence * np.cos(np.pi * np.arange(1, count) / count))
    shares = window * spectrum
    evenness = 1 / (count * weight @ weight)
    return max(float(evenness * shares.sum() ** 2 / (shares @ shares)), 1.0)


def _smooth(values: np.ndarray, by_lag: np.ndarray) -> np.ndarray:
    """For each value, the sum of all values weighted by their distance from it."""
    reach = len(by_lag) - 1
    size = fft.next_fast_len(len(values) + 2 * reach)
    kernel = np.concatenate([by_lag[:0:-1], by_lag])
    return fft.irfft(fft.rfft(values, size) * fft.rfft(kernel, size), size)[reach : reach + len(values)]
