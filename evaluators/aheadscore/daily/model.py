"""One model's days: which are due, which have changed, and writing those."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property, partial

from aheadscore.daily.alerts import RECENT_PERIODS, DaySummary, Fault, Probe
from aheadscore.daily.backlog import Backlog
from aheadscore.daily.calendar import TREND_DAYS, Calendar
from aheadscore.daily.choices import Setup, choices
from aheadscore.daily.config import Config, ModelConfig
from aheadscore.daily.crediting import credits
from aheadscore.daily.days import last_complete_day
from aheadscore.daily.deployed import Item
from aheadscore.daily.extent import Extent
from aheadscore.daily.fingerprints import Mark
from aheadscore.daily.keeping import Keeper
from aheadscore.daily.opener import Opener, Resolve
from aheadscore.daily.reading import OpenTables, Reach, Reader
from aheadscore.daily.silence import silent_versions
from aheadscore.daily.slices import UNNAMED, ScoredSlice, Slicer, report_of
from aheadscore.errors import InputError, listing, plural, worth_retrying
from aheadscore.results import Report
from aheadscore.table.settings import Settings
from aheadscore.tracking.logging import write_report
from aheadscore.tracking.record import FINAL, PROVISIONAL, DailyRecord, VersionDay
from aheadscore.tracking.server import reach

DIGEST = "digest.json"
_DAYS_AT_ONCE = 32  # bounds the sums that a long backfill holds in memory


@dataclass(frozen=True)
class Request:
    """What a job was asked to do."""

    first: date
    last: date
    resolve: Resolve
    now: datetime | None = None
    force: bool = False


@dataclass(frozen=True)
class ScoredDay:
    slot: VersionDay
    report: Report
    probes: list[Probe]
    extent: Extent

    @property
    def counts(self) -> dict[str, int]:
        return {name: self.report.counts["outOfSample"][name] for name in ("rows", "scored")}


@contextmanager
def open_model(config: Config, item: Item, request: Request) -> Iterator[ModelDays]:
    """Read a model's record and tables. Nothing is written until `write_changed` is called."""
    model, entry = item["model"], config.model(item["model"])
    if entry is None or item.get("problem"):
        raise InputError(item.get("problem") or f"No pattern under `models:` matches {model!r}.")
    with reach(config.browser_url) as server, ExitStack() as stack:
        record = DailyRecord(server, entry.experiment, model, config.timezone)
        reader = Reader(item, entry, Opener(model, config.path.parent, entry.options, request.resolve), record)
        usual = Reach.guessed(Calendar(request.first, request.last, entry.lookback, 1), entry, record.latest())
        backlog = Backlog(record, usual.calendar, [version["version"] for version in item["versions"]])
        whole = replace(usual, calendar=backlog.calendar(), counted_from=backlog.abandoned_from)
        failures = []
        try:
            tables = stack.enter_context(reader.read(whole))
        except InputError as error:  # a bad row of weeks ago must not cost today
            if whole.calendar.start == usual.calendar.start or worth_retrying(error):
                raise
            tables = stack.enter_context(reader.read(usual))
            failures.append(f"The days from {whole.calendar.start} were not caught up on. {error}")
        yield ModelDays(item, entry, record, tables, backlog, request, failures)


