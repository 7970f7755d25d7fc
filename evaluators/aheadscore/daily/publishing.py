"""Putting what a model's ledger says where people look: its trends, its alerts' pages and the registry.

The record and the alerts never depend on these. What MLflow refuses here becomes a note.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from functools import partial
from typing import Any

from aheadscore.daily.alerts import Ending
from aheadscore.daily.alerts.episodes import Reason
from aheadscore.daily.config import Config
from aheadscore.daily.deployed import Item
from aheadscore.daily.ledger import LedgerRun, LoggedDay
from aheadscore.daily.model import ModelDays
from aheadscore.errors import InputError, TemporaryError, describe
from aheadscore.pages.alert import Evidence
from aheadscore.pages.trend import accuracy_words
from aheadscore.results import Report
from aheadscore.tracking.alert_runs import alert_link, show_alert
from aheadscore.tracking.health import AS_OF, RETIRED, Health, show_health
from aheadscore.tracking.logging import FOLDER, SUMS
from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.registry import get_version, version_tags
from aheadscore.tracking.server import is_outage, reach
from aheadscore.tracking.trend import trend_link, update_trend

TREND_BEFORE = 21
"""How many periods before an alert's first bad day its trend begins."""
SERIES_AROUND = 7
"""For how many periods before and after that day its series are drawn."""

Json = Mapping[str, Any]
Alerts = dict[str, list[Any]]
"""The `alerts` that are open or notify, and those that were lately `resolved` or closed."""


def publish(days: ModelDays, kept: LedgerRun, result: Json, notes: list[str]) -> None:
    """What could not be written is added to the notes. Only an outage is raised."""
    last, versions = days.calendar.last, list(dict.fromkeys(version for version, _ in days.runs))
    for version in versions:
        with unless_refused(notes, f"The trend of version {version} was not updated."):
            update_trend(days.record, version, days.runs.values())
    _show_alerts(kept, [*result["alerts"], *result["resolved"], *result["past"]], last, notes)
    if days.entry.registry:
        newest = kept.ledger.newest or last
        shown = result if last == newest else {**result, **standing_alerts(kept, newest)}
        healths = {one["version"]: RETIRED for one in days.item["others"] if one["version"] in versions}
        healths |= {version: _health(kept, shown, version, newest) for version in days.deployed}
        _show_healths(kept, healths, last, notes)


def publish_failure(config: Config, item: Item, day: date, message: str) -> None:
    """Mark a model's deployed versions as failed, if MLflow allows. The failure itself is what gets reported."""
    model, entry = item["model"], config.model(item["model"])
    if entry is None:
        return
    with suppress(Exception), reach(config.browser_url) as server:
        result: dict[str, Any] = {"model": model, "failure": message, "alerts": []}
        links, versions = {"The model": server.model_link(model)}, [one["version"] for one in item["versions"]]
        healths = {version: Health.of(result, version, day, None, links) for version in versions}
        with suppress(Exception):  # a deleted experiment may be why it failed
            kept = LedgerRun(DailyRecord(server, entry.experiment, model), [])
            if item["others"] and not item["versions"]:  # it has lost its last alias
                publish_unwatched(kept, day, "retired", False, [])
            result |= standing_alerts(kept, day)
            healths = {version: _health(kept, result, version, day) for version in healths}
        for version, health in (healths or {one["version"]: RETIRED for one in item["others"]}).items():
            if entry.registry:
                show_health(server.client, get_version(server.client, model, version), day, health)


def publish_unwatched(kept: LedgerRun, day: date, reason: Reason, in_registry: bool, notes: list[str]) -> None:
    """Close the open alerts of a model that the job no longer scores, and say so wherever they were shown."""
    ledger, open_ = kept.ledger, kept.ledger.open_episodes
    if ledger.newest is None or day < ledger.newest:
        return
    for episode in open_:
        episode.end(day, Ending(reason=reason), day)
    _show_alerts(kept, standing_alerts(kept, day)["resolved"], day, notes)
    versions = (*ledger.deployed, *(episode.version for episode in open_))
    _show_healths(kept, dict.fromkeys(versions if in_registry else (), RETIRED), day, notes)
    kept.write()


def publish_mutes(kept: LedgerRun, alerts: Sequence[Json], failure: str | None, notes: list[str]) -> None:
    """Show alerts again on their pages, and in the registry if their versions' health is shown there."""
    assert kept.ledger.newest is not None
    _show_alerts(kept, alerts, kept.ledger.newest, notes)
    result = {"model": kept.record.model, "failure": failure, "alerts": alerts}
    for version in kept.ledger.deployed.keys() & {alert["version"] for alert in alerts}:
        if as_of := version_tags(kept.version(version)).get(AS_OF):
            day = date.fromisoformat(as_of)
            _show_healths(kept, {version: _health(kept, result, version, day)}, day, notes)


