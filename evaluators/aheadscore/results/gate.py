"""The gate: what a challenger must show before it replaces the champion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.results.difference import MARGIN, Difference
from aheadscore.results.figures import percent

REQUIREMENTS = ("better", "not-worse")
STOPPING = ("skipped", "segment", "interval", "no-demand")
"""The kinds of finding that stand against a challenger."""
NOT_WORSE_ORIGINS = 8


@dataclass(frozen=True)
class Gate:
    """`margin` and `max_skipped` are percentages. `allow` waives kinds of finding."""

    require: str = "better"
    margin: float = MARGIN
    max_skipped: float = 5.0
    allow: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "allow", (self.allow,) if isinstance(self.allow, str) else tuple(self.allow))
        for name, given, choices in (("require", [self.require], REQUIREMENTS), ("allow", self.allow, STOPPING)):
            for wrong in (value for value in given if value not in choices):
                raise InputError(f"{name} takes {listing(choices)}, not {wrong!r}.{did_you_mean(wrong, choices)}")
        for name, value in (("margin", self.margin), ("max_skipped", self.max_skipped)):
            if not isinstance(value, int | float) or not 0 <= value < inf:
                raise InputError(f"{name} is a percentage of 0 or more, such as 10, not {value!r}.")

    def unmet(self, overall: Difference) -> str | None:
        """Why the requirement is not met, or None if it is."""
        if overall.verdict == "better":
            return None
        if overall.p_value is None:
            return f"the verdict is {overall.verdict}, with no test possible"
        if overall.verdict == "worse" or self.require == "better":
            return f"the verdict is {overall.verdict}"
        if overall.origins < NOT_WORSE_ORIGINS:
            return f"not-worse needs {NOT_WORSE_ORIGINS} origins, and there are {overall.origins}"
        if overall.excess_bound is None:
            return "the champion makes no error, so no margin applies"
        if overall.excess_bound > self.margin / 100:
            bound = percent(overall.excess_bound, 1)
            return f"the challenger may have {bound} more error, which is over the margin of {self.margin:g}%"
        return None
