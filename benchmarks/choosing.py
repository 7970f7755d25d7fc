"""Choosing among models: the leaderboard, segments with weights, a hierarchy, and draws."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import aheadscore
from benchmarks import peers
from benchmarks.library import FOUR
from benchmarks.queries import ENGINES, polars_models, polars_segments, polars_wrmsse
from benchmarks.timing import Line, Timing, against, timed
from benchmarks.workloads import M5_IDS, M5_LEVELS, RETAIL, Workload, m5_like, with_models, with_segments


def _queries(query: Callable[..., Any], *arguments: Any) -> dict[str, Timing]:
    return {f"Polars {engine}": timed(partial(query, *arguments, engine)) for engine in ENGINES}


def _ranked(tables: list[pl.DataFrame]) -> dict[str, float]:
    board = aheadscore.rank(*tables, metrics=FOUR)
    board.to_frame()
    return {f"{model} {metric}": board[model][metric] for model in board for metric in FOUR}


def _models(shape: Workload, count: int) -> tuple[list[pl.DataFrame], list[str]]:
    forecasts, actuals = shape.tables()
    forecasts, models = with_models(forecasts, count)
    return [pl.from_pandas(forecasts), pl.from_pandas(actuals)], models


def leaderboard(share: float) -> Iterator[Line]:
    shape = RETAIL.shrunk(share)
    tables, models = _models(shape, 10)
    ours, work = timed(partial(_ranked, tables)), "`rank`, 10 models on retail, four metrics"
    yield against(work, ours, _queries(polars_models, *tables, shape, models))
    yield against(work, ours, {"utilsforecast": timed(partial(peers.utilsforecast_models, *tables, shape, models))})


def _by_segment(tables: list[pl.DataFrame]) -> dict[str, float]:
    report = aheadscore.score(*tables, metrics=FOUR, by=["brand", "promo"], weight_col="price")
    return report.by("brand", "promo").iloc[0][FOUR].to_dict()


def _segments(shape: Workload, brands: int) -> list[pl.DataFrame]:
    forecasts, actuals = shape.tables()
    return [pl.from_pandas(with_segments(forecasts, brands)), pl.from_pandas(actuals)]


def segments(share: float) -> Iterator[Line]:
    shape = RETAIL.shrunk(share)
    tables = _segments(shape, 50)
    work = "retail by 50 brands and promotion, with weights"
    yield against(work, timed(partial(_by_segment, tables)), _queries(polars_segments, *tables, shape))


def _wrmsse(tables: list[pl.DataFrame], levels: list[list[str]]) -> dict[str, float]:
    options = {"series_col": M5_IDS, "weight_col": "price", "season": 1, "scale": "first-sale", "metrics": "wrmsse"}
    return {"wrmsse": aheadscore.score(*tables, hierarchy=levels, **options)["wrmsse"]}


def hierarchy(share: float) -> Iterator[Line]:
    tables = [pl.from_pandas(table) for table in m5_like(share)]
    work = "WRMSSE over M5's 12 levels, 22M rows"
    yield against(
        work, timed(partial(_wrmsse, tables, M5_LEVELS)), _queries(polars_wrmsse, *tables, [*M5_LEVELS, M5_IDS])
    )


def _draws(forecasts: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    actual = rng.normal(size=(max(forecasts // 200, 1), 10, 20))
    return actual, actual[..., None] / 2 + rng.normal(size=(*actual.shape, count))


def _crps(actual: np.ndarray, draws: np.ndarray) -> dict[str, float]:
    table = aheadscore.from_arrays(actual, draws=draws, stride=actual.shape[-1])
    return {"crps": aheadscore.score(table, metrics="crps")["crps"]}


def draws(share: float) -> Iterator[Line]:
    arrays = _draws(round(200_000 * share), 100)
    theirs = {
        f"scoringrules on {backend}": timed(partial(peers.scoring_rules, *arrays, backend))
        for backend in peers.backends()
    }
    yield against("CRPS, 200,000 forecasts of 100 draws, from arrays", timed(partial(_crps, *arrays)), theirs)


def growth(share: float) -> Iterator[Line]:
    """Each line's ratio is how many times longer ten times as much takes."""
    shape = RETAIL.shrunk(share / 5)
    m5 = [pl.from_pandas(table) for table in m5_like(share / 5)]
    cases: dict[str, Callable[[int], Callable[[], Any]]] = {
        "10 models": lambda times: partial(_ranked, _models(shape, 10 * times)[0]),
        "100 segments": lambda times: partial(_by_segment, _segments(shape, 50 * times)),
        "1 upper level": lambda times: partial(_wrmsse, m5, M5_LEVELS[:times]),
        "100 draws": lambda times: partial(_crps, *_draws(round(40_000 * share), 100 * times)),
    }
    for name, work in cases.items():
        few, many = (replace(timed(work(times), repeats=3), answer=None) for times in (1, 10))
        yield Line(f"growth: {name}", few, "ten times as many", many)
