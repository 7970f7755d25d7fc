"""What a day costs on a real MLflow server, for a model of 30,000 series and 28 steps that is issued daily.

The sources keep everything, with a file of forecasts for each origin. A new day and its repeat are measured when the
record is young, and again after it has been filled up to an older age.
"""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from benchmarks.timing import Line, Timing
from tests.support.fleet import register
from tests.support.proxy import proxy_to
from tests.support.stores import mlflow_server, using_store

FIRST, SERIES, STEPS, HISTORY = date(2024, 1, 1), 30_000, 28, 91
AGES = (10, 70)
CONFIG = f"history: {HISTORY}\nmodels:\n  sales: {{forecasts: forecasts/*.parquet, actuals: actuals/*.parquet}}\n"


class Shop:
    """Writes each day's sales, and the forecasts that were issued at its end."""

    def __init__(self, folder: Path, series: int) -> None:
        self._folder, self._random, self._next = folder, np.random.default_rng(0), -HISTORY - STEPS - 10
        self._ids = pa.array([f"item_{number:05}" for number in range(series)])
        self._rates = self._random.gamma(2, 4, series)
        for name in ("forecasts", "actuals"):
            (folder / name).mkdir()
        (folder / "aheadscore.yaml").write_text(CONFIG)

    def trade_until(self, last: int) -> None:
        for number in range(self._next, last + 1):
            day, count = np.datetime64(FIRST + timedelta(number), "us"), len(self._rates)
            sales = {"series": self._ids, "time": np.full(count, day), "actual": self._random.poisson(self._rates)}
            pq.write_table(pa.table(sales), self._folder / "actuals" / f"{pd.Timestamp(day).date()}.parquet")
            if number >= -STEPS:
                series, steps = np.indices((count, STEPS)).reshape(2, -1)
                forecasts = {
                    "series": self._ids.take(series),
                    "origin": np.full(len(series), day),
                    "time": day + (steps + 1) * np.timedelta64(1, "D"),
                    "forecast": (self._rates[series] * self._random.normal(1, 0.1, len(series))).round(2),
                }
                pq.write_table(pa.table(forecasts), self._folder / "forecasts" / f"{pd.Timestamp(day).date()}.parquet")
        self._next = last + 1


def large_model(share: float) -> Iterator[Line]:
    series = max(10, round(SERIES * share))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        proxy = stack.enter_context(proxy_to(stack.enter_context(mlflow_server(folder / "server")).url))
        register(stack.enter_context(using_store(folder, proxy.url)), "sales", "champion")
        shop, scored = Shop(folder, series), -1
        for age in AGES:
            shop.trade_until(age - 1)
            _job(folder, proxy, scored + 1, age - 1)
            shop.trade_until(scored := age)
            for work in ("a new day", "nothing changed"):
                seconds, cost = _job(folder, proxy, age, age)
                yield Line(f"{series:,} series after {age} days, {work}: {cost}", Timing(seconds))


def _job(folder: Path, proxy: Any, first: int, last: int) -> tuple[float, str]:
    """The seconds that the model takes, and in words its requests and the growth of the store."""
    config, before = load_config(folder / "aheadscore.yaml"), _megabytes(folder / "server" / "artifacts")
    proxy.calls.clear()
    start = time.perf_counter()
    (item,) = job.discover(config)["items"]
    result = job.score_model(config, item, FIRST + timedelta(first), FIRST + timedelta(last))
    seconds, stored = time.perf_counter() - start, _megabytes(folder / "server" / "artifacts") - before
    assert not result["failure"] and result["runs"][-1]["scored"] == result["runs"][-1]["rows"], result
    return seconds, f"{len(proxy.calls) - 1} requests, {stored:.1f} MB more"  # all models share the first request


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
