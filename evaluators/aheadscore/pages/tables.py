"""The report page's tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.metrics import SKILL
from aheadscore.pages.charts import first_and_worst
from aheadscore.pages.rendering import Tone
from aheadscore.pages.view import View
from aheadscore.results.findings.finding import LEVEL_WITH
from aheadscore.results.findings.of_report import large_bias, runs
from aheadscore.results.notes import SAMPLE_WORDS
from aheadscore.results.sections import evaluate
from aheadscore.results.view import Measure
from aheadscore.results.words import error_change, figures

MOST_BINS = 12
MOST_MEASURES = 60
TABLE_WIDTH = 9
APART = ("quantiles", "symmetric", "draws", "hierarchy")
COUNT_WORDS = {
    "rows": "Rows given",
    "scored": "Scored",
    "missingActual": "Left out: no actual",
    "missingForecast": "Left out: no forecast",
    "duplicates": "Left out: exact repeats",
    "zeroActual": "Scored, with an actual of 0",
    "noScale": "Scored, with no scale",
    "crossedQuantiles": "Scored, with crossed quantiles",
}


class Standing(NamedTuple):
    """How some rows fare against the naive."""

    tone: Tone
    words: str


class Row(NamedTuple):
    name: str
    rows: float
    cells: Sequence[str]
    standing: Standing | None = None
    share: float = np.nan
    """A series' or a segment's share of the error."""
    aside: str = ""
    heads: bool = False
    key: object = None
    """What a link to these rows is made from: a bin's name, a segment's value or a series' ids."""


class Table(NamedTuple):
    columns: Sequence[Measure]
    rows: list[Row]


class Scorecard(NamedTuple):
    tables: list[Table]
    bins_left_out: int
    measures_left_out: int


def standing(skill: float, large_bias: float) -> Standing | None:
    """Less error than the naive earns no tick where the totals are far out."""
    if np.isnan(skill):
        return None
    if skill >= LEVEL_WITH and large_bias:
        return Standing("mixed", f"{runs(large_bias)}; {error_change(-skill)}")
    return Standing("good" if skill >= LEVEL_WITH else "bad" if skill <= -LEVEL_WITH else "mixed", error_change(-skill))


def standings(sums: Mapping[str, Array]) -> list[Standing | None]:
    """For each entry of some sums."""
    if not all(term in sums for term in SKILL.terms):
        return [None] * len(sums["rows"])
    found = map(standing, SKILL.evaluate(sums)[SKILL.name], large_bias(sums))
    flawless = Standing("bad", "it makes no error")
    return [one or (flawless if error > 0 else None) for one, error in zip(found, sums["pairedAbsError"], strict=True)]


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

    measures = sorted(view.measures, key=lambda one: _place(view, one))[:MOST_MEASURES]
    tables: list[Table] = []
    for columns in _groups(measures):
        cells = [figures((one.of(side)[i] for _, side, i in entries), one.metric.unit) for one in columns]
        compared = any(one.metric is SKILL for one in columns)
        rows = [
            Row(
                name,
                side.sums["rows"][i],
                own,
                standings({term: sums[[i]] for term, sums in side.sums.items()})[0] if compared else None,
                aside=view.lead_times.get(name, "") if not tables else "",
                heads=side.names == ["all"],
                key=name,
            )
            for (name, side, i), *own in zip(entries, *cells, strict=True)
        ]
        tables.append(Table(columns, rows))
    return Scorecard(tables if entries else [], left_out, len(view.measures) - len(measures))


def side_by_side(views: Mapping[str, View]) -> Table:
    """A row for each of some reports, by the leading measures that all of them have."""
    first, *others = views.values()
    columns = [one for one in first.headline if all(one in view.measures for view in others)]
    sides = [view.side("all") for view in views.values()]
    cells = [figures((one.of(side)[0] for side in sides), one.metric.unit) for one in columns]
    rows, against = [view.rows for view in views.values()], [standings(side.sums)[0] for side in sides]
    return table_of(columns, cells, views, views, rows, against, [np.nan] * len(views))


def _place(view: View, measure: Measure) -> tuple[bool, bool]:
    """The intervals come last, and of many, the best known first."""
    interval = measure.metric.interval
    return interval is not None, interval is not None and all(one.metric.interval != interval for one in view.coverages)


def _groups(measures: Sequence[Measure]) -> Iterator[Sequence[Measure]]:
    """Built-in metrics of the point forecast, then the others, then the intervals, unless all fit in one table."""

    def kind(measure: Measure) -> int:
        metric = measure.metric
        return 2 if metric.interval else int(not metric.built_in or metric.needs in APART)

    kinds = [[one for one in measures if kind(one) == number] for number in range(3)]
    if len(kinds[1]) + len(kinds[2]) <= TABLE_WIDTH:
        kinds = [kinds[0], kinds[1] + kinds[2]]
    for group in [measures] if len(measures) <= TABLE_WIDTH + 2 else kinds:
        width = TABLE_WIDTH + 2 if len(group) <= TABLE_WIDTH + 2 else TABLE_WIDTH
        yield from (group[start : start + width] for start in range(0, len(group), width))


def series_table(view: View, series: pd.DataFrame) -> Table | None:
    """Some series of several, if there is any error to share among them."""
    shared = len(view.series) > 1 and 0 < view.total(view.report.sum_tables.loss) < np.inf
    return listed_series(view, series) if shared and len(series) else None


def listed_series(view: View, series: pd.DataFrame) -> Table:
    """Each one's share of the error, and its leading metrics."""
    report, loss = view.report, view.report.sum_tables.loss
    total = view.total(loss) or np.nan
    sums = {name: series[name].to_numpy() for name in series.columns if name not in report.sum_tables.id_columns}
    values = evaluate(report.metrics, sums, report.settings["scores"])
    columns = [one for one in view.headline if one.metric.name in values and one.metric is not SKILL]
    columns = [one for one in columns if np.isfinite(values[one.metric.name][one.name]).any()]
    cells = [figures(values[one.metric.name][one.name], one.metric.unit) for one in columns]
    ids = series[report.sum_tables.id_columns].to_numpy(object)
    return table_of(columns, cells, ids, view.names(series), sums["rows"], standings(sums), sums[loss] / total)


def table_of(columns: Sequence[Measure], cells: Sequence[Sequence[str]], *parts: Iterable[Any]) -> Table:
    """From each column's cells, and the rows' keys, names, counts, standings and shares."""
    entries = zip(*parts, *cells, strict=True)
    return Table(
        columns, [Row(name, rows, own, against, share, key=key) for key, name, rows, against, share, *own in entries]
    )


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
        return ", ".join(f"[{_setting(item)}]" if isinstance(item, list) else str(item) for item in value)
    return "" if value is None else str(value)
