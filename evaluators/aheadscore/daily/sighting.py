"""One reading of a model's forecasts, day by day: what it holds, and each day's report with its rows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import pyarrow as pa

from aheadscore.daily.alerts import RECENT_PERIODS, Fault, Probe
from aheadscore.daily.extent import Extent
from aheadscore.daily.fingerprints import Mark
from aheadscore.daily.merging import DAY, FILLED, HISTORY, NAMED, VERSION, rows_where, stacked
from aheadscore.daily.reading import OpenTables
from aheadscore.daily.slices import UNNAMED, Credit, ScoredSlice, Slicer, report_of
from aheadscore.daily.stock import in_slots
from aheadscore.errors import BadRows, first_fault
from aheadscore.kernel.scoring import packed_levels
from aheadscore.results import Report
from aheadscore.table.carried import LAG
from aheadscore.table.kept.storing import MOST_KEPT
from aheadscore.table.kept.writing import ONE_MODEL, as_table, column_names, table_of
from aheadscore.table.settings import Settings
from aheadscore.tracking.record import VersionDay


@dataclass(frozen=True)
class ScoredDay:
    slot: VersionDay
    report: Report
    probes: list[Probe]
    extent: Extent
    rows: pa.Table | None
    """If they are to be kept."""
    merged: bool = False
    """Whether it is made from more than the sources hold."""

    @property
    def counts(self) -> dict[str, int]:
        return {name: self.report.counts["outOfSample"][name] for name in ("rows", "scored")}


class Sighting:
    def __init__(self, tables: OpenTables, timezone: str, history: int, credits: Mapping[date, Credit]) -> None:
        self.job, self._calendar = tables.job, tables.calendar
        self.slicer = Slicer(timezone, history, tables.issuers, tables.version_col, credits)
        marks: dict[VersionDay, Mark] = defaultdict(Mark)
        self._asked, self._issued = set[VersionDay](), list[pa.Table]()
        self.set_aside = Counter[VersionDay]()
        self._faults: dict[str, list[BadRows]] = defaultdict(list)
        survey = partial(self.slicer.marks, first=self._calendar.start, last=self._calendar.last)
        for found, aside in self.job.map(survey):
            for slot, mark in found.items():
                marks[slot] += mark
            for fault, slots in aside:
                self.set_aside.update(slots)
                for version in {version for version, _ in slots} or [UNNAMED]:
                    self._faults[version].append(fault)
        self.marks = {slot: marks[slot] for slot in sorted(marks, key=lambda slot: (slot[1], slot[0]))}
        """For each version and day that has forecasts, oldest first."""

    def settings(self, version: str) -> Settings:
        return self.slicer.settings_of(self.job.settings, version)

    def faults(self, champion: str) -> Iterator[tuple[str, Fault]]:
        """For each version that has bad rows. Those of no version are the champion's."""
        by_version = defaultdict[str, list[BadRows]](list)
        for version, faults in self._faults.items():
            by_version[version or champion] += faults
        for version, faults in by_version.items():
            count, first = sum(fault.count for fault in faults), first_fault(faults)
            days = [day for own, day in self.set_aside if (own or champion) == version]
            finding = f"{count:,} bad {'row is' if count == 1 else 'rows are'} set aside. {str(first).rstrip('.')}"
            since = min([*days, self._calendar.last])
            yield version, Fault(rule="invalid", metric="rows", value=count, reference=0, since=since, finding=finding)

    def issued(self, slots: Collection[VersionDay]) -> pa.Table | None:
        """These days' forecasts as scored rows, but with no history."""
        slots = self.marks.keys() & set(slots)
        if new := slots - self._asked:
            self._asked |= new
            self._issued += [
                as_table(rows, column_names(self.settings(version), ONE_MODEL), (VERSION, DAY, NAMED, FILLED, LAG))
                for batch in self.job.map(partial(self.slicer.issued, wanted=new))
                for version, rows in batch.items()
            ]
        tables = [found for table in self._issued if len(found := rows_where(table, in_slots(table, slots)))]
        return stacked(tables) if tables else None

    def score(self, slots: Sequence[VersionDay], with_rows: bool) -> list[ScoredDay]:
        keeping = {slot for slot in slots if with_rows and self.marks[slot].rows <= MOST_KEPT}
        recent_days = RECENT_PERIODS * self._calendar.period
        batches = self.job.map(partial(self.slicer.scored, wanted=slots, recent_days=recent_days, keeping=keeping))
        return [self._joined(slot, [batch[slot] for batch in batches if slot in batch]) for slot in slots]

    def _joined(self, slot: VersionDay, slices: Sequence[ScoredSlice]) -> ScoredDay:
        settings, rows = self.settings(slot[0]), None
        report = report_of(slices, settings)
        counts = report.counts.values()
        extent = replace(
            Extent.of_all([one.extent for one in slices]),
            scored=sum(sample["scored"] for sample in counts) - sum(one.filled_in for one in slices),
            forecasts=sum(sample["scored"] + sample["missingActual"] for sample in counts),
        )
        if kept := [one.kept for one in slices if one.kept]:
            batches, members = zip(*kept, strict=True)
            levels = None if settings.options.hierarchy is None else packed_levels(members, settings)
            rows = table_of(batches, settings, ONE_MODEL, levels, (LAG, HISTORY, FILLED))
        return ScoredDay(slot, report, [one.probe for one in slices], extent, rows)
