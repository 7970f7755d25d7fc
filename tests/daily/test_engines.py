"""The record is the same whether rows come from memory, from a split on disk, from PostgreSQL or from Spark."""

from datetime import date

import mlflow
import pandas as pd
import pytest
import sqlalchemy

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.engines import disk
from tests.support.fleet import issued, readings, register, write_config
from tests.support.postgres import postgres

ZONE = "America/New_York"
ACTUALS = readings("2024-10-22", "2024-11-05", series=list("abcde"), tz=ZONE)
FORECASTS = pd.concat([issued(ACTUALS, 1, horizon=24), issued(ACTUALS.query("series < 'c'"), 2, horizon=24)])
TABLES = {"forecasts": FORECASTS, "actuals": ACTUALS}


@pytest.fixture
def on_disk(monkeypatch):
    def move():
        monkeypatch.setattr(disk, "MEMORY_CELLS", 100)
        monkeypatch.setattr(disk, "BATCH_CELLS", 2_000)
        return {}

    return move


@pytest.fixture
def in_postgres(monkeypatch):
    with postgres() as server:
        monkeypatch.setenv("WAREHOUSE", server.url())
        for name, table in TABLES.items():
            table.to_sql(name, sqlalchemy.create_engine(server.url(), poolclass=sqlalchemy.NullPool), index=False)
        yield lambda: {name: {"connection": "warehouse", "table": name} for name in TABLES}


@pytest.fixture
def on_spark(spark):
    for name, table in TABLES.items():
        spark.createDataFrame(table).repartition(3).createOrReplaceTempView(f"load_{name}")
    return lambda: {name: {"spark_table": f"{{model}}_{name}"} for name in TABLES}


@pytest.mark.parametrize("place", ["on_disk", "in_postgres", "on_spark"])
def test_runs_fingerprints_and_verdicts_are_those_of_memory(client, tmp_path, request, place):
    register(client, "load", "champion")
    register(client, "load", "challenger")

    def run(experiment, model):
        path = write_config(tmp_path, FORECASTS, ACTUALS, model, timezone=ZONE, lookback=0, experiment=experiment)
        summary = job.run(load_config(path), date(2024, 11, 3))
        assert summary["failures"] == {}
        result = summary["models"][0]
        marks = [client.get_run(one["run_id"]).data.tags["aheadscore.fingerprint"] for one in result["runs"]]
        files = client.get_run(result["runs"][1]["run_id"]).info.artifact_uri
        return (
            result["runs"],
            marks,
            mlflow.artifacts.load_dict(f"{files}/aheadscore/comparison.json")["all"]["difference"],
        )

    expected, expected_marks, expected_difference = run("memory", {})
    runs, marks, difference = run("elsewhere", request.getfixturevalue(place)())
    assert [one["scored"] for one in runs] == [5 * 25, 2 * 25]
    assert [one["metrics"] for one in runs] == [pytest.approx(one["metrics"]) for one in expected]
    assert (marks, difference) == (expected_marks, pytest.approx(expected_difference))
    assert difference != 0
