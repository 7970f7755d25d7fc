"""Telling whether a day's input has changed.

Rows are hashed one by one and the hashes summed, so neither their order nor their split into batches matters.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array
from aheadscore.read.base import plain_type
from aheadscore.table.draws import as_matrix
from aheadscore.table.numbering import hash_text
from aheadscore.table.rows import Rows

INPUTS = "aheadscore_inputs"
"""A column with the hash of the features behind a prediction. It stands in for the prediction, which may not repeat."""
_MODULUS = 2**64


@dataclass(frozen=True)
class Mark:
    """The number of some forecasts, and the summed hashes of them and of their actuals."""

    rows: int = 0
    unnamed: int = 0
    """How many of the rows name no version."""
    forecasts: int = 0
    actuals: int = 0
    earlier_actuals: int = 0
    """Those that are history only because it counts back from the origin. Format 1's fingerprints leave them out."""

    def __add__(self, other: Mark) -> Mark:
        return Mark(*(add_hashes(*pair) for pair in zip(astuple(self), astuple(other), strict=True)))

    def fingerprints(self, *facts: object) -> tuple[str, str]:
        """The day's fingerprint, and the one that format 1 gave it. They are equal unless `history` cuts in."""
        first = {"rows": self.rows, "forecasts": self.forecasts, "actuals": self.actuals}
        whole = {**first, "earlier": self.earlier_actuals} if self.earlier_actuals else first
        return fingerprint(whole, *facts), fingerprint(first, *facts)


def add_hashes(*hashes: int) -> int:
    return sum(hashes) % _MODULUS


def fingerprint(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def actual_hashes(actuals: Rows) -> Array:
    return _hashes(actuals, [])


def forecast_hashes(rows: Rows) -> Array:
    (model,) = rows.models
    values = [rows.extra[INPUTS].to_numpy()] if INPUTS in rows.extra else [model.point, *model.quantiles.values()]
    if model.draws is not None and INPUTS not in rows.extra:
        values.append(_draw_hashes(model.draws))
    in_sample = np.zeros(len(rows), bool) if rows.in_sample is None else rows.in_sample
    return _hashes(rows, [rows.origin.values if rows.origin else None, rows.step, in_sample, *values])


def feature_hashes(features: pd.DataFrame) -> Array:
    numbers = dict.fromkeys(features.select_dtypes("number"), float)  # one missing cell turns integers into floats
    return pd.util.hash_pandas_object(features.astype(numbers), index=False, categorize=False).to_numpy().view(np.int64)


def column_hashes(table: pa.Table, names: Iterable[str]) -> Array:
    """A hash of each row's values in some columns."""
    return _mixed(np.zeros(len(table), np.uint64), (_hashable(table[name]) for name in names))


def _hashable(column: pa.ChunkedArray) -> Array:
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.int64()).fill_null(0).to_numpy()
    if pa.types.is_floating(column.type):  # sums differ in their last digits with the order of their terms
        return column.to_numpy().astype(np.float32)
    return _draw_hashes(as_matrix(column)) if pa.types.is_large_list(column.type) else _text_hashes(column)


def _draw_hashes(draws: Array) -> Array:
    each = pd.util.hash_array(draws.ravel()).reshape(draws.shape)
    return np.where(np.isnan(draws), np.uint64(0), each).sum(axis=1)


def _hashes(table: Rows, more: Iterable[Array | None]) -> Array:
    series = _mixed(np.zeros(table.series_count, np.uint64), map(_text_hashes, table.ids.columns))
    own_columns = (_text_hashes(table.columns[name]) for name in sorted(table.columns))
    return _mixed(series[table.series], [table.time.values, table.actual, *more, *own_columns])


def _text_hashes(column: pa.ChunkedArray) -> Array:
    """The same for 7, 7.0 and "7", since a source's types can change from day to day."""
    column = column.cast(plain_type(column.type))
    distinct = pc.unique(column)
    return hash_text(distinct.cast(pa.string()))[pc.index_in(column, distinct).to_numpy()]


def _mixed(hashes: Array, columns: Iterable[Array | None]) -> Array:
    for column in columns:
        if column is not None:
            values = np.where(np.isnan(column), np.nan, column) if column.dtype.kind == "f" else column
            hashes = pd.util.hash_array(hashes + np.uint64(1) ^ pd.util.hash_array(values))
    return hashes
