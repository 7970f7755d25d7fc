"""Telling a classifier's events apart. They need no grid: each stands for itself, and its time only dates it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, all_rising, extremes, fill
from aheadscore.table.join import on_one_clock
from aheadscore.table.numbering import encode_together, number_together, turns
from aheadscore.table.remarks import Remark
from aheadscore.table.rows import Rows
from aheadscore.table.settings import Settings

IDENTICAL = (
    "Identical to an earlier row, and scored as an event of its own: {count}. If some are repeats, name the column "
    "that identifies an event: id_col=..."
)
UNPAIRED = (
    "Not paired, because the models have different numbers of events at their time: {count}. To pair them, name the "
    "column that identifies an event: id_col=..."
)


def as_events(tables: Sequence[Rows], settings: Settings) -> tuple[list[Rows], list[Remark]]:
    """The tables with each event's label as its actual and a number that they share, and what the report should say."""
    tables = [
        rows if rows.label is None else replace(rows, actual=rows.label) for rows in on_one_clock(tables, settings)
    ]
    remarks: list[Remark] = []
    if tables[0].event is not None:
        numbers, count = number_together([(rows.series, rows.event) for rows in tables], sort=True)
        earliest, _ = extremes(np.concatenate(numbers), np.concatenate([rows.time.values for rows in tables]), count)
        tables = [
            replace(rows, time=replace(rows.time, values=earliest[own]))
            for rows, own in zip(tables, numbers, strict=True)
        ]
    elif all(rows.roles.series for rows in tables):
        numbers, _ = number_together([(rows.series, rows.time.values) for rows in tables])
    else:
        identical = max((_count_identical(rows) for rows in tables if not all_rising(rows.time.values)), default=0)
        numbers, unpaired = ([np.arange(len(tables[0]))], 0) if len(tables) == 1 else _paired(tables)
        remarks = [
            Remark(text, count, "row") for text, count in ((IDENTICAL, identical), (UNPAIRED, unpaired)) if count
        ]
    zeros = [np.zeros(len(rows), np.int32) for rows in tables]
    each = zip(tables, numbers, zeros, strict=True)
    return [replace(rows, event=own, step=step, lag=step, counted=True) for rows, own, step in each], remarks


def _paired(tables: Sequence[Rows]) -> tuple[list[Array], int]:
    """Numbers for events with no id, matched by time and then by all else that they share; and how many are not."""
    alike, _ = number_together([(rows.time.values,) for rows in tables])
    if all(np.bincount(numbers).max(initial=0) <= 1 for numbers in alike):
        return alike, 0
    names = (name for name in tables[0].columns if all(name in rows.columns for rows in tables))
    shared = (encode_together([rows.columns[name] for rows in tables])[0] for name in names)
    groups, count = number_together(list(zip(alike, *shared, strict=True)))
    alike, labels = number_together([(group, rows.actual) for group, rows in zip(groups, tables, strict=True)])

    # Where the models differ in how many events of a group have some label, the whole group is left out. To keep the
    # labels that do agree would choose the rows by their outcome.
    group_of = np.zeros(labels, np.int64)
    group_of[np.concatenate(alike)] = np.concatenate(groups)
    sizes = np.array([np.bincount(numbers, minlength=labels) for numbers in alike])
    present = np.array([np.bincount(group, minlength=count) > 0 for group in groups])
    short = (present[:, group_of] & (sizes < sizes.max(axis=0))).any(axis=0)
    uneven = [np.isin(group, group_of[short]) for group in groups]
    keys = [(own, turns(own), np.where(uneven[table], table, 0)) for table, own in enumerate(alike)]
    return number_together(keys)[0], int(sum(map(np.count_nonzero, uneven)))


def _count_identical(rows: Rows) -> int:
    forecast, actual = rows.models[0].point, rows.actual
    assert forecast is not None and actual is not None

    def hashed(block: slice) -> Array:
        hashes = pd.util.hash_array(rows.time.values[block]) + np.nan_to_num(actual[block], nan=2).astype(np.uint64)
        return pd.util.hash_array(hashes) ^ forecast[block].view(np.uint64)

    hashes = np.sort(fill(len(rows), np.uint64, hashed)[~np.isnan(forecast)])
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))
