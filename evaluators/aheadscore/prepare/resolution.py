"""The grid that a call is scored on, and how each table's own relates to it.

Weekly totals must never be paired with one day's actual, so tables of two resolutions are refused or aggregated.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aheadscore.errors import InputError
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.frequency import FEW_GAPS, Spacing, UnknownFrequency, settle_grid, weekdays_elsewhere
from aheadscore.prepare.grid import Grid, parse_freq
from aheadscore.prepare.matching import signs_of_one_resolution
from aheadscore.prepare.own_grids import OwnGrid, OwnGrids, grid_if_any
from aheadscore.prepare.period_choice import choose_periods
from aheadscore.prepare.periods import WEEKDAYS, Periods, month_stamp
from aheadscore.prepare.profile import BatchProfile, Survey, merge_spacing
from aheadscore.prepare.times import DAY, HOUR, Times


@dataclass(frozen=True)
class Resolution:
    own: tuple[Grid, ...] = ()
    """Each table's grid, if they are not all on the one that is scored."""
    by_period: bool = False
    """Months, quarters or years that the tables stamp differently."""
    periods: Periods | None = None
    """What the finer tables are combined into."""
    seen: bool = True
    """False if the forecasts have too few times to show whether they are coarser than the actuals."""
    regular: bool = True
    """False if the times are on no grid, which only a classifier's may be."""
    actuals_end: Times | None = None
    """With absent="zero", the last time in the table of actuals."""


def settle_resolution(
    profiles: Sequence[BatchProfile], survey: Survey, reading: Reading, zone: str | None
) -> tuple[Grid, Resolution]:
    """Tables that plainly share a grid need no more than the `profiles`. Any others are looked at one by one."""
    options, spacings = reading.options, [profile.spacing for profile in profiles]
    if not all(spacings):
        named = Grid("unknown") if reading.freq is None else Grid(*parse_freq(reading.freq))
        return replace(named, zone=zone), Resolution(regular=False)
    spacing = merge_spacing([one for one in spacings if one is not None])
    grid = grid_if_any(spacing, None if options.aggregate else reading.freq, zone)
    resolution = None if options.aggregate or reading.timed_by_steps else _plainly_shared(grid, profiles, reading)
    if resolution is None:
        longest_step = max(profile.longest_step for profile in profiles)
        grid, resolution = _reconciled(OwnGrids.of(survey, reading, zone), spacing, reading, survey, longest_step)

    if reading.needs_no_grid:
        grid = grid or Grid("unknown", zone=zone)
        off_grid = (grid.positions(spacing.later) - grid.positions(spacing.earlier)) % grid.width
        regular = resolution.by_period or (grid.unit != "unknown" and not off_grid.any())
        if not regular and reading.freq is None and grid.unit != "integer":
            grid = Grid("unknown", zone=zone)
        return grid, replace(resolution, regular=regular)
    grid = grid or settle_grid(spacing, reading.freq, zone)  # which says why there is none
    if options.timezone is None and reading.freq is None and weekdays_elsewhere(spacing, grid):
        raise InputError(
            f"The times skip two days a week, but not Saturday and Sunday in {zone}, as business days that were stored "
            "in another zone do. Name the zone that they are dated in, such as timezone='Europe/Berlin'."
        )
    return grid, resolution


def _plainly_shared(grid: Grid | None, profiles: Sequence[BatchProfile], reading: Reading) -> Resolution | None:
    """A resolution if every table has two times one sample apart, or forecasts one time each, and all are in step."""
    if len(reading.roles) == 1 or reading.roles[0].time is None or (reading.actuals and reading.actuals.id):
        return Resolution()
    if grid is None:
        return None
    phases, seen = [], reading.actuals is None or reading.freq is not None
    for number, roles in enumerate(reading.roles):
        pairs = [grid.positions(pair) for profile in profiles if (pair := profile.neighbours[number])]
        if roles.named_period and not pairs:
            return None
        if pairs or roles is reading.actuals:
            times = [first for first, second in pairs if second - first == grid.width]
            seen = seen or roles is not reading.actuals
        else:
            times = [time for profile in profiles for time in grid.positions(profile.first_times[number])]
        phases.append({int(time % grid.width) for time in times})
    return Resolution(seen=seen) if set.intersection(*phases) else None


def _reconciled(
    grids: OwnGrids, spacing: Spacing, reading: Reading, survey: Survey, longest_step: int
) -> tuple[Grid | None, Resolution]:
    """`spacing` is that of all tables together."""
    if reading.options.aggregate and (chosen := choose_periods(grids, reading)):
        periods, own = chosen
        return periods.stamps, Resolution(own, periods=periods)
    freq, forecasts, actuals = reading.freq, grids.forecasts, grids.actuals
    shared = grid_if_any(spacing, freq, grids.zone)
    if actuals is not None and reading.options.freq is None and not reading.needs_no_grid:
        if not reading.timed_by_steps:
            sparse = replace(actuals, grid=shared) if actuals.is_irregular else actuals
            for table in grids.all[:-1]:
                _refuse_two_resolutions(table, sparse, reading, survey)
        elif freq is None:
            _refuse_steps_in_doubt(forecasts, actuals, longest_step)
    if own_stamps := _stamped_differently(grids, freq):
        return own_stamps[0], Resolution(own_stamps, by_period=True)
    if reading.timed_by_steps:
        return _grid_of_steps(grids, freq), Resolution()
    if actuals is None or reading.needs_no_grid:
        return shared, Resolution()

    of_both = None if freq is not None else _grid_of_both(forecasts, actuals, reading)
    if of_both is not None and (shared is None or shared.length != of_both.length):
        shared = of_both
    if shared is not None and shared.unit != "unknown":
        _refuse_out_of_step(forecasts.spacing.times, actuals.spacing.times, shared)
    return shared, Resolution(seen=freq is not None or forecasts.grid is not None)


