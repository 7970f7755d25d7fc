"""The fleet page: every deployed model after a daily job, those that need attention first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import plural
from aheadscore.pages.axes import time_axis, value_axis
from aheadscore.pages.charts import Chart, Line, Span
from aheadscore.pages.rendering import TEMPLATES, Tile, Tone, render
from aheadscore.pages.view import LEADS
from aheadscore.pages.words import as_datetime, clip, day_name, figure, figures, metric_label, sentence
from aheadscore.prepare.times import DAY

BUDGET = 950_000
"""Bytes for the models, so that the page stays under 1 MB."""
MOST_CARDS = 100
STYLES = ("main", "second", "naive")
STATUSES: dict[str, Tone] = {
    "Failed": "bad",
    "Alert": "bad",
    "Not configured": "mixed",
    "Waiting for actuals": "neutral",
    "Nothing due": "neutral",
    "Scored": "good",
}

Run = Mapping[str, Any]


@dataclass(frozen=True)
class Model:
    """A daily job's result for one model. One that failed or is not configured has little more than a name."""

    model: str
    failure: str | None = None
    configured: bool = True
    url: str | None = None
    experiment_url: str | None = None
    versions: Sequence[Mapping[str, Any]] = ()
    runs: Sequence[Run] = ()
    trend: Sequence[Run] = ()
    alerts: Sequence[Mapping[str, Any]] = ()
    verdicts: Sequence[Mapping[str, Any]] = ()
    notes: Sequence[str] = ()

    @property
    def status(self) -> str:
        if self.failure is not None or not self.configured:
            return "Failed" if self.configured else "Not configured"
        if self.alerts:
            return "Alert"
        if not self.runs:
            return "Nothing due"
        return "Scored" if any(run["scored"] for run in self.runs) else "Waiting for actuals"

    @property
    def metric(self) -> str | None:
        """The one to follow: that with a value on the most days, and of those the usual lead."""
        days = Counter(name for run in self.trend for name in run["metrics"])
        return max([*(name for name in LEADS if name in days), *days], key=days.__getitem__, default=None)

    def by_version(self) -> dict[str, list[Run]]:
        """The trend of each version that has one: the deployed versions first, then the latest of the others."""
        found: dict[str, list[Run]] = {version["version"]: [] for version in self.versions}
        for run in reversed(self.trend):
            found.setdefault(run["version"], []).append(run)
        return {version: runs[::-1] for version, runs in found.items() if runs}

    def latest(self) -> str:
        """The first version's last value, in a few words."""
        metric, runs = self.metric, next(iter(self.by_version().values()), [])
        run = next((run for run in reversed(runs) if metric in run["metrics"]), None)
        return (
            f"{clip(metric_label(metric))} {figure(run['metrics'][metric])} on {run['day']}" if run and metric else ""
        )

    def chart(self) -> Chart | None:
        if (metric := self.metric) is None:
            return None
        lines, tips = [], dict[int, str]()
        for (version, runs), style in zip(self.by_version().items(), STYLES, strict=False):
            days = _times(runs)
            values = np.array([run["metrics"].get(metric) for run in runs], float)
            lines.append(Line(f"version {clip(version, 12)}", days, values, style))
            for day, run, text in zip(days.tolist(), runs, figures(values), strict=True):
                said = tips.get(day, day_name(as_datetime(day)))
                tips[day] = f"{said}\n{lines[-1].label}: {text}, {run['status']}"
        x = time_axis(min(tips) - DAY // 2, max(tips) + DAY // 2, dated=True, finest="D")
        y = value_axis(0, *(line.y for line in lines))
        waiting = [day for day in _times(self.provisional()).tolist() if day in tips]
        spans = [Span("", day - DAY / 2, day + DAY / 2) for day in waiting]
        title, caption = f"{sentence(metric_label(metric))} by day", "Shaded days are provisional." * bool(spans)
        return Chart(title, x, y, lines, spans=spans, tips=sorted(tips.items()), caption=caption)

    def provisional(self) -> list[Run]:
        """A run for each day that still waits for actuals."""
        return list({run["day"]: run for run in self.trend if run["status"] == "provisional"}.values())

    def changes(self) -> Iterator[str]:
        """When versions began to be scored, and when their aliases moved."""
        first_day = self.trend[0]["day"] if self.trend else None
        for version, runs in self.by_version().items():
            if runs[0]["day"] != first_day:
                yield f"Version {version} first scored on {runs[0]['day']}."
            for before, run in pairwise(runs):
                if set(before["aliases"]) != set(run["aliases"]):
                    yield f"Version {version} scored as {', '.join(run['aliases']) or 'undeployed'} from {run['day']}."
            if all(version != deployed["version"] for deployed in self.versions):
                yield f"Version {version} is no longer deployed; last scored on {runs[-1]['day']}."


def fleet_page(summary: Mapping[str, Any]) -> str:
    """The page of a daily job's summary."""
    known = Model.__dataclass_fields__
    models = [
        *(Model(**{key: value for key, value in result.items() if key in known}) for result in summary["models"]),
        *(Model(name, failure=message) for name, message in summary["failures"].items()),
        *(Model(name, configured=False) for name in summary["unconfigured"]),
    ]
    order = list(STATUSES)
    models.sort(key=lambda model: (order.index(model.status), model.model))
    counts = Counter(model.status for model in models)
    cards, rows = _fit(models)
    tone, headline = _headline(counts)
    return render(
        "fleet.html",
        title=day_name(date.fromisoformat(summary["day"])),
        timezone=summary["timezone"],
        tone=tone,
        headline=headline,
        tiles=[Tile(status, f"{counts[status]:,}") for status in STATUSES if counts[status] or status in order[:2]],
        total=len(models),
        cards=cards,
        rows=rows,
        left_out=Counter(model.status for model in models[len(cards) + len(rows) :]),
    )


def _times(runs: Sequence[Run]) -> Array:
    return np.array([run["day"] for run in runs], "M8[us]").astype(np.int64)


def _headline(counts: Counter[str]) -> tuple[Tone, str]:
    total = plural(counts.total(), "model")
    if troubled := counts["Failed"] + counts["Alert"]:
        return "bad", f"{troubled:,} of {total} need{'s' * (troubled == 1)} attention"
    if unwatched := counts["Not configured"]:
        return "mixed", f"No alerts, but {unwatched:,} of {total} {'is' if unwatched == 1 else 'are'} not scored"
    if counts["Scored"]:
        return "good", f"{counts['Scored']:,} of {total} scored, with no alerts"
    return "neutral", "Nothing was scored"


def _fit(models: Sequence[Model]) -> tuple[list[str], list[str]]:
    """A table row for as many models as fit, and in the room that is left a card in place of the first rows."""
    macros: Any = TEMPLATES.get_template("models.html").module
    rows = [macros.row(model, STATUSES[model.status]) for model in models]
    sizes = [len(row.encode()) for row in rows]
    listed = sum(size <= BUDGET for size in accumulate(sizes))
    spare, cards = BUDGET - sum(sizes), []
    for model, size in zip(models[:MOST_CARDS], sizes, strict=False):
        card = macros.card(model, STATUSES[model.status])
        spare -= len(card.encode()) - size
        if spare < 0:
            break
        cards.append(card)
    return cards, rows[len(cards) : listed]
