"""A report by segment and by level of a hierarchy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from aheadscore.metrics import SKILL
from aheadscore.pages.findings import LEVEL, NOTABLE_SHARE, is_large_bias
from aheadscore.pages.rendering import Finding
from aheadscore.pages.tables import Row, Table, standing
from aheadscore.pages.view import View
from aheadscore.pages.words import clip, few_names, figures, segment_name

MOST_SEGMENTS = 20
MOST_COLUMNS = 6


class Slices(NamedTuple):
    """The values of one column, or the levels."""

    key: str
    table: Table
    left_out: int


def segments(view: View) -> list[Slices]:
    """For each column of `by`: its values, or of many, the worst."""
    found = []
    for key, frame in list(view.segments.items())[:MOST_COLUMNS]:
        shown = frame.iloc[_badness(view, frame).argsort(kind="stable")[::-1]] if len(frame) > MOST_SEGMENTS else frame
        found.append(Slices(key, _table(view, shown[:MOST_SEGMENTS]), max(0, len(frame) - MOST_SEGMENTS)))
    return found


def levels(view: View) -> Table | None:
    if view.report.settings.get("hierarchy") is None or "level" in view.segments:
        return None
    return _table(view, frame) if len(frame := view.by("level")) else None


def weak_segments(view: View) -> Iterator[Finding]:
    """Where a model that wins overall loses to the naive."""
    if not view.value(SKILL) > 0:
        return
    for key, frame in view.segments.items():
        weak = frame[frame[SKILL.name] <= -LEVEL].sort_values(SKILL.name)
        if len(weak):
            where = f"{len(weak):,} of {len(frame):,} segments by {clip(key, 40)}"
            text = f"The model has more error than the {view.naive} in {where}: {few_names(weak.iloc[:, 0])}."
            yield Finding(text, f"loses in {where}" * int(weak["rows"].sum() >= NOTABLE_SHARE * view.rows))


def _badness(view: View, frame: pd.DataFrame) -> np.ndarray:
    for metric in (SKILL, *(one.metric for one in view.defined)):
        if metric.name in frame and frame[metric.name].notna().any():
            values = frame[metric.name].to_numpy(float)
            return np.nan_to_num(-values if metric.direction == "higher" else np.abs(values), nan=-np.inf)
    return frame["rows"].to_numpy()


def _table(view: View, frame: pd.DataFrame) -> Table:
    columns = [one for one in view.headline if one.name in frame and frame[one.name].notna().any()]
    cells = [figures(frame[one.name], one.metric.unit) for one in columns]
    unknown = pd.Series(np.nan, frame.index)
    relative = (one.name for one in view.measures if one.metric.direction == "zero" and one.metric.unit == "percent")
    bias = frame.get(next(relative, None), unknown) / 100
    standings = map(standing, frame.get(SKILL.name, unknown), bias.where(is_large_bias(bias), 0))
    entries = zip(map(segment_name, frame.iloc[:, 0]), frame["rows"], standings, *cells, strict=True)
    return Table(columns, [Row(name, rows, own, against) for name, rows, against, *own in entries])
