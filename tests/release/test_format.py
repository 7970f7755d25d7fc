"""Today's code reads what format 1 wrote, and still writes all of it. See sample.py for the arithmetic."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import aheadscore
from aheadscore import Report
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from aheadscore.pages import to_html
from aheadscore.tracking.logging import read_report
from tests.release import additions
from tests.release.sample import FIRST, LAST, freeze, runs_in, thaw
from tests.support.stores import using_store

SAMPLE = Path(__file__).with_name("format1")
ADDITIONS = SAMPLE.with_name("format1-0.2")


@pytest.fixture
def client(tmp_path):
    with using_store(tmp_path) as client:
        yield client


@pytest.fixture
def ids(client):
    return thaw(SAMPLE, client)


@pytest.fixture
def config():
    return load_config(SAMPLE / "aheadscore.yaml")


def overall(report, *names):
    return [report.to_dict()["all"]["outOfSample"][name] for name in names]


def test_logged_reports_open(client, ids):
    backtest = read_report(client, ids["backtest"])
    assert overall(backtest, "mae", "mase", "rmse", "coverage80") == pytest.approx([2.5, 2.5 / 4, 7.5**0.5, 0.5])
    assert [entry["outOfSample"]["mae"] for entry in backtest.to_dict()["samplesAhead"]] == [1, 2, 3, 4]
    assert backtest.by_series()[["series", "rows"]].values.tolist() == [["north", 8], ["south", 8]]
    assert "north" in to_html(backtest)

    classifier = read_report(client, ids["classifier"], "holdout")
    brier = (0.1**2 + 0.4**2 + 0.7**2 + 0.2**2) / 4
    assert overall(classifier, "AUC", "accuracy", "brier") == pytest.approx([3 / 4, 3 / 4, brier])


def test_daily_runs_add_up_to_a_span(ids, config):
    span = report_span(config, "load", FIRST, LAST, version=2)
    assert (span.days, span.provisional, span.report.counts["outOfSample"]["scored"]) == ([FIRST, LAST], [], 16)
    assert overall(span.report, "mae", "mase") == pytest.approx([1.25, 1.25 / 4])


def test_the_daily_job_finds_its_runs_current_and_reviews_them(ids, config):
    summary = job.run(config, LAST)
    assert list(summary["failures"]) == ["sales"] and ids[f"fleet {LAST}"] in summary["url"]
    [model] = summary["models"]
    daily = {run_id for name, run_id in ids.items() if name.startswith("load")}
    assert len(daily) == 4
    assert {(run["run_id"], run["new"], run["status"]) for run in model["runs"]} == {
        (one, False, "final") for one in daily
    }
    assert [(one["version"], one["rule"], one["value"]) for one in model["alerts"]] == [("1", "limit", 2.5)]


def test_a_frozen_day_merges_with_one_scored_today(ids, config, tmp_path):
    for name in ("aheadscore.yaml", "actuals.csv"):
        shutil.copy(SAMPLE / name, tmp_path)
    forecasts = pd.read_csv(SAMPLE / "forecasts.csv")
    forecasts.loc[forecasts["time"] >= str(LAST), "forecast"] += 1
    forecasts.to_csv(tmp_path / "forecasts.csv", index=False)
    [model] = job.run(load_config(tmp_path / "aheadscore.yaml"), LAST)["models"]
    assert {run["day"] for run in model["runs"] if run["new"]} == {str(LAST)}
    assert overall(report_span(config, "load", FIRST, LAST, version=1).report, "mae") == [(2.5 + 3.5) / 2]


@pytest.mark.parametrize(
    ("change", "options", "rewritten"),
    [
        (lambda actuals: actuals[:0], "season: 4", set()),
        (lambda actuals: actuals[actuals["time"] >= "2024-03-02"], "season: 4", set()),
        (lambda actuals: actuals.assign(actual=actuals["actual"] + (actuals.index == 9)), "season: 4", {FIRST, LAST}),
        (lambda actuals: actuals, "season: 2", {FIRST, LAST}),
    ],
    ids=["emptied", "aged out", "revised", "reconfigured"],
)
def test_a_frozen_day_gives_way_only_to_as_much_data(ids, tmp_path, change, options, rewritten):
    shutil.copy(SAMPLE / "forecasts.csv", tmp_path)
    (tmp_path / "aheadscore.yaml").write_text((SAMPLE / "aheadscore.yaml").read_text().replace("season: 4", options))
    change(pd.read_csv(SAMPLE / "actuals.csv")).to_csv(tmp_path / "actuals.csv", index=False)
    [model] = job.run(load_config(tmp_path / "aheadscore.yaml"), LAST)["models"]
    assert {run["day"] for run in model["runs"] if run["new"]} == set(map(str, rewritten))


def test_the_config_loads(config):
    load, rain = config.model("load"), config.model("rain-east")
    assert (load.experiment, load.lookback, load.options.timezone) == ("daily/load", 1, "Europe/Berlin")
    assert (rain.actuals.table, rain.env_manager) == ("public.rain", "uv")
    assert config.model("sales").forecasts.spark_table == "forecasts" and config.ignores("chatbot-1")


def paths(value, path=()):
    """Where a JSON document has something."""
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return {path}.union(*(paths(child, (*path, key)) for key, child in children if key != "notes"))


def layout(file):
    if file.suffix == ".json":
        return paths(json.loads(file.read_text()))
    if file.suffix == ".csv":
        return set(pd.read_csv(file).columns)
    if file.suffix == ".parquet":
        return set(pd.read_parquet(file).columns)
    return paths(Report.from_bytes(file.read_bytes()).to_dict())


@pytest.mark.parametrize(("sample", "fill"), [(SAMPLE, None), (ADDITIONS, additions.fill)], ids=["0.1", "0.2"])
def test_today_writes_every_key_and_file_of_the_sample(tmp_path, sample, fill):
    freeze(tmp_path / "today", fill)
    frozen, today = runs_in(sample), runs_in(tmp_path / "today")
    for run in today.values():  # 0.1's params had no prefix
        run["params"] |= {name.removeprefix("aheadscore."): value for name, value in run["params"].items()}
    assert paths(frozen) <= paths(today)
    for name, run in frozen.items():
        for key, curve in run["metrics"].items():
            assert today[name]["metrics"][key] == pytest.approx(curve), (name, key)
    files = sorted(path.relative_to(sample) for path in sample.glob("*/**/*.*"))
    assert {file.name for file in files} >= {"sums.bin", "digest.json", "alerts.json", "comparison.json"}
    for file in files:
        assert layout(sample / file) <= layout(tmp_path / "today" / file), file


def test_segments_levels_and_leaderboards_open(client):
    ids = thaw(ADDITIONS, client)
    backtest = aheadscore.load(ids["backtest"])
    assert backtest["mae"] == pytest.approx((1 + 2 + 3 * 3 + 3 * 4) / 8)
    assert backtest.by("shift")[["shift", "mae"]].values.tolist() == [["early", 1.5], ["late", 3.5]]
    assert backtest.by("level").set_index("level")["mae"]["total"] == pytest.approx(2 * 2.5)
    assert backtest.calibration()["share"].tolist() == pytest.approx([6 / 8, 1])
    assert aheadscore.load(ids["classifier"]).by("coast")["AUC"].tolist() == [1, 0]
    assert [aheadscore.load(ids[model])["mae"] for model in ("high", "close")] == [2.5, 1.25]


def test_the_daily_job_takes_up_its_record_and_its_open_alert(client):
    ids, config = thaw(ADDITIONS, client), load_config(ADDITIONS / "aheadscore.yaml")
    assert config.model("demand-east").backtest.horizon == 48
    summary = job.run(config, LAST)
    [model] = summary["models"]
    assert summary["failures"] == {} and [run["new"] for run in model["runs"]] == [False] * 4
    [alert] = model["alerts"]
    assert (alert["version"], alert["since"], alert["value"]) == ("1", str(FIRST), 3.5)
    assert any(run_id in alert["url"] for run_id in ids.values())
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    assert {run.info.run_id for run in client.search_runs(experiments)} == set(ids.values())
    span = report_span(config, "load", FIRST, LAST, version=2).report
    assert span.by("shift")["mae"].tolist() == [0.75, 1.75]
