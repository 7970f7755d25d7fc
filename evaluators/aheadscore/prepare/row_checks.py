"""Every reason to refuse rows, in the order in which they are checked. Code that runs after a check trusts it.

A check either finds its rows itself or, where finding them is a by-product of other work, is handed them.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from aheadscore.blocks import Array, find
from aheadscore.errors import Check
from aheadscore.options import MAX_HORIZON, MAX_SPAN
from aheadscore.prepare.batch import NO_STEP, Forecasts, Observations, SeriesBatch
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.times import NULL, Times

SEVERAL_SERIES = 'If the table holds several series, name the column that tells them apart: series_col="store".'


def times_are_given(batch: SeriesBatch, table: Observations, column: str) -> None:
    if len(rows := np.flatnonzero(table.time.values == NULL)):
        raise batch.refuse(Check.EMPTY_TIME, table, rows, f"[has|have] no time in {column!r}", "Fill or drop them.")


def values_are_finite(batch: SeriesBatch, table: Observations, columns: Mapping[str | None, Array | None]) -> None:
    for name, values in columns.items():
        if values is not None and len(rows := _infinite(values)):
            fix = "Correct them, or leave them empty to have them counted as missing."
            raise batch.refuse(Check.INFINITE, table, rows, f"[has|have] an infinite value in {name!r}", fix)


def _infinite(values: Array) -> Array:
    return find(len(values), lambda block: np.isinf(values[block]))


def local_times_exist(batch: SeriesBatch, grid: Grid) -> None:
    if (zone := grid.zone) is None or grid.unit not in ("elapsed", "unknown"):
        return
    for table in batch.tables:
        for times in (table.time, getattr(table, "origin", None)):
            if times is not None and times.kind == "naive" and len(rows := _without_instant(times, zone)):
                cause = f"[has|have] a time that a clock change in {zone} skips or repeats"
                fix = "Write the times with their UTC offsets, or leave out timezone if the data ignores clock changes."
                raise batch.refuse(Check.CLOCK_CHANGE, table, rows, cause, fix)


def _without_instant(times: Times, zone: str) -> Array:
    return find(len(times), lambda block: (times[block].instants(zone) == NULL) & (times.values[block] != NULL))


def times_are_on_grid(batch: SeriesBatch, table: Observations, off: Array, grid: Grid, with_origins: bool) -> None:
    if not len(off):
        return
    cause = f"[of the {_whose(table)} has|of the {_whose(table)} have] a time off the grid of freq={grid.freq!r}"
    fix = "Correct those times, or name a frequency that they all lie on with freq=..."
    if table.time.kind == "zoned" and grid.unit != "elapsed":
        fix += " If they are local midnights, name their zone with timezone=..."
    raise batch.refuse(Check.GRID, table, off, cause, fix, by_origin=with_origins)


def steps_agree(batch: SeriesBatch, table: Forecasts, counted: Array, column: str | None, grid: Grid) -> None:
    """A step column that was found by its name must say what the origins say."""
    differ = (table.step != counted) & (table.step != NO_STEP) & (counted != NO_STEP)
    if len(rows := np.flatnonzero(differ if table.in_sample is None else differ & ~(table.in_sample & (counted < 1)))):
        cause = f"[has|have] a step in {column!r} that is not the number of samples from origin to time"
        fix = (
            f"Those were counted with freq={grid.freq!r}. Pass the right freq, or step_col={column!r} to use the "
            "column as it is, or rename the column if it is not a step."
        )
        raise batch.refuse(Check.STEP_AGREES, table, rows, cause, fix)


def steps_are_positive(batch: SeriesBatch, table: Forecasts, step: Array) -> None:
    if step.min(initial=1) < 1 and len(rows := np.flatnonzero((step < 1) & (step != NO_STEP))):
        cause = "[is out-of-sample with|are out-of-sample with] a step below 1"
        fix = (
            "An origin is the last moment whose actual was known, so the first forecast is for the sample after it: "
            "step 1. Move the origins back if they are the first time forecast, or mark fitted rows with sample_col "
            "or train_end."
        )
        raise batch.refuse(Check.STEP_POSITIVE, table, rows, cause, fix)


def steps_are_within_limit(batch: SeriesBatch, table: Forecasts, step: Array) -> None:
    if step.max(initial=0) > MAX_HORIZON:
        cause = f"[is|are] past the limit of {MAX_HORIZON:,} steps ahead"
        fix = "Look for a mistyped year, or check freq."
        raise batch.refuse(Check.HORIZON, table, np.flatnonzero(step > MAX_HORIZON), cause, fix)


def spans_are_within_limit(batch: SeriesBatch, spans: Array) -> None:
    """`spans` are the samples from each series' first time to its last."""
    if spans.max() >= MAX_SPAN or spans.sum() >= 2.0**62:
        table = batch.tables[0]
        long = np.flatnonzero(spans[table.series] >= min(MAX_SPAN, spans.max()))
        cause = f"[is|are] in a series that spans more than the limit of {MAX_SPAN:,} samples"
        raise batch.refuse(Check.SPAN, table, long, cause, "Look for a mistyped time, or check freq.")


def repeats_agree(batch: SeriesBatch, table: Forecasts, differing: Array) -> None:
    if len(differing):
        cause, fix = "share a series, origin and time but have different forecasts", SEVERAL_SERIES
        if table.origin is None and table.step is None:
            fix += " If it holds forecasts from several origins, name their column: origin_col=..."
        raise batch.refuse(Check.FORECASTS_DIFFER, table, differing, cause, fix)


def actuals_agree_within_table(batch: SeriesBatch, table: Observations, differing: Array) -> None:
    if len(differing):
        check = Check.OWN_ACTUALS_DIFFER if isinstance(table, Forecasts) else Check.ACTUALS_DIFFER
        cause = f"of the {_whose(table)} share a series and time but have different actuals"
        fix = f"Keep the latest value of each. {SEVERAL_SERIES}"
        raise batch.refuse(check, table, differing, cause, fix, by_origin=False)


def actuals_agree_between_tables(batch: SeriesBatch, table: Forecasts, differing: Array) -> None:
    if len(differing):
        cause, fix = "[has|have] different actuals in the two tables", "Pass one table of actuals as actuals=..."
        raise batch.refuse(Check.ACTUALS_DIFFER, table, differing, cause, fix, by_origin=False)


def own_columns_agree(batch: SeriesBatch, table: Observations, differing: Array, column: str) -> None:
    """A segment, weight or baseline cannot be read from two rows that stand for one and disagree."""
    if len(differing):
        cause = f"of the {_whose(table)} repeat a row but for its value in {column!r}"
        fix = f"Keep one of each. If it tells series apart, add it to series_col: series_col=[..., {column!r}]."
        raise batch.refuse(Check.COLUMNS_DIFFER, table, differing, cause, fix)


def weights_are_not_negative(batch: SeriesBatch, table: Observations, weights: Array, column: str) -> None:
    if len(rows := find(len(weights), lambda block: weights[block] < 0)):
        cause = f"[has|have] a negative weight in {column!r}"
        raise batch.refuse(Check.WEIGHTS, table, rows, cause, "A weight is 0 or more. Correct them.")


def weights_are_given(batch: SeriesBatch, table: Observations, lacking: Array, column: str) -> None:
    if len(lacking):
        cause = f"[is|are] needed for a weighted score but without a weight in {column!r}"
        raise batch.refuse(
            Check.WEIGHTS, table, lacking, cause, "Fill them in, with 0 for a row that should not count."
        )


def _whose(table: Observations) -> str:
    return "forecasts" if isinstance(table, Forecasts) else "actuals"
