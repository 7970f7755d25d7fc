"""Rows that share an identity: exact repeats are set aside, and rows that disagree are refused."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, each_block, extremes, fill
from aheadscore.errors import Check
from aheadscore.kernel.placing import Placed
from aheadscore.kernel.runs import CountedOut, PerRow
from aheadscore.prepare.batch import Forecasts, SeriesBatch
from aheadscore.prepare.times import NULL

SEVERAL_SERIES = 'If the table holds several series, name the column that tells them apart: series_col="store".'


def find_repeats(batch: SeriesBatch, table: Forecasts, placed: Placed, issues: int) -> Array | None:
    """A mask of the rows that repeat an earlier one; None if there are none."""
    rows = _suspects(table, placed.slot, placed.issue, issues)
    if not len(rows):
        return None
    identity = {"slot": placed.slot[rows], "lag": placed.lag[rows]}
    if table.origin is not None:
        identity = {"slot": placed.slot[rows], "origin": table.origin.values[rows]}
        identity["lag"] = np.where(identity["origin"] == NULL, placed.lag[rows], 0)
    if table.in_sample is not None:
        identity["sample"] = table.in_sample[rows]
    group = pd.DataFrame(identity).groupby(list(identity), sort=False).ngroup().to_numpy()
    first = rows[extremes(group, np.arange(len(rows)), int(group.max()) + 1)[0][group]]
    differ = np.zeros(len(rows), bool)
    for values in (table.forecast, placed.step, *table.quantiles.values()):
        if values is not None:
            own, other = values[rows], values[first]
            differ |= (own != other) & ((own == own) | (other == other))
    if differ.any():
        cause, fix = "share a series, origin and time but have different forecasts", SEVERAL_SERIES
        if table.origin is None and table.step is None:
            fix += " If it holds forecasts from several origins, name their column: origin_col=..."
        raise batch.refuse(Check.FORECASTS_DIFFER, table, rows[np.isin(group, group[differ])], cause, fix)
    repeats = np.zeros(len(table), bool)
    repeats[rows[rows != first]] = True
    return repeats if repeats.any() else None


def _suspects(table: Forecasts, slot: PerRow, issue: PerRow, issues: int) -> Array:
    """The rows that share their sample, slot and origin's slot with another. Usually none, which shows cheaply."""
    if isinstance(issue, CountedOut) and np.bincount(issue.values).max() == 1:
        return np.empty(0, np.int64)
    if _rising(len(table), lambda block: (issue[block].astype(np.int64) << 32) + slot[block]):
        return np.empty(0, np.int64)
    least, greatest = extremes(issue[:], slot[:], issues)
    widths = np.where(least <= greatest, greatest - least + 1, 0)
    base, sides = widths.cumsum() - widths - least, 1 if table.in_sample is None else 2

    def key(block: slice) -> Array:
        keys = base.take(issue[block]) + slot[block]
        return keys if table.in_sample is None else 2 * keys + table.in_sample[block]

    if (size := sides * int(widths.sum())) <= 32 * len(table):
        seen = np.zeros(size, bool)
        each_block(len(table), lambda block: seen.__setitem__(key(block), True))
        if np.count_nonzero(seen) == len(table):
            return np.empty(0, np.int64)
    keys = fill(len(table), np.int64, key)
    if size <= 4 * len(table):
        return np.flatnonzero((np.bincount(keys) > 1)[keys])
    return np.flatnonzero(pd.Series(keys).duplicated(keep=False).to_numpy())


def _rising(rows: int, key: Callable[[slice], Array]) -> bool:
    def rises(block: slice) -> bool:
        keys = key(slice(block.start, block.stop + 1))
        return bool((keys[1:] > keys[:-1]).all())

    return rises(slice(0, 1_000)) and all(each_block(rows, rises))


def all_rising(slot: PerRow) -> bool:
    """Whether no slot can occur twice, since each is past the one before."""
    if isinstance(slot, CountedOut):
        return bool((np.diff(slot.values) >= 0).all())
    return _rising(len(slot), slot.__getitem__)
