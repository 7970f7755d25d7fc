"""Whether the forecasts and the table of actuals belong together. Only tables that leave a doubt come here."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aheadscore.blocks import Array, extremes
from aheadscore.errors import BadRows, Check, InputError
from aheadscore.table import checks
from aheadscore.table.facts import Facts
from aheadscore.table.input import Input
from aheadscore.table.numbering import first_rows, number_together
from aheadscore.table.rows import NO_STEP, Batch, Rows
from aheadscore.times.frequency import Spacing, grid_if_any
from aheadscore.times.grid import Grid

SAME_VALUE = 1e-6


def meeting(batch: Batch, grid: Grid) -> bool | BadRows:
    """Whether any out-of-sample row has a row in the table of actuals, or else the refusal of those that should.

    Keys that fail to match must not pass for actuals that are late. The refusal holds only if no batch has met any.
    """
    actuals, inside = batch.actuals, []
    if not actuals:
        return False
    first, last = extremes(actuals.series, grid.positions(actuals.time), actuals.series_count)
    for rows in batch.forecasts:
        positions = grid.positions(rows.time)
        among = (positions >= first[rows.series]) & (positions <= last[rows.series])
        inside.append(rows.take(among if rows.in_sample is None else among & ~rows.in_sample))
    if any(len(rows) and (_rows_of_actuals(rows, actuals, grid) >= 0).any() for rows in inside):
        return True
    cause = "[lies|lie] within the times of the actuals, and yet no forecast meets a row there"
    fix, answers = "Stamp the times alike in both tables.", [] if actuals.of_classes else [{"absent": "zero"}]
    if actuals.of_classes:
        fix += " If events have an id in both, name it with id_col=..."
    try:
        for rows in inside:
            lacking = np.arange(len(rows)) if rows.actual is None else np.isnan(rows.actual)
            checks.refuse(rows, lacking, Check.UNMET, cause, fix, answers, by_origin=False)
    except BadRows as fault:
        return fault
    return False


def _rows_of_actuals(rows: Rows, actuals: Rows, grid: Grid) -> Array:
    """For each forecast, the row of the actuals with its series and time, or -1."""
    (asked, given), count = number_together([(own.series, grid.positions(own.time)) for own in (rows, actuals)])
    return first_rows(given, count)[asked]


def _both_actuals(rows: Rows, actuals: Rows, grid: Grid) -> tuple[Array, Array]:
    """The forecasts' own actuals and those of the other table, where both have one."""
    if rows.actual is None or actuals.actual is None:
        return np.empty(0), np.empty(0)
    given = np.append(actuals.actual, np.nan)[_rows_of_actuals(rows, actuals, grid)]
    known = ~np.isnan(rows.actual - given)
    return rows.actual[known], given[known]


def signs_of_one_resolution(batch: Batch, spacings: Sequence[Spacing], input: Input, zone: str | None) -> Facts:
    """How the steps and the forecasts' own actuals fit the finest of the tables' grids."""
    grids = [grid for spacing in spacings if len(spacing.later) and (grid := grid_if_any(spacing, None, zone))]
    if len({grid.length for grid in grids}) < 2 or input.options.aggregate or batch.actuals is None:
        return Facts()
    fine, steps, values = min(grids, key=lambda grid: grid.length), 0, 0
    for rows in batch.forecasts:
        own, given = _both_actuals(rows, batch.actuals, fine)
        telling = (own != 0) | (given != 0)  # a week without sales has only days without
        steps += _majority(_steps_agree(rows, fine, input.options.first_number))
        values += _majority(np.isclose(own[telling], given[telling], rtol=SAME_VALUE, atol=0))
    return Facts(fine_steps=steps, fine_actuals=values)


def _majority(agree: Array) -> int:
    return 2 * int(agree.sum()) - len(agree)


def _steps_agree(rows: Rows, fine: Grid, first_number: int) -> Array:
    if rows.step is None:
        return np.empty(0, bool)
    step, known = rows.step.astype(np.int64), rows.step != NO_STEP
    if rows.origin is None:  # from one row of a forecast to the next
        elapsed = np.diff(fine.positions(rows.time))
        follows = (np.diff(rows.series) == 0) & (np.diff(step) > 0) & (elapsed > 0) & known[:-1]
        return (elapsed == np.diff(step) * fine.width)[follows]
    counted = fine.samples_between(rows.origin, rows.time)
    return ((counted == step) | (counted == step + first_number - 1))[known & (counted > 0)]


def refuse_unmarked_fits(batch: Batch, input: Input) -> None:
    """Refuse a table in which fitted values may come before the forecasts, with nothing to say where they end."""
    options, actuals = input.options, batch.actuals
    clock = Grid("unknown", zone=options.timezone)
    for rows in filter(len, batch.forecasts):
        roles = rows.roles
        told = (
            input.by_day or roles.origin or roles.step or roles.sample or options.steps or options.train_end is not None
        )
        if any(layout.fitted_unmarked for layout in roles.layouts) and not told and _starts_in(rows, actuals, clock):
            raise InputError(
                "This looks like the output of Prophet's predict, which gives fitted values for the training period "
                "and forecasts after it, and does not say where one ends. Pass the last time that the model was "
                "trained on: train_end=... (a time before the first row, if all rows are forecasts)."
            )


def _starts_in(rows: Rows, actuals: Rows | None, clock: Grid) -> bool:
    """Whether some series may have no history before its first forecast."""
    if actuals is None:
        return True
    first_forecast, _ = extremes(rows.series, clock.positions(rows.time), rows.series_count)
    first_actual, last_actual = extremes(actuals.series, clock.positions(actuals.time), rows.series_count)
    return bool(((first_forecast <= first_actual) & (first_actual <= last_actual)).any())