def _grid_of_steps(grids: OwnGrids, freq: int | str | None) -> Grid:
    """With no time column, a step is a sample of the actuals, or else as long as the origins are apart."""
    timed = grids.actuals if grids.actuals and (freq is not None or grids.actuals.grid) else grids.forecasts
    if freq is None and timed.grid is None:
        raise UnknownFrequency(
            "The origins do not show how long a step is, and there is no time column. Name it: freq='h'."
        )
    return settle_grid(timed.spacing, freq, grids.zone)


def _grid_of_both(forecasts: OwnGrid, actuals: OwnGrid, reading: Reading) -> Grid | None:
    """Two weekly tables that are out of step would together look daily, and rare sales would look irregular."""
    if (forecasts.length == actuals.length or actuals.is_irregular) and forecasts.is_evident(2):
        return forecasts.grid
    one_time_each = not len(forecasts.spacing.later) and forecasts.spacing.times.kind != "integer"
    if one_time_each and not reading.options.absent and actuals.is_evident(FEW_GAPS) and actuals.length != DAY:
        return actuals.grid
    return None


def _refuse_steps_in_doubt(origins: OwnGrid, actuals: OwnGrid, longest_step: int) -> None:
    """Steps that reach the next origin when counted in the actuals' samples, as 24 hours do, leave no doubt."""
    coarser = actuals.is_finer_than(origins.length) and origins.is_evident(2)
    if coarser and longest_step * actuals.length < 0.9 * origins.length:
        raise InputError(
            f"The origins are spaced by {origins.freq!r} and the actuals by {actuals.freq!r}, so a step could be "
            f"either. Pass freq={actuals.freq!r}, or freq={origins.freq!r} with aggregate='sum' or 'mean'."
        )


def _refuse_two_resolutions(forecasts: OwnGrid, actuals: OwnGrid, reading: Reading, survey: Survey) -> None:
    def agreeing(fine: OwnGrid) -> tuple[bool, bool]:
        """Whether most steps, and most of the forecasts' own actuals, fit the finer grid."""
        grid = fine.grid
        assert grid is not None
        steps, values = np.sum(survey(lambda batch: signs_of_one_resolution(batch, grid, reading.first_step)), axis=0)
        return steps[0] > steps[1], values[0] > values[1]

    cause = f"The forecasts are spaced by {forecasts.freq!r} and the actuals by {actuals.freq!r}."
    if actuals.is_finer_than(forecasts.length) and forecasts.is_evident(2) and not any(agreeing(actuals)):
        stamp = " with stamp='start' or 'end'" if forecasts.length % (7 * DAY) == 0 else ""
        raise InputError(
            f"{cause} If a forecast is for its whole period, pass aggregate='sum' or aggregate='mean'{stamp}. "
            f"If it is for the one sample at its time, pass freq={actuals.freq!r}."
        )
    coarser_actuals = forecasts.is_finer_than(actuals.length) and actuals.is_evident(FEW_GAPS)
    if coarser_actuals and not reading.options.absent and not agreeing(forecasts)[1]:
        raise InputError(
            f"{cause} If an actual is for its whole period, pass aggregate='sum' or aggregate='mean', with "
            f"freq={actuals.freq!r}. If it is for the one sample at its time, pass freq={forecasts.freq!r}."
        )


def _stamped_differently(grids: OwnGrids, freq: int | str | None) -> tuple[Grid, ...]:
    """Each table's grid, if all are of months, quarters or years, and some stamp their starts and some their ends."""
    tables = [table for table in grids.all if len(table.spacing.times)]
    known = [table.grid for table in tables if table.grid is not None]
    if any(grid.unit != "month" for grid in known) or any(table.is_irregular for table in tables):
        return ()
    freq = freq or (min(known, key=lambda grid: grid.count).freq if known else None)
    if freq is None or parse_freq(freq)[0] != "month":
        return ()
    own = [settle_grid(table.spacing, freq, grids.zone) for table in tables]
    stamps = {month_stamp(table.spacing.times, grid) for table, grid in zip(tables, own, strict=True)}
    if None in stamps or len(stamps) < 2:
        return ()
    in_turn = iter(own)
    return tuple(next(in_turn) if len(table.spacing.times) else own[0] for table in grids.all)


def _refuse_out_of_step(forecasts: Times, actuals: Times, grid: Grid) -> None:
    phases, other_phases = (grid.positions(times) % grid.width for times in (forecasts, actuals))
    if not len(phases) or np.isin(phases, other_phases).any():
        return
    own, other = (_when(times, grid) for times in (forecasts, actuals))
    zones = " If they are in different zones, name the local one with timezone=..." * (HOUR < grid.length <= DAY)
    raise InputError(
        f"Both tables are spaced by {grid.freq!r}, but the forecasts are for {own} and the actuals for {other}, so "
        f"none can meet. Stamp both alike: move the forecasts' times and origins onto those of the actuals.{zones}"
    )


def _when(times: Times, grid: Grid) -> str:
    example = times.text(0, grid.zone)
    weekly = grid.unit == "day" and grid.count % 7 == 0
    return f"{WEEKDAYS[times.wall(grid.zone)[0] // DAY % 7] if weekly else 'time'}s such as {example}"
