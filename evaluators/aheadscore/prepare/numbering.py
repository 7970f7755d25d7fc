"""Numbering rows by what they hold in several columns. It hashes every row, so a tidy table does without it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, extremes


def number_rows(*columns: Array | None) -> Array:
    """Numbers from 0 that are equal where all columns are. NaN is a value, and a column that is None is passed over."""
    first, *others = (column for column in columns if column is not None)
    numbers = pd.factorize(first, use_na_sentinel=False)[0]
    for column in others:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(values) + codes)[0]
    return numbers


def number_together(tables: Sequence[Sequence[Any]]) -> tuple[list[Array], int]:
    """`number_rows` for several tables with the same columns, and how many numbers there are."""
    numbers = number_rows(*map(np.concatenate, zip(*tables, strict=True)))
    return np.split(numbers, np.cumsum([len(columns[0]) for columns in tables])[:-1]), count_of(numbers)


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
