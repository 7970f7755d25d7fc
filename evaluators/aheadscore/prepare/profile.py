"""A first look at a batch: the facts that the settings need from every batch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, each_block, extremes, fill, find
from aheadscore.prepare.batch import Forecasts, Observations, SeriesBatch
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.frequency import Spacing, evident_grid
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.labels import label_text
from aheadscore.prepare.runs import run_edges, run_ends
from aheadscore.prepare.times import NULL, Times

GLANCE = 4_000
"""About how many rows of a table show its grid. If any other row is off that grid, all rows are asked."""


@dataclass(frozen=True)
class TableFacts:
    rows: int
    in_sample: bool
    sample_codes: frozenset[str]
    before_origin: bool
    after_origin: bool
    labelled: bool
    probabilities: bool
    forecast_values: frozenset[str]
    """Up to three of the distinct forecasts of a classifier."""


@dataclass(frozen=True)
class BatchProfile:
    tables: tuple[TableFacts, ...]
    labels: frozenset[str]
    actuals_given: int
    actuals_matched: int
    zone: str | None
    spacing: Spacing


def profile_batch(batch: SeriesBatch, reading: Reading) -> BatchProfile:
    clocks = [table.time for table in batch.tables] + [table.origin for table in batch.forecasts if table.origin]
    zones = sorted((times.zone for times in clocks if times.zone), key=lambda zone: zone[0] in "+-")  # names first
    zone = reading.options.timezone or next(iter(zones), None)
    facts = [
        _facts(table, zone, reading, any(layout.fitted_before_origin for layout in roles.layouts))
        for table, roles in zip(batch.forecasts, reading.forecasts, strict=True)
    ]
    spacing = _telling_spacing(batch, reading.freq, zone)
    return BatchProfile(tuple(facts), batch.labels, batch.actuals_given, len(batch.actuals or ()), zone, spacing)


def _telling_spacing(batch: SeriesBatch, freq: int | str | None, zone: str | None) -> Spacing:
    """The spacing of a few rows, if it shows a grid that holds all of them; else that of all rows."""
    glances = [_glance(table, batch.series_count) for table in batch.tables]
    spacing = spacing_of(glances, zone)
    if sum(map(len, glances)) == sum(map(len, batch.tables)):
        return spacing
    grid = evident_grid(spacing, freq, zone)
    holds = grid is not None and _holds(grid, batch, one_phase=grid.unit == "integer" and freq is None)
    return spacing if holds else spacing_of(batch.tables, zone)


def _holds(grid: Grid, batch: SeriesBatch, one_phase: bool) -> bool:
    """Whether every time is on the grid. Unless all need `one_phase`, origins too, each series may have its own."""
    if grid.width == 1:
        return True
    columns = []
    for table in batch.tables:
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
    least, greatest = zip(
        *(extremes(codes, phases(times), batch.series_count) for codes, times in columns), strict=True
    )
    return not (np.minimum.reduce(least) < np.maximum.reduce(greatest)).any()


def _glance(table: Observations, series_count: int) -> Observations:
    """The earliest rows of the first few series: neighbours in time, whatever the order of the rows."""
    if len(table) <= GLANCE:
        return table
    series = max(1, series_count * GLANCE // len(table))
    stride = max(1, len(table) // (series_count * 64))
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
    follows = (series[1:] == series[:-1]) & (distinct[ranks[:-1]] != NULL)
    earlier, later = np.divmod(pd.unique((ranks[:-1] * len(distinct) + ranks[1:])[follows]), max(len(distinct), 1))
    origins = [pd.unique(common(table.origin)) for table in tables if isinstance(table, Forecasts) and table.origin]
    known = np.concatenate([np.empty(0, np.int64), *origins])
    found = distinct[distinct != NULL], distinct[earlier], distinct[later], known[known != NULL]
    return Spacing(*(Times(values, kind, zone) for values in found))


def merge_spacing(several: Sequence[Spacing]) -> Spacing:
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
    probabilities, values = True, frozenset[str]()
    if reading.options.task == "classification" and (scores := table.forecast) is not None:
        probabilities = not any(each_block(len(table), lambda b: bool(((scores[b] < 0) | (scores[b] > 1)).any())))
        values = _few_values(scores)
    in_sample = table.in_sample is not None and bool(table.in_sample.any())
    return TableFacts(len(table), in_sample, table.sample_codes, before, after, table.labelled, probabilities, values)


def _few_values(scores: Array) -> frozenset[str]:
    for rows in (slice(GLANCE), slice(None)):
        distinct = pd.unique(scores[rows])
        if len(distinct := distinct[~np.isnan(distinct)]) > 2:
            break
    return frozenset(map(label_text, distinct[:3].tolist()))
