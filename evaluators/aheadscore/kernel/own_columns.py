"""The user's own columns as arrays by row of forecasts, whichever table they stand in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, Groups, each_block, extremes, fill, find
from aheadscore.errors import InputError, listing
from aheadscore.kernel.counted_out import PerRow, all_rising
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import Observations, SeriesBatch
from aheadscore.prepare.decode import as_numbers
from aheadscore.prepare.series import encode
from aheadscore.read.base import is_numeric

MAX_SEGMENTS = 10_000


class Coded(NamedTuple):
    """A column of few values."""

    codes: Array
    values: pa.Array
    """What each code stands for. The last is null, so -1 is an empty cell."""

    def by_row(self) -> Array:
        return self.values.to_numpy(zero_copy_only=False)[self.codes]


def coded(column: pa.ChunkedArray) -> Coded:
    """Whatever is neither a number nor a truth value becomes text, so that it can be stored and shown."""
    return _with_one_null(*encode(column))


def coded_ids(batch: SeriesBatch, level: int, series: Array) -> Coded:
    """One of the series columns, which is coded already."""
    by_series = coded(batch.ids.column(level))
    return Coded(fill(len(series), np.int32, lambda b: Groups(series[b]).look_up(by_series.codes)), by_series.values)


def _with_one_null(codes: Array, values: pa.Array) -> Coded:
    if not is_numeric(values.type) or pa.types.is_decimal(values.type):
        values = values.cast(pa.large_string())
    empty = pc.is_null(values, nan_is_null=True).to_numpy(zero_copy_only=False)
    if empty.any():
        codes, values = np.where(empty, -1, (~empty).cumsum() - 1).astype(np.int32)[codes], values.filter(~empty)
    return Coded(codes, pa.concat_arrays([values, pa.nulls(1, values.type)]))


def numbers(batch: SeriesBatch, table: Observations, name: str, is_weight: bool = False) -> Array:
    if not is_numeric((column := table.columns[name]).type) and not pa.types.is_null(column.type):
        raise InputError(f"The column {name!r} must hold numbers, not {column.type}.")
    values = as_numbers(column)
    row_checks.values_are_finite(batch, table, {name: values})
    if is_weight:
        row_checks.weights_are_not_negative(batch, table, values, name)
    return values


class ActualsLookUp:
    """Finds a column of the table of actuals at any slot."""

    def __init__(self, batch: SeriesBatch, slots: PerRow, size: int) -> None:
        assert batch.actuals is not None
        self._batch, self._actuals, self._slots = batch, batch.actuals, slots
        self.row_at = fill(size, np.int32 if len(slots) < 1 << 31 else np.int64, lambda block: -1)
        each_block(len(slots), lambda block: self.row_at.__setitem__(slots[block], np.arange(block.start, block.stop)))

    def at(self, slots: PerRow, series: Array, values: Array, name: str) -> Array:
        """Where the actuals have no row, a series whose every row says the same, such as its brand, has that value."""
        self._check_repeats(values, name)
        empty = np.nan if values.dtype.kind == "f" else -1
        if not len(values):
            return np.full(len(slots), empty, values.dtype)
        found = fill(len(slots), values.dtype, lambda block: values.take(self.row_at.take(slots[block])))
        if len(unmatched := find(len(slots), lambda block: self.row_at.take(slots[block]) < 0)):
            bits = values.view(np.int64) if values.dtype.kind == "f" else values
            least, greatest = extremes(self._actuals.series, bits, self._batch.series_count)
            found[unmatched] = np.where(least == greatest, least.view(values.dtype), empty)[series[unmatched]]
        return found

    def _check_repeats(self, values: Array, name: str) -> None:
        def is_overridden(block: slice) -> Array:
            own, kept = values[block], values.take(self.row_at.take(self._slots[block]))
            return (own != kept) & ((own == own) | (kept == kept))

        if not all_rising(self._slots) and len(lost := find(len(values), is_overridden)):
            rows = np.flatnonzero(np.isin(self._slots[:], self._slots[lost]))
            row_checks.own_columns_agree(self._batch, self._actuals, rows, name)


def number_segments(columns: Mapping[str, Coded]) -> tuple[Array, pa.Table]:
    """A number for each row's combination of values, and the values by number."""
    first, *others = columns.values()
    segment, combinations = _occurring(first.codes, len(first.values))
    codes: list[Array] = [combinations]
    for column in others:
        check_segment_count(len(combinations), list(columns))
        size = len(column.values)
        segment, combinations = _occurring(segment * np.int64(size) + column.codes % size, len(combinations) * size)
        earlier, own = np.divmod(combinations, size)
        codes = [*(level[earlier] for level in codes), own]
    check_segment_count(len(combinations), list(columns))
    values = [column.values.take(level) for column, level in zip(columns.values(), codes, strict=True)]
    return segment, pa.table(values, names=[f"by{level}" for level in range(len(values))])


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
