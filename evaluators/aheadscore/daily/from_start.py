"""With `steps: from-start`, a table's first time gives its origin. That holds only if it was newly issued."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.daily.fingerprints import column_hashes
from aheadscore.daily.merging import Layout, stacked
from aheadscore.daily.stock import origins_of
from aheadscore.errors import InputError
from aheadscore.read.cells import as_numbers

_BEYOND_CHANCE = 3  # different whole numbers that are forecast exactly


class BeginsInThePast(InputError):
    """None of the table's forecasts may be kept."""


def is_only_purged(fresh: pa.Table, kept: pa.Table | None, layout: Layout) -> bool:
    """Whether the table is what is left of a kept one. One whose start has moved on and holds actuals is refused."""
    if kept is not None and np.isin(origins_of(fresh), origins_of(kept)).all():
        return False
    both = stacked([fresh] if kept is None else [fresh, kept])

    def is_kept(*columns: str) -> Array:
        hashes = column_hashes(both, [*layout.series, "time", *columns])
        return np.isin(hashes[: len(fresh)], hashes[len(fresh) :])

    point, actual = as_numbers(fresh[layout.values[0]]), as_numbers(fresh["actual"])
    unchanged, exact = is_kept(layout.values[0]), point == actual
    if (unchanged | (exact & is_kept())).all():
        return True
    times = fresh["time"].cast(pa.int64()).to_numpy()
    is_past = times < times[~exact & ~np.isnan(actual)].min(initial=np.iinfo(np.int64).max)
    to_come = point[~(is_past & exact)]
    # A flat forecast of a price that seldom changes is exact too.
    copies = np.setdiff1d(point[is_past & exact & ~unchanged], to_come) if len(to_come) else to_come
    if len(copies) >= _BEYOND_CHANCE or (copies % 1).any():
        raise BeginsInThePast(
            "The first forecasts in the table are the actuals themselves, so steps: from-start cannot count from "
            "there. Store each forecast's origin with it, or leave the past out of the table."
        )
    return False
