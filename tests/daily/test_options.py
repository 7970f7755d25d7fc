"""Every way to give input, and every slice of a report, works as a key of the config."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import aheadscore
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from tests.support.fleet import current_runs, issued, readings, register, write_config

FIRST, DAY = date(2024, 3, 9), date(2024, 3, 10)
ACTUALS = readings("2024-02-20", "2024-03-14", freq="6h")
EXACT = issued(ACTUALS, horizon=4, every=4, error=0).drop(columns="model_version")
FORECASTS = EXACT.assign(forecast=EXACT["forecast"] + 2)
STEPS = FORECASTS.assign(step=(FORECASTS["time"] - FORECASTS["origin"]) // pd.Timedelta(hours=6))
DAILY_SUMS = ACTUALS.groupby(["series", ACTUALS["time"].dt.floor("D")], as_index=False)["actual"].sum()


@pytest.fixture(autouse=True)
def deployed(client):
    register(client, "load", "champion")


def run(folder, forecasts, actuals, options, day=DAY, **top):
    path = write_config(folder, forecasts, actuals, {"options": options}, **{"lookback": 1, **top})
    summary = job.run(load_config(path), day)
    assert summary["failures"] == {}
    return summary["models"][0]


def written(result):
    return [one["day"] for one in result["runs"] if one["new"]]


def span(folder, first=FIRST, last=DAY):
    return report_span(load_config(folder / "aheadscore.yaml"), "load", first, last).report


def spread(name, values, shifts):
    return pd.concat(
        FORECASTS.assign(**{name: value}, forecast=FORECASTS["forecast"] + shift)
        for value, shift in zip(values, shifts, strict=True)
    )


WAYS = {
    "where": (spread("zone", ["in", "out"], [0, 50]), ACTUALS, {"where": {"zone": "in"}}, 8),
    "model_col": (spread("by", ["us", "them"], [0, 50]), ACTUALS, {"model_col": "by", "forecast_col": "us"}, 8),
    "quantile_col": (spread("q", [0.1, 0.5, 0.9], [-5, 0, 5]), ACTUALS, {"quantile_col": "q"}, 8),
    "draw_col": (spread("path", [1, 2, 3], [-5, 0, 5]), ACTUALS, {"draw_col": "path"}, 8),
    "origin and step": (STEPS.drop(columns="time"), ACTUALS, {}, 8),
    "first_step": (STEPS.drop(columns="origin").assign(step=STEPS["step"] - 1), ACTUALS, {"first_step": 0}, 8),
    "day-ahead": (FORECASTS.drop(columns="origin"), ACTUALS, {"steps": "day-ahead"}, 8),
    "step_cols": (
        STEPS.pivot(index=["series", "origin"], columns="step", values="forecast").add_prefix("h").reset_index(),
        ACTUALS,
        {"step_cols": "h{step}", "origin_col": "origin"},
        8,
    ),
    "vintage_col": (
        FORECASTS,
        pd.concat([ACTUALS.assign(release=2), ACTUALS.assign(release=1, actual=0.0)]),
        {"vintage_col": "release"},
        8,
    ),
    "aggregate": (
        DAILY_SUMS.assign(forecast=DAILY_SUMS["actual"] + 2).drop(columns="actual"),
        ACTUALS,
        {"aggregate": "sum"},
        2,
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_table_in_another_form_gives_the_same_day_and_is_written_once(tmp_path, way):
    *given, rows = WAYS[way]
    result = run(tmp_path, *given, lookback=0)
    assert [(one["status"], one["scored"], one["metrics"]["mae"]) for one in result["runs"]] == [
        ("final", rows, pytest.approx(2))
    ]
    assert written(run(tmp_path, *given, date(2024, 3, 11))) == ["2024-03-11"]


def test_weekly_totals_wait_for_their_whole_week(tmp_path):
    days = readings("2023-12-04", "2024-03-31", freq="D", tz=None)
    mondays = days["time"] - pd.to_timedelta(days["time"].dt.day_of_week, "D")
    weeks = days.groupby(["series", mondays.rename("time")])["actual"].sum().add(2).reset_index(name="forecast")
    options, monday = {"aggregate": "sum", "stamp": "start"}, date(2024, 3, 11)
    (one,) = run(tmp_path, weeks, days[days["time"] < "2024-03-14"], options, monday, lookback=0)["runs"]
    assert (one["status"], one["scored"]) == ("provisional", 0)
    (one,) = run(tmp_path, weeks, days, options, monday, lookback=0)["runs"]
    assert (one["status"], one["metrics"]["mae"]) == ("final", pytest.approx(2))


def test_zeros_for_absent_rows_do_not_make_up_for_lost_ones(tmp_path):
    sales = ACTUALS[(ACTUALS["series"] == "a") | (ACTUALS["time"].dt.hour != 6)]
    result = run(tmp_path, FORECASTS, sales, {"absent": "zero"})
    assert [(one["status"], one["scored"]) for one in result["runs"]] == [("final", 8)] * 2
    cut_short = sales[(sales["series"] == "a") | (sales["time"] < "2024-03-10")]
    result = run(tmp_path, FORECASTS, cut_short, {"absent": "zero"})
    assert written(result) == [] and [alert["rule"] for alert in result["alerts"]] == ["lost"]


def test_a_hole_is_provisional_but_actuals_on_another_grid_are_refused(tmp_path):
    holed = ACTUALS[ACTUALS["time"].dt.date != DAY]
    assert [(one["status"], one["scored"]) for one in run(tmp_path, FORECASTS, holed, {})["runs"]] == [
        ("final", 8),
        ("provisional", 0),
    ]
    totals = WAYS["aggregate"][0]
    path = write_config(tmp_path, totals, ACTUALS, experiment="other")
    assert "aggregate" in job.run(load_config(path), DAY)["failures"]["load"]


@pytest.mark.parametrize(("day", "hours"), [(date(2024, 10, 27), 25), (date(2024, 3, 31), 23)])
def test_forecasts_on_the_local_clock_pass_a_clock_change(tmp_path, day, hours):
    noon = pd.Timestamp(day) + pd.Timedelta(hours=12)
    actuals = readings(noon - pd.Timedelta(days=4), noon + pd.Timedelta(days=2), series=["a"], tz="Europe/Berlin")
    forecasts = issued(actuals, horizon=24, error=0)
    local = forecasts.assign(**{name: forecasts[name].dt.tz_localize(None) for name in ("time", "origin")})
    (one,) = run(tmp_path, local, actuals, {}, day, timezone="Europe/Berlin", lookback=0)["runs"]
    assert (one["status"], one["scored"], one["metrics"]["mae"]) == ("final", hours, 0)


def test_segments_weights_and_levels_are_kept_by_day_and_add_up_exactly(client, tmp_path):
    random = np.random.default_rng(0)
    actuals = readings("2024-02-20", "2024-03-14", freq="6h", series=["n/1", "n/2", "s/1"])
    forecasts = issued(actuals, horizon=8, every=4)
    forecasts = forecasts.assign(promo=random.random(len(forecasts)) < 0.3, plan=100.0)
    actuals = actuals.assign(price=random.uniform(1, 5, len(actuals)))
    forecasts, actuals = (
        table.assign(store=table["series"].str[0], item=table["series"].str[-1]).drop(columns="series")
        for table in (forecasts, actuals)
    )
    options = {"series_col": ["store", "item"], "by": "promo", "weight_col": "price", "baseline_col": "plan"}
    options["hierarchy"] = ["total", "store"]
    waiting = run(tmp_path, forecasts, actuals[actuals["time"].dt.date < DAY], options)["runs"][-1]
    assert (waiting["status"], waiting["scored"]) == ("provisional", 0)
    run(tmp_path, forecasts, actuals, options)

    at_once = aheadscore.score(forecasts[forecasts["time"].dt.date.between(FIRST, DAY)], actuals, **options)
    merged = span(tmp_path)
    for key in ("promo", "level"):
        pd.testing.assert_frame_equal(
            *(one.by(key).drop(columns="wrmsse", errors="ignore") for one in (merged, at_once))
        )
    assert merged["skill"] == pytest.approx(at_once["skill"])
    logged = current_runs(client, "load")["1", str(DAY)].data.metrics
    assert {"outOfSample/by/promo/True/mae", "outOfSample/level/total/mae"} <= logged.keys()

    last_day = forecasts["time"].dt.date == DAY
    assert written(run(tmp_path, forecasts[::-1], actuals[::-1], options)) == []
    forecasts = forecasts.assign(promo=forecasts["promo"] ^ last_day)
    assert written(run(tmp_path, forecasts, actuals, options)) == [str(DAY)]
    dearer = actuals.assign(price=actuals["price"] + (actuals["time"].dt.date == DAY))
    assert written(run(tmp_path, forecasts, dearer, options)) == [str(DAY)]


@pytest.mark.parametrize("labels_have_times", [False, True])
def test_an_event_log_waits_for_labels_that_come_late_by_id(tmp_path, labels_have_times):
    random = np.random.default_rng(0)
    minutes = np.sort(random.integers(0, 12 * 24 * 60, 600)) // 7 * 7
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(minutes, "min")
    events = pd.DataFrame({"event": [f"e{n}" for n in range(600)], "time": times, "forecast": random.random(600)})
    labels = events[["event"]].assign(actual=(random.random(600) < events["forecast"]).astype(int))
    if labels_have_times:
        labels["time"] = times + pd.Timedelta(days=30)
    options, on = {"task": "classification", "id_col": "event"}, events["time"].dt.date

    result = run(tmp_path, events, labels[on < DAY], options)
    assert [(one["status"], one["rows"]) for one in result["runs"]] == [
        ("final", sum(on == FIRST)),
        ("provisional", sum(on == DAY)),
    ]
    assert written(run(tmp_path, events, labels.sample(frac=1, random_state=0), options)) == [str(DAY)]
    both = on.between(FIRST, DAY)
    assert span(tmp_path)["AUC"] == pytest.approx(roc_auc_score(labels["actual"][both], events["forecast"][both]))
    result = run(tmp_path, events, labels[on >= DAY], options)  # the older labels have aged out
    assert written(result) == [] and result["alerts"] == []
    result = run(tmp_path, events, labels[::2], options)
    assert written(result) == [] and [alert["rule"] for alert in result["alerts"]] == ["lost"]


def test_a_real_log_of_flights_with_shared_times_loses_no_row(tmp_path, reference):
    flights = pd.read_parquet(reference / "replay" / "clf_flights.parquet")
    flights = flights[flights["time"].between("2013-06-01", "2013-06-20")]
    options, first, last = {"task": "classification", "forecast_col": "champion"}, date(2013, 6, 14), date(2013, 6, 15)
    run(tmp_path, flights, None, options, last, timezone="America/New_York")
    rows, report = flights[flights["time"].dt.date.between(first, last)], span(tmp_path, first, last)
    assert report.counts["outOfSample"]["scored"] == len(rows) > rows["time"].nunique()
    assert report["AUC"] == pytest.approx(roc_auc_score(rows["actual"], rows["champion"]))
    assert report["brier"] == pytest.approx(brier_score_loss(rows["actual"], rows["champion"].astype(float)))
