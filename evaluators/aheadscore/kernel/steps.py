"""From times to ticks, which number the points of the grid, and from origins to steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aheadscore.blocks import Array, each_block, extremes, fill, find
from aheadscore.kernel.counted_out import PerRow
from aheadscore.options import MAX_HORIZON
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import NO_STEP, Forecasts, Observations, SeriesBatch
from aheadscore.prepare.phases import usual_phases
from aheadscore.prepare.settings import Settings
from aheadscore.prepare.times import DAY, NULL, Times


@dataclass(frozen=True)
class Ticker:
    """The grid, with each series' phase on it where they differ: weekly series may end on different weekdays."""

    settings: Settings
    phases: Array | None = None

    def offsets(self, times: Times, series: Array) -> Array:
        positions = self.settings.grid.positions(times)
        phase = self.settings.grid.phase if self.phases is None else self.phases.take(series)
        return positions if self.phases is None and not phase else positions - phase

    def wall(self, ticks: Array, series: Array | None = None) -> Array:
        """The local times of ticks."""
        grid = self.settings.grid
        phase = grid.phase if self.phases is None or series is None else self.phases.take(series)
        return grid.moments(ticks * grid.width + phase).wall(self.settings.zone)


def tick_tables(batch: SeriesBatch, settings: Settings) -> tuple[Ticker, list[Array]]:
    """The ticks of each table's times."""
    ticker = Ticker(settings)
    ticked = [_ticks(table, ticker) for table in batch.tables]
    if any(len(off) for _, off in ticked) and not settings.shared_phase:
        ticker = Ticker(settings, usual_phases(batch.tables, settings.grid, batch.series_count))
        ticked = [_ticks(table, ticker) for table in batch.tables]
    for table, (_, off) in zip(batch.tables, ticked, strict=True):
        row_checks.times_are_on_grid(batch, table, off, settings.grid, settings.shared_phase)
    return ticker, [ticks for ticks, _ in ticked]


def _ticks(table: Observations, ticker: Ticker) -> tuple[Array, Array]:
    """Ticks, and the rows that are off the grid."""
    width, ticks = ticker.settings.grid.width, np.empty(len(table), np.int64)
    origin = getattr(table, "origin", None) if ticker.settings.shared_phase and width > 1 else None

    def is_off(block: slice) -> Array:
        offsets = ticker.offsets(table.time[block], table.series[block])
        off = np.floor_divide(offsets, width, out=ticks[block]) * width != offsets
        if origin is not None:
            off |= (ticker.offsets(origin[block], table.series[block]) % width != 0) & (origin.values[block] != NULL)
        return off

    return ticks, find(len(table), is_off)


class Steps(NamedTuple):
    step: Array
    lag: Array


def count_steps(batch: SeriesBatch, ticks: Sequence[Array], ticker: Ticker) -> list[Steps]:
    """The steps and lags of each table of forecasts."""
    tables = list(zip(batch.forecasts, ticks, strict=False))
    found = [_known_steps(batch, table, held, ticker) for table, held in tables]
    unknown = [steps.step == NO_STEP if steps.step.min(initial=1) == NO_STEP else None for steps in found]
    # Two models' rows without steps start at the same tick, so that neither gains by leaving out its first rows.
    firsts = [
        extremes(table.series[rows], held[rows], batch.series_count)[0]
        for (table, held), rows in zip(tables, unknown, strict=True)
        if rows is not None
    ]
    for number, ((table, held), how, rows) in enumerate(zip(tables, ticker.settings.tables, unknown, strict=False)):
        step, lag = found[number]
        if rows is not None:
            since = 1 if how.steps == "one-ahead" else held - np.minimum.reduce(firsts)[table.series] + 1
            step, lag = np.where(rows, since if how.steps else 0, step), np.where(rows, since, lag)
        row_checks.steps_are_within_limit(batch, table, step)
        found[number] = Steps(step, lag)
    return found


def _known_steps(batch: SeriesBatch, table: Forecasts, ticks: Array, ticker: Ticker) -> Steps:
    """From origins and the step column; NO_STEP for rows that have neither."""
    counted = None
    if table.origin and table.lag is None and ticker.settings.grid.unit != "unknown":
        counted = _since_origin(table, ticks, ticker)
    step = lag = _choose_steps(batch, table, counted, ticker.settings)
    if table.lag is not None:
        lag = np.maximum(table.lag, step)
    elif ticker.settings.options.step_col and counted is not None:
        lag = np.where(counted >= 1, counted, step)
    row_checks.steps_are_positive(batch, table, step)
    return Steps(step, lag)


def _since_origin(table: Forecasts, ticks: Array, ticker: Ticker) -> Array:
    origin = table.origin
    assert origin is not None

    def count(block: slice) -> Array:
        steps = ticks[block] - ticker.offsets(origin[block], table.series[block]) // ticker.settings.grid.width
        if origin.values[block].min() == NULL:
            return np.where(origin.values[block] == NULL, NO_STEP, steps.clip(-MAX_HORIZON, MAX_HORIZON + 1))
        return steps if steps.view(np.uint64).max() <= MAX_HORIZON else steps.clip(-MAX_HORIZON, MAX_HORIZON + 1)

    return fill(len(table), np.int32, count)


def _choose_steps(batch: SeriesBatch, table: Forecasts, counted: Array | None, settings: Settings) -> Array:
    given, in_sample = table.step, table.in_sample
    if given is None or counted is None:
        step = next((steps for steps in (given, counted) if steps is not None), None)
        step = np.full(len(table), NO_STEP, np.int32) if step is None else step
    elif all(each_block(len(table), lambda block: np.array_equal(given[block], counted[block]))):
        step = counted
    elif settings.options.step_col:
        step = np.where(given == NO_STEP, counted, given)
    else:
        column = next(how.roles.step for how in settings.tables if how.roles.step)
        row_checks.steps_agree(batch, table, counted, column, settings.grid)
        step = np.where(counted == NO_STEP, given, counted)
    return step if in_sample is None else np.where(in_sample & (step < 1), 1, step)


def days_ahead(table: Forecasts, lag: PerRow, ticker: Ticker) -> Array:
    """The local dates from each row's origin to its time."""

    def count(block: slice) -> Array:
        time, series = table.time[block].wall(ticker.settings.zone), table.series[block]
        origin = table.origin[block].wall(ticker.settings.zone) if table.origin else np.full(len(time), NULL)
        if (unusable := (origin == NULL) | (origin >= time)).any():
            ticks = ticker.offsets(table.time[block], series) // ticker.settings.grid.width
            origin = np.where(unusable, ticker.wall(ticks - lag[block], series), origin)
        return np.maximum(time // DAY - origin // DAY, 0)

    return fill(len(table), np.int32, count)
