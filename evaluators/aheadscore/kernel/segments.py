"""Numbering the combinations of values that the columns in `by` have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array, Groups, each_block, fill
from aheadscore.errors import InputError, listing
from aheadscore.kernel.own_columns import Coded

MAX_SEGMENTS = 10_000


class Combinations(NamedTuple):
    numbers: Array
    """For each element of the columns."""
    size: int
    columns: dict[str, pa.Array]
    """Each combination's values."""

    @classmethod
    def of(cls, columns: Mapping[str, Coded]) -> Combinations:
        numbers, count = np.empty(0, np.int32), 1
        values: dict[str, pa.Array] = {}
        for name, column in columns.items():
            size = len(column.values)
            keys = numbers * np.int64(size) + column.codes % size if values else column.codes
            numbers, occurring = _occurring(keys, count * size)
            check_segment_count(count := len(occurring), list(columns))
            earlier, own = np.divmod(occurring, size)
            values = {other: held.take(earlier) for other, held in values.items()} | {name: column.values.take(own)}
        return cls(numbers, max(count, 1), values)

    def values_of(self, numbers: Array) -> dict[str, pa.ChunkedArray]:
        return {name: pa.chunked_array([values.take(numbers)]) for name, values in self.columns.items()}


def _occurring(keys: Array, size: int) -> tuple[Array, Array]:
    """Numbers from 0 for the keys that occur, and those keys. -1 stands for the last."""
    if size > max(len(keys), 1 << 16):
        return pd.factorize(keys % size, sort=True)
    occurs = np.zeros(size, bool)
    each_block(len(keys), lambda block: occurs.__setitem__(Groups(keys[block]).keys, True))
    if occurs[:-1].all() and not occurs[-1]:
        return keys, np.arange(size - 1)
    renumbered = (occurs.cumsum() - 1).astype(np.int32)
    return fill(len(keys), np.int32, lambda block: renumbered.take(keys[block])), np.flatnonzero(occurs)


def check_segment_count(count: int, by: Sequence[str] = ()) -> None:
    if count > MAX_SEGMENTS:
        raise InputError(
            f"The values of {listing(by) or 'the columns in `by`'} make more segments than the limit of "
            f"{MAX_SEGMENTS:,}. Group them into fewer, or name fewer columns in by=... A row for each series needs "
            'no segments: report.by("series").'
        )
