"""The difference between two models over one set of rows, and what can be concluded from it."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import Literal

Verdict = Literal["better", "worse", "undecided"]
MARGIN = 10.0
"""The percentage of extra error that is taken to be too little to matter, unless another is given."""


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
    excess: float | None = None
    """How much more error the challenger has, whichever way the metric points: 0.2 is 20% more."""
    excess_margin: float | None = None
    """Half the width of the 95% interval of `excess`."""
    excess_bound: float | None = None
    """The one-sided 80% upper bound of `excess`, which the gate holds against its margin."""
    origins_won: int | None = None
    """From how many origins the challenger has less loss."""

    @property
    def behind(self) -> float:
        """`excess`, also where it was not worked out, or the champion makes no error."""
        known = (self.excess, self.relative, inf if self.difference else 0.0)
        return next(value for value in known if value is not None)
