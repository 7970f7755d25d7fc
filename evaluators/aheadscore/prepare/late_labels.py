"""Joining a classifier's events to labels that came later, in a table of their own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import Forecasts, Observations, SeriesBatch
from aheadscore.prepare.numbering import any_row_of, number_together, varies
from aheadscore.prepare.series import encode


def with_labels(batch: SeriesBatch, zone: str | None) -> SeriesBatch:
    """Labels that are joined by id become the events' own actuals, since no time can find them again."""
    labels = batch.actuals
    if labels is None or labels.actual is None:
        return batch
    if labels.event is None:
        return batch.with_shared(lambda events: _by_time(batch, events, labels, zone))
    known = labels.take(~np.isnan(labels.actual))
    joined = batch.with_shared(lambda events: _by_id(batch, events, known))
    return replace(joined, actuals=Observations(labels.series[:0], batch.forecasts[0].time[:0], labels.actual[:0]))


def _by_id(batch: SeriesBatch, events: Forecasts, labels: Observations) -> dict[str, object]:
    assert events.event is not None and labels.event is not None and labels.actual is not None
    keys = [(table.series, table.event) if batch.labels_have_series else (table.event,) for table in (events, labels)]
    (asked, given), count = number_together(keys)
    row_checks.actuals_agree_within_table(batch, labels, np.flatnonzero(varies(given, labels.actual, count)[given]))
    row = any_row_of(given, count)[asked]
    return {"actual": _label(events, labels, row), "columns": _columns(batch, events, labels, given, row)}


def _by_time(batch: SeriesBatch, events: Forecasts, labels: Observations, zone: str | None) -> dict[str, object]:
    """A time's label is that of all its events, if it has one row, or a row for each event and they agree."""
    assert labels.actual is not None
    (asked, given), count = number_together([(table.series, table.time.instants(zone)) for table in (events, labels)])
    rows, needed = np.bincount(given, minlength=count), np.bincount(asked, minlength=count)
    unclear = varies(given, labels.actual, count) | ((rows > 1) & (rows < needed))
    doubtful = unclear[asked]
    if events.actual is not None:  # events that bring their labels need none, or are still waiting for it
        waiting = np.bincount(given, np.isnan(labels.actual), count) > 0
        doubtful = doubtful & np.isnan(events.actual) & ~waiting[asked]
    row_checks.labels_can_be_joined(batch, events, np.flatnonzero(doubtful))
    row = np.where(unclear, -1, any_row_of(given, count))[asked]
    return {"label": _label(events, labels, row), "columns": _columns(batch, events, labels, given, row)}


def _label(events: Forecasts, labels: Observations, row: Array) -> Array:
    """As for any actual, the table of actuals wins."""
    found = np.append(labels.actual, np.nan)[row]  # type: ignore[arg-type]
    return found if events.actual is None else np.where(np.isnan(found), events.actual, found)


def _columns(
    batch: SeriesBatch, events: Forecasts, labels: Observations, given: Array, row: Array
) -> dict[str, pa.ChunkedArray]:
    """The events' own columns, and those that only the labels have."""
    wanted = {name: column for name, column in labels.columns.items() if name not in events.columns}
    for name, column in wanted.items():
        differing = varies(given, encode(column)[0], len(given) + len(row))[given]
        row_checks.own_columns_agree(batch, labels, np.flatnonzero(differing), name)
    if not wanted:
        return events.columns
    return events.columns | {name: column.take(pa.array(row, mask=row < 0)) for name, column in wanted.items()}
