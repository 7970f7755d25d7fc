"""One array of slots for all series' samples, so that finding an actual is a look-up and not a join."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, Groups, each_block, extremes, find, lazy, ranges
from aheadscore.table import checks
from aheadscore.table.numbering import count_of, split_like
from aheadscore.table.phases import usual_phases
from aheadscore.table.rows import Rows
from aheadscore.table.settings import Settings
from aheadscore.times.grid import Grid
from aheadscore.times.times import DAY, HOUR, NULL

SLOTS_PER_ROW = 4
"""Up to this many slots a row, every tick of a series' span has a slot. Past it, only the ticks that occur."""
FREE_SLOTS = 1 << 16


@dataclass(frozen=True)
class Timeline:
    """Series lie end to end, each behind one empty slot on which any look-up before its first time lands."""

    grid: Grid
    """Ticks number its points."""
    phases: Array | None
    """Each series' phase on it, where they differ: weekly series may end on different weekdays."""
    base: Array
    """What to add to a series' tick to get its point on the line."""
    start: Array
    """The point of each series' empty slot."""
    points: Array | None
    """The point of each slot; None if slots and points are the same."""
    size: int
    first_tick: int
    last_tick: int
    pooled: int = 1
    """How many ticks count as one origin in a paired test: for events, a day's."""

    def wall(self, ticks: Array, series: Array | None = None) -> Array:
        """The local times of ticks."""
        phase = self.grid.phase if self.phases is None or series is None else self.phases.take(series)
        return self.grid.moments(ticks * self.grid.width + phase).wall(self.grid.zone)

    def slots(self, points: Array) -> Array:
        """The slot at or before each point."""
        return points if self.points is None else self.points.searchsorted(points, "right") - 1

    @lazy
    def empty_slots(self) -> Array:
        return self.slots(self.start)

    def points_of(self, slots: Array) -> Array:
        return slots if self.points is None else self.points.take(slots)

    def back(self, slots: Array, ticks: Array | int, starts: Array) -> Array:
        """The last slot that is at least some ticks earlier in the same series, whose start is given."""
        return self.slots(np.maximum(self.points_of(slots) - ticks, starts))

    def earlier(self, values: Array, slots: Array, ticks: Array | int, starts: Array) -> Array:
        """The values exactly some ticks earlier, or NaN."""
        found = self.back(slots, ticks, starts)
        if self.points is None:
            return values.take(found)
        return np.where(self.points.take(found) == self.points.take(slots) - ticks, values.take(found), np.nan)

    def series_of(self, block: slice) -> Groups:
        """The series of a block of consecutive slots."""
        starts = self.empty_slots
        first, last = starts.searchsorted([block.start, block.stop - 1], "right") - 1
        edges = np.concatenate(([block.start], starts[first + 1 : last + 1], [block.stop]))
        return Groups.of_runs(np.arange(first, last + 1), edges)

    def lagged(self, values: Array, block: slice, ticks: int, begins: Array) -> Array:
        """For consecutive slots, the values some ticks earlier: NaN before the point where a series `begins`."""
        series = self.series_of(block)
        if self.points is not None or block.start < ticks:
            slots = np.arange(block.start, block.stop)
            found = self.earlier(values, slots, ticks, series.look_up(self.start))
            return np.where(self.points_of(slots) - ticks < series.look_up(begins), np.nan, found)
        found = values[block.start - ticks : block.stop - ticks].copy()
        assert series.starts is not None
        stops = np.append(series.starts[1:], len(found))
        first_with_past = begins[series.keys] + ticks - block.start
        found[ranges(series.starts, first_with_past.clip(series.starts, stops) - series.starts)] = np.nan
        return found

    def first_passing(self, values: Array, test: Callable[[Array], Array]) -> Array:
        """Each series' first slot whose value passes a test that NaN fails. If none does, its empty slot."""
        starts = self.empty_slots
        seconds = np.minimum(starts + 1, self.size - 1)
        if test(values[seconds]).all():
            return seconds

        def begins_to_pass(block: slice) -> Array:
            passes = test(values[block.start : block.stop + 1])
            return passes[1:] > passes[:-1]

        candidates = np.append(find(self.size, begins_to_pass) + 1, self.size)
        firsts = candidates[candidates.searchsorted(starts)]
        return np.where(firsts < np.append(starts[1:], self.size), firsts, starts)


