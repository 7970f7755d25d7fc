"""Actuals that are revised in new rows: the latest revision counts."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aheadscore.blocks import extremes
from aheadscore.table.numbering import count_of, first_rows, number_rows
from aheadscore.table.rows import Batch, Rows
from aheadscore.table.settings import Settings


def with_latest_vintages(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """The latest actuals. An empty cell revises nothing, and rows that differ within one vintage stay to be refused."""
    if rows.vintage is None or rows.actual is None:
        return rows
    subject = number_rows(rows.series, rows.time.instants(settings.zone) if rows.event is None else rows.event)
    rank = np.where(np.isnan(rows.actual), -2, rows.vintage)
    latest = rank == extremes(subject, rank, count_of(subject))[1][subject]
    if not rows.models:
        return rows.take(latest)
    revised = rows.actual[latest][first_rows(subject[latest])[subject]]
    return replace(rows, actual=np.where(latest, rows.actual, revised))
