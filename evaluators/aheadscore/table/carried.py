"""What a table carries about itself: in a pandas frame's `attrs`, and from there in a Parquet file.

A backtest's table carries the names of its columns and some notes. A table of scored rows carries all its settings.
It is all plain data, and never names code.
"""

from __future__ import annotations

from aheadscore.errors import InputError
from aheadscore.options import Options, parse_options
from aheadscore.read.base import Source

NOTES = "aheadscore.notes"
"""What the table's maker wants every report on it to say."""
COLUMNS = "aheadscore.columns"
"""The options that name its columns, for a caller who leaves them out."""
ROWS = "aheadscore.rows"
VERSION = 1
"""Of what a table of scored rows carries."""
KEYS = {"origin_col": "origin", "time_col": "time", "step_col": "step", "sample_col": "sample", "actual_col": "actual"}
EVENT = "event"
LAG = "aheadscore_lag"
SCALES = ("naive", "scale", "squared_scale")


def with_names(source: Source, options: Options) -> Options:
    """The options, with the names that the table carries, while it has those columns."""
    usable = {
        option: names
        for option, names in source.carried.get(COLUMNS, {}).items()
        if option.endswith("_col")
        and getattr(options, option, "") is None
        and set([names] if isinstance(names, str) else names) <= set(source.columns)
    }
    return parse_options(dict(options) | usable) if usable else options


def holds_scored_rows(source: Source) -> bool:
    if ROWS not in source.carried and set(SCALES) <= set(source.columns):
        raise InputError(
            f"The columns of {source.name} are those of aheadscore.rows, but its settings are gone. They stay in a "
            "pandas frame and in Parquet, and not in a CSV, in Polars or through a merge. Copy them back with "
            f"table.attrs = rows.attrs or, to score it as any other table, drop the columns {', '.join(SCALES)}."
        )
    return ROWS in source.carried
