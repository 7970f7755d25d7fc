"""Reading back what was logged to MLflow."""

import json
from contextlib import contextmanager

import mlflow
import pytest

from aheadscore import InputError


def curve(client, run_id, key):
    return sorted((point.step, point.value) for point in client.get_metric_history(run_id, key))


def artifact_json(run_id, name):
    """Strict JSON: a bare NaN fails."""
    return json.loads(mlflow.artifacts.load_text(f"runs:/{run_id}/aheadscore/{name}"), parse_constant=pytest.fail)


@contextmanager
def refused(client, match):
    """The block raises an InputError, and leaves no metric, param or artifact in the active run."""
    with mlflow.start_run() as run, pytest.raises(InputError, match=match):
        yield
    data = client.get_run(run.info.run_id).data
    assert (data.metrics, data.params, client.list_artifacts(run.info.run_id)) == ({}, {}, [])
