"""The other alternatives: a hand-written DuckDB query, utilsforecast, scoringrules and scikit-learn."""

from __future__ import annotations

from functools import partial
from importlib.util import find_spec

import duckdb
import numpy as np
import pandas as pd
import polars as pl
from sklearn import metrics as sk
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

from benchmarks.queries import MICROSECONDS, Answer, roll_up
from benchmarks.workloads import Workload


def duckdb_query(forecasts: pl.DataFrame, actuals: pl.DataFrame, shape: Workload) -> Answer:
    """For one id column, no gaps and a fixed frequency."""
    query = f"""
        with gaps as (
            select unique_id, ds, abs(y - lag(y, {shape.season}) over (partition by unique_id order by ds)) gap from a
        ), scales as (
            select unique_id, ds cutoff, nullif(avg(gap) over (partition by unique_id order by ds), 0) scale from gaps
        ), errors as (
            select (epoch_us(ds) - epoch_us(cutoff)) // {int(MICROSECONDS[shape.freq])} step, abs(yhat - y) e,
                   e / nullif(abs(y), 0) r, e / scale s
            from f left join scales using (unique_id, cutoff)
        )
        select step, count(*) n, sum(e) "absolute", sum(e * e) squared, sum(r) "relative", count(r) n_relative,
               sum(s) scaled, count(s) n_scaled
        from errors group by step"""
    with duckdb.connect() as database:
        database.register("f", forecasts.to_arrow(compat_level=pl.CompatLevel.newest()))
        database.register("a", actuals.to_arrow(compat_level=pl.CompatLevel.newest()))
        return roll_up(database.sql(query).pl(), shape)


def utilsforecast_models(forecasts: pl.DataFrame, actuals: pl.DataFrame, shape: Workload, models: list[str]) -> Answer:
    """By series and cutoff; it has no result by step. Its means equal pooled ones where windows are of one size."""
    metrics = [losses.mae, losses.mape, losses.rmse, partial(losses.mase, seasonality=shape.season)]
    found = evaluate(forecasts, metrics, train_df=actuals, models=models)
    means = {name: found.filter(pl.col("metric") == name).select(models).mean() for name in ("mae", "mase")}
    return {f"{model} {name}": values[model].item() for name, values in means.items() for model in models}


def utilsforecast(forecasts: pl.DataFrame, actuals: pl.DataFrame, shape: Workload) -> Answer:
    found = utilsforecast_models(forecasts, actuals, shape, ["yhat"])
    return {name.removeprefix("yhat "): value for name, value in found.items()}


def backends() -> list[str]:
    """scoringrules is far quicker with Numba, which the project does not install."""
    return ["numba" if find_spec("numba") else "numpy"]


def scoring_rules(actual: np.ndarray, draws: np.ndarray, backend: str) -> Answer:
    """By the "qd" estimator, which sorts, and equals the mean over all ordered pairs."""
    import scoringrules

    return {"crps": float(scoringrules.crps_ensemble(actual, draws, estimator="qd", backend=backend).mean())}


def scikit_learn(table: pd.DataFrame, shape: Workload) -> Answer:
    def measure(rows: pd.DataFrame) -> Answer:
        predicted = rows["yhat"] >= 0.5
        sk.confusion_matrix(rows["y"], predicted)
        return {"accuracy": sk.accuracy_score(rows["y"], predicted), "AUC": sk.roc_auc_score(rows["y"], rows["yhat"])}

    step = (table["ds"] - table["cutoff"]) // pd.Timedelta(1, shape.freq)
    for key in (step, (step - 1) // shape.bin):
        for _, rows in table[["y", "yhat"]].groupby(key):
            measure(rows)
    return measure(table)
