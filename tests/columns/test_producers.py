"""Known producers' output is scored with no options. frozen/generate_producers.py says where each table comes from."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from aheadscore import InputError, rank, score
from tests.support.tables import names, out

FROZEN = Path(__file__).parent / "frozen" / "producers"


def theirs(producer):
    return json.loads((FROZEN / f"{producer}.json").read_text())


@pytest.fixture(params=["frame", "parquet", "csv"])
def frozen(request, tmp_path):
    """A frozen frame as the library returned it, or as its user saved it."""

    def load(name):
        frame = pd.read_parquet(FROZEN / f"{name}.parquet")
        if request.param == "csv":
            frame.to_csv(tmp_path / f"{name}.csv")
        return {"frame": frame, "parquet": FROZEN / f"{name}.parquet", "csv": tmp_path / f"{name}.csv"}[request.param]

    return load


def agrees(report, producer, *metrics):
    return {name: out(report)[name] for name in metrics} == approx({name: theirs(producer)[name] for name in metrics})


def test_darts(frozen):
    assert agrees(score(frozen("darts_point"), frozen("darts_actuals")), "darts", "mae", "mase")
    assert agrees(score(frozen("darts_quantiles"), frozen("darts_actuals")), "darts", "pinball")


def test_skforecast(frozen):
    wide = pd.read_parquet(FROZEN / "skforecast_actuals.parquet")
    backtest = score(frozen("skforecast_backtest"), wide["a"])
    assert (agrees(backtest, "skforecast", "mae"), names(backtest)) == (True, list("1234"))
    assert agrees(score(frozen("skforecast_backtest"), wide["a"], level=80), "skforecast", "coverage80")
    assert agrees(score(frozen("skforecast_quantiles"), wide["a"]), "skforecast", "pinball")
    many = score(frozen("skforecast_multiseries"), wide.melt(ignore_index=False))
    assert (out(many)["mae"], len(many.by_series())) == (approx(theirs("skforecast")["multiseries_mae"]), 2)


def test_chronos(frozen):
    report = score(frozen("chronos_forecasts"), frozen("chronos_actuals"))
    assert (agrees(report, "chronos", "mae", "pinball"), names(report)) == (True, list("12345"))


def test_neuralforecast(frozen):
    report = score(frozen("neuralforecast_forecasts"), frozen("neuralforecast_actuals"))
    assert agrees(report, "neuralforecast", "mae", "pinball")


def test_neuralprophet(frozen):
    report = score(frozen("neuralprophet_forecasts"))
    assert report.by("step")["mae"].tolist() == approx(theirs("neuralprophet")["mae_by_step"])
    assert agrees(report, "neuralprophet", "coverage80")
    assert (report.counts["outOfSample"]["missingForecast"], len(report.by_series())) == (0, 2)


def test_neuralprophet_with_one_column_says_nothing_of_steps():
    report = score(pd.DataFrame({"ds": pd.date_range("2024", periods=2), "y": 1, "yhat1": 3, "trend": 9}))
    assert (out(report)["mae"], names(report)) == (2, [])


@pytest.mark.parametrize("space", [".", " "])
def test_rs_forecast(tmp_path, space):
    header, rows = (FROZEN / "forecast_forecasts.csv").read_text().split("\n", 1)
    (path := tmp_path / "forecast.csv").write_text(f"{header.replace('.', space)}\n{rows}")
    report = score(path, FROZEN / "forecast_actuals.csv")
    assert agrees(report, "forecast", "mae", "mase", "coverage80", "coverage95")
    assert names(report) == list("123456")


@pytest.mark.parametrize("options", [{}, {"actual_col": "y"}])
def test_fable(options):
    tables = FROZEN / "fable_forecasts.csv", FROZEN / "fable_actuals.csv"
    board = rank(*tables, **options)
    for metric in ("mae", "mase"):
        assert {model: board[model][metric] for model in board.models} == approx(theirs("fable")[metric])
    with pytest.raises(InputError, match="no column of actuals"):
        score(tables[0], forecast_col="ets")


def test_fable_by_year():
    forecasts = pd.DataFrame({".model": "ETS(Pop)", "Year": [2021, 2022], "Pop": "N(9, 1)", ".mean": [9.0, 9.0]})
    actuals = pd.DataFrame({"Year": range(2019, 2023), "GDP": 0.0, "Pop": [5.0, 6, 7, 8]})
    assert out(score(forecasts, actuals))["mase"] == 1.5


DAYS = pd.to_datetime(["2024-01-03", "2024-01-04"] * 2)
SHOPS, POINT, LOW, HIGH = list("aabb"), [11.0, 12, 23, 24], [9.0, 11, 19, 19], [13.0, 14, 25, 25]
SOLD = pd.DataFrame({"shop": SHOPS, "day": DAYS, "sold": [10.0, 10, 20, 20]})


def test_snowflake():
    table = pd.DataFrame({"SERIES": SHOPS, "TS": DAYS, "FORECAST": POINT, "LOWER_BOUND": LOW, "UPPER_BOUND": HIGH})
    found = out(score(table, SOLD))
    assert (found["mae"], found["coverage95"]) == (2.5, 0.75)
    assert out(score(table[:2].assign(SERIES=None), SOLD[:2].drop(columns="shop")))["coverage95"] == 0.5


def test_bigquery():
    bounds = {"lower_bound": LOW, "upper_bound": HIGH}
    table = pd.DataFrame(
        {"shop": SHOPS, "forecast_timestamp": DAYS, "forecast_value": POINT, "standard_error": 1.0}
        | {"confidence_level": 0.8}
        | {f"{kind}_interval_{side}": bound for kind in ("prediction", "confidence") for side, bound in bounds.items()}
    )
    found = out(score(table, SOLD))
    assert (found["mae"], found["coverage80"]) == (2.5, 0.75)
    with pytest.raises(InputError, match=r"(?s)different shares.*where=\{'confidence_level': 0.9\}"):
        score(table.assign(confidence_level=[0.8, 0.8, 0.9, 0.9]), SOLD)


def test_databricks():
    table = pd.DataFrame({"day": DAYS, "shop": SHOPS, "sold_forecast": POINT, "sold_upper": HIGH, "sold_lower": LOW})
    both, actuals = table.assign(paid_forecast=1.0, paid_upper=2.0, paid_lower=0.0), SOLD.assign(paid=1.5)
    found = out(score(table, actuals))
    assert (found["mae"], found["coverage95"]) == (2.5, 0.75)
    assert score(actuals.merge(table), actuals).settings["columns"]["series"] == ["shop"]
    with pytest.raises(InputError, match="'sold_forecast' or 'paid_forecast'"):
        rank(both, actuals)
    found = out(score(both, actuals, forecast_col="paid_forecast"))
    assert (found["mae"], found["width95"]) == (0.5, 2)


def test_a_forecast_hub():
    rows = [
        (model, "06", "2024-01-06", end, "wk inc flu hosp", "quantile", probability, value + shift)
        for model, shift in (("near", 0), ("far", 100))
        for end in ("2024-01-13", "2024-01-20")
        for probability, value in ((0.1, 8), (0.5, 11), (0.9, 14))
    ]
    header = "model_id location reference_date target_end_date target output_type output_type_id value"
    actuals = pd.DataFrame({"date": ["2024-01-13", "2024-01-20"], "location": "06", "observation": [10, 16]})
    board = rank(pd.DataFrame(rows, columns=header.split()), actuals)
    assert (board.models, board["near"]["mae"], board["near"]["pinball"]) == (["near", "far"], 3, approx(31 / 30))
