"""Runs: rows that follow each other sample by sample, as a forecast's or a series' rows usually do.

What holds for a run's first and last row holds in between. So only those two are laid on the timeline and checked,
and the slots and steps of the others are counted out when a block of rows is read.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from aheadscore.blocks import Array, find
from aheadscore.prepare.batch import Forecasts, Observations
from aheadscore.prepare.grid import Grid

FEWEST_ROWS = 1 << 15
SHORTEST_MEAN_RUN = 7
PROBE = 2_000


@dataclass(frozen=True)
class Runs:
    edges: Array
    """Each run's first row, and then the number of rows."""

    @classmethod
    def of(cls, table: Observations, grid: Grid) -> Runs | None:
        """The table's runs, if it is worth the while."""
        forecasts = table if isinstance(table, Forecasts) else None
        if len(table) < FEWEST_ROWS or (forecasts and forecasts.origin is None and forecasts.step is None):
            return None

        def breaks(block: slice) -> Array:
            rows = slice(block.start, block.stop + 1)
            found = np.diff(grid.positions(table.time[rows])) != grid.width
            constant = [table.series]
            if forecasts is not None:
                constant += [forecasts.origin and forecasts.origin.values, forecasts.in_sample]  # type: ignore[list-item]
                if forecasts.step is not None:
                    found |= np.diff(forecasts.step[rows]) != 1
            for values in (column[rows] for column in constant if column is not None):
                found |= values[1:] != values[:-1]
            return found

        if SHORTEST_MEAN_RUN * np.count_nonzero(breaks(slice(0, PROBE))) > PROBE:
            return None
        edges = np.concatenate(([0], find(len(table), breaks) + 1, [len(table)]))
        return cls(edges) if SHORTEST_MEAN_RUN * (len(edges) - 1) <= len(table) else None

    @property
    def ends(self) -> Array:
        """Each run's first and last row, in turn."""
        return np.column_stack([self.edges[:-1], self.edges[1:] - 1]).ravel()

    def rises(self, at_ends: Array) -> bool:
        """Whether a quantity grows by one a row."""
        return np.array_equal(at_ends[1::2] - at_ends[::2], np.diff(self.edges) - 1)

    def rising(self, at_ends: Array) -> CountedOut:
        return CountedOut(self.edges, (at_ends[::2] - self.edges[:-1]).astype(at_ends.dtype), True)

    def constant(self, at_ends: Array) -> CountedOut:
        return CountedOut(self.edges, at_ends[::2].copy(), False)


@dataclass(frozen=True)
class CountedOut:
    """An integer for each row, kept as one for each run. It is indexed as an array is."""

    edges: Array
    values: Array
    add_row_number: bool

    def __len__(self) -> int:
        return int(self.edges[-1])

    def __getitem__(self, rows: Any) -> Array:
        if not isinstance(rows, slice):
            if len(rows) and (stop := rows.max() + 1) - (start := rows.min()) < 8 * len(rows):
                return self[start:stop].take(rows - start)
            return self.values[self.edges.searchsorted(rows, "right") - 1] + (rows if self.add_row_number else 0)
        values, edges = self.runs(rows)
        found = values.repeat(edges[1:] - edges[:-1])
        if self.add_row_number:
            found += np.arange(edges[0], edges[-1], dtype=found.dtype)
        return found

    def runs(self, rows: slice) -> tuple[Array, Array]:
        """The values and edges of the runs in a block."""
        start, stop, _ = rows.indices(len(self))
        first, last = self.edges.searchsorted([start + 1, max(stop, start + 1)])
        edges = self.edges[first - 1 : last + 1].copy()
        edges[0], edges[-1] = start, stop
        return self.values[first - 1 : last], edges


PerRow = Array | CountedOut
