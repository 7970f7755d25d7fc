"""Airflow's own providers for the warehouses, which are too large to share the tests' environment."""

from pathlib import Path

import pytest

from tests.support.environments import new_environment, run, this_clone

SQLALCHEMY = "sqlalchemy<2.1"  # Snowflake's dialect fails on 2.1
PROVIDERS = [
    "amazon==9.39.0",
    "databricks[sqlalchemy]==7.23.0",
    "google==22.1.0",
    "postgres==7.1.2",
    "snowflake==6.19.0",
]


@pytest.mark.platforms
def test_each_providers_engine_keeps_its_credentials(tmp_path):
    providers = [f"apache-airflow-providers-{provider}" for provider in PROVIDERS]
    python = new_environment(tmp_path, this_clone("airflow"), "pytest", SQLALCHEMY, *providers)
    run(python, "-m", "pytest", Path(__file__).with_name("warehouses.py"), AIRFLOW_HOME=str(tmp_path))
