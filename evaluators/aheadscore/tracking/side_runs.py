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


def remove_run(record: DailyRecord, run: Run) -> None:
    with record.server.unless_deleted(run.info.run_id):
        if run.info.status == "RUNNING":
            record.server.client.set_terminated(run.info.run_id, "KILLED")
        record.server.client.delete_run(run.info.run_id)
