"""Charts, as the SVG paths and the labels that the `chart` macro lays out.

Shapes are drawn in a square of 100 that stretches to fit, and labels are placed in percent,
so text keeps its size at any width.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aheadscore.blocks import Array
from aheadscore.pages.axes import Axis
from aheadscore.results.step_curve import thin

MOST_DOTS = 32
MOST_TIPS = 100
STYLES = ("main", "second", "third", "fourth", "fifth", "naive")
"""Those of lines that are of one kind, such as versions or models."""
LAYERS = ("guide", "naive", "fifth", "fourth", "third", "main", "second", "actual")
GAP = 4
"""A line breaks where points are this many times further apart than usual."""
LABEL_ROOM = 7
"""The height of a line's label, in percent of the chart's."""


class Line(NamedTuple):
    """Values at rising x. The style is one of LAYERS: a class with its own dashes or width as well as a colour."""

    label: str
    x: Array
    y: Array
    style: str = "main"

    @property
    def known(self) -> Array:
        """The positions that have a value."""
        return np.flatnonzero(np.isfinite(self.y))


class Band(NamedTuple):
    label: str
    x: Array
    low: Array
    high: Array


class Span(NamedTuple):
    label: str
    first: float
    last: float
    shaded: bool = True
    alarming: bool = False
    """Whether it is the stretch of an alert, whose start is marked and always named."""


class Zone(NamedTuple):
    """A strip of a chart that is a link. Its edges are in percent."""

    left: float
    right: float
    label: str
    url: str


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line] = ()
    band: Band | None = None
    bars: tuple[Array, Array] | None = None
    """Whole x values, and their heights."""
    spans: Sequence[Span] = ()
    """Stretches of x to name or shade."""
    tips: Sequence[tuple[float, str]] = ()
    """What to say when the pointer rests near an x."""
    caption: str = ""
    gaps: bool = True
    """Whether x has a usual spacing, so that a wider one breaks the line."""
    zones: Sequence[Zone] = ()
    key: object = None
    """What a link from its title is made from."""

    def paths(self) -> Iterator[tuple[str, str]]:
        """Each shape's classes and its path, from the back to the front."""
        if self.band:
            yield "band", self._band(self.band)
        if self.bars:
            x, y = self.bars
            base = f"{self._down(np.zeros(1))[0]:.1f}"
            sides = zip(self.x.place(x - 0.36), self.x.place(x + 0.36), self._down(y), strict=True)
            yield "bars", "".join(f"M{left:.1f} {base}V{top:.1f}H{right:.1f}V{base}z" for left, right, top in sides)
        for line in sorted(self.lines, key=lambda line: LAYERS.index(line.style)):
            pieces = [self._points(line.x[run], line.y[run]) for run in self._runs(line.x, line.y)]
            yield f"line {line.style}", "".join(f"M{' '.join(piece)}" for piece in pieces if len(piece) > 1)
            few = len(line.x) <= MOST_DOTS and line.style in STYLES[:-1]
            dots = (point for piece in pieces if few or len(piece) == 1 for point in piece)
            yield f"dots {line.style}", "".join(f"M{point}h.001" for point in dots)

    def end_labels(self) -> dict[str, tuple[float, str]]:
        """The height and style of each label whose line reaches the right, moved apart where they would touch."""
        ends = [
            (float(self._down(line.y[last])), line.label, line.style)
            for line in self.lines
            for last in line.known[-1:]
            if line.label and self.x.place(line.x[last]) >= 90
        ]
        labels, lowest = {}, 100.0
        for height, label, style in sorted(ends, reverse=True):
            labels[label] = min(height, lowest), style
            lowest = min(height, lowest) - LABEL_ROOM
        return labels

    def tip_zones(self) -> Iterator[tuple[float, float, str]]:
        """The left edge, width and text of the strip around each tip."""
        middles = self.x.place(np.array([x for x, _ in self.tips], float))
        edges = np.concatenate(([0], (middles[1:] + middles[:-1]) / 2, [100]))
        yield from zip(edges, np.diff(edges), (text for _, text in self.tips), strict=False)

    def _down(self, values: Array) -> Array:
        return 100 - np.clip(self.y.place(values), 0, 100)

    def _points(self, x: Array, y: Array) -> list[str]:
        places = zip(self.x.place(x.astype(float)).tolist(), self._down(y).tolist(), strict=True)
        return [f"{left:.2f},{top:.1f}" for left, top in places]

    def _runs(self, x: Array, *columns: Array) -> list[Array]:
        """The positions to draw, split where a value is missing or x leaps."""
        known = np.isfinite(sum(columns, np.zeros(len(x))))
        breaks = ~known
        if self.gaps and len(x) > 2:
            spacing = np.diff(x)
            breaks[1:] |= spacing > GAP * np.median(spacing)
        found = np.flatnonzero(known)
        kept = found[np.unique(np.concatenate([thin(column[found]) for column in columns]))]
        return np.split(kept, np.flatnonzero(np.diff(breaks.cumsum()[kept])) + 1) if len(kept) else []

    def _band(self, band: Band) -> str:
        outlines = (
            self._points(band.x[run], band.high[run]) + self._points(band.x[run], band.low[run])[::-1]
            for run in self._runs(band.x, band.low, band.high)
        )
        return "".join(f"M{' '.join(outline)}z" for outline in outlines)


def level(label: str, axis: Axis, value: float) -> Line:
    """A horizontal guide."""
    return Line(label, np.array([axis.low, axis.high]), np.full(2, value), "guide")


def diagonal(label: str, axis: Axis) -> Line:
    """A guide where y equals x."""
    ends = np.array([axis.low, axis.high], float)
    return Line(label, ends, ends, "guide")


def first_and_worst(badness: Array, most: int) -> list[int]:
    """At most `most` positions, in order: the first two thirds of them, then the worst of the rest."""
    first = min(len(badness), most * 2 // 3)
    worst = first + np.argsort(-badness[first:], kind="stable")[: most - first]
    return [*range(first), *sorted(worst.tolist())]
