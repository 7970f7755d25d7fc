"""Backtests of plain functions. Expected values come from slicing the history by hand."""

import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import aheadscore
from aheadscore import InputError, backtest
from aheadscore.backtesting.schedule import Covering, Schedule
from aheadscore.errors import NoForecasts
from aheadscore.options import Options
from aheadscore.tracking.rolling import run_backtest

DAY = pd.Timedelta(days=1)


def ramp(times):
    """One series that rises by 1 a sample, so the last value is wrong by the step."""
    return pd.DataFrame({"ds": times, "y": np.arange(len(times), dtype=float)})


def days(count=30):
    return ramp(pd.date_range("2024-01-01", periods=count))


def panel():
    """`b` starts late, `c` has a gap over one origin, and `d` ends early."""
    rows = {"a": range(40), "b": range(27, 40), "c": [*range(28), *range(31, 40)], "d": range(20)}
    table = pd.concat(days(40).take(list(kept)).assign(unique_id=name) for name, kept in rows.items())
    y = np.random.default_rng(0).normal(size=len(table))
    return table.assign(y=y, promo=table.ds.dt.day % 3, weather=y / 2).reset_index(drop=True)


def last_value(history, horizon):
    return [history.y.iloc[-1]] * horizon


def last_values(history, horizon):
    """As statsforecast does, each series goes on from its own last row."""
    last = history.dropna(subset="y").groupby("unique_id").tail(1)
    steps = [last.assign(ds=last.ds + step * DAY, yhat=last.y) for step in range(1, horizon + 1)]
    return pd.concat(steps)[["unique_id", "ds", "yhat"]]


def mae_by_step(table, **options):
    return [entry["outOfSample"]["mae"] for entry in aheadscore.score(table, **options).to_dict()["samplesAhead"]]


def test_the_last_origin_leaves_one_horizon_and_the_stride_is_the_horizon():
    table = backtest(last_value, days(), horizon=4, origins=3)

    assert list(table.columns) == ["origin", "ds", "step", "y", "forecast"]
    assert table.origin.dt.day.tolist() == [18] * 4 + [22] * 4 + [26] * 4
    assert table.ds.dt.day.tolist() == list(range(19, 31))
    assert mae_by_step(table) == [1, 2, 3, 4]
    assert backtest(last_value, days(), 4, 3, stride=1).origin.dt.day.unique().tolist() == [24, 25, 26]


def test_origins_may_be_listed_or_left_out():
    listed = backtest(last_value, days(), 2, ["2024-01-30 12:00", date(2024, 1, 10)])
    assert listed.ds.dt.day.tolist() == [11, 12, 30, 31]
    assert listed.y.isna().tolist() == [False, False, False, True]
    assert backtest(last_value, days(), 5).origin.dt.day.unique().tolist() == [15, 20, 25]
    assert backtest(last_value, days(400), 1).origin.nunique() == 30


