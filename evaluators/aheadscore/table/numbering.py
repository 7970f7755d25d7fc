"""Numbering rows by their keys. Whatever groups, joins or compares rows starts from these numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import THREADS, Array, blocks, count_out, fill, first_of_each_run, in_parallel, join
from aheadscore.read.cells import as_text

WIDEST = 1 << 31
"""Integers that lie closer together than this are their own codes."""


def number_rows(*columns: Any, sort: bool = False) -> Array:
    """Numbers from 0 that are equal where all columns are: by first appearance, or in the order of the columns.

    NaN is a value, and a column that is None is passed over.
    """
    (numbers, size), *others = (_codes(column, sort) for column in columns if column is not None)
    for codes, width in others:
        if size * width >= 1 << 62:
            numbers, distinct = pd.factorize(numbers, sort=sort)
            size = len(distinct)
        numbers, size = numbers * width + codes, size * width
    if sort and size <= 4 * len(numbers):
        return ((np.bincount(numbers) > 0).cumsum() - 1)[numbers]
    return pd.factorize(numbers, sort=sort)[0]


def _codes(column: Any, sort: bool) -> tuple[Array, int]:
    """Integers from 0 that stand for the values, and one more than the greatest that there can be."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "bi" and len(column):
        least = int(column.min())
        if (width := int(column.max()) - least + 1) < WIDEST:
            return column - np.int64(least), width
    codes, values = encode(column) if isinstance(column, pa.ChunkedArray) else pd.factorize(column, sort=sort)
    return codes % np.int64(len(values) + 1), len(values) + 1  # pandas gives -1 for NaN, which so comes last


def number_together(tables: Sequence[Sequence[Any]], sort: bool = False) -> tuple[list[Array], int]:
    """`number_rows` for several tables with the same columns, and how many numbers there are.

    For columns that are codes already, `sort` is the quicker way.
    """
    numbers = number_rows(*map(np.concatenate, zip(*tables, strict=True)), sort=sort)
    return split_like(numbers, [columns[0] for columns in tables]), count_of(numbers)


def split_like(values: Array, parts: Sequence[Any]) -> list[Array]:
    """The values in stretches as long as the parts."""
    return np.split(values, np.cumsum([len(part) for part in parts[:-1]], dtype=int))


def count_of(numbers: Array) -> int:
    return int(numbers.max(initial=-1)) + 1


def turns(numbers: Array) -> Array:
    """For each row, how many earlier rows have its number."""
    return pd.Series(numbers).groupby(numbers, sort=False).cumcount().to_numpy()


def first_rows(numbers: Array, count: int = 0) -> Array:
    """For each number, and for at least `count` of them, its first row or -1."""
    rows = np.full(max(count, count_of(numbers)), -1)
    rows[numbers[::-1]] = np.arange(len(numbers))[::-1]
    return rows


def varies(numbers: Array, values: Any, count: int = 0) -> Array:
    """For each number, and for at least `count` of them, whether its rows hold more than one value. NaN is a value."""
    own = encode(values)[0] if isinstance(values, pa.ChunkedArray) else values
    firsts = first_rows(numbers, count)
    other = own[firsts[numbers]]
    return np.bincount(numbers[(own != other) & ((own == own) | (other == other))], minlength=len(firsts)) > 0


def disagreeing(numbers: Array, values: Any) -> Array:
    """A mask of the rows whose number has more than one value."""
    return varies(numbers, values)[numbers]


