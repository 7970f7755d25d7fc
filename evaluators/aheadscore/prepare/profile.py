"""A first look at a batch: the facts that the settings need from every batch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, each_block, extremes, fill, find
from aheadscore.prepare.batch import Forecasts, Observations, SeriesBatch
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.frequency import Spacing, evident_grid
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.labels import label_text
from aheadscore.prepare.matching import Meeting, meeting_at_a_glance
from aheadscore.prepare.remarks import Remark
from aheadscore.prepare.runs import run_edges, run_ends
from aheadscore.prepare.times import NULL, SECOND, Times
from aheadscore.read.cells import is_text

GLANCE = 4_000
"""About how many rows of a table show its grid. If any other row is off that grid, all rows are asked."""
MINUTE = 60 * SECOND

Survey = Callable[[Callable[[SeriesBatch], Any]], list[Any]]
"""Puts a question to every batch. Only tables that the profiles leave in doubt are asked more."""
_TOTALS = pa.array(["Total", "TOTAL", "total", "Grand Total", "Grand total", "Subtotal"])


@dataclass(frozen=True)
class TableFacts:
    rows: int
    in_sample: bool
    sample_codes: frozenset[str]
    before_origin: bool
    after_origin: bool
    labelled: bool
    probabilities: bool
    percentages: bool
    forecast_values: frozenset[str]
    """Up to three of the distinct forecasts of a classifier."""


@dataclass(frozen=True)
class BatchProfile:
    tables: tuple[TableFacts, ...]
    labels: frozenset[str]
    actuals_given: int
    actuals_matched: int
    zone: str | None
    spacing: Spacing | None
    """None for events that are stamped to the second, which are on no grid worth finding."""
    neighbours: tuple[Times | None, ...]
    """For each table, two times of one series that are as close as any."""
    first_times: tuple[Times, ...]
    """For each table, its first row's time."""
    longest_step: int
    """Where steps give the times."""
    meeting: Meeting
    classes: Mapping[Any, int]
    like_a_classifier: bool | None
    """Whether actuals of 0 and 1 have forecasts between them. None if the batch says nothing either way."""
    without_actuals: Remark | None
    has_total: bool
    """Whether a series is named as a spreadsheet's line of totals is."""
    actuals_end: Times | None


def profile_batch(batch: SeriesBatch, reading: Reading) -> BatchProfile:
    by_id = reading.actuals is not None and reading.actuals.id is not None
    tables = batch.tables[:-1] if by_id else batch.tables
    clocks = [table.time for table in tables] + [table.origin for table in batch.forecasts if table.origin]
    zones = sorted((times.zone for times in clocks if times.zone), key=lambda zone: zone[0] in "+-")  # names first
    zone = reading.options.timezone or next(iter(zones), None)
    facts = [
        _facts(table, zone, reading, any(layout.fitted_before_origin for layout in roles.layouts))
        for table, roles in zip(batch.forecasts, reading.forecasts, strict=True)
    ]
    glances = [_glance(table, batch.series_count) for table in tables]
    freq, spacing = None if reading.options.aggregate else reading.freq, None
    if not (reading.needs_no_grid and _have_seconds(glances)):
        spacing = _telling_spacing(tables, glances, batch.series_count, freq, zone)
    if spacing is None and not (reading.needs_no_grid and (_have_seconds(glances) or _have_seconds(tables))):
        spacing = spacing_of(tables, zone)
    steps = (table.step for table in batch.forecasts if table.timed_by_steps and table.step is not None)
    return BatchProfile(
        tuple(facts),
        batch.labels,
        batch.actuals_given,
        len(batch.actuals or ()),
        zone,
        spacing,
        tuple(map(_neighbours, glances)),
        tuple(table.time[np.arange(min(len(table), 1))] for table in tables),
        max((int(step.max(initial=0)) for step in steps), default=0),
        meeting_at_a_glance(batch, zone),
        batch.classes,
        reading.options.task == "forecasting" and _like_a_classifier(batch),
        batch.without_actuals,
        any(_names_a_total(ids) for ids in batch.ids.columns),
        batch.actuals_end,
    )


