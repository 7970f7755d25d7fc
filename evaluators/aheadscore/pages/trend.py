"""A version's days as a chart, for the fleet's page and an alert's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from aheadscore.blocks import Array
from aheadscore.metrics import Metric
from aheadscore.pages.axes import time_axis, value_axis
from aheadscore.pages.charts import MOST_TIPS, Chart, Line, Span
from aheadscore.pages.words import as_datetime, built_in, day_name, figure, figures, metric_label
from aheadscore.results.step_curve import lead_order
from aheadscore.times.times import DAY

MOST_IN_WORDS = 5
COUNTS = ("rows", "missingForecast")
"""A run holds these beside its metrics."""

Run = Mapping[str, Any]
"""A day's `day`, `status`, `scored` rows and `metrics`."""


def times_of(days: Iterable[str | date]) -> Array:
    return np.array(list(days), "M8[us]").astype(np.int64)


def lead_metric(by_day: Iterable[Mapping[str, float]]) -> str | None:
    """The one to follow: that with a value on the most days, and of those the usual lead."""
    days = Counter(name for metrics in by_day for name in metrics if name not in COUNTS)
    return max([*_known(days), *days], key=days.__getitem__, default=None)


def accuracy_words(metrics: Mapping[str, float]) -> str:
    """A day's leading values, in a few words."""
    known = _known(metrics)
    names = [name for name, metric in known.items() if metric.headline and metric.intermittent is None]
    shown = (names or [*known] or [name for name in metrics if name not in COUNTS])[:MOST_IN_WORDS]
    return ", ".join(f"{metric_label(name)} {figure(metrics[name])}" for name in shown)


def _known(names: Iterable[str]) -> dict[str, Metric]:
    """The built-in metrics among some names, the lead first."""
    return {metric.name: metric for metric in sorted(filter(None, map(built_in, sorted(names))), key=lead_order)}


def metric_line(label: str, runs: Sequence[Run], metric: str, style: str = "main") -> Line:
    values = np.array([run["metrics"].get(metric) for run in runs], float)
    return Line(label, times_of(run["day"] for run in runs), values, style)


def by_day(title: str, lines: Sequence[Line], spans: Sequence[Span] = (), caption: str = "") -> Chart:
    """Lines with a point a day, on an axis that also holds the spans."""
    tips: dict[float, str] = {}
    for line in lines:
        for day, text in zip(line.x.tolist(), figures(line.y), strict=True):
            tips[day] = f"{tips.get(day, day_name(as_datetime(day)))}\n{line.label or title}: {text}"
    first = min([min(tips) - DAY // 2, *(span.first for span in spans)])
    last = max([max(tips) + DAY // 2, *(span.last for span in spans)])
    x, y = time_axis(int(first), int(last), dated=True, finest="D"), value_axis(0, *(line.y for line in lines))
    said = sorted(tips.items()) if len(tips) <= MOST_TIPS else []
    return Chart(title, x, y, lines, spans=spans, tips=said, caption=caption)
