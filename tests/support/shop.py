"""A seeded chain of stores, with a backtest of three models."""

import numpy as np
import pandas as pd

IDS = ["store", "item"]
MODELS = ["gbm", "ets", "naive"]
HISTORY, HORIZON = 30, 4


def shop(seed, stores=3, items=4, origins=5):
    """The backtest, with a promotion flag for each row, and the sales, with each item's brand and each day's price."""
    rng = np.random.default_rng(seed)
    days = pd.date_range("2024-01-01", periods=HISTORY + origins * HORIZON)
    index = pd.MultiIndex.from_product([[f"s{n}" for n in range(stores)], range(items), days], names=[*IDS, "time"])
    sales = index.to_frame(index=False)
    sales["actual"] = rng.poisson(2 + 3 * sales["item"]).astype(float)
    sales["brand"] = np.array(["acme", "bolt"])[sales["item"] % 2]
    sales["price"] = rng.integers(1, 4, len(sales)).astype(float)
    backtest = sales[sales["time"] >= days[HISTORY]].reset_index(drop=True)
    ahead = (backtest["time"] - days[HISTORY]).dt.days % HORIZON + 1
    backtest["origin"] = backtest["time"] - pd.to_timedelta(ahead, "D")
    backtest["promo"] = rng.random(len(backtest)) < 0.3
    for model, noise in zip(MODELS, (1, 1.1, 4), strict=True):
        backtest[model] = backtest["actual"] + rng.normal(0, noise, len(backtest))
    return backtest.drop(columns=["actual", "brand", "price"]), sales


def joined(backtest, sales):
    rows = backtest.merge(sales)
    return rows.assign(step=(rows["time"] - rows["origin"]).dt.days)
