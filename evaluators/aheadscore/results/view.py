"""A report as its findings and its page read it: one sample in front, and one metric in the lead."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.kernel.sum_tables import SAMPLES, SumTables, add_up, losing_series
from aheadscore.metrics import CONFUSION_MATRIX, Metric
from aheadscore.metrics.choosing import leading_coverages
from aheadscore.results import words
from aheadscore.results.chance import Scatter, clearly_more_error
from aheadscore.results.lead_times import distance
from aheadscore.results.sections import Section
from aheadscore.results.step_curve import lead_order

LOSSES = {"absError": "mean absolute error", "wrong": "share classified wrongly", "pinball": "mean pinball loss"}
WEIGHT_SHARE, ERROR_SHARE = "share of the weight", "share of the error"


class Confusion(NamedTuple):
    """A classifier's rows, in the order of the confusion matrix's terms."""

    found: int
    rightly_negative: int
    false_alarms: int
    missed: int

    @property
    def positives(self) -> int:
        return self.found + self.missed

    @property
    def negatives(self) -> int:
        return self.rightly_negative + self.false_alarms

    @property
    def wrong(self) -> int:
        return self.missed + self.false_alarms

    @property
    def rare(self) -> int:
        return min(self.positives, self.negatives)

    @property
    def common_class(self) -> str:
        return "negative" if self.negatives >= self.positives else "positive"


class Measure(NamedTuple):
    """One output of a metric. Most metrics have one, under their own name."""

    metric: Metric
    name: str

    @property
    def label(self) -> str:
        return self.metric.label if self.name == self.metric.name else self.name

    @property
    def heading(self) -> str:
        """The caller's own names keep their case."""
        return words.sentence(self.label) if self.metric.built_in else self.label

    @property
    def description(self) -> str:
        """Without the marks of Markdown that the reference needs."""
        return self.metric.description.replace("`", "") if self.metric.built_in else self.metric.description

    def of(self, side: Section) -> Array:
        return side.values[self.metric.name][self.name]


class Scored(Protocol):
    """What is read here of a `Report`, which in turn imports its findings."""

    sum_tables: SumTables
    settings: dict[str, Any]
    metrics: tuple[Metric, ...]

    @property
    def counts(self) -> dict[str, dict[str, int]]: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def headline(self) -> list[Metric]: ...
    @property
    def lead_times(self) -> dict[str, str]: ...
    def side(self, section: str, sample: str) -> Section: ...
    def by(self, *keys: str) -> pd.DataFrame: ...


