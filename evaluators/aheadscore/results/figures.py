"""Numbers as people read them. Each keeps its own significant digits, whatever stands beside it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

UNDEFINED = "–"
LEAST_DIGITS = 3
MOST_DECIMALS = 8
ROUNDING = 1e-12
"""A number this small beside another is a rounding error away from 0."""


def number(value: float | None) -> str:
    """About four significant digits."""
    if value is None or value != value:
        return UNDEFINED
    if 1_000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.{max(4, _decimals_below_one(value))}g}"


def column(values: Iterable[float | None], digits: int = 4, least_decimals: int = 0) -> list[str]:
    """Numbers that share the decimals of a typical one, so that they line up, unless they are far from it in size."""
    numbers = [math.nan if value is None else float(value) for value in values]
    largest = max((abs(value) for value in numbers if math.isfinite(value)), default=0)
    numbers = [0.0 if abs(value) < ROUNDING * min(largest, 1e3) else value for value in numbers]
    sizes = sorted(abs(value) for value in numbers if value and math.isfinite(value)) or [1.0]
    shared = _decimals(sizes[(len(sizes) - 1) * 3 // 4], digits)

    def written(value: float) -> str:
        if not math.isfinite(value):
            return UNDEFINED
        if not value:
            return f"{0:.{max(least_decimals, shared)}f}" if shared <= MOST_DECIMALS else "0"
        fewest, most = _decimals(value, min(digits, LEAST_DIGITS)), _decimals(value, digits + 2)
        decimals = max(least_decimals, fewest, min(shared, most), _decimals_below_one(value))
        return f"{value:,.{decimals}f}" if decimals <= MOST_DECIMALS and abs(value) < 1e12 else f"{value:.{digits}g}"

    return [written(value) for value in numbers]


def percent(share: float, decimals: int = 0) -> str:
    """A share that is never rounded to none or to all: 0.00012 is "0.012%", and 0.9994 is "99.94%"."""
    size = 1 if math.isclose(abs(share), 1, rel_tol=ROUNDING) else abs(share)
    if 0 < size < 1e-6 or 1 - 1e-6 < size < 1:
        return f"{100 * share:.2g}%" if size < 0.5 else "over 99.9999%"
    if 0 < size < 0.01:
        decimals = max(decimals, _decimals(100 * size, 2))
    elif 0.99 < size < 1:
        decimals = max(decimals, _decimals(100 * (1 - size), 1))
    return f"{share:z,.{decimals}%}"


def change(relative: float) -> str:
    """A relative change with its sign: "-12.5%", or "-0.031%"."""
    return "+" * (relative > 0) + percent(relative, 1)


def p_value(p: float | None) -> str:
    return UNDEFINED if p is None or p != p else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _decimals(value: float, digits: int) -> int:
    """How many decimals show so many significant digits."""
    return max(0, digits - 1 - math.floor(math.log10(abs(value)) + 1e-9))


def _decimals_below_one(value: float) -> int:
    """How many keep an accuracy of 0.99996 from reading as perfect."""
    return _decimals(1 - value, 1) if 0.999 < value < 1 - 1e-7 else 0


def as_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """A table's rows for JSON, with None for what is undefined."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
