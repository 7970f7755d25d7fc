"""The daily job on real MLflow servers of other kinds: with logins, with workspaces, and with artifacts in S3."""

import json
import os
from datetime import date

import boto3
import mlflow
import pytest
from mlflow.server.auth.client import AuthServiceClient
from moto.server import ThreadedMotoServer

from aheadscore import InputError
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from tests.support.browser import chromium, open_tab
from tests.support.fleet import current_runs, issued, readings, register, write_config
from tests.support.stores import mlflow_server, using_store

pytestmark = pytest.mark.platforms

DAY = date(2024, 3, 5)
PASSWORD = "made-up p@ss/word"


def run_job(day=DAY):
    summary = job.run(load_config("aheadscore.yaml"), day)
    assert summary["failures"] == {} and "made-up" not in json.dumps(summary)
    return summary


def score_and_read_back(folder):
    """Every forecast is 2 too high. A span is merged from the stored artifacts."""
    actuals = readings("2024-03-03", "2024-03-07")
    forecasts = issued(actuals, error=0)
    config = write_config(folder, forecasts.assign(forecast=forecasts["forecast"] + 2), actuals, lookback=1)
    summary = run_job()
    assert report_span(load_config(config), "load", date(2024, 3, 4), DAY).report["mae"] == pytest.approx(2)
    return summary


def test_with_logins_a_user_who_may_only_read_the_registry_still_gets_the_record(tmp_path):
    secrets = {"MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD, "MLFLOW_FLASK_SERVER_SECRET_KEY": "made-up key"}
    with (
        mlflow_server(tmp_path / "server", flags=["--app-name", "basic-auth"], env=secrets) as server,
        using_store(tmp_path, server.url) as client,
    ):
        os.environ.update(MLFLOW_TRACKING_USERNAME="admin", MLFLOW_TRACKING_PASSWORD=PASSWORD)
        register(client, "load", "champion")
        AuthServiceClient(server.url).create_user("job", PASSWORD)

        os.environ["MLFLOW_TRACKING_USERNAME"] = "job"
        summary = score_and_read_back(tmp_path)
        assert ("1", "2024-03-05") in current_runs(client, "load")
        assert client.get_model_version("load", "1").tags == {}
        assert any("registry" in note for note in summary["models"][0]["notes"])

        os.environ["MLFLOW_TRACKING_USERNAME"] = "admin"
        run_job()
        assert client.get_model_version("load", "1").tags["aheadscore.health"] == "ok"
        os.environ["MLFLOW_TRACKING_PASSWORD"] = "wrong"
        with pytest.raises(InputError, match="refused access"):
            run_job()


def test_with_workspaces_the_record_stays_in_its_own_and_links_open_it(tmp_path):
    with (
        mlflow_server(tmp_path / "server", flags=["--enable-workspaces"]) as server,
        using_store(tmp_path, server.url) as client,
    ):
        client.create_workspace("team-a")
        os.environ["MLFLOW_WORKSPACE"] = "team-a"
        register(client, "load", "champion")
        summary = score_and_read_back(tmp_path)
        in_registry = client.get_model_version("load", "1").tags["aheadscore.url"]
        os.environ["MLFLOW_WORKSPACE"] = "default"
        assert [experiment.name for experiment in mlflow.search_experiments()] == ["Default"]

        assert "workspace=team-a" in in_registry
        run = summary["models"][0]["runs"][-1]
        with chromium() as browser, open_tab(browser) as tab:
            tab.page.set_default_timeout(120_000)
            tab.page.goto(run["url"])
            tab.page.get_by_text(f"load v1 {run['day']}").first.wait_for()
            tab.page.goto(summary["url"])
            tab.page.frame_locator("iframe").get_by_text("load").first.wait_for()


@pytest.fixture
def bucket(monkeypatch):
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_DEFAULT_REGION": "us-east-1"}
    for name, value in (keys | {"MLFLOW_S3_ENDPOINT_URL": url, "AWS_ENDPOINT_URL": url}).items():
        monkeypatch.setenv(name, value)
    bucket = boto3.resource("s3", endpoint_url=url).create_bucket(Bucket="runs")
    yield bucket
    bucket.objects.delete()
    server.stop()


@pytest.mark.parametrize("flag", ["--default-artifact-root", "--artifacts-destination"], ids=["direct", "proxied"])
def test_with_artifacts_in_s3_a_lost_file_costs_a_note(tmp_path, bucket, flag):
    with (
        mlflow_server(tmp_path / "server", flags=[flag, "s3://runs/mlflow"]) as server,
        using_store(tmp_path, server.url) as client,
    ):
        register(client, "load", "champion")
        score_and_read_back(tmp_path)
        stored = list(bucket.objects.all())
        assert {"accuracy.json", "report.html", "fleet.html"} <= {one.key.rpartition("/")[2] for one in stored}

        run_id = current_runs(client, "load")["1", "2024-03-04"].info.run_id
        (digest,) = [one for one in stored if run_id in one.key and one.key.endswith("digest.json")]
        digest.delete()
        assert any(run_id in note for note in run_job(date(2024, 3, 6))["models"][0]["notes"])
