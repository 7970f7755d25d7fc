"""Rows that share an identity, and the column that tells them apart."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import pandas as pd
import pyarrow as pa

from aheadscore.columns.header import USUAL_NAMES, are_probabilities, numbers_among
from aheadscore.columns.parts import Columns
from aheadscore.errors import listing
from aheadscore.read.base import Kind, Source, Window, column_key

MOST_TELLING = 4
MOST_EXAMINED = 200
_HOUR = re.compile(r"hour.*|hr|he|time(_of_day)?|clock")
_DRAW = re.compile(r"(draw|sample|sim(ulation)?|path|member|trajectory|scenario|\.?rep|output_type)([_ ]?id)?")
_STEP = re.compile(r"horizon|lag|lead.*|steps?_ahead")
_QUANTITY = re.compile(r"target(_name|_variable)?|variable|metric|measure|output_type|version|model_version")
_VINTAGE = re.compile(r".*(vintage|revision|version|release).*")


def several_models(column: str, names: Sequence[str]) -> str:
    return (
        f"The column {column!r} names several models: {listing(names)}. "
        f"Score one with where={ {column: names[0]}!r}, or all with aheadscore.rank."
    )


def forecast_one_thing(
    source: Source, column: str, keys: Sequence[str], actual: str | None, window: Window | None
) -> bool:
    """Whether rows that differ in a column forecast one thing: they have the same keys, and the same actual."""
    if not keys:
        return True
    wanted = dict.fromkeys([*keys, column], Kind.ID) | ({actual: Kind.LABEL} if actual else {})
    rows = _frame(source, keys, wanted, window).drop_duplicates([*keys, column])
    shared = rows[rows.duplicated(list(keys), keep=False)]
    if actual and (known := shared.dropna(subset=actual)).duplicated(list(keys)).any():
        return len(known.drop_duplicates([*keys, actual])) < len(known)
    return len(shared) > 0


def _frame(source: Source, keys: Sequence[str], wanted: Mapping[str, Kind], window: Window | None) -> pd.DataFrame:
    if window:
        wanted = {**wanted, window.column: Kind.TIME}
    return source.thinned(keys, wanted, window).to_pandas()


class RepeatedRows:
    """A look at the rows of a table that share their `keys`, with the columns that scoring does not read."""

    def __init__(
        self, source: Source, columns: Columns, keys: Sequence[str], others: Sequence[str], window: Window | None
    ) -> None:
        self._source, self._columns, self._keys, self._window = source, columns, list(keys), window
        self._event_ids: set[str] = set()
        """In a classifier's log, the columns that `telling` found to have a value of their own in each row."""
        self._others = [name for name in others[:MOST_EXAMINED] if not pa.types.is_nested(source.head(name).type)]

    def telling(self, values: Sequence[str]) -> dict[str, list[object]]:
        """The fewest columns that tell apart the rows whose `values` differ or, given no values, any rows.

        Each comes with some of what it holds. Columns that only measure something, as a price does, tell nothing.
        """
        if not (self._others and self._keys):
            return {}
        values = [name for name in values if name not in self._source.lists]
        wanted = dict.fromkeys([*self._keys, *self._others, *values], Kind.ID)
        rows = _frame(self._source, self._keys, wanted, self._window)
        columns = self._columns
        if self._source.options.task == "classification" and not (columns.origin or columns.step or columns.id):
            self._event_ids = {name for name in self._others if rows[name].is_unique}
        rows = rows[rows.duplicated(self._keys, keep=False)]
        codes = pd.DataFrame({name: pd.factorize(rows[name])[0] for name in rows})

        def clashes(more: Sequence[str]) -> int:
            keys = [*self._keys, *more]
            return int((codes.drop_duplicates([*keys, *values]) if values else codes).duplicated(keys).sum())

        chosen: list[str] = []
        left = clashes(chosen)
        for name in self._likeliest(rows) if left else ():
            if (fewer := clashes([*chosen, name])) < left:
                chosen, left = [*chosen, name], fewer
            if not left:
                break
        for name in list(chosen):
            if clashes(rest := [other for other in chosen if other != name]) == left:
                chosen = rest
        if len(chosen) > MOST_TELLING:
            return {}
        return {name: sorted(rows[name].dropna().unique().tolist(), key=str) for name in chosen}

    def _likeliest(self, rows: pd.DataFrame) -> list[str]:
        """Text first, then what has the fewest values. A key's values recur; a row number's do not."""
        identities = len(rows.drop_duplicates(self._keys))
        most_alike = int(rows.groupby(self._keys, dropna=False, observed=True).size().max())
        likely = {}
        for name in self._others:
            count, numeric = rows[name].nunique(dropna=False), name in self._source.numeric
            recurs = count < len(rows) or identities == 1 or self._source.is_dated(name)
            numbers = numbers_among(rows[name].unique() if numeric else ())
            counts_or_shares = (numbers % 1 == 0).all() or (are_probabilities(numbers) and count <= 2 * most_alike)
            numbers_rows = numeric and not recurs and not column_key(name).endswith("id")
            numbers_rows = numbers_rows or (numeric and name in self._source.index[-1:]) or name == "Unnamed: 0"
            if count > 1 and counts_or_shares and not numbers_rows:
                likely[name] = not recurs, numeric, count
        return sorted(likely, key=likely.__getitem__)

    def advice(self, telling: Mapping[str, Sequence[object]], of_actuals: bool = False) -> str | None:
        """How to have the telling columns read."""
        if not telling:
            return None
        fixes = {name: self._fix(name, values, of_actuals) for name, values in telling.items()}
        sentences = [f"They differ in {listing(telling)}.", *filter(None, fixes.values())]
        if series := [name for name, fix in fixes.items() if fix is None]:
            named = [*self._columns.series, *series]
            what = f"{listing(series)} {'tells' if len(series) == 1 else 'tell'}"
            sentences.append(f"If {what} series apart, pass series_col={named[0] if len(named) == 1 else named!r}.")
        return " ".join(sentences)

    def _fix(self, name: str, values: Sequence[object], of_actuals: bool) -> str | None:
        """None for a column that most likely tells series apart."""
        columns, key = self._columns, column_key(name)
        dated = self._source.is_dated(name)
        if _HOUR.fullmatch(key) and columns.time and not columns.hour and not dated:
            return f"If that is the hour of the day, pass time_col={[columns.time, name]!r}."
        if of_actuals and (dated or _VINTAGE.fullmatch(key)):
            return f"If later rows revise earlier ones, pass vintage_col={name!r}."
        if _QUANTITY.fullmatch(key):
            return f"Keep the rows of one: where={ {name: values[0]}!r}."
        if of_actuals:
            return None
        if key in USUAL_NAMES["model"] or re.fullmatch(r"(model|method|algorithm)([_ ]?(name|id))?", key):
            if not forecast_one_thing(self._source, name, self._keys, columns.actual, self._window):
                return None
            found = "" if key in USUAL_NAMES["model"] else f" That needs model_col={name!r}."
            return several_models(name, [str(value) for value in values]) + found
        if dated and not columns.origin:
            return f"If that is when each forecast was made, pass origin_col={name!r}."
        if _STEP.fullmatch(key) and not (columns.step or columns.origin):
            return self._fix_for_steps(name)
        if key in USUAL_NAMES["fold"] and not columns.origin:
            return "If each fold is one forecast, pass steps='from-start'."
        numbers = numbers_among(values)
        if name in self._source.numeric and are_probabilities(numbers) and (numbers % 1 != 0).any():
            return f"If each row is a quantile, pass quantile_col={name!r}."
        if _DRAW.fullmatch(key):
            return f"If each row is a draw, pass draw_col={name!r}."
        return f"If that identifies an event, pass id_col={name!r}." if name in self._event_ids else None

    def _fix_for_steps(self, name: str) -> str:
        """Rows for one time share their actual. Where rows of one date do not, that date is their origin."""
        date, actual = self._columns.time, self._columns.actual
        fix = f"If that counts the steps ahead, pass step_col={name!r}"
        if actual is None:
            return f"{fix}. If {date!r} is when the forecasts were made, add origin_col={date!r}."
        if forecast_one_thing(self._source, name, self._keys, actual, self._window):
            return f"{fix}."
        return f"{fix} and origin_col={date!r}, as the rows of one date have different actuals."
