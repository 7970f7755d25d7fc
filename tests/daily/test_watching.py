"""A green job means that everything is watched, and a fault costs only what depends on it."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

import aheadscore
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from aheadscore.tracking.server import ServerDown
from tests.support.fleet import current_runs, issued, readings, register, write_config

DAY = "2024-03-10"
ACTUALS = readings("2024-02-20", "2024-03-20", freq="6h")
FORECASTS = issued(ACTUALS, horizon=8, every=4)
BROKEN = FORECASTS.assign(forecast=FORECASTS["forecast"] + 30)
LIMIT = {"limits": [{"metric": "mae", "max": 2}]}
TABLES = {"forecasts": "forecasts.parquet", "actuals": "actuals.parquet"}


def config(folder, forecasts=FORECASTS, actuals=ACTUALS, model=None, **top):
    return write_config(folder, forecasts, actuals, model, **{"lookback": 0, **top})


def lose(client, run_id, name):
    get_artifact_repository(client.get_run(run_id).info.artifact_uri).delete_artifacts(f"aheadscore/{name}")


def test_the_version_that_issued_the_rows_is_judged_whoever_has_the_alias(store, tmp_path, daily):
    register(store, "load", created="2024-01-01")
    register(store, "load", "champion", created="2024-02-01")
    code, out = daily(config(tmp_path, BROKEN, alerts=LIMIT), DAY)
    assert code == 1 and "ALERT load version 1" in out and "above the limit of 2" in out
    assert "ALERT load version 2" in out and "no out-of-sample forecasts for 2024-03-10: the rows name version 1" in out


@pytest.mark.parametrize(
    ("forecasts", "cause"),
    [
        (FORECASTS.assign(model_version=7), "the rows name version 7"),
        (FORECASTS[FORECASTS["time"] >= "2024-03-15"], "no out-of-sample forecasts"),
        (FORECASTS.assign(sample="inSample"), "all of its rows are in-sample"),
    ],
)
def test_a_deployed_version_with_nothing_to_judge_is_an_alert(store, tmp_path, daily, command, forecasts, cause):
    register(store, "load", "champion")
    path = config(tmp_path, forecasts)
    code, out, _ = command("check", "--config", path, "--day", DAY)
    assert code == 1 and cause in out
    code, out = daily(path, DAY)
    assert code == 1 and "ALERT load version 1" in out and cause in out


@pytest.mark.parametrize(
    ("created", "first_row"), [("2024-03-10 15:00", None), ("2024-06-01", None), ("2024-02-01", 11)]
)
def test_a_version_that_owes_no_rows_yet_is_no_alert(client, tmp_path, daily, created, first_row):
    register(client, "load", created="2024-01-01")
    register(client, "load", "champion", created=created)
    taken_over = FORECASTS["time"] >= f"2024-03-{first_row or 31}"
    code, out = daily(config(tmp_path, FORECASTS.assign(model_version=1 + taken_over)), DAY)
    assert code == 0, out


def test_a_model_that_the_config_names_must_be_deployed(store, tmp_path, command):
    for name in ("load", "price", "wind", "old"):
        register(store, name, "champion")
    store.delete_registered_model_alias("price", "champion")
    store.delete_registered_model_alias("old", "champion")
    config(tmp_path)
    path = write_config(
        tmp_path, models=dict.fromkeys(["load", "price", "wnid", "old"], TABLES), lookback=0, ignore="old"
    )
    for name in ("check", "daily"):
        code, _, err = command(name, "--config", path, "--day", DAY)
        assert code == 1 and err.count("FAILED") == 2
        assert (
            "'price', which is not deployed" in err and "'wnid', which is not registered. Did you mean 'wind'?" in err
        )
    assert set(current_runs(store, "load")) == {("1", DAY)}


@pytest.mark.parametrize(
    "limit", [{"metric": "coverage80", "min": 0.7}, {"metric": "mae", "bin": "S+9:S+12", "max": 1}]
)
def test_a_limit_that_cannot_apply_fails_but_hides_no_alert(client, tmp_path, command, limit):
    register(client, "load", "champion")
    path = config(tmp_path, BROKEN, alerts={"limits": [*LIMIT["limits"], limit]})
    for name in ("check", "daily"):
        code, out, err = command(name, "--config", path, "--day", DAY)
        assert code == 1 and "FAILED load: The limit on" in err
    assert "above the limit of 2" in out and set(current_runs(client, "load")) == {("1", DAY)}


@pytest.mark.slow
def test_a_lost_file_costs_a_note(store, tmp_path, daily, command):
    backtest = aheadscore.log(aheadscore.score(FORECASTS, ACTUALS), html=False)
    register(store, "load", "champion", tags={"aheadscore.backtest": backtest})
    register(store, "price", "champion")
    path = config(tmp_path)
    command("daily", "--config", path, "--from", "2024-03-08", "--to", "2024-03-09")
    old = current_runs(store, "load")["1", "2024-03-08"].info.run_id
    for run_id, name in [(backtest, "sums.bin"), (old, "digest.json"), (old, "sums.bin")]:
        lose(store, run_id, name)
    experiment = store.get_run(old).info.experiment_id  # the ledger has copies, until it is lost as well
    store.delete_run(store.search_runs([experiment], "tags.`aheadscore.logbook` LIKE '%'")[0].info.run_id)
    code, out = daily(path, DAY)
    assert code == 0 and backtest in out, out
    assert all(("1", DAY) in current_runs(store, name) for name in ("load", "price"))

    span = "span", "load", "--config", path, "--from", "2024-03-08", "--to", DAY
    assert "runs on 3 of 3 days" in command(*span)[2]
    lose(store, old, "rows.parquet")
    code, _, err = command(*span)
    assert code == 0 and "runs on 2 of 3 days" in err and old in err and "Delete that run" in err
    store.delete_run(old)
    daily(path, "2024-03-08")
    assert "runs on 3 of 3 days" in command(*span)[2]


def test_alerts_do_not_depend_on_the_fleet_page(store, tmp_path, daily):
    register(store, "load", "champion")
    store.delete_experiment(store.create_experiment("aheadscore"))
    code, out = daily(config(tmp_path, BROKEN, alerts=LIMIT), DAY)
    assert code == 1 and "ALERT load version 1" in out and "The fleet page was not written" in out


def test_an_outage_midway_does_not_hide_the_alerts_before_it(client, tmp_path, monkeypatch):
    for name in "abc":
        register(client, name, "champion")
    open_model = job.open_model

    def down_after_one(config, item, request):
        if item["model"] != "a":
            raise ServerDown("MLflow is down.")
        return open_model(config, item, request)

    monkeypatch.setattr(job, "open_model", down_after_one)
    summary = job.run(load_config(config(tmp_path, BROKEN, alerts=LIMIT)), date.fromisoformat(DAY))
    assert summary["alerts"] and summary["failures"] == dict.fromkeys("bc", "MLflow is down.")


def test_a_bad_cell_outside_the_days_read_is_no_fault(client, tmp_path, daily):
    register(client, "load", "champion")
    ancient = pd.DataFrame({"series": ["a"], "time": [pd.Timestamp("2012-03-01", tz="UTC")], "actual": ["#DIV/0!"]})
    pd.concat([ancient, ACTUALS]).to_csv(tmp_path / "actuals.csv", index=False)
    code, out = daily(config(tmp_path, actuals=None, model={"actuals": "actuals.csv"}), DAY)
    assert code == 0, out


@pytest.mark.slow
def test_forecasts_issued_before_a_version_existed_go_to_the_one_on_record(store, tmp_path, daily):
    plain = FORECASTS.drop(columns="model_version")
    register(store, "load", "champion", created="2024-01-01")
    daily(config(tmp_path, plain), "2024-03-08")
    register(store, "load", "champion", created="2024-03-09 15:00")
    code, out = daily(config(tmp_path, plain), "2024-03-09")
    assert code == 0, out
    for written in ("5 written, 2 unchanged", "0 written"):
        assert written in daily(config(tmp_path, plain, lookback=4), "2024-03-12")[1]
    rows = {slot: int(run.data.tags["aheadscore.rows"]) for slot, run in current_runs(store, "load").items()}
    # Two series, and from each midnight eight samples: three that day, four on the next and one on the third.
    assert {(version, day[-2:]): count for (version, day), count in rows.items()} == {
        **{("1", "08"): 16, ("1", "09"): 16, ("1", "10"): 10, ("1", "11"): 2},
        **{("2", "10"): 6, ("2", "11"): 14, ("2", "12"): 16},
    }


@pytest.mark.slow
def test_span_refuses_days_of_two_timezones_until_its_advice_is_followed(store, tmp_path, daily, command):
    register(store, "load", "champion")
    daily(config(tmp_path, lookback=1), "2024-03-09")
    path = config(tmp_path, timezone="Asia/Tokyo")
    assert daily(path, DAY)[0] == 0
    span = "span", "load", "--config", path, "--from", "2024-03-08", "--to", DAY
    code, _, err = command(*span)
    assert code == 2 and "from UTC to Asia/Tokyo on 2024-03-10" in err and "--from 2024-03-08 --to 2024-03-09" in err
    command("daily", "--config", path, "--from", "2024-03-08", "--to", "2024-03-09")
    assert command(*span)[0] == 0


@pytest.mark.slow
def test_ids_whose_type_changes_stay_the_same_series(store, tmp_path, daily, command):
    register(store, "load", "champion")
    for day, ids in [("2024-03-09", {"a": 1, "b": 2}), (DAY, {"a": "1", "b": "2"})]:
        path = config(tmp_path, *(table.assign(series=table["series"].map(ids)) for table in (FORECASTS, ACTUALS)))
        daily(path, day)
    assert "0 written" in daily(path, "2024-03-09")[1]
    report = report_span(load_config(path), "load", date(2024, 3, 9), date(2024, 3, 10)).report
    assert aheadscore.Report.from_bytes(report.to_bytes()).by_series()["rows"].tolist() == [16, 16]


@pytest.mark.parametrize(
    "entry",
    [
        {"options": {"metrics": ["our_metrics:demand"]}, "alerts": {"limits": [{"metric": "coveredDemand", "min": 2}]}},
        {"alerts": {"limits": [{"metric": "our_metrics.demand", "min": 2}]}},
    ],
)
@pytest.mark.slow
def test_a_config_names_a_metric_of_the_users_own(client, tmp_path, daily, command, entry):
    Path(tmp_path, "our_metrics.py").write_text(
        "import aheadscore\n"
        "met = {'met': lambda rows: 1.0 * (rows.error > 0)}\n"
        "demand = aheadscore.Metric('coveredDemand', met, direction='higher')\n"
    )
    path = config(tmp_path, BROKEN, model=entry)
    own = load_config(path).model("load").own_metrics
    backtest = aheadscore.log(aheadscore.score(BROKEN, ACTUALS, metrics=own), html=False)
    register(client, "load", "champion", tags={"aheadscore.backtest": backtest})
    code, out = daily(path, DAY)
    assert code == 1 and "coveredDemand is 1" in out and "FAILED" not in out
    assert '"coveredDemand": 1.0' in command("span", "load", "--config", path, "--from", DAY, "--to", DAY, "--json")[1]


def test_a_day_run_again_keeps_its_incident_on_the_fleet_page(store, tmp_path, daily):
    register(store, "load", "champion")
    daily(config(tmp_path, BROKEN, alerts=LIMIT, mlflow_url="http://old.example"), DAY)
    register(store, "load", "champion")
    daily(config(tmp_path, FORECASTS.assign(model_version=2), mlflow_url="http://new.example"), DAY, "--force")
    (fleet,) = store.search_runs(
        [store.get_experiment_by_name("aheadscore").experiment_id], "tags.`aheadscore.fleet` LIKE '%'"
    )
    page = mlflow.artifacts.load_text(f"{fleet.info.artifact_uri}/fleet.html")
    assert "above the limit of 2" in page and "old.example" not in page


def test_a_day_in_the_future_is_refused(client, tmp_path, daily):
    code, out = daily(config(tmp_path), datetime.now(UTC).date() + timedelta(2))
    assert code == 2 and "is in the future" in out


@pytest.mark.slow
def test_a_rollback_is_no_loss_of_forecasts(client, tmp_path, command):
    register(client, "load", "champion")
    register(client, "load")
    second = FORECASTS["origin"].between("2024-03-04", "2024-03-07 12:00")
    path = config(tmp_path, FORECASTS.assign(model_version=1 + second))
    command("daily", "--config", path, "--from", "2024-03-01", "--to", "2024-03-07")
    code, out, _ = command("daily", "--config", path, "--day", "2024-03-08")
    assert code == 0 and "OPEN" not in out


def test_a_backfill_prints_the_alerts_that_ended_long_before_its_last_day(client, tmp_path, command):
    register(client, "load", "champion")
    forecasts = FORECASTS.mask(FORECASTS["time"].dt.date == date(2024, 3, 1), BROKEN, axis=0)
    code, out, _ = command(
        "daily", "--config", config(tmp_path, forecasts, alerts=LIMIT), "--from", "2024-03-01", "--to", "2024-03-09"
    )
    assert code == 0 and "RESOLVED load version 1, all steps, since 2024-03-01: mae is" in out
