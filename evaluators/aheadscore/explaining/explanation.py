"""The result of `explain`: its tables, its sentences and its JSON."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aheadscore.errors import InputError, listing, plural
from aheadscore.explaining.search import LEAST_BLOCKS
from aheadscore.metrics import Metric
from aheadscore.results.chosen import what_was_chosen
from aheadscore.results.figures import UNDEFINED, as_records, percent
from aheadscore.results.text_table import TextTable
from aheadscore.results.words import clip, figures, segment_name, sentence

MOST_LINES = 5
"""For each key, in the terminal."""


class Change(NamedTuple):
    since: str
    of_all: pd.Series
    """Before, after, rate and mix of all rows as one group."""
    blocks: tuple[int, int]
    block: str
    """How many blocks there are before and after, and what one is called."""
    cause: dict[str, Any] | None
    of_cause: pd.Series


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Where the error lies or, with `since`, where it changed."""

    metric: Metric
    value: float
    """The metric over all `rows`."""
    rows: int
    frames: Mapping[str, pd.DataFrame]
    """For each key, its values in order."""
    ordered: list[str]
    """The keys whose order means something to a reader."""
    change: Change | None
    settings: Mapping[str, Any]
    notes: list[str]

    @property
    def keys(self) -> list[str]:
        return list(self.frames)

    @property
    def cause(self) -> dict[str, Any] | None:
        """The value of one or two keys in which a rise is concentrated, or None if no slice stands out from chance."""
        return self.change and self.change.cause

    @property
    def before(self) -> float | None:
        return self.change and float(self.change.of_all["before"])

    @property
    def after(self) -> float | None:
        return self.change and float(self.change.of_all["after"])

    @property
    def chosen(self) -> str:
        return what_was_chosen(self.settings)

    def to_frame(self, key: str) -> pd.DataFrame:
        """A row for each value of a key. The largest part of the change, or else of the error, comes first."""
        if key not in self.frames:
            raise InputError(f"There is no key {key!r}, only {listing(self.keys)}. A column becomes one with by=...")
        frame = self.largest(key).rename(columns={"error": self.metric.name}).reset_index(drop=True)
        frame.columns = pd.Index([f"by_{key}" if key in frame.columns[1:] else key, *frame.columns[1:]])
        return frame

    def largest(self, key: str, most: int | None = None) -> pd.DataFrame:
        """Some rows of one of the `frames`, in the order of `to_frame`. Rounding errors do not decide it."""
        frame = self.frames[key]
        size = (frame["rate"] + frame["mix"]).abs() / self.value if self.change else frame["share"]
        return frame.iloc[np.argsort(-size.round(12).to_numpy(), kind="stable")[:most]]

    @property
    def summary(self) -> str:
        return " ".join(self.sentences())

    def sentences(self) -> Iterator[str]:
        """What the metric did, and then where."""
        label, change = sentence(self.metric.label), self.change
        if change is None:
            yield f"{label} is {self._figures(self.value)[0]} on {plural(self.rows, 'out-of-sample row')}."
        else:
            before, after = self._figures(self.before, self.after)
            rose = change.of_all["rate"] > 0
            moved = (
                f"stayed at {after}" if before == after else f"{'rose' if rose else 'fell'} from {before} to {after}"
            )
            yield f"{label} {moved} since {change.since}."
            if change.cause:
                opening = "The rise" if rose else "Some rows got worse all the same, and their rise"
                yield f"{opening} is concentrated in {self._part(change.cause, change.of_cause)}"
                return
            if (np.array(change.blocks) < LEAST_BLOCKS).any():
                (old, new), (least_old, least_new) = change.blocks, LEAST_BLOCKS
                yield (
                    f"Naming a cause takes {least_old} {change.block}s before and {least_new} after, and there are "
                    f"{old} and {new}."
                )
            else:
                yield "No slice got worse than the rest by more than chance could give."
        yield from self._most_uneven()

    def _most_uneven(self) -> Iterator[str]:
        """The value whose part of the change, or of the error, is furthest beyond what its share of the rows gives."""
        found = []
        for key, frame in self.varied.items():
            if self.change:
                whole = self.change.of_all["rate"]
                beyond = (
                    (frame["rate"] + frame["mix"] - whole * frame["rows"] / self.rows) * np.sign(whole) / self.value
                )
            else:
                beyond = frame["share"] - frame["rows"] / self.rows
            if (most := beyond.round(9)).max() > 0:
                found.append((most.max(), key, frame.iloc[most.argmax()]))
        if found:
            _, key, row = max(found, key=lambda one: one[0])
            if self.change:
                yield f"For its size, the largest part of the change is in {self._part({key: row['value']}, row)}"
            else:
                naive = f", and {percent(row['naive_share'])} of the baseline's" * pd.notna(row["naive_share"])
                yield (
                    f"{percent(row['share'])} of the error lies in {slice_name({key: row['value']})}, which has "
                    f"{percent(row['rows'] / self.rows)} of the rows{naive.replace('baseline', self.naive)}."
                )

    @property
    def naive(self) -> str:
        return "baseline" if self.settings.get("baseline_col") else "naive"

    @property
    def varied(self) -> dict[str, pd.DataFrame]:
        """The frames that have more than one value."""
        return {key: frame for key, frame in self.frames.items() if len(frame) > 1}

    def _part(self, values: Mapping[str, Any], row: pd.Series) -> str:
        before, after = self._figures(row["before"], row["after"])
        went = {(True, False): f"is new, at {after}", (False, True): f"is gone, and had {before}"}.get(
            (before == UNDEFINED, after == UNDEFINED), f"went from {before} to {after}"
        )
        (part,) = self._signed([row["rate"] + row["mix"]])
        return f"{slice_name(values)}, which {went}. That moves the whole by {part}."

    def _figures(self, *values: Any) -> list[str]:
        return figures(values, self.metric.unit)

    def _signed(self, values: Any) -> list[str]:
        """Parts of the change, to the precision at which they matter beside the metric."""
        decimals = int(np.clip(3 - np.floor(np.log10(abs(self.value) or 1)), 0, 15))
        return [f"{value:+z,.{decimals}f}".replace("-", "−") for value in values]

    def cells(self, frame: pd.DataFrame) -> dict[str, list[str]]:
        """The figures of some rows of one of the `frames` as text, by their headings."""

        def shares(name: str) -> list[str]:
            return [UNDEFINED if pd.isna(share) else percent(share, 1) for share in frame[name]]

        cells = {"rows": [f"{rows:,}" for rows in frame["rows"]], "share of error": shares("share")}
        if self.change is None:
            naive = {f"{self.naive}'s share": shares("naive_share")} if frame["naive_share"].notna().any() else {}
            return cells | naive | {self.metric.label: self._figures(*frame["error"])}
        both = self._figures(*frame["before"], *frame["after"])
        sides = {"before": both[: len(frame)], "after": both[len(frame) :]}
        return cells | sides | {name: self._signed(frame[name]) for name in ("rate", "mix")}

    def to_dict(self) -> dict[str, Any]:
        """Everything, fit for JSON."""
        return {
            "metric": self.metric.name,
            "rows": self.rows,
            "value": self.value,
            "since": self.change and self.change.since,
            "before": self.before,
            "after": self.after,
            "cause": self.cause,
            "summary": self.summary,
            "keys": {key: as_records(self.to_frame(key)) for key in self.keys},
            "notes": self.notes,
        }

    def _table(self) -> TextTable:
        header, lines = [], list[Any]()
        for key, frame in self.varied.items():
            shown = self.largest(key, MOST_LINES)
            cells = {"key": [clip(key, 30)] * len(shown), "value": map(value_name, shown["value"]), **self.cells(shown)}
            header = list(cells)
            lines += zip(*cells.values(), strict=True)
            if len(frame) > MOST_LINES:
                lines.append(("", f"and {len(frame) - MOST_LINES:,} more"))
        return TextTable(header, lines, [*self.sentences(), self.chosen], self.notes, left=2)

    def __repr__(self) -> str:
        return self._table().as_text()

    def _repr_html_(self) -> str:
        return self._table().as_html()


def value_name(value: object) -> str:
    """A key's value as it is shown. A series of several columns has a tuple."""
    return " / ".join(map(segment_name, value if isinstance(value, tuple) else [value]))


def slice_name(values: Mapping[str, Any]) -> str:
    return " with ".join(f"{clip(key, 40)} “{value_name(value)}”" for key, value in values.items())
