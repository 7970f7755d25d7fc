"""Which models and versions are scored, and who gets the credit."""

import sqlite3
from contextlib import closing
from datetime import date

import pandas as pd
import pytest

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from tests.support.fleet import current_runs, issued, readings, register, write_config

DAY = date(2024, 3, 5)
ACTUALS = readings("2024-03-01", "2024-03-08")
PLAIN = issued(ACTUALS, horizon=24).drop(columns="model_version")


def run(path, day=DAY):
    return job.run(load_config(path), day)


def deployed(path):
    found = job.discover(load_config(path))
    items = {item["model"]: [(v["version"], v["aliases"]) for v in item["versions"]] for item in found["items"]}
    return items, found["unconfigured"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_deployed_means_an_alias_or_production(client, tmp_path):
    for aliases in ([], ["challenger"], ["champion", "blue"]):
        register(client, 'it\'s "odd" 100%', *aliases)
    for stage in ("Production", "Production", "Staging"):
        client.transition_model_version_stage("staged", register(client, "staged"), stage)
    register(client, "idle")
    register(client, "chatbot-1", "champion")
    register(client, "unknown", "champion")
    models = {"it's*": {"forecasts": "a.csv"}, "stage?": {"forecasts": "a.csv"}, "idl?": {"forecasts": "a.csv"}}

    assert deployed(write_config(tmp_path, models=models, ignore=["chatbot-*"])) == (
        {
            'it\'s "odd" 100%': [("3", ["blue", "champion"]), ("2", ["challenger"])],
            "staged": [("2", ["Production"]), ("1", ["Production"])],
        },
        ["unknown"],
    )
    assert deployed(write_config(tmp_path, models=models, aliases="challenger")) == (
        {'it\'s "odd" 100%': [("2", ["challenger"])]},
        [],
    )
    with pytest.raises(job.NothingDeployed, match="No model is deployed"):
        deployed(write_config(tmp_path, models=models, aliases="nobody"))
    with pytest.raises(job.NothingDeployed, match="'staged', 'unknown'"):
        deployed(write_config(tmp_path, models={"idl?": models["idl?"]}))


@pytest.mark.slow
def test_every_page_of_a_large_registry_is_read(client, tmp_path):
    register(client, "m", "champion")
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as store, store:
        for table in ("registered_models", "model_versions", "registered_model_aliases"):
            row = pd.read_sql(f"select * from {table}", store)
            copies = row.loc[[0] * 1100].assign(name=[f"m{number}" for number in range(1100)])
            copies.to_sql(table, store, if_exists="append", index=False)
    items, _ = deployed(write_config(tmp_path, PLAIN))
    assert len(items) == 1101
    assert all(versions == [("1", ["champion"])] for versions in items.values())


def test_forecasts_without_a_version_stay_with_the_one_that_was_deployed(client, tmp_path):
    register(client, "load", "champion")
    run(write_config(tmp_path, PLAIN[PLAIN["time"] < "2024-03-06"], ACTUALS, lookback=1))
    register(client, "load", "champion", created="2024-03-02")
    path = write_config(tmp_path, PLAIN, ACTUALS.assign(actual=ACTUALS["actual"] + 1), lookback=1)
    result = run(path, date(2024, 3, 6))["models"][0]
    assert [(one["version"], one["new"]) for one in result["runs"]] == [("1", True), ("2", True)]
    assert set(current_runs(client, "load")) == {("1", "2024-03-04"), ("1", "2024-03-05"), ("2", "2024-03-06")}

    register(client, "load", "challenger")
    path = write_config(tmp_path, PLAIN, ACTUALS, lookback=1, keep_rows=False)
    assert "Versions 2, 3 are deployed, and no version is named for 96 forecasts" in run(path)["failures"]["load"]


def test_aliases_narrows_the_versions_that_are_scored(client, tmp_path):
    for aliases in ([], ["champion"], ["shadow"]):
        register(client, "load", *aliases)
    forecasts = pd.concat(issued(ACTUALS, version, horizon=24) for version in (1, 2, 3))
    run(write_config(tmp_path, forecasts, ACTUALS, lookback=0, aliases=["champion"]))
    assert set(current_runs(client, "load")) == {("1", str(DAY)), ("2", str(DAY))}


def test_old_days_without_a_version_are_caught_up_on_after_a_challenger_has_come(client, tmp_path):
    register(client, "load", "champion")
    run(write_config(tmp_path, PLAIN, ACTUALS[ACTUALS["time"] < "2024-03-05"], lookback=0))
    register(client, "load", "challenger")
    named = [PLAIN[PLAIN["time"] >= "2024-03-06"].assign(model_version=version) for version in (1, 2)]
    forecasts = pd.concat([PLAIN[PLAIN["time"] < "2024-03-06"], *named])
    (result,) = run(write_config(tmp_path, forecasts, ACTUALS, lookback=0), date(2024, 3, 6))["models"]
    assert [(one["version"], one["status"]) for one in result["runs"]] == [("1", "final")] * 2 + [("2", "final")]


@pytest.mark.parametrize(("spelling", "fault"), [(1.0, None), ("v1", None), ("champion", "'champion' as a version")])
def test_a_version_column_as_people_save_it(client, tmp_path, spelling, fault):
    register(client, "load", "champion")
    PLAIN.assign(**{"Issued By": spelling}).to_csv(tmp_path / "issued.csv", index=False)
    model = {"forecasts": "issued.csv", "version_col": "issued by"}
    failures = run(write_config(tmp_path, None, ACTUALS, model, lookback=0))["failures"]
    assert fault in failures["load"] if fault else set(current_runs(client, "load")) == {("1", str(DAY))}


def test_versions_in_the_path_may_each_have_their_own_columns(client, tmp_path):
    for aliases in ([], [], [], ["champion"]):
        register(client, "load", *aliases)
    exact = PLAIN.merge(ACTUALS)
    tables = {
        1: PLAIN[PLAIN["time"] < "2024-03-02"].assign(
            **{c: lambda t, c=c: t[c] - pd.Timedelta(days=90) for c in ("time", "origin")}
        ),
        3: PLAIN.assign(forecast=exact["actual"] + 3),
        4: PLAIN.assign(yhat=exact["actual"] + 4, yhat_lower=0.0, yhat_upper=999.0).drop(columns="forecast"),
    }
    for version, table in tables.items():
        table.to_parquet(tmp_path / f"v{version}.parquet")
    summary = run(write_config(tmp_path, None, ACTUALS, {"forecasts": "v{version}.parquet"}, lookback=0))
    assert summary["failures"] == {}
    retired, champion = (one["metrics"] for one in summary["models"][0]["runs"])
    assert (retired["mae"], champion["mae"]) == pytest.approx((3, 4))
    assert champion["coverage80"] == 1 and "coverage80" not in retired


def test_a_failed_model_does_not_stop_the_others(client, tmp_path):
    for name in ("broken", "fine"):
        register(client, name, "champion")
    PLAIN.to_parquet(tmp_path / "fine.parquet")
    summary = run(write_config(tmp_path, None, ACTUALS, {"forecasts": "{model}.parquet"}, lookback=0))
    assert "broken.parquet" in summary["failures"]["broken"]
    assert [result["model"] for result in summary["models"]] == ["fine"]
    assert set(current_runs(client, "fine")) == {("1", str(DAY))}


@pytest.mark.parametrize(
    ("issued_at", "created_at", "behind"), [(None, "26h", 0), ("27h", "26h", 0), ("27h", "28h", 1)]
)
def test_a_model_that_is_retrained_every_night_and_names_no_version(client, tmp_path, issued_at, created_at, behind):
    """The origin is the last day with an actual, or the time of issue. Each version is off by its own number."""
    actuals = readings("2024-01-01", "2024-03-12", freq="D", tz=None)
    register(client, "load", "champion", created="2024-01-01")
    for night, day in enumerate(pd.date_range("2024-03-01", periods=7), 1):
        if night > 3:
            register(client, "load", "champion", created=day + pd.Timedelta(created_at))
        version = max(1, night - 2 - behind)
        ahead = actuals[actuals["time"].between(day + pd.Timedelta("2D"), day + pd.Timedelta("3D"))]
        forecasts = ahead.assign(origin=day + pd.Timedelta(issued_at or 0), forecast=ahead["actual"] + version)
        run(write_config(tmp_path, forecasts.drop(columns="actual"), actuals[actuals["time"] <= day]), day.date())
    runs = current_runs(client, "load")
    errors = {(int(version), round(one.data.metrics["outOfSample/all/mae"], 9)) for (version, _), one in runs.items()}
    assert errors == {(version, version) for version in range(1, 4 - behind)}
