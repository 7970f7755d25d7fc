"""The runs that stand beside a model's days in its experiment: its alerts and its trends."""

from __future__ import annotations

import hashlib
import json

from mlflow.entities import Run

from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.registry import pages


def digest(*parts: object) -> str:
    """A short hash. A search can quote it, which it cannot do for every name."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def find_runs(record: DailyRecord, tag: str, key: str) -> list[Run]:
    """The runs whose tag has this digest, oldest first."""
    runs = pages(record.server.client.search_runs, [record.experiment_id], f"tags.`{tag}` = '{key}'")
    return sorted(runs, key=lambda run: (run.info.start_time, run.info.run_id))


def one_run(record: DailyRecord, tag: str, key: str, name: str) -> Run:
    """The finished run whose tag has this digest, made if there is none. Racing jobs all keep the first one."""
    assert record.experiment_id is not None
    client = record.server.client
    if not (found := find_runs(record, tag, key)):
        made = client.create_run(record.experiment_id, tags={tag: key}, run_name=name)
        found = find_runs(record, tag, key) or [made]
        if found[0].info.run_id != made.info.run_id:
            remove_run(record, made)
    if found[0].info.status != "FINISHED":
        client.set_terminated(found[0].info.run_id)
    return found[0]


def remove_run(record: DailyRecord, run: Run) -> None:
    with record.server.unless_deleted(run.info.run_id):
        if run.info.status == "RUNNING":
            record.server.client.set_terminated(run.info.run_id, "KILLED")
        record.server.client.delete_run(run.info.run_id)
