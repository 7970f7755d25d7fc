"""From a table as it is stored to one with a row for each forecast of one model.

Each function turns a table of whole series into another, so the result is the same whichever engine cut it out.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array
from aheadscore.errors import EXAMPLES, BadRows, Check
from aheadscore.prepare.columns.parts import Columns, InColumns, InRows
from aheadscore.prepare.decode import as_numbers
from aheadscore.prepare.row_checks import SEVERAL_SERIES
from aheadscore.prepare.series import as_text, encode
from aheadscore.prepare.times import DAY, HOUR

MOST_EXAMINED = 50_000


def reshape(table: pa.Table, columns: Columns, carried: Collection[str], extra: Collection[str]) -> pa.Table:
    """The `carried` columns come along, and so do the `extra` ones, which also keep rows apart."""
    if columns.draws and columns.draw_columns:
        table = _gather_draws(table, columns.draw_columns, columns.draws)
    if not (columns.model or columns.hour or columns.in_columns or columns.in_rows):
        return _without_views(table, {*carried, *extra})
    table = _without_views(table, table.column_names)
    if columns.model:
        table = _rows_of(table, columns.model, columns.name)
    if columns.time and columns.hour:
        table = _add_hours(table, columns.time, columns.hour)
    if columns.in_columns and columns.step:
        table = _steps_to_rows(table, columns.in_columns, columns.step)
    if columns.in_rows:
        keys = {*columns.keys, columns.step, *extra} - {columns.in_rows.label}
        needed = {*keys, *carried, columns.actual, columns.vintage, columns.in_rows.label, columns.in_rows.value}
        table = table.select([name for name in table.column_names if name in needed])
        forecasts = _Forecasts(table, [name for name in table.column_names if name in keys], columns.in_rows)
        table = forecasts.with_draws() if columns.in_rows.quantiles is None else forecasts.with_quantiles()
    return table


def _without_views(table: pa.Table, names: Collection[str]) -> pa.Table:
    """Arrow cannot pick rows from string views, which is how Polars hands over its text."""
    for place, field in enumerate(table.schema):
        if field.name in names and field.type == pa.string_view():
            table = table.set_column(place, field.name, table[place].cast(pa.large_string()))
    return table


def _gather_draws(table: pa.Table, names: Sequence[str], gathered: str) -> pa.Table:
    cells = np.column_stack([as_numbers(table[name]) for name in names])
    draws = pa.FixedSizeListArray.from_arrays(cells.ravel(), len(names))
    return table.drop_columns(list(names)).append_column(gathered, draws)


def _rows_of(table: pa.Table, column: str, model: str | None) -> pa.Table:
    codes, names = encode(table[column])
    is_wanted = pc.equal(as_text(names), model).fill_null(False).to_numpy(zero_copy_only=False)
    return table.filter(is_wanted[codes])


def _add_hours(table: pa.Table, day: str, hour: str) -> pa.Table:
    """The hours are those on the clock, so hour 24 is the next day's midnight."""
    days, clock = table[day], table[hour]
    if pa.types.is_integer(days.type):
        cause, fix = f"[has|have] a number, not a date, in {day!r}", "Name the day first: time_col=[day, hour]."
        _refuse(table, np.arange(len(table)), [day], Check.CELLS, cause, fix)
    if getattr(days.type, "tz", None):
        days = pc.local_timestamp(days)
    if pa.types.is_duration(clock.type):
        since_midnight = as_numbers(clock.cast(pa.duration("us"), safe=False).cast(pa.int64()))
    else:
        since_midnight = as_numbers(clock) * HOUR
    cause, fix = f"[has|have] no hour from 0 to 24 in {hour!r}", "Correct them, or write each time in one column."
    outside = ~((since_midnight >= 0) & (since_midnight <= DAY))
    _refuse(table, np.flatnonzero(outside), [day, hour], Check.CELLS, cause, fix)
    midnights = pc.floor_temporal(days.cast(pa.timestamp("us"), safe=False), unit="day")
    times = pc.add(midnights, pa.array(since_midnight.round().astype(np.int64), pa.duration("us")))
    return table.set_column(table.column_names.index(day), day, times)


def _steps_to_rows(table: pa.Table, shape: InColumns, step_name: str) -> pa.Table:
    stored = {name for names in shape.steps.values() for name in names.values()}
    new_names = list(dict.fromkeys(name for names in shape.steps.values() for name in names))
    shared = table.select([name for name in table.column_names if name not in stored])
    nothing = np.full(len(table), np.nan)
    parts = []
    for step, names in shape.steps.items():
        values = {new: as_numbers(table[names[new]]) if new in names else nothing for new in new_names}
        columns = dict(zip(shared.column_names, shared.columns, strict=True))
        part = pa.table({**columns, step_name: np.full(len(table), step), **values})
        parts.append(part.filter(~np.isnan(values[new_names[0]])) if shape.padded else part)
    return pa.concat_tables(parts)


