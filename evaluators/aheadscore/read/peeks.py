"""Looking over a whole table in one pass and in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.read.cells import UNREAD, plain_type

_STEP_ROWS = 1 << 20


def distinct(batches: Iterable[pa.Table]) -> pa.Table:
    found: list[pa.Table] = []
    for step in _steps(batches):
        numbers = [f"c{number}" for number in range(step.num_columns)]  # Arrow would take ".model" for a path
        table = pa.concat_tables([*found, step]).rename_columns(numbers)
        found = [table.group_by(numbers, use_threads=False).aggregate([]).rename_columns(step.column_names)]
    return found[0]


def thinned(batches: Iterable[pa.Table], keys: Sequence[str], most: int) -> pa.Table:
    """The rows whose keys have the smallest hashes, in their own order."""
    kept: list[pa.Table] = []
    hashes = np.empty(0, np.uint64)
    for step in _steps(batches):
        table = pa.concat_tables([*kept, step])
        if not keys and len(table) >= most:
            return table[:most]
        hashes = np.concatenate([hashes, _hashes(step, keys)])
        if len(table) > most:
            largest = np.partition(hashes, most - 1)[most - 1]
            rows = np.flatnonzero(hashes <= largest)[: 2 * most]  # one key may have most of the rows
            table, hashes = table.take(rows), hashes[rows]
        kept = [table]
    return kept[0]


def _hashes(table: pa.Table, keys: Sequence[str]) -> np.ndarray:
    hashes = np.zeros(len(table), np.uint64)
    for key in keys:
        cells = table[key]
        if pa.types.is_integer(cells.type):  # which would turn into floats only in a batch with an empty cell
            cells = cells.fill_null(0)
        hashes = hashes * np.uint64(31) + pd.util.hash_array(cells.to_numpy())
    return hashes


def _steps(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for batch in batches:
        schema = pa.schema([field.with_type(plain_type(field.type)) for field in batch.schema if field.name != UNREAD])
        for start in range(0, max(len(batch), 1), _STEP_ROWS):
            yield batch.select(schema.names).slice(start, _STEP_ROWS).cast(schema)
