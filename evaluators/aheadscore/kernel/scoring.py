"""The kernel's doors: what an engine runs on each batch, and how the batches' results come together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from aheadscore.columns import Columns
from aheadscore.kernel.align import align
from aheadscore.kernel.aligned import Aligned
from aheadscore.kernel.levels import Members, level_batch, sum_members, with_values
from aheadscore.kernel.pairs import Pairs
from aheadscore.kernel.sum_tables import Level, SumTables
from aheadscore.kernel.summing import sum_table
from aheadscore.metrics import Metric
from aheadscore.options import Options
from aheadscore.table.join import on_one_clock
from aheadscore.table.kept.whole import pack_levels, unpack_levels
from aheadscore.table.remarks import REVISED, Reason, Remark
from aheadscore.table.rows import Batch, Rows
from aheadscore.table.settings import Settings
from aheadscore.times.grid import Grid
from aheadscore.times.times import NULL


def sum_each_model(batch: Batch, settings: Settings) -> list[SumTables]:
    """Each model's sums over its own rows."""
    table = align(batch, settings)
    alone = [table] if len(settings.models) == 1 else map(table.of_model, range(len(settings.models)))
    return _with_members([sum_table(own, [own.settings.metrics])[0][0] for own in alone], table)


def sum_shared_rows(
    batch: Batch, settings: Settings, loss: Metric, reports: bool = True
) -> tuple[list[SumTables], Pairs]:
    """Over the rows that all models forecast: each one's sums, if `reports` are wanted, and the paired tests'."""
    settings = settings.compared_by(loss)
    table = replace(align(batch, settings), loss=loss)
    sums, pairs = sum_table(table, list(map(settings.metrics_of, settings.models)) if reports else ())
    assert pairs is not None
    return _with_members(sums, table), pairs


def _with_members(sums: list[SumTables], table: Aligned) -> list[SumTables]:
    if not sums or table.settings.options.hierarchy is None or table.settings.kept_levels is not None:
        return sums
    return [replace(sums[0], members=sum_members(_without_repeats(table))), *sums[1:]]


def _without_repeats(table: Aligned) -> Aligned:
    return table if table.rows.repeats is None else table.take(np.flatnonzero(~table.rows.repeats))


def merge_batches(
    by_batch: Sequence[Sequence[SumTables]], settings: Settings, loss: Metric | None = None
) -> tuple[list[SumTables], dict[str, Pairs]]:
    """Each model's sums over all batches, with its upper levels scored, and those levels' sums for a test by `loss`.

    With a loss, the levels are scored on the sums that all models have.
    """
    merged = [SumTables.merge(tables) for tables in zip(*by_batch, strict=True)]
    if settings.options.hierarchy is None:
        return merged, {}
    values, tables = _levels([tables[0].members for tables in by_batch], settings)
    worth = values.to_pandas()
    metrics = [[metric for metric in settings.metrics_of(model) if metric.adds_up] for model in settings.models]
    levels: list[dict[str, Level]] = [{} for _ in merged]
    pairs: dict[str, Pairs] = {}
    for name, columns in settings.upper_levels.items():
        if loss is None:
            sums = [sum_table(tables[name].of_model(number), [own])[0][0] for number, own in enumerate(metrics)]
        else:
            sums, found = sum_table(replace(tables[name], loss=loss if loss.adds_up else None), metrics)
            pairs |= {name: found} if found else {}
        for own, one in zip(levels, sums, strict=True):
            own[name] = Level(one.cells, with_values(one.series, worth, columns))
    every_column = range(values.num_columns - 1)
    return [
        replace(one, series=with_values(one.series, worth, every_column), levels=own, members=None)
        for one, own in zip(merged, levels, strict=True)
    ], pairs


def _levels(parts: Sequence[Members], settings: Settings) -> tuple[pa.Table, dict[str, Aligned]]:
    """What each series is worth, and each upper level as an aligned table."""
    models = (Columns(),) * len(settings.models)
    in_ticks = Settings(Options(), models, grid=Grid("integer"), season=settings.season, scale=settings.scale)
    if settings.kept_levels is None:
        values = pa.concat_tables([part.values for part in parts], promote_options="permissive")
        batches = {name: level_batch(parts, name, settings) for name in settings.upper_levels}
    else:
        values, batches = unpack_levels(settings.kept_levels, settings)
    return values, {name: align(batch, in_ticks) for name, batch in batches.items()}


def scored_rows(batch: Batch, settings: Settings) -> tuple[Rows, Members | None]:
    """The batch as one table that brings each row's step, actual, naive and scales; and its sums for upper levels."""
    table = align(batch, settings)
    remarks = list(table.remarks)
    if (repeats := table.rows.repeats) is not None:
        in_sample = 0 if table.rows.in_sample is None else np.count_nonzero(table.rows.in_sample[repeats])
        counts = {False: np.count_nonzero(repeats) - in_sample, True: in_sample}
        remarks += [Reason.REPEAT.remark(int(count), sample) for sample, count in counts.items() if count]
    if table.revised:
        remarks.append(Remark(REVISED, table.revised, "actual"))
    table = _without_repeats(table)
    has_members = settings.options.hierarchy is not None and settings.kept_levels is None
    return replace(_materialised(table), remarks=tuple(remarks)), sum_members(table) if has_members else None


def packed_levels(parts: Sequence[Members], settings: Settings) -> dict[str, str]:
    """The upper levels, as a table of scored rows carries them."""
    values, tables = _levels(parts, settings)
    return pack_levels(values, {name: _materialised(table) for name, table in tables.items()})


def _materialised(table: Aligned) -> Rows:
    settings, block = table.settings, table.block(slice(None))
    rows = replace(table.rows, actual=block.actual, step=block.step, lag=table.lag[:], counted=True, repeats=None)
    if settings.task == "forecasting" and len(rows):
        with np.errstate(all="ignore"):
            rows = replace(rows, naive=block.naive, scale=block.scale, squared_scale=block.squared_scale)
    implied = settings.grid.earlier(rows.time, table.lag[:]).only(block.step > 0)
    stated = rows.origin if rows.roles.origin else None
    rows, derived = on_one_clock([replace(rows, origin=stated), replace(rows, origin=implied)], settings)
    if rows.origin is None or derived.origin is None:
        return derived
    origins = np.where(rows.origin.values == NULL, derived.origin.values, rows.origin.values)
    return replace(rows, origin=replace(rows.origin, values=origins))
