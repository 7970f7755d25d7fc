"""The report page's tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aheadscore.pages.charts import first_and_worst
from aheadscore.pages.view import Measure, View
from aheadscore.pages.words import figures
from aheadscore.results.notes import SAMPLE_WORDS
from aheadscore.results.report_text import headline_metrics
from aheadscore.results.sections import evaluate

MOST_BINS = 12
MOST_MEASURES = 60
TABLE_WIDTH = 9
COUNT_WORDS = {
    "rows": "Rows given",
    "scored": "Scored",
    "missingActual": "Waiting for an actual",
    "missingForecast": "Left out: no forecast",
    "duplicates": "Left out: exact repeats",
    "zeroActual": "Scored, with an actual of 0",
    "noScale": "Scored, with no scale",
    "crossedQuantiles": "Scored, with crossed quantiles",
}


class Row(NamedTuple):
    name: str
    rows: float
    cells: Sequence[str]
    bar: float = np.nan
    """The skill of a scorecard's row, or a series' share of the error."""
    heads: bool = False


class Table(NamedTuple):
    columns: Sequence[Measure]
    rows: list[Row]


class Scorecard(NamedTuple):
    tables: list[Table]
    bins_left_out: int
    measures_left_out: int


def scorecard(view: View) -> Scorecard:
    """All rows and each bin, by every measure, in tables narrow enough to print."""
    entries, left_out = [], 0
    for sample in view.samples:
        whole, bins = view.report.side("all", sample), view.report.side("bin", sample)
        scored = np.flatnonzero(bins.sums["rows"])
        loss = bins.sums[view.report.sum_tables.loss][scored] / bins.sums["rows"][scored]
        shown = scored[first_and_worst(loss, MOST_BINS)]
        entries += [(SAMPLE_WORDS[sample].capitalize(), whole, 0), *((bins.names[i], bins, i) for i in shown)]
        left_out += len(scored) - len(shown)

    measures = sorted(view.measures, key=lambda one: one.metric.needs == "quantiles")[:MOST_MEASURES]
    tables = []
    for columns in _groups(measures):
        cells = [figures((one.of(side)[i] for _, side, i in entries), one.metric.unit) for one in columns]
        skill = next((one for one in columns if one.metric.name == "skill"), None)
        rows = [
            Row(name, side.sums["rows"][i], own, skill.of(side)[i] if skill else np.nan, side.names == ["all"])
            for (name, side, i), *own in zip(entries, *cells, strict=True)
        ]
        tables.append(Table(columns, rows))
    return Scorecard(tables if entries else [], left_out, len(view.measures) - len(measures))


def _groups(measures: Sequence[Measure]) -> Iterator[Sequence[Measure]]:
    """Built-in metrics of the point forecast, then the others, unless all fit in one table."""
    first = [one for one in measures if one.metric.needs not in (None, "quantiles")]
    others = [one for one in measures if one not in first]
    for group in [measures] if len(measures) <= TABLE_WIDTH + 1 else [first, others]:
        width = TABLE_WIDTH + (len(group) == TABLE_WIDTH + 1)
        yield from (group[start : start + width] for start in range(0, len(group), width))


def worst_series(view: View) -> Table | None:
    """The series with the most error, and each one's share of it."""
    report, worst = view.report, view.worst_series
    if len(view.series) < 2 or not 0 < (total := view.total(report.sum_tables.loss)) < np.inf:
        return None
    sums = {name: worst[name].to_numpy() for name in worst.columns if name not in report.sum_tables.id_columns}
    values = evaluate(report.metrics, sums, report.settings["scores"])
    shown = set(headline_metrics(report)) & set(values)
    columns = [one for one in view.measures if one.metric.name in shown][:TABLE_WIDTH]
    cells = [figures(values[one.metric.name][one.name], one.metric.unit) for one in columns]
    entries = zip(view.names(worst), sums["rows"], sums[report.sum_tables.loss] / total, *cells, strict=True)
    return Table(columns, [Row(name, rows, own, share) for name, rows, share, *own in entries])


def counts(view: View) -> list[tuple[str, list[int]]]:
    """Each count that is not 0, by sample."""
    found = {name: [view.report.counts[sample][name] for sample in SAMPLE_WORDS] for name in COUNT_WORDS}
    return [(COUNT_WORDS[name], both) for name, both in found.items() if any(both) or name == "scored"]


def settings(view: View) -> dict[str, str]:
    """The options that have a value, under the names by which they are passed."""
    given = dict(view.report.settings)
    columns, actuals = given.pop("columns"), given.pop("actuals_columns")
    del given["metrics"]
    given |= {"quantile_cols" if role == "quantiles" else f"{role}_col": name for role, name in columns.items()}
    given["actuals"] = actuals
    return {name: text for name, value in given.items() if (text := _setting(value))}


def _setting(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {text}" for key, item in value.items() if (text := _setting(item)))
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)
