"""The optional steps, in order: from tables as they were read to the plain form that the kernel scores.

Afterwards every forecast has a time, and an origin if its table implies one. There is one actual for each series and
time, and all tables are on one grid. A tidy table passes through untouched.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from aheadscore.table.rows import Batch, Rows
from aheadscore.table.settings import Settings
from aheadscore.table.steps import aggregate, clock_changes, horizons, late_labels, vintages, zeros

Step = Callable[[Rows, Batch, Settings], Rows]
"""Gives one table anew. The batch is as the step before left it, for the few steps that must see another table."""


def apply_steps(batch: Batch, settings: Settings) -> Batch:
    options, on_grid = settings.options, not settings.events
    within_days = any(grid.unit in ("elapsed", "unknown") for grid in settings.own_grids or [settings.grid])
    local_times = on_grid and within_days and settings.zone is not None
    steps: list[tuple[object, Step]] = [
        (local_times and options.stamp == "end", clock_changes.with_hour_endings),
        (local_times, clock_changes.with_clock_changes),
        (local_times and settings.actuals, clock_changes.without_unmatched_hours),
        (settings.own_grids and settings.periods is None, horizons.stamped_alike),
        (any(model.timed_by_steps for model in settings.models), horizons.with_times),
        (options.vintage_col, vintages.with_latest_vintages),
        (options.aggregate, aggregate.with_lines_added),
        (settings.actuals_ends, zeros.with_zeros),
        (on_grid and options.stamp == "end", horizons.stamped_at_starts),
        (settings.events and settings.actuals, late_labels.with_labels),
        (options.first_number != 1, horizons.counted_from_one),
        (options.steps == "day-ahead", horizons.issued_day_ahead),
        (any(model.fold for model in settings.models), horizons.issued_by_fold),
        (settings.periods, aggregate.in_periods),
    ]
    for wanted, step in steps:
        if wanted:
            batch = batch.with_each(partial(_taking, step, batch=batch, settings=settings))
    return batch


def _taking(step: Step, rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """Rows that were scored before have taken their steps, and only look for their labels again."""
    return rows if rows.roles.first_read and step is not late_labels.with_labels else step(rows, batch, settings)
