"""Whether the forecasts meet their actuals. Keys that fail to match must not pass for actuals that are late."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from aheadscore.blocks import Array, each_block, extremes, find, has_nan
from aheadscore.errors import BadRows
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import NO_STEP, Forecasts, Observations, SeriesBatch
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.numbering import any_row_of, number_together

PROBE = 500
SAME_VALUE = 1e-6


@dataclass(frozen=True)
class Meeting:
    """Of one batch's out-of-sample rows."""

    met: bool = False
    """Some have a row in the table of actuals."""
    needed: bool = False
    """Some have no actual of their own."""
    fault: BadRows | None = None
    """For those of them that lie within their series' actuals, in case no batch has `met` any."""


def meeting_at_a_glance(batch: SeriesBatch, zone: str | None) -> Meeting:
    """The first and the last rows nearly always show that the tables meet."""
    actuals = batch.actuals
    table = next((table for table in batch.forecasts if len(table) and _lacks_actuals(table)), None)
    if table is None or actuals is None or actuals.event is not None:
        return Meeting()
    for rows in (slice(PROBE), slice(-1, -PROBE - 1, -1)):
        series = table.series[rows]
        asked = series == series[0] if table.in_sample is None else (series == series[0]) & ~table.in_sample[rows]
        given = find(len(actuals), lambda block: actuals.series[block] == series[0])  # noqa: B023
        if np.isin(table.time[rows][asked].wall(zone), actuals.time[given].wall(zone)).any():
            return Meeting(met=True)
    return Meeting(needed=True)


def _lacks_actuals(table: Forecasts) -> bool:
    actual = table.actual
    return actual is None or any(each_block(len(table), lambda block: has_nan(actual[block])))


def meeting(batch: SeriesBatch, grid: Grid) -> Meeting:
    actuals, fault = batch.actuals, None
    if actuals is None or not len(actuals):
        return Meeting()
    first, last = extremes(actuals.series, grid.positions(actuals.time), batch.series_count)
    for table in (batch.forecasts[models[0]] for models in batch.side_by_side):
        positions = grid.positions(table.time)
        inside = (positions >= first[table.series]) & (positions <= last[table.series])
        rows = np.flatnonzero(inside if table.in_sample is None else inside & ~table.in_sample)
        if len(rows) and (_rows_of_actuals(table.take(rows), actuals, grid) >= 0).any():
            return Meeting(met=True)
        lacking = rows if table.actual is None else rows[np.isnan(table.actual[rows])]
        fault = fault or row_checks.unmet(batch, table, lacking)
    return Meeting(fault=fault)


def _rows_of_actuals(table: Forecasts, actuals: Observations, grid: Grid) -> Array:
    """For each forecast, the row of the actuals with its series and time, or -1."""
    (asked, given), count = number_together([(rows.series, grid.positions(rows.time)) for rows in (table, actuals)])
    return any_row_of(given, count)[asked]


def signs_of_one_resolution(batch: SeriesBatch, fine: Grid, first_step: int) -> Array:
    """How many steps agree with the finer grid and how many do not; then the same for the forecasts' own actuals."""
    tables = [batch.forecasts[models[0]] for models in batch.side_by_side]
    signs = [(_steps_agree(table, fine, first_step), _actuals_agree(table, batch.actuals, fine)) for table in tables]
    return np.array([[(agree.sum(), (~agree).sum()) for agree in both] for both in signs]).sum(axis=0)


def _steps_agree(table: Forecasts, fine: Grid, first_step: int) -> Array:
    if table.step is None:
        return np.empty(0, bool)
    times, step, known = fine.positions(table.time), table.step.astype(np.int64), table.step != NO_STEP
    if table.origin is None:  # from one row of a forecast to the next
        follows = (np.diff(table.series) == 0) & (np.diff(step) > 0) & (np.diff(times) > 0) & known[:-1]
        return (np.diff(times) == np.diff(step) * fine.width)[follows]
    counted = -((fine.positions(table.origin) - times) // fine.width)
    return ((counted == step) | (counted == step + first_step - 1))[known & (counted > 0)]


def _actuals_agree(table: Forecasts, actuals: Observations | None, fine: Grid) -> Array:
    """A zero in both says nothing, since a week without sales has only such days."""
    if table.actual is None or actuals is None or actuals.actual is None:
        return np.empty(0, bool)
    own, given = table.actual, np.append(actuals.actual, np.nan)[_rows_of_actuals(table, actuals, fine)]
    telling = ~np.isnan(own - given) & ((own != 0) | (given != 0))
    return np.isclose(own[telling], given[telling], rtol=SAME_VALUE, atol=0)
