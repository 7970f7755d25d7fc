"""Each series' own place on a grid: weekly series may end on different weekdays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, extremes, fill
from aheadscore.table import checks
from aheadscore.table.rows import Rows
from aheadscore.times.grid import Grid
from aheadscore.times.times import DAY


def usual_phases(tables: Sequence[Rows], grid: Grid) -> Array:
    """The phase that most of each series' rows have."""
    series = np.concatenate([rows.series for rows in tables])
    found = np.concatenate([positions_of(rows, grid) % grid.width for rows in tables])
    phases, greatest = extremes(series, found, tables[0].series_count)
    phases[phases > greatest] = grid.phase  # a series with no rows
    if (mixed := (phases < greatest)[series]).any():
        counts = pd.DataFrame({"series": series[mixed], "phase": found[mixed]}).groupby(["series", "phase"]).size()
        usual = counts.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("series")
        phases[usual["series"].to_numpy()] = usual["phase"].to_numpy()
    if grid.unit == "business":
        phases[phases % DAY == DAY - 1] = grid.phase  # a weekend is no series' phase
    return phases


def positions_of(rows: Rows, grid: Grid) -> Array:
    return fill(len(rows), np.int64, lambda block: grid.positions(rows.time[block]))


def checked_positions(rows: Rows, grid: Grid) -> Array:
    """Where a table's times lie on its grid. Those that are off it are refused."""
    positions = positions_of(rows, grid)
    if ((positions - grid.phase) % grid.width).any():
        checks.times_are_on_grid(rows, (positions - usual_phases([rows], grid)[rows.series]) % grid.width > 0, grid)
    return positions