def standing_alerts(kept: LedgerRun, day: date) -> Alerts:
    """The ledger's alerts on a day that no job has judged now. None of them notifies."""
    shown = (episode for episode in kept.ledger.episodes if episode.state_on(day, remind=1))
    states = ((episode, episode.covers(day)) for episode in shown)
    model = kept.record.model
    return linked(kept, [one.as_json(model, day, "open" if open_ else one.last_state) for one, open_ in states])


def linked(kept: LedgerRun, alerts: Iterable[Json]) -> Alerts:
    """The alerts with the links to their pages. Open ones come first, and of those the ones that notify."""
    found: Alerts = {"alerts": [], "resolved": []}
    for alert in sorted(alerts, key=lambda alert: (bool(alert["ended"]), not alert["notify"])):
        url = alert_link(kept.record, {**alert, "url": None})
        with_link = {**alert, "text": f"{alert['text']} See {url}" if url else alert["text"], "url": url}
        found["resolved" if alert["state"] in ("resolved", "closed") else "alerts"].append(with_link)
    return found


@contextmanager
def unless_refused(notes: list[str], consequence: str) -> Iterator[None]:
    """A refused write or a lost file becomes a note, so that it hides no alert. An outage is left to be retried."""
    try:
        yield
    except Exception as error:
        if is_outage(error) or isinstance(error, TemporaryError):
            raise
        notes.append(f"{consequence} {describe(error)}")


def _health(kept: LedgerRun, result: Json, version: str, as_of: date) -> Health:
    record, latest, links = kept.record, None, dict[str, str | None]()
    if scored := [day for day in _days_of(kept, version) if day.digest.scored]:
        values = scored[-1].digest.cells["all"].values
        latest = scored[-1].day, accuracy_words(values)
        links["Latest report"] = _report_link(record, scored[-1])
        links["Trend"] = trend_link(record, version, values)
    links["All days"] = record.link() or record.server.model_link(record.model)
    return Health.of(result, version, as_of, latest, links)


def _show_healths(kept: LedgerRun, healths: Mapping[str, Health], day: date, notes: list[str]) -> None:
    for version, health in healths.items():
        with unless_refused(notes, f"The registry does not show all of the health of version {version}."):
            show_health(kept.record.server.client, kept.version(version), day, health)


def _show_alerts(kept: LedgerRun, alerts: Iterable[Json], today: date, notes: list[str]) -> None:
    for alert in alerts:
        own, since = _days_of(kept, alert["version"]), date.fromisoformat(alert["since"])
        period = timedelta(own[-1].digest.spacing if own and own[-1].digest.unit != "day" else 1)
        last = min(today, date.fromisoformat(alert["ended"]) + SERIES_AROUND * period) if alert["ended"] else today
        days = [day for day in own if since - TREND_BEFORE * period <= day.day <= last]
        gather = partial(_evidence, kept.record, alert, days, last, SERIES_AROUND * period)
        with unless_refused(notes, f"The page of an alert on version {alert['version']} was not updated."):
            show_alert(kept.record, alert, today, [last, *(day.run_id for day in days)], gather)


def _evidence(record: DailyRecord, alert: Json, days: list[LoggedDay], last: date, around: timedelta) -> Evidence:
    since, reports = date.fromisoformat(alert["since"]), {}
    for (version, day), run in record.current(since - around, min(since + around, last)).items():
        if version == alert["version"]:
            with suppress(InputError):  # a lost file costs one day of the drawing
                reports[day] = Report.from_bytes(record.read(run, SUMS))
    trend = [
        {"day": str(one.day), "scored": one.digest.scored, "metrics": one.digest.cells["all"].values} for one in days
    ]
    bad = next((one for one in days if one.day >= since and one.digest.scored), None)
    links = {f"Report of {bad.day}": _report_link(record, bad)} if bad else {}
    links["The version in the registry"] = record.server.model_link(record.model, alert["version"])
    links["All days"] = record.link()
    return Evidence(trend, reports, {words: url for words, url in links.items() if url}, last)


def _days_of(kept: LedgerRun, version: str) -> list[LoggedDay]:
    return [logged for _, logged in sorted(kept.ledger.days.get(version, {}).items())]


def _report_link(record: DailyRecord, day: LoggedDay) -> str | None:
    experiment = record.experiment_id
    return experiment and record.server.run_link(experiment, day.run_id, f"{FOLDER}/report.html")
