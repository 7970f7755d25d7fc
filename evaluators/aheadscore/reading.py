"""How a call reads its tables, for a person to check: each column with a value and its part, and one worked row."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aheadscore.columns import Columns
from aheadscore.engines import Job
from aheadscore.errors import plural
from aheadscore.kernel.scoring import scored_rows
from aheadscore.read.base import Source
from aheadscore.scrubbing import HIDDEN, SECRET_NAME
from aheadscore.table.rows import Batch
from aheadscore.table.settings import Settings

MOST_SHOWN = 30
LONGEST_VALUE = 26
_PARTS = ("time", "hour", "origin", "step", "fold", "id", "sample", "actual", "vintage", "model")


@dataclass(frozen=True)
class Reading:
    columns: list[str]
    task: str
    row: str | None
    """None if no row can be scored."""
    notes: list[str]

    @property
    def text(self) -> str:
        return "\n".join([*self.columns, self.task, self.row or "No forecast meets an actual yet."])


def reading_of(job: Job) -> Reading:
    # A day's actuals may be still to come, and its rows may be of several versions.
    row = "" if job.input.by_day else next(filter(None, job.map(_worked_row)), None)
    settings, sources = job.settings, job.input.sources
    parts: list[dict[str, str]] = [{} for _ in sources]
    for roles in filter(None, (*settings.models, settings.actuals)):
        parts[roles.source] |= dict(_parts(roles, settings))
    lines = [line for source, own in zip(sources, parts, strict=True) for line in column_lines(source, own)]
    spacing = "" if settings.events or settings.grid.freq is None else f", with freq={settings.grid.freq!r}"
    return Reading(lines, f"The task is {settings.task}{spacing}.", row, settings.notes)


def _parts(roles: Columns, settings: Settings) -> Iterator[tuple[str, str]]:
    """Stored columns with their parts. A later one stands in for an earlier."""
    options = settings.options
    yield from ((name, "ignored") for name in options.ignore_cols or ())
    yield from ((name, "keeps rows") for name in options.where or ())
    uses = dict.fromkeys(options.by or (), "segment") | {options.weight_col: "weight", options.baseline_col: "baseline"}
    yield from ((spelled, uses.get(name, "read by a metric")) for name, spelled in roles.own.items())
    yield from ((name, "series") for name in roles.series)
    yield from ((name, part) for part in _PARTS if (name := getattr(roles, part)))
    yield from ((name, f"time: {unit}") for unit, name in roles.calendar.items())
    yield from ((name, f"quantile {level:g}") for level, name in roles.quantiles.items())
    yield from ((name, "draws") for name in (roles.draws, *roles.draw_columns) if name)
    rare = {roles.origin_clock: "origin", roles.actual_at_origin: "actual", roles.forecast: "forecast"}
    if roles.in_rows:
        rare |= {roles.in_rows.value: "forecast", roles.in_rows.label: "draw" if roles.draws else "quantile's level"}
    yield from ((name, part) for name, part in rare.items() if name)
    for step, columns in roles.in_columns.steps.items() if roles.in_columns else ():
        yield from ((name, f"forecast, step {step}") for name in columns.values())


def column_lines(source: Source, parts: Mapping[str, str], otherwise: str = "not used") -> Iterator[str]:
    """A table's name, and a line for each column. Of very many, those that are not used are only counted."""
    columns = [name for name in source.columns if name in parts or not (source.numbered and name in source.index)]
    shown = set(sorted(columns, key=lambda name: name not in parts)[:MOST_SHOWN])
    cells = [(name, _example(source, name), parts.get(name, otherwise)) for name in columns if name in shown]
    widths = [max(len(row[place]) for row in cells) for place in range(2)]
    yield f"  {source.name}"
    yield from (f"    {name:{widths[0]}}  {value:{widths[1]}}  {part}".rstrip() for name, value, part in cells)
    if len(columns) > len(cells):
        yield f"    and {plural(len(columns) - len(cells), 'more column')}"


def _example(source: Source, column: str) -> str:
    if re.search(SECRET_NAME, column):
        return HIDDEN
    values: Sequence[object] = source.examples(column)[:1].to_pylist() if source.holds_cells(column) else ["[...]"]
    text = " ".join(str(values[0]).removesuffix(" 00:00:00").split()) if values else "(empty)"
    return text if len(text) <= LONGEST_VALUE else f"{text[: LONGEST_VALUE - 3]}..."


def _worked_row(batch: Batch, settings: Settings) -> str | None:
    rows, _ = scored_rows(batch, settings)
    model = rows.models[0]
    forecast = next(iter(model.quantiles.values())) if model.point is None else model.point
    assert rows.actual is not None and rows.step is not None
    if not len(scored := np.flatnonzero(~np.isnan(forecast - rows.actual))):
        return None
    row = int(scored[0])
    ids = "/".join(str(column[rows.series[row]]) for column in rows.ids.columns)
    time = rows.time.text(row, settings.zone).removesuffix(" 00:00")
    what = [*([repr(ids)] if ids else []), time if rows.roles.time or rows.roles.origin else f"row {time}"]
    ahead = f", {plural(int(rows.step[row]), 'step')} ahead" if rows.step[row] else ""
    values = f"forecast {forecast[row]:.8g}, actual {rows.actual[row]:.8g}"
    return f"So the first scored row is for {' at '.join(what)}{ahead}: {values}."
