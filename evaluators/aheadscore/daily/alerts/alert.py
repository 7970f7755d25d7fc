"""What a rule finds, and how it reads as a sentence."""

from __future__ import annotations

from datetime import date
from typing import Literal, NamedTuple

from pydantic import BaseModel

from aheadscore.daily.alerts.config import Rule, Segment
from aheadscore.errors import listing


class Fault(BaseModel, frozen=True):
    """What a rule found. `finding` says it in words, with the value and the reference."""

    rule: Rule | Literal["limit"]
    bin: str = "all"
    other_bins: tuple[str, ...] = ()
    segment: Segment = {}
    metric: str
    value: float
    reference: float
    since: date
    series: tuple[str, ...] = ()
    finding: str

    @property
    def kind(self) -> str:
        """Faults of one kind on consecutive days are one episode. Each bound of each limit is a kind of its own."""
        if self.rule != "limit":
            return self.rule
        return repr((self.metric.lower(), self.bin, sorted(self.segment.items()), self.reference))

    def sentence(self, model: str, version: str) -> str:
        where = "all steps" if self.bin == "all" else f"bin {self.bin}"
        where += "".join(f", {column}={value}" for column, value in self.segment.items())
        parts = [f"{model} version {version}, {where}, since {self.since}: {self.finding}."]
        if self.other_bins:
            parts.append(f"Also in {listing(self.other_bins, 5)}.")
        if self.series:
            parts.append(f"Series most to blame: {listing(self.series)}.")
        return " ".join(parts)


class Sighting(NamedTuple):
    """A fault, and the day whose data shows it. With late actuals, that lies before the day on which it is reported."""

    fault: Fault
    day: date