def _names_a_total(ids: pa.ChunkedArray) -> bool:
    return is_text(ids.type) and bool(pc.any(pc.is_in(ids, _TOTALS)).as_py())


def spacing_by_table(batch: SeriesBatch, zone: str | None) -> list[Spacing]:
    count = batch.series_count
    return [
        _telling_spacing([table], [_glance(table, count)], count, None, zone) or spacing_of([table], zone)
        for table in batch.tables
    ]


def _have_seconds(tables: Sequence[Observations]) -> bool:
    return any(table.time.kind != "integer" and (table.time.values % MINUTE).any() for table in tables)


def _neighbours(table: Observations) -> Times | None:
    """The two closest times of one series, in a glance at a table."""
    rows = np.lexsort((table.time.values, table.series))
    gaps = np.diff(table.time.values[rows])
    follows = np.flatnonzero((np.diff(table.series[rows]) == 0) & (gaps > 0))
    if not len(follows):
        return None
    closest = follows[gaps[follows].argmin()]
    return table.time[rows[closest : closest + 2]]


def _like_a_classifier(batch: SeriesBatch) -> bool | None:
    """The first rows nearly always rule it out."""
    actuals = [table.actual for table in batch.tables if table.actual is not None]
    forecasts = [table.forecast for table in batch.forecasts if table.forecast is not None]
    for rows in (slice(GLANCE), slice(None)):
        if any((np.abs(values[rows] - 0.5) > 0.5).any() for values in (*forecasts, *actuals)):
            return False
    if any((np.abs(values - 0.5) < 0.5).any() for values in actuals):
        return False
    return any((np.abs(values - 0.5) < 0.5).any() for values in forecasts) or None


def _telling_spacing(
    tables: Sequence[Observations],
    glances: Sequence[Observations],
    series_count: int,
    freq: int | str | None,
    zone: str | None,
) -> Spacing | None:
    """The spacing of a few rows, if it shows a grid that holds all of them."""
    spacing = spacing_of(glances, zone)
    if sum(map(len, glances)) == sum(map(len, tables)):
        return spacing
    grid = evident_grid(spacing, freq, zone)
    holds = grid is not None and _holds(grid, tables, series_count, one_phase=grid.unit == "integer" and freq is None)
    return spacing if holds else None


