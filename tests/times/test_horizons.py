"""Every way to state a horizon, and local times on the days when the clocks change."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import aheadscore
from aheadscore import InputError, compare, score
from tests.support.tables import assert_same_report, panel
from tests.times.test_two_tables import ZONE, by_step, table


def test_day_ahead_steps_count_from_each_midnight():
    forecasts = table("2024-01-13", "6h", actual=np.arange(12.0), forecast=np.arange(12) + np.tile([1, 2, 3, 4], 3))
    assert by_step(score(forecasts, steps="day-ahead")) == {1: 1, 2: 2, 3: 3, 4: 4}
    assert by_step(score(forecasts[1:4], steps="day-ahead")) == {2: 2, 3: 3, 4: 4}
    ending = forecasts.assign(time=forecasts["time"] + pd.Timedelta("6h"))
    report = score(ending, steps="day-ahead", stamp="end", bins="calendar")
    assert (by_step(report), [one.name for one in report.bins]) == ({1: 1, 2: 2, 3: 3, 4: 4}, ["D+1"])


@pytest.mark.parametrize("stored", ["UTC", None])
@pytest.mark.parametrize("start", ["2024-03-28", "2024-10-24"])
def test_day_ahead_days_are_local(start, stored):
    hours = table(start, "h", ZONE, actual=np.arange(144.0) ** 2, forecast=1.0)
    forecasts = hours[48:].assign(origin=hours["time"].dt.normalize() - pd.Timedelta("1h"))
    expected = score(forecasts, hours.drop(columns="forecast"))
    hours = hours.assign(time=hours["time"].dt.tz_convert(stored) if stored else hours["time"].dt.tz_localize(None))
    assert_same_report(score(hours[48:], hours.drop(columns="forecast"), steps="day-ahead", timezone=ZONE), expected)


def test_a_refusal_shows_no_origin_that_the_table_does_not_have():
    hours = table("2024-01-13", "h", actual=[1, 1], forecast=2)
    with pytest.raises(InputError, match="for example 2024-01-13 00:00, 2024-01-13 01:00"):
        score(pd.concat([hours, hours.assign(forecast=3)]), steps="day-ahead")


def test_day_ahead_prices_rank_as_in_pandas(reference):
    prices = pd.read_parquet(reference / "replay" / "epf_NP.parquet")
    board = aheadscore.rank(prices, steps="day-ahead")
    errors = prices.iloc[:, 3:].astype(float).sub(prices["actual"].astype(float), axis=0).abs().mean().sort_values()
    assert board.to_frame().set_index("model")["value"].to_dict() == approx(errors.to_dict())
    assert len(by_step(board[board.best])) == 24


@pytest.mark.parametrize(
    ("columns", "first_step"),
    [
        (lambda t: t.assign(origin=t["origin"] + 1), 0),
        (lambda t: t.assign(origin=t["origin"] + 1, step=t["time"] - t["origin"] - 1), 0),
        (lambda t: t.assign(step=t["time"] - t["origin"] - 1), 0),
        (lambda t: t.assign(step=t["time"] - t["origin"] - 1).drop(columns="origin"), 0),
        (lambda t: t.assign(origin=t["origin"] + 1, step=t["time"] - t["origin"] - 1).drop(columns="time"), 0),
        (lambda t: t.assign(step=t["time"] - t["origin"] + 4).drop(columns="origin"), 5),
    ],
)
@pytest.mark.parametrize("freq", [None, "h", "B", "ME"])
def test_a_table_that_counts_from_another_number_gives_the_same_report(columns, first_step, freq):
    forecasts, actuals = panel(0)
    expected, forecasts = score(forecasts, actuals, season=2, bins=2), columns(forecasts)
    if freq:
        times = pd.date_range("2020-01-01", periods=60, freq=freq)
        forecasts, actuals = (
            t.assign(**{n: times[t[n]] for n in ("time", "origin") if n in t}) for t in (forecasts, actuals)
        )
    report = score(forecasts, actuals, first_step=first_step, season=2, bins=2)
    assert_same_report(report, expected)
    assert any("counts from 1" in note for note in report.notes)


def test_steps_from_zero_are_refused_with_advice_that_works():
    hub = table("2024-12-07", "7D", origin="2024-12-07", step=[0, 1, 2], forecast=[102, 103, 104], actual=100)
    with pytest.raises(InputError, match="first_step=0"):
        score(hub)
    assert by_step(score(hub, first_step=0)) == {1: 2, 2: 3, 3: 4}


def test_a_gap_before_the_first_forecast_keeps_the_history_at_the_origin():
    actuals = pd.DataFrame({"time": range(6), "actual": [0, 1, 2, 50, 4, 5]})
    report = score(pd.DataFrame({"origin": 2, "time": [4, 5], "forecast": [5, 7]}), actuals, first_step=2)
    assert by_step(report, "mase") == {1: 1, 2: 2}


LEADS = pd.DataFrame(
    {
        "origin": pd.date_range("2024-01-01", periods=3).repeat(2),
        "step": [1, 2] * 3,
        "actual": [20, 30, 30, 40, 40, 50],
        "forecast": [21, 32, 31, 42, 41, 52],
    }
)


def test_an_origin_and_a_step_give_the_time():
    timed = LEADS.assign(time=LEADS["origin"] + pd.to_timedelta(LEADS["step"], "D"))
    for options in ({}, {"train_end": "2024-01-03"}):
        assert_same_report(score(LEADS, **options), score(timed, **options))
    assert by_step(score(LEADS)) == {1: 1, 2: 2}
    issued = LEADS.assign(origin=LEADS["origin"] + pd.to_timedelta([7, 7, 5, 5, 11, 11], "h"))
    assert by_step(score(issued, freq="D")) == {1: 1, 2: 2}


def test_the_actuals_show_how_long_a_step_is_unless_the_origins_leave_doubt():
    hours = table("2024-01-01", "h", actual=np.arange(96.0))
    steps = pd.DataFrame({"step": range(1, 25), "forecast": 0.0})
    forecasts = pd.DataFrame({"origin": pd.date_range("2024-01-01 23:00", periods=3)}).merge(steps, how="cross")
    assert score(forecasts, hours)["mae"] == hours["actual"][24:].mean()
    with pytest.raises(InputError, match="(?s)a step may be either.*freq='h'"):
        score(forecasts[forecasts["step"] < 3], hours)
    assert by_step(score(forecasts[forecasts["step"] < 3], hours, freq="h")) == {1: 48, 2: 49}


@pytest.mark.parametrize(
    ("rows", "message"), [(LEADS[:2], "how long a step is"), (LEADS.assign(step=[1, None] * 3), "neither")]
)
def test_a_time_that_cannot_be_worked_out_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        score(rows)


@pytest.mark.parametrize("dated", [False, True])
def test_from_start_starts_again_in_each_fold(dated):
    forecasts, actuals = panel(0)
    expected = score(forecasts, actuals, season=1, bins=2)
    folds = forecasts.assign(fold=forecasts["origin"] % 7).drop(columns="origin").sample(frac=1, random_state=0)
    if dated:
        folds, actuals = (
            t.assign(time=pd.date_range("2024", periods=60, freq="B")[t["time"]]) for t in (folds, actuals)
        )
    assert_same_report(score(folds, actuals, steps="from-start", season=1, bins=2), expected)
    late = folds[folds["time"] > folds.groupby("fold")["time"].transform("min")]
    assert compare(folds, late, actuals, steps="from-start").rows == len(late)


def test_rows_in_no_order_leave_out_the_metrics_that_need_one(tmp_path):
    with sqlite3.connect(tmp_path / "w.db") as database:
        pd.DataFrame({"n": range(4), "y": [3, -0.5, 2, 7], "yhat": [2.5, 0, 2, 8]}).to_sql("t", database, index=False)
    database.close()
    unordered, ordered = (
        aheadscore.sql(f"sqlite:///{tmp_path}/w.db", query=f"select y, yhat from t {end}") for end in ("", "order by n")
    )
    report = score(unordered)
    assert (report["mae"], "mase" in report, "skill" in report) == (0.5, False, False)
    assert [note for note in report.notes if "order" in note and "ORDER BY" not in note] == []
    assert score(ordered)["mase"] == approx(3 / 22)
    for options in ({"metrics": ["mase"]}, {"steps": "from-start"}):
        with pytest.raises(InputError, match="ORDER BY"):
            score(unordered, **options)


AUTUMN = pd.DataFrame(
    {
        "time": pd.to_datetime([f"2025-11-02 0{hour}:00" for hour in "0112"]),
        "actual": [10, 20, 30, 40],
        "forecast": [11, 22, 33, 44],
    }
)
NEW_YORK = {"timezone": "America/New_York"}


def test_a_repeated_hour_asks_for_the_zone_and_then_takes_both_moments():
    with pytest.raises(InputError, match="timezone="):
        score(AUTUMN)
    assert by_step(score(AUTUMN, steps="from-start", **NEW_YORK)) == {1: 1, 2: 2, 3: 3, 4: 4}
    assert score(AUTUMN[["time", "forecast"]], AUTUMN[["time", "actual"]], **NEW_YORK)["mae"] == 2.5
    assert by_step(score(AUTUMN.drop(2), steps="from-start", **NEW_YORK)) == {1: 1, 2: 2, 4: 4}


@pytest.mark.parametrize("rows", [[3, 2, 1, 0], [0, 1, 1, 2, 3]])
def test_a_repeated_hour_that_the_order_does_not_settle_is_counted(rows):
    report = score(AUTUMN.iloc[rows], **NEW_YORK)
    assert (report["mae"], report.counts["outOfSample"]["scored"]) == (2.5, 2)
    assert any("clock change" in note and f"{len(rows) - 2} out-of-sample rows" in note for note in report.notes)


def test_the_skipped_hour_is_counted():
    spring = table("2024-03-31", "h", origin="2024-03-30 23:00", actual=[1, 2, 3, 4], forecast=[2, 4, 99, 7])
    report = score(spring, spring[["time", "actual"]], timezone=ZONE)
    assert by_step(report) == {1: 1, 2: 2, 3: 3}
    assert any("clock change" in note and "1 out-of-sample row" in note for note in report.notes)
    assert score(spring[2:3], freq="h", timezone=ZONE)["mae"] is None


@pytest.mark.parametrize("horizon", ["origin", "step"])
@pytest.mark.parametrize(
    ("zone", "day", "freq"),
    [
        (ZONE, "2024-10-25", "15min"),
        ("Europe/Dublin", "2024-10-25", "h"),
        ("Australia/Lord_Howe", "2024-04-05", "30min"),
    ],
)
def test_wall_clock_times_give_the_report_of_zoned_ones(zone, day, freq, horizon):
    times = pd.date_range(
        day, periods=pd.Timedelta("4D") // pd.Timedelta(f"1{freq}" if freq == "h" else freq), freq=freq, tz=zone
    )
    actuals, third = pd.DataFrame({"time": times, "actual": np.arange(len(times)) ** 2.0}), len(times) // 3
    issues = [
        actuals[at + 1 : at + 1 + third].assign(origin=times[at], step=range(1, third + 1))
        for at in (third - 4, third + 2)
    ]
    forecasts = pd.concat(issues).assign(forecast=1.0).drop(columns="step" if horizon == "origin" else "origin")
    naive = [
        t.assign(**{n: t[n].dt.tz_localize(None) for n in ("time", "origin") if n in t}) for t in (forecasts, actuals)
    ]
    assert_same_report(score(*naive, timezone=zone, season=2), score(forecasts, actuals, season=2))


def test_two_forecasts_from_the_repeated_hour_are_counted_and_the_others_scored():
    times = pd.date_range("2024-10-26 22:00", periods=12, freq="h", tz=ZONE).tz_localize(None)
    issues = [
        pd.DataFrame({"origin": times[at], "time": times[at + 1 : at + 4], "actual": range(at + 1, at + 4)})
        for at in range(9)
    ]
    forecasts = pd.concat(issues).assign(forecast=lambda rows: rows["actual"] + np.tile([1, 2, 3], 9))
    report = score(forecasts, timezone=ZONE)
    assert (by_step(report), report.counts["outOfSample"]["scored"]) == ({1: 1, 2: 2, 3: 3}, 21)


def test_steps_of_weeks_meet_combined_days():
    days = table("2024-01-03", "D", actual=[10] * 40)
    weeks = pd.DataFrame({"origin": pd.date_range("2024-01-08", periods=2, freq="7D"), "step": 2, "forecast": 71})
    assert by_step(score(weeks, days, freq="W", aggregate="sum", stamp="start")) == {2: 1}
