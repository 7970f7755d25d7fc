"""Series ids as integer codes that all of a call's tables share."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import THREADS, Array, blocks, fill, in_parallel
from aheadscore.errors import BadRows, Check, InputError

PROBE = 4_096
SHORTEST_MEAN_RUN = 4
COMPARED_AT_ONCE = 1 << 19


def encode(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Codes from 0, and the distinct values that they stand for. An empty cell is one of the values."""
    (column,), lengths = first_of_each_run([column])
    codes, values = _encode_rows(column)
    return _repeated(codes, lengths), values


def _encode_rows(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    if not len(column):
        return np.empty(0, np.int32), _plain(pa.array([], getattr(column.type, "value_type", column.type)))
    pieces = blocks(len(column), max(1 << 16, -(-len(column) // THREADS)))
    local = in_parallel(pieces, lambda piece: _encode_piece(column[piece]))
    if len(pieces) == 1 and not pa.types.is_dictionary(column.type):
        return local[0]
    merged = pc.dictionary_encode(pa.concat_arrays([values for _, values in local]), null_encoding="encode")
    recode = np.split(merged.indices.to_numpy(), np.cumsum([len(values) for _, values in local])[:-1])
    out = np.empty(len(column), np.int32)
    in_parallel(range(len(pieces)), lambda n: recode[n].take(local[n][0], out=out[pieces[n]], mode="clip"))
    return out, merged.dictionary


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


def first_of_each_run(columns: Sequence[pa.ChunkedArray]) -> tuple[Sequence[pa.ChunkedArray], Array | None]:
    """A series' rows usually follow each other, and then one of them is enough. Also gives the runs' lengths."""
    starts = _run_starts(columns)
    if starts is None:
        return columns, None
    return [_take(column, starts) for column in columns], np.diff(starts, append=len(columns[0]))


def _run_starts(columns: Sequence[pa.ChunkedArray]) -> Array | None:
    """The rows at which any column's value changes, and perhaps a few more. None if the runs are short."""
    rows = len(columns[0])
    if rows < 2 or any(column.null_count for column in columns):
        return None
    compared = [_indices(column) if pa.types.is_dictionary(column.type) else column for column in columns]

    def changes(block: slice) -> Array:
        later = slice(block.start + 1, block.stop + 1)
        differs = reduce(pc.or_, (pc.not_equal(column[later], column[block]) for column in compared))
        return pc.indices_nonzero(differs).to_numpy().astype(np.int64) + later.start

    try:
        probed = changes(slice(0, min(PROBE, rows - 1)))
    except pa.ArrowNotImplementedError:  # a type that Arrow can hash but not compare
        return None
    if SHORTEST_MEAN_RUN * (len(probed) + 1) >= min(PROBE, rows):
        return None
    found = [np.zeros(1, np.int64), *in_parallel(blocks(rows - 1, COMPARED_AT_ONCE), changes)]
    # Each chunk of a dictionary column may number its values anew.
    edges = [np.cumsum([0, *map(len, column.chunks)]) for column in columns if pa.types.is_dictionary(column.type)]
    return np.unique(np.concatenate([*found, *edges]))[:-1] if edges else np.concatenate(found)


def _indices(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([chunk.indices for chunk in column.chunks])


def _repeated(codes: Array, lengths: Array | None) -> Array:
    if lengths is None:
        return codes
    edges = np.concatenate(([0], lengths.cumsum()))

    def of_block(block: slice) -> Array:
        first, last = edges.searchsorted([block.start + 1, block.stop])
        return codes[first - 1 : last].repeat(np.diff(edges[first - 1 : last + 1].clip(block.start, block.stop)))

    return fill(int(edges[-1]), np.int32, of_block)


def _take(column: pa.ChunkedArray, rows: Array) -> pa.ChunkedArray:
    """Rising rows, taken chunk by chunk: Arrow would first join the chunks, and cannot take from string views."""
    offsets = np.cumsum([0, *map(len, column.chunks)])
    taken = []
    for chunk, offset, some in zip(
        column.chunks, offsets, np.split(rows, rows.searchsorted(offsets[1:-1])), strict=False
    ):
        if not len(some):
            continue
        if pa.types.is_string_view(chunk.type):
            _, views, *data = chunk.buffers()
            picked = np.frombuffer(views, "V16", len(chunk), 16 * chunk.offset)[some - offset]
            taken.append(pa.Array.from_buffers(chunk.type, len(some), [None, pa.py_buffer(picked), *data]))
        else:
            taken.append(chunk.take(some - offset))
    return pa.chunked_array(taken)


def _plain(values: pa.Array) -> pa.Array:
    is_text = pa.types.is_string(values.type) or pa.types.is_string_view(values.type)
    return values.cast(pa.large_string()) if is_text else values


def as_text(ids: pa.Array) -> pa.Array:
    """Ids as they are compared between tables whose types differ: the integer 6 is the text "6"."""
    return ids.cast(pa.large_string())


def encode_series(tables: Sequence[Sequence[pa.ChunkedArray]], names: Sequence[str]) -> tuple[list[Array], pa.Table]:
    """Each table's codes, given its id columns, and the ids by code. Earlier tables' series get the lower codes."""
    firsts, lengths = zip(*map(first_of_each_run, tables), strict=True)
    levels = [_share([columns[level] for columns in firsts], name) for level, name in enumerate(names)]
    codes, values = levels[0]
    ids = [values]
    for more, values in levels[1:]:
        size = len(values)
        paired = [_pair(left, right, size) for left, right in zip(codes, more, strict=True)]
        codes, pairs = _share([pa.chunked_array([keys]) for keys in paired], "")
        outer, inner = np.divmod(pairs.to_numpy(), max(size, 1))
        ids = [*(column.take(outer) for column in ids), values.take(inner)]
    return list(map(_repeated, codes, lengths)), pa.table(ids, names=[f"id{level}" for level in range(len(ids))])


def _pair(left: Array, right: Array, size: int) -> Array:
    return fill(len(left), np.int64, lambda block: left[block].astype(np.int64) * size + right[block])


def _share(columns: Sequence[pa.ChunkedArray], name: str) -> tuple[list[Array], pa.Array]:
    try:
        encoded = [encode(column) for column in columns]
        distinct = [values for _, values in encoded]
        if len({values.type for values in distinct}) > 1:
            distinct = [as_text(values) for values in distinct]
    except pa.ArrowNotImplementedError:
        raise InputError(f"The series column {name!r} must hold text or numbers, not {columns[0].type}.") from None
    for codes, values in encoded:
        empty = (
            pd.isna(values.to_numpy(zero_copy_only=False))
            if pa.types.is_floating(values.type)
            else values.is_null().to_numpy(zero_copy_only=False)
        )
        if empty.any():
            count = np.count_nonzero(empty[codes])
            raise BadRows(Check.EMPTY_SERIES, f"[has|have] no series id in {name!r}", count, (), "Fill or drop them.")
    if len(encoded) == 1 or all(values.equals(distinct[0]) for values in distinct[1:]):
        return [codes for codes, _ in encoded], distinct[0]
    merged = pc.dictionary_encode(pa.concat_arrays(distinct))
    recode = np.split(merged.indices.to_numpy(), np.cumsum([len(values) for values in distinct])[:-1])
    return [
        encoded[0][0],
        *(_recode(codes, new) for (codes, _), new in zip(encoded[1:], recode[1:], strict=True)),
    ], merged.dictionary


def _recode(codes: Array, new: Array) -> Array:
    return fill(len(codes), np.int32, lambda block: new.take(codes[block]))