def test_rows_up_to_train_end_give_a_real_in_sample_curve():
    table = backtest(last_value, days(), 3, 6, stride=2, train_end="2024-01-23")
    assert ((table["sample"] == "inSample") == (table.ds <= "2024-01-23")).all()
    curve = aheadscore.score(table).to_dict()["samplesAhead"]
    assert [(entry["inSample"]["mae"], entry["outOfSample"]["mae"]) for entry in curve] == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024-03-30", periods=40, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-09-25", periods=40, freq="D", tz="Europe/Berlin"),
        pd.date_range("2024-03-30", periods=40, freq="15min", unit="s"),
        pd.bdate_range("2024-01-01", periods=40),
        pd.date_range("2024-01-03", periods=40, freq="W-WED"),
        pd.date_range("2020-01-01", periods=40, freq="MS"),
        pd.date_range("2020-01-01", periods=40, freq="ME"),
        pd.date_range("2000-01-01", periods=40, freq="QE"),
        pd.period_range("2020-01", periods=40, freq="M"),
        pd.Index(range(1980, 2020)),
        pd.Index(range(0, 200, 5)),
    ],
    ids=lambda times: str(getattr(times, "freqstr", "integers")),
)
def test_every_calendar(times):
    def with_times(history, horizon):
        return pd.DataFrame({"ds": times[len(history) :][:horizon], "yhat": history.y.iloc[-1]})[::-1]

    for model in (last_value, with_times):
        table = backtest(model, ramp(times), horizon=5, origins=4)
        assert table.ds.tolist() == times[20:].tolist()
        assert table.origin.tolist() == times[19:-1:5].repeat(5).tolist()
        assert mae_by_step(table) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "future",
    [
        lambda last, steps: (last + steps).to_numpy("datetime64[us]"),
        lambda last, steps: (last + steps).tz_localize(None),
        lambda last, steps: last.tz_localize(None) + steps,
        lambda last, steps: (last + steps).astype(str),
    ],
    ids=["UTC", "local", "clock arithmetic", "text"],
)
def test_times_that_lost_their_zone_in_the_model(future):
    def model(history, horizon):
        steps = pd.to_timedelta(np.arange(1, horizon + 1), unit="h")
        return {"ds": future(history.ds.iloc[-1], steps), "yhat": history.y.iloc[-1] + np.arange(1, horizon + 1)}

    history = ramp(pd.date_range("2024-03-30", periods=40, freq="h", tz="Europe/Berlin"))
    assert mae_by_step(backtest(model, history, 6, 4)) == [0] * 6


def test_a_local_clock_that_goes_back():
    instants = pd.date_range("2024-10-26", periods=40, freq="h", tz="Europe/Berlin")
    history = ramp(instants.tz_localize(None))
    with pytest.raises(InputError, match="several rows for 2024-10-27 02:00.*timezone="):
        backtest(last_value, history, 5, 4)
    table = backtest(last_value, history, 5, 4, timezone="Europe/Berlin")
    assert (table.ds.tolist(), mae_by_step(table)) == (instants[20:].tolist(), [1, 2, 3, 4, 5])


def test_a_history_comes_in_any_form(tmp_path):
    expected = backtest(last_value, days(), 3, 2)
    days().to_csv(tmp_path / "history.csv", index=False)
    forms = [
        days().sample(frac=1, random_state=0),
        pd.concat([days(), days()]),
        days().astype({"ds": str}),
        days().set_index("ds"),
        pl.from_pandas(days()),
        tmp_path / "history.csv",
    ]
    for history in forms:
        pd.testing.assert_frame_equal(backtest(last_value, history, 3, 2), expected, check_dtype=False)
    assert mae_by_step(backtest(last_value, days()[["y"]], 3, 2)) == [1, 2, 3]


def test_the_options_for_reading_a_table_apply_to_the_history():
    expected = backtest(last_value, days(), 3, 2)
    mixed = pd.concat([days().assign(kind="load"), days().assign(kind="price", y=0.0)])
    pd.testing.assert_frame_equal(backtest(last_value, mixed, 3, 2, where={"kind": "load"}), expected)

    revised = pd.concat([days().assign(issue=2), days().assign(issue=1, y=0.0)])
    table = backtest(last_value, revised, 3, 2, vintage_col="issue")
    assert (
        table.y.equals(expected.y)
        and set(table.forecast) == {0}
        and "as first published" in table.attrs["aheadscore.notes"][0]
    )

    sparse = backtest(last_value, days().drop([23, 25]), 3, 2, absent="zero")
    assert (sparse.y.tolist(), sparse.forecast.tolist()) == ([24, 0, 26, 27, 28, 29], [0] * 3 + [26] * 3)

    hours = pd.DataFrame({"day": np.repeat(["2024-01-01", "2024-01-02"], 24), "hour": [*range(1, 25)] * 2})
    table = backtest(last_value, hours.assign(y=range(48)), 3, 2, time_col=["day", "hour"])
    assert table.day.iloc[-1] == pd.Timestamp("2024-01-03")
    assert mae_by_step(table, time_col=["day", "hour"]) == [1, 2, 3]


