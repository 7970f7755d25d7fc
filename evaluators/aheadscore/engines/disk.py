"""Input larger than memory: split by series into a temporary file, and handed over a part at a time."""

from __future__ import annotations

import mmap
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain, pairwise
from typing import IO, Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, Groups
from aheadscore.engines.streamed import Read, Streamed
from aheadscore.errors import InputError
from aheadscore.progress import track
from aheadscore.read.base import plain_type
from aheadscore.read.cells import likeness
from aheadscore.table.input import Input
from aheadscore.table.numbering import encode, hash_text

T = TypeVar("T")

MEMORY_CELLS = 64_000_000
"""Files and queries with more cells than this, in the columns that are read, are split on disk."""
STREAMED_CELLS = 24_000_000
HELD_CELLS = 100_000_000
"""A file with more cells than the first is streamed, if the other tables have at most the second."""
BATCH_CELLS = 20_000_000
PIECE_ROWS = 1 << 20
BUCKETS = 256


def load(input: Input, cleanup: ExitStack) -> Any:
    """The stored tables if they fit in memory. Otherwise an engine, whose `map` hands them over a part at a time.

    A large file is handed over as it is read if it allows that, and else from a temporary file.
    """
    sizes = [source.rows() for source in input.sources]
    cells = [(rows or 0) * len(wanted) for rows, wanted in zip(sizes, input.wanted, strict=True)]
    by_series, known = all(roles.series for roles in input.stored), None not in sizes

    def stored() -> Any:
        if not by_series or (known and sum(cells) <= MEMORY_CELLS):
            each = zip(input.sources, input.wanted, input.windows, strict=True)
            return [source.read(wanted, window) for source, wanted, window in each]
        room = MEMORY_CELLS if sum(cells) <= MEMORY_CELLS or any(input.windows) else 0
        with track("Reading", sum(filter(None, sizes)) if known else None) as advance:
            return _store(_pieces(input, advance), room, input, cleanup)

    if (
        by_series
        and known
        and not any(input.windows)
        and max(cells) > STREAMED_CELLS
        and sum(cells) - max(cells) <= HELD_CELLS
    ):
        return Streamed(input, cells.index(max(cells)), fallback=stored)
    return stored()


def _store(pieces: Iterator[tuple[int, pa.Table]], room: int, input: Input, cleanup: ExitStack) -> Any:
    """The tables if they turn out to have no more cells than there is room for, and else an engine on disk."""
    held: list[tuple[int, pa.Table]] = []
    for number, piece in pieces:
        held.append((number, piece))
        if (room := room - piece.num_rows * piece.num_columns) < 0:
            # The file has no name, so it goes away however the process ends.
            split = OnDisk(cleanup.enter_context(tempfile.TemporaryFile(buffering=0)), input)  # noqa: SIM115
            split.write(chain((held.pop(0) for _ in range(len(held))), pieces))
            return split
    return [pa.concat_tables(piece for own, piece in held if own == number) for number in range(len(input.sources))]


def _pieces(input: Input, advance: Callable[[int], None]) -> Iterator[tuple[int, pa.Table]]:
    for number, source in enumerate(input.sources):
        for batch in source.batches(input.wanted[number], input.windows[number]):
            for start in range(0, max(batch.num_rows, 1), PIECE_ROWS):
                yield number, batch.slice(start, PIECE_ROWS)
            advance(batch.num_rows)


class _Ids:
    """The distinct values of one id column, met so far. The file holds their numbers."""

    def __init__(self) -> None:
        self.values: pa.Array | None = None
        self._hashes = np.empty(0, np.uint8)

    def number(self, column: pa.ChunkedArray) -> tuple[Array, Array]:
        """Each row's number, and a hash of the id's text, which is the same for ids that only look different."""
        codes, values = encode(column)
        known = values[:0] if self.values is None else self.values
        numbers = pc.index_in(values, known).fill_null(-1).to_numpy().copy()
        new = values.filter(unseen := numbers < 0)
        numbers[unseen] = np.arange(len(known), len(known) + len(new))
        hashes = hash_text(likeness(new))
        self.values = pa.concat_arrays([known, new])
        self._hashes = np.concatenate([self._hashes, (hashes % BUCKETS).astype(np.uint8)])
        rows = Groups(codes)
        return rows.look_up(numbers), rows.look_up(self._hashes[numbers])


class OnDisk:
    def __init__(self, file: IO[bytes], input: Input) -> None:
        self._file = file
        self._ids = [{name: _Ids() for name in roles.series} for roles in input.stored]
        self._schemas: dict[int, pa.Schema] = {}
        self._places: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        """By table and bucket: the offset and size of each stored batch."""
        self._cells: Counter[int] = Counter()

    def write(self, pieces: Iterator[tuple[int, pa.Table]]) -> None:
        """Store each piece while the next is read."""
        with ThreadPoolExecutor(1) as pool:
            stored = pool.submit(lambda: None)
            for number, piece in pieces:
                stored.result()
                stored = pool.submit(self._store, number, piece)
            stored.result()

    def _store(self, number: int, piece: pa.Table) -> None:
        buckets = np.zeros(piece.num_rows, np.uint8)
        for name, ids in self._ids[number].items():
            numbers, hashes = ids.number(piece[name])
            piece = piece.set_column(piece.column_names.index(name), name, pa.array(numbers))
            buckets = buckets * np.uint8(31) + hashes
        piece = piece.cast(pa.schema([field.with_type(plain_type(field.type)) for field in piece.schema]))
        self._schemas[number] = piece.schema
        if np.count_nonzero(buckets[1:] != buckets[:-1]) > 4 * BUCKETS:
            order = buckets.argsort(kind="stable")
            piece, buckets = piece.take(order), buckets[order]
        edges = [0, *(np.flatnonzero(buckets[1:] != buckets[:-1]) + 1).tolist(), len(buckets)] if len(buckets) else []
        for start, stop in pairwise(edges):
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

    def map(self, work: Callable[[Read], T]) -> list[T]:
        batches, outcomes = self._batches(), []
        with track("Scoring", len(batches)) as advance:
            for buckets in batches:
                outcomes.append(work(partial(self._read_batch, buckets)))
                advance()
        return outcomes

    def _batches(self) -> list[list[int]]:
        batches: list[list[int]] = []
        room = 0
        for bucket, cells in sorted(self._cells.items()):
            if cells > room:
                batches.append([])
                room = BATCH_CELLS
            batches[-1].append(bucket)
            room -= cells
        return batches

    def _read_batch(self, buckets: Sequence[int]) -> list[pa.Table]:
        """The file is mapped anew for each part, so that no more than one part's pages count as this process's."""
        data = pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        tables = []
        for number, schema in self._schemas.items():
            places = chain.from_iterable(self._places[number, bucket] for bucket in buckets)
            table = pa.Table.from_batches([pa.ipc.read_record_batch(data.slice(*at), schema) for at in places], schema)
            for name, ids in self._ids[number].items():
                column = pa.DictionaryArray.from_arrays(table[name].combine_chunks(), ids.values, safe=False)
                table = table.set_column(table.column_names.index(name), name, column)
            tables.append(table)
        return tables
