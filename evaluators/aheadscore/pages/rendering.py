"""The templates. Everything that they print is escaped."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from aheadscore import __version__
from aheadscore.errors import plural
from aheadscore.pages import words
from aheadscore.results.figures import percent

Tone = Literal["good", "mixed", "bad", "neutral"]
"""Each has a shape of its own as well as a colour."""


class Tile(NamedTuple):
    """A headline figure."""

    label: str
    value: str
    note: str = ""


class Finding(NamedTuple):
    """A sentence under a verdict. `caveat` is set on one that qualifies it, in words that can open a headline."""

    text: str
    caveat: str = ""


@dataclass(frozen=True)
class Assessment:
    """The top of a page."""

    tone: Tone
    headline: str
    findings: Sequence[Finding] = ()
    tiles: Sequence[Tile] = ()

    def qualified(self) -> Assessment:
        """With its caveats first. One of them turns good news amber, and leads the headline."""
        findings = sorted(self.findings, key=lambda finding: not finding.caveat)
        if self.tone != "good" or not findings or not findings[0].caveat:
            return replace(self, findings=findings)
        headline = f"{words.sentence(findings[0].caveat)}; otherwise {self.headline[:1].lower()}{self.headline[1:]}"
        return replace(self, tone="mixed", headline=headline, findings=findings)


def _is_web_address(url: object) -> bool:
    return isinstance(url, str) and re.fullmatch(r"https?://\S{1,1000}", url, re.IGNORECASE) is not None


TEMPLATES = Environment(
    loader=PackageLoader("aheadscore.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals["version"] = __version__
TEMPLATES.tests |= {"web_address": _is_web_address, "finite": lambda value: value is not None and math.isfinite(value)}
TEMPLATES.filters |= {
    "clip": words.clip,
    "count": "{:,.0f}".format,
    "error_change": words.error_change,
    "figure": words.figure,
    "metric_label": words.metric_label,
    "percent": percent,
    "place": "{:.2f}%".format,
    "plural": plural,
    "sentence": words.sentence,
    "statement": words.statement,
    "without_prefix": str.removeprefix,
}


def render(template: str, **context: Any) -> str:
    return TEMPLATES.get_template(template).render(context)
