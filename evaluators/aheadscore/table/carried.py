"""What a table carries about itself: in a pandas frame's `attrs`, and from there in a Parquet file.

A backtest's table carries its options and some notes. A table of scored rows carries all its settings.
It is all plain data, and never names code.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from aheadscore.errors import InputError
from aheadscore.options import Options, parse_options
from aheadscore.read.base import Source, column_key

NOTES = "aheadscore.notes"
"""What the table's maker wants every report on it to say."""
OPTIONS = "aheadscore.columns"
"""The options that a backtest was given, for a caller who leaves them out. The first that it held named columns."""
SHOWED_ABSENCE = "aheadscore.showedAbsence"
"""Its model could tell from the known columns which times have no row."""
ROWS = "aheadscore.rows"
VERSION = 1
"""Of what a table of scored rows carries."""
KEYS = {"origin_col": "origin", "time_col": "time", "step_col": "step", "sample_col": "sample", "actual_col": "actual"}
EVENT = "event"
LAG = "aheadscore_lag"
SCALES = ("naive", "scale", "squared_scale")
_NAMES = ("series_col", "time_col", "actual_col", "forecast_col", "model_col", "quantile_col", "draw_col")
_FOR_SCORING = (
    *("quantile_cols", "level", "freq", "timezone", "aggregate", "stamp", "totals", "metrics", "season", "scale"),
    *("bins", "baseline_col", "by", "weight_col", "hierarchy", "task", "positive", "threshold"),
)
_FOR_HISTORY = ("absent", "missing_values", "date_format", "decimal", "where", "vintage_col", "ignore_cols")
"""These have been applied to the table's own actuals, so they count only beside a table of actuals."""


def as_data(options: Options) -> dict[str, Any]:
    """The options that a backtest's table carries."""
    return options.model_dump(mode="json", include={*_NAMES, *_FOR_SCORING, *_FOR_HISTORY}, exclude_defaults=True)


def with_options(
    source: Source, actuals: Any, options: Options, open_actuals: Callable[[Any, Options], Source]
) -> tuple[Options, Source | None]:
    """The options with those that the table carries and the caller left out, and the actuals as they open under them.

    One that names a column counts only while a table has that column.
    """
    if source.carried.get(SHOWED_ABSENCE) and options.absent:
        raise InputError(
            "This backtest showed its model which times have no row, by their empty known columns, and absent='zero' "
            "makes those the times with a 0. Give absent='zero' to the backtest itself."
        )
    usable = (*_NAMES, *_FOR_SCORING, *(() if actuals is None else _FOR_HISTORY))
    more = {
        name: value
        for name, value in source.carried.get(OPTIONS, {}).items()
        if name in usable
        and getattr(options, name) == Options.model_fields[name].default
        and (name not in _NAMES or _has(source, value) or (name == "time_col" and actuals is not None))
    }
    opened = (
        None if actuals is None else open_actuals(actuals, parse_options(dict(options) | more) if more else options)
    )
    for name in ("where", "vintage_col", "ignore_cols"):
        if name in more and opened and not _has(opened, more[name]):
            del more[name]
    if "time_col" in more and not any(_has(table, more["time_col"]) for table in filter(None, (source, opened))):
        del more["time_col"]
    return parse_options(dict(options) | more) if more else options, opened


def _has(source: Source, names: Any) -> bool:
    return set(map(column_key, [names] if isinstance(names, str) else names)) <= set(map(column_key, source.columns))


def holds_scored_rows(source: Source) -> bool:
    if ROWS not in source.carried and set(SCALES) <= set(source.columns):
        raise InputError(
            f"The columns of {source.name} are those of aheadscore.rows, but its settings are gone. They stay in a "
            "pandas frame and in Parquet, and not in a CSV, in Polars or through a merge. Copy them back with "
            f"table.attrs = rows.attrs or, to score it as any other table, drop the columns {', '.join(SCALES)}."
        )
    return ROWS in source.carried
