"""A finding, and the assessment that a result's findings add up to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from aheadscore.results.words import sentence

Tone = Literal["good", "mixed", "bad", "neutral"]
"""On a page, each has a shape of its own as well as a colour."""
LEVEL_WITH = 0.02
"""A skill this near 0, or an AUC this near 0.5, is no lead."""
NOTABLE_SHARE = 0.1
"""Bins or segments that go against a verdict qualify it if they hold this share of the weight."""
NOTABLE_MISSING = 0.01
"""A smaller share of rows without a forecast, an actual or a naive does not qualify a verdict."""
LEAST_DEMAND = 0.1
"""Forecasts that add up to a smaller share of the actuals are of no use for a plan."""


class Tile(NamedTuple):
    """A headline figure."""

    label: str
    value: str
    note: str = ""


class Finding(NamedTuple):
    """A sentence on a result, with the figures that it rests on."""

    text: str
    caveat: str = ""
    """Set on a finding that counts against the result, in words that can open a headline."""
    kind: str = ""

    @property
    def warning(self) -> bool:
        """Whether it counts against the result. In a comparison, it stops the challenger."""
        return bool(self.caveat)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "text": self.text, "warning": self.warning}

    def __str__(self) -> str:
        return f"{'Warning' if self.warning else 'Finding'} ({self.kind}): {self.text}"


def warnings_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: not finding.warning)


@dataclass(frozen=True)
class Assessment:
    """What a result comes to, as the top of its page shows it."""

    tone: Tone
    headline: str
    findings: Sequence[Finding] = ()
    tiles: Sequence[Tile] = ()

    def qualified(self, tones: Sequence[Tone] = ("good",)) -> Assessment:
        """With its warnings first. One of them turns any of the `tones` amber, and leads the headline."""
        findings = warnings_first(self.findings)
        if self.tone not in tones or not findings or not findings[0].warning:
            return replace(self, findings=findings)
        headline = f"{sentence(findings[0].caveat)}; otherwise {self.headline[:1].lower()}{self.headline[1:]}"
        return replace(self, tone="mixed", headline=headline, findings=findings)
