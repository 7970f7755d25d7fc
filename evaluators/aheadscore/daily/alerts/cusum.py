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
MOST_UNKNOWN = 7  # days in a row with nothing to judge, after which an alert lapses
_NORMAL_IQR = 1.349

Score = Callable[[int, int], float]
"""How unusual a day is, in spreads, given its position and that of the day on which the sum began to rise."""


@dataclass(frozen=True)
class Norm:
    """For each day, what was usual on the days before it. It is NaN while they are too few."""

    centre: Array
    spread: Array
    days: Array

    @classmethod
    def of(cls, values: Array, span: int = RECORD_DAYS) -> Norm:
        earlier = sliding_window_view(np.concatenate([np.full(span, np.nan), values[:-1]]), span)
        days = (~np.isnan(earlier)).sum(axis=1)
        low, centre, high = np.where(days >= LEAST_RECORD, quantiles_of_known(earlier, (0.25, 0.5, 0.75)), np.nan)
        doubt = 1 + 7 / days.clip(min=1)  # a short record understates how much days differ
        return cls(centre, (high - low) / _NORMAL_IQR * doubt, days)


@dataclass(frozen=True)
class Rise:
    """For each day: the sum as a share of its threshold and, while an alert is open, the first bad day."""

    heights: list[float]
    onsets: list[int | None]


def accumulate(days: int, score: Score, allowance: float, threshold: float) -> Rise:
    """An alert opens when the scores, less the allowance, add up to the threshold. A few quiet days end it."""
    rise = Rise([], [])
    total, start, quiet, unknown = 0.0, 0, 0, 0
    onset: int | None = None
    for day in range(days):
        if not total:
            start = day
        unusual = score(day, start)
        if isnan(unusual):
            unknown += 1
        else:
            total = min(max(total + min(max(unusual, -CLIP), CLIP) - allowance, 0), threshold)
            quiet, unknown = (quiet + 1 if unusual < allowance else 0), 0
        if not total or unknown > MOST_UNKNOWN or (onset is not None and quiet >= QUIET_DAYS):
            total, onset = 0.0, None
        elif total == threshold and onset is None:
            onset = start + _likeliest_start([score(each, start) for each in range(start, day + 1)])
        rise.heights.append(total / threshold)
        rise.onsets.append(onset)
    return rise


def above_record(
    values: Array, floor: float, counts: Score | None = None, span: int = RECORD_DAYS, margin: float = 0
) -> Score:
    """Score values against the days before the sum began to rise, so that a fault does not become its own norm.

    The spread is at least `floor`. A day for which `counts` is not positive is never held against the model.
    """
    norm = Norm.of(values, span)
    daily, centre, spread = values.tolist(), (norm.centre + margin).tolist(), np.maximum(norm.spread, floor).tolist()

    def score(day: int, start: int) -> float:
        start = start if day - start < RECORD_DAYS else day  # a level that has lasted so long is the new record
        unusual: float = (daily[day] - centre[start]) / spread[start]
        return 0.0 if unusual > 0 and counts and not counts(day, start) > 0 else unusual

    return score


def above_zero(values: Array, floor: float | Array) -> Score:
    """Score values against 0, which needs no record. The spread is that of earlier days, and at least `floor`."""
    scores = (values / np.fmax(Norm.of(values).spread, floor)).tolist()
    return lambda day, _: scores[day]


def _likeliest_start(scores: list[float]) -> int:
    """Where the scores up to the last most clearly begin to be high. Chance may have raised the sum before that."""
    latest_first = np.nan_to_num(scores[::-1]).clip(-2 * CLIP, 2 * CLIP)
    clarity = latest_first.cumsum() / np.sqrt((~np.isnan(scores[::-1])).cumsum())
    return len(scores) - 1 - int(np.argmax(clarity))
