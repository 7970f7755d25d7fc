"""One model's days: which are due, which have changed, and writing those."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import partial

from aheadscore.daily.alerts import DaySummary
from aheadscore.daily.calendar import TREND_DAYS, Calendar
from aheadscore.daily.choices import choices
from aheadscore.daily.config import Config, ModelConfig
from aheadscore.daily.days import days_between, last_complete_day
from aheadscore.daily.deployed import Item
from aheadscore.daily.fingerprints import Mark, fingerprint
from aheadscore.daily.opener import Opener, Resolve
from aheadscore.daily.reading import OpenTables, Reader
from aheadscore.daily.slices import UNNAMED, Slicer, VersionDay
from aheadscore.errors import InputError, listing, plural
from aheadscore.results import Report
from aheadscore.tracking.logging import write_report
from aheadscore.tracking.record import FINAL, PROVISIONAL, DailyRecord, Entry
from aheadscore.tracking.server import reach

DIGEST = "digest.json"
_COUNTS = ("rows", "scored")  # out of sample
_SLOTS_AT_ONCE = 32  # bounds the sums that a long backfill holds in memory


@contextmanager
def open_model(
    config: Config, item: Item, first: date, last: date, resolve: Resolve, now: datetime | None
) -> Iterator[ModelDays]:
    """Read a model's record and tables. Nothing is written until `write_changed` is called."""
    model, entry = item["model"], config.model(item["model"])
    if entry is None:
        raise InputError(f"No pattern under `models:` matches {model!r}.")
    with reach(config.browser_url) as server:
        record = DailyRecord(server, entry.experiment, model)
        reader = Reader(item, entry, Opener(model, config.path.parent, entry.options, resolve), record)
        with reader.read(Calendar(first, last, entry.lookback, sample_days=1)) as rows:
            yield ModelDays(item, entry, record, rows, config.timezone, now or datetime.now(UTC))


