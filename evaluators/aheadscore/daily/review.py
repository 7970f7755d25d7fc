"""Alerts and verdicts for each deployed version, stored with its run so that a repeated job only reads them."""

from __future__ import annotations

import json
from collections.abc import Collection
from datetime import date, timedelta
from functools import cached_property, partial
from typing import Any

from aheadscore.daily.alerts import COMPARISON_DAYS, TRAILING_DAYS, Day, DaySummary, find_alerts
from aheadscore.daily.fingerprints import fingerprint
from aheadscore.daily.model import DIGEST, ModelDays
from aheadscore.daily.slices import VersionDay
from aheadscore.errors import InputError
from aheadscore.kernel import Pairs
from aheadscore.pages import to_html
from aheadscore.results.comparison import Comparison, default_metric, loss_for
from aheadscore.tracking.backtests import find_backtest
from aheadscore.tracking.record import FINAL, Entry

ALERTS = "alerts.json"
Findings = dict[str, list[Any]]
"""Lists of alerts, verdicts and notes, as JSON."""


def review(days: ModelDays, written: Collection[VersionDay]) -> Findings:
    reviewer = _Reviewer(days, written)
    found = [reviewer.review(version) for version in days.deployed]
    return {kind: [one for each in found for one in each[kind]] for kind in ("alerts", "verdicts", "notes")}


class _Reviewer:
    def __init__(self, days: ModelDays, written: Collection[VersionDay]) -> None:
        self._days, self._written = days, written
        self._record, self._calendar, self._champion = days.record, days.calendar, days.deployed[0]
        self._latest = {version: days.runs[version, day] for version, day in sorted(days.runs)}
        recent = sorted(run.id for run in days.runs.values() if run.day >= days.calendar.trailing(COMPARISON_DAYS))
        settings = days.entry.alerts.model_dump(), days.calendar.lookback, days.calendar.last, self._champion
        self._key = fingerprint(recent, settings)

    def review(self, version: str) -> Findings:
        run = self._latest.get(version)
        if run and run.tag("review") == self._key:
            return json.loads(self._record.read(run, ALERTS))
        found: Findings = {"alerts": [], "verdicts": [], "notes": []}
        self._add_alerts(version, found)
        if run is None:
            return found
        files, tags = {}, {"alerts": str(len(found["alerts"]))}
        if comparison := self._compare(version, found["notes"]):
            found["verdicts"].append(self._verdict(comparison, run))
            files["comparison.json"] = json.dumps(comparison.to_dict(), indent=1)
            files["comparison.html"] = to_html(
                comparison, f"{self._record.model}: version {version} against {self._champion}"
            )
            tags["verdict"] = comparison.verdict
        if run.day == self._calendar.last or (version, run.day) in self._written:  # else it holds its own day's
            self._record.attach(run, {ALERTS: json.dumps(found, indent=1), **files}, {**tags, "review": self._key})
        return found

    @cached_property
    def _trailing(self) -> list[Entry]:
        start, days = self._calendar.trailing(TRAILING_DAYS), self._days
        earlier = self._record.current(start, days.recorded_from - timedelta(1))
        return [run for run in (*earlier.values(), *days.runs.values()) if run.day >= start]

    def _add_alerts(self, version: str, found: Findings) -> None:
        runs = [run for run in self._trailing if run.version == version]
        if not runs:
            return
        findings = find_alerts(
            map(self._day, runs),
            model=self._record.model,
            version=version,
            today=self._calendar.last,
            lookback=self._calendar.lookback,
            backtest=self._backtest(version, found["notes"]),
            config=self._days.entry.alerts,
            link=self._record.link(max(runs, key=lambda run: run.day)),
        )
        for alert in findings.alerts:
            facts = alert.model_dump(mode="json", exclude={"message", "link"})
            found["alerts"].append({**facts, "text": alert.message, "url": alert.link})
        found["notes"] += [f"Version {version}: {note}" for note in findings.notes]

    def _day(self, run: Entry) -> Day:
        digest = DaySummary.model_validate_json(self._record.read(run, DIGEST))
        scored_on = date.fromisoformat(run.tag("scored_on"))
        given_up = (self._calendar.last - run.day).days > self._calendar.lookback  # no job will look at it again
        return Day(day=run.day, final=given_up or run.tag("status") == FINAL, scored_on=scored_on, digest=digest)

    def _backtest(self, version: str, notes: list[str]) -> DaySummary | None:
        client = self._record.server.client
        try:
            report = find_backtest(client, client.get_model_version(self._record.model, version))
        except InputError as error:
            notes.append(f"Version {version} is not checked against a backtest. {error}")
            return None
        return DaySummary.of(report) if report else None

    def _compare(self, version: str, notes: list[str]) -> Comparison | None:
        if version == self._champion or self._champion not in self._latest:
            return None
        job, slicer, versions = self._days.job, self._days.slicer, (self._champion, version)
        first, last = self._calendar.trailing(COMPARISON_DAYS), self._calendar.last
        try:
            settings = slicer.settings_of(job.settings, *versions)
            metric = default_metric(settings)
            parts = job.map(partial(slicer.pairs, versions=versions, first=first, last=last, loss=loss_for(metric)))
            pairs = [part for part in parts if part]
            names = f"version {self._champion}", f"version {version}"
            return Comparison.of(Pairs.merge(pairs), settings, metric, names) if pairs else None
        except InputError as error:
            notes.append(f"Version {version} is not compared with the champion. {error}")
            return None

    def _verdict(self, comparison: Comparison, run: Entry) -> dict[str, Any]:
        return {
            "text": f"{self._record.model}: {comparison.summary}",
            "champion": self._champion,
            "challenger": run.version,
            "verdict": comparison.verdict,
            "p_value": comparison.p_value,
            "url": self._record.link(run),
        }
