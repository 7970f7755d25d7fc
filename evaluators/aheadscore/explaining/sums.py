"""The rows' terms, summed by block of time and by any of their keys."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aheadscore.blocks import Array
from aheadscore.explaining.keys import Key
from aheadscore.kernel.sum_by import sum_arrays

Cells = Mapping[Any, Array]
"""Rows, or sums of them: each term by its name, the `block`, and each key's codes by the key's number."""
MOST_COMBINATIONS = 20_000


class Sums:
    """The keys with few values are summed together once. Each of them, and each pair, then costs next to nothing."""

    def __init__(self, terms: Mapping[str, Array], blocks: Array, keys: Sequence[Key]) -> None:
        self._terms = ["rows", *terms]
        self._rows: Cells = {**terms, "rows": np.ones(len(blocks), bool), "block": blocks}
        self._rows = {**self._rows, **{number: key.codes for number, key in enumerate(keys)}}
        sizes = np.array([len(key.values) for key in keys], float)
        order = np.argsort(sizes)
        self._together: Cells = self._rows
        self._together = self.by(order[sizes[order].cumprod() <= MOST_COMBINATIONS].tolist())
        self.by_key = [self.by([number]) for number in range(len(keys))]
        self.by_block = self.by([])

    def by(self, keys: Sequence[int], only: Sequence[Any] = ()) -> Cells:
        """The sums by block and by some keys, perhaps `only` for some codes of each."""
        cells = self._together if all(key in self._together for key in keys) else self._rows
        which: Any = slice(None)
        if only:
            which = np.flatnonzero(
                np.logical_and.reduce([np.isin(cells[key], own) for key, own in zip(keys, only, strict=True)])
            )
        codes: Any = {name: cells[name][which] for name in (*keys, "block")}
        return sum_arrays(codes, {name: cells[name][which] for name in self._terms})

    def by_side(self, cells: Cells, is_new: Array, key: int | None = None) -> dict[str, Array]:
        """Each term's sums, with a row for before and one for after, and a column for each code of a key."""
        size = 1 if key is None else int(cells[key].max()) + 1
        places = is_new[cells["block"]] * size + cells.get(key, 0)
        return {name: np.bincount(places, cells[name], 2 * size).reshape(2, -1) for name in self._terms}
