"""The other ways in which tables state a time or a horizon, each turned into a time and an origin."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aheadscore.blocks import Array, extremes, fill
from aheadscore.errors import Check
from aheadscore.table import checks
from aheadscore.table.decode import with_train_end
from aheadscore.table.numbering import count_of
from aheadscore.table.phases import usual_phases
from aheadscore.table.rows import NO_STEP, Batch, Rows, as_steps
from aheadscore.table.settings import Settings
from aheadscore.times.periods import restamped
from aheadscore.times.times import DAY, NULL, Times


def stamped_alike(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """Months, quarters or years, stamped at the same end as the first table's."""
    own, grid = settings.own_grids[rows.number], settings.grid
    if own == grid:
        return rows
    return replace(rows, time=restamped(rows.time, own, grid), origin=rows.origin and restamped(rows.origin, own, grid))


def with_times(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """Each row's time is as many samples after its origin as the table's own step says, in step with any actuals."""
    if not rows.roles.timed_by_steps:
        return rows
    assert rows.origin is not None and rows.step is not None
    cause = "[has|have] neither a time nor a step"
    checks.refuse(rows, rows.step == NO_STEP, Check.EMPTY_TIME, cause, checks.FILL, by_origin=False)
    checks.steps_are_within_limit(rows, rows.step)
    grid, options = settings.grid_of(rows), settings.options
    origins = grid.positions(rows.origin)
    if batch.actuals and settings.periods is None:
        phases = usual_phases([batch.actuals], grid)
    else:  # origins that are not on one grid are moments of issue, and the samples then fall on whole hours or days
        least, greatest = extremes(rows.series, origins % grid.width, rows.series_count)
        whole = {"elapsed": 0, "integer": grid.phase}.get(grid.unit, grid.phase // DAY * DAY)
        phases = np.where(least == greatest, least, whole)
    last_known = origins - (origins - phases[rows.series]) % grid.width
    rows = replace(rows, time=grid.moments(last_known + (rows.step + np.int64(options.first_number - 1)) * grid.width))
    zoned = options.model_copy(update={"timezone": settings.zone})
    return rows if options.train_end is None else with_train_end(rows, zoned)


def stamped_at_starts(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """Hour-ending data and its like, a sample earlier. The origins move too, so that steps stay as they are."""
    grid = settings.grid_of(rows)
    if grid.unit != "elapsed" and (grid.unit != "integer" or settings.periods is None):
        return rows
    return replace(rows, time=grid.earlier(rows.time, 1), origin=rows.origin and grid.earlier(rows.origin, 1))


def counted_from_one(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """A table whose first forecast is not step 1, with origins that fit its renumbered steps."""
    grid, first_number = settings.grid_of(rows), settings.options.first_number
    if rows.origin is None or grid.unit == "unknown":
        return rows
    issued, counted = rows.origin.values != NULL, grid.samples_between(rows.origin, rows.time)
    step = renumbered = as_steps(counted + 1 - first_number, issued)
    if rows.step is not None:
        step = np.where(rows.step == NO_STEP, renumbered, rows.step)
    if first_number < 1:  # unless the step column shows that the origins are already the last known times
        return replace(rows, origin=grid.earlier(rows.origin, (step == renumbered) * (1 - first_number)))
    return replace(rows, step=step, lag=np.where(issued & (counted > 0), as_steps(counted), step))


def issued_day_ahead(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """Rows with neither origin nor step were issued in the last instant of the day before."""
    if not rows.models or (rows.origin is not None and (rows.origin.values != NULL).all()):
        return rows
    grid = settings.grid_of(rows)
    zone = settings.zone if grid.unit == "elapsed" else None

    def day_before_ends(block: slice) -> Array:
        return Times(rows.time[block].wall(zone or grid.zone) // DAY * DAY, "naive").instants(zone) - 1

    origin = Times(fill(len(rows), np.int64, day_before_ends), "zoned" if zone else "naive", zone)
    if settings.options.gap:
        origin = grid.earlier(origin, settings.options.gap)
    if rows.step is not None:
        origin = origin.only(rows.step == NO_STEP)
    if rows.origin is not None:
        own = rows.origin.instants(zone) if zone else rows.origin.wall(rows.origin.zone)
        origin = replace(origin, values=np.where(own == NULL, origin.values, own))
    return replace(rows, origin=origin)


def issued_by_fold(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """Each series' forecast starts again in each fold, and for all models at once: none gains by starting later."""
    if rows.fold is None:
        return rows
    grid, folded = settings.grid_of(rows), [(own, own.fold) for own in batch.forecasts if own.fold is not None]
    folds = np.int64(max(count_of(fold) for _, fold in folded))
    firsts = np.full(rows.series_count * folds, never := np.iinfo(np.int64).max)
    for own, fold in folded:
        positions = grid.positions(own.time)
        forecast = positions if own.in_sample is None else np.where(own.in_sample, never, positions)
        np.minimum.at(firsts, own.series * folds + fold, forecast)
    before = (1 + (settings.options.gap or 0)) * grid.width
    origins = grid.moments(np.where(firsts == never, grid.phase, firsts - before)).only(firsts != never)
    return replace(rows, origin=origins[rows.series * folds + rows.fold])
