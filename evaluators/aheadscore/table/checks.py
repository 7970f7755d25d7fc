"""The reasons to refuse rows. Code that runs after a check trusts it.

Where finding the rows is a by-product of other work, a check is handed them, as positions or as a mask.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, find
from aheadscore.errors import EXAMPLES, Answer, BadRows, Check
from aheadscore.options import MAX_HORIZON, MAX_SPAN
from aheadscore.read.date_text import FAMILIAR_ZONES
from aheadscore.table.rows import NO_STEP, Rows
from aheadscore.times.grid import Grid
from aheadscore.times.times import DAY

MOST_EXAMINED = 50_000
FILL = "Fill or drop them."
KEEP_ONE = "Keep one of each, or add a column that tells them apart."
AS_CLASSIFIER = {"task": "classification"}


def refuse(
    rows: Rows, bad: Array, check: Check, cause: str, fix: str, answers: Sequence[Answer] = (), by_origin: bool = True
) -> None:
    """Raise if any rows are bad, with examples that are the same whatever the order of the rows."""
    bad = np.flatnonzero(bad) if bad.dtype == bool else bad
    if not (count := len(bad)):
        return
    every_one = None if rows.line is None else rows.take(bad)
    if count > MOST_EXAMINED:
        bad = bad[rows.time.values[bad] <= np.partition(rows.time.values[bad], MOST_EXAMINED)[MOST_EXAMINED]]
    times = [rows.origin, rows.time] if by_origin and rows.roles.origin and rows.origin else [rows.time]
    keys = {"time": rows.time.values[bad], "origin": times[0].values[bad]}
    keys |= {name: rows.ids[name].take(rows.series[bad]) for name in rows.ids.column_names}
    first = pa.table({**keys, "row": bad}).group_by(list(keys)).aggregate([("row", "min")])
    examples = {}
    for found in first.sort_by([(key, "ascending") for key in keys]).slice(0, EXAMPLES).to_pylist():
        shown = [*(str(found[name]) for name in rows.ids.column_names), *(own.text(found["row_min"]) for own in times)]
        examples[tuple(found[key] for key in keys)] = shown[0] if len(shown) == 1 else f"({', '.join(shown)})"
    fault = BadRows(check, cause, count, examples, fix, answers)
    fault.rows = every_one
    raise fault


def cells_were_read(rows: Rows, marks: pa.ChunkedArray) -> None:
    """Refuse the rows that a lenient reading has marked, but for actuals of series that have no forecasts."""
    marks = pc.if_else(rows.series < rows.series_count, marks, None)
    if found := marks.drop_null():
        cause, fix = found[0].as_py().split("\n", 1)
        refuse(rows, pc.starts_with(marks, cause).fill_null(False).to_numpy(), Check.CELLS, cause, fix)


def values_are_finite(rows: Rows, columns: Mapping[str | None, Array | None]) -> None:
    fix = "Correct them, or leave them empty to have them counted as missing."
    for name, values in columns.items():
        if values is not None:
            refuse(rows, _infinite(values), Check.INFINITE, f"[has|have] an infinite value in {name!r}", fix)


def _infinite(values: Array) -> Array:
    return find(len(values), lambda block: np.isinf(values[block]))


def times_are_on_grid(rows: Rows, off: Array, grid: Grid, with_origins: bool = False) -> None:
    cause = f"of the {_whose(rows)} [has|have] a time off the grid of freq={grid.freq!r}"
    fix, answers = "Correct those times, or name a frequency that they all lie on with freq=...", []
    if (grid.unit, grid.count) == ("day", 7):
        fix = f"The other rows of their series are for another weekday or hour. {fix}"
    if not (rows.models or rows.of_classes):
        answers = [{"aggregate": "mean"}, {"aggregate": "sum", "absent": "zero"}]
    if rows.time.kind == "zoned" and grid.unit != "elapsed":
        fix += " If they are local midnights, name their zone with timezone=..."
    refuse(rows, off, Check.GRID, cause, fix, answers, by_origin=with_origins)


def steps_agree(rows: Rows, counted: Array, grid: Grid) -> None:
    """Refuse a step column that was found by its name, and does not say what the origins say."""
    differ = (rows.step != counted) & (rows.step != NO_STEP) & (counted != NO_STEP)
    cause = f"[has|have] a step in {rows.roles.step!r} that is not the number of samples from origin to time"
    if rows.in_sample is not None:
        differ &= ~(rows.in_sample & (counted < 1))
    answers: list[Answer] = [{"ignore_cols": [rows.roles.step]}, {"step_col": rows.roles.step}]
    refuse(rows, differ, Check.STEP_AGREES, f"{cause}, with freq={grid.freq!r}", "Correct it.", answers)


def steps_are_positive(rows: Rows, step: Array) -> None:
    if step.min(initial=1) < 1 and (early := (step < 1) & (step != NO_STEP)).any():
        fix = "An origin is the last moment whose actual was known. Mark fitted rows with sample_col or train_end."
        cause, least = "[is|are] out-of-sample with a step below 1", int(step[early].min())
        # A table that lies wholly before its origins is no forecast, and a stray row is not where forecasts start.
        is_start = ((step > 0).any() or least == 0) and 2 * np.sum(step == least) >= np.sum(step == 1)
        refuse(rows, early, Check.STEP_POSITIVE, cause, fix, [{"first_step": least}] if is_start else [])


def steps_are_within_limit(rows: Rows, step: Array) -> None:
    if step.max(initial=0) > MAX_HORIZON:
        cause = f"[is|are] past the limit of {MAX_HORIZON:,} steps ahead"
        refuse(rows, step > MAX_HORIZON, Check.HORIZON, cause, "Look for a mistyped year, or check freq.")


def spans_are_within_limit(rows: Rows, spans: Array) -> None:
    """Refuse series that are too long, given the samples from each one's first time to its last."""
    if spans.max() >= MAX_SPAN or spans.sum() >= 2.0**62:
        cause = f"[is|are] in a series that spans more than the limit of {MAX_SPAN:,} samples"
        long = spans[rows.series] >= min(MAX_SPAN, spans.max())
        refuse(rows, long, Check.SPAN, cause, "Look for a mistyped time, or check freq.")