def test_a_series_comes_back_as_a_series_with_its_frequency():
    def model(history, horizon):
        future = pd.date_range(history.index[-1], periods=horizon + 1, freq=history.index.freq)[1:]
        return pd.Series(history.iloc[-1], future)

    history = pd.Series(np.arange(30.0), pd.date_range("2020-01-01", periods=30, freq="MS"))
    table = backtest(model, history, 3, 2)
    assert list(table.columns) == ["origin", "time", "step", "actual", "forecast"]
    assert mae_by_step(table) == mae_by_step(table, actuals=history) == [1, 2, 3]


def test_a_ragged_panel_takes_one_call_an_origin():
    history, calls = panel(), []
    table = backtest(lambda past, horizon: calls.append(past) or last_values(past, horizon), history, 5, 3)

    origins = pd.to_datetime(["2024-01-25", "2024-01-30", "2024-02-04"])
    for shown, origin in zip(calls, origins, strict=True):
        pd.testing.assert_frame_equal(shown, history[history.ds <= origin].reset_index(drop=True))
    actuals = history.set_index(["unique_id", "ds"]).y
    for row in table.dropna(subset="yhat").itertuples():
        assert row.yhat == actuals[row.unique_id][: row.origin].iloc[-1]
        assert row.y == pytest.approx(actuals.get((row.unique_id, row.ds), np.nan), nan_ok=True)
    assert table.groupby("unique_id").size().to_dict() == {"a": 15, "b": 10, "c": 15}
    assert table[table.yhat.isna()][["unique_id", "step"]].to_numpy().tolist() == [["c", 4], ["c", 5]]


@pytest.mark.parametrize(
    "reshape",
    [
        lambda output: output.sample(frac=1, random_state=0),
        lambda output: output.set_index(["unique_id", "ds"]),
        lambda output: output.rename(columns={"unique_id": "item_id", "ds": "timestamp"}),
        lambda output: output.astype({"ds": str, "unique_id": "category"}),
        lambda output: output.drop(columns="ds"),
        lambda output: output.assign(step=output.groupby("unique_id").cumcount() + 1).drop(columns="ds")[::-1],
        lambda output: output.assign(y=np.nan, promo=1, note="x"),
        lambda output: pl.from_pandas(output),
    ],
)
def test_output_is_joined_whatever_its_shape(reshape):
    def drifting(history, horizon):
        output = last_values(history, horizon).reset_index(drop=True)
        return output.assign(yhat=output.yhat + output.ds.dt.day)

    table = backtest(lambda *given: reshape(drifting(*given)), panel(), 5, 3)
    pd.testing.assert_frame_equal(table, backtest(drifting, panel(), 5, 3))


def test_an_old_forecast_in_the_history_does_not_hide_the_models():
    table = backtest(
        lambda past, h: {"yhat": [7.0] * h, "yhat_lower": 6.0, "yhat_upper": 8.0}, days().assign(yhat=0), 2
    )
    assert set(table.yhat) == {7}


def test_several_id_columns_and_intervals():
    history = pd.concat(days().assign(origin=one, route=other) for one in (1, 2) for other in "xy")

    def model(history, horizon):
        last = history.groupby(["origin", "route"]).tail(1)
        rows = pd.concat(last.assign(ds=last.ds + step * DAY) for step in range(1, horizon + 1))
        return rows.assign(yhat=rows.y, yhat_lower=rows.y - 1, yhat_upper=rows.y + 1.5, origin=rows.origin.astype(str))

    table = backtest(model, history, 2, 3, series_col=["origin", "route"])
    overall = aheadscore.score(table, series_col=["origin", "route"]).to_dict()["all"]["outOfSample"]
    assert (len(table), overall["mae"], overall["coverage80"]) == (24, 1.5, 0.5)


def test_an_origin_in_a_gap_moves_back_to_the_last_actual():
    table = backtest(last_value, days().drop([20, 21]), 4, 2)
    assert table.origin.dt.day.unique().tolist() == [20, 26]
    assert (table.y - table.forecast).dropna().tolist() == table.dropna().step.tolist()
    assert "no actual at 1 origin" in table.attrs["aheadscore.notes"][0]


