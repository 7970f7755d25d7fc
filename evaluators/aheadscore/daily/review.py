"""A model's alerts and verdicts: found for each day of a job, shown with that day's run, and handed to the next job."""

from __future__ import annotations

import json
from collections.abc import Collection
from datetime import date, timedelta
from functools import cache, partial
from typing import Any

from aheadscore.daily.alerts import HISTORY_PERIODS, DaySummary, Occasion, PairedDay, Replay, compare_days
from aheadscore.daily.alerts.arrivals import settled
from aheadscore.daily.calendar import before
from aheadscore.daily.ledger import Backtest, LedgerRun
from aheadscore.daily.model import ModelDays
from aheadscore.daily.publishing import linked, unless_refused
from aheadscore.daily.recall import Recall
from aheadscore.errors import plural
from aheadscore.pages import to_html
from aheadscore.results.comparison import Comparison
from aheadscore.tracking.backtests import BACKTEST_TAG, locate_backtest, read_backtest
from aheadscore.tracking.files import LostFile
from aheadscore.tracking.logging import FOLDER
from aheadscore.tracking.paragraphs import alerts_note
from aheadscore.tracking.record import Entry, VersionDay
from aheadscore.tracking.registry import version_tags
from aheadscore.tracking.side_runs import digest

ALERTS = "alerts.json"
COMPARISON_PAGE = "comparison.html"
_HANDOVER = 2  # periods that a newly deployed version may take to replace another's forecasts
Json = dict[str, Any]
Findings = dict[str, list[Any]]
"""Lists of `alerts`, `resolved` alerts, `verdicts` and `notes`, as JSON. A backfill's older alerts are `past`."""


def review(days: ModelDays, kept: LedgerRun, written: Collection[VersionDay], notes: list[str]) -> Findings:
    """The findings of the job's last day. Each day that is new or has changed gets its own on the way."""
    calendar, ledger = days.calendar, kept.ledger
    recall = Recall(days, ledger, written, notes)
    newest = max(calendar.last, ledger.newest or calendar.last)
    deployed = {version: ledger.deployed.get(version, newest) for version in days.deployed}
    _look_up_backtests(days, kept, recall, notes)
    replay = Replay(
        days.record.model,
        recall.history,
        ledger.episodes,
        Occasion(calendar.first, calendar.last, newest, days.entry.alerts, days.force),
        start=recall.start,
        unwatched=recall.unwatched,
        deployed={version: day + timedelta(_HANDOVER * calendar.period) for version, day in deployed.items()},
        lookback=calendar.lookback,
        backtests={version: found.digest for version, found in ledger.backtests.items()},
        faults=days.faults,
        acceptances=kept.acceptances,
        series=recall.series,
    )
    presenter = _Presenter(days, kept, recall, replay, notes)
    with unless_refused(notes, "The alerts and verdicts were not stored with their days."):
        for (_, day), run in sorted(days.runs.items(), key=lambda each: each[0][1]):
            if recall.start <= day <= calendar.last:
                presenter.attach(run)

    ledger.newest, ledger.episodes, ledger.deployed = newest, replay.episodes, deployed
    ledger.receivers = {name: ledger.receivers.get(name, newest) for name in days.entry.notify}
    ledger.forget_before(before(newest, HISTORY_PERIODS * calendar.period + calendar.catch_up), calendar.period)
    with unless_refused(notes, "The alerts were not recorded, so open ones will count as new again."):
        kept.write()
    return presenter.findings(notes)


def _look_up_backtests(days: ModelDays, kept: LedgerRun, recall: Recall, notes: list[str]) -> None:
    """Bring the ledger's backtests up to date. Each is looked for once a day, and read only if it is another."""
    client, known, found = days.record.server.client, kept.ledger.backtests, dict[str, Backtest]()
    registered = {one["version"] for one in (*days.item["versions"], *days.item["others"])}
    active = {version for version, day in days.runs if day >= recall.start} | set(days.deployed)
    wanted = registered & active & recall.history.keys() if days.entry.alerts.watches("backtest") else set()
    for number in sorted(wanted):
        with unless_refused(notes, f"Version {number} is not checked against a backtest."):
            version, old = kept.version(number), known.get(number, Backtest(looked_up=""))
            occasion = f"{days.calendar.last} {version_tags(version).get(BACKTEST_TAG, '')}"
            if old.looked_up == occasion and not days.force:
                found[number] = old
            elif place := locate_backtest(client, version):
                source = f"{place[0].info.run_id} {place[1] or ''}"
                summary = old.digest if old.source == source and not days.force else None
                summary = summary or DaySummary.of(read_backtest(client, *place, days.entry.own_metrics))
                found[number] = Backtest(looked_up=occasion, source=source, digest=summary)
            else:
                found[number] = Backtest(looked_up=occasion)
    kept.ledger.backtests = found


class _Presenter:
    """Gives each day's alerts and verdicts their links, and stores them with the day's runs."""

    def __init__(self, days: ModelDays, kept: LedgerRun, recall: Recall, replay: Replay, notes: list[str]) -> None:
        self._days, self._record, self._replay, self._champion = days, days.record, replay, days.deployed[0]
        self._history, self._kept = recall.history, kept
        self._shown: dict[str, Json] = {}
        self._settled = {(version, one.day) for version, own in recall.history.items() for one in settled(own)}
        self._paired: dict[str, tuple[str, dict[date, PairedDay]]] = {}
        for version in days.deployed[1:]:
            if {version, self._champion} <= recall.history.keys():
                with unless_refused(notes, f"Version {version} is not compared with the champion."):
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
        found = linked(self._kept, alerts)
        self._shown |= {alert["id"]: alert for own in found.values() for alert in own}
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
