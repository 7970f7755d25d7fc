"""A report as its page reads it."""

from __future__ import annotations

from functools import cached_property

import pandas as pd

from aheadscore.blocks import Array
from aheadscore.results import Report, words
from aheadscore.results.view import ReportView

MOST_SERIES = 10


class View(ReportView):
    report: Report

    @property
    def events(self) -> bool:
        """Whether the rows are a classifier's log, in which one row has nothing to do with the next."""
        return self.classifies and not self.horizon and not self.report.series_columns

    @property
    def baseline(self) -> str:
        """What that forecast is."""
        if self.baseline_col:
            return f"The baseline is the forecast in the column {words.clip(self.baseline_col)!r}."
        season = self.report.settings["season"]
        repeated = "actual" if season == 1 else self.distance(season)
        return f"The {self.naive} repeats the last known {repeated}, from the same origins as the model."

    @cached_property
    def worst_series(self) -> pd.DataFrame:
        return self.series.nlargest(MOST_SERIES, self.report.sum_tables.loss)

    def mean_loss(self, sums: pd.DataFrame) -> Array:
        loss = self.report.sum_tables.loss
        return (sums[loss] / sums[f"{loss}:rows"]).to_numpy()
