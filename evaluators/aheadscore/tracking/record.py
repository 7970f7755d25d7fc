"""A model's daily record in MLflow: one current run for each version and day, whatever happens to the jobs.

MLflow has no transactions, so the record rests on three rules:

- A run counts only once it has its status tag, which is written after all of its contents.
- Of the runs that count for one version and day, the one that was written last is current. Every job agrees on
  which that is, and none removes it.
- Each job ends by clearing away the rest: runs that were replaced, and runs whose writer never finished.
"""

from __future__ import annotations

import getpass
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from mlflow.entities import LoggedModelInput, Run, RunTag
from mlflow.exceptions import MlflowException

from aheadscore.tracking import private
from aheadscore.tracking.contents import FOLDER, ROWS_FILE
from aheadscore.tracking.files import LostFile, read_file, write_file
from aheadscore.tracking.paragraphs import DESCRIPTION, LONGEST, alerts_note, link
from aheadscore.tracking.registry import pages, registered_at
from aheadscore.tracking.server import Server, is_outage
from aheadscore.tracking.side_runs import WRITTEN, SideRuns, clock, order_written

FINAL, PROVISIONAL, SUPERSEDED = "final", "provisional", "superseded"
_STATUS = "aheadscore.status"
_HISTORY = {
    "alerts": ("alerts.json",),
    "verdict": ("comparison.json", "comparison.html"),
    "new_alerts": (),
    "review": (),
}
"""The tags that a run inherits from the one that it replaces, each with the files that it vouches for."""
_ATTEMPTS = 5
_MOST_SEARCHES = 8
_MOST_RECENT = 400

VersionDay = tuple[str, date]
"""A version and a day."""


def start_of(day: date, timezone: str) -> int:
    """Midnight in milliseconds. A day's run has it as its start time, so that MLflow's lists are in order of days."""
    return round(datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(timezone)).timestamp() * 1000)


@dataclass(frozen=True)
class Entry:
    """A run of the record."""

    run: Run

    def tag(self, name: str) -> str:
        return self.run.data.tags.get(f"aheadscore.{name}", "")

    @property
    def id(self) -> str:
        return self.run.info.run_id

    @property
    def version(self) -> str:
        return self.tag("version")

    @property
    def day(self) -> date:
        return date.fromisoformat(self.tag("day"))

    @property
    def counts(self) -> dict[str, int]:
        """Out-of-sample rows, and those of them that were scored."""
        return {name: int(self.tag(name)) for name in ("rows", "scored")}

    @property
    def complete(self) -> bool:
        return self.tag("status") in (FINAL, PROVISIONAL)


