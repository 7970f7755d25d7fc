"""Each series' own place on a grid: weekly series may end on different weekdays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, extremes, fill
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import Observations, SeriesBatch
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.times import DAY


def usual_phases(tables: Sequence[Observations], grid: Grid, series_count: int) -> Array:
    """The phase that most of each series' rows have."""

    def phase_of(table: Observations) -> Array:
        return fill(len(table), np.int64, lambda block: grid.positions(table.time[block]) % grid.width)

    series = np.concatenate([table.series for table in tables])
    found = np.concatenate([phase_of(table) for table in tables])
    phases, greatest = extremes(series, found, series_count)
    phases[phases > greatest] = grid.phase  # a series with no rows
    if (mixed := phases < greatest).any():
        rows = mixed[series]
        counts = pd.DataFrame({"series": series[rows], "phase": found[rows]}).groupby(["series", "phase"]).size()
        usual = counts.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("series")
        phases[usual["series"].to_numpy()] = usual["phase"].to_numpy()
    if grid.unit == "business":
        phases[phases % DAY == DAY - 1] = grid.phase  # a weekend is no series' phase
    return phases


def checked_positions(batch: SeriesBatch, table: Observations, grid: Grid) -> Array:
    """Where one table's times lie on its grid. Those that are off it are refused."""
    positions = fill(len(table), np.int64, lambda block: grid.positions(table.time[block]))
    if ((positions - grid.phase) % grid.width).any():
        off = (positions - usual_phases([table], grid, batch.series_count)[table.series]) % grid.width
        row_checks.times_are_on_grid(batch, table, np.flatnonzero(off), grid, with_origins=False)
    return positions
