"""Rows that share an identity: exact repeats are set aside, and rows that disagree are refused."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, each_block, extremes, fill
from aheadscore.kernel.counted_out import CountedOut, PerRow, keys_rise
from aheadscore.kernel.placing import Places
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import Forecasts, SeriesBatch
from aheadscore.prepare.times import NULL


def find_repeats(
    batch: SeriesBatch,
    table: Forecasts,
    placed: Places,
    issues: int,
    forecasts: Sequence[Array],
    own_columns: Mapping[str, Array],
) -> Array | None:
    """A mask of the rows that repeat an earlier one, in the forecasts and the user's columns too. None if none does."""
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

    def differing(*columns: PerRow) -> Array:
        differ = np.zeros(len(rows), bool)
        for own, other in ((values[rows], values[first]) for values in columns):
            differ |= (own != other) & ((own == own) | (other == other))
        return rows[np.isin(group, group[differ])]

    row_checks.repeats_agree(batch, table, differing(placed.step, *forecasts))
    for name, values in own_columns.items():
        row_checks.own_columns_agree(batch, table, differing(values), name)
    repeats = np.zeros(len(table), bool)
    repeats[rows[rows != first]] = True
    return repeats if repeats.any() else None


def _suspects(table: Forecasts, slot: PerRow, issue: PerRow, issues: int) -> Array:
    """The rows that share their sample, slot and origin's slot with another. Usually none, which shows cheaply."""
    if isinstance(issue, CountedOut) and np.bincount(issue.values).max() == 1:
        return np.empty(0, np.int64)
    if keys_rise(len(table), lambda block: (issue[block].astype(np.int64) << 32) + slot[block]):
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
