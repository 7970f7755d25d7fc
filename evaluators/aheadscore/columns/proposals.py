"""The answers to a doubt about columns, likeliest first. Loose likeness of names, and values, count only here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.columns.header import Header, are_probabilities, match
from aheadscore.columns.parts import Columns
from aheadscore.errors import Answer, InputError
from aheadscore.read.base import SAMPLE_ROWS, Kind, Source

LIKE = {
    "actual": r"actual|\bact\b|\bobs|\btru(e|th)|\breal|label|outcome|result|measured|\btest\b|outturn|\bsales|\bsold",
    "forecast": r"pred|f(ore)?ca?st|\bfc\b|hat\b|prob|score|projec|estimat|expect|\bplan|\bvalue$|\bpoint\b",
    "period": r"\b(year|quarter|month|week|day|season)( (number|no|id))?$(?<!last year)(?<!last week)|timestamp$",
    "probability": r"prob|score",
    "error": r"\berr|err\b|resid|diff|\b(r?mse|mae|s?m?ape|bias|std?|var(iance)?|accuracy|lower|upper|min|max)\b",
    "time": r"target|valid|deliver|date|time|period|year|month|week|day|quarter|\bt\b",
    "origin": r"origin|cutoff|issue|made|creat|loaded|updat|\brun|\bbase|init|as ?of|vintage|publish|\bref|snapshot",
    "step": r"horizon|\blead( ?time)?( (days?|hours?|h|weeks?|months?))?$|ahead$|^(forecast )?steps?$|^(lag|fh)$",
    "hour": r"^(hour.*|hr|he|time( of day)?|clock)$",
    "model": r"\b(model|method|algorithm|forecaster|team)( ?(name|id))?$",
    "draw": r"^(draw|sample|sim(ulation)?|path|member|trajectory|rep|output type)( ?id)?$",
    "vintage": r"vintage|revis|version|release|publish|as ?of|updat|loaded",
    "kind": r"^(target( name| variable)?|variable|metric|measure|output type|(model )?version)$",
}
MOST_ANSWERS = 3
FAR = 5
"""A column with so many times the error of the nearest is hardly a model."""
_ROWS, _MOST_COLUMNS = 20_000, 100


def is_like(part: str, column: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column).strip().lower()
    return bool(re.search(LIKE[part], words))


def _read(source: Source, columns: Sequence[str], kind: Kind) -> pd.DataFrame:
    """Some rows as floats, or no columns if they cannot be read as they are."""
    with suppress(InputError):
        table = source.thinned((), dict.fromkeys(columns, kind), source.glance, _ROWS).to_pandas(date_as_object=False)
        dates = {
            name: pd.to_datetime(own, utc=True).dt.as_unit("s") for name, own in table.items() if own.dtype.kind == "M"
        }
        seconds = {name: own.astype("int64").where(own.notna()) for name, own in dates.items()}
        return table.assign(**seconds).astype(float)
    return pd.DataFrame()


def _numbers(header: Header, columns: Iterable[str | None]) -> pd.DataFrame:
    stored = dict.fromkeys(name for name in columns if name in header.source.columns)
    return _read(header.source, header.holding(map(str, stored), "numbers", "flags"), Kind.NUMBER)


def _miss(rows: pd.DataFrame, forecast: str, actual: str | None) -> float:
    """A column's error as a share of that of the actuals' mean. A copy of them, or a constant, is no forecast."""
    if forecast not in rows or actual not in rows or rows[forecast].nunique() < 2:
        return np.inf
    error, spread = (rows[forecast] - rows[actual]).abs().mean(), (rows[actual] - rows[actual].mean()).abs().mean()
    return error / (spread or 1) if error > 0 else np.inf


def _is_derived(name: str) -> bool:
    return is_like("error", name) or is_like("step", name) or is_like("period", name)


def for_actual(header: Header, columns: Sequence[str], forecast: str | None = None) -> list[Answer]:
    """Those that are named like an actual or, of many, that some other column forecasts better than their mean does."""
    rows = _numbers(header, [*columns[:_MOST_COLUMNS], forecast])
    plain = [name for name in columns if not _is_derived(name)] or list(columns)
    named = [name for name in plain if is_like("actual", name)]
    forecasts = [forecast] if forecast else [name for name in plain if is_like("forecast", name) and name not in named]
    others = [name for name in plain if name not in forecasts and name.lower() != "target"] or plain
    misses = {a: min((_miss(rows, f, a) for f in forecasts or plain if f != a), default=np.inf) for a in others}
    likely = named or [name for name in others if misses[name] < 1 or len(others) <= 2]
    ranked = sorted(likely, key=lambda name: misses.get(name, np.inf)) if forecasts else likely
    return [header.naming("actual", name, columns) for name in ranked[:MOST_ANSWERS]]


def for_forecast(
    header: Header, columns: Sequence[str], actual: str | None, several: bool, actuals: Source | None
) -> list[Answer]:
    """The likeliest forecasts. If `several` can be scored, the first answer names all that look like models."""
    rows = _numbers(header, [*columns[:_MOST_COLUMNS], actual])
    misses = {name: _miss(rows, name, actual) for name in columns}
    has_labels = header.options.task == "classification" or (actual is not None and 1 < len(header.labels(actual)) <= 3)

    def is_score(name: str) -> bool:
        numbers = header.some_numbers(name) if has_labels and name in header.source.columns else np.zeros(1)
        return are_probabilities(numbers) and bool((numbers % 1).any())

    def is_named_after_them(name: str) -> bool:
        """Whether it has the name of a column of the actuals, and other values."""
        if not (actuals and (theirs := match(actuals.columns, name)) and name in rows):
            return False
        return bool(rows[name].isin(_read(actuals, [theirs], Kind.NUMBER).get(theirs, ())).mean() < 0.5)

    def unlikeness(name: str) -> tuple[bool, ...]:
        if is_named_after_them(name):
            return ()
        is_far = misses[name] > FAR * min(misses.values())
        is_named = is_like("probability" if is_score(name) else "forecast", name)
        return _is_derived(name) or is_like("actual", name), not is_score(name), is_far, not is_named

    ranked = sorted(columns, key=lambda name: (unlikeness(name), misses[name]))
    best, is_classifier = ranked[0], is_score(ranked[0]) and is_like("probability", ranked[0])
    alike = [
        c
        for c in columns
        if unlikeness(c) == unlikeness(best) and misses[c] <= (1.2 if is_classifier else FAR) * misses[best]
    ]
    names: list[Any] = [*([alike] if several and len(alike) > 1 else []), *ranked[:MOST_ANSWERS]]
    task = {"task": "classification"} if is_classifier and header.options.task != "classification" else {}
    return [{"forecast_col": own, **more} for more in (task, {}) for own in names]


def for_time(header: Header, forecasts: Columns | None = None) -> list[Answer]:
    """Whole readings of a table's times: which column is the time and, for forecasts, which the origin or the step."""
    keys, needs_origin = forecasts or Columns(), forecasts is not None and forecasts.origin is None
    dates = [*filter(None, [keys.time]), *header.by_name("time"), *header.dates()]
    others = [
        c for c in header.unused() if c not in dates and not (header.source.numbered and c in header.source.index)
    ]
    steps = [keys.step] if keys.step else [c for c in header.holding(others, "numbers") if is_like("step", c)]
    counts = [c for c in header.holding(others, "numbers") if c not in steps and not (header.some_numbers(c) % 1).any()]
    periods = [c for c in counts if is_like("time", c) or is_like("origin", c) or c in header.source.index]
    columns = list(dict.fromkeys([*dates, *periods] or counts))
    rows = _read(header.source, [*columns, *steps], Kind.TIME).reindex(columns=[*columns, *steps])
    columns.sort(
        key=lambda c: (is_like("origin", c), c not in dates, is_like("hour", c), -np.nan_to_num(rows[c].mean()))
    )
    hours = [c for c in [*columns, *others] if is_like("hour", c) and header.source.holds(c) != "dates"]
    step = {} if keys.step or not steps else {"step_col": steps[0]}

    def origins_of(time: str) -> Iterator[str]:
        for name in sorted(columns, key=lambda name: not is_like("origin", name)):
            earlier, later = (rows[name] < rows[time]).sum(), (rows[name] > rows[time]).sum()
            is_before = (
                earlier > later if is_like("origin", name) or is_like("forecast", name) else earlier == len(rows) > 0
            )
            if is_before and (name in dates) == (time in dates) and (name in dates or is_like("origin", name)):
                yield name

    def as_time(time: str) -> Answer:
        named = {
            "time_col": [time, hours[0]] if hours and time in dates and time not in hours and is_a_day(time) else time
        }
        horizon = next(({"origin_col": origin} for origin in origins_of(time)), step)
        return named | horizon if needs_origin else named

    def is_a_day(time: str) -> bool:
        return bool(rows[time].isna().all() or not (rows[time] % 86_400).any())

    as_times = list(map(as_time, columns[:MOST_ANSWERS]))
    if not (steps and needs_origin and columns):
        return [*as_times, *([step] if step and not columns else [])]
    origin = max(columns, key=lambda name: is_like("origin", name))
    as_origin = {"origin_col": origin, **step}
    # The first of some origins has every step, and the first of some times has only one.
    starts_wide = len(columns) == 1 and rows[steps[0]][rows[origin] == rows[origin].min()].nunique() > 1
    is_origin = starts_wide or is_like("origin", columns[0])
    return [as_origin, *as_times] if is_origin else [as_times[0], as_origin, *as_times[1:]]


def for_event_id(labels: Source, of_events: Sequence[str], of_labels: Sequence[str]) -> list[Answer]:
    """The columns of both tables that have another value in each row of the labels."""
    shared = [name for name in of_labels if match(of_events, name) and not (labels.numbered and name in labels.index)]
    cells = {name: labels.first_cells(name)[:SAMPLE_ROWS] for name in shared}
    ids = (
        name for name, own in cells.items() if not pa.types.is_floating(own.type) and len(own.unique()) == len(own) > 1
    )
    return [{"id_col": name} for name in ids]