class DailyRecord:
    """The runs of one model. Reading never writes: the experiment is created with the first run."""

    def __init__(
        self,
        server: Server,
        experiment: str,
        model: str,
        timezone: str = "UTC",
        registered: int | None = None,
        recent: date = date.max,
    ) -> None:
        """Two arguments only save requests: when the model was `registered`, in milliseconds, and the first of the
        `recent` days, whose runs are then all fetched at once.
        """
        self.server, self.model, self.timezone, self._client = server, model, timezone, server.client
        self.side = SideRuns(server, experiment, model)
        self._registered = registered or registered_at(server.client, model)
        self._open(model, recent)
        if (
            self._registered
            and (latest := self.latest())
            and latest.tag("registered") not in ("", str(self._registered))
        ):
            self._open(f"{model}@{self._registered}", recent)

    def _open(self, identity: str, recent: date) -> None:
        self.identity = self.side.owner = identity
        """The model's name and, if a deleted model of that name has a record, when this one was registered."""
        self._seen: dict[VersionDay, list[Entry]] = {}
        self._searched: tuple[str, ...] = ()
        self._all_seen_from = date.max if self.experiment_id else date.min
        self._latest: dict[date | None, Entry | None] = {}
        if self.experiment_id and recent < date.max:
            # A day's run starts no sooner than that day does in some time zone.
            since = f"{self._filter('')} AND attributes.start_time >= {self.start_of(recent - timedelta(2))}"
            page = self._client.search_runs([self.experiment_id], since, max_results=_MOST_RECENT)
            if len(page) < _MOST_RECENT and not page.token:
                self._seen, self._all_seen_from = _by_slot(map(Entry, page)), recent
            if finished := [run for run in page if run.info.status == "FINISHED"]:
                self._latest[None] = Entry(finished[0])

    @property
    def experiment_id(self) -> str | None:
        return self.side.experiment_id

    @property
    def _key(self) -> str:
        """Runs are found by a tag of this name, whose value is the day. A filter cannot quote every model's name, and
        MLflow indexes the names of tags alone: a search never visits another model's runs.
        """
        return f"key.{hashlib.sha256(self.identity.encode()).hexdigest()[:16]}"

    def current(self, first: date = date.min, last: date = date.max) -> dict[VersionDay, Entry]:
        """The current run of each version on each of these days, oldest day first."""
        unseen = first < self._all_seen_from
        for prefix in _prefixes(first, min(last, self._all_seen_from)) if unseen else ():
            if not prefix.startswith(self._searched):  # a job asks for overlapping days many times
                self._seen |= _by_slot(self._search(prefix))
                self._searched += (prefix,)
        found = self._seen
        slots = sorted((slot for slot in found if first <= slot[1] <= last), key=lambda slot: (slot[1], int(slot[0])))
        return {slot: entry for slot in slots if (entry := _current(found[slot]))}

    def latest(self, unless_scored_on: date | None = None) -> Entry | None:
        """The latest day's run as the job first found it, perhaps leaving out those that one day's job wrote."""
        if unless_scored_on not in self._latest:
            self._latest[unless_scored_on] = self._find_latest(unless_scored_on)
        return self._latest[unless_scored_on]

    def _find_latest(self, unless_scored_on: date | None) -> Entry | None:
        if self.experiment_id is None:
            return None
        finished = f"{self._filter('')} AND attributes.status = 'FINISHED'"
        if unless_scored_on:
            finished += f" AND tags.`aheadscore.scored_on` != '{unless_scored_on}'"
        return next(map(Entry, self._client.search_runs([self.experiment_id], finished, max_results=1)), None)

    def start_of(self, day: date) -> int:
        return start_of(day, self.timezone)

    def write(self, slot: VersionDay, status: str, tags: Mapping[str, str], fill: Callable[[Run], object]) -> Entry:
        """Make a new run current. `fill` logs its contents; the run that it replaces stays until that is done.

        Another job may take this run for a dead one and clear it away. Then it is written again, unless that job
        has replaced the old run itself.
        """
        replaced = {entry.id for entry in self._seen.get(slot, [])}
        predecessor = _current(self._seen.get(slot, []))
        for _ in range(_ATTEMPTS):
            run = self._create(slot, tags)
            try:
                with self.server.unless_deleted(run.info.run_id):
                    fill(run)
                    if predecessor:
                        self._inherit(Entry(run), predecessor)
                    self._client.set_tag(run.info.run_id, _STATUS, status, synchronous=True)
                    self._finish(Entry(run))
            except BaseException as error:  # a task's timeout is not an Exception
                if not is_outage(error):
                    with suppress(MlflowException):
                        self._discard(run.info.run_id, "FAILED")
                raise
            entry = self._settle(slot)
            if entry and entry.id not in replaced:
                return entry
        raise RuntimeError(f"Other jobs keep clearing away the run of version {slot[0]} on {slot[1]}.")

    def tidy(self, everywhere: bool = True) -> None:
        """Finish what interrupted jobs left undone: on the days that have been looked at, or `everywhere`."""
        slots = {slot for slot, entries in self._seen.items() if len(entries) > 1}
        seen = [entry for entries in self._seen.values() for entry in entries]
        look = everywhere or any(entry.run.info.status != "FINISHED" for entry in seen)
        for entry in self._search("", "AND attributes.status != 'FINISHED'") if look else ():
            if not entry.tag("status"):
                self._discard(entry.id, "KILLED")
            slots.add((entry.version, entry.day))
        for slot in slots:
            self._settle(slot)

    def erase_rows_before(self, day: date, waiting_from: date) -> None:
        """The runs of earlier days keep their reports. Provisional ones from `waiting_from` on keep their rows too."""
        earlier = f" AND attributes.start_time < {self.start_of(day)}"
        for entry in self._search("", f"AND tags.`aheadscore.kept_rows` != '0'{earlier}"):
            if entry.tag("status") == PROVISIONAL and entry.day >= waiting_from:
                continue
            self._erase_rows(entry)
            self._client.delete_tag(entry.id, "aheadscore.kept_rows")
            self.attach(entry, {}, {"no_rows": "they were erased, as keep_rows asks"})

    def _erase_rows(self, entry: Entry) -> None:
        private.artifact_store(self._client, entry.run).delete_artifacts(f"{FOLDER}/{ROWS_FILE}")

    def read(self, entry: Entry, name: str) -> bytes:
        """One of the run's files. Raises LostFile if it is gone."""
        return read_file(self._client, entry.run, f"{FOLDER}/{name}")

    def attach(self, entry: Entry, files: Mapping[str, str], tags: Mapping[str, str]) -> None:
        """Add files to a run, and then the tags that vouch for them."""
        with self.server.unless_deleted(entry.id):
            for name, text in files.items():
                write_file(self._client, entry.run, f"{FOLDER}/{name}", text)
            batch = [RunTag(*tag) for tag in _full_names(tags).items()]
            self._client.log_batch(entry.id, tags=batch, synchronous=True)  # unlike set_tag, this survives a race
            entry.run.data.tags.update({tag.key: tag.value for tag in batch})

    def link_to_model(self, run: Run, model_id: str | None) -> None:
        """Have MLflow list a run on the page of the logged model that it scores, if the store knows that model."""
        if model_id:
            with suppress(MlflowException):
                self._client.log_inputs(run.info.run_id, models=[LoggedModelInput(model_id)])

    def link(self, entry: Entry | None = None, artifact: str | None = None) -> str | None:
        """The address of a run or of one of its files, or else of the model's runs."""
        if self.experiment_id is None:
            return None
        if entry is None:
            return self.server.experiment_link(self.experiment_id)
        return self.server.run_link(self.experiment_id, entry.id, artifact)

    def _create(self, slot: VersionDay, tags: Mapping[str, str]) -> Run:
        version, day = slot
        ours = {
            **_authorship(),
            f"aheadscore.{self._key}": str(day),
            "model": self.model,
            "version": version,
            "day": str(day),
            **tags,
        }
        ours |= {"registered": str(self._registered)} if self._registered else {}
        # A run is written after those that it replaces, even if this worker's clock is behind.
        written = max([clock(), *(order_written(entry.run)[0] + 1 for entry in self._seen.get(slot, []))])
        return self._client.create_run(
            self.side.ensure_experiment(),
            start_time=self.start_of(day),
            tags={WRITTEN: str(written)} | _full_names(ours),
            run_name=f"{self.model} v{version} {day}",
        )

    def _inherit(self, entry: Entry, predecessor: Entry) -> None:
        """What was said of a day at the time stays on record when its numbers are revised."""
        tags = {name: value for name in _HISTORY if (value := predecessor.tag(name))}
        files = {}
        for name in (name for tag in tags for name in _HISTORY[tag]):
            with suppress(LostFile):
                files[name] = self.read(predecessor, name).decode(errors="replace")
        with suppress(KeyError, ValueError):  # the file is lost or damaged
            if alerts := [alert for alert in json.loads(files["alerts.json"])["alerts"] if not alert.get("ended")]:
                tags |= alerts_note(self._client.get_run(entry.id), alerts)
        if tags:
            self.attach(entry, files, tags)

    def _settle(self, slot: VersionDay) -> Entry | None:
        """Leave the slot's current run finished, and only then retire those that it replaces."""
        entries = _by_slot(self._search(str(slot[1]))).get(slot, [])
        current = _current(entries)
        if current is None:
            return None
        self._finish(current)
        for entry in entries:
            if entry is not current and entry.tag("status"):
                self._finish(entry)
                self.attach(entry, {}, self._superseding_tags(entry, current))
                if entry.tag("kept_rows"):
                    with suppress(MlflowException, OSError):  # some stores cannot delete, and a racing job may have
                        self._erase_rows(entry)
                self._client.delete_run(entry.id)
        self._seen[slot] = [current]
        return current

    def _superseding_tags(self, entry: Entry, successor: Entry) -> dict[str, str]:
        """MLflow still opens a deleted run, as if it were current, for whoever kept its address."""
        notice = f"**This run has been replaced.** {link('Open the current run of this day', self.link(successor))}"
        description = f"{notice}\n\n{entry.run.data.tags.get(DESCRIPTION, '')}"
        shown = {DESCRIPTION: description[:LONGEST], "mlflow.runName": f"Replaced: {successor.run.info.run_name}"}
        return {"superseded_by": successor.id, "status": SUPERSEDED, **shown}

    def _finish(self, entry: Entry) -> None:
        if entry.run.info.status != "FINISHED":
            with self.server.unless_deleted(entry.id):
                day_end = self.start_of(entry.day + timedelta(1))
                self._client.set_terminated(entry.id, end_time=max(day_end, entry.run.info.start_time))

    def _discard(self, run_id: str, status: str) -> None:
        """Remove an unfinished run, but bring it back if its writer turns out to have completed it meanwhile."""
        with self.server.unless_deleted(run_id):
            self._client.set_terminated(run_id, status)
            self._client.delete_run(run_id)
            if (entry := Entry(self._client.get_run(run_id))).complete:
                self._client.restore_run(run_id)
                self._finish(entry)

    def _filter(self, day_prefix: str) -> str:
        return f"tags.`aheadscore.{self._key}` LIKE '{day_prefix}%'"

    def _search(self, day_prefix: str, more: str = "") -> list[Entry]:
        if self.experiment_id is None:
            return []
        runs = pages(self._client.search_runs, [self.experiment_id], f"{self._filter(day_prefix)} {more}")
        return [Entry(run) for run in runs]


