"""The rules for reading a table, as data. The tables in docs/input.md are written from them.

A column takes a part if an option names it, a producer's layout does, it has a usual name, or it is the only one of
its kind left. These go by names and types. The doubts read values, and can only raise a question.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from aheadscore.read.base import TIME_NAMES


class Part(NamedTuple):
    holds: str
    names: tuple[str, ...]
    otherwise: str = ""
    """For the docs: how it is found with none of those names."""


PARTS = {
    "series": Part(
        "One or several ids",
        ("series", "unique_id", "item_id", "series_id"),
        "The index levels before the time. In the actuals, the one column that holds the forecasts' ids",
    ),
    "time": Part(
        "Dates, periods or integers",
        TIME_NAMES,
        "A dated index; the only column of dates; `year` with `quarter`, or with `month`, `day` and `hour`",
    ),
    "origin": Part("The same", ("origin", "cutoff", "date_from")),
    "step": Part("Samples ahead", ("step", "samples_ahead", "h")),
    "actual": Part(
        "What happened", ("actual", "y"), "`target` if no other column could be meant; the only numbers left"
    ),
    "forecast": Part(
        "The point forecast, or a classifier's score", ("forecast", "yhat", "prediction"), "The only numbers left"
    ),
    "sample": Part("`inSample` or `outOfSample`; also `train`, `test` or `production`", ("sample", "forecast_type")),
    "model": Part("The model's name, for [models in rows](shapes.md#models-in-rows)", ("model", ".model")),
}
USUAL_NAMES = {part: own.names for part, own in PARTS.items()} | {"fold": ("fold",), "draws": ("draws",)}
WEAK_NAMES = {"actual": "target", "forecast": "mean"}
"""A budget is a target too, and a feature can be a mean. These count only if no other column could be meant."""
NAMES = USUAL_NAMES | {part: (*USUAL_NAMES[part], name) for part, name in WEAK_NAMES.items()}

CALENDAR = ("year", "quarter", "month", "week", "period", "day", "hour")
"""What the columns of a time that comes in parts are called."""
NOT_VALUES = re.compile(
    r"step|samples_ahead|h|horizon|lead_?time|fold|\.?id|index|level_0|unnamed: 0|model_(version|index)"
    rf"|quantile(_level)?|output_type_id|sample_id|{'|'.join(CALENDAR)}"
)
"""Numbers that say which row this is. They are neither forecasts nor actuals."""

DOUBTS = {
    "other series": (
        "An unread column of text or integers is in both tables, is constant within each series, and differs between "
        "the tables, as `store` or `unit` may",
        "The right actuals, `series_col` or `ignore_cols`",
    ),
    "horizon": (
        "The origin and the step are unknown, and an unread column holds dates or is named like a horizon",
        "`time_col`, `origin_col`, `step_col`, `steps` or `ignore_cols`",
    ),
    "fitted": (
        "The columns are those of MLForecast's fitted values: `unique_id`, `ds` and `y`, with `fold` or a single `h`",
        "`train_end` if they are that; otherwise `step_col` or `steps`",
    ),
    "shared rows": (
        "An unread column tells apart different forecasts of one series, time and step",
        "The option for its part",
    ),
    "totals": (
        "One of three or more series is within 1% of the others' sum at every time, or is marked `__total` or "
        "`<aggregated>`. With no series and no time, a line is called Total, or sums the others' actuals and forecasts",
        '`totals="drop"` or `"keep"`',
    ),
    "two readings": (
        "A date, period, vintage or number [can be read in two ways](files.md#text-in-cells)",
        "Its option",
    ),
    "resolution": (
        "The spacing of the forecasts cannot be seen, and they are several times the size of the actuals",
        "`aggregate` or `freq`",
    ),
}
"""Each with what settles it. They arise in doubts.py, repeats.py, table/totals.py, read/ and table/settling.py."""
