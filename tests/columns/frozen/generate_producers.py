"""Freeze what more forecasting libraries really produce for seeded data, and the scores that it should get.

    python generate_producers.py darts skforecast chronos neuralforecast
    python generate_producers.py neuralprophet        # needs an environment of its own, with NumPy 1
    Rscript generate_producers.R                      # R's forecast and fable

Each writes its frames to `producers/` as Parquet and its expected scores to `producers/NAME.json`. The scores are the
library's own where it has a function for them, and plain arithmetic otherwise.

Snowflake, BigQuery and Databricks run only in their makers' clouds, so nothing of theirs is frozen. Their tables in
test_producers.py are written from their documentation, as is the forecast hub's.
"""

import json
import sys
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).resolve().parent / "producers"
DAYS = pd.date_range("2024-01-01", periods=60, name="date")


def seasonal(seed):
    noise = np.random.default_rng(seed).normal(size=len(DAYS)).cumsum()
    return (50 + noise + 8 * np.sin(np.arange(len(DAYS)) * 2 * np.pi / 7)).round(2)


def long_table(series, time, value):
    frames = [pd.DataFrame({series: name, time: DAYS, value: seasonal(seed)}) for seed, name in enumerate("ab")]
    return pd.concat(frames, ignore_index=True)


def pinball(actual, quantiles):
    return np.mean([np.maximum(q * (actual - f), (q - 1) * (actual - f)) for q, f in quantiles.items()])


def darts():
    from darts import TimeSeries, metrics
    from darts.models import LinearRegressionModel

    sales = TimeSeries.from_series(pd.Series(seasonal(0), DAYS, name="sales"))
    train, levels = sales[:-7], [0.1, 0.5, 0.9]
    point = LinearRegressionModel(lags=7).fit(train).predict(7)
    model = LinearRegressionModel(7, output_chunk_length=7, likelihood="quantile", quantiles=levels, random_state=0)
    quantiles = model.fit(train).predict(7, predict_likelihood_parameters=True)
    frames = {"actuals": sales, "point": point, "quantiles": quantiles}
    scores = {
        "mae": metrics.mae(sales, point),
        "mase": metrics.mase(sales, point, train, m=7),
        "pinball": np.mean(metrics.mql(sales, quantiles, q=levels)) / 2,  # Darts doubles the loss
    }
    return "darts", {name: series.to_dataframe() for name, series in frames.items()}, scores


def skforecast():
    from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster, backtesting_forecaster_multiseries
    from skforecast.recursive import ForecasterRecursive, ForecasterRecursiveMultiSeries
    from sklearn.linear_model import Ridge

    wide = pd.DataFrame({"a": seasonal(0), "b": seasonal(1)}, DAYS)
    shared = {"cv": TimeSeriesFold(steps=4, initial_train_size=48), "metric": "mean_absolute_error", "n_jobs": 1}
    single = ForecasterRecursive(Ridge(), lags=7)
    own, backtest = backtesting_forecaster(single, wide["a"], **shared, interval=[0.1, 0.9], n_boot=50)
    many = ForecasterRecursiveMultiSeries(Ridge(), lags=7)
    by_level, multiseries = backtesting_forecaster_multiseries(many, wide, **shared)
    single.fit(wide["a"][:-4], store_in_sample_residuals=True)
    quantiles = single.predict_quantiles(4, quantiles=[0.05, 0.5, 0.95], n_boot=50)
    actual = wide["a"][backtest.index]
    scores = {
        "mae": own.iloc[0, 0],
        "coverage80": actual.between(backtest["lower_bound"], backtest["upper_bound"]).mean(),
        "multiseries_mae": by_level.set_index("levels").loc["pooling"].iloc[0],
        "pinball": pinball(wide["a"][-4:], dict(zip([0.05, 0.5, 0.95], quantiles.to_numpy().T, strict=True))),
    }
    frames = {"actuals": wide, "backtest": backtest, "multiseries": multiseries, "quantiles": quantiles}
    return "skforecast", frames, scores


def chronos():
    from chronos import BaseChronosPipeline

    actuals = long_table("id", "timestamp", "target")
    early = actuals["timestamp"] < DAYS[-5]
    pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-tiny")
    forecasts = pipeline.predict_df(
        actuals[early], id_column="id", prediction_length=5, quantile_levels=[0.1, 0.5, 0.9]
    )
    actual = actuals["target"][~early].to_numpy()
    scores = {
        "mae": np.abs(forecasts["predictions"] - actual).mean(),
        "pinball": pinball(actual, {q: forecasts[str(q)] for q in (0.1, 0.5, 0.9)}),
    }
    return "chronos-forecasting", {"actuals": actuals, "forecasts": forecasts}, scores


def neuralforecast():
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import IQLoss
    from neuralforecast.models import MLP

    actuals = long_table("unique_id", "ds", "y")
    quiet = {"enable_progress_bar": False, "logger": False, "enable_checkpointing": False}
    model = MLP(h=3, input_size=7, loss=IQLoss(), hidden_size=8, max_steps=20, scaler_type="standard", **quiet)
    early = actuals["ds"] < DAYS[-3]
    models = NeuralForecast([model], freq="D")
    models.fit(actuals[early])
    forecasts, actual = models.predict(quantiles=[0.1, 0.5, 0.9]), actuals["y"][~early].to_numpy()
    scores = {
        "mae": np.abs(forecasts["MLP_ql0.5"] - actual).mean(),
        "pinball": pinball(actual, {q: forecasts[f"MLP_ql{q}"] for q in (0.1, 0.5, 0.9)}),
    }
    return "neuralforecast", {"actuals": actuals, "forecasts": forecasts}, scores


def neuralprophet():
    from neuralprophet import NeuralProphet, set_random_seed

    set_random_seed(0)
    actuals = long_table("ID", "ds", "y")
    model = NeuralProphet(n_lags=7, n_forecasts=3, quantiles=[0.1, 0.9], epochs=5, learning_rate=0.1)
    model.fit(actuals[actuals["ds"] < DAYS[40]], freq="D", minimal=True)
    forecasts = model.predict(actuals[actuals["ds"] >= DAYS[33]])
    held = [
        forecasts["y"].between(forecasts[f"yhat{h} 10.0%"], forecasts[f"yhat{h} 90.0%"])[forecasts[f"yhat{h}"].notna()]
        for h in (1, 2, 3)
    ]
    scores = {
        "mae_by_step": [np.abs(forecasts[f"yhat{h}"] - forecasts["y"]).mean() for h in (1, 2, 3)],
        "coverage80": pd.concat(held).mean(),
    }
    return "neuralprophet", {"forecasts": forecasts}, scores


if __name__ == "__main__":
    for producer in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):  # for the libraries' logs
            package, frames, scores = globals()[producer]()
        for name, frame in frames.items():
            frame.to_parquet(FOLDER / f"{producer}_{name}.parquet", compression="zstd")
        document = json.dumps({"version": version(package), **scores}, indent=1, default=float)
        (FOLDER / f"{producer}.json").write_text(document + "\n")
