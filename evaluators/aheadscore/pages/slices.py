"""A report by segment and by level of a hierarchy."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from aheadscore.metrics import SKILL
from aheadscore.pages.tables import Row, Table, standing
from aheadscore.pages.view import View
from aheadscore.results.findings.of_report import is_large_bias
from aheadscore.results.view import ERROR_SHARE
from aheadscore.results.words import figures, segment_name

MOST_SEGMENTS = 150
"""Enough for a planner to find their own brand. A long table scrolls."""
MOST_COLUMNS = 6


class Slices(NamedTuple):
    """The values of one column, or the levels."""

    key: str
    table: Table
    left_out: int


def segments(view: View) -> list[Slices]:
    """For each column of `by`: its values, those with the most error first."""
    found = []
    for key, frame in list(view.segments.items())[:MOST_COLUMNS]:
        shown = frame.sort_values(ERROR_SHARE, ascending=False, kind="stable")
        found.append(Slices(key, _table(view, shown[:MOST_SEGMENTS]), max(0, len(frame) - MOST_SEGMENTS)))
    return found


def levels(view: View) -> Table | None:
    if view.report.settings.get("hierarchy") is None or "level" in view.segments:
        return None
    return _table(view, frame) if len(frame := view.by("level")) else None


def _table(view: View, frame: pd.DataFrame) -> Table:
    columns = [one for one in view.headline if one.name in frame and frame[one.name].notna().any()]
    cells = [figures(frame[one.name], one.metric.unit) for one in columns]
    unknown = pd.Series(np.nan, frame.index)
    relative = (one.name for one in view.measures if one.metric.direction == "zero" and one.metric.unit == "percent")
    bias = frame.get(next(relative, None), unknown) / 100
    standings = map(standing, frame.get(SKILL.name, unknown), bias.where(is_large_bias(bias), 0))
    shares = frame.get(ERROR_SHARE, unknown)
    entries = zip(map(segment_name, frame.iloc[:, 0]), frame["rows"], standings, shares, *cells, strict=True)
    return Table(columns, [Row(name, rows, own, against, share) for name, rows, against, share, *own in entries])