@dataclass(frozen=True)
class ReportView:
    report: Scored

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
        """The rows of one of the sums' frames that are of the sample in front."""
        return frame[frame["sample"].to_numpy() == SAMPLES.index(self.sample)]

    def total(self, term: str) -> float:
        """A sum over all rows; NaN if the report's metrics did not need it."""
        return float(self.side("all").sums.get(term, [np.nan])[0])

    def mean(self, term: str) -> float:
        return self.total(term) / (self.total(f"{term}:rows") or np.nan)

    def values(self, metric: Metric, section: str) -> Array:
        """NaN where it is undefined, or was not asked for."""
        side = self.side(section)
        return side.values.get(metric.name, {}).get(metric.name, np.full(len(side.names), np.nan))

    def value(self, metric: Metric) -> float:
        return float(self.values(metric, "all")[0])

    @cached_property
    def confusion(self) -> Confusion | None:
        """Counts, even where rows have weights. None if no metric needed them."""
        sums = self.side("all").sums
        for terms in (CONFUSION_MATRIX.stored_terms(weights=True), CONFUSION_MATRIX.stored_terms()):
            if self.rows and all(term in sums for term in terms):
                return Confusion(*(round(self.total(term)) for term in terms))
        return None

    @cached_property
    def measures(self) -> list[Measure]:
        """Every number in an entry, except the confusion counts, which have a table of their own."""
        metrics = (metric for metric in self.report.metrics if metric is not CONFUSION_MATRIX)
        return [Measure(metric, name) for metric in metrics for name in self.side("all").values[metric.name]]

    @cached_property
    def defined(self) -> list[Measure]:
        """The measures that have a value, the lead first."""
        found = [measure for measure in self.measures if np.isfinite(measure.of(self.side("all"))[0])]
        return sorted(found, key=lambda one: lead_order(one.metric))

    @cached_property
    def headline(self) -> list[Measure]:
        """The few that fit in a narrow table."""
        return [one for one in self.measures if one.metric in self.report.headline]

    @cached_property
    def coverages(self) -> list[Measure]:
        """Those of a few central intervals, from the narrowest to the widest."""
        leading = leading_coverages(self.report.metrics)
        return [one for one in self.defined if one.metric in leading]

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
    def baseline_col(self) -> str | None:
        return self.report.settings.get("baseline_col")

    @property
    def naive(self) -> str:
        """What skill is measured against."""
        return "baseline" if self.baseline_col else "naive" if self.report.settings["season"] == 1 else "seasonal naive"

    @property
    def paired_share(self) -> float:
        """The share of the rows that the naive forecast too."""
        return self.total("naiveAbsError:rows") / (self.total("absError:rows") or np.nan)

    @property
    def loss(self) -> str:
        return LOSSES[self.report.sum_tables.loss]

    @cached_property
    def series(self) -> pd.DataFrame:
        """The sums of the series with scored rows."""
        series = self.report.sum_tables.series
        return series[(series["sample"].to_numpy() == SAMPLES.index(self.sample)) & (series["rows"].to_numpy() > 0)]

    @cached_property
    def losing_series(self) -> pd.DataFrame:
        """All that have more error than the naive, worst first."""
        return self.series.iloc[losing_series(self.series)]

    @cached_property
    def clear_losers(self) -> pd.DataFrame:
        """Those of the losing series that lose by more than chance could give, worst first."""
        if not len(losing := self.losing_series) or self.scatter is None:
            return losing[:0]
        compared = losing["rows"] * losing["naiveAbsError:rows"] / losing["absError:rows"]
        trials = self.scatter.independent * compared.to_numpy() / self.series["rows"].max()
        own, naive = (losing[term].to_numpy() for term in ("pairedAbsError", "naiveAbsError"))
        return losing[clearly_more_error(own, naive, trials, self.compared_series)]

    @cached_property
    def scatter(self) -> Scatter | None:
        """The sums by origin. None if the report keeps none."""
        if (origins := self.report.sum_tables.origins) is None:
            return None
        own = origins.columns["sample"] == SAMPLES.index(self.sample)
        columns = {name: values[own] for name, values in origins.columns.items()}
        return Scatter(columns, self.horizon, origins.width) if own.any() else None

    @cached_property
    def skill_band(self) -> tuple[Array, Array]:
        """The ends of the likely range of skill at each of the `steps`. NaN where there is too little to tell."""
        if self.scatter is None or "naiveAbsError" not in self.scatter.sums:
            return np.full(len(self.steps), np.nan), np.full(len(self.steps), np.nan)
        low, high = self.scatter.ratio_by_step("pairedAbsError", "naiveAbsError", self.steps)
        return 1 - high, (1 - low).clip(max=1)

    @property
    def compared_series(self) -> int:
        return int((self.series["naiveAbsError:rows"] > 0).sum())

    def by(self, key: str) -> pd.DataFrame:
        """The key's values, then their rows and metrics."""
        frame = self.report.by(key)
        return frame[frame["sample"] == self.sample].drop(columns="sample")

    @cached_property
    def segments(self) -> dict[str, pd.DataFrame]:
        """For each column of `by`: its values with their metrics, and last their share of the weight and the error."""
        if not self.rows or (sums := self.report.sum_tables.segments) is None:
            return {}
        found, loss = {}, self.report.sum_tables.loss
        for number, key in enumerate(self.report.settings.get("by", ())):
            totals = self.own(add_up([sums.cells], ["sample", f"by{number}"]))
            totals = totals[totals["rows"] > 0]
            weight, error = (totals[name] / totals[name].sum() for name in (f"{loss}:rows", loss))
            found[key] = self.by(key).assign(**{WEIGHT_SHARE: weight.to_numpy(), ERROR_SHARE: error.to_numpy()})
        return found

    @cached_property
    def lead_times(self) -> dict[str, str]:
        """Each bin in words, by its name."""
        return self.report.lead_times

    def names(self, frame: pd.DataFrame) -> list[str]:
        """What to call the series of each row."""
        ids = frame[self.report.sum_tables.id_columns].to_numpy(object)
        return [words.clip(" / ".join(map(str, row))) for row in ids]
