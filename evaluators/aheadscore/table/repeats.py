"""Rows that say something twice: exact repeats are scored once, and rows that disagree are refused."""

from __future__ import annotations

import numpy as np

from aheadscore.blocks import Array
from aheadscore.table import checks
from aheadscore.table.numbering import disagreeing, first_rows, number_rows
from aheadscore.table.rows import Rows
from aheadscore.times.times import NULL


def repeats_among(rows: Rows, subject: Array) -> Array:
    """A mask of the rows that repeat an earlier one. `subject` numbers their series and times, or their events."""
    origin = np.full(len(rows), NULL) if rows.origin is None else rows.origin.values
    identity = number_rows(subject, rows.in_sample, origin, np.where(origin == NULL, rows.lag, 0))  # type: ignore[arg-type]
    forecasts = [own for model in rows.models for own in (model.point, model.draw_spread, *model.quantiles.values())]
    differing = [disagreeing(identity, values) for values in (rows.step, *forecasts) if values is not None]
    checks.forecasts_agree(rows, np.logical_or.reduce(differing))
    for name, column in rows.columns.items():
        checks.own_columns_agree(rows, disagreeing(identity, column), name)
    return first_rows(identity)[identity] != np.arange(len(rows))


def revises(new: Array, old: Array) -> Array:
    """Where two actuals are both known and differ. A float32 copy, as Nixtla's libraries write, is no revision."""
    differ = (old < new) | (old > new)
    return differ & (old != new.astype(np.float32)) & (new != old.astype(np.float32)) if differ.any() else differ
