"""Actuals that leave out their zeros, as a table of sales does on the days when nothing was sold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from aheadscore.blocks import extremes, find
from aheadscore.errors import InputError
from aheadscore.table.own_columns import column_at
from aheadscore.table.phases import checked_positions
from aheadscore.table.rows import Batch, Rows
from aheadscore.table.settings import Settings

MOST_FILLED = 250_000_000


def with_zeros(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """A row of 0 for each absent time from a series' first row to the table's end, unless a forecast has its actual."""
    grid, end = settings.grid_of(rows), settings.actuals_end
    if rows.models or rows.actual is None or end is None or not len(rows) or grid.unit == "unknown":
        return rows
    positions = checked_positions(rows, grid)
    first, last = extremes(rows.series, positions, rows.series_count)
    spans = np.where(first <= last, (np.maximum(last, end) - first) // grid.width + 1, 0)
    if spans.sum(dtype=np.float64) > MOST_FILLED:
        raise InputError(
            f"absent='zero' would fill in more than the limit of {MOST_FILLED:,} actuals at once, with freq="
            f"{grid.freq!r} and a last time of {grid.moments(np.array([end])).text(0)}. Look for a mistyped year, or "
            "check freq."
        )

    starts = spans.cumsum() - spans
    absent = np.ones(spans.sum(), bool)
    absent[starts[rows.series] + (positions - first[rows.series]) // grid.width] = False
    for own in batch.forecasts:
        if own.actual is not None and settings.grid_of(own).length == grid.length:
            sample = (grid.positions(own.time) - first[own.series]) // grid.width
            brought = (sample >= 0) & (sample < spans[own.series]) & ~np.isnan(own.actual)
            absent[(starts[own.series] + sample)[brought]] = False

    holes = find(len(absent), absent.__getitem__)
    counts = np.diff(holes.searchsorted(np.append(starts, len(absent))))
    series = np.append(rows.series, np.arange(rows.series_count, dtype=np.int32).repeat(counts))
    filled = np.arange(len(series)) >= len(rows)
    new = {name: column_at(rows, name, np.full(len(holes), -1), series[len(rows) :]) for name in rows.columns}
    return replace(
        rows,
        series=series,
        time=grid.moments(np.append(positions, (holes - starts.repeat(counts)) * grid.width + first.repeat(counts))),
        actual=np.append(rows.actual, np.zeros(len(holes))),
        vintage=None,
        columns={name: pa.chunked_array(own.chunks + new[name].chunks, own.type) for name, own in rows.columns.items()},
        filled=filled,
    )
