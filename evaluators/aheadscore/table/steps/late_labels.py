"""Joining a classifier's events to labels that came later, in a table of their own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from aheadscore.errors import Check
from aheadscore.table import checks
from aheadscore.table.numbering import disagreeing, first_rows, number_together, varies
from aheadscore.table.rows import Batch, Rows
from aheadscore.table.settings import Settings


def with_labels(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """The events with their labels. Those joined by id become their own actuals, as no time can find them again."""
    labels = batch.actuals
    assert labels is not None and labels.actual is not None
    by_id = labels.event is not None
    if not rows.models:
        return Rows(rows.ids, rows.series[:0], batch.forecasts[0].time[:0], labels.actual[:0]) if by_id else rows
    given_rows = labels
    if by_id:
        labels = labels.take(~np.isnan(labels.actual))
        keys = [(own.series, own.event) if labels.roles.series else (own.event,) for own in (rows, labels)]
    else:
        keys = [(own.series, own.time.instants(settings.zone)) for own in (rows, labels)]
    (asked, given), count = number_together(keys, sort=by_id)
    assert labels.actual is not None
    unclear = varies(given, labels.actual, count)
    if by_id:
        checks.actuals_agree(labels, unclear[given])
    else:  # a time's label is that of all its events, if it has one row, or a row for each event and they agree
        held = np.bincount(given, minlength=count)
        unclear |= (held > 1) & (held < np.bincount(asked, minlength=count))
        doubtful = unclear[asked]
        if rows.actual is not None:  # events that bring their labels need none, or are still waiting for it
            doubtful &= np.isnan(rows.actual) & (np.bincount(given, np.isnan(labels.actual), count) == 0)[asked]
        cause = "[has|have] a time with several labels in the actuals, so it is not known which is whose"
        fix = "Name the column that identifies an event in both tables: id_col=..."
        checks.refuse(rows, doubtful, Check.LABELS_UNCLEAR, cause, fix)

    matched = np.where(unclear, -1, first_rows(given, count))[asked]
    label, columns = np.append(labels.actual, np.nan)[matched], dict(rows.columns)
    if rows.actual is not None:  # as for any actual, the table of actuals wins
        label = np.where(np.isnan(label), rows.actual, label)
    if settings.options.absent:  # an event with no row is of the other class, and one with an empty label still waits
        waiting = (
            np.isin(rows.event, given_rows.event)
            if rows.event is not None and given_rows.event is not None
            else matched >= 0
        )
        label = np.where(np.isnan(label) & ~waiting, 0.0, label)
    for name in labels.columns.keys() - columns.keys():
        checks.own_columns_agree(labels, disagreeing(given, labels.columns[name]), name)
        columns[name] = labels.columns[name].take(pa.array(matched, mask=matched < 0))
    return replace(rows, columns=columns, actual=label) if by_id else replace(rows, columns=columns, label=label)
