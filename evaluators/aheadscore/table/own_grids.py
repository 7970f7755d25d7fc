"""Tables that do not plainly share a grid: each one's own, and how they can be scored together.

Weekly totals must never be paired with one day's actual, so tables of two resolutions are refused or aggregated.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aheadscore.errors import Doubt, InputError
from aheadscore.table.facts import Facts
from aheadscore.table.input import Input
from aheadscore.table.settings import Settings
from aheadscore.table.totals import mean_size
from aheadscore.times.frequency import FEW_GAPS, Spacing, UnknownFrequency, grid_if_any, settle_grid
from aheadscore.times.grid import Grid, parse_freq
from aheadscore.times.periods import WEEKDAYS, Periods, month_stamp
from aheadscore.times.times import DAY, HOUR, Times

_SAY_WHICH = "Say which with the option aggregate or freq."
EVERYDAY = {"15min", "30min", "h", "D", "B", "W"}
"""Spacings that two times are enough to show, as are months, quarters and years."""


@dataclass(frozen=True)
class OwnGrid:
    spacing: Spacing
    grid: Grid | None
    """None if the times are irregular, or no series has two."""

    @property
    def length(self) -> int:
        return self.grid.length if self.grid else 0

    @property
    def freq(self) -> int | str | None:
        return self.grid.freq if self.grid else None

    @property
    def is_irregular(self) -> bool:
        return self.grid is None and len(self.spacing.later) > 0

    def is_evident(self, fewest_gaps: int) -> bool:
        """An odd spacing between a few times may be that of the rows that happen to be there."""
        if self.grid is None:
            return False
        everyday = self.freq in EVERYDAY or (self.grid.unit == "month" and self.grid.count in (1, 3, 12))
        return everyday or len(self.spacing.later) >= fewest_gaps

    def is_finer_than(self, length: int) -> bool:
        """A few integers are given a stride of 1 in any case, so they must show it."""
        return 0 < self.length < length and (
            self.spacing.times.kind != "integer" or bool((self.spacing.elapsed < length).any())
        )


def reconciled(
    spacings: Sequence[Spacing], together: Spacing, settings: Settings, facts: Facts, input: Input
) -> tuple[Grid | None, Settings]:
    """The grid to score on, if the times show one, and the settings with the tables' own grids."""
    options, zone, freq = input.options, settings.zone, input.freq
    tables = _own_grids(spacings, input, zone)
    of_forecasts = tables[: len(input.side_by_side)]
    finest = min(of_forecasts, key=lambda table: (table.length or np.inf, not len(table.spacing.times)))
    actuals = next((table for table in tables[len(of_forecasts) :] if len(table.spacing.times)), None)
    if options.aggregate and (chosen := _periods(tables, finest, actuals, input, zone)):
        periods, own = chosen
        return periods.stamps, replace(settings, own_grids=own, periods=periods)

    shared = grid_if_any(together, freq, zone)
    if actuals is not None and options.freq is None and not input.needs_no_grid:
        if not input.timed_by_steps:
            for table in of_forecasts:
                sparse = replace(actuals, grid=shared) if actuals.is_irregular else actuals
                _refuse_two_resolutions(table, sparse, facts, input)
        elif freq is None:
            _refuse_steps_in_doubt(finest, actuals, max(facts.longest_steps, default=0))
    if own := _stamped_differently(tables, freq, zone):
        return own[0], replace(settings, own_grids=own)
    if input.timed_by_steps:
        return _grid_of_steps(actuals if actuals and (freq or actuals.grid) else finest, freq, zone), settings
    if actuals is None or input.needs_no_grid:
        return shared, settings

    of_both = None if freq is not None else _grid_of_both(finest, actuals, input)
    if of_both is not None and (shared is None or shared.length != of_both.length):
        shared = of_both
    if shared is not None and shared.unit != "unknown":
        _refuse_out_of_step(finest.spacing.times, actuals.spacing.times, shared)
    return shared, replace(settings, spacing_seen=freq is not None or finest.grid is not None)


