"""One array of slots for all series' samples, so that finding an actual is a look-up and not a join."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, Groups, each_block, extremes
from aheadscore.errors import Check
from aheadscore.options import MAX_SPAN
from aheadscore.prepare.batch import SeriesBatch

SLOTS_PER_ROW = 4
"""Up to this many slots a row, every tick of a series' span has a slot. Past it, only the ticks that occur."""
FREE_SLOTS = 1 << 16


@dataclass(frozen=True)
class Timeline:
    """Series lie end to end, each behind one empty slot on which any look-up before its first time lands."""

    base: Array
    """What to add to a series' tick to get its point on the line."""
    start: Array
    """The point of each series' empty slot."""
    points: Array | None
    """The point of each slot; None if slots and points are the same."""
    size: int
    first_tick: int
    last_tick: int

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

    def lagged(self, values: Array, block: slice, ticks: int) -> Array:
        """`earlier` for a block of consecutive slots."""
        if self.points is not None or block.start < ticks:
            slots = np.arange(block.start, block.stop)
            return self.earlier(
                values, slots, ticks, self.start[self.start.searchsorted(self.points_of(slots), "right") - 1]
            )
        found = values[block.start - ticks : block.stop - ticks].copy()
        starts = self.start[slice(*self.start.searchsorted([block.start - ticks, block.stop]))] - block.start
        # A series' first slots would see the series before it.
        begins, ends = starts.clip(0), np.minimum(starts + ticks, np.append(starts[1:], len(found))).clip(0)
        found[np.arange((ends - begins).sum()) + (ends - (ends - begins).cumsum()).repeat(ends - begins)] = np.nan
        return found


def lay_out(batch: SeriesBatch, ticks: Sequence[Array], rows: int) -> Timeline:
    """Make the timeline for the part's tables, and turn their ticks into slots in place. They stand for `rows` rows."""
    ranges = [extremes(table.series, held, batch.series_count) for table, held in zip(batch.tables, ticks, strict=True)]
    first, last = np.minimum.reduce([low for low, _ in ranges]), np.maximum.reduce([high for _, high in ranges])
    present = first <= last
    bounds = (int(first.min()), int(last.max())) if present.any() else (0, 0)
    first, last = np.where(present, first, 1), np.where(present, last, 0)
    spans = last.astype(np.float64) - first
    if spans.max() >= MAX_SPAN or spans.sum() >= 2.0**62:
        table = batch.tables[0]
        long = np.flatnonzero(spans[table.series] >= min(MAX_SPAN, spans.max()))
        cause = f"[is|are] in a series that spans more than the limit of {MAX_SPAN:,} samples"
        raise batch.refuse(Check.SPAN, table, long, cause, "Look for a mistyped time, or check freq.")
    ends = np.cumsum(last - first + 2)
    start = np.concatenate(([0], ends[:-1]))
    base = start + 1 - first
    for table, held in zip(batch.tables, ticks, strict=True):
        _shift(held, table.series, base)
    if ends[-1] <= SLOTS_PER_ROW * rows + FREE_SLOTS:
        return Timeline(base, start, None, int(ends[-1]), *bounds)
    slots, points = pd.factorize(np.concatenate([*ticks, start]), sort=True)
    for held, found in zip(ticks, np.split(slots, np.cumsum([len(held) for held in ticks])), strict=False):
        held[:] = found
    return Timeline(base, start, points, len(points), *bounds)


def _shift(ticks: Array, series: Array, base: Array) -> None:
    each_block(len(ticks), lambda block: np.add(ticks[block], Groups(series[block]).look_up(base), out=ticks[block]))
