"""An alert, as a record and as a sentence."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from typing import Literal

from pydantic import BaseModel, computed_field

from aheadscore.daily.alerts.config import Rule
from aheadscore.errors import listing


class Fault(BaseModel, frozen=True):
    """What a rule found. `finding` says it in words, with the value and the reference."""

    rule: Rule | Literal["limit"]
    bin: str = "all"
    other_bins: tuple[str, ...] = ()
    metric: str
    value: float
    reference: float
    since: date
    series: tuple[str, ...] = ()
    finding: str


class Alert(Fault, frozen=True):
    """A fault of one model version."""

    model: str
    version: str
    link: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def message(self) -> str:
        where = "all steps" if self.bin == "all" else f"bin {self.bin}"
        parts = [f"{self.model} version {self.version}, {where}, since {self.since}: {self.finding}."]
        if self.other_bins:
            parts.append(f"Also in {listing(self.other_bins, 5)}.")
        if self.series:
            parts.append(f"Series most to blame: {listing(self.series)}.")
        if self.link:
            parts.append(f"See {self.link}")
        return " ".join(parts)

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Findings:
    """The alerts, and notes on what could not be checked."""

    alerts: list[Alert]
    notes: list[str]
