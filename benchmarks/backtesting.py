"""What a backtest costs beside the model's own time."""

from __future__ import annotations

import time
import timeit
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import aheadscore
from benchmarks.timing import Line, Timing

DAYS, HORIZON, ORIGINS, STRIDE = 1_095, 14, 100, 7


def backtest(share: float) -> Iterator[Line]:
    """Three years of daily sales. The model returns ids and times, which have to be joined."""
    count = max(1, round(1_000 * share))
    ids, days = pd.Index([f"item {number}" for number in range(count)]), pd.date_range("2021-01-01", periods=DAYS)
    sales = np.random.default_rng(0).gamma(2, size=count * DAYS)
    history = pd.DataFrame({"unique_id": ids.repeat(DAYS), "ds": np.tile(days, count), "y": sales})
    in_model: list[float] = []

    def last_value(past: pd.DataFrame, horizon: int) -> pd.DataFrame:
        start = time.perf_counter()
        future = pd.date_range(past["ds"].iloc[-1], periods=horizon + 1)[1:]
        last = past["y"].to_numpy().reshape(count, -1)[:, -1]
        output = {"unique_id": ids.repeat(horizon), "ds": np.tile(future, count), "yhat": last.repeat(horizon)}
        frame = pd.DataFrame(output)
        in_model.append(time.perf_counter() - start)
        return frame

    def overhead() -> float:
        in_model.clear()
        start = time.perf_counter()
        table = aheadscore.backtest(last_value, history, HORIZON, ORIGINS, STRIDE)
        seconds = time.perf_counter() - start - sum(in_model)
        if table["yhat"].count() != count * ORIGINS * HORIZON:
            raise AssertionError("The backtest lost forecasts.")
        return seconds

    seconds = min(overhead() for _ in range(3))
    work = f"`backtest`, less the model's time: {count:,} series of {DAYS:,} days, {ORIGINS} origins, {HORIZON} steps"
    yield Line(work, Timing(seconds))
    yield from _beside_a_bare_loop(history[: min(count, 100) * DAYS])


def _beside_a_bare_loop(history: pd.DataFrame) -> Iterator[Line]:
    """A ridge regression on three lags, fitted again at each of 20 origins."""
    lags, origins = {"lag_1": 1, "lag_7": 7, "lag_14": 14}, 20

    def bare() -> None:
        for origin in history["ds"].unique()[-1 - HORIZON :: -STRIDE][:origins]:
            past = history[history["ds"] <= origin]
            sales = past.groupby("unique_id")["y"]
            rows = pd.DataFrame({name: sales.shift(lag) for name, lag in lags.items()}).dropna()
            model = Ridge().fit(rows, past["y"][rows.index])
            values = list(sales.tail(14).to_numpy().reshape(-1, 14).T)
            for _ in range(HORIZON):
                values.append(model.predict(pd.DataFrame({name: values[-lag] for name, lag in lags.items()})))

    def ours() -> None:
        aheadscore.backtest(Ridge(), history, HORIZON, origins, STRIDE, lags=lags)

    for name, run in (("`backtest`", ours), ("A bare loop", bare)):
        work = f"{name}: ridge on 3 lags, {len(history) // DAYS:,} series, {origins} fits (CPU time)"
        yield Line(work, Timing(min(timeit.repeat(run, timer=time.process_time, number=1, repeat=3))))
