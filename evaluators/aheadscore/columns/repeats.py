"""Rows that share a series, a time and a step, and the unread columns that tell them apart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from aheadscore.columns.header import are_probabilities, numbers_among
from aheadscore.columns.parts import Columns
from aheadscore.columns.proposals import is_like
from aheadscore.columns.rules import USUAL_NAMES
from aheadscore.errors import Answer
from aheadscore.read.base import Kind, Source, Window, column_key

MOST_TELLING = 5
MOST_EXAMINED = 200


class SharedRows:
    """A sample of a table's rows that share their `keys`, with the `others`: columns that scoring does not read."""

    def __init__(
        self, source: Source, roles: Columns, keys: Sequence[str], others: Sequence[str], window: Window | None
    ) -> None:
        self._source, self._roles, self._keys, self._others = source, roles, list(keys), list(others[:MOST_EXAMINED])
        read = {name: kind for name, kind in roles.wanted(source, source.options).items() if kind is not Kind.DRAWS}
        wanted = dict.fromkeys([*keys, *self._others], Kind.ID) | read
        by_step = roles.time and roles.origin in keys and not (roles.hour or roles.calendar or roles.origin_clock)
        alike = [key for key in keys if key != roles.origin or not by_step]
        rows = source.thinned(alike, wanted, window).to_pandas(date_as_object=False)
        if by_step:
            rows[roles.origin] = _steps(rows[roles.origin], rows[roles.time])
        self.rows = rows[rows.duplicated(self._keys, keep=False)] if keys else rows
        self.forecasts = [name for name in read if name not in (*keys, roles.actual, roles.vintage, roles.label)]

    def clashes(self, more: Sequence[str], values: Sequence[str]) -> int:
        """How many rows differ in their `values` from another with the same keys and more. With no values, any do."""
        keys = [*self._keys, *more]
        rows = self.rows.drop_duplicates([*keys, *values]) if values else self.rows
        return int(rows.duplicated(keys).sum()) if keys else len(rows) - 1

    def are_of_one_thing(self, column: str) -> bool:
        """Whether rows that differ in a column forecast one thing: they share their keys, and their actual."""
        rows, actual = self.rows.drop_duplicates([*self._keys, column]), self._roles.actual
        if not self._keys:
            return True
        if actual and (known := rows.dropna(subset=actual)).duplicated(self._keys).any():
            return bool(known.duplicated([*self._keys, actual]).any())
        return bool(rows.duplicated(self._keys).any())

    def telling(self, values: Sequence[str], keys_only: bool = False) -> list[str]:
        """The fewest columns that tell the clashing rows apart, as far as any do.

        With `keys_only`, they must tell all apart, and have no more values than there are rows that share their keys.
        """
        chosen: list[str] = []
        left = self.clashes(chosen, values) if self._keys else 0
        for name in self._likeliest(keys_only) if left else ():
            if left and (fewer := self.clashes([*chosen, name], values)) < left:
                chosen, left = [*chosen, name], fewer
        for name in reversed(chosen.copy()):
            if self.clashes(rest := [other for other in chosen if other != name], values) == left:
                chosen = rest
        return [] if len(chosen) > MOST_TELLING or (keys_only and left) else chosen

    def _likeliest(self, keys_only: bool) -> list[str]:
        """Text first, then what has the fewest values. A measurement or a row's number tells nothing."""
        sizes, likely = self.rows.groupby(self._keys, dropna=False, observed=True).size(), {}
        for name in self._others:
            distinct, is_number = self.rows[name].unique(), self._source.holds(name) == "numbers"
            numbers = numbers_among(distinct if is_number else ())
            recurs = len(distinct) < len(self.rows) or len(sizes) == 1 or self._source.holds(name) == "dates"
            measures = (numbers % 1).any() and not (are_probabilities(numbers) and len(distinct) <= 2 * sizes.max())
            numbers_rows = is_number and (
                name in self._source.index[-1:] or not (recurs or column_key(name).endswith("id"))
            )
            measures |= is_number and not column_key(name).endswith("id") and len(distinct) > 2 * sizes.max()
            if len(distinct) > 1 and not (measures or numbers_rows or (keys_only and len(distinct) > sizes.max())):
                likely[name] = not recurs, is_number and not is_like("step", name), len(distinct)
        return sorted(likely, key=likely.__getitem__)

    def answers(self, telling: Sequence[str], of_actuals: bool = False) -> list[Answer]:
        """Each telling column in its likeliest part, then in its next, and last all of them as series."""
        if kinds := [
            name for name in telling if is_like("kind", name) and not (of_actuals and is_like("vintage", name))
        ]:
            rows = self.rows[kinds].astype(str)
            are_quantiles = rows.eq("quantile").any(axis=1)  # among a hub's types of output
            kept = (rows[are_quantiles] if are_quantiles.any() else rows).value_counts(sort=False).sort_index().idxmax()
            where = {**(self._source.options.where or {}), **dict(zip(kinds, kept, strict=True))}
            return [{"where": where}, self._together({name: {} for name in telling})]
        parts = {name: self._parts(name, of_actuals) for name in telling}
        return [
            self._together({name: own[min(turn, len(own) - 1)] for name, own in parts.items()}) for turn in range(3)
        ]

    def _together(self, answers: Mapping[str, Answer]) -> Answer:
        """One answer of several. A column with no other part tells series apart."""
        found: Answer = {}
        for name, answer in answers.items():
            if answer and found.keys().isdisjoint(answer):
                found |= answer
            else:
                found["series_col"] = [*found.get("series_col", self._roles.series), name]
        return found

    def _parts(self, name: str, of_actuals: bool) -> list[Answer]:
        """The parts that a column may play. The last is an empty answer, for that of a series."""
        roles, values, dated = self._roles, self.rows[name].dropna(), self._source.holds(name) == "dates"
        numbers, date = numbers_among(values.unique()), roles.time or ""
        has_horizon, is_own = roles.origin or roles.step, len(values) == values.nunique()
        as_time: list[Answer] = [{"time_col": date, "origin_col": name}, {"time_col": name, "origin_col": date}]
        as_step: list[Answer] = [{"step_col": name}, {"step_col": name, "origin_col": date}]
        if is_like("hour", name) and date and not (roles.hour or dated):
            return [{"time_col": [date, *roles.calendar.values(), name]}, {}]
        if of_actuals and (dated or is_like("vintage", name)):
            return [{"vintage_col": name}, {}]
        if of_actuals:
            return [{}]
        if is_like("model", name) and self.are_of_one_thing(name):
            return [{"model_col": name}, {}]
        one_actual = roles.actual is not None and not self.clashes((), [roles.actual])
        if dated and not roles.origin:
            return [*as_time, {}]
        if is_like("step", name) and not has_horizon:
            return [*as_step, {}]
        if column_key(name) in USUAL_NAMES["fold"] and not has_horizon:
            return [{"steps": "from-start"}, {}]
        if len(numbers) and are_probabilities(numbers) and (numbers % 1).any():
            return [{"quantile_col": name}, {}]
        if is_like("draw", name):
            return [{"draw_col": name}, {}]
        if (
            one_actual
            and not has_horizon
            and len(numbers)
            and numbers.min() in (0, 1)
            and not column_key(name).endswith("id")
        ):
            return [*as_step, {}]
        if is_own and self._source.options.task == "classification" and not has_horizon:
            return [{"id_col": name}, {}]
        return [{}]


def _steps(origins: pd.Series, times: pd.Series) -> pd.Series:
    """Each row's step, by the least gap between times. Forecasts that were issued minutes apart then share one."""
    if (origins.dtype.kind == "M") != (times.dtype.kind == "M") or origins.isna().all():
        return origins
    if times.dtype.kind == "M":
        origins, times = (pd.to_datetime(own, utc=True) for own in (origins, times))
    leads, gap = times - origins, times.drop_duplicates().sort_values().diff().min()
    return np.ceil(leads / (leads.abs().max() if pd.isna(gap) else gap))
