"""The result of `explain`, as frames, as JSON and as text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.errors import InputError, listing
from aheadscore.metrics import Metric
from aheadscore.results.chosen import what_was_chosen
from aheadscore.results.figures import UNDEFINED, as_records, percent
from aheadscore.results.text_table import TextTable
from aheadscore.results.words import clip, figures, segment_name

MOST_LINES = 5
"""For each key, in the terminal."""
IN_JSON = ("rows", "value", "since", "before", "after", "cause", "summary", "notes")


class Explanation:
    """Where the error lies or, with `since`, where it changed. The metric is `value`, or `before` and `after`."""

    since: str | None = None
    cause: dict[str, Any] | None = None
    """The value of one or two keys in which a rise is concentrated, or None if no slice stands out from chance."""
    sentences: list[str]

    def __init__(
        self,
        metric: Metric,
        whole: pd.Series,
        frames: Mapping[str, pd.DataFrame],
        ordered: list[str],
        settings: Mapping[str, Any],
        notes: list[str],
    ) -> None:
        """Each key's frame has its values in order, and `whole` is such a row for all rows as one group.

        The order means something to a reader only for the `ordered` keys.
        """
        self.metric, self.whole, self.frames, self.ordered, self.notes = metric, whole, frames, ordered, notes
        self.keys, self.rows = list(frames), int(whole.rows)
        self.value, self.before, self.after = (
            float(whole[n]) if n in whole else None for n in ("error", "before", "after")
        )
        self.size = abs(self.before or 0) + abs(self.after or 0) or 1
        """What a part is large or small beside."""
        self.chosen = what_was_chosen(settings)
        self.naive = "baseline" if settings.get("baseline_col") else "naive"

    @property
    def summary(self) -> str:
        return " ".join(self.sentences)

    def to_frame(self, key: str) -> pd.DataFrame:
        """A row for each value of a key. The largest part of the change, or else of the error, comes first."""
        if key not in self.frames:
            raise InputError(f"There is no key {key!r}, only {listing(self.keys)}. A column becomes one with by=...")
        frame = self.largest(key).drop(columns=["part", "weight"]).rename(columns={"error": self.metric.name})
        name = f"by_{key}" if key in frame.columns[1:] else key
        return frame.rename(columns={"value": name}).reset_index(drop=True)

    def to_dict(self) -> dict[str, Any]:
        """Everything, fit for JSON."""
        keys = {key: as_records(self.to_frame(key)) for key in self.keys}
        return {"metric": self.metric.name, **{name: getattr(self, name) for name in IN_JSON}, "keys": keys}

    def largest(self, key: str, most: int | None = None) -> pd.DataFrame:
        """Some rows of one of the `frames`, in the order of `to_frame`. Rounding errors do not decide it."""
        by_size = self.frames[key].sort_values("part", key=lambda part: -abs(part / self.size).round(12), kind="stable")
        return by_size[:most]

    def figures(self, values: Iterable[float | None]) -> list[str]:
        return figures(values, self.metric.unit)

    def signed(self, parts: Iterable[float]) -> list[str]:
        """Parts of the change, to the precision at which they matter beside the metric."""
        decimals = max(0, 3 - round(np.log10(self.size)))
        return [f"{part:+z,.{decimals}f}".replace("-", "−") for part in parts]

    def cells(self, frame: pd.DataFrame) -> dict[str, list[str]]:
        """The figures of some rows of one of the `frames` as text, by their headings."""
        share, rows = {"share of error": _shares(frame.share)}, {"rows": list(map("{:,}".format, frame.rows))}
        if self.since:
            sides = {name: self.figures(frame[name]) for name in ("before", "after")}
            return sides | {name: self.signed(frame[name]) for name in ("rate", "mix")} | share | rows
        naive = {f"{self.naive}'s share": _shares(frame.naive_share)} if pd.notna(self.whole.naive_share) else {}
        return share | naive | {self.metric.label: self.figures(frame.error)} | rows

    @property
    def varied(self) -> list[str]:
        """The keys that have more than one value, and first those of the cause."""
        varied = (key for key, frame in self.frames.items() if len(frame) > 1)
        return sorted(varied, key=lambda key: key not in (self.cause or ()))

    def __repr__(self) -> str:
        cells, lines = dict[str, Any](), list[Any]()
        for key in self.varied:
            shown = self.largest(key, MOST_LINES)
            cells = {"key": [clip(key, 30)] * len(shown), "value": map(value_name, shown.value), **self.cells(shown)}
            lines += zip(*cells.values(), strict=True)
            if more := len(self.frames[key]) - len(shown):
                lines.append(("", f"and {more:,} more"))
        return TextTable(list(cells), lines, [*self.sentences, self.chosen], self.notes, left=2).as_text()


def _shares(shares: Iterable[float]) -> list[str]:
    return [UNDEFINED if pd.isna(share) else percent(share, 1) for share in shares]


def value_name(value: object) -> str:
    """A key's value as it is shown. A series of several columns has a tuple."""
    return " / ".join(map(segment_name, value if isinstance(value, tuple) else [value]))
