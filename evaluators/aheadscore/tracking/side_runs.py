"""The runs that stand beside the days: a model's ledger, trends and alerts, what users said, and the fleet's pages."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Mapping
from functools import cached_property

from mlflow.entities import Run, RunTag

from aheadscore.tracking.registry import pages
from aheadscore.tracking.server import Server

WRITTEN = "aheadscore.written"
LAST_IN_LISTS = 1
"""The start time for a run that has nothing to show."""
_OWNER = "aheadscore.beside"
_TO_FINISH = 2
"""Seconds for a racing job to finish its run. It may have begun later, and yet have looked before ours was there."""


def clock() -> int:
    return time.time_ns() // 1_000_000


def order_written(run: Run) -> tuple[int, str]:
    """Sorts runs by when they were really written."""
    return int(run.data.tags.get(WRITTEN, run.info.start_time)), run.info.run_id


def digest(*parts: object) -> str:
    """A short hash. A search can quote it, which it cannot do for every name."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


class SideRuns:
    """An experiment's runs that are known by the value of one tag. The experiment is created with its first run.

    Those of the `owner`, which is a model, all come in a single search.
    """

    def __init__(self, server: Server, experiment: str, owner: str | None = None) -> None:
        self.server, self._client, self.experiment, self.owner = server, server.client, experiment, owner
        self._sought: set[tuple[str, str]] = set()
        self._found = server.find_experiment(experiment)
        self.experiment_id: str | None = self._found.experiment_id if self._found else None

    @property
    def is_shared(self) -> bool:
        return self.server.is_shared(self._found.name if self._found else self.server.full_name(self.experiment))

    def ensure_experiment(self) -> str:
        self.experiment_id = self.experiment_id or self.server.ensure_experiment(self.experiment)
        return self.experiment_id

    @property
    def _mark(self) -> dict[str, str]:
        return {} if self.owner is None else {_OWNER: digest(self.owner)}

    @cached_property
    def _listed(self) -> list[Run]:
        return self._search(_OWNER, self._mark[_OWNER]) if self._mark else []

    def listed(self, tag: str, key: str) -> list[Run]:
        """Those that have been seen so far, oldest first."""
        return [run for run in self._listed if run.data.tags.get(tag) == key]

    def find(self, tag: str, key: str, afresh: bool = False) -> list[Run]:
        """As `listed`, but a search finds those that lack the owner's mark, or that another job has just made."""
        if afresh or not (self.listed(tag, key) or (tag, key) in self._sought):
            self._sought.add((tag, key))
            self._listed = [run for run in self._listed if run.data.tags.get(tag) != key] + self._search(tag, key)
        return self.listed(tag, key)

    def one(self, tag: str, key: str, name: str, start: int | None = None, end: int | None = None) -> Run:
        """The finished run with this key, made if there is none. Racing jobs all keep the same one."""
        if not (found := self.listed(tag, key) or self.find(tag, key, afresh=True)):
            made = self.create({tag: key, WRITTEN: str(clock())}, name, start)
            if len(found := self.find(tag, key, afresh=True) or [made]) > 1:
                time.sleep(_TO_FINISH)
                found = sorted(self.find(tag, key, afresh=True), key=lambda run: run.info.status != "FINISHED")
            if found[0].info.run_id != made.info.run_id:
                self.remove(made)
        if found[0].info.status != "FINISHED":
            self._client.set_terminated(found[0].info.run_id, end_time=end)
            return self.find(tag, key, afresh=True)[0]
        return found[0]

    def create(self, tags: Mapping[str, str], name: str, start_time: int | None = None) -> Run:
        return self._client.create_run(self.ensure_experiment(), start_time, {**tags, **self._mark}, name)

    def tag(self, run: Run, tags: Mapping[str, str]) -> None:
        """Write those tags that differ, and the owner's mark if the run lacks it."""
        changed = {name: value for name, value in {**tags, **self._mark}.items() if run.data.tags.get(name) != value}
        if changed:
            self._client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in changed.items()], synchronous=True)
            run.data.tags.update(changed)

    def remove(self, run: Run, tags: Mapping[str, str] | None = None) -> None:
        """MLflow still opens a deleted run for whoever kept its address, so the `tags` may say what became of it."""
        with self.server.unless_deleted(run.info.run_id):
            self.tag(run, tags or {})
            if run.info.status == "RUNNING":
                self._client.set_terminated(run.info.run_id, "KILLED")
            self._client.delete_run(run.info.run_id)
        self._listed = [other for other in self._listed if other.info.run_id != run.info.run_id]

    def _search(self, tag: str, key: str) -> list[Run]:
        if self.experiment_id is None:
            return []
        runs = pages(self._client.search_runs, [self.experiment_id], f"tags.`{tag}` = '{key}'")
        return sorted(runs, key=order_written)
