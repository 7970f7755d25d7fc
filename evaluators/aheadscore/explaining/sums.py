"""The rows' terms, summed by block of time and by any of their keys."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aheadscore.blocks import Array
from aheadscore.explaining.keys import Key
from aheadscore.kernel.sum_by import sum_arrays

Cells = dict[Any, Array]
"""Rows, or sums of them: each term by its name, the `block`, and each key's codes by the key's number."""
MOST_COMBINATIONS = 20_000


class Sums:
    """The keys with few values are summed together once. Each of them, and each pair, then costs next to nothing."""

    def __init__(self, terms: Mapping[str, Array], blocks: Array, is_new: Array, keys: Sequence[Key]) -> None:
        """`is_new` says of each block whether it is after the split."""
        self._terms, self.is_new = list(terms), is_new
        self._rows: Cells = {**terms, "block": blocks, **dict(enumerate(key.codes for key in keys))}
        self._together = self._rows
        sizes = np.array([len(key.values) for key in keys], float)
        order = np.argsort(sizes)
        self._together = self.by(order[sizes[order].cumprod() <= MOST_COMBINATIONS].tolist())
        self.by_key = [self.by([number]) for number in range(len(keys))]
        self.by_block = self.by([])

    def by(self, keys: Sequence[int], only: Sequence[Any] = ()) -> Cells:
        """The sums by block and by some keys, perhaps `only` for some codes of each."""
        cells = self._together if self._together.keys() >= set(keys) else self._rows
        masks = [np.isin(cells[key], codes) for key, codes in zip(keys, only, strict=False)]
        wanted = np.logical_and.reduce(masks)
        which = slice(None) if wanted.all() else np.flatnonzero(wanted)
        labels: Cells = {name: cells[name][which] for name in (*keys, "block")}
        return sum_arrays(labels, {name: cells[name][which] for name in self._terms})

    def by_side(self, cells: Cells, key: int | None = None, size: int = 1) -> Cells:
        """Each term's sums, with a row for before and one for after, and a column for each of a key's codes."""
        places = self.is_new[cells["block"]] * size + cells.get(key, 0)
        return {name: np.bincount(places, cells[name], 2 * size).reshape(2, size) for name in self._terms}