def _authorship() -> dict[str, str]:
    """The tags that MLflow shows as a run's user and source."""
    tags = {"mlflow.source.name": "aheadscore daily", "mlflow.source.type": "JOB"}
    with suppress(KeyError, OSError):  # a container's user may have no name
        tags["mlflow.user"] = getpass.getuser()
    return tags


def _full_names(tags: Mapping[str, str]) -> dict[str, str]:
    """A tag's name with no dot is one of ours."""
    return {name if "." in name else f"aheadscore.{name}": value for name, value in tags.items()}


def _by_slot(entries: Iterable[Entry]) -> dict[VersionDay, list[Entry]]:
    slots = defaultdict(list)
    for entry in {entry.id: entry for entry in entries}.values():  # pages overlap while another job adds runs
        slots[entry.version, entry.day].append(entry)
    return dict(slots)


def _current(entries: list[Entry]) -> Entry | None:
    complete = (entry for entry in entries if entry.complete)
    return max(complete, key=lambda entry: order_written(entry.run), default=None)


def _prefixes(first: date, last: date) -> list[str]:
    """Tags cannot be searched by range, so cover the days by a few tens of days, months or years."""
    if last.year - first.year >= _MOST_SEARCHES:
        return [""]
    days = [str(first + timedelta(ahead)) for ahead in range((last - first).days + 1)]
    for width in (len("2024-03-1"), len("2024-03"), len("2024")):
        if len(prefixes := {day[:width] for day in days}) <= _MOST_SEARCHES:
            return sorted(prefixes)
    return [""]
