"""What happened: the actual of every slot, and the scales of MASE and RMSSE that follow from them at every origin."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aheadscore.blocks import (
    Array,
    PerRow,
    all_rising,
    blocks,
    each_block,
    fill,
    find,
    has_nan,
    holds,
    spread,
)
from aheadscore.kernel.timeline import Timeline
from aheadscore.table import checks
from aheadscore.table.repeats import revises
from aheadscore.table.rows import Rows
from aheadscore.table.settings import Settings

ROUNDING = 64 * np.finfo(np.float64).eps
"""Differences that are a smaller share of the actuals than this come from arithmetic, and are no scale."""
FEW_STRETCHES = 8
"""Up to so many a series, adding column by column is quicker than NumPy's running sum."""


def place_actuals(
    size: int, rows: Rows, slots: PerRow, actuals: Rows | None, given_slots: PerRow | None
) -> tuple[Array, int | None]:
    """The actuals by slot, and how many of the forecasts' own the table of actuals overrode.

    That count is None if every forecast's own actual is its slot's, and so needs no look-up.
    """
    own = rows.actual
    if actuals is None or given_slots is None:
        values = _by_slot(size, rows, slots)
        return values, None if own is None or not has_nan(own) else 0
    values = _by_slot(size, actuals, given_slots)
    if own is None or holds(len(rows), lambda block: (values.take(slots[block]) == own[block]).all()):
        return values, None
    claimed = _by_slot(size, rows, slots)

    def merge(block: slice) -> tuple[int, bool]:
        """Also whether a value of the table of actuals goes on as its float32 copy."""
        winning, other = values[block], claimed[block]
        absent, revised = winning != winning, np.count_nonzero(revises(other, winning))
        np.copyto(winning, other, where=absent)
        gap_starts = np.flatnonzero(absent[1:] > absent[:-1]) + 1 + block.start
        edges = np.append(gap_starts, max(block.start, 1)).clip(max=size - 1)
        return int(revised), bool(_is_copy(values[edges], values[edges - 1]).any())

    revised, has_copies = zip(*each_block(size, merge), strict=True)
    if any(has_copies):  # a history of 0.3 that goes on as 0.30000001 is constant, and must not get a scale from that
        originals = values[np.maximum.accumulate(np.where(values == claimed, 0, np.arange(size)))]
        np.copyto(values, originals, where=_is_copy(values, originals))
    return values, sum(revised)


def _is_copy(value: Array, original: Array) -> Array:
    with np.errstate(over="ignore"):
        return (value != original) & (value == original.astype(np.float32))


def _by_slot(size: int, rows: Rows, slots: PerRow) -> Array:
    """A table's known actuals in their slots, and NaN elsewhere. Two for one slot must agree."""
    values, actual = fill(size, np.float64, lambda block: np.nan), rows.actual
    if actual is None:
        return values

    def write(block: slice) -> None:
        own = actual[block]
        known = ~np.isnan(own) if has_nan(own) else slice(None)
        values[slots[block][known]] = own[known]

    def is_lost(block: slice) -> Array:
        return (values.take(slots[block]) != actual[block]) & ~np.isnan(actual[block])

    each_block(len(rows), write)
    if not all_rising(slots) and len(lost := find(len(rows), is_lost)):
        checks.actuals_agree(rows, np.isin(slots[:], slots[lost]) & ~np.isnan(actual))
    return values


def scales_at(
    ends: Array, fitted_ends: Array | None, values: Array, timeline: Timeline, settings: Settings
) -> tuple[Array, Array]:
    """The absolute and the squared scale of the forecasts issued at each stretch's end, from one pass over the values.

    Each has a row for out-of-sample forecasts and, if there are `fitted_ends`, one for in-sample ones.
    """
    stretches = np.diff(ends.searchsorted(timeline.empty_slots), append=len(ends))
    series = np.arange(len(stretches)).repeat(stretches)
    first = timeline.first_passing(values, _is_sale if settings.scale == "first-sale" else np.isfinite)
    absolute, squared = _scales(values, timeline, ends, series, settings.season, first)
    if settings.scale == "window":
        by_sample = np.tile((stretches.cumsum() - 1)[series], (1 if fitted_ends is None else 2, 1))
    elif fitted_ends is not None:
        by_sample = np.array([np.arange(len(ends)), ends.searchsorted(fitted_ends)[series]])
    else:
        return absolute[None], squared[None]
    return absolute[by_sample], squared[by_sample]


def _is_sale(values: Array) -> Array:
    return (values > 0) | (values < 0)


def _scales(
    values: Array, timeline: Timeline, ends: Array, series: Array, season: int, first: Array
) -> tuple[Array, Array]:
    """The mean absolute and mean squared seasonal difference from each series' `first` slot to each stretch's end."""
    begins = timeline.points_of(first)
    sums = np.zeros((3, len(ends)))

    def add(share: Sequence[slice]) -> list[tuple[int, Array]]:
        """A block's first stretch may be another thread's too, so its sums are added afterwards."""
        shared = []
        for block in share:
            first, last = ends.searchsorted([block.start, block.stop - 1])
            cuts = np.concatenate(([0], ends[first:last] + 1 - block.start))
            gaps = timeline.lagged(values, block, season, begins)
            np.abs(np.subtract(values[block], gaps, out=gaps), out=gaps)
            gaps[unpaired := np.flatnonzero(gaps != gaps)] = 0
            pairs = np.diff(cuts - unpaired.searchsorted(cuts), append=len(gaps) - len(unpaired))
            found = np.array([pairs, np.add.reduceat(gaps, cuts), np.add.reduceat(np.square(gaps, out=gaps), cuts)])
            sums[:, first + 1 : last + 1] = found[:, 1:]
            shared.append((first, found[:, 0]))
        return shared

    for share in spread(blocks(timeline.size), add):
        for stretch, found in share:
            sums[:, stretch] += found
    pairs, absolute, squared = _running_sums(sums, series)
    with np.errstate(all="ignore"):
        varies = absolute > ROUNDING * pairs * np.abs(values[first])[series]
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
