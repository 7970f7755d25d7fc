"""Making one table of several, with all their models as columns. Rows match by sample, series, time and step."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array, holds
from aheadscore.errors import Check
from aheadscore.read.cells import is_numeric
from aheadscore.table import checks
from aheadscore.table.counting import with_steps
from aheadscore.table.numbering import count_of, disagreeing, first_rows, number_rows, split_like, turns
from aheadscore.table.repeats import repeats_among, revises
from aheadscore.table.rows import Model, Rows
from aheadscore.table.settings import Settings
from aheadscore.times.times import NULL, Times

_KEYS = ("series", "time", "origin", "step", "lag", "in_sample", "event")
_SHARED = (*_KEYS, "naive", "scale", "squared_scale")


def joined(tables: Sequence[Rows], settings: Settings) -> Rows:
    """Every model, on every row that any has. The user's columns are those of the first table that has them."""
    first = next((rows for rows in tables if rows.actual is not None), tables[0])
    if all(_same_rows(first, rows) for rows in tables if rows is not first):
        models = tuple(model for rows in tables for model in rows.models)
        columns = {name: column for rows in reversed(tables) for name, column in rows.columns.items()}
        return replace(first, models=models, columns=columns)

    tables = on_one_clock(with_steps(tables, settings), settings)
    keys = {name: _stacked(tables, name) for name in _SHARED}
    stacked = Rows(first.ids, **keys, counted=True, roles=first.roles, of_classes=first.of_classes)
    subject = stacked.event
    if subject is None:
        subject = number_rows(stacked.series, settings.grid.positions(stacked.time))
    numbers, repeats = _matched(tables, stacked, subject)
    firsts, places = first_rows(numbers), split_like(numbers, tables)

    def spread(model: Model, own: Array) -> Model:
        def on_all_rows(values: Array) -> Array:
            found = np.full((len(firsts), *values.shape[1:]), np.nan)
            found[own] = values
            return found

        return replace(model.map(on_all_rows), has=np.bincount(own, minlength=len(firsts)) > 0)

    actual = _actuals(tables, split_like(subject, tables), settings)
    return replace(
        stacked.take(firsts),
        actual=None if actual is None else actual[subject[firsts]],
        repeats=repeats[firsts],
        models=tuple(spread(model, own) for rows, own in zip(tables, places, strict=True) for model in rows.models),
        columns=_gathered([rows.columns for rows in tables], places, len(firsts)),
        extra=_gathered([rows.extra for rows in tables], places, len(firsts)),
    )


def _same_rows(first: Rows, other: Rows) -> bool:
    def same(own: Any, theirs: Any) -> bool:
        if own is None or theirs is None:
            return own is theirs
        if isinstance(own, Times):
            return own.kind == theirs.kind and same(own.values, theirs.values) and same(own.second, theirs.second)
        return holds(len(own), lambda block: np.array_equal(own[block], theirs[block], equal_nan=own.dtype.kind == "f"))

    compared = _KEYS if other.actual is None else (*_KEYS, "actual")
    alike = len(first) == len(other) and first.roles.steps == other.roles.steps
    return alike and all(same(getattr(first, name), getattr(other, name)) for name in compared)


def on_one_clock(tables: Sequence[Rows], settings: Settings) -> list[Rows]:
    """The tables with zoned times and origins, if any of them has such or a clock change could blur theirs."""
    zone = settings.grid.zone
    kinds = {times.kind for rows in tables for times in (rows.time, rows.origin) if times}
    if "zoned" not in kinds and (zone is None or settings.events or settings.grid.unit not in ("elapsed", "unknown")):
        return list(tables)
    return [
        replace(rows, time=rows.time.zoned(zone), origin=rows.origin and rows.origin.zoned(zone)) for rows in tables
    ]


def _stacked(tables: Sequence[Rows], name: str) -> Any:
    """One column of all tables. Only origins and samples may be lacking in some."""
    columns = [getattr(rows, name) for rows in tables]
    like = next((column for column in columns if column is not None and len(column)), columns[0])
    if isinstance(like, Times):
        values = (
            np.full(len(rows), NULL) if own is None else own.values for rows, own in zip(tables, columns, strict=True)
        )
        return replace(like, values=np.concatenate(list(values)))
    values = (np.zeros(len(rows), bool) if own is None else own for rows, own in zip(tables, columns, strict=True))
    return None if like is None else np.concatenate(list(values))


def _matched(tables: Sequence[Rows], stacked: Rows, subject: Array) -> tuple[Array, Array]:
    """Each row's place in the joined table, and whether it is a repeat.

    Forecasts that were issued between the same two samples match latest first.
    """
    numbers = number_rows(subject, stacked.step, stacked.in_sample)
    repeats, turn = np.zeros(len(stacked), bool), np.zeros(len(stacked), np.int64)
    parts = (split_like(values, tables) for values in (numbers, repeats, turn))
    for rows, own, own_repeats, own_turn in zip(tables, *parts, strict=True):
        if len(shared := np.flatnonzero((np.bincount(own) > 1)[own])):
            if rows.origin is not None:
                shared = shared[np.argsort(~rows.origin.values[shared], kind="stable")]
            own_repeats[shared] = repeats_among(rows.take(shared), own[shared])
            own_turn[shared] = turns(2 * own[shared] + own_repeats[shared])
    return number_rows(numbers, repeats, turn) if repeats.any() or turn.any() else numbers, repeats


def _actuals(tables: Sequence[Rows], subjects: Sequence[Array], settings: Settings) -> Array | None:
    """By subject, from the tables that have actuals. Unless a table of actuals decides, they must agree."""
    found = None
    for rows, subject in zip(tables, subjects, strict=True):
        if rows.actual is None:
            continue
        found = np.full(max(map(count_of, subjects)), np.nan) if found is None else found
        known = ~np.isnan(rows.actual)
        if settings.actuals is None or settings.events:
            cause, fix = "[has|have] different actuals in the two tables", "Pass one table of actuals as actuals=..."
            checks.refuse(rows, revises(rows.actual, found[subject]), Check.ACTUALS_DIFFER, cause, fix, by_origin=False)
        found[subject[known]] = rows.actual[known]
        if (known & (found[subject] != rows.actual)).any():
            checks.actuals_agree(rows.take(known), disagreeing(subject[known], rows.actual[known]))
    return found


def _gathered(tables: Sequence[Any], places: Sequence[Array], count: int) -> dict[str, pa.ChunkedArray]:
    """Each of some columns, from the first table that has both it and the row."""
    found = {}
    for name in ChainMap(*tables):
        held = [(columns[name], own) for columns, own in zip(tables, places, strict=True) if name in columns]
        kinds = {column.type for column, _ in held}
        kind = kinds.pop() if len(kinds) == 1 else pa.float64() if all(map(is_numeric, kinds)) else pa.large_string()
        whole = pa.chunked_array([chunk for column, _ in held for chunk in column.cast(kind).chunks], kind)
        rows = first_rows(np.concatenate([own for _, own in held]), count)
        found[name] = whole.take(pa.array(rows, mask=rows < 0))
    return found
