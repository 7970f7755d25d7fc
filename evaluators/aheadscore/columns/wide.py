"""Tables with a column for each month or day, as planners save them."""

from __future__ import annotations

import re
from calendar import month_abbr

import pandas as pd
import pyarrow as pa

from aheadscore.columns.rules import USUAL_NAMES
from aheadscore.options import Options
from aheadscore.read import open_source
from aheadscore.read.base import Kind, Source, column_key

_MONTHS = [name.lower() for name in month_abbr]
_TIME = re.compile(
    r"(19|20)\d\d(\W?[qwm]?\d\d?(\W\d\d?(\W00:00:00)?)?)?|(\d\d?\W){1,2}(19|20)\d\d|q[1-4]\W?(19|20)\d\d"
    rf"|({'|'.join(_MONTHS[1:])})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(\W\d\d(\d\d)?)?"
)
_IN_LONG_TABLES = {name for part in ("time", "actual", "forecast") for name in USUAL_NAMES[part]}


def with_times_in_rows(source: Source, options: Options, value: str) -> Source:
    """The table with a row for each time, if columns are named after times. Their values go into the column `value`.

    The columns to their left say whose a row is. One that says Actual on some rows gives each of its labels a column.
    """
    times = [name for name in source.columns if _TIME.fullmatch(column_key(name))]
    named = {*options.forecast_cols, options.actual_col}
    if len(times) < 2 or named.intersection(times) or _IN_LONG_TABLES.intersection(map(column_key, source.columns)):
        return source
    keys = [*source.columns[: source.columns.index(times[0])], *(() if source.numbered else source.index)]
    keys = list(dict.fromkeys(keys))
    if options.time_col or any(
        source.holds(key) == "dates" and column_key(key) not in USUAL_NAMES["origin"] for key in keys
    ):
        return source
    wide = source.read(dict.fromkeys(keys, Kind.ID) | dict.fromkeys(times, Kind.NUMBER)).to_pandas()
    rows = wide.melt(keys, times, "time", "\0").dropna(subset="\0")
    if not any(re.search(r"\d", name) for name in times):
        rows["time"] = [_MONTHS.index(column_key(name)[:3]) for name in rows["time"]]
    for key in keys:
        if any(column_key(str(label)).removesuffix("s") in USUAL_NAMES["actual"] for label in wide[key].unique()):
            rows = _with_labels_in_columns(rows, key)
            break
    long = open_source(pa.Table.from_pandas(rows.rename(columns={"\0": value}), preserve_index=False), options)
    long.name = source.name
    long.reopened = lambda other: with_times_in_rows(source.reopened(other), other, value)
    return long


def _with_labels_in_columns(rows: pd.DataFrame, label: str) -> pd.DataFrame:
    """Rows that repeat stay apart, to be counted or refused as in any table."""
    keys = [name for name in rows.columns if name not in (label, "\0")]
    turn = rows.groupby([*keys, label], dropna=False, observed=True).cumcount()
    labels = rows[label].astype(str).str.replace(r"(?i)^(actual)s$", r"\1", regex=True)
    return rows.set_index([*keys, turn, labels])["\0"].unstack().droplevel(-1).reset_index().rename_axis(columns=None)
