"""A model's alerts and verdicts: found for each day of a job, shown with that day's run, and handed to the next job."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date
from functools import cache, partial
from typing import Any

from aheadscore.daily.alerts import HISTORY_PERIODS, DaySummary, Occasion, PairedDay, Replay, compare_days
from aheadscore.daily.alerts.arrivals import settled
from aheadscore.daily.calendar import before
from aheadscore.daily.logbook import LogbookRun
from aheadscore.daily.model import ModelDays
from aheadscore.daily.recall import Recall
from aheadscore.errors import TemporaryError, describe, plural
from aheadscore.pages import to_html
from aheadscore.results.comparison import Comparison
from aheadscore.tracking.alert_runs import alert_link
from aheadscore.tracking.backtests import find_backtest
from aheadscore.tracking.files import LostFile
from aheadscore.tracking.logging import FOLDER
from aheadscore.tracking.paragraphs import alerts_note
from aheadscore.tracking.record import Entry, VersionDay
from aheadscore.tracking.server import is_outage
from aheadscore.tracking.side_runs import digest

ALERTS = "alerts.json"
COMPARISON_PAGE = "comparison.html"
Json = dict[str, Any]
Findings = dict[str, list[Any]]
"""Lists of `alerts`, `resolved` alerts, `verdicts` and `notes`, as JSON. A backfill's older alerts are `past`."""


def review(days: ModelDays, written: Collection[VersionDay]) -> Findings:
    """The findings of the job's last day. Each day that is new or has changed gets its own on the way."""
    notes: list[str] = []
    calendar, logbook_run = days.calendar, LogbookRun(days.record)
    logbook = logbook_run.read(notes)
    recall = Recall(days, logbook, written, notes)
    newest = max(calendar.last, logbook.newest or calendar.last)
    replay = Replay(
        days.record.model,
        recall.history,
        logbook.episodes,
        Occasion(calendar.first, calendar.last, newest, days.entry.alerts, days.force),
        start=recall.start,
        unwatched=recall.unwatched,
        deployed=days.deployed,
        lookback=calendar.lookback,
        backtests=dict(_backtests(days, recall, notes)),
        faults=days.faults,
    )
    presenter = _Presenter(days, recall, replay, notes)
    with _unless_refused(notes, "The alerts and verdicts were not stored with their days."):
        for (_, day), run in sorted(days.runs.items(), key=lambda each: each[0][1]):
            if recall.start <= day <= calendar.last:
                presenter.attach(run)

    logbook.newest, logbook.episodes = newest, replay.episodes
    logbook.forget_before(before(newest, HISTORY_PERIODS * calendar.period + calendar.catch_up))
    with _unless_refused(notes, "The alerts were not recorded, so open ones will count as new again."):
        logbook_run.write(logbook)
    return presenter.findings(notes)


def _backtests(days: ModelDays, recall: Recall, notes: list[str]) -> Iterator[tuple[str, DaySummary]]:
    client = days.record.server.client
    registered = {one["version"] for one in (*days.item["versions"], *days.item["others"])}
    active = {version for version, day in days.runs if day >= recall.start} | set(days.deployed)
    for version in sorted(registered & active & recall.history.keys()):
        if "backtest" not in days.entry.alerts.disable:
            with _unless_refused(notes, f"Version {version} is not checked against a backtest."):
                if report := find_backtest(
                    client, client.get_model_version(days.record.model, version), days.entry.own_metrics
                ):
                    yield version, DaySummary.of(report)


@contextmanager
def _unless_refused(notes: list[str], consequence: str) -> Iterator[None]:
    """A refused write or a lost file becomes a note, so that it hides no alert. An outage is left to be retried."""
    try:
        yield
    except Exception as error:
        if is_outage(error) or isinstance(error, TemporaryError):
            raise
        notes.append(f"{consequence} {describe(error)}")


