"""Placing a classifier's events, which need no grid. Each has a slot of its own, and its time only dates it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array, fill
from aheadscore.kernel.counted_out import CountedOut, PerRow, all_rising
from aheadscore.kernel.own_columns import coded
from aheadscore.kernel.placing import Places, Placing
from aheadscore.kernel.scales import Stretches
from aheadscore.kernel.steps import Ticker
from aheadscore.kernel.timeline import Timeline
from aheadscore.prepare.batch import Forecasts, SeriesBatch
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.numbering import count_of, number_together, turns
from aheadscore.prepare.remarks import Remark
from aheadscore.prepare.settings import Settings
from aheadscore.prepare.times import DAY, HOUR

IDENTICAL = (
    "Identical to an earlier row, and scored as an event of its own: {count}. If some are repeats, name the column "
    "that identifies an event: id_col=..."
)
UNPAIRED = (
    "Not paired, because the models have different numbers of events at their time: {count}. To pair them, name the "
    "column that identifies an event: id_col=..."
)


def with_own_labels(batch: SeriesBatch) -> SeriesBatch:
    """Late labels have been joined by now."""
    labelled = batch.with_shared(lambda table: {} if table.label is None else {"actual": table.label})
    return replace(labelled, actuals=None)


def chart_grid(settings: Settings) -> Grid:
    """The ticks that events are drawn by: local hours, or days if their times are dates."""
    unit = settings.grid.unit
    return Grid(unit) if unit == "integer" else Grid("elapsed", HOUR) if unit in ("elapsed", "unknown") else Grid("day")


def place_events(batch: SeriesBatch, settings: Settings) -> tuple[Placing, list[Remark]]:
    tables, grid = batch.forecasts, chart_grid(settings)
    slots, size, remarks = _slots(tables, settings)

    def ticks(table: Forecasts) -> Array:
        return fill(len(table), np.int64, lambda block: table.time[block].wall(settings.grid.zone) // grid.width)

    if len(tables) == 1 and size == len(tables[0]):  # slots go by first appearance, so they are the rows
        points = ticks(tables[0])
    else:
        points = np.full(size, np.iinfo(np.int64).max)
        for table, slot in zip(tables, slots, strict=True):
            np.minimum.at(points, slot, ticks(table))
    nothing, bounds = np.zeros(batch.series_count, np.int64), (points.min(), points.max()) if size else (0, 0)
    ticker = Ticker(replace(settings, grid=grid, zone=None))
    pooled = DAY // HOUR if grid.unit == "elapsed" else 1
    timeline = Timeline(ticker, nothing, nothing, points, size, int(bounds[0]), int(bounds[1]), pooled)
    whole = Stretches(np.array([size - 1]), nothing[:1], nothing[:0], None)
    return (timeline, whole, [_places(slot) for slot in slots], None), remarks


def _places(slot: Array) -> Places:
    """No event has a step or an origin."""
    zeros: PerRow = np.zeros(len(slot), np.int32)
    if len(slot) and all_rising(slot):
        zeros = CountedOut(np.array([0, len(slot)]), np.zeros(1, np.int32), add_row_number=False)
    return Places(slot, zeros, zeros, zeros, 0)


def _slots(tables: Sequence[Forecasts], settings: Settings) -> tuple[list[Array], int, list[Remark]]:
    """Each table's slots, how many there are, and what the report should say of them."""
    if tables[0].event is not None:
        return *number_together([(table.series, table.event) for table in tables]), []
    if all(how.roles.series for how in settings.tables):
        return *number_together([(table.series, table.time.instants(settings.zone)) for table in tables]), []
    return _nameless_slots(tables, settings.zone)


def _nameless_slots(tables: Sequence[Forecasts], zone: str | None) -> tuple[list[Array], int, list[Remark]]:
    """Every row is an event. Several models' are matched by time and, within one time, by all else that they share."""
    tied = [table for table in tables if not all_rising(table.time.values)]
    identical = max(map(_count_identical, tied), default=0)
    remarks = [Remark(IDENTICAL, identical, "row")] if identical else []
    if len(tables) == 1:
        return [np.arange(len(tables[0]))], len(tables[0]), remarks
    alike, count = number_together([(table.time.instants(zone),) for table in tables])
    if all(np.bincount(numbers).max(initial=0) <= 1 for numbers in alike):
        return alike, count, remarks

    groups, _ = number_together(list(zip(alike, *_shared_columns(tables), strict=True)))
    alike, _ = number_together([(group, table.actual) for group, table in zip(groups, tables, strict=True)])
    uneven = _uneven(groups, alike)
    if unpaired := sum(int(uneven[group].sum()) for group in groups):
        remarks.append(Remark(UNPAIRED, unpaired, "row"))
    keys = [(numbers, turns(numbers), uneven[groups[table]] * table) for table, numbers in enumerate(alike)]
    return *number_together(keys), remarks


def _uneven(groups: Sequence[Array], with_labels: Sequence[Array]) -> Array:
    """By group: whether the models that have it differ in how many events have some label.

    The whole group is then left out. To keep the labels that do agree would choose the rows by their outcome.
    """
    group_of = np.zeros(max(map(count_of, with_labels)), np.int64)
    group_of[np.concatenate(with_labels)] = np.concatenate(groups)
    count = count_of(group_of)
    sizes = np.array([np.bincount(numbers, minlength=len(group_of)) for numbers in with_labels])
    present = np.array([np.bincount(group, minlength=count) > 0 for group in groups])
    short = (present[:, group_of] & (sizes < sizes.max(axis=0))).any(axis=0)
    return np.bincount(group_of[short], minlength=count) > 0


def _shared_columns(tables: Sequence[Forecasts]) -> list[Sequence[Array]]:
    """The user's columns, each with an array for each table."""
    columns: list[Sequence[Array]] = []
    for name in (name for name in tables[0].columns if all(name in table.columns for table in tables)):
        texts = [chunk for table in tables for chunk in table.columns[name].cast(pa.large_string()).chunks]
        codes = coded(pa.chunked_array(texts, pa.large_string())).codes
        columns.append(np.split(codes, np.cumsum([len(table) for table in tables])[:-1]))
    return columns


def _count_identical(table: Forecasts) -> int:
    assert table.forecast is not None and table.actual is not None
    forecast, actual = table.forecast, table.actual

    def hashed(block: slice) -> Array:
        hashes = pd.util.hash_array(table.time.values[block]) + np.nan_to_num(actual[block], nan=2).astype(np.uint64)
        return pd.util.hash_array(hashes) ^ forecast[block].view(np.uint64)

    hashes = fill(len(table), np.uint64, hashed)[~np.isnan(forecast)]
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))