def encode(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Codes from 0 by first appearance, and the values that they stand for. An empty cell is one of the values."""
    (column,), edges = first_of_each_run([column])
    if not len(column):
        return np.empty(0, np.int32), _plain(pa.array([], getattr(column.type, "value_type", column.type)))
    pieces = blocks(len(column), max(1 << 16, -(-len(column) // THREADS)))
    encoded = in_parallel(pieces, lambda piece: _encode_piece(column[piece]))
    if len(pieces) > 1 or pa.types.is_dictionary(column.type):
        codes, values = _on_one_dictionary(encoded)
        return count_out(join(codes), edges), values
    return count_out(encoded[0][0], edges), encoded[0][1]


def _encode_piece(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    if pa.types.is_dictionary(column.type):
        parts = [(chunk.indices, _plain(chunk.dictionary)) for chunk in column.chunks]
        offsets = np.cumsum([0, *(len(values) for _, values in parts)]).tolist()
        positions = [
            pc.add(indices.cast(pa.int32()), pa.scalar(at, pa.int32()))
            for (indices, _), at in zip(parts, offsets, strict=False)
        ]
        codes, used = _encode_piece(pa.chunked_array(positions))
        return codes, pa.concat_arrays([values for _, values in parts]).take(used)
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    codes = pa.chunked_array([chunk.indices for chunk in encoded.chunks]).to_numpy()
    return codes, _plain(encoded.chunks[-1].dictionary)


def _on_one_dictionary(encoded: Sequence[tuple[Array, pa.Array]]) -> tuple[list[Array], pa.Array]:
    """Codes that each have their own values, as codes of the values of all."""
    distinct = [values for _, values in encoded]
    merged = pc.dictionary_encode(pa.concat_arrays(distinct), null_encoding="encode")

    def recoded(codes: Array, new: Array) -> Array:
        same = np.array_equal(new, np.arange(len(new)))
        return codes if same else fill(len(codes), np.int32, lambda block: new.take(codes[block]))

    news = split_like(merged.indices.to_numpy(), distinct)
    return [recoded(codes, new) for (codes, _), new in zip(encoded, news, strict=True)], merged.dictionary


def encode_together(columns: Sequence[pa.ChunkedArray]) -> tuple[list[Array], pa.Array]:
    """`encode` for one column of several tables. Earlier tables' values get the lower codes."""
    encoded = list(map(encode, columns))
    if len({values.type for _, values in encoded}) > 1:
        encoded = [(codes, as_text(values)) for codes, values in encoded]
    if all(values.equals(encoded[0][1]) for _, values in encoded[1:]):
        return [codes for codes, _ in encoded], encoded[0][1]
    return _on_one_dictionary(encoded)


def encode_events(columns: Sequence[pa.ChunkedArray]) -> tuple[list[Array], pa.Array]:
    """`encode_together` for values that seldom recur, whose dictionaries would be slow to merge."""
    kind, *others = {column.type for column in columns}
    if others or pa.types.is_dictionary(kind) or not all(map(len, columns)):
        return encode_together(columns)
    codes, values = _encode_piece(pa.chunked_array([chunk for column in columns for chunk in column.chunks]))
    return split_like(codes, columns), values


def encode_series(tables: Sequence[Sequence[pa.ChunkedArray]]) -> tuple[list[Array], pa.Table]:
    """`encode_together` for several columns. The ids by code are in the columns id0, id1 and so on."""
    firsts, edges = zip(*map(first_of_each_run, tables), strict=True)
    (codes, values), *levels = map(encode_together, zip(*firsts, strict=True))
    ids = [values]
    for more, values in levels:
        size = np.int64(max(len(values), 1))
        paired = [pa.chunked_array([left * size + right]) for left, right in zip(codes, more, strict=True)]
        codes, pairs = encode_together(paired)
        outer, inner = np.divmod(pairs.to_numpy(), size)
        ids = [*(column.take(outer) for column in ids), values.take(inner)]
    return list(map(count_out, codes, edges)), pa.table(ids, names=[f"id{level}" for level in range(len(ids))])


def _plain(values: pa.Array) -> pa.Array:
    is_text = pa.types.is_string(values.type) or pa.types.is_string_view(values.type)
    return values.cast(pa.large_string()) if is_text else values


def hash_text(texts: pa.Array) -> Array:
    """A number for each text that is the same in every process. An empty cell is the empty text."""
    return pd.util.hash_array(texts.fill_null("").to_numpy(zero_copy_only=False), categorize=False)
