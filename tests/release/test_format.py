"""Today's code reads what format 1 wrote, and still writes all of it. See sample.py for the arithmetic."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

import aheadscore
from aheadscore import Report
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from aheadscore.daily.watched import watched_models
from aheadscore.pages import to_html
from aheadscore.tracking.logging import read_report
from aheadscore.tracking.server import reach
from tests.release import additions, episode, kept
from tests.release.sample import FIRST, LAST, freeze, runs_in, thaw
from tests.support.fleet import current_runs
from tests.support.receivers import webhook
from tests.support.stores import using_store

SAMPLE = Path(__file__).with_name("format1")
ADDITIONS = SAMPLE.with_name("format1-0.2")
EPISODE = SAMPLE.with_name("format1-0.2-episode")
KEPT = SAMPLE.with_name("format1-0.3")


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
    added = [run.info.run_name for run in client.search_runs(experiments) if run.info.run_id not in ids.values()]
    assert added == ["Newest fleet", "Each model's state"]
    assert all(client.get_run(one).info.lifecycle_stage == "active" for one in ids.values())
    span = report_span(config, "load", FIRST, LAST, version=2).report
    assert span.by("shift")["mae"].tolist() == [0.75, 1.75]


def days_in(client):
    """Each day's run, with what it says of alerts."""
    tags = "aheadscore.alerts", "aheadscore.new_alerts", "aheadscore.verdict"
    return {
        slot: (run.info.run_id, *map(run.data.tags.get, tags)) for slot, run in current_runs(client, "load").items()
    }


def shown(summary):
    [model] = summary["models"]
    assert summary["failures"] == {}
    assert summary["alerts"] == [alert["text"] for alert in model["alerts"] if alert["notify"]]
    return [(alert["id"], alert["rule"], alert["opened"], alert["state"], alert["notify"]) for alert in model["alerts"]]


def stored_alert(sample, day):
    [alert] = json.loads((sample / f"load-v1-{day}/aheadscore/alerts.json").read_text())["alerts"]
    return alert["id"], alert["rule"], alert["opened"]


def test_an_alert_that_was_new_on_the_last_day_is_not_new_on_the_next(client, tmp_path):
    """The last job notified. To repeat a day is to repeat its result, so only the next day can be quiet."""
    thaw(ADDITIONS, client)
    before, alert = days_in(client), stored_alert(ADDITIONS, LAST)
    assert shown(job.run(load_config(ADDITIONS / "aheadscore.yaml"), LAST)) == [(*alert, "new", True)]
    assert days_in(client) == before

    shutil.copy(ADDITIONS / "aheadscore.yaml", tmp_path)
    for name, times, value in [("actuals.csv", ["time"], "actual"), ("forecasts.csv", ["time", "origin"], "forecast")]:
        table = pd.read_csv(ADDITIONS / name, parse_dates=times)
        last = table[table["time"] >= str(LAST)]
        more = last.assign(**{column: last[column] + timedelta(1) for column in times}, **{value: last[value] + 4})
        pd.concat([table, more]).to_csv(tmp_path / name, index=False)
    assert shown(job.run(load_config(tmp_path / "aheadscore.yaml"), LAST + timedelta(1))) == [(*alert, "open", False)]
    assert before.items() < days_in(client).items()


def test_the_last_day_of_an_open_episode_runs_again_without_a_write_or_a_notification(client):
    ids = thaw(EPISODE, client, episode.deploy)
    before, alert = days_in(client), stored_alert(EPISODE, episode.LAST)
    assert alert[1:] == ("frozen", str(episode.OPENED)) and len(before) == 6
    for _ in range(2):
        summary = job.run(load_config(EPISODE / "aheadscore.yaml"), episode.LAST)
        assert shown(summary) == [(*alert, "open", False)]
        assert days_in(client) == before
        [page] = [name for name, run in runs_in(EPISODE).items() if "aheadscore.alert" in run["tags"]]
        assert ids[page] in summary["models"][0]["alerts"][0]["url"]


def test_an_open_episode_keeps_its_reminders_and_ends_when_it_is_mended(client):
    thaw(EPISODE, client, episode.deploy)
    before, alert = days_in(client), stored_alert(EPISODE, episode.LAST)
    config = load_config(EPISODE / "aheadscore.yaml")
    assert shown(job.run(config, episode.LAST + timedelta(1))) == [(*alert, "reminder", True)]
    assert shown(job.run(config, episode.LAST + timedelta(2))) == [(*alert, "open", False)]
    summary = job.run(config, episode.MENDED)
    assert shown(summary) == []
    assert [(one["id"], one["ended"]) for one in summary["models"][0]["resolved"]] == [(alert[0], str(episode.MENDED))]
    assert before.items() < days_in(client).items()


def test_a_record_that_no_job_has_visited_since_the_upgrade_is_listed_as_watched(client):
    thaw(EPISODE, client, episode.deploy)
    with reach() as server:
        [one] = watched_models(server)
    assert (one.model, one.day, one.state, one.alerts[0]["rule"]) == ("load", episode.LAST, "alert", "frozen")


def test_kept_rows_and_forecasts_a_mute_and_what_was_sent_all_last(client, tmp_path, monkeypatch):
    ids = thaw(KEPT, client, kept.deploy)
    assert aheadscore.score(f"runs:/{ids['backtest']}")["mae"] == 2.5
    assert aheadscore.score(f"runs:/{ids[f'load v1 {kept.LAST}']}")["mae"] == (1 + 2) / 2
    with reach() as server:
        [one] = watched_models(server)
    assert one.alerts[0]["muted"] == {"until": str(kept.MUTED_UNTIL), "reason": "The meter is being replaced"}

    before, sent = days_in(client), []
    with webhook() as hook:
        monkeypatch.setenv("TEAM", hook.url)
        for day in (kept.LAST + timedelta(ahead) for ahead in range(3)):
            [model] = job.run(kept.tonight(tmp_path, day), day)["models"]
            sent.append([message["title"].partition(":")[0] for message in hook.messages])
    assert sent == [[], [], ["Still open"]] and before.items() < days_in(client).items()
    assert [run["metrics"]["mae"] for run in model["runs"]] == [(1 + 2 + 3) / 3] * 2
