import errno
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import aheadscore
from aheadscore.tracking.logging import read_report, write_report
from tests.support.runs import artifact_json, curve, refused
from tests.support.stores import fresh_store


@pytest.fixture
def report(backtest, history):
    return aheadscore.score(backtest, history, bins=2)


def test_each_section_is_logged_at_its_steps(client, report):
    run_id = aheadscore.log(report)

    assert curve(client, run_id, "outOfSample/all/mae") == [(0, 4)]
    assert curve(client, run_id, "outOfSample/samplesAhead/mae") == [(1, 2), (2, 4), (3, 6)]
    assert curve(client, run_id, "outOfSample/bin/mae") == [(2, 3), (4, 6)]
    run = client.get_run(run_id)
    assert run.data.params == {"aheadscore.season": "1", "aheadscore.scale": "history", "aheadscore.freq": "1"}
    assert run.info.status == "FINISHED"
    assert mlflow.active_run() is None


def test_the_artifacts_hold_the_whole_report(client, report):
    run_id = aheadscore.log(report)

    names = {file.path.removeprefix("aheadscore/") for file in client.list_artifacts(run_id, "aheadscore")}
    assert names == {"accuracy.json", "details.json", "series.parquet", "sums.bin", "report.html"}
    assert artifact_json(run_id, "accuracy.json") == report.to_dict() == read_report(client, run_id).to_dict()
    details = artifact_json(run_id, "details.json")
    assert details == {
        "formatVersion": 1,
        "settings": report.settings,
        "counts": report.counts,
        "notes": [*report.notes],
        "findings": [{"kind": one.kind, "text": one.text, "warning": one.warning} for one in report.findings],
    }
    series = pd.read_parquet(client.download_artifacts(run_id, "aheadscore/series.parquet"))
    assert dict(zip(series.series, series.mae, strict=True)) == {"a": 2, "b": 6}


def test_undefined_values_are_not_logged(client):
    run_id = aheadscore.log(aheadscore.score(pd.DataFrame({"y": [0.0, 0.0], "yhat": [1.0, 3.0]})), html=False)

    metrics = client.get_run(run_id).data.metrics
    assert metrics["outOfSample/all/mae"] == 2
    assert not {"outOfSample/all/mape", "outOfSample/all/mase", "inSample/all/mae"} & metrics.keys()
    assert artifact_json(run_id, "accuracy.json")["all"]["outOfSample"]["mape"] is None
    assert "aheadscore/report.html" not in [file.path for file in client.list_artifacts(run_id, "aheadscore")]


def test_calendar_bins_are_logged_at_their_day(client):
    time = pd.date_range("2024-03-01 22:00", periods=4, freq="h")
    table = pd.DataFrame({"origin": time[0] - pd.Timedelta(hours=1), "time": time, "y": 0.0, "yhat": [1, 1, 5, 5]})
    run_id = aheadscore.log(aheadscore.score(table, bins="calendar"), html=False)
    assert curve(client, run_id, "outOfSample/bin/mae") == [(0, 1), (1, 5)]


def test_a_long_curve_is_thinned_in_mlflow_only(client):
    steps = np.arange(1, 2501)
    report = aheadscore.score(pd.DataFrame({"origin": 0, "time": steps, "y": 0.0, "yhat": steps}), metrics=["mae"])
    run_id = aheadscore.log(report, html=False)

    logged = curve(client, run_id, "outOfSample/samplesAhead/mae")
    assert (len(logged), logged[0], logged[-1]) == (1000, (1, 1), (2500, 2500))
    assert all(type(step) is int and step == value for step, value in logged)
    assert len(artifact_json(run_id, "accuracy.json")["samplesAhead"]) == 2500


def test_a_second_report_needs_its_own_prefix(client, report, backtest):
    other = aheadscore.score(backtest.assign(yhat=backtest.y + 1), season=2)
    with mlflow.start_run():
        run_id = aheadscore.log(report)
        with pytest.raises(aheadscore.InputError, match="already holds a report.*prefix="):
            aheadscore.log(other)
        aheadscore.log(other, prefix="holdout")
        with pytest.raises(aheadscore.InputError, match="with the prefix 'holdout'"):
            aheadscore.log(other, prefix="holdout/")

    assert curve(client, run_id, "outOfSample/all/mae") == [(0, 4)]
    assert curve(client, run_id, "holdout/outOfSample/all/mae") == [(0, 1)]
    assert artifact_json(run_id, "accuracy.json") == report.to_dict()
    assert artifact_json(run_id, "holdout/accuracy.json") == other.to_dict()
    assert client.get_run(run_id).data.params["aheadscore.holdout/season"] == "2"


