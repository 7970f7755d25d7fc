"""Small inputs whose answers can be worked out by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import aheadscore
from aheadscore import InputError, MissingForecastWarning, score
from tests.support.tables import out


def backtest(**series):
    """Tables from (history, actuals, forecasts) by series, each forecast from the end of its history."""
    forecasts, history = [], []
    for name, (past, actual, forecast) in series.items():
        history.append(pd.DataFrame({"series": name, "time": range(len(past)), "actual": past}))
        times = len(past) + np.arange(len(actual))
        forecasts.append(
            pd.DataFrame({"series": name, "origin": len(past) - 1, "time": times, "y": actual, "yhat": forecast})
        )
    return pd.concat(forecasts), pd.concat(history)


def plain(actual, forecast, **options):
    return score(pd.DataFrame({"y": actual, "yhat": forecast}), **options)


def test_two_columns_alone_are_scaled_by_their_own_window():
    report = plain([3, -0.5, 2, 7], [2.5, 0, 2, 8])
    expected = {"mase": 3 / 22, "mae": 0.5, "mape": 32.738095, "rmse": 0.612372}
    assert {name: out(report)[name] for name in expected} == approx(expected, abs=1e-6)
    assert report.settings["scale"] == "window"
    assert report.to_dict()["bin"] == report.to_dict()["samplesAhead"] == []
    assert any('steps="one-ahead"' in note for note in report.notes)


def test_mase_of_arrays():
    actual, forecast = [[0.5, 1], [-1, 1], [7, -6]], [[0, 2], [-1, 2], [8, -5]]
    assert aheadscore.mase(actual, forecast) == approx([2 / 19, 2 / 7])
    assert aheadscore.mase(actual, forecast, multi_output="mean") == approx(0.195489, abs=1e-6)
    assert aheadscore.mase(actual, forecast, multi_output=[3, 1]) == approx((6 / 19 + 2 / 7) / 4)
    assert aheadscore.mase([10, 20, 30], [15, 25, 35], y_train=[1, 2, 3, 4]) == approx(5)
    assert aheadscore.mase([1, 2, 4, 8], [2, 3, 5, 9], m=2) == approx(1 / 4.5)
    assert np.isnan(aheadscore.mase([5, 5], [4, 4]))


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 2], [1]),
        ([], []),
        (["a"], [1]),
        ([1, 2], [1, 2], 0),
        ([1, 2], [1, 2], 1, [[1, 2]]),
        ([1], [1], 1, None, "x"),
    ],
)
def test_mase_refuses_bad_arrays(arguments):
    with pytest.raises(InputError):
        aheadscore.mase(*arguments)


def test_accuracy_from_a_confusion_matrix():
    counts = {"truePositive": 12726, "trueNegative": 2099, "falsePositive": 426, "falseNegative": 341}
    sizes = list(counts.values())
    result = out(plain(np.repeat([1, 0, 0, 1], sizes), np.repeat([1, 0, 1, 0], sizes), task="classification"))
    assert result["accuracy"] == 0.9508081067213956
    assert json.dumps(result["confusionMatrix"]) == json.dumps(counts)
    assert result["AUC"] is result["brier"] is None


def test_history_scales_unless_the_window_is_asked_for():
    tables = backtest(a=([1, 2, 3, 4], [10, 20, 30], [15, 25, 35]))
    assert out(score(*tables))["mase"] == approx(5)
    assert out(score(*tables, scale="window"))["mase"] == approx(0.5)
    assert out(score(tables[0].drop(columns="origin"), tables[1]))["mase"] == approx(5)


def test_later_actuals_never_reach_the_scale():
    actuals = pd.DataFrame({"time": range(6), "actual": [1, 2, 3, 4, 14, 24]})
    assert out(score(pd.DataFrame({"origin": [2], "time": [3], "forecast": [3]}), actuals))["mase"] == approx(1)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_flat_or_short_history_is_left_out_of_mase_only(shuffle):
    def scored(tables, **options):
        return score(*(table.sample(frac=1, random_state=1) if shuffle else table for table in tables), **options)

    flat = scored(backtest(A=([1, 3, 5], [7, 9], [6, 8]), B=([5, 5, 5], [5, 6], [5, 5])))
    assert (out(flat)["mase"], out(flat)["mae"], flat.counts["outOfSample"]["noScale"]) == (0.5, 0.75, 2)
    short = scored(backtest(A=([1, 2, 3, 4, 5, 6], [7, 8], [6, 7]), B=([1, 3, 5], [7, 9], [6, 8])), season=4)
    assert (out(short)["mase"], short.counts["outOfSample"]["noScale"]) == (0.25, 2)


def test_seasonal_differences_pair_by_time():
    history = pd.DataFrame({"time": [0, 1, 2, 4, 5, 6], "actual": [10, 20, 11, 12, 22, 13]})
    assert out(score(pd.DataFrame({"time": [7], "y": [23], "yhat": [22]}), history, season=2))["mase"] == approx(1)


def test_zero_actuals():
    report = plain([0, 100], [50, 110])
    assert (out(report)["mape"], out(report)["mae"], report.counts["outOfSample"]["zeroActual"]) == (10, 30, 1)
    assert out(plain([0, 100], [0, 50]))["smape"] == approx(33.333, abs=1e-3)
    nothing = plain([0, 0], [1, 2])
    assert out(nothing)["mape"] is out(nothing)["wape"] is None
    assert "mape is undefined where every actual is 0." in nothing.notes


def test_missing_values_are_counted():
    with pytest.warns(MissingForecastWarning, match="1 row"):
        report = plain([10, 10, 100], [11, 11, np.nan])
    assert (out(report)["mae"], report.counts["outOfSample"]["missingForecast"]) == (1, 1)
    report = plain([10, np.nan, 30], [11, 20, 32])
    assert out(report)["mae"] == 1.5
    assert report.counts["outOfSample"] == {
        "rows": 3,
        "scored": 2,
        "missingActual": 1,
        **dict.fromkeys(["missingForecast", "duplicates", "zeroActual", "crossedQuantiles"], 0),
        "noScale": 2,
    }


def test_small_integer_types_do_not_wrap():
    assert out(plain(np.uint32([3, 7]), np.uint32([5, 5])))["mae"] == 2
    assert out(plain(np.int32([70000]), np.int32([0])))["rmse"] == 70000


def test_cells_pool_their_rows():
    assert out(score(pd.DataFrame({"series": ["a", "b"], "y": [0, 0], "yhat": [1, 7]})))["rmse"] == 5


def test_exact_repeats_count_once_and_differing_ones_are_refused():
    table = pd.DataFrame({"origin": 0, "time": [1, 2, 2, 2], "y": 10, "yhat": [20, 10, 10, 10]})
    report = score(table)
    assert (out(report)["mae"], report.counts["outOfSample"]["duplicates"]) == (5, 2)
    with pytest.raises(InputError, match=r"3 rows share .* different forecasts, for example \(0, 2\)\. .*series_col"):
        score(table.assign(yhat=[20, 10, 10, 11]))


@pytest.mark.parametrize(
    ("origins", "times", "freq"),
    [
        (["2023-01-01", "2023-02-01", "2023-04-01"], ["2023-02-01", "2023-03-01", "2023-05-01"], "MS"),
        (["2023-01-31", "2023-02-28", "2023-04-30"], ["2023-02-28", "2023-03-31", "2023-05-31"], "ME"),
    ],
)
def test_months_of_any_length_are_one_step(origins, times, freq):
    report = score(
        pd.DataFrame({"origin": pd.to_datetime(origins), "time": pd.to_datetime(times), "y": 0, "yhat": [1, 2, 3]})
    )
    (entry,) = report.to_dict()["samplesAhead"]
    assert (entry["name"], entry["outOfSample"]["mae"], report.settings["freq"]) == ("1", 2, freq)


@pytest.mark.parametrize("zoned", [True, False])
def test_steps_count_elapsed_time_across_a_clock_change(zoned):
    origin, time = (
        pd.Timestamp(f"2023-03-26 {hour}", tz="Europe/Berlin" if zoned else None) for hour in ("00:00", "04:00")
    )
    table = pd.DataFrame({"origin": [origin], "time": [time], "y": 1, "yhat": 2})
    report = score(table, freq="h", timezone=None if zoned else "Europe/Berlin")
    assert [entry["name"] for entry in report.to_dict()["samplesAhead"]] == ["3"]


def test_ids_are_only_those_that_occur_and_stay_text(tmp_path):
    table = pd.DataFrame({"series": pd.Categorical(["b", "a"], ["a", "unused", "b"]), "y": 1, "yhat": [2, 4]})
    assert score(table).by_series()[["series", "mae"]].to_numpy().tolist() == [["a", 3], ["b", 1]]
    (tmp_path / "ids.csv").write_text("series,time,y,yhat\n06,1,1,2\n6,1,1,3\nNA,1,1,4\n")
    assert score(tmp_path / "ids.csv").by_series()[["series", "mae"]].to_numpy().tolist() == [
        ["06", 1],
        ["6", 2],
        ["NA", 3],
    ]


def test_skill_is_against_the_naive_from_the_same_origin():
    result = out(score(*backtest(a=([10, 20, 12, 22], [14, 24, 16], [13, 22, 16])), season=2))
    assert (result["skill"], result["bias"], result["mase"]) == approx((0.625, -1, 0.5))


def test_one_class_leaves_only_its_undefined_metrics_null():
    result = out(plain([0, 0, 0], [0.1, 0.2, 0.3], task="classification"))
    assert (result["accuracy"], result["confusionMatrix"]["trueNegative"], result["AUC"]) == (1, 3, None)


@pytest.mark.parametrize(
    ("scores", "auc", "accuracy"), [([0.1, 0.2, 0.3, 0.4], 1, 0.5), ([0.1, 0.5, 0.5, 0.9], 0.875, 0.75)]
)
def test_auc_is_of_scores_and_ties_count_half(scores, auc, accuracy):
    result = out(plain([0, 0, 1, 1], scores, task="classification"))
    assert (result["AUC"], result["accuracy"]) == (auc, accuracy)


def test_word_labels_need_the_positive_class():
    labels, scores = ["fail", "fail", "ok", "ok"], [0.9, 0.8, 0.2, 0.1]
    assert out(plain(labels, scores, task="classification", positive="fail"))["AUC"] == 1
    with pytest.raises(InputError, match="positive="):
        plain(labels, scores, task="classification")


@pytest.mark.parametrize(
    ("labels", "forecasts", "positive"),
    [
        (["fail", "ok", "ok"], ["fail", "fail", "ok"], "fail"),
        ([2, 1, 1], [2, 2, 1], 2),
        ([0, 1, 1], [0, 0, 1], 0),
        ([True, False, False], [True, True, False], None),
        ([1, -1, -1], [1, 1, -1], None),
    ],
)
def test_hard_labels_are_read_as_classes(labels, forecasts, positive):
    result = out(plain(labels, forecasts, task="classification", positive=positive))
    assert result["confusionMatrix"] == {"truePositive": 1, "trueNegative": 1, "falsePositive": 1, "falseNegative": 0}
    assert result["AUC"] is result["logLoss"] is None


def test_scores_that_are_not_probabilities_need_a_threshold():
    with pytest.raises(InputError, match="threshold"):
        plain([0, 1, 1], [-2, -1, 3], task="classification")
    result = out(plain([0, 1, 1], [-2, -1, 3], task="classification", threshold=0))
    assert (result["AUC"], result["accuracy"], result["brier"], result["logLoss"]) == (1, approx(2 / 3), None, None)


def test_intervals_include_their_bounds():
    table = pd.DataFrame({"y": [0, 0], "lo": [0, 0], "hi": [0, 2]})
    result = out(score(table, quantile_cols={0.1: "lo", 0.9: "hi"}))
    assert (result["coverage80"], result["width80"]) == (1, 1)


def test_pinball_of_one_quantile():
    assert out(score(pd.DataFrame({"y": [10], "0.9": [8]})))["pinball"] == approx(1.8)


def test_crossed_quantiles_are_scored_as_given():
    report = score(pd.DataFrame({"y": [5], "yhat": [5], "yhat_lower": [8], "yhat_upper": [2]}))
    assert (out(report)["coverage80"], out(report)["width80"], out(report)["pinball"]) == (0, -6, approx(2.7))
    assert report.counts["outOfSample"]["crossedQuantiles"] == 1
    assert any("out of order" in note for note in report.notes)
