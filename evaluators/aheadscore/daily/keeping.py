"""The record only gets better: what becomes of a run when its day is scored anew, and what the sources have lost."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from functools import cache

import pandas as pd

from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.calendar import Calendar
from aheadscore.daily.choices import Setup
from aheadscore.daily.extent import Earliest, Extent
from aheadscore.errors import plural
from aheadscore.metrics import SKILL
from aheadscore.results import Report
from aheadscore.tracking.record import FINAL, Entry, VersionDay
from aheadscore.tracking.trend import headline

KEPT = "the record of {days} is kept as it was, as the sources may no longer hold all of its rows"
CHANGED = "forecasts for {days} have changed since they were scored. To take that, pass --accept-changes"
CHOOSING = ("where", "columns", "actuals_columns", "aggregate", "freq", "timezone", "absent", "totals", "stamp")
"""Under other values of these settings, a day has other rows."""


class Keeper:
    """Decides which runs stay although their input has changed, and tells what it saw."""

    def __init__(self, calendar: Calendar, force: bool, accepts: bool, sources: Callable[[], Earliest]) -> None:
        """`sources` finds where the tables now begin. It is called only if rows have gone."""
        self._calendar, self._force, self.sources = calendar, force, cache(sources)
        self._accepts, self._revised = accepts, False
        self.kept: dict[VersionDay, str] = {}
        """The reason for each."""
        self._losses: dict[str, dict[date, tuple[int, str]]] = defaultdict(dict)
        self._seen: dict[tuple[str, str], list[date]] = defaultdict(list)

    def forces(self, day: date) -> bool:
        return self._force and day >= self._calendar.usual_start

    def gives_way(self, run: Entry, stored: Report | None, report: Report, now: Extent, setup: Setup) -> bool:
        """For a run whose rows cannot be merged with the new ones. `stored` is its report. Ask in order of days."""
        was, reconfigured = Extent.of_run(run), setup.differs_from(run)
        other_rows = reconfigured and (
            stored is None or any(stored.settings.get(k) != report.settings.get(k) for k in CHOOSING)
        )
        lost = _lost(was, now, None if other_rows else stored, report)
        if lost is None and not self._may_have_less_history(run, report):
            if was.issued not in (None, now.issued) and not reconfigured:
                added = now.forecasts > was.forecasts
                if was.scored and not (added or self._accepts or self.forces(run.day)):
                    self.keep(run, why=CHANGED)
                    return False
                self.note_other_forecasts(run, added)
            return True
        aged_out = lost is not None and _aged_out(was, now, self.sources())
        by_options = reconfigured and not aged_out and (other_rows or lost is None or lost[1] == "actuals of history")
        if self.forces(run.day) or (by_options and run.day >= self._calendar.usual_start):
            if lost:
                reason = "--force was given" if self._force else "the options have changed"
                self.note(run, "the record of {days} is now made from less data, as " + reason)
            return True
        self.keep(run, None if aged_out or reconfigured else lost)
        return False

    def without_forecasts(self, run: Entry, first_day: date | None, setup: Setup | None) -> None:
        """Keep a run whose forecasts have all gone. `first_day` is the first that still has any."""
        aged_out = first_day is not None and run.day < first_day
        reconfigured = setup is not None and setup.differs_from(run)
        self.keep(run, None if aged_out or reconfigured else (Extent.of_run(run).forecasts, "forecasts"))

    def keep(self, run: Entry, lost: tuple[int, str] | None = None, why: str = KEPT) -> None:
        """`lost` says how many of what are gone, unless that is in order."""
        self.kept[run.version, run.day] = why.format(days="this day") if lost is None else f"it would lose {lost[1]}"
        if lost is None or self._force:
            self.note(run, why)
        else:
            self.lose(run, lost)

    def lose(self, run: Entry, lost: tuple[int, str]) -> None:
        self._losses[run.version][run.day] = lost

    def note(self, run: Entry, sentence: str) -> None:
        self._seen[run.version, sentence].append(run.day)

    def note_other_forecasts(self, run: Entry, added: bool) -> None:
        self.note(run, "forecasts for {days} were " + ("added" if added else "rewritten") + " afterwards")

    def notes(self) -> Iterator[str]:
        for (version, sentence), days in self._seen.items():
            yield f"Version {version}: {sentence.format(days=_naming(days))}."

    def faults(self) -> Iterator[tuple[str, Fault]]:
        for version, losses in self._losses.items():
            what = losses[min(losses)][1]
            count = sum(count for count, own in losses.values() if own == what)
            finding = (
                f"the sources have lost rows: they give {count:,} fewer {what} for {_naming(list(losses))} than the "
                "record has. The record keeps what it had. Restore the rows or, if they were meant to go, close this "
                "alert with `aheadscore accept`"
            )
            yield (
                version,
                Fault(rule="lost", metric="rows", value=count, reference=0, since=min(losses), finding=finding),
            )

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


def _lost(was: Extent, now: Extent, stored: Report | None, report: Report) -> tuple[int, str] | None:
    """How many of what the new report lacks: in all or, given the stored report, in any series."""
    losses = {"scored rows": was.scored - now.scored, "forecasts": was.forecasts - now.forecasts}
    if stored is not None:
        before, after = _by_series(stored), _by_series(report)
        fewer = (before - after.reindex(before.index, fill_value=0)).clip(lower=0).sum()
        losses = {what: max(count, int(fewer[what])) for what, count in losses.items()}
    losses["actuals of history"] = was.history - now.history
    return next(((count, what) for what, count in losses.items() if count > 0), None)


def _by_series(report: Report) -> pd.DataFrame:
    sums, ids = report.sum_tables.series, report.sum_tables.id_columns
    counts = pd.DataFrame({"scored rows": sums["rows"], "forecasts": sums["rows"] + sums["missingActual"]})
    return counts.groupby([sums[name].astype(str) for name in ids] or [0] * len(counts)).sum()


def _aged_out(was: Extent, now: Extent, sources: Earliest) -> bool:
    """Whether the rows that have gone were the oldest of their source, as when it keeps only so many days."""
    if was.earliest.time is None:  # all that can be told is whether the day is at the sources' very start
        edges = [(sources.origin, now.earliest.origin), (sources.time, now.earliest.time)]
        at_edge = any(source is not None and source == own for source, own in edges)
        return at_edge or begins_after(sources.actual, now.earliest.time)
    if begins_after(sources.origin, was.earliest.origin) or begins_after(sources.time, was.earliest.time):
        return True
    oldest = was.earliest.time if now.scored < was.scored else was.earliest.actual
    return now.forecasts >= was.forecasts and begins_after(sources.actual, oldest)


def begins_after(source: int | None, position: int | None) -> bool:
    return source is not None and position is not None and source > position


def _naming(days: list[date]) -> str:
    return str(days[0]) if len(days) == 1 else f"{plural(len(days), 'day')} from {min(days)} to {max(days)}"
