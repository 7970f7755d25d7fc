"""The difference between two models over one set of rows, and what can be concluded from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from aheadscore.errors import plural
from aheadscore.results.paired_test import LEVEL, diebold_mariano

Verdict = Literal["better", "worse", "undecided"]

LEAST_ORIGINS = 8
ROUNDING = 1e-12  # of the loss


@dataclass(frozen=True)
class Difference:
    """`difference` is challenger minus champion, so negative is better; `low` and `high` are its 95% interval."""

    name: str
    rows: int
    origins: int
    champion: float | None = None
    challenger: float | None = None
    difference: float | None = None
    relative: float | None = None
    low: float | None = None
    high: float | None = None
    statistic: float | None = None
    p_value: float | None = None
    verdict: Verdict = "undecided"
    reason: str | None = None
    """Why the verdict is undecided."""

    @classmethod
    def of(cls, name: str, sums: pd.DataFrame, root: bool) -> Difference:
        """Judge loss sums by origin and step. With `root`, values are the roots of the mean losses."""
        origin, step, rows = (sums[column].to_numpy() for column in ("origin", "step", "rows"))
        champion, challenger = sums["champion"].to_numpy(), sums["challenger"].to_numpy()
        count, origins = int(rows.sum()), sums["origin"].nunique()
        if not count:
            return cls(name, 0, 0, reason="no row has both models' forecasts and an actual")
        ours, theirs = (float(losses.sum() / count) ** (0.5 if root else 1) for losses in (champion, challenger))
        change = theirs - ours
        found = cls(name, count, origins, ours, theirs, change, change / ours if ours else None)
        if origins < LEAST_ORIGINS:
            reason = f"too few origins to tell skill from luck: {plural(origins, 'origin')}, of {LEAST_ORIGINS} needed"
            return replace(found, reason=reason)
        if (abs(challenger - champion) <= ROUNDING * champion).all():
            return replace(found, low=0.0, high=0.0, p_value=1.0, reason="both have the same loss from every origin")
        estimate = diebold_mariano(origin, step, rows, challenger - champion)
        margin = estimate.margin / (ours + theirs if root else 1)  # b - a = (b² - a²) / (a + b)
        found = replace(
            found, low=change - margin, high=change + margin, statistic=estimate.statistic, p_value=estimate.p_value
        )
        if estimate.p_value < LEVEL:
            return replace(found, verdict="better" if change < 0 else "worse")
        horizons = (origin.max() - origin.min()) / max(step.max(), 1) + 1
        overlap = f", and its {origins} origins overlap so much that they count as about {horizons:.0f}"
        reason = "the difference is within what chance could give"
        return replace(found, reason=reason + overlap if horizons < LEAST_ORIGINS else reason)
