"""Actuals that leave out their zeros, as a table of sales does on the days when nothing was sold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array, extremes, find
from aheadscore.errors import InputError
from aheadscore.prepare.batch import Forecasts, Observations, SeriesBatch
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.numbering import any_row_of, varies
from aheadscore.prepare.phases import checked_positions
from aheadscore.prepare.series import encode
from aheadscore.prepare.times import Times

MOST_FILLED = 250_000_000


def with_zeros(batch: SeriesBatch, grid: Grid, end: Times, own_actuals: list[Forecasts]) -> SeriesBatch:
    """A row of 0 for each absent time from a series' first row to the `end`, unless a forecast brings that actual."""
    actuals = batch.actuals
    if actuals is None or actuals.actual is None or not len(actuals):
        return batch
    positions, end_position = checked_positions(batch, actuals, grid), grid.positions(end).max()
    first, last = extremes(actuals.series, positions, batch.series_count)
    has_rows = first <= last
    first = np.where(has_rows, first, 0)
    spans = np.where(has_rows, (np.maximum(last, end_position) - first) // grid.width + 1, 0)
    if spans.sum(dtype=np.float64) > MOST_FILLED:
        raise InputError(
            f"absent='zero' would fill in more than the limit of {MOST_FILLED:,} actuals at once, with "
            f"freq={grid.freq!r} and a last time of {end.text(0)}. Look for a mistyped year, or check freq."
        )

    starts = spans.cumsum() - spans
    absent = np.ones(int(spans.sum()), bool)
    absent[starts[actuals.series] + (positions - first[actuals.series]) // grid.width] = False
    for table in own_actuals:
        assert table.actual is not None
        sample = (grid.positions(table.time) - first[table.series]) // grid.width
        brought = (sample >= 0) & (sample < spans[table.series]) & ~np.isnan(table.actual)
        absent[(starts[table.series] + sample)[brought]] = False

    holes = find(len(absent), absent.__getitem__)
    counts = np.diff(holes.searchsorted(np.append(starts, len(absent))))
    series = np.arange(batch.series_count, dtype=actuals.series.dtype).repeat(counts)
    filled = (holes - starts.repeat(counts)) * grid.width + first.repeat(counts)
    whole = Observations(
        np.concatenate([actuals.series, series]),
        grid.moments(np.concatenate([positions, filled])),
        np.concatenate([actuals.actual, np.zeros(len(series))]),
        columns={name: _extended(column, actuals, series, batch) for name, column in actuals.columns.items()},
        filled=np.arange(len(actuals) + len(series)) >= len(actuals),
    )
    return replace(batch, actuals=whole)


def _extended(column: pa.ChunkedArray, actuals: Observations, series: Array, batch: SeriesBatch) -> pa.ChunkedArray:
    """A series whose every row says the same, such as its brand, says so in the new rows too."""
    unknown = varies(actuals.series, encode(column)[0], batch.series_count)
    like = pa.array(any_row_of(actuals.series, batch.series_count)[series], mask=unknown[series])
    return pa.chunked_array([*column.chunks, *column.take(like).chunks], column.type)
