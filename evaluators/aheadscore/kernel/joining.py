"""Joining models that came in separate tables. Rows match by sample, series, time and step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, each_block, fill
from aheadscore.kernel.aligned import AlignedTable, ModelForecasts
from aheadscore.kernel.counted_out import PerRow
from aheadscore.kernel.own_columns import Coded
from aheadscore.kernel.placing import Places
from aheadscore.prepare.batch import SeriesBatch

STEP_BITS = 21


def join_tables(tables: Sequence[AlignedTable], batch: SeriesBatch) -> AlignedTable:
    """One table with every model and every row. The user's columns are those of the first table that has them."""
    first = tables[0]
    if all(_same_rows(first, table) for table in tables[1:]):
        models = tuple(model for table in tables for model in table.models)
        columns = {name: values for table in reversed(tables) for name, values in table.columns.items()}
        by = {name: column for table in reversed(tables) for name, column in table.by.items()}
        return replace(first, models=models, columns=columns, by=by)

    kept = [np.arange(len(table)) if table.repeats is None else np.flatnonzero(~table.repeats) for table in tables]
    origins = [batch.forecasts[models[0]].origin for models in batch.side_by_side]
    numbered, count = _number_rows(tables, kept, [origin and origin.values for origin in origins])  # type: ignore[misc]

    def spread_out(table: int, values: PerRow, empty: object) -> Array:
        own = values[kept[table]]
        found = np.full((count, *own.shape[1:]), empty, own.dtype)
        found[numbered[table]] = own
        return found

    def gathered(columns: Sequence[PerRow | None], empty: object = 0) -> Array:
        """From the first table that has both the column and the row."""
        held = [(table, values) for table, values in enumerate(columns) if values is not None]
        found = spread_out(*held[-1], empty)
        for table, values in reversed(held[:-1]):
            found[numbered[table]] = values[kept[table]]
        return found

    def moved(table: int, model: ModelForecasts) -> ModelForecasts:
        point, draws, spread = (
            None if values is None else spread_out(table, values, np.nan)
            for values in (model.point, model.draws, model.draw_spread)
        )
        quantiles = {level: spread_out(table, values, np.nan) for level, values in model.quantiles.items()}
        return replace(model, point=point, quantiles=quantiles, draws=draws, draw_spread=spread)

    slot, step, lag, issue = (gathered([table.places[field] for table in tables]) for field in range(4))  # type: ignore[misc]
    samples = [table.in_sample for table in tables]
    names = {name for table in tables for name in table.columns}
    by = {
        name: Coded(spread_out(number, column.codes, -1), column.values)
        for number, table in reversed(list(enumerate(tables)))
        for name, column in table.by.items()
    }
    return replace(
        first,
        series=gathered([table.series for table in tables]),
        places=Places(slot, step, lag, issue, max(table.places.horizon for table in tables)),
        models=tuple(moved(number, model) for number, table in enumerate(tables) for model in table.models),
        in_sample=gathered(samples) if any(sample is not None for sample in samples) else None,
        day=None if first.day is None else gathered([table.day for table in tables]),
        repeats=None,
        actual=None,
        columns={name: gathered([table.columns.get(name) for table in tables], np.nan) for name in names},
        by=by,
    )


def _identity(table: AlignedTable, which: slice | Array) -> Array:
    """Series, time, step and sample as one number."""
    rows = table.rows(which)
    identity = (rows.slot << (STEP_BITS + 1)) + rows.step
    return identity if rows.in_sample is None else identity + (rows.in_sample.astype(np.int64) << STEP_BITS)


def _same_rows(first: AlignedTable, other: AlignedTable) -> bool:
    def alike(block: slice) -> bool:
        return np.array_equal(_identity(first, block), _identity(other, block))

    comparable = len(first) == len(other) and first.repeats is None and other.repeats is None
    return comparable and alike(slice(0, 1_000)) and all(each_block(len(first), alike))


def _number_rows(
    tables: Sequence[AlignedTable], kept: Sequence[Array], origins: Sequence[Array | None]
) -> tuple[list[Array], int]:
    """For each table, its kept rows' places in the joined one; and how many rows that has."""

    def identities(table: AlignedTable, rows: Array) -> Array:
        return fill(
            len(rows), np.int64, lambda block: _identity(table, block if table.repeats is None else rows[block])
        )

    keys = [identities(table, rows) for table, rows in zip(tables, kept, strict=True)]
    cuts = np.cumsum([len(own) for own in keys])[:-1]
    numbers, distinct = pd.factorize(np.concatenate(keys))
    numbered = np.split(numbers, cuts)
    if any(np.bincount(own).max(initial=0) > 1 for own in numbered):
        turns = np.concatenate([_turns(*each) for each in zip(numbered, kept, origins, strict=True)])
        numbers, distinct = pd.factorize(numbers * (turns.max() + 1) + turns)
        numbered = np.split(numbers, cuts)
    return numbered, len(distinct)


def _turns(numbers: Array, rows: Array, origins: Array | None) -> Array:
    """Forecasts that were issued between the same two samples match latest first."""
    issued = pd.Series(np.zeros(len(rows)) if origins is None else origins[rows])
    return issued.groupby(numbers).rank("first", ascending=False).to_numpy(np.int64)
