"""One model's days: which are due, which have changed, and writing those."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from aheadscore.daily.alerts import RECENT_PERIODS, DaySummary, Fault
from aheadscore.daily.backlog import Backlog
from aheadscore.daily.calendar import TREND_DAYS, Calendar, before
from aheadscore.daily.choices import Setup, choices
from aheadscore.daily.config import Config, ModelConfig
from aheadscore.daily.crediting import credits
from aheadscore.daily.days import last_complete_day
from aheadscore.daily.deployed import Item
from aheadscore.daily.extent import Earliest, Extent
from aheadscore.daily.fingerprints import Mark, fingerprint
from aheadscore.daily.keeping import Keeper, begins_after
from aheadscore.daily.merging import FILLED, Outcomes, merged_actuals, merged_forecasts
from aheadscore.daily.opener import Opener, Resolve
from aheadscore.daily.reading import OpenTables, Reach, Reader
from aheadscore.daily.sighting import ScoredDay, Sighting
from aheadscore.daily.silence import silent_versions
from aheadscore.daily.slices import UNNAMED, counts_from_start
from aheadscore.daily.stock import Recovered, Stock, in_slots, origins_of, report_on
from aheadscore.errors import InputError, NoForecasts, listing, plural, worth_retrying
from aheadscore.results import Report
from aheadscore.table.kept.storing import KeptRows
from aheadscore.times.times import Times
from aheadscore.tracking.contents import SUMS
from aheadscore.tracking.logging import write_report
from aheadscore.tracking.record import FINAL, PROVISIONAL, DailyRecord, Entry, VersionDay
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
    accept_changes: bool = False


@contextmanager
def open_model(config: Config, item: Item, request: Request) -> Iterator[ModelDays]:
    """Read a model's record and tables. Nothing is written until `write_changed` is called."""
    model, entry = item["model"], config.model(item["model"])
    if entry is None or item.get("problem"):
        raise InputError(item.get("problem") or f"No pattern under `models:` matches {model!r}.")
    with reach(config.browser_url) as server, ExitStack() as stack:
        record = DailyRecord(server, entry.experiment, model, config.timezone, item.get("registered"))
        reader = Reader(item, entry, Opener(model, config.path.parent, entry.options, request.resolve), record, stack)
        usual = Reach.guessed(Calendar(request.first, request.last, entry.lookback, 1), entry, record.latest())
        backlog = Backlog(record, usual.calendar, [version["version"] for version in item["versions"]])
        calendar = backlog.calendar()
        waiting = [file.first_day for file in reader.pending_files]
        if entry.options.absent:  # a zero may stand for a row that is yet to come
            waiting += [day for _, day in backlog.runs if day >= calendar.limit]
        calendar = replace(calendar, behind_since=min([*waiting, calendar.start]))
        whole = replace(usual, calendar=calendar, counted_from=backlog.abandoned_from)
        try:
            days = ModelDays(item, entry, record, reader, whole, backlog, request)
        except InputError as error:  # a cell of weeks ago that cannot be read must not cost today
            if whole.calendar.start == usual.calendar.start or worth_retrying(error):
                raise
            days = ModelDays(item, entry, record, reader, usual, backlog, request)
            days.failures.append(f"The days from {whole.calendar.start} were not caught up on. {error}")
        yield days


