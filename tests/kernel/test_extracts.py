"""The stretch of a series that a report keeps to draw."""

import numpy as np
import pandas as pd

import aheadscore


def test_rows_without_weight_do_not_make_the_worst_stretch():
    table = pd.DataFrame({"time": range(2000), "step": 1, "actual": 0.0, "forecast": 1.0, "weight": 1})
    table.loc[100, "forecast"], table.loc[1900, ["forecast", "weight"]] = 50, [10**6, 0]
    assert aheadscore.score(table, weight_col="weight").sum_tables.extracts["forecast"].max() == 50


def test_merged_reports_keep_the_hour_that_the_clocks_repeat():
    times = pd.date_range("2024-10-26", "2024-10-28", freq="h", tz="Europe/Berlin", inclusive="left")
    table = pd.DataFrame({"time": times, "step": 1, "actual": np.arange(49.0), "forecast": 0})
    days = [aheadscore.score(day) for _, day in table.groupby(times.date)]
    assert sorted(aheadscore.Report.merge(days).sum_tables.extracts["actual"]) == list(range(49))
