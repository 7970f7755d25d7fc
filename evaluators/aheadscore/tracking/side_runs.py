"""The runs that stand beside the days: a model's ledger, trends and alerts, what users said, and the fleet's pages."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping

from mlflow.entities import Run, RunTag

from aheadscore.tracking.record import order_written
from aheadscore.tracking.registry import pages
from aheadscore.tracking.server import Server

_OWNER = "aheadscore.beside"


def digest(*parts: object) -> str:
    """A short hash. A search can quote it, which it cannot do for every name."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


class SideRuns:
    """Each is known by the value of one tag. Those of an `owner`, which is a model, all come in a single search."""

    def __init__(self, server: Server, experiment_id: str, owner: str | None = None) -> None:
        self._server, self._client, self._experiment_id = server, server.client, experiment_id
        self._mark = {} if owner is None else {_OWNER: digest(owner)}
        self._listed = self._search(_OWNER, self._mark[_OWNER]) if self._mark else []

    def listed(self, tag: str, key: str) -> list[Run]:
        """Those that have been seen so far, oldest first."""
        return [run for run in self._listed if run.data.tags.get(tag) == key]

    def find(self, tag: str, key: str, afresh: bool = False) -> list[Run]:
        """As `listed`, but a search also finds those that another job has just made, or that lack the owner's mark."""
        if afresh or not self.listed(tag, key):
            self._listed = [run for run in self._listed if run.data.tags.get(tag) != key] + self._search(tag, key)
        return self.listed(tag, key)

    def one(self, tag: str, key: str, name: str) -> Run:
        """The finished run with this key, made if there is none. Racing jobs all keep the first one."""
        if not (found := self.find(tag, key)):
            made = self.create({tag: key}, name)
            found = self.find(tag, key) or [made]
            if found[0].info.run_id != made.info.run_id:
                self.remove(made)
        if found[0].info.status != "FINISHED":
            self._client.set_terminated(found[0].info.run_id)
            return self.find(tag, key, afresh=True)[0]
        return found[0]

    def create(self, tags: Mapping[str, str], name: str, start_time: int | None = None) -> Run:
        return self._client.create_run(self._experiment_id, start_time, {**tags, **self._mark}, name)

    def tag(self, run: Run, tags: Mapping[str, str]) -> None:
        """Write those tags that differ, and the owner's mark if the run lacks it."""
        changed = {name: value for name, value in {**tags, **self._mark}.items() if run.data.tags.get(name) != value}
        if changed:
            self._client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in changed.items()], synchronous=True)
            run.data.tags.update(changed)

    def remove(self, run: Run, tags: Mapping[str, str] | None = None) -> None:
        """MLflow still opens a deleted run for whoever kept its address, so the `tags` may say what became of it."""
        with self._server.unless_deleted(run.info.run_id):
            self.tag(run, tags or {})
            if run.info.status == "RUNNING":
                self._client.set_terminated(run.info.run_id, "KILLED")
            self._client.delete_run(run.info.run_id)
        self._listed = [other for other in self._listed if other.info.run_id != run.info.run_id]

    def _search(self, tag: str, key: str) -> list[Run]:
        return sorted(
            pages(self._client.search_runs, [self._experiment_id], f"tags.`{tag}` = '{key}'"), key=order_written
        )
