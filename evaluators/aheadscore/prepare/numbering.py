"""Numbering rows by what they hold in several columns. It hashes every row, so a tidy table does without it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, extremes
from aheadscore.read.base import plain_type


def number_rows(*columns: Array | None) -> Array:
    """Numbers from 0 that are equal where all columns are. NaN is a value, and a column that is None is passed over."""
    first, *others = (column for column in columns if column is not None)
    numbers = pd.factorize(first, use_na_sentinel=False)[0]
    for column in others:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(values) + codes)[0] if numbers.any() else codes
    return numbers


def number_together(tables: Sequence[Sequence[Any]]) -> tuple[list[Array], int]:
    """`number_rows` for several tables with the same columns, and how many numbers there are."""
    numbers = number_rows(*map(np.concatenate, zip(*tables, strict=True)))
    return np.split(numbers, np.cumsum([len(columns[0]) for columns in tables])[:-1]), count_of(numbers)


def encode_distinct(columns: Sequence[pa.ChunkedArray]) -> tuple[list[Array], pa.Array]:
    """Shared codes for ids of which nearly every row has its own, and the ids by code. Earlier columns' are lower."""
    kinds = {plain_type(column.type) for column in columns if len(column)}
    kind = kinds.pop() if len(kinds) == 1 and not kinds & {pa.string()} else pa.large_string()
    whole = pa.chunked_array([chunk.cast(kind) for column in columns for chunk in column.chunks if len(chunk)], kind)
    encoded = pc.dictionary_encode(whole.combine_chunks())
    return np.split(encoded.indices.to_numpy(), np.cumsum([len(column) for column in columns])[:-1]), encoded.dictionary


def count_of(numbers: Array) -> int:
    return int(numbers.max(initial=-1)) + 1


def turns(numbers: Array) -> Array:
    """For each row, how many earlier rows have its number."""
    return pd.Series(numbers).groupby(numbers, sort=False).cumcount().to_numpy()


def varies(numbers: Array, values: Array, count: int) -> Array:
    """For each number, whether its rows hold more than one value."""
    least, greatest = extremes(numbers, number_rows(values), count)
    return least < greatest


def any_row_of(numbers: Array, count: int) -> Array:
    """For each number, one of its rows, or -1."""
    rows = np.full(count, -1)
    rows[numbers] = np.arange(len(numbers))
    return rows
