"""The grid that a call is scored on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from aheadscore.errors import InputError
from aheadscore.table.facts import Facts
from aheadscore.table.input import Input
from aheadscore.table.own_grids import reconciled
from aheadscore.table.settings import Settings
from aheadscore.times.frequency import Spacing, grid_if_any, settle_grid, weekdays_elsewhere
from aheadscore.times.grid import Grid, parse_freq


def with_grid(settings: Settings, facts: Facts, input: Input) -> Settings:
    """The settings with the grid, how each table's own relates to it, and whether the rows are events."""
    options, zone, freq = input.options, settings.zone, input.freq
    if None in facts.spacings:
        return replace(settings, grid=Grid(*parse_freq(freq) if freq else ("unknown", 1), zone), events=True)
    together, *own = map(Spacing.merge, zip(*facts.spacings, strict=True))
    grid = None if options.aggregate else grid_if_any(together, freq, zone)
    is_alone = len(input.roles) == 1 or input.roles[0].time is None or input.joins_by_id
    if not (options.aggregate or input.timed_by_steps) and (is_alone or (grid and _plainly_share(grid, own, input))):
        seen = is_alone or input.actuals is None or freq is not None or any(len(one.later) for one in own[:-1])
        settings = replace(settings, spacing_seen=seen)
    else:
        grid, settings = reconciled(own, together, settings, facts, input)

    if input.needs_no_grid:
        grid = grid or Grid("unknown", zone=zone)
        off_grid = (grid.positions(together.later) - grid.positions(together.earlier)) % grid.width
        regular = bool(settings.own_grids) or (grid.unit != "unknown" and not off_grid.any())
        if not regular and freq is None and grid.unit != "integer":
            grid = Grid("unknown", zone=zone)
        is_panel = regular and not options.id_col and all(model.series for model in input.models)
        return replace(settings, grid=grid, events=not is_panel)
    grid = grid or settle_grid(together, freq, zone)  # which says why there is none
    if options.timezone is None and freq is None and weekdays_elsewhere(together, grid):
        raise InputError(
            f"The times skip two days a week, but not Saturday and Sunday in {zone}, as business days that were stored "
            "in another zone do. Name the zone that they are dated in, such as timezone='Europe/Berlin'."
        )
    return replace(settings, grid=grid)


def _plainly_share(grid: Grid, spacings: Sequence[Spacing], input: Input) -> bool:
    """Whether every table has two times one sample apart, or forecasts one time each, and all are in step."""
    phases = []
    for roles, spacing in zip(input.roles, spacings, strict=True):
        if roles.named_period and not len(spacing.later):
            return False
        times = grid.positions(spacing.earlier)
        times = times[grid.positions(spacing.later) - times == grid.width]
        if roles.has_forecasts and not len(spacing.later):
            times = grid.positions(spacing.times)
        phases.append(set((times % grid.width).tolist()))
    return bool(set.intersection(*phases))
