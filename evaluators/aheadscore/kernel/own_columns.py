"""The user's own columns as arrays by row of forecasts, whichever table they stand in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, Groups, blocks, extremes, fill, find, lazy
from aheadscore.errors import InputError
from aheadscore.kernel.counted_out import CountedOut, PerRow, all_rising
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import Observations, SeriesBatch
from aheadscore.prepare.decode import as_numbers
from aheadscore.prepare.series import encode
from aheadscore.read.base import is_numeric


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
    if pa.types.is_timestamp(values.type):  # a month or a day should read as a date
        values = pc.replace_substring_regex(values.cast(pa.large_string()), r"( 00:00:00(\.0+)?|\.0+)$", "")
    elif not is_numeric(values.type) or pa.types.is_decimal(values.type):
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
        self._batch, self._actuals, self._slots, self._size = batch, batch.actuals, slots, size
        self._rising = all_rising(slots)

    def rows_at(self, slots: Array) -> Array:
        """The row of the actuals at each slot, or -1."""
        own = self._slots
        if not (self._rising and isinstance(own, CountedOut)):
            return self._row_of_slot.take(slots)
        run = Groups(self._run_starts.searchsorted(slots, "right") - 1)
        rows = slots - run.look_up(own.values)
        return np.where((rows >= run.look_up(own.edges[:-1])) & (rows < run.look_up(own.edges[1:])), rows, -1)

    @lazy
    def _run_starts(self) -> Array:
        assert isinstance(self._slots, CountedOut)
        return self._slots.values + self._slots.edges[:-1]

    @lazy
    def _row_of_slot(self) -> Array:
        slots = self._slots
        found = np.full(self._size, -1, np.int32 if len(slots) < 1 << 31 else np.int64)
        for block in blocks(len(slots)):
            found[slots[block]] = np.arange(block.start, block.stop)
        return found

    def at(self, slots: PerRow, series: Array, values: Array, name: str) -> Array:
        """Where the actuals have no row, a series whose every row says the same, such as its brand, has that value."""
        self.rows_at(np.zeros(1, np.int64))  # builds its table before several threads ask for it
        self._check_repeats(values, name)
        empty = np.nan if values.dtype.kind == "f" else -1
        if not len(values):
            return np.full(len(slots), empty, values.dtype)
        found = np.empty(len(slots), values.dtype)

        def look_up(block: slice) -> Array:
            rows = self.rows_at(slots[block])
            found[block] = values.take(rows)
            return rows < 0

        if len(unmatched := find(len(slots), look_up)):
            bits = values.view(np.int64) if values.dtype.kind == "f" else values
            least, greatest = extremes(self._actuals.series, bits, self._batch.series_count)
            found[unmatched] = np.where(least == greatest, least.view(values.dtype), empty)[series[unmatched]]
        return found

    def _check_repeats(self, values: Array, name: str) -> None:
        def is_overridden(block: slice) -> Array:
            own, kept = values[block], values.take(self.rows_at(self._slots[block]))
            return (own != kept) & ((own == own) | (kept == kept))

        if not self._rising and len(lost := find(len(values), is_overridden)):
            rows = np.flatnonzero(np.isin(self._slots[:], self._slots[lost]))
            row_checks.own_columns_agree(self._batch, self._actuals, rows, name)
