"""Input larger than memory: split by series into a temporary file, and handed over a part at a time."""

from __future__ import annotations

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import IO, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array, Groups
from aheadscore.engines.parts import InMemory, Input, Parts, attempt, settle
from aheadscore.errors import InputError
from aheadscore.progress import track
from aheadscore.tables.decode import Reading
from aheadscore.tables.part import Part
from aheadscore.tables.series import as_text, encode

T = TypeVar("T")

MEMORY_CELLS = 64_000_000
"""Files and queries with more cells than this, in the columns that are read, are split on disk."""
PART_CELLS = 20_000_000
PIECE_ROWS = 1 << 20
BUCKETS = 256


def load(inputs: Sequence[Input], reading: Reading, cleanup: ExitStack) -> Parts:
    """Read the tables into memory if they fit there, and else into a temporary file."""
    sizes = [table.source.rows() for table in inputs]
    cells = sum((rows or 0) * len(table.wanted) for rows, table in zip(sizes, inputs, strict=True))
    if not all(table.series for table in inputs) or (None not in sizes and cells <= MEMORY_CELLS):
        return InMemory([table.source.read(table.wanted, table.window) for table in inputs], reading)

    total = None if None in sizes else sum(filter(None, sizes))
    with track("Reading", total) as advance:
        pieces = _pieces(inputs, advance)
        held: list[tuple[int, pa.Table]] = []
        room = MEMORY_CELLS if cells <= MEMORY_CELLS or any(table.window for table in inputs) else 0
        for number, piece in pieces:
            held.append((number, piece))
            if (room := room - piece.num_rows * piece.num_columns) < 0:
                # The file has no name, so it goes away however the process ends.
                split = OnDisk(cleanup.enter_context(tempfile.TemporaryFile(buffering=0)), reading)  # noqa: SIM115
                split.write(chain((held.pop(0) for _ in range(len(held))), pieces), inputs)
                return split
    return InMemory([pa.concat_tables(piece for n, piece in held if n == i) for i in range(len(inputs))], reading)


def _pieces(inputs: Sequence[Input], advance: Callable[[int], None]) -> Iterator[tuple[int, pa.Table]]:
    for number, table in enumerate(inputs):
        for batch in table.source.batches(table.wanted, table.window):
            for start in range(0, max(batch.num_rows, 1), PIECE_ROWS):
                yield number, batch.slice(start, PIECE_ROWS)
            advance(batch.num_rows)


class OnDisk:
    def __init__(self, file: IO[bytes], reading: Reading) -> None:
        self._file, self._reading = file, reading
        self._schemas: dict[int, pa.Schema] = {}
        self._places: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        """By table and bucket: the offset and size of each stored batch."""
        self._cells: Counter[int] = Counter()

    def write(self, pieces: Iterator[tuple[int, pa.Table]], inputs: Sequence[Input]) -> None:
        """Store each piece while the next is read."""
        with ThreadPoolExecutor(1) as pool:
            stored = pool.submit(int)
            for number, piece in pieces:
                stored.result()
                stored = pool.submit(self._store, number, piece, inputs[number].series)  # type: ignore[arg-type]
            stored.result()

    def _store(self, number: int, piece: pa.Table, series: Sequence[str]) -> None:
        buckets = _buckets([piece[name] for name in series])
        plain = pa.schema([field.with_type(_stored_type(field.type)) for field in piece.schema])
        self._schemas[number] = plain
        if not len(buckets):
            return
        piece, runs = piece.cast(plain), Groups(buckets)
        if runs.starts is None or len(runs.starts) > 4 * BUCKETS:
            order = buckets.argsort(kind="stable")
            piece, buckets = piece.take(order), buckets[order]
        starts = np.concatenate(([0], np.flatnonzero(buckets[1:] != buckets[:-1]) + 1)).tolist()
        for start, stop in zip(starts, [*starts[1:], len(buckets)], strict=True):
            bucket = int(buckets[start])
            self._cells[bucket] += (stop - start) * piece.num_columns
            for batch in piece.slice(start, stop - start).to_batches():
                self._places[number, bucket].append(self._append(batch.serialize()))

    def _append(self, data: pa.Buffer) -> tuple[int, int]:
        place, left = (self._file.tell(), data.size), memoryview(data)
        try:
            while left:
                left = left[self._file.write(left) :]
        except OSError as error:
            raise InputError(
                f"The input is too large for memory, and splitting it in {tempfile.gettempdir()} failed: "
                f"{error.strerror}. Set TMPDIR to a folder with room for the columns that are scored, uncompressed."
            ) from None
        return place

    def map(self, work: Callable[[Part], T]) -> list[T]:
        parts, outcomes = self._parts(), []
        with track("Scoring", len(parts)) as advance:
            for buckets in parts:
                outcomes.append(attempt(work, partial(self._read_part, buckets), self._reading))
                advance()
        return settle(outcomes)

    def _parts(self) -> list[list[int]]:
        parts: list[list[int]] = []
        room = 0
        for bucket, cells in sorted(self._cells.items()):
            if cells > room:
                parts.append([])
                room = PART_CELLS
            parts[-1].append(bucket)
            room -= cells
        return parts

    def _read_part(self, buckets: Sequence[int]) -> list[pa.Table]:
        return [self._read(number, buckets) for number in self._schemas]

    def _read(self, number: int, buckets: Sequence[int]) -> pa.Table:
        batches = []
        for offset, size in chain.from_iterable(self._places[number, bucket] for bucket in buckets):
            self._file.seek(offset)
            data = pa.allocate_buffer(size)
            self._file.readinto(data)  # type: ignore[attr-defined]
            batches.append(pa.ipc.read_record_batch(data, self._schemas[number]))
        return pa.Table.from_batches(batches, self._schemas[number])


def _stored_type(kind: pa.DataType) -> pa.DataType:
    """A type whose batches stand alone: no dictionary, and no views into shared buffers."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if pa.types.is_string_view(kind) else kind


def _buckets(ids: Sequence[pa.ChunkedArray]) -> Array:
    """Each row's bucket, from the text of its ids, so that a series has the same one in every table."""
    buckets = np.zeros(len(ids[0]), np.uint8)
    for column in ids:
        codes, values = encode(column)
        hashes = pd.util.hash_array(as_text(values).fill_null("").to_numpy(zero_copy_only=False), categorize=False)
        buckets = buckets * np.uint8(31) + (hashes % BUCKETS).astype(np.uint8).take(codes)
    return buckets
