"""Telling whether a day's input has changed.

Rows are hashed one by one and the hashes summed, so neither their order nor their split into parts matters.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.prepare.batch import Forecasts, Observations, SeriesBatch

INPUTS = "aheadscore_inputs"
"""A column with the hash of the features behind a prediction. It stands in for the prediction, which may not repeat."""
_MODULUS = 2**64


@dataclass(frozen=True)
class Mark:
    """The number of some forecasts, and the summed hashes of them and of their actuals."""

    rows: int = 0
    forecasts: int = 0
    actuals: int = 0

    @classmethod
    def of(cls, forecasts: Array, actuals: Array) -> Mark:
        return cls(len(forecasts), int(forecasts.sum()), int(actuals.sum()))

    def __add__(self, other: Mark) -> Mark:
        hashes = (self.forecasts + other.forecasts) % _MODULUS, (self.actuals + other.actuals) % _MODULUS
        return Mark(self.rows + other.rows, *hashes)


def fingerprint(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def actual_hashes(batch: SeriesBatch) -> Array:
    assert batch.actuals is not None
    return _hashes(batch, batch.actuals, [])


def forecast_hashes(batch: SeriesBatch, table: Forecasts) -> Array:
    values = [table.extra[INPUTS].to_numpy()] if INPUTS in table.extra else [table.forecast, *table.quantiles.values()]
    in_sample = np.zeros(len(table), bool) if table.in_sample is None else table.in_sample
    return _hashes(batch, table, [table.origin.values if table.origin else None, table.step, in_sample, *values])


def feature_hashes(features: pd.DataFrame) -> Array:
    numbers = dict.fromkeys(features.select_dtypes("number"), float)  # one missing cell turns integers into floats
    return pd.util.hash_pandas_object(features.astype(numbers), index=False, categorize=False).to_numpy().view(np.int64)


def _hashes(batch: SeriesBatch, table: Observations, more: Iterable[Array | None]) -> Array:
    names = (pd.util.hash_array(ids.cast(pa.string()).to_numpy(), categorize=False) for ids in batch.ids.columns)
    series = _mixed(np.zeros(batch.series_count, np.uint64), names)
    return _mixed(series[table.series], [table.time.values, table.actual, *more])


def _mixed(hashes: Array, columns: Iterable[Array | None]) -> Array:
    for column in columns:
        if column is not None:
            values = np.where(np.isnan(column), np.nan, column) if column.dtype.kind == "f" else column
            hashes = pd.util.hash_array(hashes + np.uint64(1) ^ pd.util.hash_array(values))
    return hashes
