"""Integers that are kept once for each run of rows, and counted out when a block of rows is read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aheadscore.blocks import Array, each_block


@dataclass(frozen=True)
class CountedOut:
    """An integer for each row, kept as one for each run. It is indexed as an array is."""

    edges: Array
    values: Array
    add_row_number: bool

    @classmethod
    def rising(cls, edges: Array, first_values: Array) -> CountedOut:
        """A quantity that grows by one a row."""
        return cls(edges, (first_values - edges[:-1]).astype(first_values.dtype), True)

    def __len__(self) -> int:
        return int(self.edges[-1])

    def __getitem__(self, rows: Any) -> Array:
        if not isinstance(rows, slice):
            if len(rows) and (stop := rows.max() + 1) - (start := rows.min()) < 8 * len(rows):
                return self[start:stop].take(rows - start)
            return self.values[self.edges.searchsorted(rows, "right") - 1] + (rows if self.add_row_number else 0)
        values, edges = self.runs(rows)
        found = values.repeat(edges[1:] - edges[:-1])
        if self.add_row_number:
            found += np.arange(edges[0], edges[-1], dtype=found.dtype)
        return found

    def runs(self, rows: slice) -> tuple[Array, Array]:
        """The values and edges of the runs in a block."""
        start, stop, _ = rows.indices(len(self))
        first, last = self.edges.searchsorted([start + 1, max(stop, start + 1)])
        edges = self.edges[first - 1 : last + 1].copy()
        edges[0], edges[-1] = start, stop
        return self.values[first - 1 : last], edges


PerRow = Array | CountedOut


def all_rising(values: PerRow) -> bool:
    """Whether no value can occur twice, since each is past the one before."""
    if isinstance(values, CountedOut):
        return bool((np.diff(values.values) >= 0).all())
    return keys_rise(len(values), values.__getitem__)


def keys_rise(rows: int, key: Callable[[slice], Array]) -> bool:
    def rises(block: slice) -> bool:
        keys = key(slice(block.start, block.stop + 1))
        return bool((keys[1:] > keys[:-1]).all())

    return rises(slice(0, 1_000)) and all(each_block(rows, rises))
