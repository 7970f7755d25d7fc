"""The rules on a classifier's accuracy. Its reference is the base rate: always forecasting the usual share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from aheadscore.blocks import Array
from aheadscore.daily.alerts.accuracy import (
    LEAST_SPREAD,
    against_siblings,
    averaged,
    behind_record,
    fault_of,
    mean_and_usual,
    rise_of,
)
from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.alerts.cusum import RECORD_DAYS, above_record, above_zero
from aheadscore.daily.alerts.day_summary import Day, DaySummary, Loss
from aheadscore.daily.alerts.track import Track, Watch, log_ratio, trailing
from aheadscore.metrics import AUC
from aheadscore.results.figures import number

WORSE_THAN_BASE_RATE = 1.25
POOLED_DAYS = (7, 28)
LEAST_EVENTS = 10


@dataclass(frozen=True)
class ClassCounts:
    """A bin's days, as counts of the two classes."""

    track: Track
    positives: Array
    negatives: Array

    @classmethod
    def of(cls, track: Track) -> ClassCounts:
        positives = track.values("truePositive") + track.values("falseNegative")
        return cls(track, positives, track.values("trueNegative") + track.values("falsePositive"))

    @property
    def base_brier(self) -> Array:
        """Each day's Brier score, had every forecast been the share of positives of late."""
        rows = self.positives + self.negatives
        rate = (trailing(self.positives, RECORD_DAYS) + 1) / (trailing(rows, RECORD_DAYS) + 2)
        return (self.positives * (1 - rate) ** 2 + self.negatives * rate**2) / rows

    @property
    def auc_noise(self) -> Array:
        """The spread of a day's AUC for scores that have no skill."""
        return np.sqrt((self.positives + self.negatives + 1) / (12 * self.positives * self.negatives))


def against_record(track: Track, loss: Loss, siblings: Mapping[str, Sequence[Day]]) -> Iterator[Watch]:
    """The loss has risen by more than the base rate's or another version's, or the AUC has fallen."""
    outcomes, own, auc = ClassCounts.of(track), track.means(loss.term), track.values(AUC.name)
    risen = rise_of(track, loss)
    describe = partial(behind_record, track, loss, "the base rate")
    # A day on which nothing happens is of another kind than one with events, so each is set against its like.
    ratio, eventful = log_ratio(own, outcomes.base_brier), (outcomes.positives > 0).tolist()
    with_events = above_record(np.where(eventful, ratio, np.nan), track.usual, LEAST_SPREAD, risen)
    without = above_record(
        np.where(eventful, np.nan, ratio),
        track.usual,
        LEAST_SPREAD,
        lambda day, start: min(risen(day, start), ratio[day]),
    )
    yield track.watch(
        lambda day, start: (with_events if eventful[day] else without)(day, start), 0.5, 4, describe, risen
    )
    if np.isnan(outcomes.positives).all():  # `metrics` leaves out the counts, so the base rate is not known
        yield track.watch(risen, 1, 4, partial(behind_record, track, loss, None))
    yield from against_siblings(track, loss, siblings, risen)

    def describe_fall(bad: list[int]) -> Fault:
        value, usual = mean_and_usual(track, auc, bad)
        finding = (
            f"the scores tell the classes apart less well: {averaged('AUC', value, track, bad)}, "
            f"against the usual {number(usual)}"
        )
        return fault_of("record", track, bad, AUC.name, (value, usual), finding, loss.name)

    yield track.watch(above_record(-auc, track.usual, 0.03), 0.75, 4, describe_fall)


def behind_base_rate(track: Track, loss: Loss, backtest: DaySummary) -> Array:
    """By how much more each day trails the base rate than the backtest did, as the logarithm of a ratio."""
    tested = Track.of_one(backtest, track.bin)
    now, then = (log_ratio(one.means(loss.term), ClassCounts.of(one).base_brier) for one in (track, tested))
    return now - then


def against_base_rate(track: Track, loss: Loss) -> Iterator[Watch]:
    """The scores point the wrong way, or the probabilities are worse than the base rate."""
    outcomes, auc = ClassCounts.of(track), track.values(AUC.name)
    if np.isnan(auc).all():  # hard labels have the AUC of their one threshold
        auc = (
            track.values("truePositive") / outcomes.positives + track.values("trueNegative") / outcomes.negatives
        ) / 2

    def describe_inverted(bad: list[int]) -> Fault:
        value = float(np.nanmean(auc[bad]))
        finding = f"the classes are probably swapped: {averaged('AUC', value, track, bad)}, where guessing gives 0.5"
        return fault_of("naive", track, bad, AUC.name, (value, 0.5), finding, loss.name)

    yield track.watch(
        above_zero(0.5 - auc, track.usual, np.maximum(outcomes.auc_noise, 0.03)), 0.5, 6, describe_inverted
    )
    if loss.name != "brier":
        return
    total, rows = track.sums(loss.term)
    base = outcomes.base_brier * rows

    def describe(bad: list[int]) -> Fault:
        value, reference = track.pooled(loss.term, bad), np.nansum(base[bad]) / np.nansum(rows[bad])
        finding = (
            f"the probabilities mislead: {averaged(loss.name, value, track, bad)}, "
            f"against the base rate's {number(reference)}"
        )
        return fault_of("naive", track, bad, loss.name, (value, reference), finding, loss.name)

    def pooled(values: Array, days: int) -> Array:
        """An ordinary day is not pooled with those of an episode that is over."""
        return np.where(track.usual, trailing(values * track.usual, days), trailing(values, days))

    # A good model of rare events loses a little on most days and wins it back on a few, so days are pooled.
    ratio = np.min([log_ratio(pooled(total, days), pooled(base, days)) for days in POOLED_DAYS], axis=0)
    events = np.minimum(*(trailing(count, max(POOLED_DAYS)) for count in (outcomes.positives, outcomes.negatives)))
    excess = np.where((events >= LEAST_EVENTS) & (rows > 0), ratio - np.log(WORSE_THAN_BASE_RATE), np.nan)
    yield track.watch(above_zero(excess, track.usual, 0.2), 0.5, 6, describe)
