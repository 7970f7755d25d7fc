"""Rows that share an identity: exact repeats are set aside, and rows that disagree are refused."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, each_block, extremes, fill, find
from aheadscore.errors import Check
from aheadscore.scoring.scales import Segments
from aheadscore.scoring.steps import Steps
from aheadscore.tables.part import Forecasts, Observations, Part
from aheadscore.tables.times import NULL

SEVERAL_SERIES = 'If the table holds several series, name the column that tells them apart: series_col="store".'


def find_repeats(
    part: Part, table: Forecasts, slot: Array, issue: Array, steps: Steps, segments: Segments
) -> Array | None:
    """A mask of the rows that repeat an earlier one; None if there are none."""
    rows = _suspects(table, slot, issue, segments)
    if not len(rows):
        return None
    identity = {"slot": slot[rows], "lag": steps.lag[rows]}
    if table.origin is not None:
        identity = {"slot": slot[rows], "origin": table.origin.values[rows]}
        identity["lag"] = np.where(identity["origin"] == NULL, steps.lag[rows], 0)
    if table.in_sample is not None:
        identity["sample"] = table.in_sample[rows]
    group = pd.DataFrame(identity).groupby(list(identity), sort=False).ngroup().to_numpy()
    first = rows[extremes(group, np.arange(len(rows)), int(group.max()) + 1)[0][group]]
    differ = np.zeros(len(rows), bool)
    for values in (table.forecast, steps.step, *table.quantiles.values()):
        if values is not None:
            own, other = values[rows], values[first]
            differ |= (own != other) & ((own == own) | (other == other))
    if differ.any():
        cause, fix = "share a series, origin and time but have different forecasts", SEVERAL_SERIES
        if table.origin is None and table.step is None:
            fix += " If it holds forecasts from several origins, name their column: origin_col=..."
        raise part.refuse(Check.FORECASTS_DIFFER, table, rows[np.isin(group, group[differ])], cause, fix)
    repeats = np.zeros(len(table), bool)
    repeats[rows[rows != first]] = True
    return repeats if repeats.any() else None


def _suspects(table: Forecasts, slot: Array, issue: Array, segments: Segments) -> Array:
    """The rows that share their sample, slot and origin's slot with another. Usually none, which shows cheaply."""
    if _rising(len(table), lambda block: (issue[block].astype(np.int64) << 32) + slot[block]):
        return np.empty(0, np.int64)
    least, greatest = extremes(issue, slot, len(segments))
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


def place_actuals(part: Part, slots: Sequence[Array], size: int) -> tuple[Array, int]:
    """The actual of every slot, and how many of the forecast tables' own the table of actuals overrode."""
    values = fill(size, np.float64, lambda block: np.nan)
    revised = 0
    for number, (table, slot) in enumerate(zip(part.tables, slots, strict=True)):
        if table.actual is None:
            continue
        overwrites = any(earlier.actual is not None for earlier in part.tables[:number])
        changed = _write(values, slot, table.actual, overwrites)
        if not _rising(len(slot), slot.__getitem__):
            _check_written(part, table, slot, values)
        if table is part.actuals:
            revised = len(changed)
        elif len(changed):
            cause, fix = "[has|have] different actuals in the two tables", "Pass one table of actuals as actuals=..."
            if part.actuals is None:
                raise part.refuse(
                    Check.ACTUALS_DIFFER, table, np.flatnonzero(np.isin(slot, changed)), cause, fix, False
                )
    return values, revised


def _write(values: Array, slot: Array, actual: Array, overwrites: bool) -> Array:
    """Write the known actuals to their slots. Returns the slots whose earlier value that changed."""

    def write(block: slice) -> Array:
        slots, new = slot[block], actual[block]
        if (missing := np.isnan(new)).any():
            slots, new = slots[~missing], new[~missing]
        changed = slots[:0]
        if overwrites:
            old = values.take(slots)
            changed = slots[(old == old) & _differ(old, new)]
        values[slots] = new
        return changed

    return np.unique(np.concatenate([slot[:0], *each_block(len(slot), write)]))


def _differ(old: Array, new: Array) -> Array:
    """A float32 copy of a value, as Nixtla's libraries write, is not a revision of it."""
    differ = old != new
    return differ & (old.astype(np.float32) != new.astype(np.float32)) if differ.any() else differ


def _check_written(part: Part, table: Observations, slot: Array, values: Array) -> None:
    actual = table.actual
    assert actual is not None
    lost = find(len(slot), lambda block: (values.take(slot[block]) != actual[block]) & ~np.isnan(actual[block]))
    if len(lost):
        own = isinstance(table, Forecasts)
        cause = f"of the {'forecasts' if own else 'actuals'} share a series and time but have different actuals"
        rows = np.flatnonzero(np.isin(slot, slot[lost]) & ~np.isnan(actual))
        check = Check.OWN_ACTUALS_DIFFER if own else Check.ACTUALS_DIFFER
        raise part.refuse(
            check, table, rows, cause, f"Keep the latest value of each. {SEVERAL_SERIES}", by_origin=False
        )
