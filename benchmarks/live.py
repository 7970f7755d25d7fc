"""Seconds for the live pages to answer: clicks on 3 million rows of 30,000 series, and a fleet of 200 models.

Each click is timed once, on a view that nobody has opened before, from its address to its whole page.
"""

from __future__ import annotations

import gc
import time
from collections.abc import Iterator, Mapping
from datetime import date

import numpy as np
import pandas as pd

from aheadscore.api import score_models
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.ui.address import Address
from aheadscore.ui.app import Answer
from aheadscore.ui.store import store_pages
from aheadscore.ui.table import table_pages
from benchmarks.daily import ENTRY, FIRST, registered
from benchmarks.timing import Line, Timing

SERIES, BRANDS, MODELS = 30_000, 120, 200
CLICKS = {
    "a brand": "is.brand=b7",
    "a week": "from=2024-01-08&to=2024-01-14",
    "a bin": "bin=S%2B1:S%2B5",
    "a series": "is.item=item00042",
    "an origin of a series": "is.item=item00042&origin=2024-01-07",
    "a search": "list=series&q=0004",
}


def table(share: float) -> Iterator[Line]:
    """Ten weekly origins, each ten days ahead."""
    forecasts, actuals = _sales(share, origins=range(0, 70, 7), horizon=10)
    rows = score_models(forecasts, actuals, {"series_col": "item", "by": "brand", "bins": 5}, False, False, True).rows
    answer = table_pages(rows, "Sales")
    _timed(answer, "is.item=item00001")  # as at any start, this compiles the templates and imports SciPy
    yield from _lines(f"{len(rows):,} rows", answer, {"all rows": "", **CLICKS, "explain": "explain=yes"})


def fleet(share: float) -> Iterator[Line]:
    """On SQLite. One of the models is large: it is issued daily for seven days, and has two weeks of runs."""
    with registered(models := max(2, round(MODELS * share)), days=2) as folder:
        forecasts, actuals = _sales(share, origins=range(-7, 14), horizon=7)
        forecasts.to_parquet("sales_forecasts.parquet")
        actuals.to_parquet("sales.parquet")
        large = "{forecasts: sales_forecasts.parquet, actuals: sales.parquet, options: {series_col: item, by: brand}}"
        (folder / "small.yaml").write_text(f'models: {{"*": {ENTRY}}}\nignore: [m0]\nlookback: 0')
        (folder / "large.yaml").write_text(f"models: {{m0: {large}}}")
        job.run(load_config("small.yaml"), FIRST)
        job.run(load_config("large.yaml"), date(2024, 1, 1), date(2024, 1, 14))
        answer, span = store_pages(), "model=m0&from=2024-01-08&to=2024-01-14"
        yield from _lines(f"{models} models", answer, {"the first page": "", "a small model": "model=m1"})
        clicks = {name: f"{span}&{query}" for name, query in CLICKS.items()}
        clicks["a day"] = clicks.pop("a week") + "&from=2024-01-14"
        work = f"a model's two weeks of {14 * 7 * round(SERIES * share):,} rows"
        yield from _lines(work, answer, {"reading them": span, **clicks})


def _lines(work: str, answer: Answer, clicks: Mapping[str, str]) -> Iterator[Line]:
    gc.freeze()  # as the command does
    for name, query in clicks.items():
        seconds, cpu = _timed(answer, query)
        yield Line(f"Live pages, {work}: {name}", Timing(seconds), f"{cpu:.2f} s of CPU")


def _timed(answer: Answer, query: str) -> tuple[float, float]:
    start, cpu = time.perf_counter(), time.process_time()
    response = answer(Address.parse(query), True, None)
    assert response.status_code == 200, query
    return time.perf_counter() - start, time.process_time() - cpu


def _sales(share: float, origins: range, horizon: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The origins are days after 31 December 2023."""
    random, count, history = np.random.default_rng(0), round(SERIES * share), 50
    days = pd.date_range("2023-12-31", periods=history + origins[-1] + horizon + 1) - pd.Timedelta(days=history)
    items, levels = pd.array([f"item{number:05}" for number in range(count)], "str"), random.gamma(2, 5, count)
    item, day = np.indices((count, len(days))).reshape(2, -1)
    actuals = pd.DataFrame({"item": items[item], "time": days[day], "actual": random.poisson(levels[item])})
    grid = np.meshgrid(range(count), np.array(origins) + history, range(1, horizon + 1), indexing="ij")
    item, origin, step = (axis.ravel() for axis in grid)
    brands = pd.array([f"b{number}" for number in range(BRANDS)], "str")[item % BRANDS]
    forecasts = {"item": items[item], "brand": brands, "origin": days[origin], "time": days[origin + step]}
    return pd.DataFrame(forecasts | {"forecast": levels[item] + random.normal(0, 1, len(item))}), actuals
