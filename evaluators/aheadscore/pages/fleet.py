"""The fleet page: every deployed model after a daily job, those that need attention first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import accumulate, pairwise
from typing import Any

from aheadscore.errors import plural
from aheadscore.pages.charts import STYLES, Chart, Span
from aheadscore.pages.rendering import TEMPLATES, Assessment, Tile, Tone, render
from aheadscore.pages.states import State, mute_of, state_of, status_of, still_open
from aheadscore.pages.trend import Run, by_day, lead_metric, metric_line, times_of
from aheadscore.pages.words import clip, day_name, figure, metric_label, sentence
from aheadscore.times.times import DAY

BUDGET = 950_000
"""Bytes for the models, so that the page stays under 1 MB."""
MOST_CARDS = 100
STATUSES: dict[str, Tone] = {
    "Failed": "bad",
    "Alert": "bad",
    "Not configured": "mixed",
    "Waiting for actuals": "neutral",
    "Nothing due": "neutral",
    "Not watched": "neutral",
    "Scored": "good",
}


@dataclass(frozen=True)
class Model:
    """A daily job's result for one model. One that failed or is not configured has little more than a name."""

    model: str
    failure: str | None = None
    configured: bool = True
    watched: bool = True
    """False for one that is listed only because its alerts were closed when the job stopped visiting it."""
    url: str | None = None
    experiment_url: str | None = None
    versions: Sequence[Mapping[str, Any]] = ()
    runs: Sequence[Run] = ()
    trend: Sequence[Run] = ()
    alerts: Sequence[Mapping[str, Any]] = ()
    resolved: Sequence[Mapping[str, Any]] = ()
    verdicts: Sequence[Mapping[str, Any]] = ()
    notes: Sequence[str] = ()

    mute = staticmethod(mute_of)

    @property
    def state(self) -> State:
        return state_of(self.failure, self.alerts, any(run["scored"] for run in self.runs or self.trend))

    @property
    def status(self) -> str:
        if not self.configured:
            return "Not configured"
        if self.state in ("failed", "alert"):
            return self.state.capitalize()
        if not self.runs:
            return "Nothing due" if self.watched else "Not watched"
        return "Scored" if self.state == "ok" else "Waiting for actuals"

    @property
    def open_alerts(self) -> list[Mapping[str, Any]]:
        return still_open(self.alerts)

    @property
    def ended_alerts(self) -> list[tuple[str, Mapping[str, Any]]]:
        """Each with the words for how it ended."""
        return [(status_of(alert), alert) for alert in (*self.alerts, *self.resolved) if alert.get("ended")]

    @property
    def metric(self) -> str | None:
        return lead_metric(run["metrics"] for run in self.trend)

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
        trends, alerting = self.by_version(), {alert["version"] for alert in self.open_alerts}
        drawn = sorted(trends, key=lambda version: version not in alerting)[: len(STYLES)]
        lines = [
            metric_line(f"version {clip(version, 12)}", trends[version], metric, style)
            for version, style in zip((version for version in trends if version in drawn), STYLES, strict=False)
        ]
        waiting = times_of(run["day"] for run in self.provisional()).tolist()
        caption = ["Shaded days are provisional."] * bool(waiting)
        if left_out := [version for version in trends if version not in drawn]:
            caption.append(f"Not drawn: version{'s' * (len(left_out) > 1)} {', '.join(left_out)}.")
        spans = [Span("", day - DAY / 2, day + DAY / 2) for day in waiting]
        return by_day(f"{sentence(metric_label(metric))} by day", lines, spans, " ".join(caption))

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


def fleet_models(summary: Mapping[str, Any]) -> list[Model]:
    """The models of a daily job's summary, those that need attention first."""
    known, links, order = Model.__dataclass_fields__, summary.get("links", {}), list(STATUSES)
    results = {result["model"]: result for result in summary["models"]}  # these carry their own failure, if any
    unscored: dict[str, dict[str, Any]] = {name: {"failure": message} for name, message in summary["failures"].items()}
    unscored |= {name: {"configured": False} for name in summary["unconfigured"]}
    for name, alerts in summary.get("standing", {}).items():
        unscored[name] = {**unscored.get(name, {"watched": False}), **alerts}
    results = {name: {"model": name, "url": links.get(name), **facts} for name, facts in unscored.items()} | results
    models = [Model(**{key: value for key, value in result.items() if key in known}) for result in results.values()]
    return sorted(models, key=lambda model: (order.index(model.status), model.model))


def fleet_page(summary: Mapping[str, Any]) -> str:
    """The page of a daily job's summary."""
    models = fleet_models(summary)
    counts = Counter(model.status for model in models)
    counts["Alert"] = sum(bool(model.open_alerts) for model in models)  # a model that failed may have one too
    cards, rows = _fit(models)
    tiles = [
        Tile(status, f"{counts[status]:,}") for status, tone in STATUSES.items() if counts[status] or tone == "bad"
    ]
    return render(
        "fleet.html",
        title=day_name(date.fromisoformat(summary["day"])),
        timezone=summary["timezone"],
        verdict=Assessment(*fleet_verdict(models), tiles=tiles),
        total=len(models),
        cards=cards,
        rows=rows,
        left_out=Counter(model.status for model in models[len(cards) + len(rows) :]),
    )


def fleet_verdict(models: Sequence[Model]) -> tuple[Tone, str]:
    counts = Counter(model.status for model in models if model.watched)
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
