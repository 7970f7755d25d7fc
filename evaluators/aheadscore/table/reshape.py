"""Tables of other shapes, brought to one row for each forecast. Each holds whole series, so any engine may cut them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array
from aheadscore.columns.parts import Columns, InRows
from aheadscore.errors import EXAMPLES, BadRows, Check
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.cells import as_numbers, as_text, likeness, pickable, plain
from aheadscore.read.text import conform
from aheadscore.table import checks
from aheadscore.table.draws import check_room, with_draws
from aheadscore.table.numbering import count_of, disagreeing, encode, first_rows, number_rows
from aheadscore.table.rows import Model, Rows, as_steps
from aheadscore.times.times import DAY, HOUR


def as_stored_rows(table: pa.Table, roles: Columns, options: Options) -> pa.Table:
    """The rows of one model, where models are in rows, with the parts of a time as one."""
    if roles.model:
        codes, names = encode(table[roles.model])
        wanted = np.asarray(pc.equal(as_text(names), roles.name).fill_null(False))[codes]
        table = pickable(table).filter(wanted)
    if roles.time and (roles.hour or roles.calendar):
        table = table.set_column(table.column_names.index(roles.time), roles.time, whole_times(table, roles, options))
    return table


def whole_times(table: pa.Table, roles: Columns, options: Options) -> pa.ChunkedArray:
    """The times of a table that has them in several columns."""
    time = str(roles.time)
    if roles.calendar:
        texts = [likeness(plain(table[name])) for name in (time, *roles.calendar.values())]
        if prefix := {"quarter": "q", "week": "w", "period": "p"}.get(next(iter(roles.calendar))):
            numbers = pc.utf8_lpad(pc.replace_substring_regex(texts[1], r"\D", ""), 1 if prefix == "q" else 2, "0")
            texts[1] = pc.utf8_replace_slice(numbers, 0, 0, prefix)
        joined = pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()))
        days = conform(joined, Kind.TIME, " + ".join([time, *roles.calendar.values()]), options)
        table = table.set_column(table.column_names.index(time), time, days)
    return with_hours(table, time, roles.hour) if roles.hour else table[time]


def with_hours(table: pa.Table, day: str, hour: str) -> pa.ChunkedArray:
    """The days plus the hours. Those are on the clock, so hour 24 is the next day's midnight."""
    days, clock = table[day], table[hour]

    def refuse(bad: Array, shown: list[str], cause: str, fix: str) -> None:
        if len(bad):
            some = table.select(shown).take(bad[: checks.MOST_EXAMINED]).to_pylist()
            examples = sorted({f"({', '.join(map(str, row.values()))})" for row in some})[:EXAMPLES]
            raise BadRows(Check.CELLS, cause, len(bad), examples, fix)

    if pa.types.is_integer(days.type):
        fix = "Name the day first: time_col=[day, hour]."
        refuse(np.arange(len(table)), [day], f"[has|have] a number, not a date, in {day!r}", fix)
    if getattr(days.type, "tz", None):
        days = pc.local_timestamp(days)
    if pa.types.is_duration(clock.type):
        since_midnight = as_numbers(clock.cast(pa.duration("us"), safe=False).cast(pa.int64()))
    else:
        since_midnight = as_numbers(clock) * HOUR
    outside = np.flatnonzero(~((since_midnight >= 0) & (since_midnight <= DAY)))
    fix = "Correct them, or write each time in one column."
    refuse(outside, [day, hour], f"[has|have] no hour from 0 to 24 in {hour!r}", fix)
    midnights = pc.floor_temporal(days.cast(pa.timestamp("us"), safe=False), unit="day")
    return pc.add(midnights, pa.array(since_midnight.round().astype(np.int64), pa.duration("us")))


def with_steps_in_rows(rows: Rows, table: pa.Table, options: Options) -> tuple[Rows, Callable[[str], Array]]:
    """A row for each step that had a column, and what gives those rows' values by the name of their new column."""
    shape = rows.roles.in_columns
    assert shape is not None

    def stacked(name: str) -> Array:
        nothing = np.full(len(table), np.nan)
        return np.concatenate(
            [as_numbers(table[own[name]]) if name in own else nothing for own in shape.steps.values()]
        )

    point = next(iter(next(iter(shape.steps.values()))))
    kept = np.flatnonzero(~np.isnan(stacked(point))) if shape.padded else np.arange(len(table) * len(shape.steps))
    column, row = np.divmod(kept, max(len(table), 1))
    first = min(shape.steps) if options.first_number == 0 and min(shape.steps) == 1 else options.first_number
    steps = as_steps(np.array(list(shape.steps)) + 1 - first + (options.gap or 0))[column]
    return replace(rows.take(row), step=steps), lambda name: stacked(name)[kept]


