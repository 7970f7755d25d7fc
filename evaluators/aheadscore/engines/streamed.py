"""A large file whose rows are grouped by series already: it is scored as it is read, with nothing written to disk.

The other tables are held in memory. Whether the file is grouped shows only in reading it, so there is a fallback.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array, first_of_each_run, ranges, two_at_a_time
from aheadscore.progress import track
from aheadscore.read.cells import as_text, likeness
from aheadscore.table.input import Input
from aheadscore.table.numbering import hash_text

T = TypeVar("T")
Read = Callable[[], Sequence[pa.Table]]
"""Gives some whole series of each stored table."""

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
        firsts, edges = first_of_each_run([table[name] for name in series])
        if edges is None and table.num_rows > 100_000:
            raise _Scattered
        keys = np.zeros(len(firsts[0]), np.uint64)
        for column in firsts:
            keys = keys * np.uint64(31) + hash_text(likeness(as_text(column).combine_chunks()))
        return cls(keys, np.ones(len(keys), np.int64) if edges is None else np.diff(edges))


class _Held:
    """A table in memory, from which the rows of any series can be taken."""

    def __init__(self, input: Input, number: int) -> None:
        self._table = input.sources[number].read(input.wanted[number])
        self.runs = _Runs.of(self._table, input.stored[number].series)
        self._starts = self.runs.lengths.cumsum() - self.runs.lengths
        self._order = self.runs.keys.argsort(kind="stable")
        self._sorted_keys = self.runs.keys[self._order]

    def rows_of(self, keys: Array) -> pa.Table:
        """Given distinct keys. The rows keep their order."""
        first, stop = (self._sorted_keys.searchsorted(keys, side) for side in ("left", "right"))
        runs = np.sort(self._order[ranges(first, stop - first)])
        starts, lengths = self._starts[runs], self.runs.lengths[runs]
        apart = np.flatnonzero(np.diff(runs, prepend=-2) > 1)
        if len(apart) > MOST_SLICES:
            return self._table.take(ranges(starts, lengths))
        slices = zip(starts[apart], np.add.reduceat(lengths, apart), strict=True) if len(apart) else [(0, 0)]
        return pa.concat_tables(self._table.slice(start, length) for start, length in slices)


class Streamed:
    def __init__(self, input: Input, largest: int, fallback: Callable[[], Any]) -> None:
        self._input, self._largest, self._fallback = input, largest, fallback
        self._held: dict[int, _Held] = {}
        self._instead: Any = None

    def map(self, work: Callable[[Read], T]) -> list[T]:
        if self._instead is None:
            try:
                with closing(self._batches()) as batches:
                    return two_at_a_time(batches, lambda tables: work(tables.copy))
            except _Scattered:
                self._held.clear()
            self._instead = self._fallback()
        return [work(self._instead.copy)] if isinstance(self._instead, list) else self._instead.map(work)

    def _batches(self) -> Generator[list[pa.Table]]:
        met: set[int] = set()
        for rows, keys in self._whole_series():
            if not met.isdisjoint(own := keys.tolist()):
                raise _Scattered
            met.update(own)
            yield self._beside(rows, keys)
        for held in list(self._held.values()):  # series that only the smaller tables have
            if others := list(set(held.runs.keys.tolist()) - met):
                met.update(others)
                yield self._beside(rows.slice(0, 0), np.array(others, np.uint64))

    def _beside(self, rows: pa.Table, keys: Array) -> list[pa.Table]:
        """The largest table's rows of some series, among the other tables'."""
        numbers = range(len(self._input.sources))
        self._held = self._held or {i: _Held(self._input, i) for i in numbers if i != self._largest}
        return [rows if i == self._largest else self._held[i].rows_of(keys) for i in numbers]

    def _whole_series(self) -> Iterator[tuple[pa.Table, Array]]:
        """Pieces that end where a series does, and their distinct keys."""
        source, series = self._input.sources[self._largest], self._input.stored[self._largest].series
        pieces: list[pa.Table] = []
        runs: list[_Runs] = []
        with track("Scoring", source.rows()) as advance:
            for piece in source.batches(self._input.wanted[self._largest]):
                pieces.append(piece)
                runs.append(_Runs.of(piece, series))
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
