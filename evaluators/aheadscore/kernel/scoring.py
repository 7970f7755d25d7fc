"""The kernel's doors: what an engine runs on each batch, and how the batches' results come together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.kernel.align import align, align_each_table
from aheadscore.kernel.aligned import AlignedTable
from aheadscore.kernel.levels import Members, level_table, sum_members
from aheadscore.kernel.pairs import Pairs
from aheadscore.kernel.sum_tables import SERIES_VALUE, Level, SumTables
from aheadscore.kernel.summing import ModelSums, sum_table
from aheadscore.metrics import Metric
from aheadscore.prepare.batch import SeriesBatch, as_pandas
from aheadscore.prepare.settings import Settings


def sum_batch(batch: SeriesBatch, settings: Settings) -> SumTables:
    """The sums of a batch's one model."""
    return sum_each_model(batch, settings)[0]


def sum_each_model(batch: SeriesBatch, settings: Settings) -> list[SumTables]:
    """Each model's sums over its own rows."""
    alone = [replace(table, models=(model,)) for table in align_each_table(batch, settings) for model in table.models]
    return [_sum(table, [settings.metrics_of(model)]).reports[0] for model, table in enumerate(alone)]


def sum_shared_rows(batch: SeriesBatch, settings: Settings, loss: Metric) -> ModelSums:
    """Each model's sums, and those for the paired tests, over the rows that all models forecast."""
    settings = settings.compared_by(loss)
    metrics = [settings.metrics_of(model) for model in range(len(settings.tables))]
    return _sum(_aligned_for(loss, batch, settings), metrics, loss)


def pair_batch(batch: SeriesBatch, settings: Settings, loss: Metric) -> Pairs:
    """The sums for the paired tests alone."""
    pairs = sum_table(_aligned_for(loss, batch, settings.compared_by(loss)), (), loss).pairs
    assert pairs is not None
    return pairs


def _aligned_for(loss: Metric, batch: SeriesBatch, settings: Settings) -> AlignedTable:
    table = align(batch, settings)
    return replace(table, models=tuple(replace(model, judged_by=loss) for model in table.models))


def _sum(table: AlignedTable, metrics: Sequence[Sequence[Metric]], loss: Metric | None = None) -> ModelSums:
    found = sum_table(table, metrics, loss)
    if table.settings.options.hierarchy is None:
        return found
    members = sum_members(table)
    return found._replace(reports=[replace(tables, members=members) for tables in found.reports])


def merge_batches(
    by_batch: Sequence[Sequence[SumTables]], settings: Settings, loss: Metric | None = None
) -> tuple[list[SumTables], dict[str, Pairs]]:
    """Each model's sums over all batches, with its upper levels scored; and those levels' sums for a test by `loss`."""
    merged = [SumTables.merge(tables) for tables in zip(*by_batch, strict=True)]
    partial = [tables[0].members for tables in by_batch if tables[0].members is not None]
    if not partial:
        return merged, {}
    members = Members.merge(partial)
    metrics = [[metric for metric in settings.metrics_of(model) if metric.adds_up] for model in range(len(merged))]
    levels: list[dict[str, Level]] = [{} for _ in merged]
    pairs = {}
    for name in settings.upper_levels:
        table, values = level_table(members, name, settings, merged=len(partial) > 1)
        found = sum_table(table, metrics, loss if loss and loss.adds_up else None)
        for own, tables in zip(levels, found.reports, strict=True):
            own[name] = Level(tables.cells, _with_values(tables.series, table.batch.ids, values))
        if found.pairs is not None:
            pairs[name] = found.pairs
    return [
        replace(tables, series=_with_values(tables.series, members.ids, members.value), levels=own, members=None)
        for tables, own in zip(merged, levels, strict=True)
    ], pairs


def _with_values(series: pd.DataFrame, ids: pa.Table, values: Array) -> pd.DataFrame:
    if not ids.num_columns:
        return series.assign(**{SERIES_VALUE: values[0]})
    valued = pd.DataFrame({name: as_pandas(ids[name]) for name in ids.column_names} | {SERIES_VALUE: values})
    return series.merge(valued, how="left", on=ids.column_names)
