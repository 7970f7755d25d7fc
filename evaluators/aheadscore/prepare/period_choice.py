"""What `aggregate` means for some tables: which of them are combined, and into which periods."""

from __future__ import annotations

from aheadscore.errors import InputError
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.frequency import UnknownFrequency, settle_grid
from aheadscore.prepare.grid import Grid, parse_freq
from aheadscore.prepare.own_grids import OwnGrid, OwnGrids
from aheadscore.prepare.periods import Periods
from aheadscore.prepare.times import DAY


def choose_periods(grids: OwnGrids, reading: Reading) -> tuple[Periods, tuple[Grid, ...]] | None:
    """The periods, and each table's own grid. None if no table is finer than the periods."""
    options = reading.options
    freq = options.freq or (grids.forecasts.freq and max(grids.all, key=lambda table: table.length).freq)
    if not freq:
        raise UnknownFrequency(
            "The forecasts' times do not show how long their periods are. Name what to aggregate to, such as freq='W' "
            "for weeks or freq='MS' for months."
        )
    length = Grid(*parse_freq(freq)).length
    finer = [_finer_grid(table, length, grids, reading) for table in grids.all]
    if not any(finer):
        return None

    stamping = [number for number, table in enumerate(grids.all) if not finer[number] and len(table.spacing.times)]
    if stamping:
        is_period = reading.roles[stamping[0]].named_period is not None  # which is read as its start
        of_dates = all(grid.unit != "elapsed" for grid in finer if grid)
        stamps = settle_grid(grids.all[stamping[0]].spacing, freq, grids.zone)
        periods = Periods.stamped(stamps, "start" if is_period else options.stamp, of_dates)
    else:
        periods = Periods.of_calendar(freq, options.stamp, grids.forecasts.spacing.times[:1], grids.zone)
    with_quantiles = {
        table for table, roles in zip(reading.table_of, reading.forecasts, strict=True) if roles.quantiles
    }
    for number, grid in enumerate(finer):
        if grid is not None:
            _check_combinable(grid, periods.stamps, number in with_quantiles)
    return periods, tuple(grid or periods.stamps for grid in finer)


def _finer_grid(table: OwnGrid, length: int, grids: OwnGrids, reading: Reading) -> Grid | None:
    is_actuals, times = table is grids.actuals, table.spacing.times
    if not is_actuals and reading.timed_by_steps:  # its steps are periods
        return None
    if is_actuals and reading.options.absent and length > DAY and times.kind != "integer":
        sparse = table.grid is None or (table.grid.unit == "day" and table.grid.count != 7)
        if sparse and not (times.wall(grids.zone) % DAY).any():
            return Grid("day", 1, grids.zone)
    if table.is_irregular:
        raise InputError(
            f"The times of the {'actuals' if is_actuals else 'forecasts'} are too irregular to tell when a period "
            "is complete. Round them to a regular grid, with one row for each series and time."
        )
    if table.grid is None:  # one actual cannot fill a period, unless it is the forecasts that are finer
        return Grid("unknown", zone=grids.zone) if is_actuals and not grids.forecasts.is_finer_than(length) else None
    return table.grid if table.length < length else None


def _check_combinable(fine: Grid, coarse: Grid, has_quantiles: bool) -> None:
    by_days = coarse.unit in ("day", "business", "month") and fine.unit not in (coarse.unit, "month")
    if fine.length and (DAY if by_days else coarse.length) % fine.length:
        raise InputError(
            f"Samples of {fine.freq!r} do not fill periods of {coarse.freq!r} exactly, so they cannot be combined. "
            "Name a freq that is a whole number of them."
        )
    if has_quantiles:
        raise InputError(
            f"Quantiles do not add, so those for {fine.freq!r} cannot be combined into {coarse.freq!r}. Pass a table "
            "without the quantile columns, or with draws."
        )
