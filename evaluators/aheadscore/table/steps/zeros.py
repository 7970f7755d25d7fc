"""Actuals that leave out their zeros, as a table of sales does on the days when nothing was sold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array, extremes, find
from aheadscore.errors import Check, InputError
from aheadscore.table import checks
from aheadscore.table.own_columns import column_at
from aheadscore.table.phases import checked_positions, usual_phases
from aheadscore.table.remarks import Remark
from aheadscore.table.rows import Batch, Rows
from aheadscore.table.settings import Settings
from aheadscore.times.grid import Grid
from aheadscore.times.times import DAY

MOST_FILLED = 250_000_000
LONGEST_GAP = 3_650
"""In days or, where times are integers, in samples."""
UNSOLD = "Forecast before their first row in the actuals, or with none there, and so scored against zeros: {count}."


def with_zeros(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """A row of 0 for each absent time, unless a forecast has its actual.

    A series begins with its first row or, within the times that the table reaches, with its first forecast.
    """
    grid = settings.grid_of(rows)
    if rows.models or rows.actual is None or settings.actuals_ends is None or grid.unit == "unknown":
        return rows
    positions, end = checked_positions(rows, grid), settings.actuals_ends[1]
    _check_span(rows, positions, grid, settings.actuals_ends)
    first_row, last = extremes(rows.series, positions, rows.series_count)
    first = np.minimum(first_row, _first_forecasts(rows, first_row <= last, batch, settings))
    last = np.maximum(last, end)
    unsold = int(np.count_nonzero((first < first_row) & (first <= last)))
    spans = np.where(first <= last, (last - first) // grid.width + 1, 0)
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
        line=None if rows.line is None else np.append(rows.line, np.full(len(holes), -1, np.int32)),
        columns={name: pa.chunked_array(own.chunks + new[name].chunks, own.type) for name, own in rows.columns.items()},
        filled=filled,
        remarks=(*rows.remarks, *([Remark(UNSOLD, unsold, "series")] if unsold else [])),
    )


def _first_forecasts(rows: Rows, has_rows: Array, batch: Batch, settings: Settings) -> Array:
    """For each series, the first sample of the actuals that a forecast is for."""
    grid, periods, never = settings.grid_of(rows), settings.periods, np.iinfo(np.int64).max
    assert settings.actuals_ends is not None
    firsts = np.full(rows.series_count, never)
    for own in batch.forecasts:
        times = own.time
        if periods is not None and settings.grid_of(own) == settings.grid:
            times = periods.starts.moments(periods.of(times) * periods.starts.width + periods.starts.phase)
        firsts = np.minimum(firsts, extremes(own.series, grid.positions(times), rows.series_count)[0])
    known = (firsts < never) & (has_rows | (not rows.roles.narrowed))
    phases = usual_phases([rows] if periods else batch.tables, grid)
    firsts = np.where(known, firsts, 0).clip(settings.actuals_ends[0])
    return np.where(known, firsts + (phases - firsts) % grid.width, never)


def _check_span(rows: Rows, positions: Array, grid: Grid, ends: tuple[int, int]) -> None:
    """A placeholder such as 9999-12-31 lies far from all other times, and every series would get zeros up to it."""
    longest = LONGEST_GAP * grid.width if grid.unit == "integer" else LONGEST_GAP * DAY
    if ends[1] - ends[0] < longest:
        return
    times = np.union1d(pd.unique(positions), ends)
    gaps = np.diff(times)
    if (gap := gaps.max()) > max(longest, 2 * (gaps.sum() - gap)):
        late = positions > times[gaps.argmax()]
        cause, fix = (
            "of the actuals [has|have] a time far from all others",
            "Correct or drop it, or zeros would fill the gap.",
        )
        checks.refuse(rows, late if 2 * late.sum() <= len(late) else ~late, Check.SPAN, cause, fix)
