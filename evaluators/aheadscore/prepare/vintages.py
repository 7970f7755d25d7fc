"""Actuals that are revised in new rows: the latest revision counts."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array, extremes
from aheadscore.errors import InputError, listing
from aheadscore.prepare.batch import Forecasts, Observations, SeriesBatch
from aheadscore.prepare.numbering import any_row_of, count_of, number_rows
from aheadscore.prepare.series import encode

_DAY_OR_MONTH = re.compile(r"(?<!\d)\d\d?[-/.]\d\d?[-/.](19|20)\d\d(?!\d)")
"""A date within other text, whose day may come first or second."""


def rank_vintages(column: pa.ChunkedArray, name: str) -> Array:
    """Each row's place among the revisions. An empty cell is before them all."""
    codes, distinct = encode(column)
    values = distinct.to_pylist()
    given = [code for code, value in enumerate(values) if value is not None and value == value]
    if texts := sorted(value for value in values if isinstance(value, str)):
        if len({re.sub(r"\d+", "", text).casefold() for text in texts}) > 1 or any(map(_DAY_OR_MONTH.search, texts)):
            raise InputError(
                f"The vintages in {name!r} have no order: they include {listing(texts, 4)}. "
                "Use dates or numbers, or keep one of them with where=..."
            )
        values = [_numbers_by_weight(value or "") for value in values]
    ranks = np.full(len(values), -1)
    ranks[sorted(given, key=values.__getitem__)] = np.arange(len(given))
    return ranks[codes]


def _numbers_by_weight(text: str) -> list[int]:
    """v10 is after v9, and 01/2024 is after 12/2023."""
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    return numbers[::-1] if re.fullmatch(r"\D*\d\d?\D+(19|20)\d\d\D*", text) else numbers


def with_latest_vintages(batch: SeriesBatch, zone: str | None) -> SeriesBatch:
    """Rows that differ within the latest vintage stay as they are, to be refused as any such rows."""

    def revised(table: Forecasts) -> dict[str, object]:
        if table.vintage is None or table.actual is None:
            return {}
        subject, latest = _latest(table, zone)
        values = table.actual[latest][any_row_of(subject[latest], count_of(subject))]
        return {"actual": np.where(latest, table.actual, values[subject])}

    batch = batch.with_shared(revised)
    if batch.actuals is None or batch.actuals.vintage is None:
        return batch
    return replace(batch, actuals=batch.actuals.take(_latest(batch.actuals, zone)[1]))


def _latest(table: Observations, zone: str | None) -> tuple[Array, Array]:
    """A number for what each row is about, and whether it is the latest word on that. An empty one revises nothing."""
    assert table.vintage is not None and table.actual is not None
    subject = number_rows(table.series, table.time.instants(zone) if table.event is None else table.event)
    rank = np.where(np.isnan(table.actual), -2, table.vintage)
    return subject, rank == extremes(subject, rank, count_of(subject))[1][subject]