def with_one_row_each(rows: Rows, values: Array) -> Rows:
    """One row for each forecast, from a row for each of its quantiles or draws. Their label is an extra column."""
    shape = rows.roles.in_rows
    assert shape is not None
    extra = dict(rows.extra)
    labels, rows = extra.pop(shape.label), replace(rows, extra=extra)
    keys = rows.series, rows.time.values, rows.origin.values if rows.origin else None, rows.step, rows.in_sample
    forecast = number_rows(*keys, rows.fold, rows.event, *rows.extra.values())
    places = (
        _places_of_draws(rows, labels, shape, forecast)
        if shape.quantiles is None
        else _places_of_quantiles(labels, shape)
    )
    levels = list(rows.roles.quantiles)
    width = len(levels) + 2 if shape.quantiles is not None else max(count_of(places), 1)

    if len(rows):
        check_room(count_of(forecast), width, len(rows), f"that for {rows.time.text(int(places.argmax()))}")
    cells, cell = np.full((count_of(forecast), width), np.nan), forecast * width + places
    cells.ravel()[cell] = values
    filled = np.bincount(cell, minlength=cells.size).reshape(cells.shape)[:, : width - (shape.quantiles is not None)]
    one_each = _shared_by_forecast(rows, forecast)
    if shape.quantiles is None:
        model = with_draws(Model(), cells)
    else:
        quantiles = dict(zip(levels, np.ascontiguousarray(cells.T), strict=False))
        point = np.where(np.isnan(cells[:, -2]), quantiles.get(0.5, np.nan), cells[:, -2])
        model = Model(point if rows.roles.forecast else None, quantiles)
    one_each = replace(one_each, models=(model,))
    if filled.max(initial=0) <= 1:
        return one_each
    cause = f"share a series, origin, time and {shape.label!r} but have different forecasts"
    differing = disagreeing(cell, values) & (places < filled.shape[1])
    checks.refuse(rows, differing, Check.FORECASTS_DIFFER, cause, checks.KEEP_ONE)
    copies = filled.sum(axis=1) // np.count_nonzero(filled, axis=1).clip(1)  # a forecast that comes twice is a repeat
    return one_each.take(np.arange(len(one_each)).repeat(copies.clip(1)))


def _places_of_quantiles(labels: pa.ChunkedArray, shape: InRows) -> Array:
    """Each row's place among the quantiles. After those come the point forecast, and then the rows for 0 and 1."""
    assert shape.quantiles is not None
    codes, distinct = encode(labels)
    if shape.words is None:
        numbers = as_numbers(pa.chunked_array([distinct]))
    else:
        numbers = np.array([shape.words.get(text) for text in as_text(distinct).to_pylist()], np.float64)
    names = list(dict.fromkeys(shape.quantiles[label] for label in sorted(shape.quantiles)))  # 0.1 may be 1 - 0.9 too
    place_of = {label: names.index(name) for label, name in shape.quantiles.items()}
    return np.array([place_of.get(number, len(names) + (number == number)) for number in numbers.tolist()], int)[codes]


def _places_of_draws(rows: Rows, labels: pa.ChunkedArray, shape: InRows, forecast: Array) -> Array:
    """Each row's place among the draws, by the order of their labels, so that one path has one place throughout."""
    codes, distinct = encode(labels)
    blank = np.asarray(pc.is_null(distinct, nan_is_null=True))[codes]
    cause = f"[has|have] no draw's number in {shape.label!r}"
    checks.refuse(rows, blank, Check.CELLS, cause, "Keep only the rows of draws, with where=...")
    places = np.argsort(pc.sort_indices(distinct).to_numpy())[codes]
    if count_of(forecast) * len(distinct) > 2 * len(places):  # each forecast numbers its draws in its own way
        return pd.Series(places).groupby(forecast).rank(method="dense").to_numpy(np.int64) - 1
    return places


def _shared_by_forecast(rows: Rows, forecast: Array) -> Rows:
    """Each forecast's first row, with what belongs to the whole forecast, such as its actual, from any that has it."""
    firsts = first_rows(forecast)

    def holding(name: str | None, values: Array, empty: Array) -> Array:
        filled, chosen = np.flatnonzero(~empty), firsts.copy()
        chosen[forecast[filled]] = filled
        differing = np.isin(forecast, forecast[~empty & (values != values[chosen[forecast]])])
        fix = "Give all rows of a forecast the same value there."
        checks.refuse(rows, differing, Check.OWN_ACTUALS_DIFFER, f"belong to one forecast but differ in {name!r}", fix)
        return chosen

    found = rows.take(firsts)
    if rows.actual is not None:
        found = replace(found, actual=rows.actual[holding(rows.roles.actual, rows.actual, np.isnan(rows.actual))])
    if rows.vintage is not None:
        found = replace(found, vintage=rows.vintage[holding(rows.roles.vintage, rows.vintage, rows.vintage < 0)])
    columns = {
        name: column.take(holding(name, encode(column)[0], np.asarray(pc.is_null(column, nan_is_null=True))))
        for name, column in rows.columns.items()
    }
    return replace(found, columns=columns)
