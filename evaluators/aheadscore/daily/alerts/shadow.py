"""The shadow forecast: a small regression on each series' own past, which has the same hard days as the model.

It is a yardstick and never a rival. What matters is that its errors rise on holidays and in heatwaves, as any model's
do, and not when a model breaks.
"""

from __future__ import annotations

import numpy as np

from aheadscore.blocks import Array, blocks, in_parallel
from aheadscore.daily.alerts.window import RecentPeriods, mean_of_known
from aheadscore.times.grid import Grid

LEADS = (1, 4, 14)  # periods; a forecast is set against the longest of these that it reaches
TRAINING_PERIODS = 56
LEAST_PERIODS = 14
SEASONS = 4
RIDGE = 0.03
_TRAINING_SAMPLES = 8  # of each period
_CELLS_AT_ONCE = 50_000


def periods_needed(grid: Grid) -> int:
    return TRAINING_PERIODS + LEADS[-1] + (SEASONS + 1) * _season(grid)


def shadow_errors(window: RecentPeriods, grid: Grid) -> Array:
    """By step: the model's and the shadow's total absolute error on the same rows, each series on its own scale."""
    rows, actuals = window.rows, window.actuals
    lead = np.searchsorted(LEADS, -(-rows.step // actuals.shape[2]), "right").clip(min=1) - 1
    actual = actuals[rows.series, -1, rows.tick]
    shadow = np.full(len(actual), np.nan)
    for number in np.unique(lead[~np.isnan(actual)]):
        chosen = lead == number
        shadow[chosen] = _forecast(actuals, LEADS[number], _season(grid))[rows.series[chosen], rows.tick[chosen]]
    scale = _scale(actuals)[rows.series]
    usable = ~np.isnan(shadow - actual) & (scale > 0)
    errors = (np.abs(forecast - actual)[usable] / scale[usable] for forecast in (rows.forecast, shadow))
    return np.column_stack([np.bincount(rows.step[usable], error) for error in errors])


def _season(grid: Grid) -> int:
    """In periods."""
    return 7 if grid.unit == "elapsed" else grid.defaults[1]


def _scale(actuals: Array) -> Array:
    """The mean change from one period to the next, or NaN for a series with too short a past."""
    past = actuals[:, -TRAINING_PERIODS - 1 : -1]
    periods = (~np.isnan(past)).any(axis=2).sum(axis=1)
    return np.where(periods >= LEAST_PERIODS, mean_of_known(np.abs(np.diff(past, axis=1)), (1, 2)), np.nan)


def _forecast(actuals: Array, lead: int, season: int) -> Array:
    """The last period, by series and sample, from what was known `lead` periods before it."""
    stride = -(-actuals.shape[2] // _TRAINING_SAMPLES)
    training = slice(stride // 2, None, stride)

    def of_some(series: slice) -> Array:
        some = actuals[series]
        base, lags = _inputs(some, training, TRAINING_PERIODS + 1, lead, season)
        change = _earlier(some, training, TRAINING_PERIODS + 1, 0) - base
        weights = _fit(lags[:, :, :-1].reshape(*lags.shape[:2], -1), change[:, :-1].reshape(len(some), -1))
        base, lags = _inputs(some, slice(None), 1, lead, season)
        return base[:, 0] + np.einsum("sl,slt->st", weights, lags[:, :, 0])

    at_once = _CELLS_AT_ONCE // (TRAINING_PERIODS * min(actuals.shape[2], _TRAINING_SAMPLES))
    return np.concatenate(in_parallel(blocks(len(actuals), at_once), of_some))


def _earlier(actuals: Array, samples: slice, periods: int, lag: int) -> Array:
    """The actuals that lie `lag` periods before each of the last periods."""
    end = max(actuals.shape[1] - lag, 0)
    found = actuals[:, max(end - periods, 0) : end, samples]
    if lacking := periods - found.shape[1]:
        return np.concatenate([np.full((len(found), lacking, found.shape[2]), np.nan), found], axis=1)
    return found


def _inputs(actuals: Array, samples: slice, periods: int, lead: int, season: int) -> tuple[Array, Array]:
    """For each of the last periods: the median of the last seasons, and how the other lags differ from it."""

    def lagged(lag: int, which: slice = samples) -> Array:
        return _earlier(actuals, which, periods, lag)

    seasonal, latest = -(-lead // season) * season, lagged(lead)
    seasons = np.stack([lagged(seasonal + number * season) for number in range(SEASONS)])
    stand_in = np.where(np.isnan(seasons[0]), latest, seasons[0])
    seasons = np.where(np.isnan(seasons), stand_in, seasons)
    base = (seasons.sum(axis=0) - seasons.max(axis=0) - seasons.min(axis=0)) / (SEASONS - 2)

    level = sum(lagged(lead + back) for back in range(season)) / season
    closing = slice(-1, None)
    carried_on = latest + lagged(lead, closing) - lagged(lead + 1, closing)
    lags = np.stack([latest, lagged(lead + 1), lagged(seasonal), lagged(seasonal + lead), level, carried_on], axis=1)
    lags -= base[:, None]
    lags[np.isnan(lags)] = 0
    return base, lags


def _fit(lags: Array, change: Array) -> Array:
    """Each series' ridge regression. The second round gives less weight to the rows that the first fitted badly."""
    known = ~np.isnan(change)
    change, tiny = np.where(known, change, 0), np.finfo(float).tiny

    def solve(trust: Array) -> Array:
        weighted = lags * trust[:, None]
        gram = weighted @ lags.transpose(0, 2, 1)
        size = np.trace(gram, axis1=1, axis2=2)[:, None, None] / lags.shape[1] + tiny
        return np.linalg.solve(gram / size + RIDGE * np.eye(lags.shape[1]), weighted @ change[..., None] / size)[..., 0]

    misfit = np.abs(change - np.einsum("sl,slt->st", solve(known), lags)) * known
    small = misfit.mean(axis=1, keepdims=True) / 2 + tiny
    return solve(known * small / np.maximum(misfit, small))
