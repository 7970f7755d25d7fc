"""Figures that others published, on data that they published."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import norm

from aheadscore import InputError, score
from tests.support.tables import out


@pytest.fixture(scope="module")
def m4(reference):
    forecasts, actuals = (pd.read_csv(reference / f"m4_hourly_{name}.csv.gz") for name in ("forecasts", "actuals"))
    training = actuals[actuals["time"] < actuals["series"].map(forecasts.groupby("series")["time"].min())]
    return forecasts, actuals, training.groupby("series")["actual"]


@pytest.mark.parametrize(
    ("model", "smape", "mase"),
    [("Naive", 43.003, 11.608), ("sNaive", 13.912, 1.193), ("Naive2", 18.383, 2.395), ("entry_024", 13.135, 1.149)],
)
def test_m4_hourly_matches_the_organisers(reference, model, smape, mase):
    files = reference / "m4_hourly_forecasts.csv.gz", reference / "m4_hourly_actuals.csv.gz"
    result = out(score(*files, forecast_col=model, season=24))
    assert (result["smape"], result["mase"]) == approx((smape, mase), abs=5e-4)


def test_seasonal_naive_matches_gift_eval(m4):
    forecasts, actuals, training = m4
    spread = np.sqrt(forecasts["series"].map(training.apply(lambda y: (y.diff(24) ** 2).mean())))
    spread *= np.sqrt((forecasts["step"] - 1) // 24 + 1)
    quantiles = {f"sNaive-q-{q}": forecasts["sNaive"] + norm.ppf(q / 100) * spread for q in range(10, 100, 10)}
    result = out(score(forecasts.assign(**quantiles), actuals, forecast_col="sNaive", season=24))
    assert [result[name] for name in ("mae", "rmse", "mape")] == approx([353.856, 1901.146, 15.612], abs=5e-4)
    assert result["wape"] == approx(4.8309, abs=5e-5)
    assert result["wql"] == approx(0.0375726, abs=5e-8)
    assert result["skill"] == approx(0, abs=1e-12)


def test_naive_interval_matches_m4(m4):
    forecasts, actuals, training = m4
    spread = np.sqrt(forecasts["series"].map(training.apply(lambda y: (y.diff() ** 2).mean())) * forecasts["step"])
    bounds = {
        "Naive-lo-95": forecasts["Naive"] - norm.ppf(0.975) * spread,
        "Naive-hi-95": forecasts["Naive"] + norm.ppf(0.975) * spread,
    }
    assert out(score(forecasts.assign(**bounds), actuals, forecast_col="Naive", season=24))["msis95"] == approx(
        71.245, abs=5e-4
    )


@pytest.mark.parametrize(
    ("model", "mae", "crossed"), [("AutoNHITS", 0.745814, 767), ("AutoTFT", 0.782743, 787), ("AutoDeepAR", 0.862667, 0)]
)
def test_a_saved_neuralforecast_backtest(reference, model, mae, crossed):
    report = score(reference / "nixtla_cross_validation.csv", forecast_col=model)
    counts = report.counts["outOfSample"]
    assert out(report)["mae"] == approx(mae, abs=5e-7)
    assert (counts["rows"], counts["zeroActual"], counts["crossedQuantiles"]) == (840, 541, crossed)


def test_several_models_side_by_side_are_listed(reference):
    with pytest.raises(InputError, match="'AutoNHITS', 'AutoTFT' or 'AutoDeepAR' could be"):
        score(reference / "nixtla_cross_validation.csv")


def test_every_step_matches_prophets_own_table(reference):
    report = score(reference / "prophet_cross_validation.csv", reference / "prophet_history.csv")
    theirs = pd.read_csv(reference / "prophet_metrics_by_horizon.csv")
    steps = report.to_dict()["samplesAhead"]
    ours = pd.DataFrame([entry["outOfSample"] for entry in steps])
    assert [int(entry["name"]) for entry in steps] == list(pd.to_timedelta(theirs["horizon"]) // pd.Timedelta("1h"))
    for own, other, factor in (
        ("mae", "mae", 1),
        ("rmse", "rmse", 1),
        ("mape", "mape", 100),
        ("smape", "smape", 100),
        ("coverage80", "coverage", 1),
    ):
        assert list(ours[own]) == approx(list(factor * theirs[other]))


@pytest.mark.parametrize(("day", "samples"), [("2012-04-01", 50), ("2012-10-07", 46), ("2012-06-01", 48)])
def test_melbourne_days_have_their_real_length(reference, day, samples):
    demand = pd.read_csv(reference / "vic_electricity.csv.gz", parse_dates=["Time"]).rename(columns={"Demand": "y"})
    origin = pd.Timestamp(day, tz="Australia/Melbourne") - pd.Timedelta("12h")
    forecasts = demand.loc[demand["Time"] > origin, ["Time"]].head(150).assign(origin=origin, forecast=4000.0)
    report = score(forecasts, demand[["Time", "y"]], timezone="Australia/Melbourne", bins="calendar")
    assert report.sums("bin", "outOfSample")["rows"]["D+1"] == samples
    assert (report.settings["freq"], report.settings["season"]) == ("30min", 48)