@pytest.mark.parametrize(
    "model",
    [
        lambda shown, horizon: shown[shown.y.isna()].assign(y=lambda future: future.promo * 2.0),
        lambda shown, horizon: shown[shown.y.isna()].promo.to_numpy() * 2.0,
        lambda shown, horizon: shown.promo * 2.0,
    ],
    ids=["rows", "values", "row for row"],
)
def test_known_columns_come_for_the_horizon(model):
    table = backtest(model, panel(), 5, 3, known="promo").dropna(subset="y")
    assert (table.forecast == table.ds.dt.day % 3 * 2).all()
    assert len(table) == 15 + 10 + 12


@pytest.mark.parametrize("known", [(), ["promo"]])
def test_nothing_after_an_origin_can_reach_its_forecasts(known):
    def greedy(shown, horizon):
        """Uses every number that it is given, and then ruins them."""
        output = last_values(shown, horizon).assign(yhat=np.nansum(shown[["y", "promo", "weather"]]) + len(shown))
        for name in ("y", "weather"):
            shown[name].array[:] = 1e9
        shown.drop(shown.index[::2], inplace=True)
        return output

    history = panel()
    table = backtest(greedy, history, 5, 3, known=known)
    pd.testing.assert_frame_equal(history, panel())
    assert table.yhat.abs().max() < 1e3
    for origin in table.origin.unique():
        changed = history.copy()
        changed.loc[history.ds > origin, list({"y", "promo", "weather"} - set(known))] += 100
        again = backtest(greedy, changed, 5, 3, known=known)
        for rows, same in ((table.origin <= origin, True), (table.origin > origin, False)):
            assert not rows.any() or table.yhat[rows].equals(again.yhat[rows]) == same


def test_a_series_that_is_too_young_may_be_passed_over():
    def model(history, horizon):
        return last_values(history.groupby("unique_id").filter(lambda rows: len(rows) > 5), horizon)

    table = backtest(model, panel(), 5, 3)
    assert table[table.unique_id == "b"].yhat.isna().tolist() == [True] * 5 + [False] * 5


def test_a_failure_names_its_origin_and_keeps_its_cause():
    with pytest.raises(InputError, match="origin 2024-01-22, with 22 rows of history.*ZeroDivisionError") as caught:
        backtest(lambda history, horizon: [1 / (len(history) - 22)] * horizon, days(), 4, 3)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda past, h: [1.0] * 3, "origin 2024-01-26: Expected 4 forecasts, for 2024-01-27 to 2024-01-30, .* 3\\."),
        (lambda past, h: [1.0] * 5, "Expected 4 forecasts.* returned 5"),
        (lambda past, h: past.y, "returned 26. A model that gives one value for each row"),
        (lambda past, h: past.tail(h), "returned 4, for 2024-01-23 .* to 2024-01-26"),
        (lambda past, h: past.tail(h).assign(ds=lambda rows: rows.ds + 5 * DAY), "returned 4, for 2024-01-28"),
        (lambda past, h: past.tail(5).assign(ds=lambda rows: rows.ds + 5 * DAY), "returned 5, for 2024-01-27"),
        (lambda past, h: past.tail(h).assign(ds=lambda rows: rows.ds + 4.5 * DAY), "for 2024-01-27 12:00"),
        (lambda past, h: past.tail(h).assign(ds=past.ds.max() + DAY), "some of them twice"),
        (lambda past, h: past.tail(h).assign(ds=range(h)), "times are dates, unlike 0"),
        (lambda past, h: np.zeros((h, 3)), r"an array of shape \(4, 3\)"),
        (lambda past, h: ["high"] * h, "Expected a column of numbers.*'high'"),
        (lambda past, h: None, "returned None"),
        (object(), "cannot be backtested as it is"),
    ],
)
def test_malformed_output_shows_what_was_expected_and_what_came(model, message):
    with pytest.raises(InputError, match=message):
        backtest(model, days(), 4, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda output: output.yhat.to_numpy(), "'unique_id', 'ds' and 5 forecasts for each of 4 series.*20 bare"),
        (lambda output: output.drop(columns="unique_id"), "Expected the column 'unique_id'"),
        (lambda output: output.assign(unique_id=output.unique_id.str.upper()), "such as 'a', but .* 'A'"),
        (lambda output: output[output.unique_id != "a"], "Expected 5 forecasts of 'a'.* returned 0"),
        (lambda output: output.rename(columns={"yhat": str(output.ds.max().day)}), "as at the first origin"),
    ],
)
def test_malformed_output_for_a_panel(change, message):
    with pytest.raises(InputError, match=message):
        backtest(lambda *given: change(last_values(*given)), panel(), 5, 2)


