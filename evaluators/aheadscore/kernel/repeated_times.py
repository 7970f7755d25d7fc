"""Whether a time gets the same forecast from every origin, as a model gives that never sees its newer history."""

from __future__ import annotations

import numpy as np

from aheadscore.blocks import Array, blocks, each_block
from aheadscore.kernel.aligned import AlignedTable
from aheadscore.kernel.counted_out import all_rising

PROBE = 1_000


def same_from_every_origin(table: AlignedTable, model: int) -> bool | None:
    """None if no time is forecast from two distances."""
    forecast = table.models[model].point
    if forecast is None or table.places.horizon < 2 or not len(table):
        return None

    def compared(rows: Array) -> bool | None:
        rows = rows[~np.isnan(forecast[rows])]
        rows = rows if table.in_sample is None else rows[~table.in_sample[rows]]
        slots = table.places.slot[rows]
        order = slots.argsort(kind="stable")
        slots, steps, values = slots[order], table.places.step[rows][order], forecast[rows][order]
        again = (slots[1:] == slots[:-1]) & (steps[1:] != steps[:-1])
        return bool((values[1:] == values[:-1])[again].all()) if again.any() else None

    def of_series(first: int, last: int) -> Array:
        def found(block: slice) -> Array:
            return block.start + np.flatnonzero((table.series[block] >= first) & (table.series[block] <= last))

        return np.concatenate(each_block(len(table), found))

    if compared(np.arange(min(PROBE, len(table)))) is False:  # the first rows nearly always settle it
        return False
    first = table.rows(slice(0, min(PROBE, len(table))))
    if np.allclose(forecast[first.which], first.seasonal_naive, rtol=1e-6, atol=0):  # it rightly repeats for a season
        return False
    if all_rising(table.places.slot):
        return None
    if compared(of_series(table.series[0], table.series[0])) is False:
        return False
    if not _has_repeated_slot(table):
        return None
    answers = set()
    for some in blocks(table.batch.series_count, -(-table.batch.series_count // 8)):
        answers.add(compared(of_series(some.start, some.stop - 1)))
        if False in answers:
            return False
    return True in answers or None


def _has_repeated_slot(table: AlignedTable) -> bool:
    seen = np.zeros(table.history.timeline.size, bool)
    each_block(len(table), lambda block: seen.__setitem__(table.places.slot[block], True))
    return bool(np.count_nonzero(seen) < len(table))
