"""DAG runs with real Airflow and a real SQLite MLflow."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow.entities import ViewType

from aheadscore_airflow.local import run_days
from tests.support.fleet import current_runs, register, runs_of
from tests.support.receivers import SECRET, webhook
from tests.support.stores import free_port, using_store

ZONE, FIRST_DAY, DAY = "America/New_York", date(2024, 2, 20), date(2024, 3, 5)
GOOD = {"forecasts": "forecasts.parquet", "actuals": "actuals.parquet"}
WORSE = GOOD | {"alerts": {"limits": [{"metric": "mae", "max": 10}]}}
ODD = "{{ 1 + 1 }} é"
PASSWORD = "s3cret@of/the%warehouse"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """One Airflow database for all runs, since making it takes a while."""
    return tmp_path_factory.mktemp("airflow")


def deploy(client, *names):
    for name in names:
        register(client, name, "champion")


def configure(folder, models, days=(DAY,)):
    """Actuals that rise by 1 an hour, and each day's forecasts, too high by their step, so that MAE is 12.5."""
    times = pd.date_range("2024-02-01", "2024-03-06", freq="h", tz=ZONE)
    actuals = pd.DataFrame({"time": times, "actual": 100.0 + np.arange(len(times))})
    due = actuals[actuals.time.dt.date.isin(days)]
    origin = due.time.dt.normalize() - pd.Timedelta(hours=1)
    forecasts = due[["time"]].assign(origin=origin, forecast=due.actual + due.time.dt.hour + 1)
    forecasts.to_parquet(folder / "forecasts.parquet")
    actuals.to_parquet(folder / "actuals.parquet")
    (folder / "config.yaml").write_text(yaml.safe_dump({"timezone": ZONE, "models": models}, sort_keys=False))
    return folder / "config.yaml"


def test_the_dag_logs_each_models_day_once(home, tmp_path):
    with using_store(tmp_path) as client:
        deploy(client, "load", ODD)
        first, again = run_days(home, configure(tmp_path, {"*": GOOD}), [DAY, DAY])

        tasks = ["discover", "score[load]", f"score[{ODD}]", "summary", "find_alerts", "alerts[none]", "all_scored"]
        assert first.tasks == again.tasks == dict.fromkeys(tasks, "success")
        assert first.state == again.state == "success"
        assert len(runs_of(client, ODD, ViewType.ALL)) == 1
        (run,) = runs_of(client, "load", ViewType.ALL)
        assert run.info.status == "FINISHED" and run.data.tags["aheadscore.day"] == "2024-03-05"
        assert run.data.metrics["outOfSample/all/mae"] == pytest.approx(12.5)
        assert run.data.metrics["outOfSample/all/mase"] == pytest.approx(12.5 / 24)
        curve = client.get_metric_history(run.info.run_id, "outOfSample/samplesAhead/mae")
        assert sorted((point.step, point.value) for point in curve) == [(step, step) for step in range(1, 25)]
        accuracy = json.loads(Path(client.download_artifacts(run.info.run_id, "aheadscore/accuracy.json")).read_text())
        assert [(entry["name"], entry["outOfSample"]["mae"]) for entry in accuracy["bin"]] == [("S+1:S+24", 12.5)]


def test_one_failing_model_fails_the_run_and_does_not_stop_the_others(home, tmp_path):
    with using_store(tmp_path) as client:
        deploy(client, "broken", "load")
        config = configure(tmp_path, {"broken": GOOD | {"actuals": "absent.csv"}, "load": GOOD})
        (run,) = run_days(home, config, [DAY])

        assert run.state == "failed"
        assert run.tasks == {
            **dict.fromkeys(["discover", "score[load]", "summary", "find_alerts", "alerts[none]"], "success"),
            "score[broken]": "failed",
            "all_scored": "upstream_failed",
        }
        assert (len(runs_of(client, "load")), len(runs_of(client, "broken"))) == (1, 0)


def test_an_alert_fails_its_models_task_once_and_needs_no_fleet_page(home, tmp_path):
    with using_store(tmp_path) as client:
        deploy(client, "load", "worse")
        client.delete_experiment(client.create_experiment("aheadscore"))
        days = [date(2024, 3, 4), DAY]
        config = configure(tmp_path, {"load": GOOD, "worse": WORSE | {"notify": "team"}}, days)
        with webhook() as hook:
            first, second = run_days(home, config, days, env={"AIRFLOW_CONN_TEAM": hook.url})
        lineage = current_runs(client, "worse")["1", str(DAY)].data.tags
    assert [message["title"].partition(".")[0] for message in hook.messages] == ["Alert: worse version 1"]
    assert SECRET not in (home / "airflow.log").read_text()
    with closing(sqlite3.connect(home / "airflow.db")) as airflow:
        events = airflow.execute("select name, e.extra from asset_event e join asset on asset.id = asset_id").fetchall()
        runs = airflow.execute("select dag_id, run_id from dag_run").fetchall()
    alerting = [(name, json.loads(extra)["day"]) for name, extra in events if name != "aheadscore_daily"]
    assert alerting == [("aheadscore_alert/worse", "2024-03-04")]
    assert (lineage["aheadscore.airflow_dag"], lineage["aheadscore.airflow_run"]) in runs
    assert {task for task, state in first.tasks.items() if state != "success"} == {"alerts[worse]"}
    assert (first.state, first.alerted, second.state, second.alerted) == ("failed", True, "success", False)
    assert "'states': {'worse': 'alert', 'load': 'ok'}" in (home / "airflow.log").read_text()


