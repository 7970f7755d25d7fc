"""Seeded simulations of how often comparisons and alerts are right. Prints the tables of the docs.

python benchmarks/decisions.py [compare | alerts] [--effort 0.1]
"""

from __future__ import annotations

import argparse
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np
import pandas as pd
from scipy import signal, stats

import aheadscore
from aheadscore.daily.alerts import Day, DaySummary, find_alerts

HORIZON = 48
START = pd.Timestamp("2024-01-01")
COMMON = 0.4  # the correlation between any two series' errors
SHARED = 0.5  # the correlation between two models' errors
RECORD_DAYS, BACKTEST_DAYS = 100, 45
FAULT_DAYS = (21, 35, 49, 63, 77, 91)
PROCESSES = {"by time": 0.75, "by origin": 0.85, "heavy tails": 0.6, "persistent": 0.97}


def draw_errors(rng: np.random.Generator, process: str, series: int, origins: int, spacing: int) -> np.ndarray:
    """Errors by series, origin and step, from hourly shocks that all origins and, in part, all series share.

    "by origin" and "persistent" are the errors of an AR(1) forecaster: the shocks since the origin, fading.
    In the others every origin makes the same AR(1) error for a given hour, larger the further ahead it is.
    """
    memory, size = PROCESSES[process], (series + 1, 100 + origins * spacing + HORIZON)
    shocks = rng.standard_t(4, size) if process == "heavy tails" else rng.standard_normal(size)
    shocks = COMMON**0.5 * shocks[:1] + (1 - COMMON) ** 0.5 * shocks[1:]
    hours = 100 + spacing * np.arange(origins)[:, None] + np.arange(HORIZON)
    if process in ("by origin", "persistent"):
        return signal.lfilter([1], [1, -memory], shocks[:, hours])
    return signal.lfilter([1], [1, -memory], shocks)[:, hours] * np.linspace(1, 1.5, HORIZON)


def lay_out(series: int, origins: int, spacing: int) -> pd.DataFrame:
    ids, origin, step = np.indices((series, origins, HORIZON)).reshape(3, -1)
    issued = START + pd.to_timedelta(origin * spacing - 1, "h")
    return pd.DataFrame({"series": ids, "origin": issued, "time": issued + pd.to_timedelta(step + 1, "h")})


def seeded(*case: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(case).encode()))


def verdicts(process: str, series: int, origins: int, spacing: int, ratio: float, trials: int) -> Counter[str]:
    """Count our verdicts, and the rejections of a paired t-test over rows, when errors stand in a given ratio."""
    rng, table = seeded(process, series, origins, spacing, ratio), lay_out(series, origins, spacing)
    found: Counter[str] = Counter()
    for _ in range(trials):
        shared, *own = (draw_errors(rng, process, series, origins, spacing).ravel() for _ in range(3))
        old, new = (SHARED**0.5 * shared + (1 - SHARED) ** 0.5 * errors for errors in own)
        rows = table.assign(actual=0.0, old=old, new=ratio * new)
        found[aheadscore.compare(rows, champion_col="old", challenger_col="new", freq="h").verdict] += 1
        found["t-test"] += stats.ttest_rel(abs(old), ratio * abs(new)).pvalue < 0.05
    return found


def comparisons(effort: float) -> Iterator[Sequence[object]]:
    yield "Equal models: errors", "Series", "Origins", "Hours apart", "Called different", "By a t-test", "At most 6%"
    trials = round(500 * effort)
    for process in PROCESSES:
        for shape in ((1, 30, 24), (20, 60, 24), (1, 30, 1), (5, 120, 1)):
            found = verdicts(process, *shape, 1.0, trials)
            wrong = (found["better"] + found["worse"]) / trials
            yield process, *shape, f"{wrong:.1%}", f"{found['t-test'] / trials:.0%}", met(wrong <= 0.06)
    yield ()
    yield "15% less error: errors", "Series", "Origins", "Hours apart", "Found", "At least 80%"
    trials = round(150 * effort)
    for spacing in (24, 1):
        for process in PROCESSES:
            share = verdicts(process, 20, 60, spacing, 0.85, trials)["better"] / trials
            yield process, 20, 60, spacing, f"{share:.0%}", met(share >= 0.8)


