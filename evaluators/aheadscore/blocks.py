"""Quick work on long arrays: in cache-sized blocks on a few threads, and once for each run of rows that are alike.

NumPy and Arrow release the GIL inside each call.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, reduce
from itertools import accumulate
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
T = TypeVar("T")
U = TypeVar("U")

BLOCK = 1 << 18
WIDE = 1_000
PROBE = 1_000
"""So many rows nearly always show that a shortcut does not apply."""
SHORTEST_MEAN_RUN = 4
COMPARED_AT_ONCE = 1 << 19
IN_A_VIEW = 12
"""A text of up to so many bytes stands whole in the 16 of its view, after its length."""
THREADS = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
_THREADS_HERE: ContextVar[int] = ContextVar("threads")


class lazy(Generic[T]):
    """`functools.cached_property` without its lock, which in Python 3.11 lets only one thread compute at a time."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


def spread(items: Sequence[T], work: Callable[[Sequence[T]], U]) -> list[U]:
    """Give each thread one stretch of the items. The split is fixed, so sums come out the same on every run."""

    def quietly(share: Sequence[T]) -> U:
        with np.errstate(all="ignore"):  # NaN is how a row is left out
            return work(share)

    threads = min(_THREADS_HERE.get(THREADS), len(items))
    if threads <= 1:
        return [quietly(items)]
    shares = [items[len(items) * i // threads : len(items) * (i + 1) // threads] for i in range(threads)]
    others = _pool(os.getpid()).map(quietly, shares[1:])
    return [quietly(shares[0]), *others]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(max(THREADS - 1, 1), "aheadscore")


def two_at_a_time(items: Iterable[T], work: Callable[[T], U]) -> list[U]:
    """Work on two items, each on half of the threads, while the next is made. Some work cannot be spread."""
    found = []
    with ThreadPoolExecutor(2, "aheadscore", _THREADS_HERE.set, (max(THREADS // 2, 1),)) as pool:
        for item in items:
            found.append(pool.submit(work, item))
            for earlier in found[-3:-2]:
                earlier.result()
    return [one.result() for one in found]


def in_parallel(items: Sequence[T], work: Callable[[T], U]) -> list[U]:
    return [result for share in spread(items, lambda some: [work(item) for item in some]) for result in share]


def blocks(rows: int, size: int | None = None) -> list[slice]:
    size = size or BLOCK
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def each_block(rows: int, work: Callable[[slice], U]) -> list[U]:
    return in_parallel(blocks(rows), work)


def _room(rows: int, dtype: DTypeLike) -> Array:
    """An empty array. Arrow reuses large ones, for which NumPy would have the system clear fresh pages each time."""
    if rows <= BLOCK or np.dtype(dtype).hasobject:
        return np.empty(rows, dtype)
    return np.frombuffer(pa.allocate_buffer(int(rows) * np.dtype(dtype).itemsize), dtype)


def fill(rows: int, dtype: DTypeLike, values: Callable[[slice], Any]) -> Array:
    """An array made block by block."""
    out = _room(rows, dtype)
    each_block(rows, lambda block: out.__setitem__(block, values(block)))
    return out


def join(arrays: Sequence[Array]) -> Array:
    """`np.concatenate` on several threads. A single array is not copied."""
    if len(arrays) == 1:
        return arrays[0]
    edges = np.cumsum([0, *map(len, arrays)]).tolist()
    out = _room(edges[-1], arrays[0].dtype)
    spread(
        range(len(arrays)),
        lambda some: np.concatenate([arrays[i] for i in some], out=out[edges[some[0]] : edges[some[-1] + 1]]),
    )
    return out


def as_array(column: pa.ChunkedArray) -> Array:
    return join([chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks] or [column.to_numpy()])


def find(rows: int, test: Callable[[slice], Array]) -> Array:
    """The positions of the rows that pass a test."""
    found = each_block(rows, lambda block: np.flatnonzero(test(block)) + block.start)
    return np.concatenate(found) if found else np.empty(0, np.int64)


def holds(rows: int, test: Callable[[slice], Any]) -> bool:
    """Whether a test holds for every block. The first few rows are tried alone."""
    return bool(test(slice(0, PROBE))) and (rows <= PROBE or all(each_block(rows, test)))


def marked(rows: int, size: int, keys: Callable[[slice], Array]) -> Array:
    """A mask of the keys, from 0 to `size`, that some row has."""
    found = np.zeros(size, bool)
    each_block(rows, lambda block: found.__setitem__(keys(block), True))
    return found


def has_nan(values: Array) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values.max(initial=0)))


def zeroed(values: Array, mask: Array) -> Array:
    """Floats with 0 under a mask. Clearing their bits is several times quicker than np.where on a scattered mask."""
    bits = values.astype(np.float64, copy=False).view(np.int64)
    return (bits & (mask.view(np.int8) - np.int8(1))).view(np.float64)


def ranges(starts: Array, lengths: Array) -> Array:
    """The integers of several ranges, one range after another."""
    ends = lengths.cumsum()
    return np.arange(ends[-1] if len(ends) else 0) + (starts - (ends - lengths)).repeat(lengths)


def widened(period: int) -> int:
    """NumPy sums wide rows faster."""
    return period * -(-WIDE // max(period, 1))


class Groups:
    """The group keys of one block. Keys that come in runs, or repeat after a period, are summed without a scatter."""

    def __init__(self, keys: Array, period: int = 0) -> None:
        """A `period` is a guess, which is checked. It serves `condense` and `add` alone."""
        self.size, self._period = len(keys), 0
        self.starts: Array | None = None
        period = widened(period)
        if 0 < period <= self.size // 3 and (keys[period:] == keys[:-period]).all():
            self._period, keys = period, keys[:period]
        elif 8 * np.count_nonzero(changes := keys[1:] != keys[:-1]) < self.size - 1:
            edges = np.concatenate(([0], changes.nonzero()[0] + 1, [self.size]))
            self.starts, self._lengths = edges[:-1], edges[1:] - edges[:-1]
            keys = keys[self.starts]
        self.keys = keys.astype(np.intp, copy=False)

    @classmethod
    def of(cls, keys: PerRow, which: Any) -> Groups:
        """Those of some rows of a column."""
        by_runs = isinstance(keys, CountedOut) and isinstance(which, slice)
        return cls.of_runs(*keys.runs(which)) if by_runs else cls(keys[which])  # type: ignore[union-attr]

    @classmethod
    def of_period(cls, keys: Array, size: int) -> Groups:
        """From the first rows' keys, which are known to repeat."""
        groups = cls(keys[:0])
        groups.size, groups.keys, groups._period = size, keys.astype(np.intp, copy=False), len(keys)
        return groups

    @classmethod
    def of_runs(cls, keys: Array, edges: Array) -> Groups:
        """From each run's key, and the rows on which runs start and the last one stops."""
        groups = cls(keys[:0])
        groups.size, groups.keys = int(edges[-1] - edges[0]), keys.astype(np.intp, copy=False)
        groups.starts, groups._lengths = edges[:-1] - edges[0], edges[1:] - edges[:-1]
        return groups

    @property
    def run_length(self) -> int:
        """That of the first whole run, or 0."""
        return int(self._lengths[1]) if self.starts is not None and len(self.starts) > 2 else 0

    def _fold_periods(self, values: Array | None) -> Array:
        whole, rest = divmod(self.size, self._period)
        if values is None:
            return whole + (np.arange(self._period) < rest)
        folded = np.add.reduce(values[: self.size - rest].reshape(whole, -1), dtype=np.float64)
        folded[:rest] += values[self.size - rest :]
        return folded

    def condense(self, values: Array | None) -> Array | None:
        """The rows' values, or 1 for each, summed as far as is quick: one for each of `keys`."""
        if self.starts is not None:
            return self._lengths if values is None else np.add.reduceat(values, self.starts, dtype=np.float64)
        return self._fold_periods(values) if self._period else values

    def add(self, totals: Array, condensed: Array | None) -> None:
        """Add what `condense` gave to each group's total."""
        if 4 * len(totals) <= len(self.keys):
            totals += np.bincount(self.keys, condensed, len(totals))
        else:
            np.add.at(totals, self.keys, 1.0 if condensed is None else condensed.astype(np.float64, copy=False))

    def fold(self, operation: np.ufunc, into: Array, values: Array) -> None:
        operation.at(into, self.keys, values if self.starts is None else operation.reduceat(values, self.starts))

    def look_up(self, table: Array) -> Array:
        """Each row's entry of a table with one entry a group."""
        found = table.take(self.keys)
        return found if self.starts is None else found.repeat(self._lengths)


def extremes(keys: Array, values: Array, groups: int) -> tuple[Array, Array]:
    """The least and greatest integer of each group. A group with no rows has its least above its greatest."""

    def work(share: Sequence[slice]) -> tuple[Array, Array]:
        limits = np.iinfo(values.dtype)
        least, greatest = np.full(groups, limits.max, values.dtype), np.full(groups, limits.min, values.dtype)
        for block in share:
            grouped = Groups(keys[block])
            grouped.fold(np.minimum, least, values[block])
            grouped.fold(np.maximum, greatest, values[block])
        return least, greatest

    least, greatest = zip(*spread(blocks(len(keys)), work), strict=True)
    return np.minimum.reduce(least), np.maximum.reduce(greatest)


@dataclass(frozen=True)
class CountedOut:
    """An integer for each row, kept as one for each run and counted out when it is indexed, as an array is."""

    edges: Array
    """Each run's first row, and then the number of rows."""
    values: Array
    add_row_number: bool = False

    @classmethod
    def rising(cls, edges: Array, first_values: Array) -> CountedOut:
        """A quantity that grows by one a row."""
        return cls(edges, (first_values - edges[:-1]).astype(first_values.dtype), True)

    @classmethod
    def merged(cls, edges: Array, column: Array) -> CountedOut:
        """A column that is constant within some runs, in as few as there can be."""
        starts = edges[np.flatnonzero(np.diff(column[edges[:-1]], prepend=-1))]
        return cls(np.append(starts, edges[-1]), column[starts])

    def period(self) -> int:
        """After how many rows a rising quantity repeats from first to last, or 0."""
        firsts, lengths = self.values + self.edges[:-1], np.diff(self.edges)
        runs = int((firsts[1:] == firsts[0]).argmax()) + 1 if len(firsts) > 1 else 0
        return (
            int(self.edges[runs]) if runs and all((own[runs:] == own[:-runs]).all() for own in (firsts, lengths)) else 0
        )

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


def count_out(values: Array, edges: Array | None) -> Array:
    """Each run's value for all of its rows. With no edges, each row is a run."""
    return values if edges is None else fill(edges[-1], values.dtype, CountedOut(edges, values).__getitem__)


def all_rising(values: PerRow) -> bool:
    """Whether each value is past the one before, so that none occurs twice."""
    if isinstance(values, CountedOut):
        return bool((np.diff(values.values) >= 0).all())
    return keys_rise(len(values), values.__getitem__)


def keys_rise(rows: int, key: Callable[[slice], Array]) -> bool:
    def rises(block: slice) -> bool:
        keys = key(slice(block.start, block.stop + 1))
        return bool((keys[1:] > keys[:-1]).all())

    return holds(rows, rises)


def first_of_each_run(columns: Sequence[pa.ChunkedArray]) -> tuple[Sequence[pa.ChunkedArray], Array | None]:
    """One row of each run in which no column changes, and the runs' edges. If runs are short, all rows and None.

    Each chunk starts a run, as it may number its values anew.
    """
    rows = len(columns[0])
    if rows < 2 or any(column.null_count or isinstance(column.type, pa.BaseExtensionType) for column in columns):
        return columns, None

    def starts_in(piece: pa.RecordBatch) -> Array:
        return np.append(0, np.flatnonzero(reduce(np.logical_or, map(_changes, piece.columns))) + 1)

    table = pa.table(columns, [""] * len(columns))
    if SHORTEST_MEAN_RUN * sum(len(starts_in(piece)) for piece in filter(len, table[:PROBE].to_batches())) >= min(
        PROBE, rows
    ):
        return columns, None
    pieces = list(filter(len, table.to_batches(COMPARED_AT_ONCE)))
    starts, offsets = in_parallel(pieces, starts_in), accumulate(map(len, pieces), initial=0)
    firsts = zip(
        *([_taken(cells, own) for cells in piece.columns] for piece, own in zip(pieces, starts, strict=True)),
        strict=True,
    )
    return list(map(pa.chunked_array, firsts)), np.concatenate([*map(np.add, starts, offsets), [rows]])


def _changes(cells: pa.Array) -> Array:
    """Whether each cell differs from the next. NumPy compares several times faster than Arrow, where it can."""
    cells = cells.indices if pa.types.is_dictionary(cells.type) else cells
    if pa.types.is_integer(cells.type):
        return (numbers := cells.to_numpy())[1:] != numbers[:-1]
    if pa.types.is_string_view(cells.type) and _views(cells).view(np.int32)[::4].max() <= IN_A_VIEW:
        halves = _views(cells).view(np.int64)
        return (halves[2:] != halves[:-2]).view(np.uint16) > 0
    return pc.not_equal(cells[1:], cells[:-1]).to_numpy(zero_copy_only=False)


def _views(cells: pa.Array) -> Array:
    return np.frombuffer(cells.buffers()[1], "V16", len(cells), 16 * cells.offset)


def _taken(cells: pa.Array, rows: Array) -> pa.Array:
    """Arrow cannot take from string views."""
    if not pa.types.is_string_view(cells.type):
        return cells.take(rows)
    return pa.Array.from_buffers(cells.type, len(rows), [None, pa.py_buffer(_views(cells)[rows]), *cells.buffers()[2:]])
