"""Airflow is imported as a library, in a folder of its own, so that it leaves the other tests' logging alone."""

import json
import os
import tempfile
from importlib import import_module
from importlib.util import find_spec
from unittest import mock

import pytest

from tests.support.loopback import only_loopback
from tests.support.needs import need

HOME = tempfile.TemporaryDirectory(prefix="airflow-")

if find_spec("airflow"):
    os.environ["AIRFLOW_HOME"] = HOME.name
    with mock.patch.dict(os.environ, {"_AIRFLOW__AS_LIBRARY": "1"}):
        import_module("airflow")
else:
    collect_ignore = ["test_hooks.py", "test_days.py", "test_databases.py"]


@pytest.fixture(scope="session", autouse=True)
def _airflow_is_installed():
    need(find_spec("airflow"), "Airflow is not installed", package=True)


@pytest.fixture
def connect(monkeypatch, tmp_path):
    """Defines an Airflow connection, on a worker that has no MLflow settings."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", "")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)

    def define(conn_id="aheadscore_mlflow", conn_type="aheadscore_mlflow", **fields):
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps({"conn_type": conn_type, **fields}))

    with only_loopback():
        yield define
