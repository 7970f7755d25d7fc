"""What a rule finds, and how it reads as a sentence."""

from __future__ import annotations

from datetime import date
from typing import Literal, NamedTuple

from pydantic import BaseModel

from aheadscore.daily.alerts.config import Rule, Segment, limit_kind
from aheadscore.errors import listing

_WHAT_TO_CHECK = {
    "missing": "that the job which makes the forecasts ran, and wrote all of its rows",
    "overdue": "the feed of actuals, and that it still names the series as the forecasts do",
    "frozen": "that the model's inputs are refreshed before it runs",
    "units": "for a change of unit or scaling in the inputs, the output or the actuals",
    "dead": "those series' inputs for gaps",
    "shifted": "the time zone of both tables, and whether a timestamp marks the start or the end of its sample",
    "scores": "the model's features for one that is empty, stuck or rescaled",
    "record": "what changed in the model or its inputs on that day, and retrain if the data itself has changed",
    "backtest": "that production has the same inputs as the backtest, and that the backtest saw nothing of the future",
    "naive": "the model's inputs, and consider serving the reference meanwhile",
    "bias": "for a change in the level of the actuals since the model was trained",
    "coverage": "how the interval is made, and calibrate it on recent errors",
    "limit": "that day's report for where the error lies",
}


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
    until: date | None = None
    """The last of the days that it is about, for a fault that concerns only some past days."""
    series: tuple[str, ...] = ()
    finding: str

    @property
    def kind(self) -> str:
        """Faults of one kind on consecutive days are one episode. Each bound of each limit is a kind of its own."""
        if self.rule != "limit":
            return self.rule
        return limit_kind(self.metric, self.bin, self.segment, self.reference)

    @property
    def where(self) -> str:
        steps = "all steps" if self.bin == "all" else f"bin {self.bin}"
        return steps + "".join(f", {column}={value}" for column, value in self.segment.items())

    def details(self) -> list[str]:
        """The sentences that follow the finding."""
        found = [f"Also in {listing(self.other_bins, 5)}."] if self.other_bins else []
        found += [f"Series most to blame: {listing(self.series)}."] if self.series else []
        return found + ([f"Check {_WHAT_TO_CHECK[self.rule]}."] if self.rule in _WHAT_TO_CHECK else [])

    def sentence(self, model: str, version: str) -> str:
        start = f"{model} version {version}, {self.where}, since {self.since}: {self.finding}."
        return " ".join([start, *self.details()])


class Sighting(NamedTuple):
    """A fault, and the day whose data shows it. With late actuals, that lies before the day on which it is reported."""

    fault: Fault
    day: date
    proven_from: date | None = None
    """The days from this one on would be enough to raise the alert. None if the sighting's own day is."""
    calm: bool = False
    """The day itself was ordinary, though too few have been to end the alert."""
