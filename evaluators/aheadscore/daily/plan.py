"""What becomes of a day's run when the day is scored anew. Nothing is written here."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from aheadscore.daily.choices import Setup
from aheadscore.daily.extent import Earliest, Extent
from aheadscore.daily.fingerprints import fingerprint
from aheadscore.daily.gathering import Gathered
from aheadscore.daily.keeping import CHANGED, Keeper, begins_after
from aheadscore.daily.merging import Outcomes, merged_actuals, merged_forecasts
from aheadscore.daily.sighting import ScoredDay
from aheadscore.daily.stock import Stock, report_on
from aheadscore.errors import InputError
from aheadscore.results import Report
from aheadscore.times.times import Times
from aheadscore.tracking.contents import SUMS
from aheadscore.tracking.record import Entry, VersionDay


class Plan:
    """`keeper` has the runs that stay, and the reasons."""

    def __init__(self, held: Gathered) -> None:
        self._held, self.entry, self.record = held, held.entry, held.record
        self.keeper = Keeper(held.calendar, held.request.force, held.taking == "all", held.tables.sources_begin)

    def in_place_of(self, run: Entry, day: ScoredDay) -> ScoredDay | None:
        """The day as it replaces its run, or None if that stays."""
        keeper, stock, forced = self.keeper, self._held.stock, self._held.is_forced(day.slot)
        old = stock.rows_of(run) if stock and not forced else None
        if stock is None or old is None or day.rows is None or not self._held.is_alike(run):
            if stock and old is not None and self._was_overwritten(day.slot, stock, run):
                keeper.keep(run, why=CHANGED)
                return None
            setup = self.setup(run.version)
            return day if keeper.gives_way(run, self._stored_report(run), day.report, day.extent, setup) else None
        outcomes = merged_actuals(day.rows, old, stock.layout)
        if less := bool(outcomes.vanished.any() or outcomes.shortened.any()):
            day = self._with_outcomes(run, day, outcomes)
        unchanged = (less or day.slot in self._held.recovered.taken) and self.content(day) == run.tag("content")
        if unchanged or (less and self.entry.options.hierarchy is not None):  # upper levels need the lost history
            if less:
                keeper.keep(run)
            return None
        if stock.layout.digest(old) != stock.layout.digest(outcomes.table) and self.entry.forecasts:
            keeper.note_other_forecasts(run, added=len(outcomes.table) > len(old))
        return day

    def _was_overwritten(self, slot: VersionDay, stock: Stock, run: Entry) -> bool:
        fresh, kept = self._held.seen.issued([slot]), stock.kept([run], with_pending=False)
        return bool(fresh and kept and merged_forecasts(fresh, kept, stock.layout, self._held.taking).refused.any())

    def _with_outcomes(self, run: Entry, day: ScoredDay, outcomes: Outcomes) -> ScoredDay:
        """The day with the actuals and scales that only its run still has. Unless they aged out, that is a loss."""
        was, sources, table = Extent.of_run(run), self.keeper.sources(), outcomes.table
        times = self._held.seen.job.settings.grid.positions(Times.of(table["time"], "time"))[outcomes.vanished]
        went_with_forecasts = self.entry.actuals is None and day.slot in self._held.recovered.taken
        lost = len(times) if sources.actual is None else int(np.count_nonzero(times >= sources.actual))
        if lost and not went_with_forecasts:
            self.keeper.lose(run, (lost, "scored rows"))
        elif outcomes.shortened.any() and not (
            went_with_forecasts or begins_after(sources.actual, was.earliest.actual)
        ):
            self.keeper.lose(run, (max(was.history - day.extent.history, 1), "actuals of history"))
        report = report_on(table, self.entry.own_metrics)
        extent = replace(
            day.extent,
            scored=day.extent.scored + int(outcomes.vanished.sum()),
            history=max(was.history, day.extent.history),
            earliest=Earliest.of_all([was.earliest, day.extent.earliest]),
        )
        return replace(day, report=report, extent=extent, rows=table, merged=True)

    def _stored_report(self, run: Entry) -> Report | None:
        with suppress(InputError):
            return Report.from_bytes(self.record.read(run, SUMS))
        return None

    def content(self, day: ScoredDay) -> str:
        """A hash of all that a day's report is made from."""
        assert self._held.stock is not None and day.rows is not None
        more = [name for name in day.rows.column_names if not name.startswith("aheadscore_")]
        history = self._held.seen.marks[day.slot].actuals if self.entry.options.hierarchy else None
        return fingerprint(
            self._held.stock.layout.digest(day.rows, more), history, *self._held.facts(self._held.seen, day.slot)
        )

    def why_replaced(self, run: Entry, day: ScoredDay) -> str:
        if self._held.is_forced(day.slot):
            return "--force was given"
        if self.setup(run.version).differs_from(run):
            return "its options have changed"
        same = Extent.of_run(run).issued in (None, day.extent.issued)
        return "its actuals or their history have changed" if same else "its forecasts have changed"

    def setup(self, version: str) -> Setup:
        return Setup(self.record, self.entry, self._held.seen.settings(version))

    def keep_runs_without_forecasts(self) -> None:
        held, marks = self._held, self._held.seen.marks
        first_day = min((day for _, day in marks), default=None)
        issuing = {issuer.version for issuer in held.seen.slicer.issuers}
        for slot, run in held.runs.items():
            if held.in_reach(slot) and slot not in marks and (None in issuing or run.version in held.aliases):
                setup = self.setup(run.version) if issuing & {None, run.version} else None
                self.keeper.without_forecasts(run, first_day, setup)
