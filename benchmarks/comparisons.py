"""Seeded simulations of how often `compare` and `rank` are right. docs/methods.md sums them up.

python -m benchmarks.comparisons [--trials 1000]
"""

from __future__ import annotations

import argparse
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, stats

import aheadscore

COMMON = 0.4  # the correlation between any two series' errors
SHARED = 0.5  # the correlation between two models' errors
MEMORY = {"by time": 0.75, "by origin": 0.85, "heavy tails": 0.6, "persistent": 0.97}


class Design(NamedTuple):
    series: int
    origins: int
    horizon: int
    apart: int

    def table(self) -> pd.DataFrame:
        series, origin, step = np.indices(self[:3]).reshape(3, -1)
        issued = origin * self.apart
        return pd.DataFrame({"series": series, "origin": issued, "time": issued + step + 1, "actual": 0.0})


DESIGNS = [
    *(Design(36, 30, 6, 1), Design(20, 12, 6, 6), Design(100, 3, 6, 6)),
    *(Design(1, 30, 48, 24), Design(20, 60, 48, 24), Design(1, 30, 48, 1), Design(5, 120, 48, 1)),
]


def draw_errors(rng: np.random.Generator, process: str, design: Design) -> np.ndarray:
    """From shocks that all origins and, in part, all series share.

    "by origin" and "persistent" are the errors of an AR(1) forecaster: the shocks since the origin, fading.
    In the others every origin makes the same AR(1) error for a given time, larger the further ahead it is.
    """
    size = design.series + 1, 100 + design.origins * design.apart + design.horizon
    shocks = rng.standard_t(4, size) if process == "heavy tails" else rng.standard_normal(size)
    shocks = COMMON**0.5 * shocks[:1] + (1 - COMMON) ** 0.5 * shocks[1:]
    times = 100 + design.apart * np.arange(design.origins)[:, None] + np.arange(design.horizon)
    if process in ("by origin", "persistent"):
        return signal.lfilter([1], [1, -MEMORY[process]], shocks[:, times]).ravel()
    return (signal.lfilter([1], [1, -MEMORY[process]], shocks)[:, times] * np.linspace(1, 1.5, design.horizon)).ravel()


def trials(process: str, design: Design, models: int, count: int) -> Iterator[pd.DataFrame]:
    """Backtests of equally good models, named m0, m1 and so on."""
    rng, table = np.random.default_rng(zlib.crc32(repr((process, *design, models)).encode())), design.table()
    for _ in range(count):
        shared = SHARED**0.5 * draw_errors(rng, process, design)
        errors = {f"m{n}": shared + (1 - SHARED) ** 0.5 * draw_errors(rng, process, design) for n in range(models)}
        yield table.assign(**errors)


def verdict(table: pd.DataFrame) -> str:
    return aheadscore.compare(table, champion_col="m0", challenger_col="m1", metric="mae", freq=1).verdict


def shares(process: str, design: Design, count: int) -> np.ndarray:
    """How often equal models are called different, by us and by a t-test over rows; how often 30% less error shows."""
    found = [
        (
            verdict(table) != "undecided",
            stats.ttest_rel(table["m0"].abs(), table["m1"].abs()).pvalue < 0.05,
            verdict(table.assign(m1=0.7 * table["m1"])) == "better",
        )
        for table in trials(process, design, 2, count)
    ]
    return np.mean(found, axis=0)


def tied_share(process: str, design: Design, count: int) -> float:
    boards = (
        aheadscore.rank(table, metric="mae", metrics="mae", freq=1) for table in trials(process, design, 10, count)
    )
    return float(np.mean([len(board.tied or board.models) / len(board) for board in boards]))


def spread(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{value:.0%}" for value in (min(values), max(values))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1_000)
    count = parser.parse_args().trials
    print(
        "| Series | Origins | Steps | Apart | Equal models called different | By a t-test over rows | "
        "30% less error found | One of ten equal models is tied |\n" + "|---" * 8 + "|"
    )
    for design in DESIGNS:
        found = np.array([shares(process, design, count) for process in MEMORY]).T
        tied = [tied_share(process, design, max(count // 20, 1)) for process in MEMORY]
        print("|", " | ".join([*map(str, design), *map(spread, found), spread(tied)]), "|", flush=True)


if __name__ == "__main__":
    main()
