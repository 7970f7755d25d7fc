"""The record only gets better: a run does not give way to one that is made from less data."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache

from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.calendar import Calendar
from aheadscore.daily.choices import Setup
from aheadscore.daily.extent import Earliest, Extent
from aheadscore.errors import plural
from aheadscore.metrics import SKILL
from aheadscore.results import Report
from aheadscore.tracking.record import FINAL, Entry, VersionDay
from aheadscore.tracking.trend import headline

_MEASURES = ("scored rows", "actuals of history", "forecasts")


@dataclass(frozen=True)
class _Loss:
    day: date
    was: Extent
    now: Extent


class Keeper:
    """Decides which runs stay although their input has changed, and tells what it saw."""

    def __init__(self, calendar: Calendar, force: bool, sources: Callable[[], Earliest]) -> None:
        """`sources` finds where the tables now begin. It is called only if rows have gone."""
        self._calendar, self._force, self._sources = calendar, force, cache(sources)
        self._revised = False
        self.kept: set[VersionDay] = set()
        self._losses: dict[str, list[_Loss]] = defaultdict(list)
        self._seen: dict[tuple[str, str], list[date]] = defaultdict(list)

    def gives_way(self, run: Entry, report: Report, now: Extent, setup: Setup) -> bool:
        """Ask in order of days."""
        was = Extent.of_run(run)
        less = now.amount < was.amount
        if not less and not self._may_have_less_history(run, report):
            if was.issued not in (None, now.issued) and not setup.differs_from(run):
                added = now.forecasts > was.forecasts
                self._note(run, "forecasts for {days} were " + ("added" if added else "rewritten") + " afterwards")
            return True
        reconfigured = setup.differs_from(run)
        if run.day >= self._calendar.usual_start and (self._force or reconfigured):
            if less:
                reason = "--force was given" if self._force else "the options have changed"
                self._note(run, "the record of {days} is now made from less data, as " + reason)
            return True
        excused = not less or reconfigured or _aged_out(was, now, self._sources())
        self._keep(run, _Loss(run.day, was, now), excused)
        return False

    def without_forecasts(self, run: Entry, first_day: date | None, setup: Setup | None) -> None:
        """Keep a run whose forecasts have all gone. `first_day` is the first that still has any."""
        aged_out = first_day is not None and run.day < first_day
        reconfigured = setup is not None and setup.differs_from(run)
        self._keep(run, _Loss(run.day, Extent.of_run(run), Extent()), excused=aged_out or reconfigured)

    def notes(self) -> Iterator[str]:
        for (version, sentence), days in self._seen.items():
            yield f"Version {version}: {sentence.format(days=_naming(days))}."

    def faults(self) -> Iterator[tuple[str, Fault]]:
        for version, losses in self._losses.items():
            was, now = (Extent.of_all([getattr(loss, when) for loss in losses]).amount for when in ("was", "now"))
            measures = zip(_MEASURES, was, now, strict=True)
            what, had, has = next((each for each in measures if each[2] < each[1]), (_MEASURES[0], was[0], now[0]))
            days = [loss.day for loss in losses]
            finding = (
                f"the sources have lost rows: they give {has:,} {what} for {_naming(days)}, where the record has "
                f"{had:,}. The record is kept. Restore the rows, or accept the loss with --force"
            )
            yield version, Fault(rule="lost", metric="rows", value=has, reference=had, since=min(days), finding=finding)

    def _may_have_less_history(self, run: Entry, report: Report) -> bool:
        """A run of format 1 does not say how much history it had. If its own errors are as they were, it is the
        history that has changed, and only a revision of some earlier day shows that none has been lost.
        """
        if run.tag("extent") or run.tag("status") != FINAL or report.settings["task"] != "forecasting":
            return False
        stored, unscaled = headline(run), [one.name for one in report.metrics if not one.scaled and one is not SKILL]
        if not all(math.isclose(stored[name], report[name] or 0) for name in unscaled if name in stored):
            self._revised = True
        return not self._revised and report.counts["outOfSample"]["rows"] == run.counts["rows"]

    def _keep(self, run: Entry, loss: _Loss, excused: bool) -> None:
        self.kept.add((run.version, run.day))
        if excused or self._force:
            self._note(run, "the record of {days} is kept as it was, as the sources may no longer hold all of its rows")
        else:
            self._losses[run.version].append(loss)

    def _note(self, run: Entry, sentence: str) -> None:
        self._seen[run.version, sentence].append(run.day)


def _aged_out(was: Extent, now: Extent, sources: Earliest) -> bool:
    """Whether the rows that have gone were the oldest of their source, as when it keeps only so many days."""
    if was.earliest.time is None:  # all that can be told is whether the day is at the sources' very start
        edges = [(sources.origin, now.earliest.origin), (sources.time, now.earliest.time)]
        at_edge = any(source is not None and source == own for source, own in edges)
        return at_edge or _begins_after(sources.actual, now.earliest.time)
    if now.forecasts < was.forecasts:
        return _begins_after(sources.origin, was.earliest.origin) or _begins_after(sources.time, was.earliest.time)
    return _begins_after(sources.actual, was.earliest.time if now.scored < was.scored else was.earliest.actual)


def _begins_after(source: int | None, position: int | None) -> bool:
    return source is not None and position is not None and source > position


def _naming(days: list[date]) -> str:
    return str(days[0]) if len(days) == 1 else f"{plural(len(days), 'day')} from {min(days)} to {max(days)}"
