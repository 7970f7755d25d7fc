"""From a batch as it was read to the plain form that the kernel scores, and that the daily job can cut into days.

Afterwards every forecast has a time, and an origin if its table implies one. There is one actual for each series and
time, and all tables are on one grid. A tidy table passes through untouched.
"""

from __future__ import annotations

from dataclasses import replace

from aheadscore.prepare import horizons
from aheadscore.prepare.aggregate import Aggregation
from aheadscore.prepare.batch import Forecasts, Observations, SeriesBatch
from aheadscore.prepare.clock_changes import with_clock_changes, with_hour_endings
from aheadscore.prepare.decode import with_train_end
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.late_labels import with_labels
from aheadscore.prepare.periods import restamped
from aheadscore.prepare.settings import Settings, TableSettings
from aheadscore.prepare.vintages import with_latest_vintages
from aheadscore.prepare.zeros import with_zeros


def arrange(batch: SeriesBatch, settings: Settings) -> SeriesBatch:
    """It is done once for a batch that stays in memory."""
    if not batch.arranged:
        batch.arranged.append(_arrange(replace(batch), settings))
    return batch.arranged[0]


def _arrange(batch: SeriesBatch, settings: Settings) -> SeriesBatch:
    resolution, zone = settings.resolution, settings.zone
    grids = resolution.own or (settings.grid,) * len(batch.tables)
    if zone is not None and not settings.events and any(grid.unit in ("elapsed", "unknown") for grid in grids):
        if settings.options.stamp == "end":
            batch = with_hour_endings(batch, zone, settings.version_col)
        batch = with_clock_changes(batch, zone, settings.version_col)
    if resolution.by_period:
        batch = batch.with_tables(
            [_restamped(table, grid, settings) for table, grid in zip(batch.tables, grids, strict=True)]
        )
        grids = (settings.grid,) * len(grids)
    hows = [settings.tables[models[0]] for models in batch.side_by_side]
    batch = batch.with_tables([_timed(batch, *each, settings) for each in zip(batch.tables, grids, hows, strict=False)])
    batch = with_latest_vintages(batch, zone)
    if settings.options.absent and resolution.actuals_end is not None:
        batch = _with_zeros(batch, grids, settings)
    if settings.options.stamp == "end":
        batch = batch.with_tables([_at_starts(*each, settings) for each in zip(batch.tables, grids, strict=True)])
    if settings.events:
        return with_labels(batch, zone)
    batch = batch.with_tables([_issued(*each, settings) for each in zip(batch.tables, grids, hows, strict=False)])
    batch = horizons.issued_by_fold(batch, grids[0])
    return batch if resolution.periods is None else _aggregated(batch, grids, settings)


def _restamped(table: Observations, own: Grid, settings: Settings) -> dict[str, object]:
    if own == settings.grid:
        return {}
    changes: dict[str, object] = {"time": restamped(table.time, own, settings.grid)}
    if isinstance(table, Forecasts) and table.origin is not None:
        changes["origin"] = restamped(table.origin, own, settings.grid)
    return changes


def _timed(
    batch: SeriesBatch, table: Observations, grid: Grid, how: TableSettings, settings: Settings
) -> dict[str, object]:
    if not (isinstance(table, Forecasts) and table.timed_by_steps):
        return {}
    on_grid = batch.actuals if settings.resolution.periods is None else None
    time = horizons.times_from_steps(batch, table, grid, settings.first_step, on_grid)
    if how.roles.sample is not None:
        return {"time": time}
    return {
        "time": time,
        "in_sample": with_train_end(replace(table, time=time, in_sample=None), settings.options).in_sample,
    }


def _with_zeros(batch: SeriesBatch, grids: tuple[Grid, ...], settings: Settings) -> SeriesBatch:
    end, grid = settings.resolution.actuals_end, grids[-1]
    assert end is not None
    if grid.unit == "unknown":
        return batch
    if settings.resolution.by_period:
        end = restamped(end, settings.resolution.own[-1], grid)
    forecasts = (table for table, own in zip(batch.tables, grids, strict=True) if own.length == grid.length)
    return with_zeros(batch, grid, end, [t for t in forecasts if isinstance(t, Forecasts) and t.actual is not None])


def _at_starts(table: Observations, grid: Grid, settings: Settings) -> dict[str, object]:
    moves = grid.unit == "elapsed" or (grid.unit == "integer" and settings.resolution.periods is not None)
    return horizons.stamped_at_starts(table, grid) if moves and not settings.events else {}


def _issued(table: Observations, grid: Grid, how: TableSettings, settings: Settings) -> dict[str, object]:
    assert isinstance(table, Forecasts)
    changes = {} if settings.first_step == 1 else horizons.counted_from_one(table, grid, settings.first_step)
    if how.steps == "day-ahead":
        changes |= horizons.issued_day_ahead(replace(table, **changes), grid, settings.zone)  # type: ignore[arg-type]
    return changes


def _aggregated(batch: SeriesBatch, grids: tuple[Grid, ...], settings: Settings) -> SeriesBatch:
    periods = settings.resolution.periods
    assert periods is not None
    if batch.actuals is not None and grids[-1] != settings.grid:
        by_actuals = Aggregation(batch, grids[-1], periods, settings.options)
        batch = by_actuals.with_actuals_combined()
        tables = zip(batch.side_by_side, grids, strict=False)
        whole = [(batch.forecasts[models[0]], grid == settings.grid) for models, grid in tables]
        batch = batch.with_tables([by_actuals.steps_of_whole(table) if is_whole else {} for table, is_whole in whole])
    forecasts = list(batch.forecasts)
    for models, grid in zip(batch.side_by_side, grids, strict=False):
        if grid != settings.grid:
            side_by_side, fitted = slice(models[0], models[-1] + 1), settings.tables[models[0]].fitted
            aggregation = Aggregation(batch, grid, periods, settings.options)
            forecasts[side_by_side] = aggregation.of_forecasts(forecasts[side_by_side], settings.version_col, fitted)
    return replace(batch, forecasts=tuple(forecasts))
