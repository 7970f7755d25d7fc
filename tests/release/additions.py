"""The frozen sample of what 0.2 added to format 1: segments, levels, leaderboards, episodes and the job's other runs.

    python -m tests.release.additions FOLDER

Its tables are those of sample.py, and like that sample it is never made again.
"""

import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd

import aheadscore
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from tests.release.sample import FIRST, LAST, deploy, freeze, save_input, tables

OPTIONS = {"season": 4, "by": "shift", "weight_col": "price", "hierarchy": ["total"]}
CONFIG = """\
timezone: Europe/Berlin
mlflow_url: http://127.0.0.1:5000
fleet_experiment: fleet
lookback: 1
registry: true
models:
  load:
    forecasts: forecasts.csv
    actuals: actuals.csv
    options: {season: 4, by: shift, weight_col: price, hierarchy: [total]}
    alerts:
      remind: 3
      disable: [bias, frozen, lost]
      limits: [{metric: mae, segment: {shift: late}, max: 2}]
  "demand-*":
    backtest: {horizon: 48, stride: 24, known: [price]}
    actuals: demand.parquet
    registry: false
    options: {aggregate: sum, freq: h, absent: zero, where: {region: [north, south]}}
"""


def fill(client, folder):
    """Steps 1 and 2 are the early shift, at a price of 1. Steps 3 and 4 are the late one, at 3."""
    actuals, later, step = tables()
    later = later.assign(shift=np.where(step > 2, "late", "early"), price=np.where(step > 2, 3, 1))
    save_input(folder, actuals, later, step, CONFIG)

    models = later.assign(high=later["actual"] + step, close=later["actual"] + step / 2)
    bounded = models.assign(low=models["high"] - 2.5, top=models["high"] + 2.5)
    quantiles = {"forecast_col": "high", "quantile_cols": {0.1: "low", 0.9: "top"}}
    rain = pd.DataFrame({"actual": [1, 0, 1, 0], "forecast": [0.9, 0.2, 0.6, 0.7], "coast": list("eeww")})
    results = {
        "backtest": aheadscore.score(bounded, actuals, **quantiles, **OPTIONS),
        "classifier": aheadscore.score(rain, task="classification", by="coast"),
        "leaderboard": aheadscore.rank(models, actuals, forecast_col=["high", "close"], season=4),
        "comparison": aheadscore.compare(
            models.rename(columns={"high": "old", "close": "new"}),
            None,
            actuals,
            champion_col="old",
            challenger_col="new",
        ),
    }
    ids = {}
    for name, result in results.items():
        with mlflow.start_run(run_name=name):
            ids[name] = aheadscore.log(result)
    deploy(client, ids["backtest"])
    summary = job.run(load_config(folder / "aheadscore.yaml"), FIRST, LAST)
    assert not summary["failures"], summary["failures"]


if __name__ == "__main__":
    freeze(Path(sys.argv[1]).resolve(), fill)
