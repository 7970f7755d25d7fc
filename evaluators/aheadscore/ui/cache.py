"""What was read or scored lately, within a budget of memory.

A key names runs by their ids. A day that is scored again gets a new run, so nothing here can go stale.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import pyarrow as pa

from aheadscore.results import Report
from aheadscore.ui.narrowing import HeldRows

BUDGET = 1_500_000_000
_LEAST = 200_000
_PER_SERIES, _PER_SCORE, _PER_ROW = 600, 32, 32

T = TypeVar("T")


class Cache:
    def __init__(self, budget: int = BUDGET) -> None:
        self._budget = budget + pa.total_allocated_bytes()
        self._entries: dict[Hashable, tuple[Any, int]] = {}
        """Each value with its size, the least recently used first."""

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """None stands for a file that could not be read, which is tried again next time."""
        value, size = self._entries.pop(key, None) or (made := make(), _size(made))
        if value is not None:
            self._entries[key] = value, size
        while self._entries and self._held() > self._budget:
            del self._entries[next(iter(self._entries))]
        return value

    def _held(self) -> int:
        """A span's table shares its days' memory, so Arrow is asked how much there is."""
        return pa.total_allocated_bytes() + sum(size for _, size in self._entries.values())


def _size(value: object) -> int:
    """In bytes, roughly, apart from Arrow's."""
    if isinstance(value, HeldRows):
        return _LEAST + _PER_ROW * len(value.table)
    if not isinstance(report := getattr(value, "report", value), Report):
        return _LEAST
    scores = sum(own["scored"] for own in report.counts.values()) if report.settings["scores"] else 0
    return _LEAST + _PER_SERIES * len(report.sum_tables.series) + _PER_SCORE * scores
