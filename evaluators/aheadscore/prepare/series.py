"""Series ids as integer codes that all of a call's tables share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import THREADS, Array, blocks, fill, in_parallel
from aheadscore.errors import BadRows, Check, InputError

PROBE = 4_096


def encode(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Codes from 0, and the distinct values that they stand for. An empty cell is one of the values."""
    if not len(column):
        return np.empty(0, np.int32), _plain(pa.array([], getattr(column.type, "value_type", column.type)))
    pieces = blocks(len(column), max(1 << 16, -(-len(column) // THREADS)))
    local = in_parallel(pieces, lambda piece: _encode_piece(column[piece]))
    merged = pc.dictionary_encode(pa.concat_arrays([values for _, values, _ in local]), null_encoding="encode")
    recode = np.split(merged.indices.to_numpy(), np.cumsum([len(values) for _, values, _ in local])[:-1])
    if len(pieces) == 1:
        codes, _, lengths = local[0]
        return (recode[0][codes] if lengths is None else recode[0][codes].repeat(lengths)), merged.dictionary
    out = np.empty(len(column), np.int32)

    def place(number: int) -> None:
        codes, _, lengths = local[number]
        if lengths is None:
            recode[number].take(codes, out=out[pieces[number]], mode="clip")
        else:
            out[pieces[number]] = recode[number][codes].repeat(lengths)

    in_parallel(range(len(pieces)), place)
    return out, merged.dictionary


def _encode_piece(column: pa.ChunkedArray) -> tuple[Array, pa.Array, Array | None]:
    """Codes, their values, and, if each code stands for a run of rows, the runs' lengths."""
    if pa.types.is_dictionary(column.type):
        parts = [(chunk.indices, _plain(chunk.dictionary)) for chunk in column.chunks]
        offsets = np.cumsum([0, *(len(values) for _, values in parts)]).tolist()
        positions = [
            pc.add(indices.cast(pa.int32()), pa.scalar(at, pa.int32()))
            for (indices, _), at in zip(parts, offsets, strict=False)
        ]
        codes, used, lengths = _encode_piece(pa.chunked_array(positions))
        return codes, pa.concat_arrays([values for _, values in parts]).take(used), lengths
    lengths = None
    if not column.null_count and _comes_in_runs(column[:PROBE]):
        starts = _run_starts(column)
        column, lengths = _take(column, starts), np.diff(starts, append=len(column))
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    codes = pa.chunked_array([chunk.indices for chunk in encoded.chunks]).to_numpy()
    return codes, _plain(encoded.chunks[-1].dictionary), lengths


def _comes_in_runs(column: pa.ChunkedArray) -> bool:
    try:
        return 4 * len(_run_starts(column)) < len(column)
    except pa.ArrowNotImplementedError:  # a type that Arrow can hash but not compare
        return False


def _run_starts(column: pa.ChunkedArray) -> Array:
    if len(column) < 2:
        return np.zeros(len(column), np.int64)
    changes = pc.not_equal(column[1:], column[:-1]).combine_chunks()
    bits = np.unpackbits(np.frombuffer(changes.buffers()[1], np.uint8), bitorder="little")  # faster than to_numpy
    return np.concatenate(([0], np.flatnonzero(bits[changes.offset :][: len(changes)].view(bool)) + 1))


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
    levels = [_share([columns[level] for columns in tables], name) for level, name in enumerate(names)]
    codes, values = levels[0]
    ids = [values]
    for more, values in levels[1:]:
        size = len(values)
        paired = [_pair(left, right, size) for left, right in zip(codes, more, strict=True)]
        codes, pairs = _share([pa.chunked_array([keys]) for keys in paired], "")
        outer, inner = np.divmod(pairs.to_numpy(), max(size, 1))
        ids = [*(column.take(outer) for column in ids), values.take(inner)]
    return codes, pa.table(ids, names=[f"id{level}" for level in range(len(ids))])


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
