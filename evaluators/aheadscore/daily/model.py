"""One model's days: which are due, which have changed, and writing those."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any

from aheadscore.daily.alerts import DaySummary, Fault
from aheadscore.daily.backlog import Backlog
from aheadscore.daily.calendar import Calendar, before, times_of
from aheadscore.daily.config import Config
from aheadscore.daily.deployed import Item
from aheadscore.daily.extent import Extent
from aheadscore.daily.gathering import Gathered, Request
from aheadscore.daily.merging import FILLED
from aheadscore.daily.opener import Opener
from aheadscore.daily.plan import Plan
from aheadscore.daily.reading import Reach, Reader
from aheadscore.daily.sighting import ScoredDay
from aheadscore.daily.silence import silent_versions
from aheadscore.daily.slices import UNNAMED, counts_from_start
from aheadscore.errors import InputError, listing, plural, worth_retrying
from aheadscore.table.kept.storing import KeptRows
from aheadscore.tracking.logging import write_report
from aheadscore.tracking.record import FINAL, PROVISIONAL, DailyRecord, VersionDay
from aheadscore.tracking.server import reach

DIGEST = "digest.json"
_FURTHER_BACK = 10  # days before the limit of catching up, whose runs a job usually looks at too
_DAYS_AT_ONCE = 32  # bounds the sums that a long backfill holds in memory


@contextmanager
def open_model(config: Config, item: Item, request: Request) -> Iterator[ModelDays]:
    """Read a model's record and tables. Nothing is written until `write_changed` is called."""
    if problem := item.get("problem"):
        raise InputError(problem)
    model, entry = item["model"], config.entry_of(item["model"])
    with reach(config.browser_url) as server, ExitStack() as stack:
        asked = Calendar(request.first, request.last, entry.lookback, 1)
        recent = before(asked.limit, _FURTHER_BACK)
        record = DailyRecord(server, entry.experiment, model, config.timezone, item.get("registered"), recent)
        newest = times_of(before(request.last, entry.lookback), request.last, config.timezone)
        opener = Opener(model, config.path.parent, entry.options, request.resolve, newest)
        reader = Reader(item, entry, opener, record, stack, request.without_actuals)
        usual = Reach.guessed(asked, entry, record.latest())
        backlog = Backlog(record, usual.calendar, [version["version"] for version in item["versions"]])
        calendar = backlog.calendar()
        waiting = [file.first_day for file in reader.pending_files]
        if entry.options.absent:  # a zero may stand for a row that is yet to come
            waiting += [day for _, day in backlog.runs if day >= calendar.limit]
        calendar = replace(calendar, behind_since=min([*waiting, calendar.start]))
        whole = replace(usual, calendar=calendar, counted_from=backlog.abandoned_from)
        try:
            days = ModelDays(Gathered(item, entry, record, reader, whole, request), backlog)
        except InputError as error:  # a cell of weeks ago that cannot be read must not cost today
            if whole.calendar.start == usual.calendar.start or worth_retrying(error):
                raise
            days = ModelDays(Gathered(item, entry, record, reader, usual, request), backlog)
            days.failures.append(f"The days from {whole.calendar.start} were not caught up on. {error}")
        yield days


def keep_forecasts(config: Config, item: Item, request: Request) -> None:
    """After a failure, keep what forecasts can be read without the actuals. Their table may be overwritten tonight."""
    if (entry := config.model(item["model"])) and entry.forecasts and entry.actuals:
        with suppress(Exception), open_model(config, item, replace(request, force=False, without_actuals=True)) as days:
            days.keep_forecasts()


