"""Columns that scoring would not read, and that change what the rows mean."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array
from aheadscore.columns.header import match
from aheadscore.columns.parts import Columns, TimeRange
from aheadscore.errors import InputError, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind, Source, Window
from aheadscore.read.cells import as_text

_TOTAL = r"^\s*((grand|sub)[ -]?)?(totals?|sum|average)\s*:?\s*$"
SPREADSHEET_ROWS = 20_000
"""A longer table is not searched for a line of totals."""


def unread_texts(source: Source, columns: Columns, options: Options, extra: Sequence[str] = ()) -> list[str]:
    """The columns that play no part and do not hold numbers. Dates are among them."""
    apart = {*columns.wanted(source, options), *extra, *source.numeric, *source.lists}
    return [name for name in source.columns if name not in apart]


def refuse_totals(source: Source, columns: Columns, options: Options) -> None:
    """In a table with no times, a spreadsheet's line of totals would pass for one more row."""
    size = source.rows()
    if columns.time or columns.origin or columns.id or options.task != "forecasting":
        return
    if size is None or size > SPREADSHEET_ROWS:
        return
    guessed_series = columns.series if options.series_col is None else ()
    first = [name for name in source.columns[:1] if name not in columns.wanted(source, options)]  # 1, 2, 3, Total
    names = dict.fromkeys([*first, *guessed_series, *unread_texts(source, columns, options)])
    if not (labels := [name for name in names if _holds_text(source, name)]):
        return
    values = [name for name in (columns.actual, columns.forecast) if name is not None and name in source.numeric]
    wanted = dict.fromkeys(labels, Kind.ID) | dict.fromkeys(values, Kind.NUMBER)
    if len(rows := source.thinned((), wanted, most=SPREADSHEET_ROWS)) == SPREADSHEET_ROWS:
        return
    for name in labels:
        texts = pc.unique(as_text(rows[name])).drop_null()
        is_total = pc.match_substring_regex(texts, _TOTAL, ignore_case=True)
        if 0 < is_total.true_count < len(texts):
            raise _total_row(source, name, texts.filter(is_total)[0].as_py(), texts.filter(pc.invert(is_total)))
    if not columns.series and len(values) == 2 and len(rows):
        texts = as_text(rows[labels[0]]).fill_null("").to_numpy()
        numbers = np.nan_to_num(rows.select(values).to_pandas().to_numpy(np.float64, na_value=np.nan))
        for row in _rows_of_sums(numbers, texts):
            others = pc.unique(pa.array(np.delete(texts, row), pa.string()))
            if np.count_nonzero(texts == texts[row]) == 1:
                raise _total_row(source, labels[0], texts[row], others)


def _rows_of_sums(values: Array, texts: Array) -> Iterator[int]:
    """A first or last row that adds up the others, whatever it is called, and a "Q1 total" of the rows above it."""
    for end in (len(values) - 1, 0):
        if _is_sum(values[end], np.delete(values, end, axis=0)):
            yield end
    named = [row for row, text in enumerate(texts) if re.search(r"(?i)\b(sub)?total\b", text)]
    for before, row in pairwise([-1, *named]):
        if _is_sum(values[row], values[before + 1 : row]):
            yield row


def _is_sum(total: Array, parts: Array) -> bool:
    """In every column, and of several parts. They may have been rounded when they were saved."""
    several = ((parts != 0).sum(axis=0) >= 2).all()
    return bool(several and total.all() and np.allclose(parts.sum(axis=0), total, rtol=1e-3, atol=0))


def _total_row(source: Source, column: str, label: str, others: pa.Array) -> InputError:
    keep = f", or keep the others with where={ {column: others.to_pylist()}!r}" if len(others) <= 12 else ""
    return InputError(
        f"The row of {source.name} with {label!r} in {column!r} sums up the others, and would be scored as one more "
        f"forecast. Delete it{keep}."
    )


def refuse_unnamed_id(tables: tuple[Source, Source], columns: tuple[Columns, Columns], options: Options) -> None:
    """Labels that came later have a time of their own, which would join them to the events of that time."""
    (log, labels), (events, outcomes) = tables, columns
    if options.task != "classification" or outcomes.id or outcomes.time is None:
        return
    asked = (options.time_col,) if isinstance(options.time_col, str) else options.time_col or ()
    if outcomes.time in {match(labels.columns, name) for name in (events.time or "", *asked)}:
        return
    read = {*events.wanted(log, options), *outcomes.wanted(labels, options)}
    for name in labels.columns:
        own = match(log.columns, name)
        if own and read.isdisjoint((own, name)) and name not in labels.lists and _tells_rows_apart(labels, name):
            raise InputError(
                f"{outcomes.time!r} in {labels.name} may be when each label came, and not the time of its event. If "
                f"{name!r} identifies an event, pass id_col={name!r}. To join by time, pass time_col={outcomes.time!r}."
            )


def _tells_rows_apart(source: Source, column: str) -> bool:
    first = source.head(column)
    return not pa.types.is_floating(first.type) and len(set(first.to_pylist())) == len(first) > 1


def with_series_matched(
    tables: tuple[Source, Source], columns: tuple[Columns, Columns], options: Options, spans: Sequence[TimeRange | None]
) -> Columns:
    """The actuals' columns, once it is clear that no unread column tells their series from the forecasts'."""
    (source, other), (forecasts, actuals) = tables, columns
    if actuals.series or actuals.id or options.series_col == () or source is other:
        return actuals
    windows = forecasts.window(spans[0]), actuals.window(spans[1])

    def share_values(own: str, theirs: str) -> bool | None:
        """None if one of them has no values."""
        if set(_first_values(source, own)) & set(_first_values(other, theirs)):
            return True
        left, right = _values(source, own, windows[0]), _values(other, theirs, windows[1])
        return bool(set(left) & set(right)) if left and right else None

    theirs = [name for name in unread_texts(other, actuals, options) if _holds_text(other, name)]
    if forecasts.series:
        alike = [name for name in theirs if len(forecasts.series) == 1 and share_values(forecasts.series[0], name)]
        return replace(actuals, series=(alike[0],)) if len(alike) == 1 else actuals
    own_texts = unread_texts(source, forecasts, options)
    for name in theirs:
        if (own := match(own_texts, name)) and share_values(own, name) is False:
            raise InputError(
                f"{own!r} holds {listing(_values(source, own, windows[0]), most=3)} in the forecasts but "
                f"{listing(_values(other, name, windows[1]), most=3)} in the actuals, so they seem to be of different "
                "series. Pass the actuals that belong to these forecasts or, if that column does not tell series "
                "apart, series_col=[]."
            )
    return actuals


def _holds_text(source: Source, column: str) -> bool:
    return source.head(column).type == "string" and not source.is_dated(column)


def _first_values(source: Source, column: str) -> list[str]:
    return as_text(source.head(column).drop_null()).to_pylist()


def _values(source: Source, column: str, window: Window | None) -> list[str]:
    return sorted(filter(None, as_text(source.distinct({column: Kind.ID}, window)[0]).to_pylist()))
