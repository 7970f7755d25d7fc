"""Folders such as `store=06` and `date=2024-03-13`."""

from __future__ import annotations

from calendar import monthrange
from collections.abc import Mapping
from datetime import date
from typing import TypeAlias
from urllib.parse import unquote

from aheadscore.read.base import column_key
from aheadscore.read.date_text import readings

Partition: TypeAlias = Mapping[str, str | None]
Span: TypeAlias = tuple[date, date]

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_DAY_KEYS = ("date", "day", "dt", "ds", "event_date", "target_date")


def partition_of(path: str) -> Partition:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, equals, value in pairs if equals}


def is_dated(partition: Partition) -> bool:
    return any(day_in(partition, key) for key in partition) or named_days(partition) is not None


def day_in(partition: Partition, column: str) -> Span | None:
    """The day that a folder gives its files as their value of the column, if it starts with its year."""
    value = next((value for key, value in partition.items() if column_key(key) == column_key(column)), None) or ""
    days = set(readings(value[:10]).values()) if value[:4].isdigit() else set()
    return (min(days), max(days)) if days else None


def named_days(partition: Partition) -> Span | None:
    """The first and last day that folders such as `date=2024-03-13` or `year=2024/month=03` seem to hold."""
    if day := next(filter(None, (day_in(partition, key) for key in _DAY_KEYS)), None):
        return day
    parts = {column_key(key): int(value) for key, value in partition.items() if value and value.isdecimal()}
    try:
        year, last_month = parts["year"], parts.get("month", 12)
        last_day = parts.get("day", monthrange(year, last_month)[1])
        return date(year, parts.get("month", 1), parts.get("day", 1)), date(year, last_month, last_day)
    except (KeyError, ValueError, OverflowError):
        return None
