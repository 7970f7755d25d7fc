"""How many requests a job makes, and what it does with a store that limits them or cannot answer them."""

import itertools
from datetime import date

import mlflow
import pytest

import aheadscore
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.tracking import patience
from aheadscore.tracking.server import ServerDown
from tests.support.fleet import current_runs, issued, readings, write_config
from tests.support.loopback import only_loopback
from tests.support.proxy import proxy_to
from tests.support.stores import mlflow_server, using_store

pytestmark = pytest.mark.slow
ACTUALS = readings("2024-02-25", "2024-03-12", freq="6h")
FORECASTS = issued(ACTUALS, horizon=8, every=4)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A logged, backtested and registered model behind a proxy, which has been scored on the 4th."""
    folder = tmp_path_factory.mktemp("busy")
    with mlflow_server(folder) as server, proxy_to(server.url) as proxy, using_store(folder, proxy.url) as client:
        with mlflow.start_run():
            model = mlflow.create_external_model("load")
            mlflow.set_active_model(model_id=model.model_id)
            aheadscore.log(aheadscore.score(FORECASTS, ACTUALS))
            mlflow.clear_active_model()
        version = mlflow.register_model(f"models:/{model.model_id}", "load").version
        client.set_registered_model_alias("load", "champion", version)
        proxy.client, proxy.model_id = client, model.model_id
        proxy.config = lambda day: load_config(
            write_config(folder, FORECASTS[FORECASTS["origin"].dt.date <= march(day)], ACTUALS, lookback=1)
        )
        job.run(proxy.config(4), march(4))
        yield proxy


@pytest.fixture
def hurried(watched, monkeypatch):
    """MLflow's own retries are off, and ours do not wait."""
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setattr(patience, "PAUSES", [0] * len(patience.PAUSES))
    yield watched
    watched.is_busy = lambda: False


def march(day):
    return date(2024, 3, day)


def test_a_model_takes_few_requests(watched):
    config, counts = watched.config(5), []
    for _ in range(2):
        watched.calls.clear()
        (item,) = job.discover(config)["items"]
        result = job.score_model(config, item, march(5))
        counts.append((sum(run["new"] for run in result["runs"]), len(watched.calls) - 1))  # less the list of models
    (written, new), (rewritten, unchanged) = counts
    assert (written, rewritten, result["notes"]) == (1, 0, []) and new <= 35 and unchanged <= 10, counts


def test_a_days_run_names_its_model_and_its_source(watched):
    run = watched.client.get_run(current_runs(watched.client, "load")["1", "2024-03-04"].info.run_id)
    assert [one.model_id for one in run.inputs.model_inputs] == [watched.model_id]
    assert run.data.tags["mlflow.source.name"] == "aheadscore daily" and run.data.tags["mlflow.user"]


def test_every_request_outlasts_a_busy_server(hurried):
    refusals = itertools.cycle([True, False, False, False, False, False, False, False, False])
    hurried.is_busy = lambda: next(refusals)
    summary = job.run(hurried.config(6), march(6))
    assert (summary["states"], summary["notes"], summary["models"][0]["notes"]) == ({"load": "ok"}, [], [])


def test_the_job_waits_for_over_a_minute():
    assert sum(patience.PAUSES) > 60


@pytest.mark.parametrize("refused", ["PUT", "logbook.json", "/runs/search"])
def test_a_server_that_stays_busy_is_never_published_as_health(hurried, refused):
    config = hurried.config(7)
    hurried.is_busy = lambda: refused in hurried.calls[-1]
    with pytest.raises(ServerDown, match="too many requests"):
        job.run(config, march(7))
    hurried.is_busy = lambda: False
    assert hurried.client.get_model_version("load", "1").tags["aheadscore.health"] == "ok"


def test_azure_machine_learning_is_refused_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(mlflow, "get_tracking_uri", lambda: "azureml://127.0.0.1/mlflow/v1.0/subscriptions/none")
    monkeypatch.setattr(mlflow, "is_tracking_uri_set", lambda: True)
    with only_loopback(), pytest.raises(aheadscore.InputError, match="cannot search tags"):
        job.run(load_config(write_config(tmp_path, FORECASTS, ACTUALS)), march(5))
