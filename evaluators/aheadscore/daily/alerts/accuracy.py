"""The rules on accuracy. Each needs a change that is both large and unlikely to be chance."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.alerts.blame import most_to_blame
from aheadscore.daily.alerts.config import Rule
from aheadscore.daily.alerts.day_summary import Day, DaySummary, Loss
from aheadscore.daily.alerts.shift import chance_of_shift, onset, since_change
from aheadscore.daily.alerts.track import Daily, Track
from aheadscore.results.report_text import number

LATEST = 3  # days
LONGER = (7, 14, 28)
LEAST_RECORD = 5
# The p-value that a rule needs over the latest days and over a longer window. Its bins share them.
LEVELS: dict[Rule, tuple[float, float]] = {
    "record": (0.005, 0.0001),
    "backtest": (0.002, 0.0001),
    "naive": (0.0005, 0.002),
    "bias": (0.0002, 0.001),
    "coverage": (0.0005, 0.001),
}
WORSE = 1.4  # times the reference
WORSE_THAN_NAIVE = 1.1
BIAS = 0.3  # of the mean absolute error
MISSES = 1.5  # times the share that should fall outside an interval
ROW_SPREAD = 0.75  # of normal errors' sizes, over their mean


@dataclass(frozen=True)
class Reference:
    """A usual loss, its daily cube root, the days that it rests on and, for a backtest, how they differed."""

    mean: float
    root: float
    days: float
    swings: Sequence[float] = ()


@dataclass(frozen=True)
class Evidence:
    """A large change in one bin, from the day at index `start` on."""

    chance: float
    start: int
    metric: str
    value: float
    reference: float
    finding: str
    topic: str


Check = Callable[[Track, int], Evidence | None]


def against_record(days: Sequence[Day], loss: Loss) -> Fault | None:
    return _scan("record", days, loss.term, partial(_behind_record, loss=loss))


def against_backtest(days: Sequence[Day], loss: Loss, backtest: DaySummary) -> Fault | None:
    return _scan("backtest", days, loss.term, partial(_behind_backtest, loss=loss, backtest=backtest))


def against_naive(days: Sequence[Day]) -> Fault | None:
    return _scan("naive", days, "pairedAbsError", _behind_naive)


def lasting_bias(days: Sequence[Day]) -> Fault | None:
    sized = [day for day in days if "mae" in day.digest.losses]
    return _scan("bias", sized, "error", _biased)


def low_coverage(days: Sequence[Day]) -> Fault | None:
    """The fault of the widest interval that has one."""
    levels = sorted(days[-1].digest.levels, key=float, reverse=True)
    faults = (_scan("coverage", days, f"covered{at}", partial(_uncovered, level=at), len(levels)) for at in levels)
    return next(filter(None, faults), None)


def _scan(rule: Rule, days: Sequence[Day], term: str, check: Check, tests: int = 1) -> Fault | None:
    """Run a check on every bin and window. One fault names the bin with the strongest evidence, and the others."""
    names = dict.fromkeys(name for day in days[-LATEST:] for name in day.digest.cells)
    bins = [name for name in names if name != "all"]
    shares = {"all": 0.5, **dict.fromkeys(bins, 0.5 / len(bins))} if len(bins) > 1 else {(bins or ["all"])[0]: 1.0}
    found: list[tuple[Track, Evidence]] = []
    for name, share in shares.items():
        track = Track.of(days, name, term)
        if strong := list(_strong(track, term, check, [level * share / tests for level in LEVELS[rule]])):
            found.append((track, min(strong, key=lambda evidence: evidence.chance)))
    if not found:
        return None
    track, evidence = min(found, key=lambda each: (each[0].bin == "all", each[1].chance))
    earlier = track.days[: evidence.start] if rule in ("record", "backtest") else []
    return Fault(
        rule=rule,
        bin=track.bin,
        other_bins=tuple(other.bin for other, _ in found if other.bin not in ("all", track.bin)),
        metric=evidence.metric,
        value=evidence.value,
        reference=evidence.reference,
        since=track.days[evidence.start].day,
        series=most_to_blame(evidence.topic, track.days[evidence.start :], earlier),
        finding=evidence.finding,
    )


def _strong(track: Track, term: str, check: Check, levels: Sequence[float]) -> Iterator[Evidence]:
    count = len(track.days)
    if count < LATEST:
        return
    windows = {LATEST, *(min(window, count) for window in LONGER), since_change(track.series(term).means)}
    for window in sorted(window for window in windows if window >= LATEST):
        evidence = check(track, window)
        if evidence and evidence.chance < levels[window > LATEST]:
            yield evidence


def _behind_record(track: Track, window: int, loss: Loss) -> Evidence | None:
    daily, span = track.series(loss.term), len(track.days) - window
    if span < LEAST_RECORD:
        return None
    usual = Reference(daily.pooled(0, span), float(np.cbrt(daily.means[:span]).mean()), span)
    if not (found := _rise(daily, window, loss, usual)):
        return None
    chance, start = found[0], max(found[1], LEAST_RECORD)
    value, reference = daily.pooled(start), daily.pooled(0, start)
    finding = f"{loss.name} is {number(value)}, clearly worse than {number(reference)} over the {start} days before"
    return Evidence(chance, start, loss.name, value, reference, finding, loss.name)


def _behind_backtest(track: Track, window: int, loss: Loss, backtest: DaySummary) -> Evidence | None:
    cell = backtest.cells.get(track.bin)
    same_reach = track.bin != "all" or backtest.bins == track.days[-1].digest.bins
    if cell is None or loss.term not in cell.sums or not same_reach:
        return None
    daily, (total, rows) = track.series(loss.term), cell.sums[loss.term]
    reference = total / rows
    span = max(min(rows / daily.rows.mean(), len(backtest.swings) or np.inf), 1)
    if not (found := _rise(daily, window, loss, Reference(reference, np.cbrt(reference), span, backtest.swings))):
        return None
    chance, start = found
    value = daily.pooled(start)
    finding = f"{loss.name} is {number(value)}, clearly worse than {number(reference)} in its backtest"
    return Evidence(chance, start, loss.name, value, reference, finding, loss.name)


def _rise(daily: Daily, window: int, loss: Loss, usual: Reference) -> tuple[float, int] | None:
    """The chance and the start of a large rise. Days are compared by cube roots, which are close to normal."""
    if min(daily.pooled(-window), daily.pooled(-LATEST)) <= WORSE * usual.mean:
        return None
    roots = np.cbrt(daily.means)
    recent = roots[-window:].mean()
    runs = roots[:-window], roots[-window:], usual.root * np.cbrt(usual.swings)
    least = _least_spread(loss, max(usual.mean, daily.pooled(0))) * daily.noise(window)
    chance = chance_of_shift(recent - usual.root, (window, usual.days), runs, least)
    return chance, onset(roots - (recent + usual.root) / 2)


def _least_spread(loss: Loss, mean: float) -> float:
    """The spread of one row's loss, on the cube-root scale. A classifier's loss comes in rare lumps of up to 1."""
    relative = (loss.lump / mean) ** 0.5 if loss.lump > mean else ROW_SPREAD
    return float(np.cbrt(mean)) * relative / 3


def _lasting(excess: Daily, window: int, row_spread: float) -> tuple[float, int] | None:
    """The chance and the start of an excess over what is tolerated, if the window and its latest days both have one."""
    if min(excess.pooled(-window), excess.pooled(-LATEST)) <= 0:
        return None
    runs = excess.means[:-window], excess.means[-window:]
    return chance_of_shift(runs[1].mean(), (window,), runs, row_spread * excess.noise(window)), onset(excess.means)


def _behind_naive(track: Track, window: int) -> Evidence | None:
    own, naive = track.series("pairedAbsError"), track.series("naiveAbsError")
    excess = Daily(own.means - WORSE_THAN_NAIVE * naive.means, own.rows)
    if not (found := _lasting(excess, window, ROW_SPREAD * own.pooled(-window))):
        return None
    chance, start = found
    value, reference = own.pooled(start), naive.pooled(start)
    finding = f"mae is {number(value)}, clearly worse than the seasonal naive's {number(reference)}"
    return Evidence(chance, start, "mae", value, reference, finding, "naive")


def _biased(track: Track, window: int) -> Evidence | None:
    error, size = track.series("error"), track.series("absError")
    sign, side = (1, "high") if error.pooled(-window) > 0 else (-1, "low")
    excess = Daily(sign * error.means - BIAS * size.means, error.rows)
    if not (found := _lasting(excess, window, size.pooled(-window))):
        return None
    chance, start = found
    value = error.pooled(start)
    finding = f"forecasts keep running {side}: bias is {number(value)} instead of 0"
    return Evidence(chance, start, "bias", value, 0.0, finding, side)


def _uncovered(track: Track, window: int, level: str) -> Evidence | None:
    covered, nominal = track.series(f"covered{level}"), float(level) / 100
    enough = max(1 - MISSES * (1 - nominal), nominal / MISSES)
    if not (found := _lasting(Daily(enough - covered.means, covered.rows), window, (enough * (1 - enough)) ** 0.5)):
        return None
    chance, start = found
    value = covered.pooled(start)
    finding = f"the {level}% interval covers too little: coverage{level} is {number(value)} instead of {nominal:g}"
    return Evidence(chance, start, f"coverage{level}", value, nominal, finding, "uncovered")