@pytest.mark.parametrize("prefix", ["../up", "S+1", "/root", "a//b", "`x`", 7])
def test_a_prefix_that_is_no_key_or_folder_is_refused(client, report, prefix):
    with refused(client, "prefix=.* is not valid"):
        aheadscore.log(report, prefix=prefix)


def test_a_given_run_is_used_and_the_active_one_is_left_alone(client, report):
    target = client.create_run("0").info.run_id
    with mlflow.start_run() as active:
        assert aheadscore.log(report, run_id=target) == target
    assert client.get_run(target).data.metrics["outOfSample/all/mae"] == 4
    assert client.get_run(active.info.run_id).data.metrics == {}


def test_a_report_is_loaded_from_its_run(client, report):
    run_id = aheadscore.log(report, prefix="holdout", html=False)
    assert aheadscore.load(run_id, prefix="holdout").to_dict() == report.to_dict()
    for missing, message in [
        (run_id, "no report with prefix=None. Use one of: 'holdout'"),
        (client.create_run("0").info.run_id, "holds no report"),
        ("yesterday", "no run with the id 'yesterday'"),
    ]:
        with pytest.raises(aheadscore.InputError, match=message):
            aheadscore.load(missing)


def test_plain_names_of_params_are_left_to_the_user(client, report):
    with mlflow.start_run():
        run_id = aheadscore.log(report, html=False)
        mlflow.log_param("season", "winter")
    params = client.get_run(run_id).data.params
    assert (params["season"], params["aheadscore.season"]) == ("winter", "1")


def test_a_run_gets_a_name_and_its_headline_numbers(client, report):
    run = client.get_run(aheadscore.log(report, html=False))

    assert run.info.run_name == f"yhat ({run.info.run_id[:6]})"
    description = run.data.tags["mlflow.note.content"]
    assert "- Out of sample: 12 rows, `mae` **4**" in description
    assert "`mase` **2**" in description
    assert "series 'series', time 'time', origin 'origin', actual 'y', forecast 'yhat'" in description


def test_a_users_name_and_description_are_kept(client, report):
    with mlflow.start_run(run_name="arima-seasonal-24", description="Mine."):
        run = client.get_run(aheadscore.log(report, html=False))
    assert (run.info.run_name, run.data.tags["mlflow.note.content"]) == ("arima-seasonal-24", "Mine.")


def test_a_client_writes_to_its_own_store_and_leaves_the_run_open(client, report, tmp_path):
    other = mlflow.MlflowClient(fresh_store(tmp_path))
    run = other.create_run("0")
    headline = write_report(other, run, report, tags={"day": "monday"}, files={"alerts.json": b"[]"})

    stored = other.get_run(run.info.run_id)
    assert (headline["outOfSample/all/mae"], stored.data.tags["day"], stored.info.status) == (4, "monday", "RUNNING")
    assert curve(other, run.info.run_id, "outOfSample/samplesAhead/mae") == [(1, 2), (2, 4), (3, 6)]
    assert read_report(other, run.info.run_id).to_dict() == report.to_dict()
    assert "aheadscore/alerts.json" in [file.path for file in other.list_artifacts(run.info.run_id, "aheadscore")]


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_an_upload_that_stops_halfway_leaves_only_the_earlier_report(client, report, monkeypatch, fault):
    run_id = aheadscore.log(report, prefix="earlier")

    def copy_half(source, target, **unused):
        Path(target).write_bytes(Path(source).read_bytes()[:100])
        raise fault

    with monkeypatch.context() as patch, pytest.raises(type(fault)):
        patch.setattr(shutil, "copyfile", copy_half)
        aheadscore.log(report, run_id)

    assert [file.path for file in client.list_artifacts(run_id, "aheadscore")] == ["aheadscore/earlier"]
    assert curve(client, run_id, "outOfSample/all/mae") == []
    assert read_report(client, run_id, "earlier").to_dict() == report.to_dict()
