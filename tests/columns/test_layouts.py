"""Tables as forecasting libraries hand them over."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from aheadscore import InputError, MissingForecastWarning, compare, score
from tests.support.asking import asked
from tests.support.tables import assert_same_report, names, out, panel

FROZEN = Path(__file__).parent / "frozen"
THEIRS = json.loads((FROZEN / "scores.json").read_text())


@pytest.mark.parametrize("model", ["AutoETS", "SeasonalNaive"])
def test_statsforecast_backtest_scores_to_utilsforecasts_numbers(model):
    tables = (pd.read_parquet(FROZEN / f"statsforecast_{name}.parquet") for name in ("backtest", "history"))
    report, theirs = score(*tables, forecast_col=model), THEIRS["statsforecast"][model]
    expected = {
        "mae": theirs["mae"],
        "rmse": theirs["mse"] ** 0.5,
        "mape": 100 * theirs["mape"],
        "smape": 200 * theirs["smape"],
        "bias": theirs["bias"],
        "mase": theirs["mase"],
        "rmsse": theirs["msse"] ** 0.5,
        "coverage80": theirs["coverage"],
        "pinball": theirs["mqloss"],
    }
    assert {name: out(report)[name] for name in expected} == approx(expected, rel=1e-5)
    assert names(report) == list("1234567")
    assert report.notes == []


@pytest.mark.parametrize("columns", ["y Ridge h", "y h Ridge", "y Ridge h Ridge-lo-80 Ridge-hi-80", "fold y Ridge"])
@pytest.mark.parametrize("times", [pd.date_range("2024-01-01", periods=3, freq="h"), [1, 2, 3]])
def test_a_table_like_mlforecasts_fitted_values_is_asked_about(columns, times):
    table = pd.DataFrame({"unique_id": "a", "ds": times} | dict.fromkeys(columns.split(), 1))
    question = asked(table, match="MLForecast's fitted values")
    for answer, sample in ((question.proposal, "inSample"), (question.other, "outOfSample")):
        assert score(table, **answer).counts[sample]["scored"] == 3


def test_a_table_of_several_horizons_is_out_of_sample():
    table = pd.DataFrame({"unique_id": "a", "ds": [1, 2, 3], "y": 3.0, "Ridge": 4.0, "h": [1, 2, 3]})
    assert score(table).counts["outOfSample"]["scored"] == 3
    assert score(table, where={"h": 2}).counts["outOfSample"]["scored"] == 1


def test_statsforecast_fitted_values_are_in_sample():
    fitted = pd.read_parquet(FROZEN / "statsforecast_fitted.parquet")
    report = score(fitted, forecast_col="AutoETS")
    assert report.to_dict()["all"]["inSample"]["mae"] == approx(THEIRS["statsforecast"]["fitted_mae"], rel=1e-5)
    assert (out(report), names(report), report.counts["inSample"]["scored"]) == (None, ["1"], len(fitted))
    with pytest.warns(MissingForecastWarning):
        assert score(fitted, forecast_col="SeasonalNaive").counts["inSample"]["missingForecast"] == 3 * 3 * 7


def sktime(name):
    stored = json.loads((FROZEN / f"sktime_{name}.json").read_text())
    *ids, months = zip(*stored["index"], strict=True)
    months = pd.PeriodIndex(months, freq="M")
    index = pd.MultiIndex.from_arrays([*ids, months], names=stored["names"]) if ids else months
    columns = stored["columns"]
    return pd.DataFrame(
        stored["data"], index, pd.MultiIndex.from_tuples(columns) if isinstance(columns[0], list) else columns
    )


@pytest.mark.parametrize("shape", ["panel", "single"])
def test_sktime_output_scores_to_sktimes_numbers(shape):
    actuals, theirs = sktime(f"{shape}_actuals"), THEIRS["sktime"][shape]
    point = out(score(sktime(f"{shape}_point"), actuals))
    assert [point["mae"], point["mape"] / 100, point["smape"] / 100, point["mase"]] == approx(
        [theirs[name] for name in ("mae", "mape", "smape", "mase")]
    )
    assert out(score(sktime(f"{shape}_quantiles"), actuals))["pinball"] == approx(theirs["pinball"])
    assert out(score(sktime(f"{shape}_interval"), actuals))["coverage80"] == approx(theirs["coverage"])


@pytest.mark.parametrize("name", [None, "y", "passengers"])
@pytest.mark.parametrize("index", [pd.RangeIndex(6), pd.date_range("2024-01-01", periods=6)])
def test_a_pair_of_pandas_series(name, index):
    actuals = pd.Series([1.0, 2, 3, 4, 10, 20], index, name=name)
    assert out(score(actuals[4:] + 5, actuals, season=1))["mase"] == 5


def test_the_index_of_a_filtered_frame_is_not_time():
    table = pd.DataFrame({"y": [3, -0.5, 2, 7], "yhat": [2.5, 0, 2, 8]}, index=[40, 7, 7, 19])
    assert out(score(table))["mase"] == approx(3 / 22)


def test_autogluon_is_one_forecast_from_the_start():
    forecasts, actuals = panel(0, origins=1)
    days = pd.date_range("2024-01-01", periods=60)
    forecasts = forecasts.assign(**{str(q / 10): forecasts["forecast"] + q - 5 for q in range(1, 10)})
    renamed = {"series": "item_id", "time": "timestamp", "forecast": "mean", "actual": "target"}
    theirs = [
        table.assign(time=days[table["time"]]).rename(columns=renamed).set_index(["item_id", "timestamp"])
        for table in (forecasts.drop(columns="origin"), actuals)
    ]
    report = score(*theirs)
    assert_same_report(report, score(forecasts, actuals, season=7, bins=7))
    assert [name for name in out(report) if name.startswith("coverage")] == [f"coverage{n}" for n in (20, 40, 60, 80)]


TIM = """timestamp,date_from,time_from,target,forecast,forecast_type,relative_distance,model_index,samples_ahead,lower_bound,upper_bound,bin
2014-10-28T03:00:00.0,2014-10-28,02:00:00.0,10,11,{},D+0,1,1,9,12,S+1:S+24
2014-10-28T04:00:00.0,2014-10-28,02:00:00.0,12,15,{},D+0,2,2,13,17,S+1:S+24
2014-10-28T05:00:00.0,2014-10-28,04:00:00.0,16,11,{},D+0,1,1,9,17,S+1:S+24
"""  # noqa: E501


@pytest.mark.parametrize(
    ("types", "options"),
    [
        (("training", "training", "production"), {}),
        ((1, 1, 3), {"train_end": "2014-10-28 04:00"}),
        ((1, 1, 3), {"sample_values": {1: "inSample", 3: "outOfSample"}}),
    ],
)
def test_tims_result_table(tmp_path, types, options):
    (path := tmp_path / "tim.csv").write_text(TIM.format(*types))
    for table in (path, pd.read_csv(path)):
        found = score(table, season=1, **options).to_dict()
        assert (found["all"]["inSample"]["mae"], found["all"]["inSample"]["coverage90"]) == (2, 0.5)
        assert (found["all"]["outOfSample"]["mase"], found["samplesAhead"][1]["outOfSample"]) == (2.5, None)


def test_tims_integer_types_are_not_guessed(tmp_path):
    (path := tmp_path / "tim.csv").write_text(TIM.format(1, 1, 3))
    with pytest.raises(InputError, match="train_end=.*sample_values="):
        score(path)
    path.write_text(TIM.format(3, 3, 3))
    assert out(score(path))["mae"] == 3


def test_level_overrides_what_bounds_are_taken_to_cover():
    table = pd.DataFrame({" Y ": [1.0], "YHAT": [2.0], "yhat_lower": [0.0], "yhat_upper": [3.0], "trend": [9.0]})
    assert out(score(table, level=95))["width95"] == 3
    assert "width80" not in out(score(table, forecast_col="trend"))


def test_h_and_fold_are_not_models_and_a_found_step_must_agree():
    table = pd.DataFrame({"unique_id": "a", "cutoff": 0, "ds": [1, 2], "h": [1, 2], "fold": 0, "y": 1, "M": [2, 4]})
    assert out(score(table))["mae"] == 2
    with pytest.raises(InputError, match="2 rows have a step in 'h' that is not"):
        score(table.assign(h=[13, 14]))
    assert names(score(table.assign(h=[13, 14]), step_col="h")) == ["13", "14"]


@pytest.mark.parametrize(
    ("steps", "expected", "mase"), [("one-ahead", ["1"], (1 + 1 / 2) / 2), ("from-start", ["1", "2"], 1)]
)
def test_steps_says_how_to_count_without_origins(steps, expected, mase):
    actuals = pd.DataFrame({"time": range(4), "actual": [0, 1, 4, 9]})
    report = score(pd.DataFrame({"time": [2, 3], "forecast": [5, 10]}), actuals, steps=steps)
    assert (names(report), out(report)["mase"]) == (expected, mase)


def test_fitted_rows_and_a_backtest_in_one_table():
    table = pd.DataFrame(
        {
            "sample": ["train"] * 3 + ["Test"] * 2,
            "origin": [np.nan] * 3 + [3, 3],
            "time": range(1, 6),
            "y": [1, 3, 7, 8, 10],
            "yhat": [1, 2, 5, 11, 19],
        }
    )
    report = score(table)
    first, second = report.to_dict()["samplesAhead"]
    assert (first["inSample"]["mase"], first["outOfSample"]["mase"]) == approx((1 / 3, 1))
    assert (second["inSample"], second["outOfSample"]["mase"], report.settings["scale"]) == (None, 3, "history")


def test_the_table_of_actuals_wins_and_the_differences_are_counted():
    forecasts = pd.DataFrame({"origin": [0, 0, 1], "time": [1, 2, 2], "y": [5, 6, 6], "yhat": 0})
    report = score(forecasts, pd.DataFrame({"time": [1, 2], "y": [5, 8]}))
    assert out(report)["mae"] == 7
    assert "The two tables differ on 1 actual; the table of actuals was used." in report.notes


def test_a_series_of_forecasts_meets_a_frame_of_actuals_by_time():
    actuals = pd.DataFrame({"time": [1, 2, 3, 4, 5], "y": [10, 20, 30, 40, 50]})
    assert out(score(pd.Series([31, 41, 51], [3, 4, 5]), actuals))["mae"] == 1


@pytest.mark.parametrize("steps", [None, "from-start"])
def test_a_challenger_without_origins_gains_nothing_by_starting_late(steps):
    actuals = pd.DataFrame({"time": range(45), "y": np.arange(45) ** 2})
    champion = pd.DataFrame({"time": range(5, 45), "yhat": 0})
    found = compare(champion, champion[20:], actuals, "mase", steps=steps)
    assert (found.rows, found.difference) == (20, 0)


def test_compared_tables_match_their_id_levels_by_name():
    table = pd.DataFrame({"a": [1, 1, 2, 2], "b": [2, 2, 1, 1], "time": [3, 4, 3, 4], "yhat": [1, 2, 7, 9]})
    tables = table.set_index(["a", "b", "time"]), table.set_index(["b", "a", "time"])
    assert compare(*tables, table.rename(columns={"yhat": "y"})).difference == 0


def test_labels_typed_by_hand():
    table = pd.DataFrame({"y": ["ok", "OK ", "Failure", "failure", ""], "yhat": [0.1, 0.2, 0.9, 0.8, 0.3]})
    report = score(table, task="classification", positive="failure")
    assert (out(report)["accuracy"], report.counts["outOfSample"]["missingActual"]) == (1, 1)


def test_a_missing_quantile_hides_no_crossing():
    counts = score(pd.DataFrame({"y": [1], "yhat": 1, "0.1": 5, "0.5": np.nan, "0.9": 3})).counts
    assert counts["outOfSample"]["crossedQuantiles"] == 1
