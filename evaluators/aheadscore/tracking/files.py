"""Reading and writing a run's files, and telling a lost file from a server that is down."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from aheadscore.errors import InputError
from aheadscore.tracking import private
from aheadscore.tracking.patience import is_busy


class LostFile(InputError):
    """MLflow answers, but does not give one of a run's files."""


def get_run(client: MlflowClient, run_id: str) -> Run:
    try:
        return client.get_run(run_id)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        raise InputError(f"There is no run with the id {run_id!r} in the MLflow at {client.tracking_uri}.") from None


def download(client: MlflowClient, run: Run, path: str, folder: str | Path) -> Path:
    """The copy of one of a run's files in a folder. Raises LostFile if it is gone."""
    try:
        return Path(private.artifact_store(client, run).download_artifacts(path, str(folder)))
    except (MlflowException, OSError) as error:
        if is_busy(error):
            raise
        client.get_run(run.info.run_id)  # a server may report a lost file as it does an outage, and this raises one
    raise LostFile(f"The file {path} of the run {run.info.run_name!r} ({run.info.run_id}) is gone or unreadable.")


def read_file(client: MlflowClient, run: Run, path: str) -> bytes:
    with TemporaryDirectory() as folder:
        return download(client, run, path, folder).read_bytes()


def write_file(client: MlflowClient, run: Run, path: str, content: str | bytes) -> None:
    with TemporaryDirectory() as folder:
        parent, _, name = path.rpartition("/")
        copy = Path(folder, name)
        copy.write_bytes(content.encode() if isinstance(content, str) else content)
        private.artifact_store(client, run).log_artifact(str(copy), parent or None)
