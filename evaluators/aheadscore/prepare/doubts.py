"""Readings that the columns' names allow, and that the rows show to be in doubt."""

from __future__ import annotations

import numpy as np
import pandas as pd

from aheadscore.blocks import extremes
from aheadscore.errors import InputError
from aheadscore.prepare.batch import Forecasts, Observations, SeriesBatch
from aheadscore.prepare.columns import Columns
from aheadscore.prepare.decode import Reading
from aheadscore.read.base import column_key


def refuse_doubtful(batch: SeriesBatch, reading: Reading, by_day: bool) -> None:
    """`by_day` says that the rows are a stretch of a longer record, whose start tells nothing."""
    for table, columns in zip(batch.forecasts, reading.forecasts, strict=True):
        if not len(table):
            continue
        if columns.actual_in_doubt and batch.actuals is not None and reading.actuals is not None:
            _refuse_a_plan(table, batch.actuals, columns, reading)
        if not by_day and any(layout.fitted_unmarked for layout in columns.layouts):
            _refuse_unmarked_fit(batch, table, columns, reading)


def _refuse_a_plan(table: Forecasts, actuals: Observations, columns: Columns, reading: Reading) -> None:
    """A `target` that the table of actuals contradicts must not fill that table's gaps."""
    target, other = columns.actual, reading.actuals and reading.actuals.actual
    revisable = reading.options.aggregate or reading.options.vintage_col
    if not (target and other and columns.time) or column_key(target) == column_key(other) or revisable:
        return
    own, given = (
        pd.DataFrame({"series": rows.series, "time": rows.time.wall(reading.options.timezone), "value": rows.actual})
        for rows in (table, actuals)
    )
    both = own.drop_duplicates().merge(given.drop_duplicates(["series", "time"]), on=["series", "time"]).dropna()
    if not np.allclose(both["value_x"], both["value_y"], rtol=1e-6, atol=0):
        raise InputError(
            f"{target!r} in the forecasts differs from {other!r} in the actuals, so it may be a plan and not what "
            f"happened. To use only the table of actuals, pass actual_col={other!r}; to let {target!r} fill its gaps, "
            f"actual_col={target!r}."
        )


def _refuse_unmarked_fit(batch: SeriesBatch, table: Forecasts, columns: Columns, reading: Reading) -> None:
    """Rows that start after the actuals do have a history before them, so they are taken as forecasts."""
    options = reading.options
    if columns.origin or columns.step or columns.sample or options.steps or options.train_end is not None:
        return
    if batch.actuals is not None:
        if not len(batch.actuals):
            return
        first_forecast, first_actual = (
            extremes(rows.series, rows.time.wall(options.timezone), batch.series_count)[0]
            for rows in (table, batch.actuals)
        )
        has_actuals = np.bincount(batch.actuals.series, minlength=batch.series_count) > 0
        if not (first_forecast <= first_actual)[has_actuals].any():
            return
    raise InputError(
        "This looks like the output of Prophet's predict, which gives fitted values for the training period and "
        "forecasts after it, and does not say where one ends. Pass the last time that the model was trained on: "
        "train_end=... (a time before the first row, if all rows are forecasts)."
    )