class ModelDays:
    def __init__(
        self, item: Item, entry: ModelConfig, record: DailyRecord, rows: OpenTables, timezone: str, now: datetime
    ) -> None:
        self.item, self.entry, self.record = item, entry, record
        self.job, self.calendar = rows.job, rows.calendar
        self.deployed = [version["version"] for version in item["versions"]]
        self.recorded_from = min(self.calendar.start, self.calendar.trailing(TREND_DAYS))
        self.runs = record.current(self.recorded_from, self.calendar.last)
        self.counts = {slot: {name: int(run.tag(name)) for name in _COUNTS} for slot, run in self.runs.items()}
        self.slicer = Slicer(timezone, entry.history, rows.issuers, rows.version_col, self._credits())
        self._aliases = {version["version"]: version["aliases"] for version in (*item["versions"], *item["others"])}
        self._complete = last_complete_day(now, timezone)

        marks = self._marks()
        self.due = {  # the fingerprint of each slot to score
            slot: self._fingerprint(slot, mark)
            for slot, mark in sorted(marks.items(), key=lambda each: (each[0][1], each[0][0]))
            if slot[1] >= self.calendar.start and self._is_scored(slot)
        }
        last_run = max((day for _, day in self.runs), default=date.max)
        skipped = [day for _, day in marks if last_run < day < self.calendar.start]
        self._skipped = (last_run, max(skipped)) if skipped else None
        self._check_versions_named(marks)
        self._check_not_silent(max((day for _, day in marks), default=None))

    @property
    def changed(self) -> list[VersionDay]:
        written = {slot: run.tag("fingerprint") for slot, run in self.runs.items()}
        return [slot for slot, wanted in self.due.items() if written.get(slot) != wanted]

    def reports(self) -> Iterator[tuple[VersionDay, Report]]:
        """The report of each day that is new or has changed. `counts` is kept in step."""
        changed = self.changed
        for start in range(0, len(changed), _SLOTS_AT_ONCE):
            slots = changed[start : start + _SLOTS_AT_ONCE]
            parts = self.job.map(partial(self.slicer.summed, wanted=set(slots)))
            for slot in slots:
                summed = [part[slot] for part in parts if slot in part]
                report = Report.of(summed, self.slicer.settings_of(self.job.settings, slot[0]))
                self.counts[slot] = {name: report.counts["outOfSample"][name] for name in _COUNTS}
                yield slot, report

    def write_changed(self) -> list[VersionDay]:
        changed = self.changed
        for slot, report in self.reports():
            self.runs[slot] = self._write(slot, report)
        self.record.tidy()
        return changed

    def notes(self) -> Iterator[str]:
        versions = {version for version, _ in (*self.due, *self.runs)}
        for version in sorted(set(self.deployed) - versions):
            yield f"Version {version} is deployed but has no forecasts up to {self.calendar.last} to score."
        for version in sorted(versions - self._aliases.keys()):
            yield f"The forecasts name version {version}, which the registry does not hold."
        if skipped := self._skipped:
            yield f"Forecasts after the run of {skipped[0]}, up to {skipped[1]}, were never scored. Backfill them."
        for (version, day), counts in self.counts.items():
            if day >= self.calendar.start and (version, day) not in self.due:
                yield f"Version {version} no longer has forecasts for {day}. Its run is kept as it was."
            elif day == self.calendar.last and not counts["rows"]:
                train_end = self.slicer.settings_of(self.job.settings, version).to_dict()["train_end"]
                yield f"Version {version} has only in-sample rows on {day}: its train_end is {train_end}."

    def _write(self, slot: VersionDay, report: Report) -> Entry:
        version, day = slot
        waiting = day > self._complete or any(counts["missingActual"] for counts in report.counts.values())
        replaced = self.runs.get(slot)
        tags = {
            "aliases": replaced.tag("aliases") if replaced else ",".join(self._aliases.get(version, ())),
            "fingerprint": self.due[slot],
            "scored_on": str(self.calendar.last),
            **{name: str(count) for name, count in self.counts[slot].items()},
        }
        files = {DIGEST: DaySummary.of(report).model_dump_json().encode()}
        fill = partial(write_report, self.record.server.client, report=report, files=files)
        return self.record.write(slot, PROVISIONAL if waiting else FINAL, tags, fill)

    def _marks(self) -> dict[VersionDay, Mark]:
        marks: dict[VersionDay, Mark] = defaultdict(Mark)
        for part in self.job.map(partial(self.slicer.marks, first=self.calendar.start, last=self.calendar.last)):
            for slot, mark in part.items():
                marks[slot] += mark
        return marks

    def _fingerprint(self, slot: VersionDay, mark: Mark) -> str:
        settings = choices(self.slicer.settings_of(self.job.settings, slot[0]))
        return fingerprint(vars(mark), settings, self.slicer.timezone, self.entry.history, slot[1] > self._complete)

    def _credits(self) -> dict[date, str]:
        """Rows that name no version stay with the version that their day was first credited to."""
        if len(self.deployed) > 1:
            return {}
        earlier = {day: version for version, day in self.runs}
        return {
            day: earlier.get(day, self.deployed[0]) for day in days_between(self.calendar.start, self.calendar.last)
        }

    def _is_scored(self, slot: VersionDay) -> bool:
        """A version that has lost its alias keeps its credit. One whose alias `aliases:` leaves out has none."""
        version = slot[0]
        if version in self.deployed or slot in self.runs:
            return True
        if self.entry.features:
            return False
        return not self._aliases.get(version) or any(version == recorded for recorded, _ in self.runs)

    def _check_versions_named(self, marks: dict[VersionDay, Mark]) -> None:
        if rows := sum(marks[slot].rows for slot in self.due if slot[0] == UNNAMED):
            raise InputError(
                f"Versions {listing(map(int, self.deployed))} are deployed, and no version is named for "
                f"{plural(rows, 'forecast')}. Store it in the column {self.slicer.version_col!r} (or set "
                "version_col), put {version} in the path, or narrow `aliases:` to one."
            )

    def _check_not_silent(self, latest: date | None) -> None:
        """With no record to raise an alert from, forecasts that have stopped would pass for nothing being due."""
        watched = any(version in self.deployed for version, _ in (*self.runs, *self.due))
        watched = watched or "missing" in self.entry.alerts.disable
        if latest and not watched and (self.calendar.last - latest).days >= self.calendar.longest_gap:
            raise InputError(f"Forecasts are missing: there are none after {latest}, up to {self.calendar.last}.")
