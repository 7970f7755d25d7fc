"""The record only gets better: it outlives its sources' losses, and catches up on what it missed."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from mlflow.entities import ViewType

import aheadscore
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from tests.support.fleet import current_runs, issued, readings, register, runs_of, write_config

ACTUALS = readings("2024-02-20", "2024-07-01", freq="6h")
FORECASTS = issued(ACTUALS, horizon=8, every=4)
QUIET = {"disable": ["overdue", "missing", "record", "naive", "bias"]}


def config(folder, forecasts=FORECASTS, actuals=ACTUALS, options=None, **top):
    return write_config(
        folder, forecasts, actuals, {"options": options or {}}, **{"lookback": 1, "alerts": QUIET, **top}
    )


def ids(client):
    return {day: run.info.run_id for (_, day), run in current_runs(client, "load").items()}


def statuses(client):
    return {day: run.data.tags["aheadscore.status"] for (_, day), run in current_runs(client, "load").items()}


def overall(run):
    return [run.data.metrics.get(f"outOfSample/all/{name}") for name in ("mae", "mase")]


def expected(day, forecasts=FORECASTS, actuals=ACTUALS):
    report = aheadscore.score(forecasts[forecasts["time"].dt.date.astype(str) == str(day)], actuals)
    return pytest.approx([report["mae"], report["mase"]])


def since(table, day, column="time"):
    return table[table[column] >= pd.Timestamp(day, tz="UTC")]


def until(table, day):
    return table[table["time"].dt.date.astype(str) <= str(day)]


def test_a_source_that_loses_rows_is_an_alert_and_costs_no_run(store, tmp_path, daily):
    register(store, "load", "champion")
    assert daily(config(tmp_path), "2024-03-10")[0] == 0
    before = ids(store)
    code, out = daily(config(tmp_path, actuals=ACTUALS[:0]), "2024-03-10")
    assert code == 1 and "they give 32 fewer scored rows for 2 days from 2024-03-09 to 2024-03-10" in out
    assert ids(store) == before
    assert daily(config(tmp_path), "2024-03-11")[0] == 0
    assert ids(store).items() > before.items()


@pytest.mark.parametrize(
    ("tables", "lost"),
    [
        ({"actuals": until(ACTUALS, "2024-03-09")}, "scored rows"),
        ({"actuals": ACTUALS.query("series == 'a'")}, "scored rows"),
        ({"actuals": pd.concat([until(ACTUALS, "2024-02-25"), since(ACTUALS, "2024-03-01")])}, "actuals of history"),
        ({"forecasts": FORECASTS.query("series == 'a'")}, "scored rows"),
        ({"forecasts": until(FORECASTS, "2024-03-09")}, "fewer forecasts"),
        ({"actuals": since(ACTUALS, "2024-03-04")}, None),
        ({"actuals": since(ACTUALS, "2024-03-10 12:00")}, None),
        ({"actuals": since(ACTUALS, "2024-04-01")}, None),
        ({"forecasts": since(FORECASTS, "2024-03-09", "origin")}, None),
        ({"forecasts": since(FORECASTS, "2024-03-10")}, None),
        ({"forecasts": since(FORECASTS, "2024-04-01")}, None),
    ],
)
@pytest.mark.parametrize("keep_rows", [True, False])
def test_only_rows_that_aged_out_or_were_kept_are_no_fault(client, tmp_path, daily, tables, lost, keep_rows):
    register(client, "load", "champion")
    daily(config(tmp_path, keep_rows=keep_rows), "2024-03-10")
    before = ids(client)
    code, out = daily(config(tmp_path, **tables, keep_rows=keep_rows), "2024-03-10")
    assert ids(client) == before
    if keep_rows and "forecasts" in tables:
        assert code == 0 and "0 written, 2 unchanged" in out
    else:
        assert (code, lost in out) == (1, True) if lost else (code, "is kept as it was" in out) == (0, True), out


def test_only_force_gives_up_history(client, tmp_path, daily, command):
    register(client, "load", "champion")
    daily(config(tmp_path), "2024-03-10")
    short, shorter = since(ACTUALS, "2024-03-01"), since(ACTUALS, "2024-03-05")
    path = config(tmp_path, actuals=short, options={"season": 4})  # which is the default, and so no change
    assert command("check", "--config", path, "--day", "2024-03-10")[1].count("  kept ") == 2
    assert "less data, as --force was given" in daily(path, "2024-03-10", "--force")[1]
    assert overall(current_runs(client, "load")["1", "2024-03-10"]) == expected("2024-03-10", actuals=short)

    code, out = daily(config(tmp_path, actuals=shorter, options={"season": 4, "bins": 2}), "2024-03-10")
    run = current_runs(client, "load")["1", "2024-03-10"]
    assert code == 0 and "2 written" in out and overall(run) == expected("2024-03-10", actuals=short)
    assert len(client.get_metric_history(run.info.run_id, "outOfSample/bin/mae")) == 4
    assert "2 kept" in daily(config(tmp_path, actuals=shorter, options={"season": 1}), "2024-03-10")[1]
    assert "2 written" in daily(config(tmp_path, actuals=short, options={"where": {"series": "a"}}), "2024-03-10")[1]


def test_a_run_without_rows_also_keeps_its_forecasts_until_a_change_is_accepted(client, tmp_path, daily):
    register(client, "load", "champion")
    daily(config(tmp_path, keep_rows=False), "2024-03-10")
    path = config(tmp_path, FORECASTS.assign(forecast=FORECASTS["forecast"] + 1))
    assert "2 kept" in daily(path, "2024-03-10")[1]
    assert "2 written" in daily(path, "2024-03-10", "--accept-changes")[1]


@pytest.mark.parametrize("later_options", [{}, {"season": 1}])
def test_forecasts_stay_as_they_were_scored_until_a_change_is_accepted(client, tmp_path, daily, later_options):
    register(client, "load", "champion")
    own = FORECASTS.merge(ACTUALS)
    daily(config(tmp_path, own, None), "2024-03-10")
    code, out = daily(config(tmp_path, own.assign(actual=own["actual"] + 1), None), "2024-03-10")
    assert "2 written" in out and "afterwards" not in out
    daily(config(tmp_path, own, None), "2024-03-10")
    flattered = own.assign(forecast=own["forecast"].mask(own["time"].dt.day == 9, own["actual"]))
    path = config(tmp_path, flattered, None, later_options)
    code, out = daily(path, "2024-03-10")
    assert code == 0 and "2024-03-09" in out and "--accept-changes" in out
    assert overall(current_runs(client, "load")["1", "2024-03-09"]) == expected("2024-03-09", own, own)
    daily(path, "2024-03-10", "--accept-changes")
    assert overall(current_runs(client, "load")["1", "2024-03-09"]) == [0, 0]


def test_history_counts_back_from_the_origin(client, tmp_path, daily):
    register(client, "load", "champion")
    actuals = readings("2024-02-01", "2024-03-06", freq="min", series=["a"])
    day = until(since(actuals, "2024-03-05"), "2024-03-05")
    origin = pd.Timestamp("2024-02-24", tz="UTC")
    forecasts = day.assign(origin=origin, forecast=day["actual"] + 1).drop(columns="actual")
    daily(config(tmp_path, forecasts, actuals, lookback=0), "2024-03-05")
    history = actuals[actuals["time"] > origin - pd.Timedelta(minutes=10_000)]
    assert overall(current_runs(client, "load")["1", "2024-03-05"]) == expected("2024-03-05", forecasts, history)


def test_missed_days_and_late_actuals_are_caught_up_on(store, tmp_path, daily):
    register(store, "load", "champion")
    late = ACTUALS[ACTUALS["time"].dt.date != date(2024, 3, 2)]
    daily(config(tmp_path, actuals=late, lookback=0), "2024-03-02")
    assert daily(config(tmp_path, actuals=late, lookback=0), "2024-03-06")[0] == 0
    assert statuses(store) == {"2024-03-02": "provisional"} | {f"2024-03-0{day}": "final" for day in range(3, 7)}
    code, out = daily(config(tmp_path, lookback=0), "2024-03-07")
    assert code == 0 and "Went back to 2024-03-02" in out
    for (_, day), run in current_runs(store, "load").items():
        assert overall(run) == expected(day)


def test_forecasts_that_come_after_the_lookback_fill_their_gap(client, tmp_path, daily):
    register(client, "load", "champion")
    late = FORECASTS[FORECASTS["time"].dt.date != date(2024, 3, 2)]
    for day in ("2024-03-01", "2024-03-04"):
        daily(config(tmp_path, late, lookback=0), day)
    daily(config(tmp_path, lookback=0), "2024-03-05")
    assert sorted(statuses(client)) == [f"2024-03-0{day}" for day in range(1, 6)]


def test_days_beyond_the_limit_are_an_alert_that_says_how_to_score_them(store, tmp_path, daily, command):
    weekly = readings("2023-06-04", "2024-07-01", freq="W")
    forecasts = issued(weekly, horizon=1, every=1)
    register(store, "load", "champion")
    daily(config(tmp_path, forecasts, until(weekly, "2024-03-02"), lookback=0), "2024-03-03")
    path = config(tmp_path, forecasts, weekly, lookback=0)
    for _ in range(2):
        code, out = daily(path, "2024-05-05")
        assert code == 1 and "3 days from 2024-03-03 to 2024-03-17 went unscored" in out and "45 days" in out
    assert sorted(statuses(store))[:2] == ["2024-03-03", "2024-03-24"]
    assert command("daily", "--config", path, "--from", "2024-03-03", "--to", "2024-03-17")[0] == 0
    assert list(statuses(store).values()) == ["final"] * 10
    assert daily(path, "2024-05-12")[0] == 0


def test_days_sort_by_their_day_and_a_replaced_run_hands_on_its_history(store, tmp_path, daily):
    register(store, "load", "champion")
    top = {"timezone": "Europe/Berlin", "alerts": {"limits": [{"metric": "mae", "max": 0.01}]}, "lookback": 0}
    for day in ("2024-03-10", "2024-03-11"):
        daily(config(tmp_path, **top), day)
    first = ids(store)["2024-03-10"]
    revised = ACTUALS.assign(actual=ACTUALS["actual"] + (ACTUALS["time"] == "2024-03-10 06:00Z"))
    daily(config(tmp_path, actuals=revised, **top | {"lookback": 2}), "2024-03-12")

    runs = runs_of(store, "load")
    assert [run.data.tags["aheadscore.day"] for run in runs] == ["2024-03-12", "2024-03-11", "2024-03-10"]
    successor, replaced = runs[-1], store.get_run(first)
    assert datetime.fromtimestamp(successor.info.start_time / 1000, UTC) == datetime(2024, 3, 9, 23, tzinfo=UTC)
    assert int(successor.data.tags["aheadscore.written"]) > int(replaced.data.tags["aheadscore.written"]) > 1.7e12
    assert successor.data.tags["aheadscore.alerts"] == "1"
    assert "aheadscore/alerts.json" in [file.path for file in store.list_artifacts(successor.info.run_id, "aheadscore")]
    assert "above the limit of 0.01" in successor.data.tags["mlflow.note.content"]
    assert replaced.data.tags["aheadscore.superseded_by"] == successor.info.run_id
    assert f"/runs/{successor.info.run_id}" in replaced.data.tags["mlflow.note.content"]
    assert len(runs_of(store, "load", ViewType.DELETED_ONLY)) == 2


@pytest.mark.parametrize(("store", "seed"), [("sqlite", 1), ("server", 2)], indirect=["store"])
@pytest.mark.slow
def test_without_kept_rows_each_day_ends_as_the_most_complete_data_that_any_job_saw(store, tmp_path, seed):
    """Sources are late, revised, truncated and restored, the alias moves, and some days have no job."""
    random, first, lookback = np.random.default_rng(seed), date(2024, 3, 1), 2
    days = [first + timedelta(ahead) for ahead in range(12)]
    promoted = days[random.integers(3, 9)]
    old, new = (issued(ACTUALS, version, horizon=8, every=4) for version in (1, 2))
    moved = pd.Timestamp(promoted, tz="UTC")
    issues = since(pd.concat([old[old["origin"] < moved], new[new["origin"] >= moved]]), first)
    on = ACTUALS["time"].dt.date
    delay = on.map({day: random.choice([0, 0, 0, 1, 5]) for day in days}).fillna(0)
    rough = on.map({day: random.choice([0, 0, 0.5]) for day in days}).fillna(0)
    register(store, "load", "champion", created="2024-01-01")

    best, seen = {}, set()
    for today in days:
        if today == promoted:
            register(store, "load", "champion", created=promoted)
        if today not in (days[0], days[-1]) and random.random() < 0.25:
            continue
        age = (today - on).map(lambda gap: gap.days)
        actuals = ACTUALS.assign(actual=ACTUALS["actual"] + rough * (age < 1))[
            age >= delay * (ACTUALS["series"] == "a")
        ]
        forecasts = issues
        match "none" if today == first else random.choice(["none", "none", "empty", "tail", "head", "purge"]):
            case "empty":
                actuals = actuals[:0]
            case "tail":
                actuals = until(actuals, today - timedelta(2))
            case "head":
                actuals = since(actuals, today - timedelta(4))
            case "purge":
                forecasts = since(issues, today - timedelta(1), "origin")
        result = job.run(load_config(config(tmp_path, forecasts, actuals, lookback=lookback, keep_rows=False)), today)
        assert result["failures"] == {}
        (model,) = result["models"]
        visited = min(run["day"] for run in model["runs"])
        assert visited <= max(str(today - timedelta(lookback)), str(first))
        seen |= {alert["rule"] for alert in model["alerts"]} | {"kept" for run in model["runs"] if run["kept"]}
        rows = since(until(forecasts, today), visited)
        for slot, own in rows.groupby([rows["model_version"].astype(str), rows["time"].dt.date.astype(str)]):
            amount = len(own.merge(actuals)), (actuals["time"] <= own["origin"].max()).sum(), len(own)
            if slot not in best or all(np.greater_equal(amount, best[slot][0])):
                best[slot] = amount, own, actuals

    runs = current_runs(store, "load")
    assert runs.keys() == best.keys() and {day for _, day in runs} == set(map(str, days))
    assert {version for version, _ in runs} == {"1", "2"} and "kept" in seen
    for slot, ((scored, _, rows), own, actuals) in best.items():
        assert runs[slot].data.tags["aheadscore.status"] == ("final" if scored == rows else "provisional")
        assert overall(runs[slot]) == (expected(slot[1], own, actuals) if scored else [None, None]), slot
    waiting = [day for (_, day), run in runs.items() if run.data.tags["aheadscore.status"] == "provisional"]
    assert all(day >= visited for day in waiting)
