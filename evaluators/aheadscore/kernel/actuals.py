"""The actual of every slot, from all tables that hold actuals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aheadscore.blocks import Array, each_block, fill, find
from aheadscore.kernel.counted_out import PerRow, all_rising
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import Observations, SeriesBatch

PROBE = slice(0, 1_000)


def place_actuals(
    batch: SeriesBatch, size: int, slots: Sequence[PerRow], actual_slots: PerRow | None
) -> tuple[Array, int | None]:
    """The actuals by slot, and how many of the forecast tables' own the table of actuals overrode.

    That count is None if every forecast's own actual is its slot's, and so needs no look-up.
    """
    values = fill(size, np.float64, lambda block: np.nan)
    own = [(table, slot) for table, slot in zip(batch.forecasts, slots, strict=True) if table.actual is not None]
    given = [] if batch.actuals is None or actual_slots is None else [(batch.actuals, actual_slots)]
    for observed, slot in given:
        _write(batch, observed, slot, values, compare=False)
    if all(_agrees(table, slot, values) for table, slot in own):
        return values, None
    claimed = fill(size, np.float64, lambda block: np.nan) if given else values
    for number, (table, slot) in enumerate(own):
        if len(changed := _write(batch, table, slot, claimed, compare=number > 0 and not given)):
            row_checks.actuals_agree_between_tables(batch, table, np.flatnonzero(np.isin(slot[:], changed)))

    def merge(block: slice) -> tuple[int, bool]:
        """Also whether a value of the table of actuals goes on as its float32 copy."""
        winning, other = values[block], claimed[block]
        known = other == other
        if not known.any():
            return 0, False
        absent = winning != winning
        revised = np.count_nonzero(_differ(other, winning, known & ~absent))
        np.copyto(winning, other, where=absent)
        starts = np.flatnonzero(absent[1:] > absent[:-1]) + 1
        edges = np.append(starts + block.start, max(block.start, 1)).clip(max=size - 1)
        return int(revised), bool(_is_copy(values[edges], values[edges - 1]).any())

    merged = each_block(len(values), merge) if given else []
    if any(has_copies for _, has_copies in merged):
        _restore_digits(values, claimed)
    return values, sum(revised for revised, _ in merged)


def _is_copy(value: Array, original: Array) -> Array:
    with np.errstate(over="ignore"):
        return (value != original) & (value == original.astype(np.float32))


def _restore_digits(values: Array, claimed: Array) -> None:
    """A history of 0.3 that goes on as 0.30000001 in the forecasts is constant, and must not get a scale from that."""
    last_given = np.maximum.accumulate(np.where(values == claimed, 0, np.arange(len(values))))
    originals = values[last_given]
    np.copyto(values, originals, where=_is_copy(values, originals))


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
        rows = np.flatnonzero(np.isin(slot[:], slot[lost]) & ~np.isnan(actual))
        row_checks.actuals_agree_within_table(batch, table, rows)
    return changed


def _differ(old: Array, new: Array, among: Array) -> Array:
    """A float32 copy of a value, as Nixtla's libraries write, is not a revision of it."""
    differ = among & (old != new)
    return differ & (old != new.astype(np.float32)) & (new != old.astype(np.float32)) if differ.any() else differ
