"""The words of the pages that are drawn from stored runs."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from aheadscore.metrics import Metric, known
from aheadscore.results.words import as_datetime, clip, day_name, figure, figures, sentence

__all__ = ["as_datetime", "built_in", "clip", "day_name", "figure", "figures", "metric_label", "sentence", "statement"]


@cache
def built_in(name: str) -> Metric | None:
    """The record behind a name that a run has stored, unless it is one of the user's own."""
    metric = known(name)
    return metric if metric and metric.name == name else None


def metric_label(name: str) -> str:
    """A metric's name as it is written in prose."""
    return metric.label if (metric := built_in(name)) else name


def statement(alert: Mapping[str, Any]) -> str:
    """An alert's sentence, without the address at its end."""
    return re.sub(r" See \S+://\S+$", "", alert["text"])
