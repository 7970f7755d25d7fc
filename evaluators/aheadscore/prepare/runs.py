"""Runs: rows that follow each other sample by sample, as a forecast's or a series' rows usually do.

What holds for a run's first and last row holds in between, so only those two need to be checked and placed.
"""

from __future__ import annotations

import numpy as np

from aheadscore.blocks import Array, find
from aheadscore.prepare.batch import Forecasts, Observations
from aheadscore.prepare.grid import Grid

FEWEST_ROWS = 1 << 13
SHORTEST_MEAN_RUN = 7
PROBE = 2_000


def run_edges(table: Observations, grid: Grid) -> Array | None:
    """Each run's first row, and then the number of rows. None if the runs are too short to save any work."""
    if grid not in table.runs:
        table.runs[grid] = _find_edges(table, grid)
    return table.runs[grid]


def run_ends(edges: Array) -> Array:
    """Each run's first and last row, in turn."""
    return np.column_stack([edges[:-1], edges[1:] - 1]).ravel()


def _find_edges(table: Observations, grid: Grid) -> Array | None:
    constant, step = [table.series], None
    if isinstance(table, Forecasts):
        if table.origin is None and table.step is None:
            return None
        origins = None if table.origin is None else table.origin.values
        constant, step = (
            [column for column in (table.series, origins, table.in_sample) if column is not None],
            table.step,
        )

    def breaks(block: slice) -> Array:
        rows = slice(block.start, block.stop + 1)
        found = np.diff(grid.positions(table.time[rows])) != grid.width
        if step is not None:
            found |= np.diff(step[rows]) != 1
        for values in (column[rows] for column in constant):
            found |= values[1:] != values[:-1]
        return found

    if len(table) < max(FEWEST_ROWS, 1) or SHORTEST_MEAN_RUN * np.count_nonzero(breaks(slice(0, PROBE))) > PROBE:
        return None
    edges = np.concatenate(([0], find(len(table), breaks) + 1, [len(table)]))
    return edges if SHORTEST_MEAN_RUN * (len(edges) - 1) <= len(table) else None
