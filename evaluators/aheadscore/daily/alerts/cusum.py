"""Telling a lasting change from a bad day, by adding up how unusual each day is (Page's CUSUM)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aheadscore.blocks import Array
from aheadscore.daily.alerts.window import quantiles_of_known

RECORD_DAYS = 91
LEAST_RECORD = 5
CLIP = 3.0  # spreads; it lies below every threshold, so that no single day opens an alert
QUIET_DAYS = 3
MOST_UNKNOWN = 7  # days in a row with nothing to judge, after which a sum that has opened no alert is dropped
_NORMAL_IQR = 1.349

Score = Callable[[int, int], float]
"""How unusual a day is, in spreads, given its position and that of the day on which the sum began to rise."""


@dataclass(frozen=True)
class Norm:
    """For each day, what was usual on the `usual` days before it. It is NaN while they are too few."""

    centre: Array
    spread: Array
    days: Array

    @classmethod
    def of(cls, values: Array, usual: Array, span: int = RECORD_DAYS) -> Norm:
        earlier = usual_before(values, usual, span)
        days = (~np.isnan(earlier)).sum(axis=1)
        low, centre, high = np.where(days >= LEAST_RECORD, quantiles_of_known(earlier, (0.25, 0.5, 0.75)), np.nan)
        doubt = 1 + 7 / days.clip(min=1)  # a short record understates how much days differ
        return cls(centre, (high - low) / _NORMAL_IQR * doubt, days)


def usual_before(values: Array, usual: Array, span: int = RECORD_DAYS) -> Array:
    """A row for each day, with the values of the last `span` usual days before it."""
    windows = sliding_window_view(np.concatenate([np.full(span, np.nan), values[usual]]), span)
    return windows[np.cumsum(usual) - usual]


@dataclass(frozen=True)
class Rise:
    """A sum's course. Each list has an entry for each day."""

    allowance: float
    threshold: float
    scores: list[float]
    """NaN for a day that cannot be judged."""
    heights: list[float]
    """The sum, as a share of its threshold."""
    onsets: list[int | None]
    """While an alert is open, its first bad day."""
    mends: list[int]
    """The first good day after the last alert that has ended, or 0."""

    def bad_days(self, first: int, last: int) -> list[int]:
        """Those that added to the sum."""
        return [day for day in range(first, last + 1) if self.scores[day] >= self.allowance] or [last]

    def proven_from(self, first: int, last: int) -> int:
        """The latest day from which the days up to the `last` reach the threshold by themselves, or the `first`."""
        latest_first = np.nancumsum(np.clip(self.scores[first : last + 1][::-1], -CLIP, CLIP) - self.allowance)
        enough = np.flatnonzero(latest_first >= self.threshold)
        return last - int(enough[0]) if len(enough) else first


def accumulate(
    days: int,
    score: Score,
    allowance: float,
    threshold: float,
    stand_in: Score | None = None,
    confirms: Score | None = None,
) -> Rise:
    """An alert opens when the scores, less the allowance, add up to the threshold. A few quiet days end it.

    While it is open, the `stand_in` judges the days that `score` cannot. It opens only once `confirms` is positive.
    """
    rise = Rise(allowance, threshold, [], [], [], [])
    total, start, quiet, unknown, mend = 0.0, 0, 0, 0, 0
    onset: int | None = None
    for day in range(days):
        if not total and onset is None:
            start = day
        unusual = score(day, start)
        if isnan(unusual) and stand_in and onset is not None:
            unusual = stand_in(day, start)
        if isnan(unusual):
            unknown += 1
        else:
            total = min(max(total + min(max(unusual, -CLIP), CLIP) - allowance, 0), threshold)
            quiet, unknown = (quiet + 1 if unusual < allowance else 0), 0
        rise.scores.append(unusual)
        if onset is not None and quiet >= QUIET_DAYS:
            mend = onset + _likeliest_end(rise.scores[onset:])
            total, onset = 0.0, None
        elif onset is None and unknown > MOST_UNKNOWN:
            total = 0.0
        elif onset is None and total == threshold and (confirms is None or confirms(day, start) > 0):
            onset = start + _likeliest_start([score(each, start) for each in range(start, day + 1)])
        rise.heights.append(total / threshold)
        rise.onsets.append(onset)
        rise.mends.append(mend)
    return rise


def above_record(
    values: Array, usual: Array, floor: float, counts: Score | None = None, span: int = RECORD_DAYS, margin: float = 0
) -> Score:
    """Score values against the days before the sum began to rise, so that a fault does not become its own norm.

    The spread is at least `floor`. A day for which `counts` is not positive is never held against the model.
    """
    norm = Norm.of(values, usual, span)
    daily, centre, spread = values.tolist(), (norm.centre + margin).tolist(), np.maximum(norm.spread, floor).tolist()

    def score(day: int, start: int) -> float:
        unusual: float = (daily[day] - centre[start]) / spread[start]
        return 0.0 if unusual > 0 and counts and not counts(day, start) > 0 else unusual

    return score


def above_zero(values: Array, usual: Array, floor: float | Array) -> Score:
    """Score values against 0, which needs no record. The spread is that of earlier days, and at least `floor`.

    It is taken from before the sum began to rise where that is known, since a fault's own days would widen it.
    """
    daily, spread = values.tolist(), Norm.of(values, usual).spread.tolist()
    least = np.broadcast_to(floor, len(values)).tolist()
    return lambda day, start: daily[day] / max(least[day], spread[day if isnan(spread[start]) else start])


def _likeliest_start(scores: list[float]) -> int:
    """Where the scores up to the last most clearly begin to be high. Chance may have raised the sum before that."""
    latest_first = np.nan_to_num(scores[::-1]).clip(-2 * CLIP, 2 * CLIP)
    clarity = latest_first.cumsum() / np.sqrt((~np.isnan(scores[::-1])).cumsum())
    return len(scores) - 1 - int(np.argmax(clarity))


def _likeliest_end(scores: list[float]) -> int:
    """Where the scores fall for good below half of their mean. Chance may have kept the alert open after that."""
    judged = np.flatnonzero(~np.isnan(scores))
    known = np.clip(scores, -CLIP, 4 * CLIP)[judged]
    excess = np.cumsum(known[:-QUIET_DAYS] - known[:-QUIET_DAYS].mean() / 2)
    return int(judged[np.argmax(excess) + 1])
