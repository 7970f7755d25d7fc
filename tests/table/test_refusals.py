"""Bad input gets a message with the cause and the fix."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from aheadscore import InputError, Report, score

GOOD = pd.DataFrame({"series": "a", "origin": 0, "time": [1, 2, 3], "y": [1.0, 2, 4], "yhat": [2.0, 2, 2]})
HISTORY = pd.DataFrame({"series": "a", "time": [-1, 0], "y": [1.0, 2]})


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (GOOD, {"seasons": 2}, "no option 'seasons'. Did you mean 'season'"),
        (GOOD, {"season": 0}, "season=0 is not valid"),
        (GOOD, {"bins": [3, 2]}, "rising upper edges"),
        (GOOD, {"bins": "calendar"}, "not dates"),
        (GOOD, {"timezone": "Mars/Olympus"}, "zone name"),
        (GOOD, {"freq": "fortnightly"}, "not a frequency"),
        (GOOD, {"freq": "h"}, "does not fit times that are integers"),
        (GOOD, {"train_end": "2024-01-01"}, "does not fit times that are integers"),
        (GOOD, {"metrics": ["maee"]}, "Did you mean 'mae'"),
        (GOOD, {"metrics": ["AUC"]}, "not a metric of this task"),
        (GOOD, {"time_col": "tme"}, "Did you mean 'time'"),
        (GOOD, {"forecast_col": "y", "actual_col": "y"}, "both the forecast and the actual"),
        (GOOD, {"task": "classification"}, "two classes"),
        (
            GOOD.assign(y=["a", "b", "a"], yhat=0.3),
            {"task": "classification", "positive": "c"},
            "not one of the labels",
        ),
        (GOOD.assign(y=[True, False, True]), {}, "task='classification'"),
        (GOOD.assign(y=["wet", "dry", "wet"]), {}, "task='classification'"),
        (GOOD.assign(yhat=["1", "oops", "3"]), {}, "'oops'"),
        (GOOD.assign(yhat=[1, "oops", 3]), {}, "'oops'"),
        (GOOD, {"level": 0.95}, "level=0.95 is not valid"),
        (
            GOOD[["time", "yhat"]].rename(columns={"time": "t"}),
            {"actuals": GOOD[["y"]]},
            "is known (to be the time|in the forecasts)",
        ),
        (GOOD[["yhat"]], {"actuals": GOOD[["time", "y"]]}, "is known (to be the time|in the forecasts)"),
        (
            GOOD[["y", "yhat"]],
            {"actuals": GOOD[["time", "y"]].rename(columns={"time": "t"})},
            "is known (to be the time|in the forecasts)",
        ),
        (GOOD.assign(origin=pd.Period("2023-12"), time=pd.date_range("2024", periods=3)), {}, "periods unlike"),
        (GOOD.head(0), {}, "no rows"),
        (GOOD.assign(ds=1), {}, "'time' or 'ds' could be the time"),
        (GOOD.drop(columns="y"), {}, "no column of actuals"),
        (GOOD.drop(columns="yhat"), {}, "no column of forecasts"),
        (GOOD.rename(columns={"time": "when"}), {}, "is known (to be the time|in the forecasts)"),
        (pd.concat([GOOD, GOOD[["yhat"]]], axis=1), {}, "named 'yhat'"),
        (GOOD.assign(yhat=[1, -np.inf, 1]), {}, r"1 row has an infinite value in 'yhat', for example \(a, 0, 2\)"),
        (GOOD.assign(series=["a", None, None]), {}, "2 rows have no series id"),
        (GOOD.assign(time=[1, np.nan, 3]), {}, "1 row has no time"),
        (GOOD.assign(time=[1, 2.5, 3]), {}, "'time'"),
        (GOOD.assign(origin=1), {}, "1 row is out-of-sample with a step below 1"),
        (GOOD.assign(origin=pd.Timestamp("2024-01-01")), {}, "one kind of time"),
        (GOOD.drop(columns="origin").assign(step=[1, 1.5, 2]), {}, "whole numbers"),
        (GOOD.assign(sample=["train", "valid", "test"]), {}, "'valid'.*sample_values"),
        (GOOD.assign(origin=[0, 0, 1], time=[1, 2, 2]), {}, "2 rows of the forecasts share .* different actuals"),
        (GOOD, {"actuals": pd.concat([HISTORY, HISTORY.assign(y=2.0)])}, "2 rows of the actuals share"),
        (GOOD, {"actuals": HISTORY.assign(series="b")}, "share no series"),
        (GOOD, {"actuals": HISTORY.head(0)}, "actuals has no rows"),
        (GOOD, {"actuals": HISTORY.drop(columns="time")}, "is known (to be the time|in the forecasts)"),
        (GOOD.drop(columns="series"), {"actuals": HISTORY.assign(series=["a", "b"])}, "has no series column"),
        (GOOD.assign(time=[1, 2, 10**15]), {}, "limit of 1,000,000 steps"),
        (GOOD, {"actuals": HISTORY.assign(time=[-(2**62), 0])}, "limit of 1,000,000,000,000 samples"),
        (GOOD.join(pd.DataFrame(1.0, GOOD.index, [f"0.{q:04}" for q in range(1, 1002)])), {}, "limit of 1,000"),
        (pl.from_pandas(GOOD).lazy(), {}, "collect"),
        ([1, 2, 3], {}, "list cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        score(table, **options)


def test_reports_of_different_seasons_do_not_merge():
    with pytest.raises(InputError, match="season=1 and season=2"):
        Report.merge([score(GOOD), score(GOOD, season=2)])


def test_truncated_bytes_are_not_a_report():
    with pytest.raises(InputError, match="not a whole stored report"):
        Report.from_bytes(score(GOOD).to_bytes()[:-40])


def test_scoring_never_imports_mlflow():
    code = "import sys, pandas, aheadscore; aheadscore.score(pandas.DataFrame({'y': [1], 'yhat': [2]}))"
    code += "; print('mlflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
