"""The record only gets better: a run does not give way to one that is made from less data."""

from __future__ import annotations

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
from aheadscore.tracking.record import Entry, VersionDay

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
        self.kept: set[VersionDay] = set()
        self._losses: dict[str, list[_Loss]] = defaultdict(list)
        self._seen: dict[tuple[str, str], list[date]] = defaultdict(list)

    def gives_way(self, run: Entry, now: Extent, setup: Setup) -> bool:
        was, reconfigured = Extent.of_run(run), setup.differs_from(run)
        if now.amount >= was.amount:
            if not reconfigured and None not in (was.issued, now.issued) and was.issued != now.issued:
                added = now.forecasts > was.forecasts
                self._note(run, "forecasts for {days} were " + ("added" if added else "rewritten") + " afterwards")
            return True
        if run.day >= self._calendar.usual_start and (self._force or reconfigured):
            reason = "--force was given" if self._force else "the options have changed"
            self._note(run, "the record of {days} is now made from less data, as " + reason)
            return True
        self._keep(run, _Loss(run.day, was, now), excused=reconfigured or _aged_out(was, now, self._sources()))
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

    def _keep(self, run: Entry, loss: _Loss, excused: bool) -> None:
        self.kept.add((run.version, run.day))
        if excused or self._force:
            self._note(run, "the record of {days} is kept as it was, as the sources no longer hold all of its rows")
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