class _Forecasts:
    """A table in which each forecast takes several rows."""

    def __init__(self, table: pa.Table, keys: Sequence[str], shape: InRows) -> None:
        self._table, self._keys, self._shape = table, keys, shape
        self._forecast, self._count = _number_rows(table, keys)
        """For each row, the number of its forecast."""
        self._values = as_numbers(table[shape.value])

    def with_quantiles(self) -> pa.Table:
        """A row with no probability holds the point forecast, or else the median stands in. Rows for 0 and 1 go."""
        name_of = self._shape.quantiles or {}
        names, labels = list(dict.fromkeys(name_of.values())), self._label_numbers()  # 0.1 and 1 - 0.9 share a name
        place_of_label = np.array([*map(names.index, name_of.values()), -1])
        places = place_of_label[pd.Index(list(name_of), dtype=np.float64).get_indexer(labels)]
        places[np.isnan(labels)] = len(names)
        kept = np.flatnonzero(places >= 0)
        self._check_agreement(kept, places[kept], len(names) + 1)
        cells = np.full((len(names) + 1, self._count), np.nan)
        cells[places[kept], self._forecast[kept]] = self._values[kept]
        if median := [names.index(name) for label, name in name_of.items() if label == self._shape.median]:
            cells[-1] = np.where(np.isnan(cells[-1]), cells[median[0]], cells[-1])
        columns = dict(zip([*names, self._shape.value], cells, strict=True))
        return self._with_repeats(pa.table(self._shared_columns() | columns), kept, places[kept], len(names) + 1)

    def _label_numbers(self) -> Array:
        column, words = self._table[self._shape.label], self._shape.words
        if words is None:
            return as_numbers(column)
        codes, texts = encode(column)
        return np.array([words.get(text) for text in as_text(texts).to_pylist()], np.float64)[codes]

    def with_draws(self) -> pa.Table:
        """In the order of their labels, so that one path stands at one place in every forecast."""
        label = self._shape.label
        codes, labels = encode(self._table[label])
        blank = pc.is_null(labels, nan_is_null=True).to_numpy(zero_copy_only=False)
        cause, fix = f"[has|have] no draw's number in {label!r}", "Keep only the rows of draws, with where=..."
        _refuse(self._table, np.flatnonzero(blank[codes]), self._keys, Check.CELLS, cause, fix)
        places = np.argsort(pc.sort_indices(labels).to_numpy())[codes]
        rows, width = np.arange(len(codes)), max(len(labels), 1)
        if self._count * width > 2 * len(rows):  # each forecast numbers its draws in its own way
            places = pd.Series(places).groupby(self._forecast).rank(method="dense").to_numpy(np.int64) - 1
            width = int(places.max()) + 1
        self._check_agreement(rows, places, width)
        cells = np.full((self._count, width), np.nan)
        cells[self._forecast, places] = self._values
        draws = pa.FixedSizeListArray.from_arrays(cells.ravel(), width)
        return self._with_repeats(pa.table(self._shared_columns() | {self._shape.value: draws}), rows, places, width)

    def _check_agreement(self, rows: Array, places: Array, width: int) -> None:
        cell, values = self._forecast[rows] * width + places, self._values[rows]
        last = np.empty(self._count * width)
        last[cell] = values
        differ = (last[cell] != values) & ~(np.isnan(values) & np.isnan(last[cell]))
        if differ.any():
            cause = f"share a series, origin, time and {self._shape.label!r} but have different forecasts"
            clashing = rows[np.isin(cell, cell[differ])]
            _refuse(self._table, clashing, self._keys, Check.FORECASTS_DIFFER, cause, SEVERAL_SERIES)

    def _with_repeats(self, table: pa.Table, rows: Array, places: Array, width: int) -> pa.Table:
        """A forecast whose rows all come twice comes twice here too, to be counted as a repeat."""
        filled = np.zeros((self._count, width), bool)
        filled[self._forecast[rows], places] = True
        if filled.sum() == len(rows):
            return table
        copies = np.bincount(self._forecast[rows], minlength=self._count) // filled.sum(axis=1).clip(1)
        return table.take(np.arange(self._count).repeat(copies.clip(1)))

    def _shared_columns(self) -> dict[str, pa.ChunkedArray]:
        """The keys, and what belongs to a whole forecast, such as its actual, which some rows may lack."""
        any_row = np.empty(self._count, np.int64)
        any_row[self._forecast] = np.arange(len(self._forecast))
        columns = {name: self._table[name].take(any_row) for name in self._keys}
        for name in self._table.column_names:
            if name not in (*self._keys, self._shape.label, self._shape.value):
                columns[name] = self._one_value_each(name, any_row.copy())
        return columns

    def _one_value_each(self, name: str, chosen: Array) -> pa.ChunkedArray:
        column = self._table[name]
        filled = np.flatnonzero(~pc.is_null(column, nan_is_null=True).to_numpy())
        chosen[self._forecast[filled]] = filled
        if len(filled):
            differ = filled[pc.not_equal(column.take(filled), column.take(chosen[self._forecast[filled]])).to_numpy()]
            cause = f"belong to one forecast but differ in {name!r}"
            rows = np.flatnonzero(np.isin(self._forecast, self._forecast[differ])) if len(differ) else differ
            fix = "Give all rows of a forecast the same value there."
            _refuse(self._table, rows, self._keys, Check.OWN_ACTUALS_DIFFER, cause, fix)
        return column.take(chosen)


def _number_rows(table: pa.Table, keys: Sequence[str]) -> tuple[Array, int]:
    """A number from 0 for each row, shared by rows with the same keys, and how many numbers there are."""
    numbers, count = np.zeros(len(table), np.int64), 1
    for name in keys:
        codes, values = encode(table[name])
        if count * len(values) >= 2**62:
            numbers, distinct = pd.factorize(numbers)
            count = len(distinct)
        numbers, count = numbers * len(values) + codes, count * len(values)
    numbers, distinct = pd.factorize(numbers)
    return numbers, len(distinct)


def _refuse(table: pa.Table, rows: Array, shown: Sequence[str], check: Check, cause: str, fix: str) -> None:
    if len(rows):
        some: list[Mapping[str, object]] = table.select(shown).take(rows[:MOST_EXAMINED]).to_pylist()
        examples = sorted({f"({', '.join(map(str, row.values()))})" for row in some})[:EXAMPLES]
        raise BadRows(check, cause, len(rows), examples, fix)