def forecasts_agree(rows: Rows, differing: Array) -> None:
    if not differing.any():
        return
    cause = f"share {'an id' if rows.roles.id else 'a series, origin and time'} but have different forecasts"
    answers = _zones_that_repeat(rows, differing)
    if rows.actual is not None and not rows.of_classes and np.isin(rows.actual[~np.isnan(rows.actual)], (0, 1)).all():
        answers.append(AS_CLASSIFIER)
    option = "id_col" if rows.of_classes else "series_col"
    fix = f"Keep one of each, or add a column that tells them apart as {option}=..."
    refuse(rows, differing, Check.FORECASTS_DIFFER, cause, fix, answers)


def actuals_agree(rows: Rows, differing: Array) -> None:
    """Refuse two actuals for one series and time in one table, given a mask of those rows."""
    if not differing.any():
        return
    check = Check.OWN_ACTUALS_DIFFER if rows.models else Check.ACTUALS_DIFFER
    cause = (
        f"of the {_whose(rows)} share {'an id' if rows.roles.id else 'a series and time'} but have different actuals"
    )
    fix = (
        "Their times come from origin and step, so check how long a step is." if rows.roles.timed_by_steps else KEEP_ONE
    )
    refuse(rows, differing, check, cause, fix, _zones_that_repeat(rows, differing), by_origin=False)


def _zones_that_repeat(rows: Rows, clashing: Array) -> list[Answer]:
    """For rows that clash only in an hour that a clock change repeats, the zones in which it does."""
    times = rows.time[np.flatnonzero(clashing)[:MOST_EXAMINED]]
    if times.kind != "naive" or times.second is not None or not (rows.time.values % DAY).any():
        return []
    return [{"timezone": zone} for zone in FAMILIAR_ZONES if times.unclear(zone).all()]


def own_columns_agree(rows: Rows, differing: Array, column: str) -> None:
    """Refuse two rows that stand for one and disagree in a segment, a weight or a baseline."""
    cause = f"of the {_whose(rows)} repeat a row but for its value in {column!r}"
    refuse(
        rows,
        differing,
        Check.COLUMNS_DIFFER,
        cause,
        "Keep one of each.",
        [{"series_col": [*rows.roles.series, column]}],
    )


def weights_are_not_negative(rows: Rows, weights: Array, column: str) -> None:
    negative = find(len(weights), lambda block: weights[block] < 0)
    cause = f"[has|have] a negative weight in {column!r}"
    refuse(rows, negative, Check.WEIGHTS, cause, "A weight is 0 or more. Correct them.")


def weights_are_given(rows: Rows, lacking: Array, column: str) -> None:
    cause = f"[is|are] needed for a weighted score but without a weight in {column!r}"
    refuse(rows, lacking, Check.WEIGHTS, cause, "Fill them in, with 0 for a row that should not count.")


def segments_are_known(rows: Rows, unknown: Array, column: str) -> None:
    """Refuse absent zeros with no segment. Set apart, they would make every segment look better or worse than it is."""
    cause = f"[is|are] for a time with no row in the actuals, so that its {column!r} is not known"
    refuse(rows, unknown, Check.SEGMENTS, cause, f"Add the column {column!r} to the forecasts.")


def _whose(rows: Rows) -> str:
    return "forecasts" if rows.models else "actuals"
