"""The actual of every slot, from all tables that hold actuals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aheadscore.blocks import Array, each_block, fill, find
from aheadscore.errors import Check
from aheadscore.kernel.placing import Placement
from aheadscore.kernel.repeats import SEVERAL_SERIES, all_rising
from aheadscore.kernel.runs import PerRow
from aheadscore.prepare.batch import Forecasts, Observations, SeriesBatch

PROBE = slice(0, 1_000)


class Actuals(NamedTuple):
    values: Array
    """By slot."""
    revised: int
    """How many of the forecast tables' own the table of actuals overrode."""
    agreed: bool
    """Every forecast's own actual is its slot's, and so needs no look-up."""


def place_actuals(batch: SeriesBatch, found: Placement) -> Actuals:
    values = fill(found.timeline.size, np.float64, lambda block: np.nan)
    own = [(t, placed.slot) for t, placed in zip(batch.forecasts, found.forecasts, strict=True) if t.actual is not None]
    given = [] if batch.actuals is None or found.actual_slots is None else [(batch.actuals, found.actual_slots)]
    for table, slot in given:
        _write(batch, table, slot, values, compare=False)
    if all(_agrees(table, slot, values) for table, slot in own):
        return Actuals(values, 0, agreed=True)
    claimed = fill(found.timeline.size, np.float64, lambda block: np.nan) if given else values
    for number, (table, slot) in enumerate(own):
        if len(changed := _write(batch, table, slot, claimed, compare=number > 0 and not given)):
            rows = np.flatnonzero(np.isin(slot[:], changed))
            cause, fix = "[has|have] different actuals in the two tables", "Pass one table of actuals as actuals=..."
            raise batch.refuse(Check.ACTUALS_DIFFER, table, rows, cause, fix, by_origin=False)

    def merge(block: slice) -> int:
        winning, other = values[block], claimed[block]
        known = other == other
        if not known.any():
            return 0
        absent = winning != winning
        revised = np.count_nonzero(_differ(other, winning, known & ~absent))
        np.copyto(winning, other, where=absent)
        return int(revised)

    return Actuals(values, sum(each_block(len(values), merge)) if given else 0, agreed=False)


def _agrees(table: Observations, slot: PerRow, values: Array) -> bool:
    """Whether a table's actuals are all there already, as they are when the table of actuals covers the outcomes."""
    actual = table.actual
    assert actual is not None

    def agrees(block: slice) -> bool:
        return bool((values.take(slot[block]) == actual[block]).all())

    return agrees(PROBE) and all(each_block(len(slot), agrees))


def _write(batch: SeriesBatch, table: Observations, slot: PerRow, values: Array, compare: bool) -> Array:
    """Write a table's known actuals to their slots. With `compare`, returns the slots whose value that changed."""
    actual = table.actual
    assert actual is not None

    def write(block: slice) -> Array:
        slots, new = slot[block], actual[block]
        if (missing := np.isnan(new)).any():
            slots, new = slots[~missing], new[~missing]
        changed = slots[_differ(old := values.take(slots), new, old == old)] if compare else slots[:0].copy()
        values[slots] = new
        return changed

    changed = np.concatenate([np.empty(0, np.int64), *each_block(len(slot), write)])
    if all_rising(slot):
        return changed
    lost = find(len(slot), lambda block: (values.take(slot[block]) != actual[block]) & ~np.isnan(actual[block]))
    if len(lost):
        own = isinstance(table, Forecasts)
        cause = f"of the {'forecasts' if own else 'actuals'} share a series and time but have different actuals"
        rows = np.flatnonzero(np.isin(slot[:], slot[lost]) & ~np.isnan(actual))
        check = Check.OWN_ACTUALS_DIFFER if own else Check.ACTUALS_DIFFER
        raise batch.refuse(
            check, table, rows, cause, f"Keep the latest value of each. {SEVERAL_SERIES}", by_origin=False
        )
    return changed


def _differ(old: Array, new: Array, among: Array) -> Array:
    """A float32 copy of a value, as Nixtla's libraries write, is not a revision of it."""
    differ = among & (old != new)
    return differ & (old != new.astype(np.float32)) & (new != old.astype(np.float32)) if differ.any() else differ