class ModelDays:
    def __init__(self, held: Gathered, backlog: Backlog) -> None:
        self._held, self._backlog, self._plan = held, backlog, Plan(held)
        self.item, self.entry, self.record, self.force = held.item, held.entry, held.record, held.request.force
        self.calendar, self.runs, self.deployed = held.calendar, held.runs, held.deployed
        self.job, self.slicer = held.seen.job, held.seen.slicer
        self.failures: list[str] = []
        """Faults that cost some days only."""
        self.digests: dict[str, bytes] = {}
        """Of the runs that this job has written, by their ids."""
        self.counts = {slot: run.counts for slot, run in self.runs.items()}
        self.due = [slot for slot in held.seen.marks if held.in_reach(slot) and self._is_scored(slot)]
        """The versions' days that have forecasts, oldest first."""
        self._check_versions_named()
        self._check_not_silent()
        self._check_start()
        self._plan.keep_runs_without_forecasts()

    @property
    def kept(self) -> dict[VersionDay, str]:
        """The runs that stay as they are because the sources now hold less, each with the reason."""
        return self._plan.keeper.kept

    @cached_property
    def changed(self) -> list[VersionDay]:
        """The days that are scored, to see what they give now."""
        return [slot for slot in self.due if slot in self._held.recovered.taken or self._held.differs(slot)]

    def improvements(self) -> Iterator[ScoredDay]:
        """Each day that is new, or has changed and is no less complete than its run. `counts` is kept in step."""
        faults: dict[VersionDay, InputError] = {}
        for start in range(0, len(self.changed), _DAYS_AT_ONCE):
            for scored in self._score_apart(self.changed[start : start + _DAYS_AT_ONCE], faults):
                run = self.runs.get(scored.slot)
                if day := self._plan.in_place_of(run, scored) if run else scored:
                    self.counts[day.slot] = day.counts
                    yield day
        if faults:
            (version, first), fault = next(iter(faults.items()))
            if len(faults) == len(self.due):
                raise fault
            more = f" and {plural(len(faults) - 1, 'more day')}" if len(faults) > 1 else ""
            self.failures.append(f"Version {version} was not scored on {first}{more}. {fault}")
            self.due = [slot for slot in self.due if slot not in faults]

    def preview(self) -> list[dict[str, Any]]:
        """For each day that is due: whether it is new, changed, unchanged or kept, and why."""
        plans = {
            day.slot: ("changed", self._plan.why_replaced(run, day))
            if (run := self.runs.get(day.slot))
            else ("new", "")
            for day in self.improvements()
        }
        plans |= {slot: ("kept", why) for slot, why in self.kept.items()}
        due = ((slot, *plans.get(slot, ("unchanged", ""))) for slot in self.due)
        return [
            {"version": slot[0], "day": str(slot[1]), **self.counts[slot], "state": state, "why": why}
            for slot, state, why in due
        ]

    def write_changed(self) -> list[VersionDay]:
        written = []
        try:
            for day in self.improvements():
                self._write(day)
                written.append(day.slot)
        except InputError:
            self._held.keep_pending()
            raise
        self._held.keep_pending()
        self.record.tidy(everywhere=bool(written))
        if self._first_with_rows > date.min:
            self.record.erase_rows_before(self._first_with_rows, self.calendar.limit)
        return written

    def keep_forecasts(self) -> None:
        """Keep those that no run holds, unless that would drop kept ones which were read in another way."""
        if all(file.reading == self._held.reader.reading for file in self._held.reader.pending_files):
            self._held.keep_pending()

    def repair(self, slot: VersionDay) -> bool:
        """Write again a run that has lost a file, if its rows are all still to be had."""
        if slot not in self.due or slot in self.kept:
            return False
        (day,) = self._held.seen.score([slot], self._held.stock is not None)
        if whole := day.extent.amount >= Extent.of_run(self.runs[slot]).amount:
            self._write(day)
        return whole

    @property
    def faults(self) -> list[tuple[str, Fault]]:
        """By version, what is wrong with the record itself. Known once the days have been scored."""
        recorded, marks = {slot: counts["rows"] for slot, counts in self.counts.items()}, self._held.seen.marks
        watched = [slot for slot in marks if slot[0] == UNNAMED or self._held.is_watched(slot[0])]
        return [
            *self._plan.keeper.faults(),
            *(self._held.source or self._held.seen).faults(self.deployed[0]),
            *self._backlog.given_up([(version or self.deployed[0], day) for version, day in watched]),
            *silent_versions(self.item, self.calendar, self.record.timezone, marks, recorded),
        ]

    def notes(self) -> Iterator[str]:
        held = self._held
        yield from (*held.reader.notes, *self.job.settings.notes, *(held.stock.notes if held.stock else ()))
        versions = {version for version, _ in (*self.due, *self.runs)}
        for version in sorted(set(self.deployed) - versions):
            yield f"Version {version} is deployed but has no forecasts up to {self.calendar.last} to score."
        for version in sorted({version for version, _ in self.due} - held.aliases.keys()):
            yield f"The forecasts name version {version}, which the registry does not hold."
        for version in sorted({slot[0] for slot in held.seen.marks if held.in_reach(slot)} - versions):
            yield f"Version {version} has forecasts but is not scored, as `aliases:` leaves out its aliases."
        if caught_up := [day for version, day in self.changed if day < self.calendar.usual_start]:
            yield f"Went back to {caught_up[0]}, to catch up on days that were missed or still provisional."
        if refused := {slot: count for slot, count in held.recovered.refused.items() if held.in_reach(slot)}:
            first, last = (pick(day for _, day in refused) for pick in (min, max))
            yield (
                f"The source has changed {plural(sum(refused.values()), 'forecast')} after scoring, or to the actual "
                f"itself. They stay as they were issued. To take the changes, run `aheadscore daily --from {first} "
                f"--to {last} --accept-changes`."
            )
        yield from self._plan.keeper.notes()
        for (version, day), counts in self.counts.items():
            if day == self.calendar.last and not counts["rows"] and (version, day) in self.due:
                train_end = held.seen.settings(version).to_dict()["train_end"]
                yield f"Version {version} has only in-sample rows on {day}: its train_end is {train_end}."

    def _score_apart(self, slots: Sequence[VersionDay], faults: dict[VersionDay, InputError]) -> list[ScoredDay]:
        """A fault that cannot be set aside costs only its own day, and is put in `faults`."""
        try:
            return self._held.seen.score(slots, self._held.stock is not None)
        except InputError as fault:
            if worth_retrying(fault):
                raise
            if len(slots) == 1:
                faults[slots[0]] = fault
                return []
        half = len(slots) // 2
        return self._score_apart(slots[:half], faults) + self._score_apart(slots[half:], faults)

    def _write(self, scored: ScoredDay) -> None:
        slot, report = scored.slot, scored.report
        version, day = slot
        waiting = day > self._held.complete or any(counts["missingActual"] for counts in report.counts.values())
        replaced, setup = self.runs.get(slot), self._plan.setup(version)
        of_source = not scored.merged and slot not in self._held.recovered.taken
        tags = {
            **self._held.request.tags,
            "aliases": replaced.tag("aliases") if replaced else ",".join(self._held.aliases.get(version, ())),
            "served": (replaced and replaced.tag("served")) or self._held.served,
            "fingerprint": self._held.fingerprints(slot)[0] if of_source else "merged",
            "scored_on": str(self.calendar.last),
            "timezone": self.record.timezone,
            "options": setup.to_tag(),
            "extent": scored.extent.to_tag(),
            "lead": str(self._held.tables.lead),
            **{name: str(count) for name, count in scored.counts.items()},
        }
        if aside := (self._held.source or self._held.seen).set_aside[slot]:
            tags["set_aside"] = str(aside)
            report = report.with_notes([f"Set aside as bad, and not counted here: {plural(aside, 'row')}."])
        if scored.rows is not None and (waiting or day >= self._first_with_rows):
            tags |= {"reading": self._held.reading(version), "content": self._plan.content(scored)}
            report.kept_rows = KeptRows(scored.rows.drop_columns(FILLED))
        elif scored.rows is None and self.entry.keep_rows is not False:
            report.kept_rows = self._held.reader.why_no_rows()
        files = {DIGEST: DaySummary.of(report, scored.probes).model_dump_json().encode()}
        params = next((issuer.params for issuer in self.slicer.issuers if issuer.version == version), None)
        registered = (*self.item["versions"], *self.item["others"])
        model_id = next((one["model_id"] for one in registered if one["version"] == version), None)

        def fill(run: Any) -> None:
            write_report(self.record.server.client, run, report, files=files, params=params)
            self.record.link_to_model(run, model_id)

        self.runs[slot] = self.record.write(slot, PROVISIONAL if waiting else FINAL, tags, fill)
        self.digests[self.runs[slot].id] = files[DIGEST]

    @property
    def _first_with_rows(self) -> date:
        days = self.entry.keep_rows
        return date.min if isinstance(days, bool | None) else before(self.calendar.last, days - 1)

    def _is_scored(self, slot: VersionDay) -> bool:
        """Where the job predicts, any version could for any day. So only a deployed one begins, and no old day."""
        version, day = slot
        if self.entry.forecasts or slot in self.runs:
            return self._held.is_watched(version)
        missed = all(day != recorded for _, recorded in self.runs)
        return version in self.deployed and (missed or day >= self.calendar.usual_start)

    def _check_versions_named(self) -> None:
        if rows := sum(self._held.seen.marks[slot].rows for slot in self.due if slot[0] == UNNAMED):
            raise InputError(
                f"Versions {listing(map(int, self.deployed))} are deployed, and no version is named for "
                f"{plural(rows, 'forecast')}. Store it in the column {self.slicer.version_col!r} (or set "
                "version_col), put {version} in the path, or narrow `aliases:` to one."
            )

    def _check_start(self) -> None:
        """Only a table that holds nothing but its newest forecasts starts where they do."""
        first = min(day for _, day in self._held.seen.marks)
        is_new = not (self.record.latest() or self._held.reader.pending_files)
        if any(map(counts_from_start, self.job.settings.models)) and (
            self._held.stock is None or (is_new and first < before(self.calendar.last, self.calendar.period))
        ):
            raise InputError(
                "steps: from-start is for a table that is overwritten with its newest forecasts, whose rows the job "
                f"keeps. This one begins on {first}. Store each forecast's origin or step with it."
            )

    def _check_not_silent(self) -> None:
        """With no record to raise an alert from, forecasts that have stopped would pass for nothing being due."""
        last = self.calendar.last
        latest = max((day for _, day in self._held.seen.marks if day <= last), default=None)
        watched = self.runs or self.due or "missing" in self.entry.alerts.disable
        if latest and not watched and (last - latest).days >= self.calendar.longest_gap:
            raise InputError(f"Forecasts are missing: there are none after {latest}, up to {last}.")
