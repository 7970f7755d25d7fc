"""Columns that scoring would not read, and that change what the rows mean."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aheadscore.errors import InputError, listing
from aheadscore.options import Options
from aheadscore.prepare.columns.header import match
from aheadscore.prepare.columns.parts import Columns, TimeRange
from aheadscore.prepare.series import as_text
from aheadscore.read.base import Kind, Source, Window

_TOTAL = re.compile(r"(?i)\s*((grand|sub)[ -]?)?(totals?|sum|average)\s*:?\s*")
MOST_ADDED_BY_HAND = 10_000


def unread_texts(source: Source, columns: Columns, options: Options, extra: Sequence[str] = ()) -> list[str]:
    """The columns that play no part and do not hold numbers. Dates are among them."""
    apart = {*columns.wanted(source, options), *extra, *source.numeric, *source.lists}
    return [name for name in source.columns if name not in apart]


def refuse_totals(source: Source, columns: Columns, options: Options) -> None:
    """In a table with no times, a spreadsheet's line of totals would pass for one more row."""
    if columns.time or columns.origin or columns.id or options.task != "forecasting":
        return
    guessed_series = columns.series if options.series_col is None else ()
    first = [name for name in source.columns[:1] if name not in columns.wanted(source, options)]
    labels = list(dict.fromkeys([*first, *guessed_series, *unread_texts(source, columns, options)]))
    if not (labels := [name for name in labels if _holds_text(source, name)]):
        return
    size = source.rows()
    for name in labels:
        values = _values(source, name, None)
        if (totals := [value for value in values if _TOTAL.fullmatch(value)]) and len(totals) < len(values):
            raise _total_row(source, name, totals[0], [value for value in values if value not in totals])
    if not columns.series and columns.actual and columns.forecast and (size or 0) <= MOST_ADDED_BY_HAND:
        _refuse_a_last_row_of_sums(source, columns, labels[0])


def _refuse_a_last_row_of_sums(source: Source, columns: Columns, label: str) -> None:
    """Whatever it is called, a last row that is the sum of the others in both columns is their total."""
    names = [name for name in (columns.actual, columns.forecast) if name in source.numeric]
    if len(names) < 2:
        return
    rows = source.read({label: Kind.ID} | dict.fromkeys(names, Kind.NUMBER)).to_pandas()
    values, labels = rows[names].to_numpy(np.float64, na_value=np.nan), rows[label].astype(object)
    if len(rows) < 3 or labels.iloc[-1] in set(labels[:-1]) or ((values[:-1] != 0).sum(axis=0) < 2).any():
        return
    if np.allclose(np.nansum(values[:-1], axis=0), values[-1], rtol=1e-9, atol=0) and values[-1].all():
        raise _total_row(source, label, str(labels.iloc[-1]), list(dict.fromkeys(map(str, labels[:-1]))))


def _total_row(source: Source, column: str, label: str, others: Sequence[str]) -> InputError:
    keep = f", or keep the others with where={ {column: list(others)}!r}" if len(others) <= 12 else ""
    return InputError(
        f"The row of {source.name} with {label!r} in {column!r} sums up the others, and would be scored as one more "
        f"forecast. Delete it{keep}."
    )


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
