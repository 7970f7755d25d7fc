"""The other ways in which tables state a horizon, each turned into a time and an origin."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aheadscore.blocks import Array, extremes, fill
from aheadscore.options import MAX_HORIZON
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import NO_STEP, Forecasts, Observations, SeriesBatch
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.numbering import number_together
from aheadscore.prepare.phases import usual_phases
from aheadscore.prepare.times import DAY, NULL, Times


def times_from_steps(
    batch: SeriesBatch, table: Forecasts, grid: Grid, first_step: int, actuals: Observations | None
) -> Times:
    """A row's time is as many samples after its origin as the table's own step says, in step with any `actuals`."""
    assert table.origin is not None and table.step is not None
    row_checks.steps_give_times(batch, table)
    origins = grid.positions(table.origin)
    if actuals is not None and len(actuals):
        phases = usual_phases([actuals], grid, batch.series_count)
    else:  # origins that are not on one grid are moments of issue, and the samples then fall on whole hours or days
        least, greatest = extremes(table.series, origins % grid.width, batch.series_count)
        whole = 0 if grid.unit == "elapsed" else grid.phase // DAY * DAY
        phases = np.where(least == greatest, least, grid.phase if grid.unit == "integer" else whole)
    last_known = origins - (origins - phases[table.series]) % grid.width
    return grid.moments(last_known + (table.step.astype(np.int64) + first_step - 1) * grid.width)


def earlier(times: Times, samples: Array | int, grid: Grid) -> Times:
    """Times some samples before. What has no time keeps none."""
    positions = grid.positions(times)
    known = positions != NULL
    found = grid.moments(np.where(known, positions - samples * np.int64(grid.width), grid.phase))
    return replace(found, values=np.where(known, found.values, NULL))


def stamped_at_starts(table: Observations, grid: Grid) -> dict[str, object]:
    """For hour-ending data and its like. The origins move too, so that steps stay as they are."""
    moved: dict[str, object] = {"time": earlier(table.time, 1, grid)}
    if isinstance(table, Forecasts) and table.origin is not None:
        moved["origin"] = earlier(table.origin, 1, grid)
    return moved


def counted_from_one(table: Forecasts, grid: Grid, first_step: int) -> dict[str, object]:
    """For a table whose first forecast is not step 1. Its step column has been renumbered when it was read."""
    if table.origin is None or grid.unit == "unknown":
        return {}
    origins = grid.positions(table.origin)
    counted = -((origins - grid.positions(table.time)) // grid.width)
    renumbered = (counted + 1 - first_step).clip(-MAX_HORIZON, MAX_HORIZON + 1)
    step = np.where(origins == NULL, NO_STEP, renumbered)
    if table.step is not None:
        step = np.where(table.step == NO_STEP, step, table.step)
    if first_step == 0:  # unless the step column shows that the origins are already the last known times
        return {"origin": earlier(table.origin, step == renumbered, grid)}
    lag = np.where((origins == NULL) | (counted < 1), step, counted.clip(max=2 * MAX_HORIZON))
    return {"step": step.astype(np.int32), "lag": lag.astype(np.int32)}


def issued_day_ahead(table: Forecasts, grid: Grid, zone: str | None) -> dict[str, object]:
    """Rows with neither origin nor step were issued in the last instant of the day before."""
    zone = zone if grid.unit == "elapsed" else grid.zone

    def day_before_ends(block: slice) -> Array:
        midnights = Times(table.time[block].wall(zone) // DAY * DAY, "naive")
        return (midnights.instants(zone) if grid.unit == "elapsed" else midnights.values) - 1

    ends = fill(len(table), np.int64, day_before_ends)
    return _with_origins(table, Times(ends, "zoned", zone) if zone and grid.unit == "elapsed" else Times(ends, "naive"))


def issued_by_fold(batch: SeriesBatch, grid: Grid) -> SeriesBatch:
    """Each series' forecast starts again in each fold, and for all models at once: none gains by starting later."""
    folded = [table for table in batch.tables if isinstance(table, Forecasts) and table.fold is not None]
    if not folded:
        return batch
    issues, count = number_together([(table.series, table.fold) for table in folded])
    firsts = np.full(count, np.iinfo(np.int64).max)
    for table, issue in zip(folded, issues, strict=True):
        rows = slice(None) if table.in_sample is None else ~table.in_sample
        firsts = np.minimum(firsts, extremes(issue[rows], grid.positions(table.time)[rows], count)[0])
    forecast = firsts != np.iinfo(np.int64).max
    origins = grid.moments(np.where(forecast, firsts - grid.width, grid.phase))
    origins = replace(origins, values=np.where(forecast, origins.values, NULL))
    in_turn = iter(issues)
    return batch.with_shared(
        lambda table: {} if table.fold is None else {"origin": origins[next(in_turn)], "origin_implied": True}
    )


def origins_from_steps(table: Forecasts, grid: Grid) -> Times | None:
    """The table's origins, or else those that its steps imply."""
    if table.origin is not None or table.step is None:
        return table.origin
    stepped = table.step != NO_STEP
    origins = earlier(table.time, np.where(stepped, table.step, 0), grid)
    return replace(origins, values=np.where(stepped, origins.values, NULL))


def _with_origins(table: Forecasts, origins: Times) -> dict[str, object]:
    """Give origins to the rows that have neither an origin nor a step."""
    values = origins.values if table.step is None else np.where(table.step == NO_STEP, origins.values, NULL)
    if table.origin is not None:
        if not (table.origin.values == NULL).any():
            return {}
        own = table.origin.instants(origins.zone) if origins.kind == "zoned" else table.origin.wall(table.origin.zone)
        values = np.where(own == NULL, values, own)
    return {"origin": replace(origins, values=values), "origin_implied": table.origin is None}
