"""Grouping steps into the report's bins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from aheadscore.blocks import Array

Bins = int | Sequence[int] | Literal["calendar"] | None
"""A width, upper edges, calendar days, or None for one bin."""


class Bin(NamedTuple):
    name: str
    first: int
    last: int
    """Its first and last step or, for a calendar bin, its day."""


def assign_bins(bins: Bins, steps: Array, days: Array) -> tuple[list[Bin], Array]:
    """The bins that some cells fall in, in order, and each cell's place among them. Steps are from 1."""
    if isinstance(bins, str):
        used, places = np.unique(days, return_inverse=True)
        return [Bin(f"D+{day}", day, day) for day in used.tolist()], places
    horizon = int(steps.max(initial=1))
    if bins is None or isinstance(bins, int):
        width = bins or horizon
        used, places = np.unique((steps.astype(np.int64) - 1) // width, return_inverse=True)
        spans = [(number * width + 1, (number + 1) * width) for number in used.tolist()]
    else:
        edges = [0, *bins, horizon]
        used, places = np.unique(np.searchsorted(bins, steps), return_inverse=True)
        spans = [(edges[number] + 1, edges[number + 1]) for number in used.tolist()]
    return [Bin(f"S+{first}:S+{last}", first, last) for first, last in spans], places
