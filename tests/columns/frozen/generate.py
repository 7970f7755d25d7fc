"""Freeze what statsforecast and sktime really produce for seeded data, and their own scores of it.

Run it in an environment of its own, with statsforecast, sktime, statsmodels and pyarrow installed.
"""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from sktime.forecasting.theta import ThetaForecaster
from sktime.performance_metrics import forecasting as sktime_metrics
from sktime.performance_metrics.forecasting.probabilistic import EmpiricalCoverage, PinballLoss
from statsforecast import StatsForecast
from statsforecast.models import AutoETS, SeasonalNaive
from utilsforecast import losses

HERE = Path(__file__).parent
rng = np.random.default_rng(7)


def seasonal(length, season):
    return 50 + rng.normal(size=length).cumsum() + 8 * np.sin(np.arange(length) * 2 * np.pi / season)


def from_statsforecast():
    days = pd.date_range("2024-01-01", periods=70)
    history = pd.concat(
        [pd.DataFrame({"unique_id": n, "ds": days, "y": seasonal(70, 7)}) for n in "abc"], ignore_index=True
    )
    models = StatsForecast([AutoETS(season_length=7), SeasonalNaive(7)], freq="D")
    backtest = models.cross_validation(7, history, n_windows=3, step_size=4, level=[80], fitted=True)
    fitted = models.cross_validation_fitted_values()
    for name, table in {"history": history, "backtest": backtest, "fitted": fitted}.items():
        table.to_parquet(HERE / f"statsforecast_{name}.parquet", compression="zstd")
    scores = {}
    for model in ("AutoETS", "SeasonalNaive"):
        bounds = [f"{model}-lo-80", f"{model}-hi-80"]
        by_window = {
            "mae": losses.mae(backtest, [model]),
            "mse": losses.mse(backtest, [model]),
            "mape": losses.mape(backtest, [model]),
            "smape": losses.smape(backtest, [model]),
            "bias": losses.bias(backtest, [model]),
            "mase": losses.mase(backtest, [model], 7, history),
            "msse": losses.msse(backtest, [model], 7, history),
            "coverage": losses.coverage(backtest, [model], 80),
            "mqloss": losses.mqloss(backtest, {model: bounds}, np.array([0.1, 0.9])),
        }
        scores[model] = {name: float(table[model].mean()) for name, table in by_window.items()}
    scores["fitted_mae"] = float(np.abs(fitted["AutoETS"] - fitted["y"]).mean())
    return scores


def from_sktime():
    months = pd.period_range("2018-01", periods=60, freq="M")
    index = pd.MultiIndex.from_product([["north", "south"], ["bikes", "cars"], months])
    panel = pd.DataFrame({"sales": np.concatenate([seasonal(60, 12) for _ in range(4)])}, index)
    scores = {}
    for name, actuals in {"panel": panel, "single": panel.loc[("north", "bikes")]}.items():
        early = actuals.index.get_level_values(-1) < months[48]
        train, test = actuals[early], actuals[~early]
        model = ThetaForecaster(sp=12).fit(train, fh=range(1, 13))
        point, quantiles, interval = (
            model.predict(),
            model.predict_quantiles(alpha=[0.1, 0.5, 0.9]),
            model.predict_interval(coverage=0.8),
        )
        for kind, table in {"actuals": actuals, "point": point, "quantiles": quantiles, "interval": interval}.items():
            (HERE / f"sktime_{name}_{kind}.json").write_text(json.dumps(plain(table)))
        scores[name] = {
            "mae": sktime_metrics.MeanAbsoluteError()(test, point),
            "mape": sktime_metrics.MeanAbsolutePercentageError()(test, point),
            "smape": sktime_metrics.MeanAbsolutePercentageError(symmetric=True)(test, point),
            "mase": sktime_metrics.MeanAbsoluteScaledError(sp=12)(test, point, y_train=train),
            "pinball": PinballLoss()(test, quantiles),
            "coverage": EmpiricalCoverage()(test, interval),
        }
    return scores


def plain(table):
    """A frame as JSON that keeps its index levels and its column tuples."""
    rows = table.index.to_frame().astype(str).to_numpy().tolist()
    return {
        "index": rows,
        "names": table.index.names,
        "columns": list(table.columns),
        "data": table.to_numpy().tolist(),
    }


if __name__ == "__main__":
    versions = {name: version(name) for name in ("statsforecast", "utilsforecast", "sktime")}
    scores = {"versions": versions, "statsforecast": from_statsforecast(), "sktime": from_sktime()}
    (HERE / "scores.json").write_text(json.dumps(scores, indent=1, default=float) + "\n")
