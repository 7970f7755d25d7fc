"""The Compose stack as plain processes: a real scheduler on PostgreSQL, an MLflow server, and the demo's models."""

import json
from datetime import datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
import requests
import yaml
from mlflow import MlflowClient

from tests.support.airflow_stack import compose_stack, wait_for
from tests.support.browser import chromium, open_tab
from tests.support.fleet import current_runs, issued, readings, register, write_config

DAG = "aheadscore_daily"
ZONE = ZoneInfo("America/New_York")
FOLLOWER = """
from airflow.sdk import DAG, Asset
from aheadscore_airflow.operators import DiscoverOperator

with DAG("follower", schedule=[Asset("aheadscore_daily")]):
    DiscoverOperator(task_id="discover")
"""


def password(stack):
    """From where the docs tell a user to read it."""
    return json.loads((stack.folder / "airflow/simple_auth_manager_passwords.json.generated").read_text())["admin"]


def log_in(stack):
    """A function that calls Airflow's REST API."""
    login = requests.post(f"{stack.airflow_url}/auth/token", json={"username": "admin", "password": password(stack)})
    headers = {"Authorization": f"Bearer {login.json()['access_token']}"}

    def call(path, method="GET", **body):
        response = requests.request(method, f"{stack.airflow_url}/api/v2/{path}", headers=headers, json=body or None)
        assert response.ok, response.text
        return response.json()

    return call


def move_actuals_to_a_warehouse(stack):
    path = stack.folder / "demo/aheadscore.yaml"
    config = yaml.safe_load(path.read_text())
    model, database = config["models"]["temperature"], stack.database
    pd.read_parquet(path.parent / model["actuals"]).to_sql("readings", database.create_database("meters"), index=False)
    model["actuals"] = {"connection": "warehouse", "table": "readings"}
    path.write_text(yaml.safe_dump(config))
    stack.extra_variables["AIRFLOW_CONN_WAREHOUSE"] = database.url("meters", driver="postgres")


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The stack after its first scheduled run, a backfill of one day, and the runs that those triggered."""
    with compose_stack(tmp_path_factory.mktemp("stack")) as stack:
        (stack.folder / "dags/follower.py").write_text(FOLLOWER)
        stack.extra_variables["AHEADSCORE_LAST_DAY"] = ""  # as for a user's own models, whose data has no end
        stack.up("airflow-migrate", "seed")
        move_actuals_to_a_warehouse(stack)
        stack.up("airflow-dag-processor", "airflow-scheduler")
        api = log_in(stack)

        def ended():
            runs = api("dags/~/dagRuns")["dag_runs"]
            kinds = {run["run_type"]: run for run in runs}
            return len(kinds) == 3 and all(run["state"] in ("success", "failed") for run in runs) and kinds

        wait_for(lambda: api("dags")["total_entries"] == 2, "the DAGs to be parsed")
        for dag in ("follower", DAG):
            api(f"dags/{dag}", "PATCH", is_paused=False)
        api("backfills", "POST", dag_id=DAG, from_date="2013-10-29T00:00-04:00", to_date="2013-10-29T23:59-04:00")
        runs = wait_for(ended, "the DAG runs to end")
        yield SimpleNamespace(stack=stack, api=api, runs=runs, client=MlflowClient(stack.mlflow_url))


@pytest.fixture(scope="module")
def incident(ran):
    """A run started by Airflow's own command. Since 4 March the challenger of `load` is 50 too high in the south."""
    actuals = readings("2024-02-27", "2024-03-08", series=("north", "south"), tz=ZONE)
    challenger = issued(actuals, version=2)
    broken = (challenger["series"] == "south") & (challenger["time"] >= pd.Timestamp("2024-03-04", tz=ZONE))
    challenger.loc[broken, "forecast"] += 50
    register(ran.client, "load", "champion")
    register(ran.client, "load", "challenger")
    register(ran.client, "price", "champion")
    limits = {"limits": [{"metric": "mae", "max": 5}]}
    models = {
        "load": {"forecasts": "forecasts.parquet", "actuals": "actuals.parquet", "alerts": limits},
        "price": {"forecasts": "absent.csv"},
    }
    forecasts = pd.concat([issued(actuals), challenger])
    write_config(ran.stack.folder / "demo", forecasts, actuals, models=models, timezone=ZONE.key, lookback=3)

    ran.stack.run(f"airflow dags trigger {DAG} --logical-date 2024-03-06 --run-id incident")
    wait_for(lambda: ran.api(f"dags/{DAG}/dagRuns/incident")["end_date"], "the manual run to end")
    return ran.api(f"dags/{DAG}/dagRuns/incident")


def tasks(run):
    return f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}/taskInstances"


def links(ran, task_id, run=None):
    """The buttons of a task, by label. The run is the backfill unless given."""
    path = tasks(run or ran.runs["backfill"])
    return {
        task["rendered_map_index"]: ran.api(f"{path}/{task_id}/links?map_index={task['map_index']}")["extra_links"]
        for task in ran.api(f"{path}?task_id={task_id}")["task_instances"]
    }


