"""The scales of MASE and RMSSE at every origin, from one pass over the timeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, blocks, spread
from aheadscore.kernel.timeline import Timeline


@dataclass(frozen=True)
class Segments:
    """The timeline, cut after each origin and at each series' ends."""

    ends: Array
    """Each segment's last slot."""
    series: Array
    of_slot: Array

    @classmethod
    def cut(cls, timeline: Timeline, marked: Array) -> Segments:
        starts = timeline.slots(timeline.start)
        marked[starts] = marked[starts - 1] = True
        ends = np.flatnonzero(marked)
        series = np.arange(len(starts)).repeat(np.diff(ends.searchsorted(starts), append=len(ends)))
        return cls(ends, series, np.arange(len(ends), dtype=np.int32).repeat(np.diff(ends, prepend=-1)))

    def __len__(self) -> int:
        return len(self.ends)


def scales_by_segment(values: Array, timeline: Timeline, segments: Segments, season: int) -> tuple[Array, Array]:
    """The mean absolute and mean squared seasonal difference up to each segment's end; NaN if there is none, or 0."""
    sums = np.zeros((3, len(segments)))

    def add(share: Sequence[slice]) -> list[tuple[int, Array]]:
        """A block's first segment may be another thread's too, so its sums are added afterwards."""
        shared = []
        for block in share:
            first, last = segments.ends.searchsorted([block.start, block.stop - 1])
            cuts = np.concatenate(([0], segments.ends[first:last] + 1 - block.start))
            gaps = values[block] - timeline.lagged(values, block, season)
            paired = gaps == gaps
            gaps = np.fmax(np.abs(gaps, out=gaps), 0, out=gaps)
            found = np.array([np.add.reduceat(terms, cuts, dtype=np.float64) for terms in (paired, gaps, gaps * gaps)])
            sums[:, first + 1 : last + 1] = found[:, 1:]
            shared.append((first, found[:, 0]))
        return shared

    for share in spread(blocks(timeline.size), add):
        for segment, found in share:
            sums[:, segment] += found
    pairs, absolute, squared = _running_sums(sums, segments.series)
    with np.errstate(all="ignore"):
        return np.where(absolute > 0, absolute / pairs, np.nan), np.where(squared > 0, squared / pairs, np.nan)


def _running_sums(sums: Array, series: Array) -> Array:
    """Running sums that start afresh with each series, so that a large series costs a small one no precision."""
    count = int(series[-1]) + 1
    each = len(series) // count
    if (np.bincount(series) == each).all():
        return sums.reshape(3, count, each).cumsum(axis=2).reshape(3, -1)
    by = pd.Categorical.from_codes(series, pd.RangeIndex(count), validate=False)
    return pd.DataFrame(sums.T, copy=False).groupby(by, observed=False).cumsum().to_numpy().T