class ModelDays:
    def __init__(
        self,
        item: Item,
        entry: ModelConfig,
        record: DailyRecord,
        tables: OpenTables,
        backlog: Backlog,
        request: Request,
        failures: list[str],
    ) -> None:
        self.item, self.entry, self.record, self.force = item, entry, record, request.force
        self.job, self.calendar, self._lead, self._backlog = tables.job, tables.calendar, tables.lead, backlog
        self._reading_notes, self.failures = tables.notes, failures
        """Faults that cost some days only."""
        self.deployed = [version["version"] for version in item["versions"]]
        self.runs = record.current(min(self.calendar.limit, self.calendar.trailing(TREND_DAYS)), self.calendar.last)
        self.counts = {slot: run.counts for slot, run in self.runs.items()}
        credited = credits(item, [*backlog.runs, *self.runs], self.calendar)
        self.slicer = Slicer(record.timezone, entry.history_used, tables.issuers, tables.version_col, credited)
        self._aliases = {version["version"]: version["aliases"] for version in (*item["versions"], *item["others"])}
        self._complete = last_complete_day(request.now or datetime.now(UTC), record.timezone)
        self._keeper = Keeper(self.calendar, request.force, tables.sources_begin)

        self._marks = self._find_marks()
        self.due = [slot for slot in self._marks if self._in_reach(slot) and self._is_scored(slot)]
        """The versions' days that have forecasts, oldest first."""
        self._check_versions_named()
        self._check_not_silent()
        self._keep_runs_without_forecasts()

    @property
    def kept(self) -> set[VersionDay]:
        """The runs that stay as they are because the sources now hold less."""
        return self._keeper.kept

    @cached_property
    def changed(self) -> list[VersionDay]:
        return [slot for slot in self.due if self._has_changed(slot)]

    def improvements(self) -> Iterator[ScoredDay]:
        """Each day that is new, or has changed and is no less complete than its run. `counts` is kept in step."""
        faults: dict[VersionDay, InputError] = {}
        for start in range(0, len(self.changed), _DAYS_AT_ONCE):
            for day in self._score_apart(self.changed[start : start + _DAYS_AT_ONCE], faults):
                run = self.runs.get(day.slot)
                if run is None or self._keeper.gives_way(run, day.report, day.extent, self._setup(day.slot[0])):
                    self.counts[day.slot] = day.counts
                    yield day
        if faults:
            (version, first), fault = next(iter(faults.items()))
            if len(faults) == len(self.due):
                raise fault
            more = f" and {plural(len(faults) - 1, 'more day')}" if len(faults) > 1 else ""
            self.failures.append(f"Version {version} was not scored on {first}{more}. {fault}")
            self.due = [slot for slot in self.due if slot not in faults]

    def write_changed(self) -> list[VersionDay]:
        written = []
        for day in self.improvements():
            self._write(day)
            written.append(day.slot)
        self.record.tidy()
        return written

    def repair(self, slot: VersionDay) -> bool:
        """Write again a run that has lost a file, if the sources still hold all of its rows."""
        if slot not in self.due or slot in self.kept:
            return False
        (day,) = self._score([slot])
        if whole := day.extent.amount >= Extent.of_run(self.runs[slot]).amount:
            self._write(day)
        return whole

    @property
    def faults(self) -> list[tuple[str, Fault]]:
        """By version, what is wrong with the record itself. Known once the days have been scored."""
        recorded = {slot: counts["rows"] for slot, counts in self.counts.items()}
        watched = [slot for slot in self._marks if slot[0] == UNNAMED or self._is_watched(slot[0])]
        return [
            *self._keeper.faults(),
            *self._backlog.given_up([(version or self.deployed[0], day) for version, day in watched]),
            *silent_versions(self.item, self.calendar, self.record.timezone, self._marks, recorded),
        ]

    def notes(self) -> Iterator[str]:
        yield from (*self._reading_notes, *self.job.settings.notes)
        versions = {version for version, _ in (*self.due, *self.runs)}
        for version in sorted(set(self.deployed) - versions):
            yield f"Version {version} is deployed but has no forecasts up to {self.calendar.last} to score."
        for version in sorted({version for version, _ in self.due} - self._aliases.keys()):
            yield f"The forecasts name version {version}, which the registry does not hold."
        for version in sorted({slot[0] for slot in self._marks if self._in_reach(slot)} - versions):
            yield f"Version {version} has forecasts but is not scored, as `aliases:` leaves out its aliases."
        if caught_up := [day for version, day in self.changed if day < self.calendar.usual_start]:
            yield f"Went back to {caught_up[0]}, to catch up on days that were missed or still provisional."
        yield from self._keeper.notes()
        for (version, day), counts in self.counts.items():
            if day == self.calendar.last and not counts["rows"] and (version, day) in self.due:
                train_end = self._settings(version).to_dict()["train_end"]
                yield f"Version {version} has only in-sample rows on {day}: its train_end is {train_end}."

    def _score_apart(self, slots: Sequence[VersionDay], faults: dict[VersionDay, InputError]) -> list[ScoredDay]:
        """Bad rows cost only their own day, whose fault is put in `faults`."""
        try:
            return self._score(slots)
        except InputError as fault:
            if worth_retrying(fault):
                raise
            if len(slots) == 1:
                faults[slots[0]] = fault
                return []
        half = len(slots) // 2
        return self._score_apart(slots[:half], faults) + self._score_apart(slots[half:], faults)

    def _score(self, slots: Sequence[VersionDay]) -> list[ScoredDay]:
        recent_days = RECENT_PERIODS * self.calendar.period
        batches = self.job.map(partial(self.slicer.scored, wanted=slots, recent_days=recent_days))
        return [self._joined(slot, [batch[slot] for batch in batches if slot in batch]) for slot in slots]

    def _joined(self, slot: VersionDay, slices: Sequence[ScoredSlice]) -> ScoredDay:
        report = report_of(slices, self._settings(slot[0]))
        counts = report.counts.values()
        extent = replace(
            Extent.of_all([one.extent for one in slices]),
            scored=sum(sample["scored"] for sample in counts) - sum(one.filled_in for one in slices),
            forecasts=sum(sample["scored"] + sample["missingActual"] for sample in counts),
        )
        return ScoredDay(slot, report, [one.probe for one in slices], extent)

    def _write(self, scored: ScoredDay) -> None:
        slot, report = scored.slot, scored.report
        version, day = slot
        waiting = day > self._complete or any(counts["missingActual"] for counts in report.counts.values())
        replaced = self.runs.get(slot)
        tags = {
            "aliases": replaced.tag("aliases") if replaced else ",".join(self._aliases.get(version, ())),
            "fingerprint": self._fingerprints(slot)[0],
            "scored_on": str(self.calendar.last),
            "timezone": self.record.timezone,
            "options": self._setup(version).to_tag(),
            "extent": scored.extent.to_tag(),
            "lead": str(self._lead),
            **{name: str(count) for name, count in scored.counts.items()},
        }
        files = {DIGEST: DaySummary.of(report, scored.probes).model_dump_json().encode()}
        fill = partial(write_report, self.record.server.client, report=report, files=files)
        self.runs[slot] = self.record.write(slot, PROVISIONAL if waiting else FINAL, tags, fill)

    def _find_marks(self) -> dict[VersionDay, Mark]:
        marks: dict[VersionDay, Mark] = defaultdict(Mark)
        for batch in self.job.map(partial(self.slicer.marks, first=self.calendar.start, last=self.calendar.last)):
            for slot, mark in batch.items():
                marks[slot] += mark
        return {slot: marks[slot] for slot in sorted(marks, key=lambda slot: (slot[1], slot[0]))}

    def _has_changed(self, slot: VersionDay) -> bool:
        run = self.runs.get(slot)
        if run is None or (self.force and slot[1] >= self.calendar.first):
            return True
        own, of_format_1 = self._fingerprints(slot)
        return run.tag("fingerprint") != (own if run.tag("extent") else of_format_1)

    def _fingerprints(self, slot: VersionDay) -> tuple[str, str]:
        facts = choices(self._settings(slot[0])), self.record.timezone, self.entry.history, slot[1] > self._complete
        return self._marks[slot].fingerprints(*facts, *self.entry.prediction_choices)

    def _settings(self, version: str) -> Settings:
        return self.slicer.settings_of(self.job.settings, version)

    def _setup(self, version: str) -> Setup:
        return Setup(self.record, self.entry, self._settings(version))

    def _in_reach(self, slot: VersionDay) -> bool:
        return self.calendar.start <= slot[1] <= self.calendar.last

    def _is_watched(self, version: str) -> bool:
        """A version that has lost its alias keeps its credit. One whose alias `aliases:` leaves out has none."""
        recorded = any(version == each for each, _ in self.runs)
        return version in self.deployed or recorded or not self._aliases.get(version)

    def _is_scored(self, slot: VersionDay) -> bool:
        """Where the job predicts, any version could for any day. So only a deployed one begins, and no old day."""
        version, day = slot
        if self.entry.forecasts or slot in self.runs:
            return self._is_watched(version)
        missed = all(day != recorded for _, recorded in self.runs)
        return version in self.deployed and (missed or day >= self.calendar.usual_start)

    def _keep_runs_without_forecasts(self) -> None:
        first_day = min((day for _, day in self._marks), default=None)
        issuing = {issuer.version for issuer in self.slicer.issuers}
        for slot, run in self.runs.items():
            version = slot[0]
            if self._in_reach(slot) and slot not in self._marks and (None in issuing or version in self._aliases):
                setup = self._setup(version) if issuing & {None, version} else None
                self._keeper.without_forecasts(run, first_day, setup)

    def _check_versions_named(self) -> None:
        if rows := sum(self._marks[slot].rows for slot in self.due if slot[0] == UNNAMED):
            raise InputError(
                f"Versions {listing(map(int, self.deployed))} are deployed, and no version is named for "
                f"{plural(rows, 'forecast')}. Store it in the column {self.slicer.version_col!r} (or set "
                "version_col), put {version} in the path, or narrow `aliases:` to one."
            )

    def _check_not_silent(self) -> None:
        """With no record to raise an alert from, forecasts that have stopped would pass for nothing being due."""
        last = self.calendar.last
        latest = max((day for _, day in self._marks if day <= last), default=None)
        watched = self.runs or self.due or "missing" in self.entry.alerts.disable
        if latest and not watched and (last - latest).days >= self.calendar.longest_gap:
            raise InputError(f"Forecasts are missing: there are none after {latest}, up to {last}.")