class Deployment:
    """A calibrated forecaster with 80% intervals, run daily on actuals whose seasonal naive has twice its error."""

    def __init__(self, rng: np.random.Generator, process: str, series: int) -> None:
        origins = BACKTEST_DAYS + RECORD_DAYS + 1
        sample = abs(draw_errors(rng, process, 1, 5000, 24))
        ids, hour = np.indices((series, 24 * (origins + 31))).reshape(2, -1)
        time = START + pd.to_timedelta(hour - 24 * 30, "h")
        levels = rng.normal(100, 2**0.5 * sample.mean() / 0.8, len(ids))
        self.actuals = pd.DataFrame({"series": ids, "time": time, "actual": levels})
        self.table = lay_out(series, origins, 24).merge(self.actuals, "left")
        self.error = draw_errors(rng, process, series, origins, 24).ravel()
        self.margin = np.tile(np.quantile(sample, 0.8, axis=(0, 1)), series * origins)
        self.number = (self.table["time"] - START).dt.days.to_numpy() - BACKTEST_DAYS - 1

    def digest(self, rows: np.ndarray, factor: float = 1) -> DaySummary:
        table, margin = self.table[rows], self.margin[rows]
        forecast = table["actual"] + factor * self.error[rows]
        table = table.assign(yhat=forecast, yhat_lower=forecast - margin, yhat_upper=forecast + margin)
        return DaySummary.of(aheadscore.score(table, self.actuals, freq="h"))

    def day(self, number: int, factor: float = 1) -> Day:
        day = START.date() + timedelta(BACKTEST_DAYS + 1 + number)
        return Day(day=day, final=True, scored_on=day, digest=self.digest(self.number == number, factor))


def fired(days: list[Day], backtest: DaySummary) -> list[str]:
    found = find_alerts(days, model="load", version="1", today=days[-1].day, lookback=7, backtest=backtest)
    return [alert.rule for alert in found.alerts]


def alerts(effort: float) -> Iterator[Sequence[object]]:
    yield "Errors", "Series", "Healthy: alerts per 100 days", "At most 1", "Doubling found in 3 days", "At least 90%"
    runs = max(round(15 * effort), 1)
    for process in PROCESSES:
        for series in (1, 20):
            rng, false, caught = seeded(process, series), 0, 0
            for _ in range(runs):
                model = Deployment(rng, process, series)
                backtest = model.digest(model.number < 0)
                days = [model.day(number) for number in range(RECORD_DAYS)]
                false += sum(len(fired(days[: number + 1], backtest)) for number in range(RECORD_DAYS))
                for first in FAULT_DAYS:
                    faulty = days[:first] + [model.day(first + later, 2) for later in range(3)]
                    rules = {rule for later in (1, 2, 3) for rule in fired(faulty[: first + later], backtest)}
                    caught += bool(rules & {"record", "backtest"})
            rate, share = 100 * false / (runs * RECORD_DAYS), caught / (runs * len(FAULT_DAYS))
            yield process, series, f"{rate:.2f}", met(rate <= 1), f"{share:.0%}", met(share >= 0.9)


def met(target: bool) -> str:
    return "met" if target else "**missed**"


def main() -> None:
    studies = {"compare": comparisons, "alerts": alerts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", choices=studies, help="both by default")
    parser.add_argument("--effort", type=float, default=1, help="scales the number of trials")
    arguments = parser.parse_args()
    for name in [arguments.study] if arguments.study else studies:
        header = True
        for row in studies[name](arguments.effort):
            print(f"| {' | '.join(map(str, row))} |" if row else "", flush=True)
            if header:
                print("|---" * len(row) + "|")
            header = not row
        print()


if __name__ == "__main__":
    main()
