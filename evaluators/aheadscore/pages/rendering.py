"""The templates. Everything that they print is escaped."""

from __future__ import annotations

import math
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from aheadscore import __version__
from aheadscore.errors import plural
from aheadscore.pages import words
from aheadscore.results.figures import percent
from aheadscore.results.findings.finding import Assessment, Finding, Tile, Tone
from aheadscore.results.words import error_change

__all__ = ["TEMPLATES", "Assessment", "Finding", "Tile", "Tone", "render"]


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
    "error_change": error_change,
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
