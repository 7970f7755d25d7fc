"""Scored rows in a run: where they may be kept, and `runs:/ID` as a table."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run

from aheadscore.errors import InputError, listing
from aheadscore.table.kept.storing import KeptRows
from aheadscore.tracking import files
from aheadscore.tracking.contents import FOLDER, ROWS_FILE, marker
from aheadscore.tracking.keys import joined
from aheadscore.tracking.server import Server, reach

IN_SHARED = KeptRows(None, "every user of the workspace can read what is under /Shared, unless you ask with keep_rows")


def is_shared(client: MlflowClient, experiment_id: str | None = None) -> bool:
    """Whether an experiment, by default the one that the environment names, lies under Databricks' /Shared."""
    if client.tracking_uri.partition(":")[0] != "databricks":
        return False
    experiment_id = experiment_id or os.environ.get("MLFLOW_EXPERIMENT_ID")
    name = client.get_experiment(experiment_id).name if experiment_id else os.environ.get("MLFLOW_EXPERIMENT_NAME", "")
    return bool(name) and Server(client).is_shared(name)


def download(address: str, folder: Path) -> str:
    """Copy what `runs:/ID`, `runs:/ID/PREFIX` or `runs:/ID/FILE` names, and return the copy's path."""
    run_id, rest = _parts(address)
    with reach(create=_has_default_store()) as server:
        run = files.get_run(server.client, run_id)
        holds_rows = marker("kept_rows", rest or None) in run.data.tags
        if not (holds_rows or Path(rest).suffix):
            raise InputError(_why_no_rows(run, rest or None))
        path = joined(FOLDER, rest, ROWS_FILE) if holds_rows else rest
        with suppress(files.LostFile):
            return str(files.download(server.client, run, path, folder))
    raise InputError(f"The run {run.info.run_name!r} has no file {path}.")


def name_of(address: str) -> str:
    """The name of the run at an address, followed by any prefix or file."""
    run_id, rest = _parts(address)
    with reach(create=_has_default_store()) as server:
        return joined(files.get_run(server.client, run_id).info.run_name or run_id, rest)


def _parts(address: str) -> tuple[str, str]:
    run_id, _, rest = address.removeprefix("runs:").strip("/").partition("/")
    return run_id, rest


def _has_default_store() -> bool:
    """With no tracking URI, MLflow logs to this file."""
    return Path("mlflow.db").is_file()


def _why_no_rows(run: Run, prefix: str | None) -> str:
    tags, start = run.data.tags, f"The run {run.info.run_name!r}"
    held = [joined(f"runs:/{run.info.run_id}", key.partition("/")[2]) for key in tags if _is_kind(key, "kept_rows")]
    if held:
        return f"{start} has no rows under that name. Use one of: {listing(sorted(held))}."
    if why_not := tags.get(marker("no_rows", prefix)):
        return f"{start} kept no rows: {why_not}."
    if any(_is_kind(key, kind) for key in tags for kind in ("report", "leaderboard", "comparison")):
        return f"{start} kept no rows. Score its forecasts again with keep_rows=True."
    return f"{start} holds no result of aheadscore. To read one of its files, write runs:/{run.info.run_id}/FILE."


def _is_kind(key: str, kind: str) -> bool:
    return key.partition("/")[0] == marker(kind)
