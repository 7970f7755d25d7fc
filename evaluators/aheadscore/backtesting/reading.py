"""From a user's table of actuals to a plain frame, read as `score` reads it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.columns import Columns
from aheadscore.columns.rules import CALENDAR, WEAK_NAMES
from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.options import Options
from aheadscore.read import Kind, Source
from aheadscore.read.base import column_key
from aheadscore.table.ids import checked_series
from aheadscore.table.reshape import whole_times


def with_actual(source: Source, columns: Columns, options: Options, known: Sequence[str]) -> Columns:
    """The columns, once those that the options name are found. With no usual name, the actual is the only value."""
    absent = [("known", name) for name in known if name not in source.columns]
    absent += [("actual_col", options.actual_col)] if options.actual_col and not columns.actual else []
    for option, name in absent:
        raise InputError(
            f"{option} names {name!r}, but the columns of the history are {listing(source.columns)}."
            f"{did_you_mean(name, source.columns)}"
        )
    if columns.actual is None or (options.actual_col is None and column_key(columns.actual) == WEAK_NAMES["actual"]):
        used = {*columns.keys, *source.index, *known, *options.carried_cols, columns.vintage}
        others = [name for name in source.columns if name not in used]
        values = [name for name in others if name in source.numeric] or others
        if len(values) != 1:
            raise InputError(
                f"It is not clear which column of the history holds the actuals: its columns are "
                f"{listing(name for name in source.columns if name not in source.index)}. Name it with actual_col=..."
            )
        columns = replace(columns, actual=values[0])
    if columns.actual in known:
        raise InputError(f"known names {columns.actual!r}, the actuals, which would show the model its answers.")
    return columns


def time_name(source: Source, columns: Columns) -> str:
    """The column with each row's whole time. A year and its parts stay as they are, beside a new one."""
    if columns.calendar:
        return "date" if "time" in source.columns else "time"
    return columns.time or "time"


def flat_rows(
    table: pd.DataFrame | pd.Series,
    source: Source,
    columns: Columns,
    options: Options,
    levels: list[str],
    known: Sequence[str],
) -> tuple[pd.DataFrame, Array]:
    """The table with the index `levels` as columns, and each row's series as a code from 0."""
    frame = pd.DataFrame(table).set_axis([name for name in source.columns if name not in source.index], axis=1)
    frame = frame.rename_axis(levels).reset_index() if levels else frame.reset_index(drop=True)
    kinds = columns.wanted(source, options)
    numbers = [name for name in known if name in source.numeric and options.missing_values]
    if options.task == "forecasting" and (columns.actual not in source.numeric or options.missing_values):
        numbers.append(str(columns.actual))
    for name in numbers:
        frame[name] = source.read({name: Kind.NUMBER})[name].to_pandas()
    if isinstance(parts := columns.time_col, tuple):
        times = whole_times(source.read({name: kinds[name] for name in parts}), columns, options).to_pandas()
        frame[time_name(source, columns)] = times
        if not columns.calendar:
            frame[columns.hour] = hours_of(times)
    codes = np.zeros(len(frame), np.int32)
    if columns.series:
        ids = source.read(dict.fromkeys(columns.series, Kind.ID))
        codes = checked_series([[ids[name] for name in columns.series]], columns.series)[0][0]
    if columns.time is None and options.time_col is None:
        _check_oldest_first(frame, codes)
    return frame, codes


def _check_oldest_first(frame: pd.DataFrame, codes: Array) -> None:
    """Rows with no time count in their order. A week or a month falls only where its year ends."""
    for name in (name for name in frame.select_dtypes("number") if column_key(name) in CALENDAR):
        changes = frame[name].astype(np.float64).groupby(codes).diff()
        if 2 * (changes < 0).sum() > (changes > 0).sum():
            raise InputError(
                f"The history has no column of times, so its rows count in their order, but {name!r} does not rise. "
                "Name the time with time_col=..., or sort the rows from the oldest on."
            )


def hours_of(times: pd.Series) -> pd.Series:
    """What an hour column says beside these times."""
    return times.dt.hour + times.dt.minute / 60 if times.dt.minute.any() else times.dt.hour
