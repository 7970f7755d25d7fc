"""The library's calls on tables in memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

import aheadscore
from benchmarks import peers
from benchmarks.queries import ENGINES, polars_difference, polars_query
from benchmarks.timing import Line, Timing, against, timed
from benchmarks.workloads import ENERGY, RETAIL, SHAPES, Workload

FOUR = ["mae", "mape", "rmse", "mase"]
MAIN = {"energy": ENERGY, "retail": RETAIL}


def ours(*tables: Any, **options: Any) -> Timing:
    return timed(lambda: aheadscore.score(*tables, **options).to_dict()["all"]["outOfSample"])


def queries(tables: list[pl.DataFrame], shape: Workload, duckdb: bool = False) -> dict[str, Timing]:
    work = {f"Polars {how}": partial(polars_query, *tables, shape, how) for how in ENGINES}
    if duckdb:
        work["DuckDB"] = partial(peers.duckdb_query, *tables, shape)
    return {name: timed(query) for name, query in work.items()}


def grouped(name: str, share: float) -> Iterator[Line]:
    shape = MAIN[name].shrunk(share)
    tables = shape.tables()
    polars = [pl.from_pandas(table) for table in tables]
    found = {"pandas": ours(*tables, metrics=FOUR), "Polars": ours(*polars, metrics=FOUR)}
    theirs = queries(polars, shape, duckdb=True)
    for kind, timing in found.items():
        yield against(f"{name}, four metrics, {kind} frames", timing, theirs)


def shuffled(name: str, share: float) -> Iterator[Line]:
    shape = replace(MAIN[name].shrunk(share), order="shuffled")
    tables = [pl.from_pandas(table) for table in shape.tables()]
    yield against(f"{name}, four metrics, shuffled", ours(*tables, metrics=FOUR), queries(tables, shape, duckdb=True))


def full(name: str, share: float) -> Iterator[Line]:
    shape = MAIN[name].shrunk(share)
    tables = [pl.from_pandas(table) for table in shape.tables()]
    timing = ours(*tables)
    yield against(
        f"{name}, full report", timing, {"utilsforecast": timed(partial(peers.utilsforecast, *tables, shape))}
    )
    report = aheadscore.score(*tables)
    page = timed(lambda: len(aheadscore.to_html(report).encode()))
    yield Line(f"{name}, the page ({page.answer / 1000:,.0f} kB)", page)


def other_shape(name: str, share: float) -> Iterator[Line]:
    shape = SHAPES[name].shrunk(share)
    tables = [pl.from_pandas(table) for table in shape.tables()]
    metrics = [*FOUR, "pinball"] if shape.quantiles else FOUR
    yield against(name, ours(*tables, metrics=metrics, series_col=shape.ids), queries(tables, shape))


def classification(share: float) -> Iterator[Line]:
    shape = ENERGY.shrunk(share)
    table = shape.classified()
    timing = ours(table, task="classification", metrics=["accuracy", "AUC", "confusionMatrix"])
    theirs = {"scikit-learn per group": timed(partial(peers.scikit_learn, table, shape))}
    yield against("energy as a classifier, three metrics", timing, theirs)
    yield against("energy as a classifier, full report", ours(table, task="classification"), theirs)


def comparison(share: float) -> Iterator[Line]:
    champion = pl.from_pandas(ENERGY.shrunk(share).tables()[0])
    challenger = champion.with_columns(yhat=0.1 * pl.col("y") + 0.9 * pl.col("yhat"))
    timing = timed(lambda: {"difference": aheadscore.compare(champion, challenger).difference})
    theirs = {"Polars join, no test": timed(partial(polars_difference, champion, challenger))}
    yield against("energy, `compare` of two tables", timing, theirs)
