"""One array of slots for all series' samples, so that finding an actual is a look-up and not a join."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, Groups, each_block, extremes, find, ranges
from aheadscore.kernel.steps import Ticker
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import SeriesBatch

SLOTS_PER_ROW = 4
"""Up to this many slots a row, every tick of a series' span has a slot. Past it, only the ticks that occur."""
FREE_SLOTS = 1 << 16


@dataclass(frozen=True)
class Timeline:
    """Series lie end to end, each behind one empty slot on which any look-up before its first time lands."""

    ticker: Ticker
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

    def slots(self, points: Array) -> Array:
        """The slot at or before each point."""
        return points if self.points is None else self.points.searchsorted(points, "right") - 1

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
        starts = self.slots(self.start)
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
        starts = self.slots(self.start)
        seconds = np.minimum(starts + 1, self.size - 1)
        if test(values[seconds]).all():
            return seconds

        def begins_to_pass(block: slice) -> Array:
            passes = test(values[block.start : block.stop + 1])
            return passes[1:] > passes[:-1]

        candidates = np.append(find(self.size, begins_to_pass) + 1, self.size)
        firsts = candidates[candidates.searchsorted(starts)]
        return np.where(firsts < np.append(starts[1:], self.size), firsts, starts)


def lay_out(batch: SeriesBatch, ticker: Ticker, ticks: Sequence[Array], rows: int) -> Timeline:
    """Make the timeline, and turn the tables' ticks into slots in place. They stand for `rows` rows."""
    reaches = [
        extremes(table.series, held, batch.series_count) for table, held in zip(batch.tables, ticks, strict=True)
    ]
    first, last = np.minimum.reduce([low for low, _ in reaches]), np.maximum.reduce([high for _, high in reaches])
    present = first <= last
    bounds = (int(first.min()), int(last.max())) if present.any() else (0, 0)
    first, last = np.where(present, first, 1), np.where(present, last, 0)
    row_checks.spans_are_within_limit(batch, last.astype(np.float64) - first)
    ends = np.cumsum(last - first + 2)
    start = np.concatenate(([0], ends[:-1]))
    base = start + 1 - first
    for table, held in zip(batch.tables, ticks, strict=True):
        _shift(held, table.series, base)
    if ends[-1] <= SLOTS_PER_ROW * rows + FREE_SLOTS:
        return Timeline(ticker, base, start, None, int(ends[-1]), *bounds)
    slots, points = pd.factorize(np.concatenate([*ticks, start]), sort=True)
    for held, found in zip(ticks, np.split(slots, np.cumsum([len(held) for held in ticks])), strict=False):
        held[:] = found
    return Timeline(ticker, base, start, points, len(points), *bounds)


def _shift(ticks: Array, series: Array, base: Array) -> None:
    each_block(len(ticks), lambda block: np.add(ticks[block], Groups(series[block]).look_up(base), out=ticks[block]))
