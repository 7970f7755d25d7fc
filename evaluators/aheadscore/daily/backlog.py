"""What earlier jobs left undone: the days to catch up on, and those that are now too old for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from statistics import median

from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.calendar import Calendar, before
from aheadscore.errors import plural
from aheadscore.tracking.record import PROVISIONAL, DailyRecord, Entry, VersionDay

_REPORTED_DAYS = 7  # for which a day that was given up on is looked for
_NEARLY_WHOLE = 0.9  # of the usual share of actuals


class Backlog:
    """The record as the job finds it, before any table is read."""

    def __init__(self, record: DailyRecord, calendar: Calendar, deployed: Collection[str]) -> None:
        self._calendar, self._deployed = calendar, deployed
        self.previous = _previous_day(record, calendar)
        """The last day that an earlier job recorded before this job's own."""
        self._watched_from = before(self.previous or calendar.first, calendar.catch_up + _REPORTED_DAYS - 1)
        self.runs = record.current(self._watched_from, calendar.last)

    def calendar(self) -> Calendar:
        """The job's days, from the first one that needs catching up on."""
        limit = self._calendar.limit
        waiting = [run.day for run in self.runs.values() if run.tag("status") == PROVISIONAL and run.day >= limit]
        return replace(self._calendar, behind_since=min([*waiting, *self._missed()], default=None))

    @property
    def abandoned_from(self) -> date | None:
        """If the job was off for longer than it catches up, the first day that it missed."""
        missed = self.previous and self.previous + timedelta(1)
        return missed if missed and missed < self._calendar.limit else None

    def given_up(self, issued: Collection[VersionDay]) -> Iterator[tuple[str, Fault]]:
        """A fault for each version with days that have passed the limit unscored. `issued` are those with forecasts."""
        limit, abandoned = self._calendar.limit, self.abandoned_from or date.max
        days = defaultdict(list)
        for version, day in issued:
            if abandoned <= day < limit and (version, day) not in self.runs:
                days[version].append(day)
        for run in self._without_actuals():
            days[run.version].append(run.day)
        for version, found in days.items():
            first, last = min(found), max(found)
            finding = (
                f"{plural(len(found), 'day')} from {first} to {last} went unscored or without actuals, and the job "
                f"catches up for {self._calendar.catch_up} days only. Once the data is there, score them with "
                f"`aheadscore daily --from {first} --to {last}`"
            )
            yield (
                version,
                Fault(
                    rule="unscored",
                    metric="rows",
                    value=len(found),
                    reference=0,
                    since=first,
                    until=last,
                    finding=finding,
                ),
            )

    def _missed(self) -> Iterator[date]:
        """Where each gap in a version's runs begins. Jobs that did not run would also have revisited earlier days."""
        calendar, by_version = self._calendar, defaultdict(list)
        for version, day in self.runs:
            if day < calendar.first:
                by_version[version].append(day)
        for version, days in by_version.items():
            for day, following in pairwise([*days, *([calendar.first] if version in self._deployed else [])]):
                if (following - day).days > calendar.longest_gap and following > calendar.limit:
                    yield day + timedelta(1)
        latest = max((days[-1] for days in by_version.values()), default=self.previous)
        if latest and (calendar.first - latest).days > calendar.longest_gap:
            begun = min((days[0] for days in by_version.values()), default=latest)
            yield max(before(latest + timedelta(1), calendar.lookback), begun)

    def _without_actuals(self) -> list[Entry]:
        """Runs past the limit that lack far more actuals than the later ones. Many sources never fill every hole."""
        runs, limit = [run for run in self.runs.values() if run.counts["rows"]], self._calendar.limit
        usual = median([share for run in runs if run.day >= limit and (share := _share(run))] or [1])
        waiting = [run for run in runs if run.day < limit and run.tag("status") == PROVISIONAL]
        return [run for run in waiting if _share(run) < _NEARLY_WHOLE * usual]


def _previous_day(record: DailyRecord, calendar: Calendar) -> date | None:
    """What this same day's job wrote before does not count, so that repeating a day repeats its findings."""
    recent = record.current(calendar.limit, before(calendar.first, 1)).values()
    if days := [run.day for run in recent if run.tag("scored_on") != str(calendar.last)]:
        return max(days)
    latest = record.latest(unless_scored_on=calendar.last)
    return latest.day if latest and latest.day < calendar.first else None


def _share(run: Entry) -> float:
    return run.counts["scored"] / run.counts["rows"]
