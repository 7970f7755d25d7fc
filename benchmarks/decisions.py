"""How often alerts and daily verdicts are right, on real forecasts. docs/methods.md sums them up.

python benchmarks/decisions.py [healthy | faults | scores | settings | verdicts] [--data FOLDER] [--trials 16]

The data is the folder `replay` in AHEADSCORE_REFERENCE_DATA.
"""

from __future__ import annotations

import argparse
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import cache, partial
from itertools import product
from math import inf
from pathlib import Path
from statistics import mean, median

import numpy as np
from replay import CLASSIFIERS, FORECASTERS, MODELS, Deployment, broken, load, weekly

from aheadscore.daily.alerts import HISTORY_PERIODS, Day, Episode, PairedDay
from aheadscore.daily.alerts.verdict import LEAST_DAYS, Losses, judge

HOURLY = FORECASTERS[:4]
FAULTS = {
    "frozen": FORECASTERS,
    "wrong units": FORECASTERS,
    "one series at zero": ("cta",),
    "shifted by an hour": HOURLY,
    "intervals halved": FORECASTERS,
    "errors doubled": FORECASTERS,
    "errors 30% larger": FORECASTERS,
    "scores shuffled": CLASSIFIERS,
    "scores constant": CLASSIFIERS,
}
RECORD_BEFORE, FOUND_WITHIN = 60, 28  # periods
LATE_DAYS = 3

Rows = Iterator[Sequence[object]]
Run = Callable[[Deployment, Sequence[Day], date | None], list[Episode]]
"""Gives the episodes of some days, from a first one."""


class Study:
    def __init__(self, folder: Path, trials: int) -> None:
        self._load, self._trials = cache(partial(load, folder)), trials

    def healthy(self) -> Rows:
        yield "Data", "Model-years", "Episodes a year", "With a sibling", "Rules"
        rates = {}
        for name in (*FORECASTERS, *CLASSIFIERS):
            one, other = (self._load(name, model) for model in MODELS)
            years = (len(one.days) + len(other.days)) / 365
            alone = one.episodes(one.healthy) + other.episodes(other.healthy)
            together = one.episodes(one.healthy, other.healthy) + other.episodes(other.healthy, one.healthy)
            rates[name] = len(alone) / years, len(together) / years
            rules = ", ".join(f"{count} `{rule}`" for rule, count in Counter(e.fault.rule for e in alone).most_common())
            yield name, f"{years:.1f}", *(f"{rate:.1f}" for rate in rates[name]), rules
        yield "Forecasters, mean", "", *(f"{mean(rates[name][i] for name in FORECASTERS):.1f}" for i in (0, 1)), ""

    def faults(self) -> Rows:
        yield "Fault", "Trials", "Median days", "Found in 28"
        for fault, names in FAULTS.items():
            yield fault, *_summary([wait for name in names for wait in self._waits(self._load(name), fault, _alone)])
        waits = []
        for name in FORECASTERS:
            beside = partial(_beside, self._load(name, "sibling").healthy)
            waits += self._waits(self._load(name), "errors 30% larger", beside)
        yield "errors 30% larger, with a sibling", *_summary(waits)
        waits = []
        for model in (self._load(name, model) for name in CLASSIFIERS for model in MODELS):
            inverted = model.with_rows(
                broken(model.rows, "scores inverted", date(2000, 1, 1), np.random.default_rng(0))
            )
            for start in self._starts(model):
                days = inverted.score(model.days[start : start + FOUND_WITHIN])
                waits.append(_wait(inverted.episodes(days), days))
        yield "scores inverted from the first day", *_summary(waits)

    def scores(self) -> Rows:
        yield "Fault, with no labels", "Data", "Trials", "Median days", "Found in 2", "Found in 28"
        for fault, name in product(("flags every row", "flags no row"), CLASSIFIERS):
            waits = [wait for model in MODELS for wait in self._waits(self._load(name, model), fault, _scores_alone)]
            trials, middle, found = _summary(waits)
            yield fault, name, trials, middle, f"{mean(wait <= 2 for wait in waits):.0%}", found

    def settings(self) -> Rows:
        yield "Setting", "Healthy: episodes a year", "Trials", "Errors doubled: median periods", "Found in 28"
        variants: dict[str, tuple[list[Deployment], Run]] = {
            "four bins of 6 hours": ([self._load(name, bins=6) for name in HOURLY], _alone),
            f"actuals {LATE_DAYS} days late": ([self._load(name) for name in FORECASTERS], _late),
            "weekly totals": ([weekly(self._load("cta", model)) for model in MODELS], _alone),
        }
        for setting, (models, run) in variants.items():
            rate = mean(len(run(one, one.healthy, None)) * 365 / one.period / len(one.days) for one in models)
            waits = [wait for model in models for wait in self._waits(model, "errors doubled", run)]
            yield setting, f"{rate:.1f}", *_summary(waits)

    def verdicts(self) -> Rows:
        yield "Data", "Equal, weekly coin", "Equal, long spells", "20% less in 90 days", "10% less in a year"
        for name in FORECASTERS:
            days = zip(*(self._load(name, model).healthy for model in MODELS), strict=True)
            paired = [PairedDay.of_digests(one.digest, other.digest, "mae") for one, other in days]
            losses, rng = [day.losses["all"] for day in paired if day], np.random.default_rng(0)
            shares = (
                mean(_called_better(_equalised(losses, *case, rng)) for _ in range(10 * self._trials))
                for case in ((365, 1, False), (365, 1, True), (90, 0.8, False), (365, 0.9, False))
            )
            yield name, *(f"{share:.0%}" for share in shares)

    def _starts(self, model: Deployment) -> list[int]:
        return np.linspace(RECORD_BEFORE, len(model.days) - FOUND_WITHIN - 1, self._trials).astype(int).tolist()

    def _waits(self, model: Deployment, fault: str, run: Run) -> list[float]:
        """For faults that begin at evenly spaced days, how many periods pass until an episode opens."""
        waits, rng = [], np.random.default_rng(0)
        for start in self._starts(model):
            faulty = model.with_rows(broken(model.rows, fault, model.days[start], rng))
            before = model.healthy[max(start - HISTORY_PERIODS, 0) : start]
            for count in (7, FOUND_WITHIN):  # most are found in a week, which spares scoring the rest
                days = faulty.score(model.days[start : start + count])
                if (wait := _wait(run(faulty, before + days, before[-7].day), days)) < inf:
                    break
            waits.append(wait)
        return waits


