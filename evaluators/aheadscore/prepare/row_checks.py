"""Every reason to refuse rows, in the order in which they are checked. Code that runs after a check trusts it.

A check either finds its rows itself or, where finding them is a by-product of other work, is handed them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, find
from aheadscore.errors import BadRows, Check, listing
from aheadscore.options import MAX_HORIZON, MAX_SPAN
from aheadscore.prepare.batch import NO_STEP, Forecasts, Observations, SeriesBatch
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.times import DAY, HOUR, NULL

SUNDAY = 3
AS_EVENTS = 'If these are a classifier\'s scores, pass task="classification": its rows may have any times.'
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


def ids_are_given(ids: pa.ChunkedArray, column: str) -> None:
    if count := pc.sum(pc.is_null(ids, nan_is_null=True)).as_py():
        raise BadRows(Check.EMPTY_SERIES, f"[has|have] no value in {column!r}", count, (), "Fill or drop them.")


def ids_are_spelled_alike(pairs: Sequence[str], rows: int, columns: Sequence[str]) -> None:
    """`pairs` show an id of the forecasts that the actuals lack, beside the one that they have in its place."""
    if pairs:
        cause = (
            f"[of the forecasts has|of the forecasts have] an id in {listing(columns)} that the actuals have only "
            "with another case, leading zeros or '.0'"
        )
        fix = "Spell the ids the same way in both tables. To keep leading zeros, read and save the column as text."
        raise BadRows(Check.LOOKALIKE_IDS, cause, rows, pairs, fix)


def steps_give_times(batch: SeriesBatch, table: Forecasts) -> None:
    assert table.step is not None
    if len(rows := np.flatnonzero(table.step == NO_STEP)):
        cause = "[has|have] neither a time nor a step"
        raise batch.refuse(Check.EMPTY_TIME, table, rows, cause, "Fill or drop them.", by_origin=False)
    steps_are_within_limit(batch, table, table.step)


def unmet(batch: SeriesBatch, table: Forecasts, rows: Array) -> BadRows | None:
    """The refusal for rows that lie among their series' actuals. It holds only if no other row has met one either."""
    cause = "[lies|lie] within the times of the actuals, and yet no forecast meets a row there"
    fix = "Stamp the times alike in both tables. If a time with no row in the actuals was 0, pass absent='zero'."
    if batch.labels:
        fix = "Stamp the times alike in both tables, or name the column that identifies an event in both: id_col=..."
    return batch.refuse(Check.UNMET, table, rows, cause, fix, by_origin=False) if len(rows) else None


def labels_can_be_joined(batch: SeriesBatch, table: Forecasts, doubtful: Array) -> None:
    if len(doubtful):
        cause = "[has|have] a time with several labels in the actuals, so it is not known which is whose"
        fix = "Name the column that identifies an event in both tables: id_col=..."
        raise batch.refuse(Check.LABELS_UNCLEAR, table, doubtful, cause, fix)


def times_are_on_grid(batch: SeriesBatch, table: Observations, off: Array, grid: Grid, with_origins: bool) -> None:
    if not len(off):
        return
    cause = f"[of the {_whose(table)} has|of the {_whose(table)} have] a time off the grid of freq={grid.freq!r}"
    fix = "Correct those times, or name a frequency that they all lie on with freq=..."
    if (grid.unit, grid.count) == ("day", 7):
        fix = f"The other rows of their series are for another weekday or hour. {fix}"
    if not isinstance(table, Forecasts) and not batch.labels:
        fix += " If they are finer values, combine them with aggregate='sum' or aggregate='mean'."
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
            "step 1. If the origins are the first time forecast, or the steps count from 0, pass first_step=0. "
            "Mark fitted rows with sample_col or train_end."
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
    if not len(differing):
        return
    cause, fix = "share a series, origin and time but have different forecasts", SEVERAL_SERIES
    if table.event is not None:
        cause, fix = "share an id but have different forecasts", "Keep one of each, or name a finer id with id_col=..."
    elif table.origin is None and table.step is None:
        fix += " If it holds forecasts from several origins, name their column: origin_col=..."
        if batch.labels:
            fix += " If each row is an event of its own, name the column that identifies it: id_col=..."
        elif table.actual is not None and np.isin(table.actual[~np.isnan(table.actual)], (0, 1)).all():
            fix = f"{AS_EVENTS} {fix}"
    raise batch.refuse(Check.FORECASTS_DIFFER, table, differing, cause, _clock_change(table, differing) + fix)


def actuals_agree_within_table(batch: SeriesBatch, table: Observations, differing: Array) -> None:
    if len(differing):
        check = Check.OWN_ACTUALS_DIFFER if isinstance(table, Forecasts) else Check.ACTUALS_DIFFER
        key = "a series and time" if table.event is None else "an id"
        cause = f"of the {_whose(table)} share {key} but have different actuals"
        fix = f"Keep the latest value of each, or name the column that orders them with vintage_col. {SEVERAL_SERIES}"
        if isinstance(table, Forecasts) and table.timed_by_steps:
            fix = f"Their times come from origin and step, so check how long a step is: freq='h'. {SEVERAL_SERIES}"
        raise batch.refuse(check, table, differing, cause, _clock_change(table, differing) + fix, by_origin=False)


def _clock_change(table: Observations, rows: Array) -> str:
    """Advice for rows that clash only in the small hours of a weekend, when clocks go back."""
    if table.time.kind != "naive" or table.time.second is not None:
        return ""
    days, clock = np.divmod(table.time.values[rows] + HOUR, DAY)
    at_night = (days % 7 == SUNDAY) & (clock < 5 * HOUR)
    has_hours = (table.time.values % DAY).any()
    advice = "If that is the hour that a clock change repeats, name the zone, such as timezone='America/New_York'. "
    return advice if has_hours and at_night.all() else ""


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


def segments_hold_for_periods(batch: SeriesBatch, table: Observations, changing: Array, column: str) -> None:
    if len(changing):
        cause = f"[has|have] another value in {column!r} than the row before, within a period that is combined"
        raise batch.refuse(Check.COLUMNS_DIFFER, table, changing, cause, "Leave that column out of by=...")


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


def segments_are_known(batch: SeriesBatch, table: Observations, unknown: Array, column: str) -> None:
    """Set apart, the times without a sale would make every segment look better or worse than it is."""
    if len(unknown):
        cause = f"[is|are] for a time with no row in the actuals, so that its {column!r} is not known"
        raise batch.refuse(Check.SEGMENTS, table, unknown, cause, f"Add the column {column!r} to the forecasts.")


def _whose(table: Observations) -> str:
    return "forecasts" if isinstance(table, Forecasts) else "actuals"
