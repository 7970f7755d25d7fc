"""A report as its page reads it: one sample in front, and one metric in the lead."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.kernel.sum_tables import SAMPLES
from aheadscore.metrics import Metric
from aheadscore.pages import words
from aheadscore.results import Report
from aheadscore.results.lead_times import distance
from aheadscore.results.report_text import lead_times
from aheadscore.results.sections import Section

LEADS = ("mae", "AUC", "brier", "accuracy", "pinball")
LOSSES = {"absError": "mean absolute error", "wrong": "share classified wrongly", "pinball": "mean pinball loss"}
MOST_SERIES = 10


class Measure(NamedTuple):
    """One output of a metric. Most metrics have one, under their own name."""

    metric: Metric
    name: str

    @property
    def label(self) -> str:
        return words.metric_label(self.name)

    @property
    def heading(self) -> str:
        """The caller's own names keep their case."""
        return words.sentence(self.label) if self.metric.needs else self.name

    def of(self, side: Section) -> Array:
        return side.values[self.metric.name][self.name]


@dataclass(frozen=True)
class View:
    report: Report

    @cached_property
    def samples(self) -> list[str]:
        """Those with scored rows, out-of-sample first."""
        return [sample for sample in SAMPLES if self.report.counts[sample]["scored"]]

    @property
    def sample(self) -> str:
        """The one that the verdict is about."""
        return (self.samples or SAMPLES)[0]

    @property
    def rows(self) -> int:
        return self.report.counts[self.sample]["scored"]

    @property
    def classifies(self) -> bool:
        return self.report.settings["task"] == "classification"

    def side(self, section: str) -> Section:
        return self.report.side(section, self.sample)

    def own(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows of one of the tally's frames that are of the sample in front."""
        return frame[frame["sample"].to_numpy() == SAMPLES.index(self.sample)]

    def total(self, term: str) -> float:
        """A sum over all rows; NaN if the report's metrics did not need it."""
        return float(self.side("all").sums.get(term, [np.nan])[0])

    def value(self, metric: str) -> float:
        """A metric over all rows; NaN if it is undefined or was not asked for."""
        return float(self.side("all").values.get(metric, {}).get(metric, [np.nan])[0])

    @cached_property
    def measures(self) -> list[Measure]:
        """Every number in an entry, except the confusion counts, which have a table of their own."""
        metrics = (metric for metric in self.report.metrics if metric.name != "confusionMatrix")
        return [Measure(metric, name) for metric in metrics for name in self.side("all").values[metric.name]]

    @cached_property
    def defined(self) -> list[Measure]:
        """The measures that have a value, the lead first."""
        found = [measure for measure in self.measures if np.isfinite(measure.of(self.side("all"))[0])]
        return sorted(found, key=lambda one: LEADS.index(one.name) if one.name in LEADS else len(LEADS))

    @cached_property
    def coverages(self) -> list[Measure]:
        """Those of a few central intervals, from the narrowest to the widest."""
        found = [one for one in self.defined if one.metric.needs == "quantiles" and one.metric.target]
        return found if len(found) <= 4 else [found[i] for i in np.linspace(0, len(found) - 1, 4).astype(int)]

    @cached_property
    def steps(self) -> Array:
        return np.array(self.side("samplesAhead").names, np.int64)

    @property
    def horizon(self) -> int:
        """The furthest step with scored rows; 0 if no step is known."""
        return int(self.steps[self.side("samplesAhead").sums["rows"] > 0].max(initial=0))

    def distance(self, steps: int) -> str:
        return distance(int(steps), self.report.settings["freq"])

    @property
    def naive(self) -> str:
        return "naive" if self.report.settings["season"] == 1 else "seasonal naive"

    @property
    def baseline(self) -> str:
        """What the naive forecast is."""
        season = self.report.settings["season"]
        return f"The {self.naive} repeats the last known {'actual' if season == 1 else self.distance(season)}."

    @property
    def loss(self) -> str:
        return LOSSES[self.report.sum_tables.loss]

    @cached_property
    def series(self) -> pd.DataFrame:
        """The sums of the series with scored rows."""
        series = self.report.sum_tables.series
        return series[(series["sample"].to_numpy() == SAMPLES.index(self.sample)) & (series["rows"].to_numpy() > 0)]

    @cached_property
    def worst_series(self) -> pd.DataFrame:
        return self.series.nlargest(MOST_SERIES, self.report.sum_tables.loss)

    @cached_property
    def lead_times(self) -> dict[str, str]:
        """Each bin in words, by its name."""
        return lead_times(self.report)

    def mean_loss(self, sums: pd.DataFrame) -> Array:
        loss = self.report.sum_tables.loss
        return (sums[loss] / sums[f"{loss}:rows"]).to_numpy()

    def names(self, frame: pd.DataFrame) -> list[str]:
        """What to call the series of each row."""
        ids = frame[self.report.sum_tables.id_columns].to_numpy(object)
        return [words.clip(" / ".join(map(str, row))) for row in ids]
