"""Daily jobs in processes of their own, which can be killed at a chosen write or started together."""

import functools
import itertools
import multiprocessing
import os
import signal

import mlflow
import sqlalchemy
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

from aheadscore.daily import job
from aheadscore.daily.config import load_config


@functools.cache
def processes():
    """A context whose processes start with the job already imported."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([job.__name__, "mlflow.store.tracking.sqlalchemy_store", "pytest"])
    return context


def start_job(path, day, *, killed_at=None, barrier=None, environment=None):
    variables = {"MLFLOW_TRACKING_URI": mlflow.get_tracking_uri(), **(environment or {})}
    process = processes().Process(target=_job, args=(variables, path, day, killed_at, barrier))
    process.start()
    return process


def _job(variables, path, day, killed_at, barrier):
    os.environ.update(variables)
    writes = itertools.count()

    def before_write():
        number = next(writes)
        if number == killed_at:
            os.kill(os.getpid(), signal.SIGKILL)
        if barrier and number == 0:
            barrier.wait(120)

    _watch_writes(before_write)
    failures = job.run(load_config(path), day)["failures"]
    assert not failures, failures


def _watch_writes(before_write):
    """Call back before each transaction that changes the store, and each upload."""

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute")
    def _(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")) and not cursor.connection.in_transaction:
            before_write()

    def watched(upload):
        return lambda *args, **kwargs: (before_write(), upload(*args, **kwargs))[1]

    LocalArtifactRepository.log_artifact = watched(LocalArtifactRepository.log_artifact)
    LocalArtifactRepository.log_artifacts = watched(LocalArtifactRepository.log_artifacts)