def _holds(grid: Grid, tables: Sequence[Observations], series_count: int, one_phase: bool) -> bool:
    """Whether every time is on the grid. Unless all need `one_phase`, origins too, each series may have its own."""
    if grid.width == 1:
        return True
    columns = []
    for table in tables:
        edges = run_edges(table, grid)
        rows = slice(None) if edges is None else run_ends(edges)
        columns.append((table.series[rows], table.time[rows]))
        if one_phase and isinstance(table, Forecasts) and table.origin:
            known = table.origin.values[rows] != NULL
            columns.append((table.series[rows][known], table.origin[rows][known]))

    def is_off(times: Times) -> bool:
        def any_off(block: slice) -> bool:
            offsets = grid.positions(times[block]) - grid.phase
            return bool((offsets // grid.width * grid.width != offsets).any())

        return any(each_block(len(times), any_off))

    def phases(times: Times) -> Array:
        return fill(len(times), np.int64, lambda block: grid.positions(times[block]) % grid.width)

    if not any(is_off(times) for _, times in columns):
        return True
    if one_phase or grid.unit == "business":
        return False
    least, greatest = zip(*(extremes(codes, phases(times), series_count) for codes, times in columns), strict=True)
    return not (np.minimum.reduce(least) < np.maximum.reduce(greatest)).any()


def _glance(table: Observations, series_count: int) -> Observations:
    """The earliest rows of the first few series: neighbours in time, whatever the order of the rows."""
    if len(table) <= GLANCE:
        return table
    series = max(1, series_count * GLANCE // len(table))
    stride = max(1, min(len(table) // (series_count * 64), GLANCE // 16))
    sampled = np.sort(table.time.values[::stride][table.series[::stride] < series])
    until = sampled[min(GLANCE // stride, len(sampled) - 1)] if len(sampled) > GLANCE // stride else None
    rows = find(len(table), lambda block: table.series[block] < series) if series < series_count else None
    if until is not None:
        times = table.time.values
        rows = find(len(table), lambda block: times[block] <= until) if rows is None else rows[times[rows] <= until]
    if rows is None:
        return table
    origin = getattr(table, "origin", None)
    return Forecasts(table.series[rows], table.time[rows], None, origin=origin and origin[rows])


def spacing_of(tables: Sequence[Observations], zone: str | None) -> Spacing:
    kind = "zoned" if any(table.time.kind == "zoned" for table in tables) else tables[0].time.kind

    def common(times: Times) -> Array:
        return times.instants(zone) if kind == "zoned" else times.wall(zone)

    series = np.concatenate([table.series for table in tables])
    times = np.concatenate([common(table.time) for table in tables])
    ranks, distinct = pd.factorize(times, sort=True)
    series, ranks = np.divmod(np.sort(pd.unique(series * np.int64(len(distinct)) + ranks)), max(len(distinct), 1))
    follows = series[1:] == series[:-1]
    earlier, later = np.divmod(pd.unique((ranks[:-1] * len(distinct) + ranks[1:])[follows]), max(len(distinct), 1))
    origins = [pd.unique(common(table.origin)) for table in tables if isinstance(table, Forecasts) and table.origin]
    known = np.concatenate([np.empty(0, np.int64), *origins])
    found = distinct, distinct[earlier], distinct[later], known[known != NULL]
    return Spacing(*(Times(values, kind, zone) for values in found))


def merge_spacing(several: Sequence[Spacing]) -> Spacing:
    several = [spacing for spacing in several if len(spacing.times)] or several[:1]
    if len(several) == 1:
        return several[0]
    kind, zone = several[0].times.kind, several[0].times.zone
    times, earlier, later, origins = (
        np.concatenate([getattr(spacing, name).values for spacing in several])
        for name in ("times", "earlier", "later", "origins")
    )
    first = ~pd.DataFrame({"earlier": earlier, "later": later}).duplicated().to_numpy()
    found = np.unique(times), earlier[first], later[first], np.unique(origins)
    return Spacing(*(Times(values, kind, zone) for values in found))


def _facts(table: Forecasts, zone: str | None, reading: Reading, may_be_fitted: bool) -> TableFacts:
    before = after = False
    if may_be_fitted and table.origin and table.in_sample is None:
        for rows in (slice(GLANCE), slice(None)):  # the first rows nearly always settle it
            time, origin = table.time[rows].wall(zone), table.origin[rows].wall(zone)
            if after := bool((time > origin).any()):
                break
            before = bool((time < origin).any())
    lowest, highest, values = 0.0, 0.0, frozenset[str]()
    if reading.options.task == "classification" and (scores := table.forecast) is not None:
        lowest, highest = np.nanmin(scores, initial=0), np.nanmax(scores, initial=0)
        values = _few_values(scores)
    in_sample = table.in_sample is not None and bool(table.in_sample.any())
    kinds = table.labelled, bool(lowest >= 0 and highest <= 1), bool(lowest >= 0 and highest <= 100)
    return TableFacts(len(table), in_sample, table.sample_codes, before, after, *kinds, values)


def _few_values(scores: Array) -> frozenset[str]:
    for rows in (slice(GLANCE), slice(None)):
        distinct = pd.unique(scores[rows])
        if len(distinct := distinct[~np.isnan(distinct)]) > 2:
            break
    return frozenset(map(label_text, distinct[:3].tolist()))
