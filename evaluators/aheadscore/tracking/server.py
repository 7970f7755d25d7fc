"""Reaching MLflow from an unattended job: fail soon, say why, and show no password."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import mlflow
import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from aheadscore.errors import InputError, TemporaryError
from aheadscore.tracking.patience import is_busy, patient
from aheadscore.tracking.sites import DatabricksSite, Site, site_of

# MLflow's own defaults wait four minutes for a server that is down; these give up within one.
_UNATTENDED = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_DATABRICKS_ENDPOINT_HTTP_RETRY_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_DATABASE_LOG = logging.getLogger("mlflow.store.db.utils")
_CLASSIC_ML = {"mlflow.experimentKind": "custom_model_development"}  # or MLflow's UI asks for traces
_NO_ANSWER = re.compile(r"API request to \S+ failed with (timeout )?exception")


class ServerDown(TemporaryError):
    """MLflow did not answer. Trying again later may work."""


@dataclass(frozen=True)
class Server:
    """An MLflow store, and the pages at which a browser finds its contents."""

    client: MlflowClient
    browser_url: str | None = None

    @cached_property
    def _site(self) -> Site:
        return site_of(self.client.tracking_uri, self.browser_url or os.environ.get("AHEADSCORE_MLFLOW_URL"))

    @property
    def url(self) -> str:
        return self._site.url

    def is_shared(self, experiment: str) -> bool:
        """Whether every user of a Databricks workspace can read the experiment of this full name."""
        return isinstance(self._site, DatabricksSite) and experiment.removeprefix("/Workspace").startswith("/Shared/")

    def find_experiment(self, name: str) -> Experiment | None:
        experiment = next(
            filter(None, map(self.client.get_experiment_by_name, self._site.experiment_names(name))), None
        )
        if experiment and experiment.lifecycle_stage == "deleted":
            raise InputError(
                f"The experiment {experiment.name!r} has been deleted. Name another in the config, or restore it with "
                f"`mlflow experiments restore --experiment-id {experiment.experiment_id}`."
            )
        return experiment

    def full_name(self, name: str) -> str:
        """That under which an experiment is created."""
        return [*self._site.experiment_names(name)][-1]

    def ensure_experiment(self, name: str) -> str:
        """The experiment's id. Artifacts of a SQLite store go beside it, and not wherever a worker happens to run."""
        if found := self.find_experiment(name):
            return found.experiment_id
        store = _sqlite_file(self.client.tracking_uri)
        artifacts = (store.parent / "mlruns" / "aheadscore").as_uri() if store else None
        try:
            return self.client.create_experiment(self.full_name(name), artifacts, _CLASSIC_ML)
        except MlflowException as error:
            if is_outage(error) or not (found := self.find_experiment(name)):
                raise
            return found.experiment_id  # another job was quicker

    @contextmanager
    def unless_deleted(self, run_id: str) -> Iterator[None]:
        """MLflow refuses writes to a run that another job has just removed, which then needs none."""
        try:
            yield
        except MlflowException as error:
            if is_outage(error) or self.client.get_run(run_id).info.lifecycle_stage != "deleted":
                raise

    def experiment_link(self, experiment_id: str, **query: str) -> str:
        return self._site.experiment_page(f"{experiment_id}/runs", **query)

    def run_link(self, experiment_id: str, run_id: str, artifact: str | None = None) -> str:
        tab = f"/artifacts/{quote(artifact)}" if artifact else ""
        return self._site.experiment_page(f"{experiment_id}/runs/{run_id}{tab}")

    def metric_link(self, experiment_id: str, run_ids: Sequence[str], key: str, x_axis: str = "step") -> str:
        """One metric's chart, with a line for each run. The axis "wall" shows dates."""
        return self._site.metric_page(experiment_id, run_ids, key, x_axis)

    def model_link(self, name: str, version: str | None = None) -> str:
        return self._site.model_page(name, version)


