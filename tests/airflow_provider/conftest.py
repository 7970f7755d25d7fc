"""Airflow is imported as a library, in a folder of its own, so that it leaves the other tests' logging alone."""

import os
import tempfile
from importlib import import_module
from importlib.util import find_spec
from unittest import mock

import pytest

from tests.support.needs import need

HOME = tempfile.TemporaryDirectory(prefix="airflow-")

if find_spec("airflow"):
    os.environ["AIRFLOW_HOME"] = HOME.name
    with mock.patch.dict(os.environ, {"_AIRFLOW__AS_LIBRARY": "1"}):
        import_module("airflow")
else:
    collect_ignore = ["test_hooks.py", "test_days.py"]


@pytest.fixture(scope="session", autouse=True)
def _airflow_is_installed():
    need(find_spec("airflow"), "Airflow is not installed")