class _Presenter:
    """Gives each day's alerts and verdicts their links, and stores them with the day's runs."""

    def __init__(self, days: ModelDays, recall: Recall, replay: Replay, notes: list[str]) -> None:
        self._days, self._record, self._replay, self._champion = days, days.record, replay, days.deployed[0]
        self._history, self._links = recall.history, dict[str, str | None]()
        self._shown: dict[str, Json] = {}
        self._settled = {(version, one.day) for version, own in recall.history.items() for one in settled(own)}
        self._paired: dict[str, tuple[str, dict[date, PairedDay]]] = {}
        for version in days.deployed[1:]:
            if {version, self._champion} <= recall.history.keys():
                with _unless_refused(notes, f"Version {version} is not compared with the champion."):
                    self._paired[version] = recall.paired_days(self._champion, version)
        self._compare = cache(partial(_compare, self._paired, self._champion))

    def findings(self, notes: list[str]) -> Findings:
        last, verdicts = self._days.calendar.last, []
        latest = {version: self._days.runs[version, day] for version, day in sorted(self._days.runs)}
        for version in self._paired:
            if version in latest and (comparison := self._compare(version, last)):
                verdicts.append(self._verdict(comparison, latest[version], last))
        rule_notes = [note for own in self._replay.notes.values() for note in own]
        found = self._linked(self._replay.alerts_on(last))
        current = {alert["id"] for alerts in found.values() for alert in alerts}
        past = [alert for name, alert in self._shown.items() if name not in current]
        return {**found, "past": past, "verdicts": verdicts, "notes": [*notes, *rule_notes]}

    def attach(self, run: Entry) -> None:
        """A day before the last keeps what it was given, unless its open alerts change or its actuals arrive."""
        version, day, calendar = run.version, run.day, self._days.calendar
        if self._is_of_format_1(run) and (run.tag("review") or day < calendar.first):
            return
        alerts = [alert for alert in self._replay.alerts_on(day) if alert["version"] == version]
        open_ = [alert for alert in alerts if not alert["ended"]]
        opened = [alert["id"] for alert in open_ if alert["opened"] == str(day)]
        comparison = self._compare(version, day)
        judged = bool(comparison or run.tag("verdict")), (version, day) in self._settled
        outline = digest([alert["id"] for alert in open_], opened, judged)
        review = f"{outline}-{digest(alerts, comparison and comparison.to_dict())}"
        renewed = day == calendar.last or (self._days.force and day >= calendar.first)
        if run.tag("review").startswith(review if renewed else outline):
            return

        found = {
            **self._linked(alerts),
            "verdicts": self._kept_verdicts(run),
            "notes": self._replay.notes.get(version, []),
        }
        files, tags = {}, {"alerts": str(len(open_)), "new_alerts": str(len(opened))}
        if comparison and all(verdict["champion"] == self._champion for verdict in found["verdicts"]):
            found["verdicts"], tags["verdict"] = [self._verdict(comparison, run, day)], comparison.verdict
            files["comparison.json"] = json.dumps(comparison.to_dict(), indent=1)
            title = f"{self._record.model}: version {version} against {self._champion}"
            files[COMPARISON_PAGE] = to_html(comparison, title)
        description = alerts_note(run.run, [alert for alert in found["alerts"] if not alert["ended"]])
        self._record.attach(
            run, {ALERTS: json.dumps(found, indent=1), **files}, {**tags, **description, "review": review}
        )

    def _is_of_format_1(self, run: Entry) -> bool:
        return any(day.day == run.day and day.digest.signs is None for day in self._history.get(run.version, ()))

    def _kept_verdicts(self, run: Entry) -> list[Json]:
        """A promotion does not change who was champion on an earlier day."""
        try:
            return list(json.loads(self._record.read(run, ALERTS))["verdicts"]) if run.tag("verdict") else []
        except (LostFile, ValueError):
            return []

    def _linked(self, alerts: list[Json]) -> Findings:
        found: Findings = {"alerts": [], "resolved": []}
        for alert in alerts:
            if alert["id"] not in self._links:
                self._links[alert["id"]] = alert_link(self._record, {**alert, "url": None})
            url = self._links[alert["id"]]
            linked = {**alert, "text": f"{alert['text']} See {url}" if url else alert["text"], "url": url}
            self._shown[alert["id"]] = linked
            found["resolved" if alert["state"] == "resolved" else "alerts"].append(linked)
        return found

    def _verdict(self, comparison: Comparison, run: Entry, day: date) -> Json:
        shared = [each for each in self._paired[run.version][1] if each <= day]
        span = f"This covers {plural(len(shared), 'day')} since {min(shared)}."
        return {
            "text": f"{self._record.model}: {comparison.summary} {span}",
            "champion": self._champion,
            "challenger": run.version,
            "verdict": comparison.verdict,
            "p_value": comparison.p_value,
            "since": str(min(shared)),
            "days": len(shared),
            "url": self._record.link(run, f"{FOLDER}/{COMPARISON_PAGE}"),
        }


def _compare(
    paired: dict[str, tuple[str, dict[date, PairedDay]]], champion: str, version: str, day: date
) -> Comparison | None:
    """The comparison as it stood on a day."""
    metric, days = paired.get(version, ("", {}))
    so_far = {each: losses for each, losses in days.items() if each <= day}
    return compare_days(so_far, metric, (f"version {champion}", f"version {version}")) if so_far else None