@contextmanager
def reach(browser_url: str | None = None, create: bool = False) -> Iterator[Server]:
    """The store that the tracking URI names. Inside the block, a server that does not answer raises ServerDown.

    Only with `create` may MLflow make a new store, as it does for an unset URI or a missing SQLite file.
    """
    if not (create or mlflow.is_tracking_uri_set()):
        raise InputError("No MLflow tracking URI is set. Set MLFLOW_TRACKING_URI, for example to http://mlflow:5000.")
    uri = mlflow.get_tracking_uri()
    if not create and uri.startswith("azureml:"):
        raise InputError(
            "Azure Machine Learning cannot hold the daily record, as it cannot search tags with LIKE or !=. "
            "Point MLFLOW_TRACKING_URI at an MLflow server, or at Databricks."
        )
    if not create and (store := _sqlite_file(uri)) and not store.is_file():
        raise InputError(f"There is no MLflow store at {uri}. Check MLFLOW_TRACKING_URI.")
    ours = {name: value for name, value in _unattended(uri).items() if name not in os.environ}
    os.environ.update(ours)
    _DATABASE_LOG.addFilter(_has_no_traceback)
    try:
        yield Server(patient(_connect(uri)), browser_url)
    except MlflowException as error:
        if is_busy(error):
            raise ServerDown(f"The MLflow server at {uri} keeps answering that it gets too many requests.") from None
        if is_outage(error):
            if isinstance(error.__context__, sqlalchemy.exc.DBAPIError):
                raise _database_fault(uri, error.__context__) from None
            raise ServerDown(f"The MLflow server at {uri} is down or cannot be reached.") from None
        if error.get_http_status_code() in (401, 403):
            raise InputError(
                f"The MLflow server at {uri} refused access. Check the token, or the user name and password, "
                "and that the server's --allowed-hosts lists this host name."
            ) from None
        if error.error_code == "INVALID_PARAMETER_VALUE":
            raise InputError(f"MLflow at {uri} refused: {error.message}") from None
        raise
    finally:
        _DATABASE_LOG.removeFilter(_has_no_traceback)
        for name in ours:
            os.environ.pop(name, None)


def is_outage(error: BaseException) -> bool:
    return isinstance(error, MlflowException) and (
        error.error_code == "TEMPORARILY_UNAVAILABLE"
        or is_busy(error)
        or _NO_ANSWER.search(str(error.message)) is not None
    )


def _unattended(uri: str) -> dict[str, str]:
    """Databricks' SDK waits many minutes for a workspace that is down, whatever is set. A plain token needs no SDK."""
    plain_token = uri == "databricks" and all(map(os.environ.get, ("DATABRICKS_HOST", "DATABRICKS_TOKEN")))
    return _UNATTENDED | ({"MLFLOW_ENABLE_DB_SDK": "false"} if plain_token else {})


def _sqlite_file(uri: str) -> Path | None:
    return Path(sqlalchemy.make_url(uri).database or "").resolve() if uri.startswith("sqlite") else None


def _connect(uri: str) -> MlflowClient:
    """MLflow would retry for minutes a database that it cannot open."""
    if store := _sqlite_file(uri):
        store.parent.mkdir(parents=True, exist_ok=True)
    try:
        if uri.startswith(("sqlite", "postgresql", "mysql")):
            limits = {} if store else {"timeout" if "+pg8000:" in uri else "connect_timeout": 15}
            sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool, connect_args=limits).connect().close()
        return MlflowClient()
    except sqlalchemy.exc.DBAPIError as error:
        raise _database_fault(uri, error) from None


def _database_fault(uri: str, error: sqlalchemy.exc.DBAPIError) -> ServerDown:
    """SQLite names the cause, such as a full disk. A server's driver may quote credentials."""
    fault = f"cannot be used: {error.orig}" if _sqlite_file(uri) else "is down or refused the connection"
    return ServerDown(f"The MLflow database at {uri} {fault}.")


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """MLflow logs a database's fault at length before it raises it."""
    return not record.exc_info