def _own_grids(spacings: Sequence[Spacing], input: Input, zone: str | None) -> list[OwnGrid]:
    """One time shows no spacing, but 2024-04 beside a table of days is a month all the same."""
    shown = [OwnGrid(one, grid_if_any(one, None, zone) if len(one.later) else None) for one in spacings]
    found = shown.copy()
    for number, (spacing, roles) in enumerate(zip(spacings, input.roles, strict=False)):
        if roles.named_period and not len(spacing.later) and spacing.times.kind != "integer":
            named = OwnGrid(spacing, grid_if_any(spacing, roles.named_period, zone))
            if any(other.is_finer_than(named.length) for other in shown):
                found[number] = named
    return found


def _grid_of_steps(table: OwnGrid, freq: int | str | None, zone: str | None) -> Grid:
    """With no time column, a step is a sample of the actuals, or else as long as the origins are apart."""
    if freq is None and table.grid is None:
        raise UnknownFrequency(
            "The origins do not show how long a step is, and there is no time column. Name it with freq=..."
        )
    return settle_grid(table.spacing, freq, zone)


def _grid_of_both(forecasts: OwnGrid, actuals: OwnGrid, input: Input) -> Grid | None:
    """Two weekly tables that are out of step would together look daily, and rare sales would look irregular."""
    if (forecasts.length == actuals.length or actuals.is_irregular) and forecasts.is_evident(2):
        return forecasts.grid
    one_time_each = not len(forecasts.spacing.later) and forecasts.spacing.times.kind != "integer"
    if one_time_each and not input.options.absent and actuals.is_evident(FEW_GAPS) and actuals.length != DAY:
        return actuals.grid
    return None


def _refuse_steps_in_doubt(origins: OwnGrid, actuals: OwnGrid, longest_step: int) -> None:
    """Steps that reach the next origin when counted in the actuals' samples, as 24 hours do, leave no doubt."""
    coarser = actuals.is_finer_than(origins.length) and origins.is_evident(2)
    if coarser and longest_step * actuals.length < 0.9 * origins.length:
        finding = (
            f"The origins are spaced by {origins.freq!r} and the actuals by {actuals.freq!r}: a step may be either."
        )
        raise Doubt(finding, _SAY_WHICH, [{"freq": actuals.freq}, {"freq": origins.freq, "aggregate": "sum"}])


def _refuse_two_resolutions(forecasts: OwnGrid, actuals: OwnGrid, facts: Facts, input: Input) -> None:
    finer_actuals = actuals.is_finer_than(forecasts.length) and forecasts.is_evident(2) and facts.fine_steps <= 0
    coarser_actuals = (
        forecasts.is_finer_than(actuals.length) and actuals.is_evident(FEW_GAPS) and not input.options.absent
    )
    if facts.fine_actuals > 0 or not (finer_actuals or coarser_actuals):
        return
    forecast, actual = map(mean_size, (facts.forecast_sizes, facts.sizes))
    (fine, small), (coarse, large) = sorted([(actuals, actual), (forecasts, forecast)], key=lambda own: own[0].length)
    are_sums = large > small * (coarse.length / fine.length) ** 0.5
    has_gaps = finer_actuals and (actuals.spacing.elapsed > 1.5 * actuals.length).any()
    combined = {"aggregate": "sum" if are_sums else "mean"} | ({"freq": coarse.freq} if coarser_actuals else {})
    raise Doubt(
        f"The forecasts are spaced by {forecasts.freq!r} and the actuals by {actuals.freq!r}. A value of the coarser "
        "table may be for its whole period, or for the one sample at its time.",
        _SAY_WHICH,
        [combined, *([{"aggregate": "sum", "absent": "zero"}] if has_gaps else []), {"freq": fine.freq}],
    )


def _stamped_differently(every: Sequence[OwnGrid], freq: int | str | None, zone: str | None) -> tuple[Grid, ...]:
    """Each table's grid, if all are of months, quarters or years, and some stamp their starts and some their ends."""
    tables = [table for table in every if len(table.spacing.times)]
    known = [table.grid for table in tables if table.grid is not None]
    if any(grid.unit != "month" for grid in known) or any(table.is_irregular for table in tables):
        return ()
    freq = freq or (min(known, key=lambda grid: grid.count).freq if known else None)
    if freq is None or parse_freq(freq)[0] != "month":
        return ()
    own = [settle_grid(table.spacing, freq, zone) for table in tables]
    stamps = {month_stamp(table.spacing.times, grid) for table, grid in zip(tables, own, strict=True)}
    if None in stamps or len(stamps) < 2:
        return ()
    in_turn = iter(own)
    return tuple(next(in_turn) if len(table.spacing.times) else own[0] for table in every)


