"""The scales of MASE and RMSSE at every origin, from one pass over the timeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, blocks, spread
from aheadscore.kernel.timeline import Timeline
from aheadscore.prepare.settings import Settings

ROUNDING = 64 * np.finfo(np.float64).eps
"""Differences that are a smaller share of the actuals than this come from arithmetic, and are no scale."""
FEW_STRETCHES = 8
"""Up to so many a series, adding column by column is quicker than NumPy's running sum."""


@dataclass(frozen=True)
class Stretches:
    """The timeline, cut after each origin and at each series' ends."""

    ends: Array
    """Each stretch's last slot."""
    series: Array
    of_slot: Array
    fitted_ends: Array | None
    """Each series' last in-sample slot, if there are in-sample rows."""

    @classmethod
    def cut(cls, timeline: Timeline, marked: Array, fitted_ends: Array | None) -> Stretches:
        if fitted_ends is not None:
            marked[fitted_ends] = True
        starts = timeline.slots(timeline.start)
        marked[starts] = marked[starts - 1] = True
        ends = np.flatnonzero(marked)
        series = np.arange(len(starts)).repeat(np.diff(ends.searchsorted(starts), append=len(ends)))
        of_slot = np.arange(len(ends), dtype=np.int32).repeat(np.diff(ends, prepend=-1))
        return cls(ends, series, of_slot, fitted_ends)

    def __len__(self) -> int:
        return len(self.ends)


def scales_at_origins(
    values: Array, timeline: Timeline, stretches: Stretches, settings: Settings
) -> tuple[Array, Array]:
    """The absolute and the squared scale of the forecasts issued at each stretch's end.

    Each has a row for out-of-sample forecasts and, if there are any, one for in-sample ones.
    """
    counts = _is_sale if settings.scale == "first-sale" else np.isfinite
    absolute, squared = _scales(values, timeline, stretches, settings.season, timeline.first_passing(values, counts))
    if settings.scale == "window":
        until = (np.bincount(stretches.series).cumsum() - 1)[stretches.series]
        by_sample = np.array([until] if stretches.fitted_ends is None else [until, until])
    elif stretches.fitted_ends is not None:
        by_sample = np.array([np.arange(len(stretches)), stretches.of_slot[stretches.fitted_ends][stretches.series]])
    else:
        return absolute[None], squared[None]
    return absolute[by_sample], squared[by_sample]


def _is_sale(values: Array) -> Array:
    return (values > 0) | (values < 0)


def _scales(values: Array, timeline: Timeline, stretches: Stretches, season: int, first: Array) -> tuple[Array, Array]:
    """The mean absolute and mean squared seasonal difference from each series' `first` slot to each stretch's end."""
    begins = timeline.points_of(first)
    sums = np.zeros((3, len(stretches)))

    def add(share: Sequence[slice]) -> list[tuple[int, Array]]:
        """A block's first stretch may be another thread's too, so its sums are added afterwards."""
        shared = []
        for block in share:
            first, last = stretches.ends.searchsorted([block.start, block.stop - 1])
            cuts = np.concatenate(([0], stretches.ends[first:last] + 1 - block.start))
            gaps = values[block] - timeline.lagged(values, block, season, begins)
            paired = gaps == gaps
            gaps = np.fmax(np.abs(gaps, out=gaps), 0, out=gaps)
            found = np.array([np.add.reduceat(terms, cuts, dtype=np.float64) for terms in (paired, gaps, gaps * gaps)])
            sums[:, first + 1 : last + 1] = found[:, 1:]
            shared.append((first, found[:, 0]))
        return shared

    for share in spread(blocks(timeline.size), add):
        for stretch, found in share:
            sums[:, stretch] += found
    pairs, absolute, squared = _running_sums(sums, stretches.series)
    with np.errstate(all="ignore"):
        varies = absolute > ROUNDING * pairs * np.abs(values[first])[stretches.series]
        return np.where(varies, absolute / pairs, np.nan), np.where(varies & (squared > 0), squared / pairs, np.nan)


def _running_sums(sums: Array, series: Array) -> Array:
    """Running sums that start afresh with each series, so that a large series costs a small one no precision."""
    count = int(series[-1]) + 1
    each = len(series) // count
    if (np.bincount(series) == each).all():
        by_series = sums.reshape(3, count, each)
        if each > FEW_STRETCHES:
            return by_series.cumsum(axis=2).reshape(3, -1)
        for stretch in range(1, each):
            by_series[..., stretch] += by_series[..., stretch - 1]
        return sums
    by = pd.Categorical.from_codes(series, pd.RangeIndex(count), validate=False)
    return pd.DataFrame(sums.T, copy=False).groupby(by, observed=False).cumsum().to_numpy().T
