"""Today's code reads what format 1 wrote, and still writes all of it. See sample.py for the arithmetic."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from aheadscore import Report
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from aheadscore.pages import to_html
from aheadscore.tracking.logging import read_report
from tests.release.sample import FIRST, LAST, freeze, runs_in, thaw
from tests.support.stores import using_store

SAMPLE = Path(__file__).with_name("format1")
FILES = sorted(path.relative_to(SAMPLE) for path in SAMPLE.glob("*/aheadscore/**/*.*"))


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
    if file.suffix == ".parquet":
        return set(pd.read_parquet(file).columns)
    return paths(Report.from_bytes(file.read_bytes()).to_dict())


def test_today_writes_every_key_and_file_of_the_sample(tmp_path):
    freeze(tmp_path / "today")
    today = runs_in(tmp_path / "today")
    for run in today.values():  # params have since been given a prefix
        run["params"] = {name.removeprefix("aheadscore."): value for name, value in run["params"].items()}
    assert paths(runs_in(SAMPLE)) <= paths(today)
    for name, run in runs_in(SAMPLE).items():
        for key, curve in run["metrics"].items():
            assert today[name]["metrics"][key] == pytest.approx(curve), (name, key)
    assert {file.name for file in FILES} >= {"sums.bin", "digest.json", "alerts.json", "comparison.json"}
    for file in FILES:
        assert layout(SAMPLE / file) <= layout(tmp_path / "today" / file), file
