"""How surprising the mean of a few days is, given how much days usually differ."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import special

from aheadscore.blocks import Array

PERSISTENCE = (0.0, 0.7)


def chance_of_shift(shift: float, spans: Sequence[float], runs: Sequence[Array], least_spread: float) -> float:
    """The one-sided p-value of a shift between means that rest on `spans` days each.

    The spread of days, and their likeness to the day before, are measured within each of `runs`. The spread is never
    taken as less than `least_spread`, the noise of independent rows: quiet days say little about rare events.
    """
    residuals = [run - run.mean() for run in runs if len(run)]
    freedom = sum(len(run) - 1 for run in residuals)
    squares = sum(run @ run for run in residuals)
    lagged = sum(run[1:] @ run[:-1] for run in residuals) / squares if squares else 0.0
    persistence = float(np.clip(lagged + (len(residuals) + 3 * lagged) / (freedom + 2), *PERSISTENCE))
    spread = squares / sum(len(run) * (1 - _variance_of_mean(len(run), persistence)) for run in residuals)
    variance = max(spread, least_spread**2) * sum(_variance_of_mean(days, persistence) for days in spans)
    effective = freedom * (1 - persistence) / (1 + persistence)
    return float(special.stdtr(effective, -shift / variance**0.5)) if variance else float(shift <= 0)


def _variance_of_mean(days: float, persistence: float) -> float:
    """The variance of the mean of AR(1) days whose own variance is 1."""
    edges = 2 * persistence * (1 - persistence**days) / (days * (1 - persistence) ** 2)
    return ((1 + persistence) / (1 - persistence) - edges) / days


def onset(excess: Array) -> int:
    """Where the run of days began that, up to the last, has the greatest total excess."""
    return len(excess) - 1 - int(np.argmax(np.cumsum(excess[::-1])))


def since_change(values: Array) -> int:
    """How many of the last values differ most clearly, as a group, from those before them."""
    counts = np.arange(1, len(values))
    excess = np.cumsum(values[::-1] - values.mean())[:-1]
    return int(counts[np.argmax(excess**2 / (counts * (len(values) - counts)))])
