"""MLflow's own Databricks client against a stand-in workspace: three-level names, no stages, absolute experiments."""

import json
import re
from datetime import date

import mlflow
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import aheadscore
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.tracking.server import ServerDown
from tests.support.databricks import TOKEN, databricks_workspace
from tests.support.fleet import write_config
from tests.support.stores import free_port, using_store

DAY = date(2024, 3, 5)
TIMES = pd.date_range("2024-03-04", "2024-03-07", freq="h", tz="UTC")
ACTUALS = pd.DataFrame({"time": TIMES, "actual": 100.0 + pd.RangeIndex(len(TIMES))})
FEATURES = pd.DataFrame({"time": TIMES, "origin": TIMES.shift(-1), "heat": ACTUALS["actual"]})


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with databricks_workspace(tmp_path_factory.mktemp("workspace")) as workspace:
        yield workspace


@pytest.fixture
def workspace(started, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABRICKS_HOST", started.url)
    monkeypatch.setenv("DATABRICKS_TOKEN", TOKEN)
    started.reset()
    with using_store(tmp_path, "databricks"):
        yield started


@pytest.fixture(scope="module")
def three_too_high(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    model = LinearRegression().fit(FEATURES[["heat"]], ACTUALS["actual"] + 3)
    signature = mlflow.models.infer_signature(FEATURES[["heat"]], ACTUALS["actual"].to_numpy())
    mlflow.sklearn.save_model(model, path, signature=signature, pip_requirements=[], serialization_format="cloudpickle")
    return path


def stored_forecasts(folder, pattern, **top):
    """Version N is too high by N."""
    one = FEATURES[["time", "origin"]]
    forecasts = pd.concat([one.assign(forecast=ACTUALS["actual"] + n, model_version=n) for n in (1, 3)])
    models = {pattern: {"forecasts": "forecasts.parquet", "actuals": "actuals.parquet"}}
    return load_config(write_config(folder, forecasts, ACTUALS, lookback=0, models=models, **top))


def errors(result):
    return {run["version"]: run["metrics"]["mae"] for run in result["runs"] if run["day"] == str(DAY)}


def test_the_job_scores_what_the_config_names_and_asks_about_no_other_model(workspace, tmp_path):
    for other in ("system.ai.chat", "main.hr.pay", "main.hr.leave"):
        workspace.register(other, "champion")
        workspace.forbidden.add(other)
    for aliases in (["champion"], [], ["challenger"]):
        workspace.register("main.grid.load", *aliases, description="Ours.")

    summary = job.run(stored_forecasts(tmp_path, "main.grid.*"), DAY)

    (result,) = summary["models"]
    assert (summary["failures"], errors(result)) == ({}, {"1": 1, "3": 3})
    assert {name for _, name, _ in workspace.calls} == {None, "main.grid.load"}
    assert {version for *_, version in workspace.calls} == {None, "1", "3"}
    experiments = {experiment.name for experiment in mlflow.search_experiments()}
    assert {"/Users/ada/aheadscore", "/Users/ada/aheadscore-main.grid.load"} <= experiments
    assert re.fullmatch(rf"{workspace.url}/ml/experiments/\d+/runs/\w+", result["runs"][0]["url"])
    assert re.fullmatch(rf"{workspace.url}/ml/experiments/\d+/runs/\w+/artifacts/fleet.html", summary["url"])
    assert TOKEN not in json.dumps(summary)

    champion = mlflow.MlflowClient().get_model_version("main.grid.load", "1")
    assert (champion.tags["aheadscore_health"], champion.tags["aheadscore_last_day"]) == ("ok", str(DAY))
    assert champion.description.startswith("Ours.") and f"{workspace.url}/ml/experiments/" in champion.description


def test_a_record_that_is_in_shared_stays_there_and_keeps_no_rows(workspace, tmp_path):
    workspace.register("main.grid.old", "champion")
    experiment = mlflow.create_experiment("/Shared/aheadscore-main.grid.old")
    job.run(stored_forecasts(tmp_path, "*"), DAY)
    (run,) = mlflow.search_runs(
        [experiment], "tags.`aheadscore.version` = '1' AND tags.`aheadscore.day` LIKE '%'", output_format="list"
    )
    assert "every user of the workspace" in run.data.tags["aheadscore.no_rows"]
    assert mlflow.get_experiment_by_name("/Users/ada/aheadscore-main.grid.old") is None


def test_a_job_that_does_not_own_the_model_still_writes_its_tags(workspace, tmp_path):
    workspace.register("main.grid.lent", "champion")
    workspace.not_owned.add("main.grid.lent")
    (result,) = job.run(stored_forecasts(tmp_path, "*"), DAY)["models"]
    assert mlflow.MlflowClient().get_model_version("main.grid.lent", "1").tags["aheadscore_health"] == "ok"
    assert any("not an owner" in note for note in result["notes"]) and result["failure"] is None


def test_a_forbidden_model_fails_alone_and_links_to_the_catalog(workspace, tmp_path):
    for name in ("main.shop.open", "main.shop.secret"):
        workspace.register(name, "champion")
    workspace.forbidden.add("main.shop.secret")
    summary = job.run(stored_forecasts(tmp_path, "main.shop.*", experiment="/Users/ada/{model}"), DAY)
    assert [errors(result)["1"] for result in summary["models"]] == [1]
    assert list(summary["failures"]) == ["main.shop.secret"]
    page = mlflow.artifacts.load_text(f"runs:/{summary['url'].split('/')[-3]}/fleet.html")
    assert f"{workspace.url}/explore/data/models/main/shop/secret" in page
    assert mlflow.get_experiment_by_name("/Users/ada/main.shop.open")


def test_the_job_loads_a_model_from_the_catalog_and_reads_its_tag(workspace, tmp_path, three_too_high):
    trained = [{"key": "aheadscore_train_end", "value": "2024-02-01"}]
    workspace.register("main.grid.heat", "champion", files=three_too_high, tags=trained)
    FEATURES.to_parquet(tmp_path / "features.parquet")
    config = write_config(tmp_path, None, ACTUALS, {"features": "features.parquet"}, lookback=0)
    summary = job.run(load_config(config), DAY)
    assert summary["failures"] == {}
    assert errors(summary["models"][0]) == {"1": pytest.approx(3)}  # without the tag, these rows would be in-sample


def test_the_evaluator_scores_a_model_by_its_alias(workspace, three_too_high):
    workspace.register("main.grid.heat", "champion", files=three_too_high)
    mlflow.set_experiment("/Users/ada/backtests")
    table = FEATURES.assign(actual=ACTUALS["actual"])
    result = mlflow.models.evaluate("models:/main.grid.heat@champion", table, targets="actual", model_type="forecaster")
    assert result.metrics["outOfSample/all/mae"] == pytest.approx(3)
    assert aheadscore.load(mlflow.last_active_run().info.run_id)["mae"] == pytest.approx(3)


def test_a_profile_serves_in_place_of_the_variables(workspace, tmp_path, monkeypatch):
    (tmp_path / "profiles").write_text(f"[prod]\nhost = {workspace.url}\ntoken = {TOKEN}\n")
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "profiles"))
    monkeypatch.delenv("DATABRICKS_HOST")
    monkeypatch.delenv("DATABRICKS_TOKEN")
    workspace.register("main.grid.wind", "champion")
    with using_store(tmp_path, "databricks://prod"):
        (result,) = job.run(stored_forecasts(tmp_path, "*"), DAY)["models"]
    assert errors(result)["1"] == 1 and result["url"].startswith(f"{workspace.url}/ml/experiments/")