def tick_tables(tables: Sequence[Rows], settings: Settings) -> tuple[list[Array], Array | None]:
    """Each table's ticks, and each series' phase if they differ. Times that are off the grid are refused."""
    grid, phases = settings.grid, None
    ticked = [_ticks(rows, settings, None) for rows in tables]
    if any(len(off) for _, off in ticked) and not settings.shared_phase:
        phases = usual_phases(tables, grid)
        ticked = [_ticks(rows, settings, phases) for rows in tables]
    for rows, (_, off) in zip(tables, ticked, strict=True):
        checks.times_are_on_grid(rows, off, grid, with_origins=settings.shared_phase)
    return [own for own, _ in ticked], phases


def lay_out(
    tables: Sequence[Rows], ticks: list[Array], grid: Grid, phases: Array | None, size: int
) -> tuple[Timeline, list[Array]]:
    """The timeline for `size` rows of which the tables hold the extremes, and the slots of the tables' ticks."""
    lows, highs = zip(
        *(extremes(rows.series, own, rows.series_count) for rows, own in zip(tables, ticks, strict=True)), strict=True
    )
    first, last = np.minimum.reduce(lows), np.maximum.reduce(highs)
    present = first <= last
    bounds = (int(first.min()), int(last.max())) if present.any() else (0, 0)
    first, last = np.where(present, first, 1), np.where(present, last, 0)
    checks.spans_are_within_limit(tables[0], last.astype(np.float64) - first)
    ends = np.cumsum(last - first + 2)
    start = np.concatenate(([0], ends[:-1]))
    base = start + 1 - first
    for rows, own in zip(tables, ticks, strict=True):
        _shift(own, rows.series, base)
    if ends[-1] <= SLOTS_PER_ROW * size + FREE_SLOTS:
        return Timeline(grid, phases, base, start, None, int(ends[-1]), *bounds), ticks
    slots, points = pd.factorize(np.concatenate([*ticks, start]), sort=True)
    return Timeline(grid, phases, base, start, points, len(points), *bounds), split_like(slots, [*ticks, start])[:-1]


def _ticks(rows: Rows, settings: Settings, phases: Array | None) -> tuple[Array, Array]:
    """Each row's tick, and the rows that are off the grid."""
    grid, ticks = settings.grid, np.empty(len(rows), np.int64)
    origin = rows.origin if settings.shared_phase and grid.width > 1 else None

    def is_off(block: slice) -> Array:
        offsets = grid.positions(rows.time[block]) - (grid.phase if phases is None else phases.take(rows.series[block]))
        off = np.floor_divide(offsets, grid.width, out=ticks[block]) * grid.width != offsets
        if origin is not None:
            off |= ((origin.values[block] - grid.phase) % grid.width != 0) & (origin.values[block] != NULL)
        return off

    return ticks, find(len(rows), is_off)


def _shift(ticks: Array, series: Array, base: Array) -> None:
    each_block(len(ticks), lambda block: np.add(ticks[block], Groups(series[block]).look_up(base), out=ticks[block]))


def lay_out_events(rows: Rows, settings: Settings) -> Timeline:
    """A slot for each event. Its point is the tick that it is drawn by: a local hour, or a day if times are dates."""
    events = rows.event
    assert events is not None
    unit = settings.grid.unit
    grid = Grid(unit) if unit == "integer" else Grid("elapsed", HOUR) if unit in ("elapsed", "unknown") else Grid("day")
    points = np.empty(count_of(events), np.int64)
    each_block(len(rows), lambda some: points.put(events[some], rows.time[some].wall(settings.grid.zone) // grid.width))
    nothing, bounds = np.zeros(rows.series_count, np.int64), (points.min(), points.max()) if len(points) else (0, 0)
    pooled = DAY // HOUR if grid.unit == "elapsed" else 1
    return Timeline(grid, None, nothing, nothing, points, len(points), int(bounds[0]), int(bounds[1]), pooled)