class ModelDays:
    def __init__(
        self,
        item: Item,
        entry: ModelConfig,
        record: DailyRecord,
        reader: Reader,
        reach: Reach,
        backlog: Backlog,
        request: Request,
    ) -> None:
        self.item, self.entry, self.record, self.force = item, entry, record, request.force
        self._reader, self._backlog, self._request = reader, backlog, request
        self.failures: list[str] = []
        """Faults that cost some days only."""
        self.deployed = [version["version"] for version in item["versions"]]
        self._aliases = {version["version"]: version["aliases"] for version in (*item["versions"], *item["others"])}
        self._complete = last_complete_day(request.now or datetime.now(UTC), record.timezone)
        self._read(reach)
        self.job, self.slicer = self._seen.job, self._seen.slicer
        self.counts = {slot: run.counts for slot, run in self.runs.items()}
        self.due = [slot for slot in self._seen.marks if self._in_reach(slot) and self._is_scored(slot)]
        """The versions' days that have forecasts, oldest first."""
        self._check_versions_named()
        self._check_not_silent()
        self._check_start()
        self._keep_runs_without_forecasts()

    def _read(self, reach: Reach) -> None:
        """Read the sources and, if they lack forecasts that were kept, the actuals again with those."""
        reader, empty = self._reader, None
        try:
            self._tables = reader.read(reach)
            self.calendar = self._tables.calendar
        except NoForecasts as error:
            self.calendar, empty = reach.calendar, error
        self.runs = self.record.current(
            min(self.calendar.limit, self.calendar.trailing(TREND_DAYS)), self.calendar.last
        )
        self._stock = reader.stock()
        self._source = None if empty else self._sight(self._tables)
        self._recovered = self._recover()
        if self._recovered.taken:
            self._tables = reader.read(reach, self._recovered.table)
        elif self._source is None:
            raise empty or NoForecasts()
        self._seen = self._source if self._source and not self._recovered.taken else self._sight(self._tables)
        self._keeper = Keeper(self.calendar, self.force, self._tables.sources_begin)

    def _sight(self, tables: OpenTables) -> Sighting:
        latest = self.record.latest()
        served = latest.tag("served").partition("@")[0] if latest else ""
        credited = credits(self.item, [*self._backlog.runs, *self.runs], self.calendar, served)
        return Sighting(tables, self.record.timezone, self.entry.history_used, credited)

    def _recover(self) -> Recovered:
        stock, source, calendar = self._stock, self._source, self.calendar
        if stock is None:
            return Recovered()
        held = source.marks if source else {}

        def of_source(days: set[date]) -> pa.Table | None:
            return source and source.issued([slot for slot in held if slot[1] in days])

        def mergeable(runs: Sequence[Entry]) -> list[Entry]:
            return [run for run in runs if not self._is_forced((run.version, run.day)) and self._is_alike(run)]

        accept = self._request.accept_changes or not self.entry.forecasts
        first = min((file.first_day for file in stock.files), default=None)
        coming = first and source and self._coming(source, before(first, 1))
        with_pending = first is not None and not (coming is not None and stock.holds_no_more_than(coming))
        changed = [run for slot, run in self.runs.items() if self._in_reach(slot) and self._differs(slot)]
        if not stock.recover(stock.kept(mergeable(changed), with_pending), of_source, accept).taken:
            return Recovered()
        # The alert rules also look at the forecasts of the days before.
        since = before(calendar.start, RECENT_PERIODS * calendar.period)
        recent = self.record.current(since, calendar.last).values()
        runs = [run for run in recent if run.day < calendar.start or self._differs((run.version, run.day))]
        kept = stock.kept(mergeable(runs), with_pending)
        return stock.recover(kept, lambda _: source and source.issued(held), accept)

    def _coming(self, seen: Sighting, after: date) -> pa.Table | None:
        """The watched versions' forecasts for the days after one, as far as they have been issued."""
        table = seen.issued([slot for slot in seen.marks if slot[1] > after and self._is_watched(slot[0])])
        until = 1000 * self.record.start_of(self.calendar.last + timedelta(self.calendar.period + 1)) - 1
        newest = max([until, *(file.newest_origin for file in self._reader.pending_files)])
        return table and table.filter(origins_of(table) <= newest)

    @property
    def kept(self) -> set[VersionDay]:
        """The runs that stay as they are because the sources now hold less."""
        return self._keeper.kept

    @cached_property
    def changed(self) -> list[VersionDay]:
        """The days that are scored, to see what they give now."""
        return [slot for slot in self.due if slot in self._recovered.taken or self._differs(slot)]

    def improvements(self) -> Iterator[ScoredDay]:
        """Each day that is new, or has changed and is no less complete than its run. `counts` is kept in step."""
        faults: dict[VersionDay, InputError] = {}
        for start in range(0, len(self.changed), _DAYS_AT_ONCE):
            for scored in self._score_apart(self.changed[start : start + _DAYS_AT_ONCE], faults):
                run = self.runs.get(scored.slot)
                if day := self._in_place_of(run, scored) if run else scored:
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
        try:
            for day in self.improvements():
                self._write(day)
                written.append(day.slot)
        except InputError:
            self._keep_pending()
            raise
        self._keep_pending()
        self.record.tidy()
        if self._first_with_rows > date.min:
            self.record.erase_rows_before(self._first_with_rows)
        return written

    def repair(self, slot: VersionDay) -> bool:
        """Write again a run that has lost a file, if its rows are all still to be had."""
        if slot not in self.due or slot in self.kept:
            return False
        (day,) = self._seen.score([slot], self._stock is not None)
        if whole := day.extent.amount >= Extent.of_run(self.runs[slot]).amount:
            self._write(day)
        return whole

    @property
    def faults(self) -> list[tuple[str, Fault]]:
        """By version, what is wrong with the record itself. Known once the days have been scored."""
        recorded, marks = {slot: counts["rows"] for slot, counts in self.counts.items()}, self._seen.marks
        watched = [slot for slot in marks if slot[0] == UNNAMED or self._is_watched(slot[0])]
        return [
            *self._keeper.faults(),
            *(self._source or self._seen).faults(self.deployed[0]),
            *self._backlog.given_up([(version or self.deployed[0], day) for version, day in watched]),
            *silent_versions(self.item, self.calendar, self.record.timezone, marks, recorded),
        ]

    def notes(self) -> Iterator[str]:
        yield from (*self._reader.notes, *self.job.settings.notes, *(self._stock.notes if self._stock else ()))
        versions = {version for version, _ in (*self.due, *self.runs)}
        for version in sorted(set(self.deployed) - versions):
            yield f"Version {version} is deployed but has no forecasts up to {self.calendar.last} to score."
        for version in sorted({version for version, _ in self.due} - self._aliases.keys()):
            yield f"The forecasts name version {version}, which the registry does not hold."
        for version in sorted({slot[0] for slot in self._seen.marks if self._in_reach(slot)} - versions):
            yield f"Version {version} has forecasts but is not scored, as `aliases:` leaves out its aliases."
        if caught_up := [day for version, day in self.changed if day < self.calendar.usual_start]:
            yield f"Went back to {caught_up[0]}, to catch up on days that were missed or still provisional."
        if refused := {slot: count for slot, count in self._recovered.refused.items() if self._in_reach(slot)}:
            first, last = (pick(day for _, day in refused) for pick in (min, max))
            yield (
                f"The source has changed {plural(sum(refused.values()), 'forecast')} after scoring, or to the actual "
                f"itself. They stay as they were issued. To take the changes, run `aheadscore daily --from {first} "
                f"--to {last} --accept-changes`."
            )
        yield from self._keeper.notes()
        for (version, day), counts in self.counts.items():
            if day == self.calendar.last and not counts["rows"] and (version, day) in self.due:
                train_end = self._seen.settings(version).to_dict()["train_end"]
                yield f"Version {version} has only in-sample rows on {day}: its train_end is {train_end}."

    def _score_apart(self, slots: Sequence[VersionDay], faults: dict[VersionDay, InputError]) -> list[ScoredDay]:
        """A fault that cannot be set aside costs only its own day, and is put in `faults`."""
        try:
            return self._seen.score(slots, self._stock is not None)
        except InputError as fault:
            if worth_retrying(fault):
                raise
            if len(slots) == 1:
                faults[slots[0]] = fault
                return []
        half = len(slots) // 2
        return self._score_apart(slots[:half], faults) + self._score_apart(slots[half:], faults)

    def _in_place_of(self, run: Entry, day: ScoredDay) -> ScoredDay | None:
        """The day as it replaces its run, or None if that stays."""
        keeper, stock, forced = self._keeper, self._stock, self._is_forced(day.slot)
        old = stock.rows_of(run) if stock and not forced else None
        if stock is None or old is None or day.rows is None or not self._is_alike(run):
            if stock and old is not None and self._was_overwritten(day.slot, stock, run):
                keeper.keep(run)
                return None
            setup = self._setup(run.version)
            return day if keeper.gives_way(run, self._stored_report(run), day.report, day.extent, setup) else None
        outcomes = merged_actuals(day.rows, old, stock.layout)
        if less := bool(outcomes.vanished.any() or outcomes.shortened.any()):
            day = self._with_outcomes(run, day, outcomes)
        unchanged = (less or day.slot in self._recovered.taken) and self._content(day) == run.tag("content")
        if unchanged or (less and self.entry.options.hierarchy is not None):  # upper levels need the lost history
            if less:
                keeper.keep(run)
            return None
        if stock.layout.digest(old) != stock.layout.digest(outcomes.table) and self.entry.forecasts:
            added = len(outcomes.table) > len(old)
            keeper.note(run, "forecasts for {days} were " + ("added" if added else "rewritten") + " afterwards")
        return day

    def _was_overwritten(self, slot: VersionDay, stock: Stock, run: Entry) -> bool:
        fresh, kept = self._seen.issued([slot]), stock.kept([run], with_pending=False)
        accept = self._request.accept_changes or not self.entry.forecasts
        return bool(fresh and kept and merged_forecasts(fresh, kept, stock.layout, accept).refused.any())

    def _with_outcomes(self, run: Entry, day: ScoredDay, outcomes: Outcomes) -> ScoredDay:
        """The day with the actuals and scales that only its run still has. Unless they aged out, that is a loss."""
        was, sources, table = Extent.of_run(run), self._keeper.sources(), outcomes.table
        times = self.job.settings.grid.positions(Times.of(table["time"], "time"))[outcomes.vanished]
        went_with_forecasts = self.entry.actuals is None and day.slot in self._recovered.taken
        lost = len(times) if sources.actual is None else int(np.count_nonzero(times >= sources.actual))
        if lost and not went_with_forecasts:
            self._keeper.lose(run, (lost, "scored rows"))
        elif outcomes.shortened.any() and not (
            went_with_forecasts or begins_after(sources.actual, was.earliest.actual)
        ):
            self._keeper.lose(run, (max(was.history - day.extent.history, 1), "actuals of history"))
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

    def _write(self, scored: ScoredDay) -> None:
        slot, report = scored.slot, scored.report
        version, day = slot
        waiting = day > self._complete or any(counts["missingActual"] for counts in report.counts.values())
        replaced, setup = self.runs.get(slot), self._setup(version)
        of_source = not scored.merged and slot not in self._recovered.taken
        tags = {
            "aliases": replaced.tag("aliases") if replaced else ",".join(self._aliases.get(version, ())),
            "served": (replaced and replaced.tag("served")) or self._served,
            "fingerprint": self._fingerprints(slot)[0] if of_source else "merged",
            "scored_on": str(self.calendar.last),
            "timezone": self.record.timezone,
            "options": setup.to_tag(),
            "extent": scored.extent.to_tag(),
            "lead": str(self._tables.lead),
            **{name: str(count) for name, count in scored.counts.items()},
        }
        if aside := (self._source or self._seen).set_aside[slot]:
            tags["set_aside"] = str(aside)
            report = report.with_notes([f"Set aside as bad, and not counted here: {plural(aside, 'row')}."])
        if scored.rows is not None and day >= self._first_with_rows:
            tags |= {"reading": self._reading(version), "content": self._content(scored)}
            report.kept_rows = KeptRows(scored.rows.drop_columns(FILLED))
        elif scored.rows is None and self.entry.keep_rows is not False:
            report.kept_rows = self._reader.why_no_rows()
        files = {DIGEST: DaySummary.of(report, scored.probes).model_dump_json().encode()}
        fill = partial(write_report, self.record.server.client, report=report, files=files)
        self.runs[slot] = self.record.write(slot, PROVISIONAL if waiting else FINAL, tags, fill)

    def _keep_pending(self) -> None:
        """Keep the forecasts that no run holds: those for days to come, and kept ones whose day was not written."""
        if (stock := self._stock) is None or not self.entry.forecasts:
            return
        latest, calendar = self.record.latest(), self.calendar
        newest = max(calendar.last, latest.day if latest else date.min)
        after = min([newest, *(before(file.first_day, 1) for file in stock.files)])
        table = self._coming(self._seen, max(after, before(calendar.limit, calendar.catch_up)))
        stock.keep_pending(table and table.filter(~in_slots(table, self.runs)))

    @cached_property
    def _served(self) -> str:
        """The champion, and the newest origin that has been seen under it."""
        coming = self._stock and self._coming(self._seen, before(self.calendar.last, 1))
        return f"{self.deployed[0]}@{origins_of(coming).max() if coming else ''}"

    @property
    def _first_with_rows(self) -> date:
        days = self.entry.keep_rows
        return date.min if isinstance(days, bool | None) else before(self.calendar.last, days - 1)

    def _content(self, day: ScoredDay) -> str:
        """A hash of all that a day's report is made from."""
        assert self._stock is not None and day.rows is not None
        more = [name for name in day.rows.column_names if not name.startswith("aheadscore_")]
        history = self._seen.marks[day.slot].actuals if self.entry.options.hierarchy else None
        return fingerprint(self._stock.layout.digest(day.rows, more), history, *self._facts(self._seen, day.slot))

    def _differs(self, slot: VersionDay) -> bool:
        """Whether the sources give anything but what the day's run was made from."""
        run = self.runs.get(slot)
        if run is None or (self.force and slot[1] >= self.calendar.first):
            return True
        if self._source is None or slot not in self._source.marks:
            return True
        own, of_format_1 = self._fingerprints(slot)
        return run.tag("fingerprint") != (own if run.tag("extent") else of_format_1)

    def _fingerprints(self, slot: VersionDay) -> tuple[str, str]:
        source = self._source or self._seen
        return source.marks.get(slot, Mark()).fingerprints(*self._facts(source, slot))

    def _facts(self, seen: Sighting, slot: VersionDay) -> tuple[object, ...]:
        day_is_over = slot[1] > self._complete
        job = self.record.timezone, self.entry.history, day_is_over, *self.entry.prediction_choices
        return choices(seen.settings(slot[0])), *job

    def _setup(self, version: str) -> Setup:
        return Setup(self.record, self.entry, self._seen.settings(version))

    def _is_alike(self, run: Entry) -> bool:
        """Whether the run's rows were scored as today's are, so that the two can be merged."""
        return run.tag("reading") == self._reading(run.version)

    def _is_forced(self, slot: VersionDay) -> bool:
        """Whether the day is to be made from the sources alone. One that they lack altogether keeps its rows."""
        held = self._source.marks if self._source else {}
        return self.force and slot[1] >= self.calendar.usual_start and slot in held

    def _reading(self, version: str) -> str:
        return f"{self._reader.reading}.{self._reader.scoring(version)}"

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
        first_day = min((day for _, day in self._seen.marks), default=None)
        issuing = {issuer.version for issuer in self.slicer.issuers}
        for slot, run in self.runs.items():
            version = slot[0]
            if self._in_reach(slot) and slot not in self._seen.marks and (None in issuing or version in self._aliases):
                setup = self._setup(version) if issuing & {None, version} else None
                self._keeper.without_forecasts(run, first_day, setup)

    def _check_versions_named(self) -> None:
        if rows := sum(self._seen.marks[slot].rows for slot in self.due if slot[0] == UNNAMED):
            raise InputError(
                f"Versions {listing(map(int, self.deployed))} are deployed, and no version is named for "
                f"{plural(rows, 'forecast')}. Store it in the column {self.slicer.version_col!r} (or set "
                "version_col), put {version} in the path, or narrow `aliases:` to one."
            )

    def _check_start(self) -> None:
        """Only a table that holds nothing but its newest forecasts starts where they do."""
        first = min(day for _, day in self._seen.marks)
        is_new = not (self.record.latest() or self._reader.pending_files)
        if any(map(counts_from_start, self.job.settings.models)) and (
            self._stock is None or (is_new and first < before(self.calendar.last, self.calendar.period))
        ):
            raise InputError(
                "steps: from-start is for a table that is overwritten with its newest forecasts, whose rows the job "
                f"keeps. This one begins on {first}. Store each forecast's origin or step with it."
            )

    def _check_not_silent(self) -> None:
        """With no record to raise an alert from, forecasts that have stopped would pass for nothing being due."""
        last = self.calendar.last
        latest = max((day for _, day in self._seen.marks if day <= last), default=None)
        watched = self.runs or self.due or "missing" in self.entry.alerts.disable
        if latest and not watched and (last - latest).days >= self.calendar.longest_gap:
            raise InputError(f"Forecasts are missing: there are none after {latest}, up to {last}.")
