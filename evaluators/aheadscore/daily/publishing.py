"""Putting a model's result where people look: its trends, its alerts' pages and the registry.

The record and the alerts never depend on these. What MLflow refuses here becomes a note.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from functools import partial
from typing import Any

from aheadscore.daily.config import Config
from aheadscore.daily.deployed import Item
from aheadscore.daily.model import ModelDays
from aheadscore.errors import InputError, describe
from aheadscore.pages.alert import Evidence
from aheadscore.results import Report
from aheadscore.tracking.alert_runs import show_alert
from aheadscore.tracking.health import RETIRED, Health, show_health
from aheadscore.tracking.logging import FOLDER, SUMS
from aheadscore.tracking.record import DailyRecord, Entry
from aheadscore.tracking.server import is_outage, reach
from aheadscore.tracking.trend import headline, update_trend

TREND_BEFORE = 21
"""How many periods before an alert's first bad day its trend begins."""
SERIES_AROUND = 7
"""For how many periods before and after that day its series are drawn."""

Json = Mapping[str, Any]


def publish(config: Config, days: ModelDays, result: Json) -> list[str]:
    """Returns notes on what could not be written. Only an outage is raised."""
    record, notes, trends = days.record, list[str](), {}
    versions = list(dict.fromkeys(version for version, _ in days.runs))
    for version in versions:
        with _noting(notes, f"The trend of version {version} was not updated."):
            trends[version] = update_trend(record, version, days.runs.values())
    alerts = [*result["alerts"], *result["resolved"], *result.get("past", ())]
    for alert in alerts if record.experiment_id else ():
        with _noting(notes, f"The page of an alert on version {alert['version']} was not updated."):
            _show_alert(days, alert)
    if days.entry.registry:
        retired = [one["version"] for one in days.item["others"] if one["version"] in versions]
        shown = dict.fromkeys(retired, RETIRED)
        for version in days.deployed:
            scored = [run for run in days.runs.values() if run.version == version and run.counts["scored"]]
            latest = _report_link(record, max(scored, key=lambda run: run.day)) if scored else None
            shown[version] = Health.of(result, version, latest, trends.get(version))
        for version, health in shown.items():
            with _noting(notes, f"The registry does not show the health of version {version}."):
                show_health(record.server.client, record.model, version, days.calendar.last, health)
    return notes


def publish_failure(config: Config, item: Item, day: date, message: str) -> None:
    """Mark a model's deployed versions as failed, if MLflow allows. The failure itself is what gets reported."""
    model, entry = item["model"], config.model(item["model"])
    if entry is None or not entry.registry:
        return
    with suppress(Exception), reach(config.browser_url) as server:
        url = server.model_link(model)
        with suppress(Exception):  # a deleted experiment may be why it failed
            url = DailyRecord(server, entry.experiment, model).link() or url
        health = Health.failed(day, message, url) if item["versions"] else RETIRED  # it has lost its last alias
        for version in item["versions"] or item["others"]:
            show_health(server.client, model, version["version"], day, health)


def _show_alert(days: ModelDays, alert: Json) -> None:
    since, period = date.fromisoformat(alert["since"]), timedelta(days.calendar.period)
    last = days.calendar.last
    if alert["ended"]:
        last = min(last, date.fromisoformat(alert["ended"]) + SERIES_AROUND * period)
    found = days.record.current(since - TREND_BEFORE * period, last).values()
    runs = [run for run in found if run.version == alert["version"]]
    gather = partial(_evidence, days.record, alert, runs, last, period)
    show_alert(days.record, alert, days.calendar.last, [last, *(run.id for run in runs)], gather)


def _evidence(record: DailyRecord, alert: Json, runs: list[Entry], last: date, period: timedelta) -> Evidence:
    since, reports = date.fromisoformat(alert["since"]), {}
    for run in runs:
        if abs(run.day - since) <= SERIES_AROUND * period:
            with suppress(InputError):  # a lost file costs one day of the drawing
                reports[run.day] = Report.from_bytes(record.read(run, SUMS))
    trend = [{"day": str(run.day), "status": run.tag("status"), **run.counts, "metrics": headline(run)} for run in runs]
    bad = next((run for run in runs if run.day >= since and run.counts["scored"]), None)
    links = {f"Report of {bad.day}": _report_link(record, bad)} if bad else {}
    links["The version in the registry"] = record.server.model_link(record.model, alert["version"])
    links["All days"] = record.link()
    return Evidence(trend, reports, {words: url for words, url in links.items() if url}, last)


def _report_link(record: DailyRecord, entry: Entry) -> str | None:
    return record.link(entry, f"{FOLDER}/report.html")


@contextmanager
def _noting(notes: list[str], consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_outage(error):  # every later step would wait for the server in turn
            raise
        notes.append(f"{consequence} {describe(error)}")
