"""The survey: one look at a batch, for the facts that the settings are made from.

Two shortcuts keep it quick. The grid is found from a few thousand rows, and all rows are asked only if some are off
it. And what holds for both ends of a run of rows holds in between, so only the ends need a look.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from aheadscore.blocks import PROBE, Array, extremes, fill, find, has_nan, holds
from aheadscore.table import matching, totals
from aheadscore.table.facts import Facts
from aheadscore.table.input import Input
from aheadscore.table.rows import Batch, Rows
from aheadscore.times.frequency import Spacing, grid_if_any
from aheadscore.times.grid import Grid
from aheadscore.times.times import NULL, SECOND, Times

GLANCE = 4_000
"""About how many rows of a table show its grid."""
FEWEST_ROWS = 1 << 13
SHORTEST_MEAN_RUN = 7
"""Runs save no work in a smaller table, or if they are shorter."""
MINUTE = 60 * SECOND


def survey(batch: Batch, facts: Facts, input: Input) -> Facts:
    """The facts that decoding gave, with those that the rows show."""
    tables = batch.forecasts if input.joins_by_id else batch.tables
    zones = [times.zone for rows in tables for times in (rows.time, rows.origin) if times is not None and times.zone]
    zone = input.options.timezone or min(zones, key=lambda zone: zone[0] in "+-", default=None)  # a name is best
    matching.refuse_unmarked_fits(batch, input)
    for rows in batch.forecasts:
        if rows.origin and rows.in_sample is None and any(layout.fitted_before_origin for layout in rows.roles.layouts):
            facts += _sides_of_origin(rows, zone)
    spacings = _spacings(tables, input, zone)
    apart = batch.actuals and spacings and not _spaced_alike(spacings)
    if spacings and apart and input.freq is None:
        facts += matching.signs_of_one_resolution(batch, spacings[1:], input, zone)
    classifies = input.options.task == "classification"
    stepped = (rows.step for rows in batch.forecasts if rows.roles.timed_by_steps and rows.step is not None)
    first, outcomes = batch.forecasts[0], batch.actuals or batch.forecasts[0]
    return replace(
        facts,
        with_rows=tuple(rows.number for rows in batch.forecasts if len(rows)),
        in_sample=sum(int(rows.in_sample.any()) for rows in batch.forecasts if rows.in_sample is not None),
        scores=tuple(_telling_scores(batch)) if classifies else (),
        like_a_classifier=() if classifies else _like_a_classifier(batch),
        totals=() if classifies else tuple(totals.names_of_totals(first.ids)),
        series=first.series_count,
        sizes=() if classifies else (totals.sizes(outcomes, outcomes.actual),),
        forecast_sizes=(totals.sizes(first, first.models[0].point),) if apart else (),
        zones=(zone,) if zone else (),
        spacings=(spacings,),
        longest_steps=tuple(int(step.max(initial=0)) for step in stepped),
        meeting=_meeting(batch, zone),
    )


def _sides_of_origin(rows: Rows, zone: str | None) -> Facts:
    assert rows.origin is not None
    for some in (slice(GLANCE), slice(None)):  # the first rows nearly always settle it
        time, origin = rows.time[some].wall(zone), rows.origin[some].wall(zone)
        if (time > origin).any():
            return Facts(after_origin=(rows.number,))
    return Facts(before_origin=(rows.number,) if (time < origin).any() else ())


def _telling_scores(batch: Batch) -> Iterator[tuple[int, float]]:
    for number, scores in enumerate(model.point for rows in batch.forecasts for model in rows.models):
        assert scores is not None
        for some in (slice(GLANCE), slice(None)):
            distinct = pd.unique(scores[some])
            if len(distinct := distinct[~np.isnan(distinct)]) > 2:
                break
        ends = (np.nanmin(scores), np.nanmax(scores)) if len(distinct) else ()
        yield from ((number, float(score)) for score in (*ends, *distinct[:3]))


def _like_a_classifier(batch: Batch) -> tuple[bool, ...]:
    actuals = [rows.actual for rows in batch.tables if rows.actual is not None]
    forecasts = [model.point for rows in batch.forecasts for model in rows.models if model.point is not None]
    for some in (slice(GLANCE), slice(None)):  # the first rows nearly always rule it out
        if any((np.abs(values[some] - 0.5) > 0.5).any() for values in (*forecasts, *actuals)):
            return (False,)
    if any((np.abs(values - 0.5) < 0.5).any() for values in actuals):
        return (False,)
    return (True,) if any((np.abs(values - 0.5) < 0.5).any() for values in forecasts) else ()


def _meeting(batch: Batch, zone: str | None) -> tuple[bool, ...]:
    """Whether the first or the last rows meet the table of actuals, as they nearly always do if they need it."""
    actuals = batch.actuals
    rows = next((rows for rows in batch.forecasts if len(rows) and (rows.actual is None or has_nan(rows.actual))), None)
    if rows is None or actuals is None or actuals.event is not None:
        return ()

    def meet(some: slice) -> bool:
        series = rows.series[some]
        asked = series == series[0] if rows.in_sample is None else (series == series[0]) & ~rows.in_sample[some]
        given = find(len(actuals), lambda block: actuals.series[block] == series[0])
        return bool(np.isin(rows.time[some][asked].wall(zone), actuals.time[given].wall(zone)).any())

    return (meet(slice(PROBE)) or meet(slice(-1, -PROBE - 1, -1)),)


def _spacings(tables: Sequence[Rows], input: Input, zone: str | None) -> tuple[Spacing, ...] | None:
    """That of all tables together, and then each table's own."""
    glances = list(map(_glance, tables))
    if input.needs_no_grid and _have_seconds(glances):
        return None
    shared = _telling_spacing(tables, glances, None if input.options.aggregate else input.freq, zone)
    if shared is None and input.needs_no_grid and _have_seconds(tables):
        return None
    together = shared or _spacing_of(tables, zone)
    if len(tables) == 1 and input.freq is None:
        return together, together
    found = together, *(_spacing_of([glance], zone) for glance in glances)
    if shared and _spaced_alike(found) and input.freq is None:
        return found
    return together, *(
        _telling_spacing([rows], [glance], None, zone) or _spacing_of([rows], zone)
        for rows, glance in zip(tables, glances, strict=True)
    )


