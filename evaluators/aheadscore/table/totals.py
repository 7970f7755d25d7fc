"""Series and lines that add up the others. Scored as members, they would outweigh them all."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array
from aheadscore.columns import Columns
from aheadscore.errors import Doubt
from aheadscore.read.cells import TOTAL, as_numbers, as_text, is_numeric, is_text, matches, per_distinct, plain
from aheadscore.table.rows import Batch, Rows

MARKED = "__total|<aggregated>"
CLOSE = 0.01
FEWEST_SERIES = 3
ROWS_A_SERIES, FEWEST_ROWS = 8, 20_000
"""So many rows, drawn by lot, show the sizes of a larger table's series."""


class Sizes(NamedTuple):
    """Of a batch's series that are not all 0, by their mean values."""

    series: int
    total: float
    largest: float
    largest_ids: tuple[Any, ...]


def doubt(what: str) -> Doubt:
    answers = [{"totals": "drop"}, {"totals": "keep"}]
    return Doubt(f"{what}, and would be scored as one more.", "Say what to do with totals=...", answers, answers[1])


def named_rows(table: pa.Table, roles: Columns, ids: Sequence[Any]) -> Array:
    """A mask of the stored rows that are marked or named as totals, or are of the series with these ids."""
    if not roles.series:
        return total_lines(table, roles)
    columns = [plain(table[name]) for name in roles.series]
    if ids:
        masks = (
            pc.equal(as_text(column), as_text(pa.array([own]))[0]) for column, own in zip(columns, ids, strict=True)
        )
        return np.asarray(reduce(pc.and_, masks).fill_null(False))
    masks = (per_distinct(as_text(column), lambda text: matches(text, f"{MARKED}|{TOTAL}")) for column in columns)
    return np.asarray(reduce(pc.or_kleene, masks).fill_null(False))


def total_lines(table: pa.Table, roles: Columns) -> Array:
    """With no series and no time: the lines that are called Total, or sum up the lines above or all others."""
    found = np.zeros(len(table), bool)
    if roles.time or roles.origin or roles.id or len(table) < FEWEST_SERIES:
        return found
    labels = as_text(plain(table[roles.label])) if roles.label else pa.nulls(len(table), pa.string())
    found |= np.asarray(matches(labels, TOTAL).fill_null(False))
    columns = [table[name] for name in (roles.actual, roles.forecast) if name in table.column_names]
    if len(columns) < 2 or not all(is_numeric(column.type) for column in columns):
        return found
    values, start = np.nan_to_num(np.column_stack(list(map(as_numbers, columns)))), 0
    for row in np.flatnonzero(np.asarray(matches(labels, r".*\b(sub)?total\b.*").fill_null(False))).tolist():
        found[row] |= _is_sum(values[row], values[start:row])
        start = row + 1
    if not found.any():
        row = int(np.abs(values[:, 0]).argmax())
        found[row] = _is_sum(values[row], np.delete(values, row, axis=0))
    return found


def _is_sum(total: Array, parts: Array) -> bool:
    return bool(
        (np.count_nonzero(parts, axis=0) > 1).all() and np.allclose(total, parts.sum(axis=0), rtol=CLOSE, atol=0)
    )


def names_of_totals(ids: pa.Table) -> list[str]:
    """The ids that mark or name a series as a total."""
    texts = (column for column in ids.columns if is_text(column.type))
    return [name for text in texts for name in text.filter(matches(text, f"{MARKED}|{TOTAL}")).unique().to_pylist()]


def is_marked(name: str) -> bool:
    return bool(re.fullmatch(MARKED, name))


def sizes(rows: Rows, values: Array | None) -> Sizes:
    some: Any = slice(None)
    if len(rows) > (enough := FEWEST_ROWS + ROWS_A_SERIES * rows.series_count):
        some = np.sort(np.random.default_rng(0).integers(0, len(rows), enough))
    if values is None or not len(rows):
        return Sizes(0, 0.0, 0.0, ())
    known = ~np.isnan(own := values[some])
    series = rows.series[some][known]
    means = np.bincount(series, np.abs(own[known]), 1) / np.bincount(series, minlength=1).clip(1)
    ids = tuple(column[int(means.argmax())].as_py() for column in rows.ids.columns)
    return Sizes(int(np.count_nonzero(means)), float(means.sum()), float(means.max()), ids)


def mean_size(batches: Sequence[Sizes]) -> float:
    return sum(own.total for own in batches) / max(sum(own.series for own in batches), 1)


def suspect(batches: Sequence[Sizes]) -> tuple[Any, ...] | None:
    """The ids of a series that is about as large as all others together."""
    top = max(batches, key=lambda own: own.largest, default=None)
    if top is None or sum(own.series for own in batches) < FEWEST_SERIES:
        return None
    others = sum(own.total for own in batches) - top.largest
    return top.largest_ids if 0.7 * others < top.largest < 1.4 * others else None


def sums_by_time(ids: Sequence[Any], batch: Batch, settings: object) -> pd.DataFrame:
    """The actuals of the series with these ids, in the column True, and the sum of the others', in False."""
    rows = batch.actuals or batch.forecasts[0]
    is_it = np.logical_and.reduce([column.to_numpy() == own for column, own in zip(rows.ids.columns, ids, strict=True)])
    frame = pd.DataFrame({"series": rows.series, "time": rows.time.values, "actual": rows.actual}).dropna()
    are_forecast = frame["time"].isin(batch.forecasts[0].time.values)
    frame = (frame[are_forecast] if are_forecast.any() else frame).drop_duplicates(["series", "time"])
    return frame.groupby(["time", is_it[frame["series"]]])["actual"].sum().unstack().reindex(columns=[False, True])


def adds_up(batches: Sequence[pd.DataFrame]) -> bool:
    both = pd.concat(batches).groupby(level=0).sum(min_count=1).dropna()
    return len(both) > 0 and bool(np.allclose(both[True], both[False], rtol=CLOSE, atol=0))


def refuse_lines(table: pa.Table, roles: Columns) -> None:
    if not (roles.series or roles.time) and len(lines := np.flatnonzero(total_lines(table, roles))):
        column = str(roles.label or roles.actual)
        raise doubt(f"The line with {table[column][int(lines[0])].as_py()!r} in {column!r} seems to sum up others")
