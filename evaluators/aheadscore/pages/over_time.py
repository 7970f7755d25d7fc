"""Charts against the calendar: error over time, the worst series, and bias over the week."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from aheadscore.kernel.sum_tables import SAMPLES
from aheadscore.metrics import SKILL
from aheadscore.pages.axes import Axis, time_axis, value_axis
from aheadscore.pages.charts import MOST_TIPS, Band, Chart, Line
from aheadscore.pages.view import MOST_SERIES, View
from aheadscore.results.lead_times import lead_time, span
from aheadscore.results.notes import SAMPLE_WORDS
from aheadscore.results.words import against, figures, moment

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def over_time(view: View) -> Chart | None:
    sum_tables = view.report.sum_tables
    sample, time, loss, rows = (sum_tables.periods[name].to_numpy() for name in ("sample", "time", "loss", "rows"))
    if len(distinct := np.unique(time)) < 2 or (view.events and not view.report.settings["columns"]["time"]):
        return None
    mean, lines = loss / rows, []
    for name, style in zip(view.samples, ("main", "second"), strict=False):
        own = sample == SAMPLES.index(name)
        lines.append(Line(SAMPLE_WORDS[name], time[own], mean[own], style))
    tips = []
    if len(front := lines[0].x) <= MOST_TIPS and len(lines) == 1:
        texts = zip(front.tolist(), figures(lines[0].y), strict=True)
        tips = [(when, f"{moment(when, sum_tables.dated)}: {text}") for when, text in texts]
    caption = "By the time of the event." if view.events else "Over all series and steps, by the time forecast."
    if sum_tables.period_width > 1:
        width = span(sum_tables.period_width) if sum_tables.dated else f"{sum_tables.period_width:,}"
        caption += f" Times are pooled by {width}."
    x = time_axis(int(distinct[0]), int(distinct[-1]), sum_tables.dated)
    y = value_axis(0, mean, shares=view.classifies)
    return Chart(view.loss.capitalize(), x, y, lines, tips=tips, caption=caption)


def against_actuals(view: View) -> list[Chart]:
    """The worst stretch of each kept series: those that clearly lose to the naive, then those with most error."""
    if view.events:
        return []
    ids, extracts = view.report.sum_tables.id_columns, view.own(view.report.sum_tables.extracts)
    worst = pd.concat([view.clear_losers.head(MOST_SERIES), view.worst_series])
    worst, kept, charts = worst[~worst.index.duplicated()], extracts[ids].to_numpy(object), []
    for key, name, words in zip(worst[ids].to_numpy(object), view.names(worst), _standing(view, worst), strict=True):
        if (own := (kept == key).all(axis=1)).any():
            chart = series_chart(view, name, extracts[own].sort_values("time"))
            charts.append(replace(chart, caption=f"{words} {chart.caption}".strip(), key=key))
    return charts


def _standing(view: View, series: pd.DataFrame) -> list[str]:
    if SKILL not in view.report.metrics:
        return [""] * len(series)
    skills = SKILL.evaluate({name: series[name].to_numpy() for name in series})[SKILL.name]
    return [f"{against(skill, view.naive)}." if np.isfinite(skill) else "" for skill in skills]


def series_chart(view: View, name: str, rows: pd.DataFrame) -> Chart:
    time, step, actual, forecast, lower, upper = (
        rows[column].to_numpy() for column in ("time", "step", "actual", "forecast", "lower", "upper")
    )
    lines = [Line("score" if view.classifies else "forecast", time, forecast), Line("actual", time, actual, "actual")]
    band = None
    if np.isfinite(lower + upper).any():
        quantiles = sorted(map(float, view.report.settings["columns"]["quantiles"]))
        low, high = 100 * quantiles[0], 100 * quantiles[-1]
        label = f"{high - low:g}% interval" if np.isclose(low + high, 100) else f"{low:g}% to {high:g}% quantile"
        band = Band(label, time, lower, upper)
    caption = ""
    if step.min() > 0:
        caption = f"Forecast {lead_time(int(step.min()), int(step.max()), view.report.settings['freq'])}."
    x = time_axis(int(time[0]), int(time[-1]), view.report.sum_tables.dated)
    y = value_axis(actual, forecast, lower, upper)
    return Chart(name, x, y, [line for line in lines if len(line.known)], band, caption=caption)


def bias_by_calendar(view: View) -> list[Chart]:
    """The mean error by hour and by weekday, on one scale, where the data has more than one of them."""
    sum_tables = view.report.sum_tables
    if sum_tables.loss == "pinball" or (view.classifies and view.report.settings["scores"] == "scores"):
        return []
    week = view.own(sum_tables.week)
    names = {"hour": [f"{hour:02}:00" for hour in range(24)], "weekday": WEEKDAYS}
    means = {}
    for key in names:
        if len(used := np.unique(keys := week[key].to_numpy())) > 1:
            means[key] = used, np.bincount(keys, week["error"])[used] / np.bincount(keys, week["rows"])[used]
    y = value_axis(0, *(mean for _, mean in means.values()))
    charts = []
    for key, (used, mean) in means.items():
        x = Axis(-0.5, len(names[key]) - 0.5, list(enumerate(names[key]))[:: 6 if key == "hour" else 1])
        tips = [(place, f"{names[key][place]}: {text}") for place, text in zip(used, figures(mean), strict=True)]
        charts.append(Chart(f"By {key}", x, y, bars=(used, mean), tips=tips))
    return charts