@pytest.mark.parametrize("kind", ["scheduled", "backfill", "asset_triggered"])
def test_each_kind_of_run_takes_the_local_day_before_it(ran, kind):
    run = ran.runs[kind]
    day = datetime.fromisoformat(run["run_after"]).astimezone(ZONE).date() - timedelta(days=1)
    plan = ran.api(f"{tasks(run)}/discover/xcomEntries/aheadscore_plan")["value"]
    assert (plan["first"], plan["last"]) == (str(day), str(day))


def test_a_day_of_2013_succeeds_and_yesterday_fails_for_want_of_forecasts(ran):
    states = {kind: run["state"] for kind, run in ran.runs.items()}
    assert states == {"backfill": "success", "asset_triggered": "success", "scheduled": "failed"}
    summary = ran.api(f"{tasks(ran.runs['scheduled'])}/summary/xcomEntries/return_value")["value"]
    assert summary["failed"] == ["rain", "temperature"]


def test_the_scheduler_runs_at_six_in_the_configs_zone(ran):
    assert datetime.fromisoformat(ran.runs["scheduled"]["run_after"]).astimezone(ZONE).hour == 6


def test_each_run_emits_one_asset_event(ran):
    events = ran.api("assets/events")["asset_events"]
    assert len(events) == len({event["source_run_id"] for event in events}) >= 2
    extra = {event["source_run_id"]: event["extra"] for event in events}[ran.runs["backfill"]["dag_run_id"]]
    assert (extra["day"], extra["scored"], extra["failed"]) == ("2013-10-28", ["rain", "temperature"], [])


def test_the_links_open_each_models_run_and_the_fleet_page(ran):
    buttons = links(ran, "score")
    assert set(buttons) == {"rain", "temperature"}
    assert set(current_runs(ran.client, "temperature")) == {("1", "2013-10-28"), ("2", "2013-10-28")}
    champions = {model: current_runs(ran.client, model)["1", "2013-10-28"].info for model in buttons}
    assert all(run.run_id in buttons[model]["MLflow run"] for model, run in champions.items())

    with chromium() as browser, open_tab(browser) as tab:
        page = tab.page
        page.set_default_timeout(120_000)
        page.goto(buttons["temperature"]["MLflow run"])
        page.get_by_text(champions["temperature"].run_name).first.wait_for()
        page.goto(links(ran, "summary")[None]["Fleet page"])
        page.frame_locator("iframe").get_by_text("temperature").first.wait_for()


def test_a_run_that_the_command_triggers_scores_the_day_before_its_logical_date(ran, incident):
    assert max(day for _, day in current_runs(ran.client, "load")) == "2024-03-05"


def test_the_red_tasks_name_the_models_and_a_failed_one_leads_to_the_registry(ran, incident):
    red = ran.api(f"{tasks(incident)}?state=failed")["task_instances"]
    assert {(task["task_id"], task["rendered_map_index"]) for task in red} == {("alerts", "load"), ("score", "price")}
    assert links(ran, "score", incident)["price"]["MLflow run"] == f"{ran.stack.mlflow_url}/#/models/price/versions/1"
    assert ran.client.get_model_version("price", "1").tags["aheadscore.health"] == "failed"


def test_clicks_lead_from_the_red_task_to_the_broken_series_and_its_first_bad_day(ran, incident):
    with chromium() as browser, open_tab(browser, width=1700) as tab:
        page = tab.page
        page.context.set_default_timeout(120_000)
        page.goto(ran.stack.airflow_url)
        page.locator("[name=username]").fill("admin")
        page.locator("[name=password]").fill(password(ran.stack))
        page.locator("[type=submit]").click()
        page.get_by_role("link", name="Dags").first.wait_for()

        page.goto(f"{ran.stack.airflow_url}/dags/{DAG}/runs/incident")
        red = page.get_by_role("row").filter(has_text="alerts").filter(has_text="Failed").filter(has_text="load")
        red.wait_for()
        red.get_by_role("link").first.click()
        page.get_by_role("link", name="Details").click()
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Open the alert").click()

        alert = opened.value.frame_locator("iframe")
        alert.locator("svg").first.wait_for()
        text = alert.locator("body").inner_text()
    assert "version 2" in text and "south" in text and "2024-03-04" in text


def test_mlflow_answers_to_its_name_in_the_stack(ran):
    url = f"{ran.stack.mlflow_url}/api/2.0/mlflow/registered-models/search"
    assert requests.get(url, headers={"Host": "mlflow:5000"}).status_code == 200


def test_no_log_run_or_artifact_holds_a_secret(ran):
    texts = {path: path.read_bytes() for path in ran.stack.folder.rglob("*") if path.is_file() and path.name != ".env"}
    assert any("task_id=score" in str(path) for path in texts)
    experiments = [experiment.experiment_id for experiment in ran.client.search_experiments()]
    texts["runs"] = repr(list(ran.client.search_runs(experiments))).encode()
    secrets = [secret.encode() for secret in ran.stack.secrets.values()]
    assert [where for where, text in texts.items() if any(secret in text for secret in secrets)] == []