@pytest.mark.parametrize(
    ("history", "arguments", "message"),
    [
        (days(), {"origins": 8}, "need 33 samples, and it has 30, from 2024-01-01 to 2024-01-30. Use origins=7"),
        (days(4), {}, "needs 5 samples, and it has 4.*shorter horizon"),
        (days(1), {}, "too short"),
        (days(), {"horizon": 0}, "horizon=0 is not valid"),
        (days(), {"origins": 0}, "origins=0 is not valid"),
        (days(), {"stride": 1.5}, "stride=1.5 is not valid"),
        (days(), {"origins": ["2023-06-01"]}, "origin 2023-06-01 is outside the history"),
        (days(), {"known": "y"}, "show the model its answers"),
        (days().assign(promo=1), {"known": "prom"}, "Did you mean 'promo'"),
        (days(), {"train_end": 12}, "times are dates, unlike 12 in train_end"),
        (days(), {"actual_col": "sales"}, "actual_col names 'sales'"),
        (days().rename(columns={"y": "target"}).assign(sales=1.0), {}, "actual_col="),
        (days().assign(y=np.nan), {}, "no actuals"),
        (days().rename(columns={"y": "sales"}).assign(price=1.0), {}, "actual_col="),
        (panel().rename(columns={"unique_id": "sku"}), {}, "differ in .*'sku'.*series_col="),
        (days().replace({"ds": {days().ds[9]: days().ds[9] + DAY / 24}}), {}, "2024-01-10 01:00:00 is off the grid"),
        (days(), {"env_manager": "uv"}, "needs a model's URI"),
    ],
)
def test_bad_input(history, arguments, message):
    with pytest.raises(InputError, match=message):
        backtest(last_value, history, **{"horizon": 4} | arguments)


def test_the_origins_of_some_days_are_the_same_for_every_job():
    history = ramp(pd.date_range("2024-03-20", "2024-04-02 05:00", freq="h", tz="Europe/Berlin").tz_convert("UTC"))

    def covering(first, last, **schedule):
        days = Covering(date(2024, *first), date(2024, *last), "Europe/Berlin", timedelta(days=2))
        return run_backtest(
            lambda past, h: [len(past)] * h, history, Options(), Schedule(**schedule), covering=days
        ).table

    table = covering((3, 30), (4, 3), horizon=48)
    origins = table.origin.dt.tz_convert("Europe/Berlin").dt.strftime("%d %H").unique().tolist()
    assert origins == ["28 23", "29 23", "30 23", "31 23", "01 23"]
    assert set(table.forecast) == {48}
    assert set(covering((3, 31), (3, 31), horizon=48).origin) < set(table.origin)
    assert covering((3, 25), (3, 25), horizon=6).ds.dt.tz_convert("Europe/Berlin").dt.hour.tolist() == [*range(24)]
    with pytest.raises(NoForecasts, match="No forecast reaches"):
        covering((4, 9), (4, 10), horizon=48)


