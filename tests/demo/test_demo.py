import re
import shlex
import shutil
import subprocess
import sys

import mlflow
import pandas as pd
import pytest

from aheadscore import InputError
from aheadscore.cli import main
from aheadscore.demo.seed import seed
from aheadscore.tracking.logging import read_report
from tests.support.live import Pages
from tests.support.runs import curve
from tests.support.stores import using_store


@pytest.fixture(scope="module")
def client(demo):
    return mlflow.MlflowClient(demo.tracking_uri, demo.tracking_uri)


def runs(client, experiment):
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def test_it_writes_in_its_folder_only_and_keeps_what_is_not_its_own(demo):
    assert list(demo.folder.parent.iterdir()) == [demo.folder]
    assert [path for path in demo.home.rglob("*") if path.is_file()] == []
    assert (demo.folder / "notes.txt").read_text() == "from before"


def test_the_backtests_show_models_with_skill(client):
    backtests = {run.info.run_name: run for run in runs(client, "backtests")}
    champion, challenger, rain = (
        backtests[f"{name} backtest"] for name in ("temperature v1", "temperature v2", "rain v1")
    )
    for run in champion, challenger:
        assert run.data.metrics["outOfSample/all/skill"] > 0
        assert run.data.metrics["outOfSample/all/coverage80"] == pytest.approx(0.8, abs=0.03)
        assert len(curve(client, run.info.run_id, "inSample/samplesAhead/mae")) == 48
        errors = dict(curve(client, run.info.run_id, "outOfSample/samplesAhead/mae"))
        assert list(errors) == list(range(1, 49))
        assert errors[1] < errors[12] < errors[48]
    assert rain.data.metrics["outOfSample/all/AUC"] > 0.7


def test_the_dag_left_one_run_for_each_version_and_day(client, demo):
    days = [f"{day:%Y-%m-%d}" for day in pd.date_range("2013-10-28", "2013-11-12")]
    for model, versions in ("temperature", "12"), ("rain", "1"):
        found = [
            (run.data.tags["aheadscore.version"], run.data.tags["aheadscore.day"])
            for run in runs(client, f"aheadscore/{model}")
            if "aheadscore.report" in run.data.tags
        ]
        assert sorted(found) == [(version, day) for version in versions for day in days]
    assert (demo.folder / "airflow" / "airflow.db").is_file()


def test_the_day_that_the_clocks_went_back_matches_the_stored_files(client, demo):
    forecasts, actuals = (
        pd.read_parquet(demo.folder / "data" / f"temperature_{kind}.parquet") for kind in ("forecasts", "actuals")
    )
    rows = forecasts[forecasts.model_version.astype(str) == "1"].merge(actuals, how="left")
    rows = rows[rows.time.between("2013-11-03T04:00Z", "2013-11-04T04:00Z")]
    wanted = {"aheadscore.version": "1", "aheadscore.day": "2013-11-03"}.items()
    (run,) = (run for run in runs(client, "aheadscore/temperature") if wanted <= run.data.tags.items())

    assert read_report(client, run.info.run_id).counts["outOfSample"]["rows"] == 25 * 3 * 8
    assert run.data.metrics["outOfSample/all/mae"] == pytest.approx((rows.yhat - rows.actual).abs().mean())


def test_it_ends_with_a_verdict_the_alert_of_its_fault_and_the_way_to_the_ui(demo):
    progress, _, rest = demo.output.partition("Verdict on the challenger")
    verdict, _, alerts = rest.partition("Alerts")
    assert "injected a fault" in progress
    assert "2013-11-09: scored, no alert" in progress
    assert progress.count("scored, ALERT") == 1
    assert "2013-11-12: scored, no new alert" in progress
    assert "challenger is better than champion" in verdict
    assert "JFK" in alerts
    assert f"mlflow ui --backend-store-uri {demo.tracking_uri}" in alerts


def test_its_last_line_opens_the_live_pages_which_lead_to_the_broken_airport(demo):
    command = [*shlex.split(demo.output.splitlines()[-1]), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            first_page = Pages(re.search(r"http://\S+", process.stdout.readline())[0]).open()
            assert first_page.click("rain").response.ok and first_page.click("temperature v2 backtest").response.ok
            assert "Forecasts and actuals" in first_page.click("temperature").click("JFK").click("JFK").text
        finally:
            process.terminate()


def test_no_alert_dates_the_fault_to_a_healthy_day(demo):
    days = re.findall(r"since (\d{4}-\d\d-\d\d)", demo.output.partition("Alerts on")[2])
    assert days and min(days) == "2013-11-10"


def test_its_links_share_one_address_and_one_opens_the_fleet_page(client, demo):
    assert set(re.findall(r"https?://[^/\s]+", demo.output)) == {"http://127.0.0.1:5055"}
    assert "--port 5055" in demo.output
    (run_id,) = re.findall(r"/runs/(\w+)/artifacts/fleet.html", demo.output)
    assert client.get_run(run_id).data.tags["aheadscore.fleet"] == "2013-11-12"


def test_a_folder_that_is_not_the_demos_is_left_alone(tmp_path, capsys):
    (tmp_path / "mlflow.db").write_text("mine")
    with pytest.raises(SystemExit) as stop:
        main(["demo", "--folder", str(tmp_path), "--seed-only"])
    assert (stop.value.code, [path.read_text() for path in tmp_path.iterdir()]) == (2, ["mine"])
    assert "is not the demo's" in capsys.readouterr().err


def test_without_airflow_it_says_what_to_install(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "airflow", None)
    with pytest.raises(SystemExit) as stop:
        main(["demo", "--folder", str(tmp_path / "demo")])
    assert (stop.value.code, list(tmp_path.iterdir())) == (2, [])
    assert 'pip install ".[airflow]"' in capsys.readouterr().err


def test_someone_elses_model_of_the_same_name_is_not_touched(tmp_path):
    with using_store(tmp_path) as client:
        client.create_registered_model("rain")
        with pytest.raises(InputError, match="'rain' that is not the demo's"):
            next(seed(client, tmp_path))
        assert [model.name for model in client.search_registered_models()] == ["rain"]


def test_seeding_a_store_again_adds_no_version(demo, tmp_path):
    shutil.copy(demo.folder / "mlflow.db", tmp_path)
    (tmp_path / "data").mkdir()
    with using_store(tmp_path, f"sqlite:///{tmp_path / 'mlflow.db'}") as client:
        list(seed(client, tmp_path))
        assert len(client.search_model_versions()) == 3
    again, first = (
        pd.read_parquet(folder / "data" / "temperature_forecasts.parquet") for folder in (tmp_path, demo.folder)
    )
    pd.testing.assert_frame_equal(again, first)
