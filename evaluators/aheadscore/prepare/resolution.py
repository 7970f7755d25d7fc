"""The grid that a call is scored on, and how each table's own relates to it.

Weekly totals must never be paired with one day's actual, so tables of two resolutions are refused or aggregated.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from aheadscore.errors import InputError
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.frequency import FEW_GAPS, Spacing, UnknownFrequency, settle_grid, weekdays_elsewhere
from aheadscore.prepare.grid import Grid, parse_freq
from aheadscore.prepare.matching import signs_of_one_resolution
from aheadscore.prepare.periods import WEEKDAYS, Periods, month_stamp
from aheadscore.prepare.profile import BatchProfile, Survey, merge_spacing, spacing_by_table
from aheadscore.prepare.times import DAY, HOUR, Times

EVERYDAY = {"15min", "30min", "h", "D", "B", "W"}
"""Spacings that two times are enough to show."""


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
    grid = _grid_if_any(spacing, None if options.aggregate else reading.freq, zone)
    resolution = None if options.aggregate or reading.timed_by_steps else _plainly_shared(grid, profiles, reading)
    if resolution is None:
        longest_step = max(profile.longest_step for profile in profiles)
        grid, resolution = _Tables(survey, reading, zone, longest_step).reconciled(spacing)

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


def _grid_if_any(spacing: Spacing, freq: int | str | None, zone: str | None) -> Grid | None:
    if len(spacing.times):
        with suppress(UnknownFrequency):
            return settle_grid(spacing, freq, zone)
    return None


def _plainly_shared(grid: Grid | None, profiles: Sequence[BatchProfile], reading: Reading) -> Resolution | None:
    """A resolution if every table has two times one sample apart, or forecasts one time each, and all are in step."""
    if len(reading.roles) == 1 or reading.roles[0].time is None or (reading.actuals and reading.actuals.id):
        return Resolution()
    if grid is None:
        return None
    phases, seen = [], reading.actuals is None or reading.freq is not None
    for number, roles in enumerate(reading.roles):
        pairs = [grid.positions(pair) for profile in profiles if (pair := profile.neighbours[number])]
        if pairs or roles is reading.actuals:
            times = [first for first, second in pairs if second - first == grid.width]
            seen = seen or roles is not reading.actuals
        else:
            times = [time for profile in profiles for time in grid.positions(profile.first_times[number])]
        phases.append({int(time % grid.width) for time in times})
    return Resolution(seen=seen) if set.intersection(*phases) else None


@dataclass(frozen=True)
class _Table:
    spacing: Spacing
    grid: Grid | None
    """None if its times show none."""

    @property
    def length(self) -> int:
        return self.grid.length if self.grid else 0

    def shows_its_grid(self, fewest_gaps: int) -> bool:
        """An odd spacing between a few times may be that of the rows that happen to be there."""
        grid = self.grid
        everyday = grid is not None and (grid.freq in EVERYDAY or (grid.unit == "month" and grid.count in (1, 3, 12)))
        return everyday or (grid is not None and len(self.spacing.later) >= fewest_gaps)

    def is_finer_than(self, length: int) -> bool:
        gaps = self.spacing.later.values - self.spacing.earlier.values
        return 0 < self.length < length and bool((gaps < 0.9 * length).any())


class _Tables:
    """Each table's spacing by itself."""

    def __init__(self, survey: Survey, reading: Reading, zone: str | None, longest_step: int) -> None:
        self._survey, self._reading, self._zone, self._longest_step = survey, reading, zone, longest_step
        self._options = reading.options
        spacings = map(merge_spacing, zip(*survey(lambda batch: spacing_by_table(batch, zone)), strict=True))
        self.all = [_Table(one, _grid_if_any(one, None, zone) if len(one.later) else None) for one in spacings]
        forecasts = self.all if reading.actuals is None else self.all[:-1]
        self.forecasts = min(forecasts, key=lambda table: (table.length or np.inf, not len(table.spacing.times)))
        self.actuals = self.all[-1] if reading.actuals is not None and len(self.all[-1].spacing.times) else None

    def reconciled(self, spacing: Spacing) -> tuple[Grid | None, Resolution]:
        """`spacing` is that of all tables together."""
        if self._options.aggregate and (aggregated := self._aggregated()):
            return aggregated
        reading, freq, forecasts, actuals = self._reading, self._reading.freq, self.forecasts, self.actuals
        if actuals is not None and freq is None and not reading.needs_no_grid:
            self._refuse_two_resolutions(forecasts, actuals)
        if by_period := self._by_period():
            return by_period
        if reading.timed_by_steps:
            timed = actuals if actuals is not None and (freq is not None or actuals.grid) else forecasts
            if freq is None and timed.grid is None:
                raise UnknownFrequency(
                    "The origins do not show how long a step is, and there is no time column. Name it: freq='h'."
                )
            return settle_grid(timed.spacing, freq, self._zone), Resolution()
        grid = _grid_if_any(spacing, freq, self._zone)
        if actuals is None or reading.needs_no_grid:
            return grid, Resolution()
        if freq is None and (own := self._grid_of_both(forecasts, actuals)):
            grid = grid if grid is not None and grid.length == own.length else own
        if grid is not None and grid.unit != "unknown":
            _refuse_out_of_step(forecasts.spacing.times, actuals.spacing.times, grid)
        return grid, Resolution(seen=freq is not None or forecasts.grid is not None)

    def _grid_of_both(self, forecasts: _Table, actuals: _Table) -> Grid | None:
        """Two weekly tables that are out of step would together look daily."""
        if forecasts.length == actuals.length and forecasts.shows_its_grid(2):
            return forecasts.grid
        alone = not len(forecasts.spacing.later) and forecasts.spacing.times.kind != "integer"
        if alone and not self._options.absent and actuals.shows_its_grid(FEW_GAPS) and actuals.length != DAY:
            return actuals.grid
        return None

    def _refuse_two_resolutions(self, forecasts: _Table, actuals: _Table) -> None:
        if forecasts.grid is None or actuals.grid is None:
            return
        coarse, fine = forecasts.grid.freq, actuals.grid.freq
        if actuals.is_finer_than(forecasts.length) and forecasts.shows_its_grid(2):
            if self._reading.timed_by_steps:
                if self._longest_step * actuals.length < 0.9 * forecasts.length:  # else each reaches the next origin
                    raise InputError(
                        f"The origins are spaced by {coarse!r} and the actuals by {fine!r}, so a step could be either. "
                        f"Pass freq={fine!r}, or freq={coarse!r} with aggregate='sum' or 'mean'."
                    )
            elif not self._is_one_resolution(actuals.grid, by_steps=True):
                stamp = " with stamp='start' or 'end'" if forecasts.length == 7 * DAY else ""
                raise InputError(
                    f"The forecasts are spaced by {coarse!r} and the actuals by {fine!r}. If a forecast is for its "
                    f"whole period, pass aggregate='sum' or aggregate='mean'{stamp}. If it is for the one sample at "
                    f"its time, pass freq={fine!r}."
                )
        elif forecasts.is_finer_than(actuals.length) and actuals.shows_its_grid(FEW_GAPS):
            sparse = self._options.absent or self._reading.timed_by_steps
            if not sparse and not self._is_one_resolution(forecasts.grid, by_steps=False):
                raise InputError(
                    f"The forecasts are spaced by {coarse!r} and the actuals by {fine!r}. If an actual is for its "
                    f"whole period, pass aggregate='sum' or aggregate='mean', with freq={fine!r}. If it is for the "
                    f"one sample at its time, pass freq={coarse!r}."
                )

    def _is_one_resolution(self, fine: Grid, by_steps: bool) -> bool:
        """Whether the step column or the forecasts' own actuals say so. A few actuals may have been revised."""
        first_step = self._reading.first_step
        steps, actuals = np.sum(self._survey(lambda batch: signs_of_one_resolution(batch, fine, first_step)), axis=0)
        return bool((by_steps and steps[0] > steps[1]) or actuals[0] > actuals[1])

    def _by_period(self) -> tuple[Grid, Resolution] | None:
        tables = [table for table in self.all if len(table.spacing.times)]
        known = [table.grid for table in tables if table.grid is not None]
        if any(grid.unit != "month" for grid in known) or any(len(t.spacing.later) and not t.grid for t in tables):
            return None
        freq = self._reading.freq or (min(known, key=lambda grid: grid.count).freq if known else None)
        if freq is None or parse_freq(freq)[0] != "month":
            return None
        grids = [settle_grid(table.spacing, freq, self._zone) for table in tables]
        stamps = {month_stamp(table.spacing.times, grid) for table, grid in zip(tables, grids, strict=True)}
        if None in stamps or len(stamps) < 2:
            return None
        in_turn = iter(grids)
        own = tuple(next(in_turn) if len(table.spacing.times) else grids[0] for table in self.all)
        return grids[0], Resolution(own, by_period=True)

    def _aggregated(self) -> tuple[Grid, Resolution] | None:
        """None if no table is finer than the periods."""
        options, zone, forecasts = self._options, self._zone, self.forecasts
        if options.freq is None and forecasts.grid is None:
            raise UnknownFrequency(
                "The forecasts' times do not show how long their periods are. Name what to aggregate to: freq='W'."
            )
        freq = options.freq or max(self.all, key=lambda table: table.length).grid.freq  # type: ignore[union-attr]
        assert freq is not None
        length = Grid(*parse_freq(freq)).length
        finer = {number: grid for number in range(len(self.all)) if (grid := self._finer_grid(number, length))}
        if not finer:
            return None
        others = (number for number, table in enumerate(self.all) if number not in finer and len(table.spacing.times))
        if (stamped := next(others, None)) is not None:
            of_dates = all(grid.unit != "elapsed" for grid in finer.values())
            is_period = self._reading.roles[stamped].period is not None  # a pandas period is read as its start
            stamps = settle_grid(self.all[stamped].spacing, freq, zone)
            periods = Periods.stamped(stamps, "start" if is_period else options.stamp, of_dates)
        else:
            periods = Periods.of_calendar(freq, options.stamp, forecasts.spacing.times[:1], zone)
        for number, grid in finer.items():
            _check_combinable(grid, periods.stamps, self._reading, number)
        own = tuple(finer.get(number, periods.stamps) for number in range(len(self.all)))
        return periods.stamps, Resolution(own, periods=periods)

    def _finer_grid(self, number: int, length: int) -> Grid | None:
        table = self.all[number]
        is_actuals = table is self.actuals
        if not is_actuals and self._reading.timed_by_steps:  # its steps are periods
            return None
        times = table.spacing.times
        if is_actuals and self._options.absent and length > DAY and times.kind != "integer":
            sparse = table.grid is None or (table.grid.unit == "day" and table.grid.count != 7)
            if sparse and not (times.wall(self._zone) % DAY).any():
                return Grid("day", 1, self._zone)
        if table.grid is None and len(table.spacing.later):
            raise InputError(
                f"The times of the {'actuals' if is_actuals else 'forecasts'} are too irregular to tell when a period "
                "is complete. Round them to a regular grid, with one row for each series and time."
            )
        if table.grid is None:  # one actual cannot fill a period, unless it is the forecasts that are finer
            return Grid("unknown", zone=self._zone) if is_actuals and not self.forecasts.is_finer_than(length) else None
        return table.grid if table.length < length else None


def _check_combinable(fine: Grid, coarse: Grid, reading: Reading, number: int) -> None:
    calendar = coarse.unit in ("day", "business", "month") and fine.unit in ("elapsed", "day", "business")
    whole = DAY if calendar and fine.unit != coarse.unit else coarse.length
    if fine.length and whole % fine.length:
        raise InputError(
            f"Samples of {fine.freq!r} do not fill periods of {coarse.freq!r} exactly, so they cannot be combined. "
            "Name a freq that is a whole number of them."
        )
    if any(
        roles.quantiles for roles, table in zip(reading.forecasts, reading.table_of, strict=True) if table == number
    ):
        raise InputError(
            f"Quantiles do not add, so those for {fine.freq!r} cannot be combined into {coarse.freq!r}. Pass a table "
            "without the quantile columns, or with draws."
        )


def _refuse_out_of_step(forecasts: Times, actuals: Times, grid: Grid) -> None:
    if (
        not len(forecasts)
        or np.isin(grid.positions(forecasts) % grid.width, grid.positions(actuals) % grid.width).any()
    ):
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
