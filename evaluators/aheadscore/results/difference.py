"""The difference between two models over one set of rows, and what can be concluded from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["better", "worse", "undecided"]


@dataclass(frozen=True)
class Difference:
    """`difference` is challenger minus champion, with its 95% interval from `low` to `high`."""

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
