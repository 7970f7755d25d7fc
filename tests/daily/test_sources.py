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
from tests.support.warehouses import BigQuery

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


IN_BIGQUERY = {
    role: {"connection": "db", "table": name} for role, name in [("forecasts", "issued"), ("actuals", "readings")]
}
YEARS = readings("2021-01-01", "2024-06-01", freq="D", tz=None).assign(unit="MW")


def billed_days(bigquery, table):
    """The first day and the stop of all that has been read of a table."""
    firsts, stops = zip(*(days for name, *days in bigquery.billed if name == table), strict=True)
    return min(firsts), max(stops)


def test_bigquery_bills_a_job_for_its_own_days_alone(client, tmp_path):
    register(client, "load", "champion")
    exact = issued(YEARS, horizon=2, every=1, error=0)
    bigquery = BigQuery(tmp_path / "db", issued=exact.assign(model="load", note="x"), readings=YEARS)
    config = load_config(write_config(tmp_path, model=IN_BIGQUERY, history=100, lookback=2))
    for day in (date(2024, 3, 4), DAY):  # the first job does not know the frequency
        bigquery.billed.clear()
        assert maes(job.run(config, day, resolve=lambda name: bigquery.engine)) == {"load": 0}
        assert billed_days(bigquery, "issued")[0] >= date(2024, 2, 22)  # the lookback, and a week for the alerts
        assert date(2023, 11, 15) <= billed_days(bigquery, "readings")[0]  # and the history
        assert billed_days(bigquery, "readings")[1] <= date(2024, 3, 8)
    assert billed_days(bigquery, "issued")[1] <= date(2024, 3, 16)  # with those for days to come

    bigquery = BigQuery(tmp_path / "stopped", issued=exact[exact["time"] <= "2024-03-05"], readings=YEARS)
    summary = job.run(config, date(2024, 5, 1), resolve=lambda name: bigquery.engine)
    assert "missing" in str(summary)
    assert billed_days(bigquery, "issued")[0] > date(2023, 12, 1)


def test_bigquery_is_searched_no_further_than_it_takes_to_find_the_frequency(client, tmp_path):
    register(client, "load", "champion")
    exact = issued(YEARS, horizon=1, every=1, error=0)
    bigquery = BigQuery(tmp_path / "db", issued=exact[exact["time"] < "2024-02-10"], readings=YEARS)
    config = load_config(write_config(tmp_path, model=IN_BIGQUERY, history=100, lookback=2))
    assert "2024-02-09" in str(job.run(config, DAY, resolve=lambda name: bigquery.engine))
    assert billed_days(bigquery, "issued")[0] > date(2023, 12, 1)
    assert billed_days(bigquery, "readings")[0] > date(2022, 12, 1)


def test_a_question_about_a_table_in_bigquery_is_asked_from_recent_rows(client, tmp_path):
    register(client, "load", "champion")
    two = issued(YEARS, horizon=1, every=1).rename(columns={"forecast": "ets"}).assign(load=1.0)
    bigquery = BigQuery(tmp_path / "db", issued=two, readings=YEARS)
    config = load_config(write_config(tmp_path, model=IN_BIGQUERY, history=100, lookback=2))
    assert "forecast_col='ets'" in job.run(config, DAY, resolve=lambda name: bigquery.engine)["failures"]["load"]
    assert billed_days(bigquery, "issued")[0] >= date(2024, 2, 22)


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