def test_a_function_needs_no_mlflow():
    code = (
        "import sys, pandas as pd; from aheadscore import backtest;"
        "backtest(lambda past, h: [0] * h, pd.Series(range(9)), 2); assert 'mlflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_absent_zero_does_not_show_in_a_known_column():
    sales = days().assign(y=5.0, price=2.0).drop(index=[24, 26])

    def peeking(history, horizon):
        return history.price.tail(horizon).notna().to_numpy() * 5.0

    table = backtest(peeking, sales, horizon=7, origins=1, known="price", absent="zero")
    assert table.forecast.tolist() == [5] * 7 and table.y.tolist().count(0) == 2
    with pytest.raises(InputError, match="no 'price' for the times with no row"):
        backtest(peeking, sales.assign(price=sales.ds.dt.day), horizon=7, known="price", absent="zero")


def test_bare_values_that_keep_their_index_may_come_in_any_order():
    history = pd.concat([days().assign(unique_id="a"), days().assign(unique_id="b", y=-1.0)], ignore_index=True)

    def by_time(history, horizon):
        return history[history.y.isna()].sort_values(["ds", "unique_id"]).plan

    table = backtest(by_time, history.assign(plan=history.y + 100), horizon=3, origins=2, known="plan")
    assert table.forecast.tolist() == (table.y + 100).tolist()


@pytest.mark.parametrize(
    ("freq", "stored", "options"),
    [
        ("MS", lambda t: {"year": t.year, "month": t.month}, {}),
        ("MS", lambda t: {"Year": t.year, "Month": t.strftime("%b")}, {}),
        ("QS", lambda t: {"year": t.year, "quarter": t.quarter}, {}),
        ("h", lambda t: {"year": t.year, "month": t.month, "day": t.day, "hour": t.hour}, {}),
        ("W-MON", lambda t: t.isocalendar()[["year", "week"]].to_dict("list"), {"time_col": ["year", "week"]}),
        ("D", lambda t: {"ds": t.strftime("%Y%m%d").astype(int)}, {}),
        ("MS", lambda t: {"ds": t.strftime("%Y%m").astype(int)}, {"date_format": "%Y%m"}),
    ],
)
@pytest.mark.parametrize("indexed", [False, True])
def test_dates_in_parts_or_as_numbers_are_dates_also_with_the_newest_first(freq, stored, options, indexed):
    times = pd.date_range("2015-12-01", periods=80, freq=freq)
    parts = stored(times)
    history = pd.DataFrame({"shop": "a", **parts, "y": np.arange(80.0) ** 2})[::-1]
    history = history.set_index(["shop", *parts]) if indexed else history
    table = backtest(lambda past, horizon: [past.y.iloc[-1]] * horizon, history, 2, 2, **options)
    assert table.origin.tolist() == times[[75, 75, 77, 77]].tolist()
    assert table.forecast.tolist() == [75**2, 75**2, 77**2, 77**2]
    plain = pd.DataFrame({"time": times, "y": np.arange(80.0) ** 2})
    expected = aheadscore.score(table.filter(["origin", "step", "forecast"]), plain)
    assert aheadscore.score(table, history)["mase"] == pytest.approx(expected["mase"])


def test_rows_with_no_time_must_not_be_newest_first():
    def last(past, horizon):
        return [past.y.iloc[-1]] * horizon

    history = pd.DataFrame({"year": np.repeat([2022, 2023], 52), "week": np.tile(range(1, 53), 2), "y": range(104)})
    assert backtest(last, history, 1, 1).forecast.tolist() == [102]
    for disordered in (history[::-1], history.sample(frac=1, random_state=0)):
        with pytest.raises(InputError, match="'year' does not rise"):
            backtest(last, disordered, 1, 1)


@pytest.mark.parametrize("seconds", [1, 80_000])
def test_order_lines_are_named_as_the_cause(seconds):
    late = pd.to_timedelta(np.random.default_rng(0).integers(0, seconds, 90), "s")
    lines = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=30).repeat(3) + late, "y": range(90)})
    with pytest.raises(InputError, match="order lines, add them up first"):
        backtest(lambda past, horizon: [0] * horizon, lines, 2, aggregate="sum", freq="D")
