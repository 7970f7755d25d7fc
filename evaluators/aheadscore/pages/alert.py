"""An alert's page: what is wrong, the trend with the day that it began, and the series to blame."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aheadscore.pages.charts import Chart, Line, Span
from aheadscore.pages.over_time import series_chart
from aheadscore.pages.rendering import Assessment, Finding, Tile, render
from aheadscore.pages.states import ending_of, status_of
from aheadscore.pages.trend import Run, by_day, lead_metric, metric_line, times_of
from aheadscore.pages.view import View
from aheadscore.pages.words import built_in, clip, day_name, metric_label, sentence, statement
from aheadscore.results import Report
from aheadscore.times.times import DAY

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Evidence:
    """What the record shows of the days around an alert."""

    trend: Sequence[Run] = ()
    reports: Mapping[date, Report] = field(default_factory=dict)
    links: Mapping[str, str] = field(default_factory=dict)
    last: date | None = None
    """The last day looked at."""


class Blamed(NamedTuple):
    name: str
    charts: list[Chart]


def alert_page(alert: Json, evidence: Evidence) -> str:
    since = date.fromisoformat(alert["since"])
    views = {day: View(report) for day, report in sorted(evidence.reports.items())}
    names = list(alert["series"] or _worst(views, since))
    tiles = [Tile("First bad day", day_name(since))]
    if alert["ended"]:
        label, note = ("Closed", f"as {alert['reason']}") if alert.get("reason") else ("Good again", "")
        tiles.append(Tile(label, day_name(date.fromisoformat(alert["ended"])), note))
    if mute := alert.get("muted"):
        tiles.append(Tile("Muted until", day_name(date.fromisoformat(mute["until"])), mute["reason"]))
    if alert["series"]:
        tiles.append(Tile("Most to blame", clip(names[0], 40), ", ".join(names[1:])))
    tiles.append(Tile("Rule", alert["rule"], "all steps" if alert["bin"] == "all" else _bin_words(alert, views)))
    bad = _bad_days(alert, evidence)
    return render(
        "alert.html",
        title=f"{alert['model']} version {alert['version']}",
        status=status_of(alert),
        verdict=Assessment("neutral" if alert["ended"] else "bad", headline(alert), [Finding(statement(alert))], tiles),
        trend=list(_trend(alert, evidence.trend, bad)),
        blamed=[Blamed(clip(name), charts) for name in names if (charts := list(_series(name, views, bad)))],
        named=bool(alert["series"]),
        links=evidence.links,
    )


def headline(alert: Json) -> str:
    """The finding up to its grounds."""
    ending = f"{ending_of(alert)}: " if alert["ended"] else ""
    return ending + clip(finding_in_prose(alert).partition(": ")[0], 200)


def finding_in_prose(alert: Json) -> str:
    """The finding as a sentence begins. A metric of the user's own keeps its case."""
    first, space, rest = alert["finding"].partition(" ")
    own_name = first == alert["metric"] and not built_in(first)
    return (first if own_name else sentence(metric_label(first))) + space + rest


def _bin_words(alert: Json, views: Mapping[date, View]) -> str:
    words = next((view.lead_times[alert["bin"]] for view in views.values() if alert["bin"] in view.lead_times), None)
    return f"{alert['bin']}, {words}" if words else alert["bin"]


def _bad_days(alert: Json, evidence: Evidence) -> Span:
    """From the midnight that starts the first bad day to the one that ends the last."""
    first, last = times_of([alert["since"], alert["ended"] or evidence.last or alert["day"]]).tolist()
    label = f"since {day_name(date.fromisoformat(alert['since']))}"
    return Span(label, first, max(last + DAY * (not alert["ended"]), first + DAY), alarming=True)


def _around_days(bad: Span) -> Span:
    """A day's point stands at its midnight, so its shade starts half a day before."""
    return bad._replace(first=bad.first - DAY / 2, last=bad.last - DAY / 2)


def _trend(alert: Json, runs: Sequence[Run], bad: Span) -> Iterator[Chart]:
    """The alert's own metric, or else the usual lead. Then the rows, if there are fewer since the alert began."""
    if not runs:
        return
    spans = [_around_days(bad)]
    metrics = [run["metrics"] for run in runs]
    metric = alert["metric"] if any(alert["metric"] in each for each in metrics) else lead_metric(metrics)
    if metric:
        title = f"{sentence(metric_label(metric))} by day"
        yield by_day(title, [metric_line("", runs, metric)], spans, "Over all series and steps.")
    days, rows = times_of(run["day"] for run in runs), np.array([run["scored"] for run in runs], float)
    before, since = rows[days < bad.first], rows[days >= bad.first]
    if not metric or not len(since) or since[0] < 0.9 * before[-1:].sum():
        yield by_day("Rows scored by day", [Line("", days, rows)], spans, "A day with no point has no forecasts.")


def _worst(views: Mapping[date, View], since: date) -> list[str]:
    """For an alert that blames no series: the one with the most error on the first bad day."""
    view = next((view for day, view in views.items() if day >= since and view.rows), None)
    return _keys(view, view.worst_series.head(1)).tolist() if view else []


def _series(name: str, views: Mapping[date, View], bad: Span) -> Iterator[Chart]:
    """One series' error on each day, and its forecasts on the days that kept them."""
    errors, extracts = {}, []
    for day, view in views.items():
        own, kept = view.series[_keys(view, view.series) == name], view.own(view.report.sum_tables.extracts)
        if len(own):
            errors[day] = view.mean_loss(own)[0]
            extracts.append(kept[_keys(view, kept) == name])
    if not errors:
        return
    view, days = views[max(errors)], times_of(errors)
    if not view.events and len(rows := pd.concat(extracts)):
        chart = series_chart(view, "Forecast against actual", rows.sort_values("time"))
        shown = bad._replace(first=max(bad.first, chart.x.low), last=min(bad.last, chart.x.high))
        yield replace(chart, spans=[shown] if shown.first < shown.last else [])
    spans = [_around_days(bad._replace(last=max(min(bad.last, days[-1] + DAY), bad.first + DAY)))]
    yield by_day(f"{sentence(view.loss)} by day", [Line("", days, np.array([*errors.values()]))], spans)


def _keys(view: View, frame: pd.DataFrame) -> pd.Series:
    """Each row's series, as an alert names it."""
    if not (ids := view.report.sum_tables.id_columns):
        return pd.Series("", frame.index)
    first, *others = (frame[name].astype(str) for name in ids)
    return first.str.cat(others, sep="/") if others else first
