"""A day's forecasts beside those and the actuals of the periods before it, as dense arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aheadscore.blocks import Array, blocks, fill
from aheadscore.table.rows import NO_STEP, Batch, Rows
from aheadscore.times.grid import Grid
from aheadscore.times.times import DAY, NULL, Times

RECENT_PERIODS = 7
"""For how many periods before a day its version's forecasts are looked at."""
_EMPTIEST = 100  # samples for each forecast; a sparser day is not worth laying out


@dataclass(frozen=True)
class PointForecasts:
    """Out-of-sample point forecasts. A tick counts samples, and `step` is 0 where it is not known."""

    series: Array
    tick: Array
    step: Array
    forecast: Array

    @classmethod
    def of(cls, table: Rows, grid: Grid) -> PointForecasts:
        forecast = point_forecasts(table)
        tick = _ticks(table.time, grid)
        step = np.zeros(len(table), np.int64)
        if table.origin is not None:
            issued = _ticks(table.origin, grid)
            step = np.where(issued == NULL, 0, tick - issued)
        if table.step is not None:
            step = np.where(table.step == NO_STEP, step, table.step)
        usable = ~np.isnan(forecast) & (tick != NULL)
        return cls(table.series[usable], tick[usable], step[usable].clip(min=0), forecast[usable])


@dataclass(frozen=True)
class RecentPeriods:
    """Arrays by series, period and sample within the period, with NaN for gaps. The last period is the day itself.

    A period is a day, or one sample of data that is daily or coarser. Only the series forecast on the day are here.
    """

    codes: Array
    """Each series' code in its batch."""
    actuals: Array
    forecasts: Array
    """For each time, the forecast that was issued last."""
    steps: Array
    """The steps of the day's forecasts among those."""
    rows: PointForecasts
    """All of the day's forecasts, with `series` and `tick` as positions on the first and last axis."""

    @classmethod
    def of(cls, batch: Batch, earlier: Rows, grid: Grid, most_periods: int) -> RecentPeriods | None:
        today = PointForecasts.of(batch.forecasts[0], grid)
        codes = np.unique(today.series)
        samples = samples_in_period(grid)
        if not len(codes) or len(codes) * samples > _EMPTIEST * len(today.series):
            return None
        places = np.full(batch.forecasts[0].series_count, -1)
        places[codes] = np.arange(len(codes))
        end = int(today.tick.max()) + 1

        def lay_out(series: Array, tick: Array, values: Array, periods: int) -> Array:
            width = periods * samples
            dense = np.full(len(codes) * width, np.nan)
            for block in blocks(len(series)):
                place, column = places[series[block]], tick[block] - (end - width)
                inside = (column >= 0) & (column < width) & (place >= 0)
                dense[(place * width + column)[inside]] = values[block][inside]
            return dense.reshape(len(codes), periods, samples)

        assert batch.actuals is not None and batch.actuals.actual is not None
        ticks = _ticks(batch.actuals.time, grid)
        known_periods = -(-(end - int(ticks.min(initial=end, where=ticks != NULL))) // samples)
        periods = int(np.clip(known_periods, 2, most_periods))
        actuals = lay_out(batch.actuals.series, ticks, batch.actuals.actual, periods)

        recent = _latest([PointForecasts.of(earlier, grid), today])
        forecasts = lay_out(recent.series, recent.tick, recent.forecast, RECENT_PERIODS + 1)
        sample = today.tick - (end - samples)
        own = sample >= 0  # the day on which the clocks go back has an hour too many
        rows = PointForecasts(places[today.series[own]], sample[own], today.step[own], today.forecast[own])
        return cls(codes, actuals, forecasts, recent.step[recent.tick >= end - samples], rows)


def samples_in_period(grid: Grid) -> int:
    return -(-DAY // grid.count) if grid.unit == "elapsed" else 1


def point_forecasts(table: Rows) -> Array:
    """The point forecasts, or else the middle quantile's. In-sample rows have NaN."""
    (model,) = table.models
    forecast = model.point
    if forecast is None:
        forecast = model.quantiles[min(model.quantiles, key=lambda probability: abs(probability - 0.5))]
    return forecast if table.in_sample is None else np.where(table.in_sample, np.nan, forecast)


def mean_of_known(values: Array, axis: int | tuple[int, ...]) -> Array:
    """`np.nanmean`, without its warning where no value is known."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(known, values, 0).sum(axis) / known.sum(axis)


def quantiles_of_known(values: Array, shares: Sequence[float]) -> Array:
    """Each quantile of each row. `np.nanquantile` is slow for many short rows, and warns of empty ones."""
    ordered, count = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1, keepdims=True)
    place = (count - 1).clip(min=0) * np.array(shares)
    below, above = (np.take_along_axis(ordered, near(place).astype(int), axis=1) for near in (np.floor, np.ceil))
    return (below + place % 1 * (above - below)).T


def _ticks(times: Times, grid: Grid) -> Array:
    def of_block(block: slice) -> Array:
        return np.where(positions[block] == NULL, NULL, (positions[block] - grid.phase) // grid.width)

    positions = grid.positions(times)
    return fill(len(positions), np.int64, of_block)


def _latest(several: list[PointForecasts]) -> PointForecasts:
    """Of each series' forecasts for one time, the one with the least step."""
    series, tick, step, forecast = (np.concatenate([vars(one)[name] for one in several]) for name in vars(several[0]))
    slot = series.astype(np.int64) * (int(np.ptp(tick)) + 1) + (tick - tick.min())
    least = np.full(slot.max() + 1, step.max())
    np.minimum.at(least, slot, step)
    kept = step == least[slot]
    return PointForecasts(series[kept], tick[kept], step[kept], forecast[kept])