def test_a_workspace_that_is_down_is_a_fault_to_retry(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABRICKS_HOST", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with pytest.raises(ServerDown):
        job.run(stored_forecasts(tmp_path, "*"), DAY)


def test_a_wrong_token_is_refused_and_not_shown(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABRICKS_TOKEN", "dapi-wrong")
    with pytest.raises(aheadscore.InputError, match="refused access") as refusal:
        job.run(stored_forecasts(tmp_path, "*"), DAY)
    assert "dapi-wrong" not in str(refusal.value)


@pytest.mark.parametrize(
    ("folder", "config", "kept"),
    [("/Shared", {}, False), ("/Shared", {"keep_rows": True}, True), ("/Users/ada", {}, True)],
)
def test_rows_are_kept_under_shared_only_if_asked(workspace, folder, config, kept):
    mlflow.set_experiment(f"{folder}/rows")
    table = ACTUALS.assign(forecast=1.0)
    arguments = {"targets": "actual", "predictions": "forecast", "evaluator_config": config}
    run = mlflow.get_run(mlflow.models.evaluate(data=table, model_type="forecaster", **arguments).run_id)
    assert ("aheadscore.kept_rows" in run.data.tags) == kept
    assert ("every user of the workspace" in run.data.tags["mlflow.note.content"]) != kept