def test_no_deployed_model_fails_the_run(home, tmp_path):
    with using_store(tmp_path) as client:
        client.create_registered_model("load")
        (run,) = run_days(home, configure(tmp_path, {"*": GOOD}), [DAY])
    assert run.state == run.tasks["discover"] == "failed"
    assert "success" not in run.tasks.values()


@pytest.fixture(scope="module")
def bad_day(home, tmp_path_factory):
    """A user's own DAG, on four models that fail in different ways, where Airflow maps over three at most."""
    folder = tmp_path_factory.mktemp("own")
    models = {
        "broken": GOOD | {"actuals": "absent.csv"},
        "cut-off": GOOD | {"actuals": {"connection": "warehouse", "table": "readings"}},
        "slow": GOOD,
        "worse": WORSE,
    }
    configure(folder, {name: entry | {"notify": "team"} for name, entry in models.items()}, days=(FIRST_DAY, DAY))
    warehouse = {"conn_type": "postgres", "host": "127.0.0.1", "port": free_port(), "login": "a", "password": PASSWORD}
    with using_store(folder) as client:
        deploy(client, *models, "unlisted")
    env = {
        "OWN_FOLDER": str(folder),
        "AIRFLOW__CORE__MAX_MAP_LENGTH": "3",
        "AIRFLOW_CONN_TRACKING": json.dumps({"conn_type": "aheadscore_mlflow", "host": client.tracking_uri}),
        "AIRFLOW_CONN_WAREHOUSE": json.dumps(warehouse),
    }
    own = shutil.copytree(home, folder / "airflow", ignore=shutil.ignore_patterns("dags", "mlruns", "airflow.cfg"))
    with webhook() as hook:
        env["AIRFLOW_CONN_TEAM"] = json.dumps({"conn_type": "generic", "password": hook.url})
        (run,) = run_days(own, folder / "unused.yaml", [FIRST_DAY], env=env, dag=Path(__file__).with_name("own_dag.py"))
    lines = map(json.loads, (folder / "outbox.jsonl").read_text().splitlines())
    outbox = {task: SimpleNamespace(tries=tries, text=text) for task, tries, text in lines}
    return SimpleNamespace(folder=folder, client=client, run=run, outbox=outbox, told=hook.messages)


def test_models_past_the_mapping_limit_share_a_task_and_one_does_not_stop_the_next(bad_day):
    assert bad_day.run.tasks["each[broken, worse]"] == "failed"
    assert current_runs(bad_day.client, "worse")


def test_one_run_scores_a_range_of_days(bad_day):
    assert set(current_runs(bad_day.client, "worse")) == {("1", "2024-02-20"), ("1", "2024-03-05")}


def test_passing_faults_are_retried_and_bad_input_is_not(bad_day):
    tries = {task: message.tries for task, message in bad_day.outbox.items()}
    assert tries == {"broken, worse": 1, "cut-off": 2, "slow": 2, "worse": 1}
    assert "absent.csv" in bad_day.outbox["broken, worse"].text


def test_a_notifier_gets_the_alerts_sentence(bad_day):
    assert (bad_day.run.tasks["page"], bad_day.run.tasks["alarm[worse]"]) == ("success", "failed")
    for part in ("worse", "12.5", "10", "alert.html"):
        assert part in bad_day.outbox["worse"].text


def test_a_receiver_is_told_once_although_tasks_are_retried(bad_day):
    titles = sorted(" ".join(message["title"].split()[:2]) for message in bad_day.told)
    assert titles == ["Alert: worse", "Failed: broken", "Failed: cut-off", "Failed: slow"]


def test_a_timeout_leaves_no_run_running(bad_day):
    assert "Timeout" in bad_day.outbox["slow"].text
    statuses = [run.info.status for run in runs_of(bad_day.client, "slow", ViewType.ALL)]
    assert len(statuses) == 2 and not {"RUNNING", "FINISHED"} & set(statuses)


def test_the_fleet_page_shows_every_model(bad_day):
    page, _ = bad_day.folder.rglob("fleet.html")
    for part in ("absent.csv", "cut-off", "slow", "after a timeout", "worse", "unlisted"):
        assert part in page.read_text()


def test_no_file_holds_a_connections_password(bad_day):
    files = [path for path in bad_day.folder.rglob("*") if path.is_file()]
    assert {"airflow.log", "airflow.db", "mlflow.db", "outbox.jsonl"} <= {path.name for path in files}
    assert [path for path in files if re.search(rb"s3cret|" + SECRET.encode(), path.read_bytes())] == []
