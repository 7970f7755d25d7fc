"""One bin's sums as arrays over a version's days, and how a rule's findings in several bins become one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from math import isnan
from typing import NamedTuple

import numpy as np

from aheadscore.blocks import Array
from aheadscore.daily.alerts.alert import Fault, Sighting
from aheadscore.daily.alerts.cusum import RECORD_DAYS, Rise, Score, accumulate
from aheadscore.daily.alerts.day_summary import Day, DaySummary

UNKNOWN = (np.nan, np.nan)
BIN_ALLOWANCE = 1.0
"""What a single bin is allowed on top, since each bin is one more chance of a false alert."""
Describe = Callable[[list[int]], Fault]
"""Gives the fault of the bad days at some positions."""


class Check(NamedTuple):
    """A rule, as run over some days, which it knows by their positions."""

    days: Sequence[Day]
    find: Callable[[int], Sighting | None]
    well_from: Callable[[int, Fault], int | None]
    """For a day on which it finds nothing: from which day on a fault is seen to be gone. None if it cannot tell."""


@dataclass(frozen=True)
class Track:
    """Arrays hold NaN for a day that lacks the bin or the term."""

    days: Sequence[Day]
    bin: str = "all"

    @classmethod
    def each(cls, days: Sequence[Day]) -> list[Track]:
        """That of all steps and, if there are several bins, one for each."""
        bins = dict.fromkeys(name for day in days for name in day.digest.bins)
        return [cls(days), *(cls(days, name) for name in bins if len(bins) > 1)]

    @classmethod
    def of_one(cls, digest: DaySummary, name: str) -> Track:
        """That of a backtest, as if it were one day."""
        return cls([Day(day=date.min, final=True, scored_on=date.min, digest=digest)], name)

    @cached_property
    def usual(self) -> Array:
        return np.array([not day.troubled for day in self.days])

    def usual_before(self, position: int, span: int = RECORD_DAYS) -> list[int]:
        return list(np.flatnonzero(self.usual[:position])[-span:])

    def at(self, positions: list[int]) -> list[Day]:
        return [self.days[position] for position in positions]

    def sums(self, term: str) -> Array:
        """Each day's total, and its rows."""
        cells = (day.digest.cells.get(self.bin) for day in self.days)
        return np.array([cell.sums.get(term, UNKNOWN) if cell else UNKNOWN for cell in cells]).T

    def means(self, term: str) -> Array:
        total, rows = self.sums(term)
        return total / rows

    def pooled(self, term: str, positions: list[int]) -> float:
        total, rows = np.nansum(Track(self.at(positions), self.bin).sums(term), axis=1)
        return float(total / rows)

    def values(self, metric: str) -> Array:
        cells = (day.digest.cells.get(self.bin) for day in self.days)
        return np.array([cell.values.get(metric, np.nan) if cell else np.nan for cell in cells])

    def shadow(self) -> Array:
        """The model's and the shadow forecast's scaled error on each day."""
        return np.array([day.digest.shadow.get(self.bin, UNKNOWN) for day in self.days]).T

    def watch(
        self,
        score: Score,
        allowance: float,
        threshold: float,
        describe: Describe,
        stand_in: Score | None = None,
        confirms: Score | None = None,
    ) -> Watch:
        allowance += 0 if self.bin == "all" else BIN_ALLOWANCE
        return Watch(self.bin, accumulate(len(self.days), score, allowance, threshold, stand_in, confirms), describe)


@dataclass(frozen=True)
class Watch:
    """One sum over one bin's days."""

    bin: str
    rise: Rise
    describe: Describe


def strongest(days: Sequence[Day], watches: Iterable[Watch]) -> Check:
    """Finds the fault of the first watch that has one. It names the bins that suffer, unless all of them do."""
    watches = list(watches)
    bins = {watch.bin for watch in watches} - {"all"}

    def find(day: int) -> Sighting | None:
        open_ = [(watch, onset) for watch in watches if (onset := watch.rise.onsets[day]) is not None]
        if not open_:
            return None
        rising = [watch for watch in watches if watch.bin != "all" and watch.rise.heights[day] >= 0.5]
        rising.sort(key=lambda watch: -watch.rise.heights[day])
        suffering = list(dict.fromkeys(watch.bin for watch in rising))
        named = rising[0] if 0 < len(suffering) < len(bins) else open_[0][0]
        onset = named.rise.onsets[day]
        fault = named.describe(named.rise.bad_days(open_[0][1] if onset is None else onset, day))
        others = () if named.bin == "all" else tuple(name for name in suffering if name != named.bin)
        return Sighting(
            fault.model_copy(update={"bin": named.bin, "other_bins": others}),
            days[day].day,
            proven_from=days[max(watch.rise.proven_from(first, day) for watch, first in open_)].day,
            calm=all(watch.rise.scores[day] < watch.rise.allowance for watch, _ in open_),
        )

    def well_from(day: int, fault: Fault) -> int | None:
        judging = [watch for watch in watches if watch.bin == fault.bin and not isnan(watch.rise.scores[day])]
        if not judging or any(watch.rise.heights[day] >= 0.5 for watch in judging):
            return None
        return max(watch.rise.mends[day] for watch in watches)

    return Check(days, find, well_from)


def log_ratio(loss: Array, reference: Array) -> Array:
    """NaN where the reference has no loss to speak of, and very low where the model has none."""
    return np.where(reference > 1e-9 * loss, np.log(np.maximum(loss / reference, 1e-9)), np.nan)


def trailing(values: Array, days: int) -> Array:
    """The total of each day and those before it."""
    return np.convolve(np.nan_to_num(values), np.ones(days))[: len(values)]