def _alone(model: Deployment, days: Sequence[Day], first: date | None) -> list[Episode]:
    return model.episodes(days, first=first)


def _scores_alone(model: Deployment, days: Sequence[Day], first: date | None) -> list[Episode]:
    """Those of the one rule that reads no labels."""
    return [episode for episode in model.episodes(days, first=first) if episode.fault.rule == "scores"]


def _beside(sibling: Sequence[Day], model: Deployment, days: Sequence[Day], first: date | None) -> list[Episode]:
    return model.episodes(days, sibling, first)


def _late(model: Deployment, days: Sequence[Day], first: date | None) -> list[Episode]:
    return model.episodes_with_late_actuals(days, LATE_DAYS, first)


def _wait(episodes: Sequence[Episode], faulty: Sequence[Day]) -> float:
    """The faulty periods up to the first on which a job would tell of a new episode."""
    new = [one.seen for one in episodes if one.opened >= faulty[0].day]
    return sum(day.day <= min(new) for day in faulty) if new else inf


def _summary(waits: Sequence[float]) -> tuple[int, str, str]:
    middle = median(waits)
    return len(waits), "over 28" if middle == inf else f"{middle:g}", f"{mean(wait < inf for wait in waits):.0%}"


def _equalised(
    losses: Sequence[Losses], count: int, factor: float, spells: bool, rng: np.random.Generator
) -> list[Losses]:
    """A stretch of days whose two models are swapped by a coin tossed weekly. The second is then scaled.

    With `spells` it is tossed on one day in seven at random, so that one model is now and then ahead for a month.
    """
    start = rng.integers(len(losses) - count)
    tosses = rng.random(count) < 1 / 7 if spells else np.arange(count) % 7 == 0
    swapped = (rng.random(count + 1) < 0.5)[np.cumsum(tosses)]
    return [
        Losses(rows, weight, *((second, factor * first) if swap else (first, factor * second)))
        for (rows, weight, first, second), swap in zip(losses[start : start + count], swapped, strict=True)
    ]


def _called_better(days: Sequence[Losses]) -> bool:
    return any(judge("all", days[:count], 1).verdict == "better" for count in range(LEAST_DAYS, len(days) + 1))


def main() -> None:
    names = ("healthy", "faults", "scores", "settings", "verdicts")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", choices=names, help="all by default")
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("AHEADSCORE_REFERENCE_DATA", ""), "replay"))
    parser.add_argument(
        "--trials", type=int, default=16, help="for each fault and data set; ten times as many verdicts"
    )
    arguments = parser.parse_args()
    study = Study(arguments.data, arguments.trials)
    for name in [arguments.study] if arguments.study else names:
        for number, row in enumerate(getattr(study, name)()):
            print(f"| {' | '.join(map(str, row))} |", flush=True)
            if not number:
                print("|---" * len(row) + "|")
        print()


if __name__ == "__main__":
    main()
