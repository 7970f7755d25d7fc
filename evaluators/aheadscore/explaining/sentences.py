"""What an explanation says. A rise is concentrated somewhere, and is never said to be caused by it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.errors import plural
from aheadscore.explaining.explanation import Explanation, value_name
from aheadscore.explaining.search import LEAST_BLOCKS
from aheadscore.results.figures import percent
from aheadscore.results.words import clip, sentence

NOTABLE = 0.01
"""A value is pointed out if its share of the error, or of the change, is this far beyond its share of the weight."""


def on_error(why: Explanation) -> list[str]:
    """The metric, and where its error is thickest."""
    found = [f"{sentence(why.metric.label)} is {why.figures([why.value])[0]} on {plural(why.rows, 'row')}."]
    basis = "rows" if why.whole.weight == why.rows else "weight"  # a row that the metric leaves out has none
    for key, row in _most_uneven(why):
        naive = "" if pd.isna(row.naive_share) else f" and {percent(row.naive_share)} of the {why.naive}'s error"
        found.append(
            f"{percent(row.share)} of the error lies in {_name({key: row.value})}, which has "
            f"{percent(row.weight / why.whole.weight)} of the {basis}{naive}."
        )
    return found


def on_change(why: Explanation) -> str:
    before, after = why.figures([why.before, why.after])
    moved = "stayed at" if before == after else f"{'rose' if why.whole.rate > 0 else 'fell'} from {before} to"
    return f"{sentence(why.metric.label)} {moved} {after} since {why.since}."


def on_cause(why: Explanation, row: pd.Series) -> str:
    opening = "The rise" if why.whole.rate > 0 else "Some rows got worse all the same, and the rise"
    return f"{opening} is concentrated in {_part(why, why.cause or {}, row)}"


def on_no_cause(why: Explanation, is_new: Array, blocks: str) -> Iterator[str]:
    """Why none is named, and where the change is thickest."""
    counts = np.bincount(is_new)
    if (counts < LEAST_BLOCKS).any():
        yield "Naming a cause takes {} {} before and {} after, and there are {} and {}.".format(
            LEAST_BLOCKS[0], blocks, LEAST_BLOCKS[1], *counts
        )
    else:
        yield "No slice got clearly worse than the rest."
    for key, row in _most_uneven(why):
        yield f"For its size, the largest part of the change is in {_part(why, {key: row.value}, row)}"


def _most_uneven(why: Explanation) -> list[tuple[str, pd.Series]]:
    """The key and row of the value whose part is furthest beyond its share of the weight, if any is notable."""
    most, found = NOTABLE, []
    for key, frame in why.frames.items() if abs(why.whole.part) > 1e-9 * abs(why.size) else ():
        beyond = (frame.part / why.whole.part - frame.weight / why.whole.weight).round(9)
        if beyond.max() > most:
            most, found = beyond.max(), [(key, frame.loc[beyond.idxmax()])]
    return found


def _part(why: Explanation, values: Mapping[str, Any], row: pd.Series) -> str:
    before, after, part = *why.figures([row.before, row.after]), *why.signed([row.part])
    went = f"went from {before} to {after}"
    if pd.isna(row.before) or pd.isna(row.after):
        went = f"had no value before, and is at {after}" if pd.notna(row.after) else "has no value of its own now"
    return f"{_name(values)}, which {went}. That moves the whole by {part}."


def _name(values: Mapping[str, Any]) -> str:
    return " with ".join(f"{clip(key, 40)} “{value_name(value)}”" for key, value in values.items())
