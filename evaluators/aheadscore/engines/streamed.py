"""A large file whose rows are grouped by series already: it is scored as it is read, with nothing written to disk.

The other tables are held in memory. Whether the file is grouped shows only in reading it, so there is a fallback.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array, ranges
from aheadscore.engines.batches import Batches, Decoder, Input, attempt, results_or_fault
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.lookalikes import likeness
from aheadscore.prepare.series import first_of_each_run
from aheadscore.progress import track

T = TypeVar("T")

BATCH_CELLS = 10_000_000
MOST_SLICES = 256


class _Scattered(Exception):
    """A series' rows do not follow each other."""


class _Runs(NamedTuple):
    """The stretches of a table's rows that are each of one series."""

    keys: Array
    """A hash of the ids, which is the same for ids that only look different."""
    lengths: Array

    @classmethod
    def of(cls, table: pa.Table, series: Sequence[str]) -> _Runs:
        firsts, lengths = first_of_each_run([table[name] for name in series])
        if lengths is None and table.num_rows > 100_000:
            raise _Scattered
        keys = np.zeros(len(firsts[0]), np.uint64)
        for column in firsts:
            text = likeness(pa.concat_arrays([chunk.cast(pa.large_string()) for chunk in column.chunks] or [_NO_TEXT]))
            keys = keys * np.uint64(31) + pd.util.hash_array(text.fill_null("").to_numpy(zero_copy_only=False))
        return cls(keys, np.ones(len(keys), np.int64) if lengths is None else lengths)


_NO_TEXT = pa.array([], pa.large_string())


class _Held:
    """A table in memory, from which the rows of any series can be taken."""

    def __init__(self, table: Input) -> None:
        self._table = table.source.read(table.wanted)
        self._runs = _Runs.of(self._table, table.series)
        self._starts = self._runs.lengths.cumsum() - self._runs.lengths
        self._order = self._runs.keys.argsort(kind="stable")
        self._sorted_keys = self._runs.keys[self._order]

    @property
    def keys(self) -> Array:
        return self._runs.keys

    def rows_of(self, keys: Array) -> pa.Table:
        """Given distinct keys. The rows keep their order."""
        first, stop = (self._sorted_keys.searchsorted(keys, side) for side in ("left", "right"))
        runs = np.sort(self._order[ranges(first, stop - first)])
        starts, lengths = self._starts[runs], self._runs.lengths[runs]
        apart = np.flatnonzero(np.diff(runs, prepend=-2) > 1)
        if len(apart) > MOST_SLICES:
            return self._table.take(ranges(starts, lengths))
        slices = zip(starts[apart], np.add.reduceat(lengths, apart), strict=True) if len(apart) else [(0, 0)]
        return pa.concat_tables(self._table.slice(start, length) for start, length in slices)


class Streamed:
    def __init__(
        self, inputs: Sequence[Input], largest: int, decoder: Decoder, fallback: Callable[[], Batches]
    ) -> None:
        self._inputs, self._largest, self._decoder, self._fallback = inputs, largest, decoder, fallback
        self._held: dict[int, _Held] = {}
        self._instead: Batches | None = None

    def map(self, work: Callable[[SeriesBatch], T]) -> list[T]:
        if self._instead is None:
            try:
                with closing(_read_ahead(self._batches())) as batches:
                    return results_or_fault(attempt(work, partial(list, tables), self._decoder) for tables in batches)
            except _Scattered:
                self._held.clear()
            self._instead = self._fallback()
        return self._instead.map(work)

    def _batches(self) -> Generator[list[pa.Table]]:
        met: set[int] = set()
        for rows, keys in self._whole_series():
            if not met.isdisjoint(own := keys.tolist()):
                raise _Scattered
            met.update(own)
            yield self._beside(rows, keys)
        for held in list(self._held.values()):  # series that only the smaller tables have
            if others := list(set(held.keys.tolist()) - met):
                met.update(others)
                yield self._beside(rows.slice(0, 0), np.array(others, np.uint64))

    def _beside(self, rows: pa.Table, keys: Array) -> list[pa.Table]:
        """The largest table's rows of some series, among the other tables'."""
        numbers = range(len(self._inputs))
        self._held = self._held or {i: _Held(self._inputs[i]) for i in numbers if i != self._largest}
        return [rows if i == self._largest else self._held[i].rows_of(keys) for i in numbers]

    def _whole_series(self) -> Iterator[tuple[pa.Table, Array]]:
        """Pieces that end where a series does, and their distinct keys."""
        table = self._inputs[self._largest]
        pieces: list[pa.Table] = []
        runs: list[_Runs] = []
        with track("Scoring", table.source.rows()) as advance:
            for piece in table.source.batches(table.wanted):
                pieces.append(piece)
                runs.append(_Runs.of(piece, table.series))
                advance(piece.num_rows)
                if sum(one.num_rows for one in pieces) * piece.num_columns < BATCH_CELLS:
                    continue
                keys, lengths = map(np.concatenate, zip(*runs, strict=True))
                if len(earlier := np.flatnonzero(keys != keys[-1])):  # the last series may go on in the next piece
                    cut, rows = earlier[-1] + 1, pa.concat_tables(pieces)
                    whole = int(lengths[:cut].sum())
                    pieces, runs = [rows.slice(whole)], [_Runs(keys[cut:], lengths[cut:])]
                    yield rows.slice(0, whole), pd.unique(keys[:cut])
        yield pa.concat_tables(pieces), pd.unique(np.concatenate([own.keys for own in runs]))


def _read_ahead(items: Generator[T]) -> Generator[T]:
    """The next item is made while the caller works on this one."""
    with closing(items), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
