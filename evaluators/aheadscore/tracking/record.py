"""A model's daily record in MLflow: one current run for each version and day, whatever happens to the jobs.

MLflow has no transactions, so the record rests on three rules:

- A run counts only once it has its status tag, which is written after all of its contents.
- Of the runs that count for one version and day, the one that started last is current. Every job agrees on which
  that is, and none removes it.
- Each job ends by clearing away the rest: runs that were replaced, and runs whose writer never finished.
"""

from __future__ import annotations

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from aheadscore.tracking.logging import FOLDER
from aheadscore.tracking.registry import pages
from aheadscore.tracking.server import Server, is_outage

FINAL, PROVISIONAL, SUPERSEDED = "final", "provisional", "superseded"
_STATUS = "aheadscore.status"
_ATTEMPTS = 5
_MOST_SEARCHES = 8

VersionDay = tuple[str, date]
"""A version and a day."""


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
    def complete(self) -> bool:
        return self.tag("status") in (FINAL, PROVISIONAL)


class DailyRecord:
    """The runs of one model. Reading never writes: the experiment is created with the first run."""

    def __init__(self, server: Server, experiment: str, model: str) -> None:
        self.server, self.model = server, model
        self.experiment_id = server.find_experiment(experiment)
        self._experiment, self._client = experiment, server.client
        # Runs are found by a tag whose name holds a hash of the model's, and whose value is the day. A filter cannot
        # quote every name, and MLflow indexes the names of tags alone: a search never visits another model's runs.
        self._key = f"key.{hashlib.sha256(model.encode()).hexdigest()[:16]}"
        self._seen: dict[VersionDay, list[Entry]] = {}

    def current(self, first: date, last: date) -> dict[VersionDay, Entry]:
        """The current run of each version on each of these days, oldest day first."""
        found = _by_slot(entry for prefix in _prefixes(first, last) for entry in self._search(prefix))
        self._seen |= found
        slots = sorted((slot for slot in found if first <= slot[1] <= last), key=lambda slot: (slot[1], int(slot[0])))
        return {slot: entry for slot in slots if (entry := _current(found[slot]))}

    def latest(self) -> Entry | None:
        """The run that was finished last."""
        if self.experiment_id is None:
            return None
        finished = f"{self._filter('')} AND attributes.status = 'FINISHED'"
        return next(map(Entry, self._client.search_runs([self.experiment_id], finished, max_results=1)), None)

    def write(self, slot: VersionDay, status: str, tags: Mapping[str, str], fill: Callable[[Run], object]) -> Entry:
        """Make a new run current. `fill` logs its contents; the run that it replaces stays until that is done.

        Another job may take this run for a dead one and clear it away. Then it is written again, unless that job
        has replaced the old run itself.
        """
        replaced = {entry.id for entry in self._seen.get(slot, [])}
        for _ in range(_ATTEMPTS):
            run = self._create(slot, tags)
            try:
                with self.server.unless_deleted(run.info.run_id):
                    fill(run)
                    self._client.set_tag(run.info.run_id, _STATUS, status, synchronous=True)
                    self._client.set_terminated(run.info.run_id)
            except BaseException as error:  # a task's timeout is not an Exception
                if not is_outage(error):
                    with suppress(MlflowException):
                        self._discard(run.info.run_id, "FAILED")
                raise
            entry = self._settle(slot)
            if entry and entry.id not in replaced:
                return entry
        raise RuntimeError(f"Other jobs keep clearing away the run of version {slot[0]} on {slot[1]}.")

    def tidy(self) -> None:
        """Finish what interrupted jobs left undone."""
        slots = {slot for slot, entries in self._seen.items() if len(entries) > 1}
        for entry in self._search("", "AND attributes.status != 'FINISHED'"):
            if not entry.tag("status"):
                self._discard(entry.id, "KILLED")
            slots.add((entry.version, entry.day))
        for slot in slots:
            self._settle(slot)

    def read(self, entry: Entry, name: str) -> bytes:
        """One of the run's files."""
        with TemporaryDirectory() as folder:
            files = get_artifact_repository(entry.run.info.artifact_uri, self._client.tracking_uri)
            return Path(files.download_artifacts(f"{FOLDER}/{name}", folder)).read_bytes()

    def attach(self, entry: Entry, files: Mapping[str, str], tags: Mapping[str, str]) -> None:
        """Add files to a run, and then the tags that vouch for them."""
        with self.server.unless_deleted(entry.id):
            for name, text in files.items():
                self._client.log_text(entry.id, text, f"{FOLDER}/{name}")
            batch = [RunTag(f"aheadscore.{name}", value) for name, value in tags.items()]
            self._client.log_batch(entry.id, tags=batch, synchronous=True)  # unlike set_tag, this survives a race

    def link(self, entry: Entry | None = None) -> str | None:
        """The address of a run, or else of the model's runs."""
        if self.experiment_id is None:
            return None
        if entry is None:
            return self.server.experiment_link(self.experiment_id)
        return self.server.run_link(self.experiment_id, entry.id)

    def _create(self, slot: VersionDay, tags: Mapping[str, str]) -> Run:
        version, day = slot
        self.experiment_id = self.experiment_id or self.server.ensure_experiment(self._experiment)
        ours = {self._key: str(day), "model": self.model, "version": version, "day": str(day), **tags}
        # A run starts after those that it replaces, even if this worker's clock is behind.
        after = [entry.run.info.start_time + 1 for entry in self._seen.get(slot, [])]
        return self._client.create_run(
            self.experiment_id,
            start_time=max([time.time_ns() // 1_000_000, *after]),
            tags={f"aheadscore.{name}": value for name, value in ours.items()},
            run_name=f"{self.model} v{version} {day}",
        )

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
                self.attach(entry, {}, {"superseded_by": current.id, "status": SUPERSEDED})
                self._client.delete_run(entry.id)
        self._seen[slot] = [current]
        return current

    def _finish(self, entry: Entry) -> None:
        if entry.run.info.status != "FINISHED":
            with self.server.unless_deleted(entry.id):
                self._client.set_terminated(entry.id)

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


def _by_slot(entries: Iterable[Entry]) -> dict[VersionDay, list[Entry]]:
    slots = defaultdict(list)
    for entry in {entry.id: entry for entry in entries}.values():  # pages overlap while another job adds runs
        slots[entry.version, entry.day].append(entry)
    return dict(slots)


def _current(entries: list[Entry]) -> Entry | None:
    complete = (entry for entry in entries if entry.complete)
    return max(complete, key=lambda entry: (entry.run.info.start_time, entry.id), default=None)


def _prefixes(first: date, last: date) -> list[str]:
    """Tags cannot be searched by range, so cover the days by a few tens of days, months or years."""
    days = [str(first + timedelta(ahead)) for ahead in range((last - first).days + 1)]
    for width in (len("2024-03-1"), len("2024-03"), len("2024")):
        if len(prefixes := {day[:width] for day in days}) <= _MOST_SEARCHES:
            return sorted(prefixes)
    return [""]