def _refuse_out_of_step(forecasts: Times, actuals: Times, grid: Grid) -> None:
    phases, other_phases = (grid.positions(times) % grid.width for times in (forecasts, actuals))
    if not len(phases) or np.isin(phases, other_phases).any():
        return
    own, other = (_when(times, grid) for times in (forecasts, actuals))
    zones = " If they are in different zones, name the local one with timezone=..." if HOUR < grid.length <= DAY else ""
    raise InputError(
        f"Both tables are spaced by {grid.freq!r}, but the forecasts are for {own} and the actuals for {other}, so "
        f"none can meet. Stamp both alike: move the forecasts' times and origins onto those of the actuals.{zones}"
    )


def _when(times: Times, grid: Grid) -> str:
    example = times.text(0, grid.zone)
    weekly = grid.unit == "day" and grid.count % 7 == 0
    return f"{WEEKDAYS[times.wall(grid.zone)[0] // DAY % 7] if weekly else 'time'}s such as {example}"


def _periods(
    tables: Sequence[OwnGrid], finest: OwnGrid, actuals: OwnGrid | None, input: Input, zone: str | None
) -> tuple[Periods, tuple[Grid, ...]] | None:
    """What `aggregate` combines into, and each table's own grid. None if no table is finer than the periods."""
    options = input.options
    freq = options.freq or (finest.freq and max(tables, key=lambda table: table.length).freq)
    if not freq:
        raise UnknownFrequency(
            "The forecasts' times do not show how long their periods are. Name what to aggregate to, such as freq='W' "
            "for weeks or freq='MS' for months."
        )
    length = Grid(*parse_freq(freq)).length
    finer = [_finer_grid(table, table is actuals, length, finest, input, zone) for table in tables]
    if not any(finer):
        return None
    if len({grid.unit == "business" for grid in finer if grid and grid.unit != "unknown"}) > 1:
        finding = (
            "One table has only business days and the other has weekends too, so their periods would not be alike."
        )
        raise Doubt(finding, "Give both the same days.", [{"absent": "zero"}])

    stamping = [number for number, table in enumerate(tables) if not finer[number] and len(table.spacing.times)]
    if stamping:
        is_period = input.roles[stamping[0]].named_period is not None  # which is read as its start
        of_dates = all(grid.unit != "elapsed" for grid in finer if grid)
        stamps = settle_grid(tables[stamping[0]].spacing, freq, zone)
        periods = Periods.stamped(stamps, "start" if is_period else options.stamp, of_dates)
    else:
        periods = Periods.of_calendar(freq, options.stamp, finest.spacing.times[:1], zone)
    for grid, models in zip(finer, [*input.side_by_side, []], strict=False):
        if grid is not None:
            _check_combinable(grid, periods.stamps, any(model.quantiles for model in models))
    return periods, tuple(grid or periods.stamps for grid in finer)


def _finer_grid(
    table: OwnGrid, is_actuals: bool, length: int, finest: OwnGrid, input: Input, zone: str | None
) -> Grid | None:
    times = table.spacing.times
    if not is_actuals and input.timed_by_steps:  # its steps are periods
        return None
    if is_actuals and input.options.absent and length > DAY and times.kind != "integer":
        lacks_weekends = table.freq == "B" and finest.is_finer_than(length) and finest.freq != "B"
        sparse = table.grid is None or (table.grid.unit == "day" and table.grid.count != 7) or lacks_weekends
        if sparse and not (times.wall(zone) % DAY).any():
            return Grid("day", 1, zone)
    if table.is_irregular and is_actuals and times.kind != "integer":  # such as orders, which fall into days or hours
        return Grid("day", 1, zone) if length >= DAY else Grid("elapsed", length, zone)
    if table.is_irregular:
        raise InputError(
            f"The times of the {'actuals' if is_actuals else 'forecasts'} are too irregular to tell when a period "
            "is complete. Round them to a regular grid, with one row for each series and time."
        )
    if table.grid is None:  # one actual cannot fill a period, unless it is the forecasts that are finer
        return Grid("unknown", zone=zone) if is_actuals and not finest.is_finer_than(length) else None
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
