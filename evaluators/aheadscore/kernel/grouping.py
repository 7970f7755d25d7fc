"""Numbering the groups that rows fall in, and keeping sums by those numbers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, fill

DIRECT_KEYS = 1 << 16


@dataclass(frozen=True)
class Numbering:
    """Numbers from 0 for integers in a range: the range itself or, if it is long and sparse, those that occur."""

    size: int
    first: int
    occurring: pd.Index | None = None

    @classmethod
    def of(cls, first: int, last: int, rows: int, keys: Callable[[slice], Array]) -> Numbering:
        if last - first < max(DIRECT_KEYS, rows):
            return cls(last - first + 1, first)
        occurring = pd.Index(np.sort(pd.unique(fill(rows, np.int64, keys))))
        occurring.get_indexer(occurring[:1])  # builds its hash table before several threads ask for it
        return cls(len(occurring), first, occurring)

    def numbers(self, keys: Array) -> Array:
        if self.occurring is not None:
            return self.occurring.get_indexer(keys)
        return keys - self.first if self.first else keys

    def keys(self, numbers: Array) -> Array:
        return numbers + self.first if self.occurring is None else self.occurring.to_numpy()[numbers]


class Totals(defaultdict[str, Array]):
    """Sums by group, under names."""

    def __init__(self, size: int) -> None:
        super().__init__(lambda: np.zeros(size))

    @staticmethod
    def merge(several: Sequence[Totals]) -> Totals:
        first, *others = several
        for other in others:
            for name, sums in other.items():
                first[name] += sums
        return first