def _spaced_alike(spacings: Sequence[Spacing]) -> bool:
    """Whether the closest neighbours are as far apart in each."""
    return len({spacing.elapsed.min() if len(spacing.later) else None for spacing in spacings}) == 1


def _spacing_of(tables: Sequence[Rows], zone: str | None) -> Spacing:
    return Spacing.of([(rows.series, rows.time, rows.origin) for rows in tables], zone)


def _have_seconds(tables: Sequence[Rows]) -> bool:
    return any(rows.time.kind != "integer" and (rows.time.values % MINUTE).any() for rows in tables)


def _glance(rows: Rows) -> Rows:
    """The earliest rows of the first few series: neighbours in time, whatever the order of the rows."""
    if len(rows) <= GLANCE:
        return rows
    series, times = max(1, rows.series_count * GLANCE // len(rows)), rows.time.values
    stride = max(1, min(len(rows) // (rows.series_count * 64), GLANCE // 16))
    sampled = np.sort(times[::stride][rows.series[::stride] < series])
    until = sampled[GLANCE // stride] if len(sampled) > GLANCE // stride else np.iinfo(np.int64).max
    if series < rows.series_count:
        some = find(len(rows), lambda block: rows.series[block] < series)
        some = some[times[some] <= until]
    else:
        some = find(len(rows), lambda block: times[block] <= until)
    return Rows(rows.ids, rows.series[some], rows.time[some], origin=rows.origin[some] if rows.origin else None)


def _telling_spacing(
    tables: Sequence[Rows], glances: Sequence[Rows], freq: int | str | None, zone: str | None
) -> Spacing | None:
    """The spacing of the glances, if it shows a grid that holds all rows."""
    spacing = _spacing_of(glances, zone)
    if sum(map(len, glances)) == sum(map(len, tables)):
        return spacing
    grid = grid_if_any(spacing, freq, zone, partial=True)
    return spacing if grid and _holds(grid, tables, one_phase=grid.unit == "integer" and freq is None) else None


def _holds(grid: Grid, tables: Sequence[Rows], one_phase: bool) -> bool:
    """Whether every time is on the grid. Unless all need `one_phase`, origins too, each series may have its own."""
    if grid.width == 1:
        return True
    columns = []
    for rows in tables:
        edges = run_edges(rows, grid)
        some = slice(None) if edges is None else run_ends(edges)
        columns.append((rows.series[some], rows.time[some]))
        if one_phase and rows.origin:
            known = rows.origin.values[some] != NULL
            columns.append((rows.series[some][known], rows.origin[some][known]))

    def is_on_grid(times: Times) -> bool:
        def on_grid(block: slice) -> bool:
            offsets = grid.positions(times[block]) - grid.phase
            return bool((offsets // grid.width * grid.width == offsets).all())

        return holds(len(times), on_grid)

    def phases(times: Times) -> Array:
        return fill(len(times), np.int64, lambda block: grid.positions(times[block]) % grid.width)

    if all(is_on_grid(times) for _, times in columns):
        return True
    if one_phase or grid.unit == "business":
        return False
    count = tables[0].series_count
    least, greatest = zip(*(extremes(series, phases(times), count) for series, times in columns), strict=True)
    return not (np.minimum.reduce(least) < np.maximum.reduce(greatest)).any()


def run_edges(rows: Rows, grid: Grid) -> Array | None:
    """Where rows stop following each other sample by sample, as a forecast's or a series' rows usually do.

    That is each run's first row, and then the number of rows. It is None if the runs are too short to save any work.
    """
    if grid not in rows.runs:
        rows.runs[grid] = _find_edges(rows, grid)
    return rows.runs[grid]


def run_ends(edges: Array) -> Array:
    """Each run's first and last row, in turn."""
    return np.column_stack([edges[:-1], edges[1:] - 1]).ravel()


def _find_edges(rows: Rows, grid: Grid) -> Array | None:
    if len(rows) < max(FEWEST_ROWS, 1) or (rows.models and rows.origin is None and rows.step is None):
        return None
    constant = [rows.series, rows.origin.values if rows.origin else None, rows.in_sample]

    def breaks(block: slice) -> Array:
        some = slice(block.start, block.stop + 1)
        found = np.diff(grid.positions(rows.time[some])) != grid.width
        for rising in (column[some] for column in (rows.step, rows.lag) if column is not None):
            found |= np.diff(rising) != 1
        for values in (column[some] for column in constant if column is not None):
            found |= values[1:] != values[:-1]
        return found

    if SHORTEST_MEAN_RUN * np.count_nonzero(breaks(slice(0, PROBE))) > PROBE:
        return None
    edges = np.concatenate(([0], find(len(rows), breaks) + 1, [len(rows)]))
    return edges if SHORTEST_MEAN_RUN * (len(edges) - 1) <= len(rows) else None
