"""The report page."""

from __future__ import annotations

import re
from typing import Any

from aheadscore.errors import plural
from aheadscore.pages import over_time, slices, tables
from aheadscore.pages.classes import class_charts
from aheadscore.pages.horizon import by_step
from aheadscore.pages.rendering import render
from aheadscore.pages.spread import spread_charts
from aheadscore.pages.view import MOST_SERIES, View
from aheadscore.results import Report
from aheadscore.results.chosen import what_was_chosen
from aheadscore.results.words import moment
from aheadscore.times.times import DAY

PLAIN_NAME = re.compile(r"[\W_]*(y?_?(hat|pred\w*)|forecasts?|mean|median|value|score|prob\w*|[pq]?[\d.,]+)", re.I)


def report_page(report: Report, title: str | None) -> str:
    return render("report.html", title=title or _title(report), links=None, **report_parts(View(report)))


def report_parts(view: View) -> dict[str, Any]:
    """All that the template shows under the title."""
    report = view.report
    return dict(  # noqa: C408
        scope=_scope(view),
        view=view,
        verdict=report.assessment,
        scorecard=tables.scorecard(view),
        segments=slices.segments(view),
        levels=slices.levels(view),
        spread=spread_charts(view),
        by_step=by_step(view),
        chosen=what_was_chosen(report.settings, report.counts),
        class_charts=class_charts(view),
        over_time=over_time.over_time(view),
        against_actuals=over_time.against_actuals(view),
        bias=over_time.bias_by_calendar(view),
        worst_series=tables.series_table(view, view.worst_series),
        losing_series=tables.series_table(view, view.clear_losers.head(MOST_SERIES)),
        counts=tables.counts(view),
        settings=tables.settings(view),
    )


def _title(report: Report) -> str:
    """The model's name, unless its column is called what any forecast might be."""
    column = report.settings["columns"]["forecast"]
    if column and not PLAIN_NAME.fullmatch(column):
        return f"Accuracy of {column}"
    return "Classifier accuracy" if report.settings["task"] == "classification" else "Forecast accuracy"


def _scope(view: View) -> list[str]:
    """What the verdict covers."""
    if not view.rows:
        return []
    ahead = [f"up to {view.distance(view.horizon)} ahead"] if view.horizon else []
    series = [f"{len(view.series):,} series"] if view.report.series_columns else []
    timed = view.report.settings["columns"]["time"] or view.report.sum_tables.dated
    dates = [_dates(view)] if timed and len(view.own(view.report.sum_tables.periods)) else []  # no weight, no period
    return [*series, plural(view.rows, "event" if view.events else "row"), *dates, *ahead]


def _dates(view: View) -> str:
    sum_tables = view.report.sum_tables
    times, grain = view.own(sum_tables.periods)["time"], DAY if sum_tables.dated else 1
    ends = dict.fromkeys(moment(int(time) // grain * grain, sum_tables.dated) for time in (times.min(), times.max()))
    return "about " * (sum_tables.period_width > grain) + " to ".join(ends)
