"""Where rows come from: how much is read, and what a model's name or a password can do."""

import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy

from aheadscore import InputError
from aheadscore.daily import job
from aheadscore.daily.config import TableAddress, load_config
from aheadscore.daily.opener import Opener
from aheadscore.options import Options
from tests.support.fleet import DAILY, current_runs, issued, readings, register, write_config
from tests.support.stores import free_port

DAY = date(2024, 3, 5)
ACTUALS = readings("2024-01-01", "2024-04-01")
EXACT = issued(ACTUALS, horizon=24, error=0)
NAMES = ["load", "*", "l[o]ad", "x' OR '1'='1", "{version} `é` %"]


def maes(summary):
    assert summary["failures"] == {}
    return {result["model"]: result["runs"][-1]["metrics"]["mae"] for result in summary["models"]}


def off_by(error):
    return EXACT.assign(forecast=EXACT["forecast"] + error)


def warehouse(folder, **tables):
    with closing(sqlite3.connect(folder / "warehouse.db")) as database:
        for name, table in tables.items():
            table.to_sql(name, database, index=False)
    return f"sqlite:///{folder / 'warehouse.db'}"


def test_a_name_is_no_glob_and_models_can_share_an_experiment(client, tmp_path):
    folder = tmp_path / "jobs [daily]"
    for error, name in enumerate(NAMES):
        register(client, name, "champion")
        (folder / name).mkdir(parents=True)
        off_by(error).to_parquet(folder / name / "issued.parquet")
    path = write_config(folder, None, ACTUALS, {"forecasts": "{model}/*.parquet"}, lookback=0, experiment="all")
    for _ in range(2):
        assert maes(job.run(load_config(path), DAY)) == pytest.approx({name: NAMES.index(name) for name in NAMES})
    assert len(client.search_runs([client.get_experiment_by_name("all").experiment_id], DAILY)) == len(NAMES)


def test_a_name_cannot_alter_a_query(client, tmp_path, monkeypatch):
    names = [NAMES[0], NAMES[3]]
    for name in names:
        register(client, name, "champion")
    table = pd.concat(off_by(error).assign(model=name) for error, name in enumerate(names))
    monkeypatch.setenv("WAREHOUSE", warehouse(tmp_path, issued=table))
    source = {"connection": "warehouse", "query": "select * from issued where model = '{model}'"}
    path = write_config(tmp_path, None, ACTUALS, {"forecasts": source}, lookback=0)
    assert maes(job.run(load_config(path), DAY)) == pytest.approx({names[0]: 0, names[1]: 1})


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("..", {"path": "{model}/a.csv"}),
        ("../other", {"path": "{model}/a.csv"}),
        ("..\\other", {"path": "{model}/a.csv"}),
        ("%2e%2e", {"path": "file:///data/{model}/a.csv"}),
        ("private.salaries", {"connection": "db", "table": "{model}"}),
    ],
)
def test_a_name_cannot_lead_elsewhere(name, table):
    with pytest.raises(InputError, match="cannot stand for"):
        Opener(name, Path(), Options(), lambda _: "sqlite://").open(TableAddress(**table), "forecasts")


def test_each_source_is_read_once_and_only_for_the_times_needed(client, tmp_path):
    register(client, "load", "champion")
    url = warehouse(tmp_path, issued=EXACT, readings=ACTUALS)
    model = {
        role: {"connection": "db", "table": name} for role, name in [("forecasts", "issued"), ("actuals", "readings")]
    }
    config = load_config(write_config(tmp_path, model=model, history=100, lookback=2))
    job.run(config, date(2024, 3, 1), resolve=lambda name: url)  # the first job finds the frequency
    engine, reads = sqlalchemy.create_engine(url), []
    with engine.begin() as database:  # these rows would be refused if they were read
        database.exec_driver_sql(
            "update readings set actual = 9e999 where time not between '2024-02-20' and '2024-03-09'"
        )
    sqlalchemy.event.listen(engine, "before_cursor_execute", lambda *call: reads.append(call[2]))

    assert maes(job.run(config, date(2024, 3, 2), DAY, resolve=lambda name: engine)) == {"load": 0}
    full = [statement for statement in reads if "LIMIT" not in statement]
    assert len(full) == 2 and all("BETWEEN" in statement for statement in full)
    assert len(current_runs(client, "load")) == 7


def test_a_database_that_is_down_may_be_retried_and_shows_no_password(client, tmp_path, monkeypatch):
    register(client, "load", "champion")
    config = load_config(write_config(tmp_path, EXACT, model={"actuals": {"connection": "db", "table": "readings"}}))
    assert "environment variable DB" in job.run(config, DAY)["failures"]["load"]

    monkeypatch.setenv("DB", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/readings")
    with pytest.raises(ConnectionError):
        job.score_model(config, job.discover(config)["items"][0], DAY)
    assert "Cannot reach" in job.run(config, DAY)["failures"]["load"]
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


@pytest.mark.parametrize(
    ("change", "model", "message"),
    [
        (lambda table: table.drop(columns="origin").assign(time=range(len(table)), actual=1.0), {}, "needs dates"),
        (lambda table: table, {}, "no column of actuals"),
        (lambda table: table.merge(ACTUALS), {"version_col": "v"}, "no column of versions named 'v'"),
        (
            lambda table: table.merge(ACTUALS).drop(columns="origin"),
            {"options": {"steps": "from-start"}},
            "origin or step",
        ),
        (lambda table: table.merge(ACTUALS)[:0], {}, "There are no rows in"),
    ],
)
def test_tables_that_cannot_be_scored_by_day_are_refused(client, tmp_path, change, model, message):
    register(client, "load", "champion")
    assert message in job.run(load_config(write_config(tmp_path, change(EXACT), None, model)), DAY)["failures"]["load"]
    assert current_runs(client, "load") == {}
