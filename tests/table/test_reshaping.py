"""Long and wide tables give the report of the tidy table that they were made from, on every engine."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

from aheadscore import InputError, MissingForecastWarning, from_arrays, rank, score
from tests.support.tables import assert_same_report, names, out, panel

KEYS = ["series", "origin", "time"]
START = pd.Timestamp("2024-01-01")
FORECASTS, ACTUALS = panel(2, series=12)
TIDY = FORECASTS.assign(**{"0.1": FORECASTS["forecast"] - 3, "0.9": FORECASTS["forecast"] + 2})
PATHS = FORECASTS["forecast"].to_numpy()[:, None] + np.random.default_rng(0).normal(size=(len(FORECASTS), 5))


def shuffled(table):
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def quantiles_in_rows(tidy):
    rows = tidy.melt([name for name in tidy if name not in ("forecast", "0.1", "0.9")], var_name="tau")
    return shuffled(rows.assign(tau=pd.to_numeric(rows["tau"], errors="coerce")))


def draws_in_rows():
    rows = FORECASTS[KEYS].reset_index(drop=True).join(pd.DataFrame(PATHS))
    return shuffled(rows.melt(KEYS, var_name="path").astype({"path": int}))


def steps_in_columns(date):
    steps = FORECASTS.assign(step="h" + (FORECASTS["time"] - FORECASTS["origin"]).astype(str))
    return steps.pivot(index=["series", date], columns="step", values="forecast").reset_index()


def by_hour(table):
    return table.assign(**{name: START + pd.to_timedelta(table[name], "h") for name in KEYS[1:] if name in table})


def day_and_hour(table):
    """Hours 1 to 24, as markets write them."""
    before = by_hour(table)["time"] - pd.Timedelta("1h")
    return by_hour(table).drop(columns="time").assign(day=before.dt.strftime("%Y-%m-%d"), he=before.dt.hour + 1)


@pytest.fixture(params=["in_memory", "on_disk", "on_spark"])
def moved(request):
    return request.getfixturevalue(request.param) if request.param != "in_memory" else lambda table: table


def test_quantiles_in_rows(moved):
    assert_same_report(score(moved(quantiles_in_rows(TIDY)), ACTUALS, quantile_col="tau"), score(TIDY, ACTUALS))


def test_draws_in_rows_and_in_lists(moved):
    actual = FORECASTS.merge(ACTUALS, how="left")["actual"].to_numpy()[:, None]
    crps = np.abs(PATHS - actual).mean() - np.abs(PATHS[:, :, None] - PATHS[:, None]).mean() / 2
    report = score(moved(draws_in_rows()), ACTUALS, draw_col="path")
    assert (out(report)["crps"], out(report)["mae"]) == approx((crps, np.abs(np.median(PATHS, 1) - actual.T).mean()))
    listed = FORECASTS[KEYS].assign(draws=PATHS.tolist())
    assert_same_report(score(moved(listed), ACTUALS), report)


def test_steps_in_columns(moved):
    report = score(moved(steps_in_columns("origin")), ACTUALS, step_cols="h{step}")
    assert_same_report(report, score(FORECASTS, ACTUALS))


def test_a_day_and_an_hour(moved):
    report = score(
        moved(day_and_hour(FORECASTS).astype({"origin": str})), day_and_hour(ACTUALS), time_col=["day", "he"]
    )
    assert_same_report(report, score(by_hour(FORECASTS), by_hour(ACTUALS)))


def test_models_in_rows(moved):
    models = {"near": TIDY, "far": TIDY.assign(forecast=TIDY["forecast"] * 1.5)}
    rows = pd.concat([quantiles_in_rows(table).assign(model=name) for name, table in models.items()])
    board = rank(moved(shuffled(rows)), ACTUALS, quantile_col="tau")
    for name, table in models.items():
        assert_same_report(board[name], score(table, ACTUALS))


def test_the_refusal_names_the_same_key(moved):
    table = pd.concat([FORECASTS.assign(store="a"), FORECASTS.assign(store="b", forecast=0.0)])
    with pytest.raises(InputError, match=r"^576 rows share.*They differ in 'store'"):
        score(moved(table), ACTUALS)


def test_polars_text_keys():
    rows = pl.from_pandas(quantiles_in_rows(TIDY).assign(model="a"))
    assert_same_report(score(rows, ACTUALS, quantile_col="tau", forecast_col="a"), score(TIDY, ACTUALS))


HUB = pd.DataFrame(
    {"time": [1, 1, 1, 2, 2, 2], "p": [0.1, 0.5, 0.9] * 2, "value": [8, 11, 14] * 2, "actual": [10] * 3 + [16] * 3}
)


@pytest.mark.parametrize(
    "table",
    [
        HUB,
        HUB.assign(p=HUB["p"] * 100),
        HUB.assign(actual=HUB["actual"].where(HUB["p"] == 0.9)),
        pd.concat([HUB, HUB[:1].assign(p=0.0, value=-50), HUB[:1].assign(p=1.0, value=50)]),
        pd.concat([HUB, HUB[:1]]),
    ],
    ids=["plain", "percent", "one actual each", "extremes", "one row twice"],
)
def test_the_median_is_the_point_forecast(table):
    found = out(score(table, quantile_col="p"))
    assert (found["mae"], found["pinball"], found["coverage80"]) == approx((3, 31 / 30, 0.5))


def test_a_row_with_no_probability_is_the_point_forecast():
    report = score(pd.concat([HUB, HUB[:1].assign(p=np.nan, value=13)]), quantile_col="p")
    assert (report["mae"], "were taken as the point forecast" in report.notes[0]) == ((3 + 5) / 2, True)


def test_blank_lines_are_no_model_and_no_point_forecast(tmp_path):
    blocks = [HUB.assign(model=name).to_csv(index=False, header=name == "a") for name in "ab"]
    (path := tmp_path / "models.csv").write_text(",,,,\n".join(blocks))
    board = rank(path, quantile_col="p")
    assert (board.models, board["b"]["mae"], board["b"].settings["columns"]["forecast"]) == (
        ["a", "b"],
        3,
        "value at 0.5",
    )


def test_missing_and_repeated_quantile_rows_are_counted():
    assert any("a quantile which is missing: 1 out" in note for note in score(HUB[1:], quantile_col="p").notes)
    assert score(pd.concat([HUB, HUB[:3]]), quantile_col="p").counts["outOfSample"]["duplicates"] == 1


def test_segments_and_weights_come_along():
    table = HUB.assign(price=[1] * 3 + [3] * 3, brand=list("xxxzzz"))
    report = score(table, quantile_col="p", weight_col="price", by="brand")
    assert (report["mae"], report.by("brand")["mae"].tolist()) == (4, [1, 5])


def test_draws_that_each_forecast_numbers_in_its_own_way():
    table = pd.DataFrame({"time": [1, 1, 1, 1, 2, 3], "n": list("abcdef"), "yhat": [1, 2, 4, 7, 3, 3], "y": 3})
    assert score(table, draw_col="n")["crps"] == approx(0.75 / 3)


WIDE = pd.DataFrame({"date": pd.date_range(START, periods=4), "y": [10, 20, 40, 80], "h1": 21.0, "h2": 42.0})


def test_the_date_of_a_row_of_steps_is_asked_for():
    with pytest.raises(InputError, match="(?s)origin_col='date'.*time_col='date'"):
        score(WIDE, step_cols="h{step}")
    as_time = score(WIDE, step_cols="h{step}", time_col="date")
    assert as_time.by("step")["mae"].tolist() == [(11 + 1 + 19 + 59) / 4, (32 + 22 + 2 + 38) / 4]


def test_the_actual_on_an_origins_row_is_that_of_the_origin():
    report = score(WIDE, step_cols="h{step}", origin_col="date")
    assert report.by("step")["mae"].tolist() == approx([(1 + 19 + 59) / 3, (2 + 38) / 2])
    assert report.counts["outOfSample"]["missingActual"] == 3


def test_an_empty_step_is_a_missing_forecast():
    with pytest.warns(MissingForecastWarning, match="1 row"):
        score(WIDE.assign(h2=[np.nan, 1, 2, 3]), step_cols="h{step}", time_col="date")


def test_quantiles_in_rows_with_steps_in_columns():
    table = pd.concat([WIDE.assign(p=p, h1=21 + shift, h2=42 + shift) for p, shift in ((0.1, -2), (0.5, 0), (0.9, 3))])
    report = score(table, step_cols="h{step}", time_col="date", quantile_col="p")
    assert (report["mae"], report["width80"], names(report)) == (23, 5, ["1", "2"])


@pytest.mark.parametrize("hours", [[23, 24, 1], ["23:00", "24:00", "01:00"], [23.0, 24.0, 1.0]])
def test_hour_24_is_the_next_midnight(hours):
    forecasts = pd.DataFrame({"date": ["2024-01-01"] * 2 + ["2024-01-02"], "hour": hours, "yhat": [2, 3, 4]})
    actuals = pd.DataFrame({"time": pd.date_range("2024-01-01 23:00", periods=3, freq="h"), "y": [1, 2, 3]})
    assert score(forecasts, actuals, time_col=["date", "hour"]).counts["outOfSample"]["scored"] == 3
    assert score(forecasts, actuals, time_col=["date", "hour"])["bias"] == 1


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (HUB.assign(value=[8, 11, 14, 9, 11, 14], time=1, actual=1), {"quantile_col": "p"}, "2 rows share.*'p'"),
        (HUB.assign(actual=range(6)), {"quantile_col": "p"}, "6 rows belong to one forecast but differ in 'actual'"),
        (HUB.assign(p=[0.1, 0.5, 7] * 2), {"quantile_col": "p"}, "must hold probabilities.*7.0"),
        (HUB.drop(columns="time"), {"quantile_col": "p"}, "no time column"),
        (HUB.assign(p=[1, 2, None] * 2), {"draw_col": "p"}, "2 rows have no draw's number"),
        (HUB, {"draw_col": "p", "quantile_col": "p"}, "either a quantile or a draw"),
        (WIDE, {"step_cols": "h"}, "write {step}"),
        (WIDE, {"step_cols": "f{step}"}, "matches no column"),
        (WIDE.assign(h01=1), {"step_cols": "h{step}"}, "two columns for one step"),
        (
            WIDE.assign(hour=[1, 2, 25, None]),
            {"time_col": ["date", "hour"], "forecast_col": "h1"},
            "2 rows have no hour",
        ),
        (WIDE.assign(hour=1), {"time_col": ["hour", "y"], "actual_col": "h2"}, "Name a day and then its hour"),
        (WIDE.assign(time="01:00"), {}, r"time_col=\['date', 'time'\]"),
        (HUB.assign(m=["a", "b", None] * 2), {"model_col": "m", "forecast_col": "value"}, "no model in 'm'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        score(table, **options)


def windows(stride, series=3, origins=4, steps=5):
    history = np.random.default_rng(1).normal(size=(series, origins * stride + steps))
    return np.stack([history[:, start : start + steps] for start in range(0, origins * stride, stride)], axis=1)


@pytest.mark.parametrize("stride", [1, 2, 7])
def test_arrays_need_no_options(stride):
    actual = windows(stride)
    report = score(from_arrays(actual, actual + np.arange(1, 6), stride=stride))
    assert (report.by("step")["mae"].tolist(), len(report.by_series())) == (approx([1, 2, 3, 4, 5]), 3)
    assert report.counts["outOfSample"]["scored"] == actual.size


def test_leading_axes_may_be_left_out():
    assert score(from_arrays([3, -0.5, 2, 7], [2.5, 0, 2, 8]))["mase"] == approx(3 / 22)
    assert names(score(from_arrays([[1, 2], [2, 3]], [[1, 2], [2, 4]]))) == ["1", "2"]
    assert score(from_arrays([3], draws=[[1, 2, 4, 7]]))["crps"] == 0.75
    assert score(from_arrays([3], [5], draws=[[1, 2, 4, 7]]))["mae"] == 2


def test_draws_are_not_copied():
    draws = np.zeros((3, 4, 5, 6))
    held = from_arrays(windows(1), draws=draws)["draws"].array.__arrow_array__().chunk(0).values
    assert np.shares_memory(held.to_numpy(), draws)


def test_masked_values_are_missing():
    assert score(from_arrays(np.ma.masked_equal([1, -999], -999), [2, 2]))["mae"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to score"),
        ({"forecast": np.zeros((3, 5, 4))}, r"needs that shape, not \(3, 5, 4\)"),
        ({"draws": np.zeros((6, 3, 4, 5))}, "one more axis at the end"),
        ({"forecast": np.zeros((1, 3, 4, 5))}, "It needs shape"),
        ({"forecast": "soon"}, "must hold numbers"),
        ({"forecast": windows(2), "stride": 0}, "stride=0 is not valid"),
        ({"forecast": windows(2)}, "fit stride=2"),
    ],
)
def test_arrays_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        from_arrays(windows(2), **arguments)


def test_labels_that_differ_by_rounding_are_one_quantile():
    rows = {"time": [1, 1, 1, 2, 2, 2], "p": [0.1, 0.5, 0.9, 1 - 0.9, 0.5, 0.9], "value": [8, 10, 12, 18, 20, 22]}
    losses = [0.1 * 2, 0, 0.1 * 2, 0.9 * 8, 0.5 * 10, 0.1 * 12]
    assert score(pd.DataFrame(rows | {"y": 10}), quantile_col="p")["pinball"] == pytest.approx(np.mean(losses))
