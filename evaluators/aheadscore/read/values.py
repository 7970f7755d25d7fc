"""Finding the cells that hold a value given in an option, whether either of them is typed or is text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.read.cells import (
    Cells,
    among,
    as_typed,
    is_numeric,
    is_text,
    per_distinct,
    plain,
    plain_type,
    with_uuid_text,
)

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")  # with a leading zero, as in 06, it is an id
_TIME_UNITS = "minutes", "seconds", "milliseconds", "microseconds"
_MOST_DECIMALS = 18


def holds_any(cells: Cells, values: Iterable[Any], zone: str | None = None) -> Cells:
    """Which cells equal one of the values. None is an empty cell, and a time without a zone is in `zone`."""
    values, cells = list(values), with_uuid_text(cells)
    if is_text(cells.type):
        texts = spellings(values)
        return per_distinct(plain(cells), lambda text: among(pc.utf8_trim_whitespace(text).fill_null(""), texts))
    cells = plain(cells)
    typed = as_type(values, cells.type, zone)
    found = pc.is_in(cells, pa.array(typed, cells.type)) if typed else pa.repeat(False, len(cells))
    return pc.or_(found, pc.is_null(cells, nan_is_null=True)) if None in values else found


def without_missing(cells: Cells, missing: Iterable[str] | None) -> Cells:
    """The cells, empty where they hold one of the user's own spellings of a missing value, in any case."""
    if not missing or not len(cells) or pa.types.is_boolean(cells.type):
        return cells
    cells = plain(cells)
    forms = {form for text in missing for form in (text, text.lower(), text.upper(), text.title())}
    return pc.if_else(holds_any(cells, forms), pa.scalar(None, cells.type), cells)


def spellings(values: Iterable[Any]) -> list[str]:
    """The ways in which a file writes the values: 1 is also 1.0, and a day is also its midnight."""
    found = set()
    for value in values:
        text = "" if value is None else str(value).strip()
        found |= {text, as_typed(text) or ""}
        if text.lower() in ("true", "false"):
            found |= {text.lower(), text.title(), text.upper()}
        number = _number(value)
        if number is not None and (number == int(number) or not isinstance(value, str)):  # 1.10 may be a name
            padded = (f"{number:.{decimals}f}" for decimals in range(_MOST_DECIMALS + 1))
            found |= {form.replace(".", mark) for form in padded if Decimal(form) == number for mark in ".,"}
        elif number is not None:
            found.add(text.replace(".", ","))
        elif moment := _moment(value):
            forms = (moment.isoformat(joint, unit) for joint in " T" for unit in _TIME_UNITS)
            found |= {form for form in forms if datetime.fromisoformat(form) == moment}
            found |= {str(moment.date())} if moment.time() == time() else set()
    return sorted(found)


def as_type(values: Iterable[Any], type_: pa.DataType, zone: str | None = None) -> list[Any]:
    """Those of the values that a column of this type can hold, as it would give them back."""
    type_, typed = plain_type(type_), []
    for value in values:
        with suppress(pa.ArrowException, OverflowError):
            if (converted := _convert(value, type_, zone)) is not None:
                typed.append(pa.scalar(converted, type_).as_py())
    return typed


def _convert(value: Any, type_: pa.DataType, zone: str | None) -> Any:
    if is_numeric(type_):
        number = _number({"true": 1, "false": 0}.get(str(value).lower(), value))
        if number is None or pa.types.is_decimal(type_):
            return number
        if pa.types.is_floating(type_):
            return float(number)
        if pa.types.is_boolean(type_):
            return bool(number) if number in (0, 1) else None
        return int(number) if number == int(number) else None
    if not (moment := _moment(value)):
        return None
    if pa.types.is_date(type_):
        return moment.date() if moment.time() == time() else None
    if getattr(type_, "tz", None) and not moment.tzinfo:
        local = pc.assume_timezone(pa.scalar(moment), zone or type_.tz, ambiguous="earliest", nonexistent="latest")
        return local.as_py()
    return moment if pa.types.is_timestamp(type_) else None


def _number(value: Any) -> Decimal | None:
    if isinstance(value, bool | np.bool_):
        return Decimal(int(value))
    if isinstance(value, Real | Decimal):
        return number if (number := Decimal(str(value))).is_finite() else None
    return Decimal(value.strip()) if isinstance(value, str) and _NUMBER.fullmatch(value.strip()) else None


def _moment(value: Any) -> datetime | None:
    if isinstance(value, pd.Period):
        value = value.start_time
    if isinstance(value, date | np.datetime64) or (isinstance(value, str) and re.match(r"\s*\d{4}-\d\d-\d\d", value)):
        with suppress(ValueError):
            return datetime.fromisoformat(str(value).strip())
    return None
