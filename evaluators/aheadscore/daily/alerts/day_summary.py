"""What the alert rules keep of a report: small enough to load months of days at once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from aheadscore.daily.alerts.probe import Probe, Signs
from aheadscore.daily.alerts.series_ranks import list_series, rank_series, series_name
from aheadscore.kernel.sum_tables import SAMPLES, SumTables
from aheadscore.metrics import Metric, interval_metrics, known
from aheadscore.results import Report
from aheadscore.times.bins import assign_bins
from aheadscore.times.grid import parse_freq
from aheadscore.times.times import DAY

SAMPLE = "outOfSample"
MOST_SWINGS = 120  # days
EXACT = 1e-9  # a reference with less error than this is no yardstick


@dataclass(frozen=True)
class Loss:
    """A metric that is the mean of one term. A `scaled` one divides each series' errors by its scale."""

    name: str
    term: str
    scaled: bool = False


@dataclass(frozen=True)
class Interval:
    """A central interval: its nominal coverage, the metric and term of its coverage, and the metric of its width."""

    nominal: float
    metric: str
    term: str
    width: str


PLAIN_ERROR = Loss("mae", "absError")
LOSSES = (
    Loss("mase", "scaledError", scaled=True),
    PLAIN_ERROR,
    Loss("pinball", "pinball"),
    Loss("brier", "squaredError"),
    Loss("errorRate", "wrong"),
)
TERMS = {*(loss.term for loss in LOSSES), "error", "naiveAbsError", "pairedAbsError"}


class BinSummary(BaseModel, frozen=True):
    """One bin's metric values, and the total and row count of each term that a rule reads."""

    values: dict[str, float]
    sums: dict[str, tuple[float, float]]


class DaySummary(BaseModel, frozen=True):
    """The out-of-sample side of a report."""

    rows: int
    scored: int
    forecasts: int
    season: int | None
    scale: str | None
    spacing: int
    """The most days between two samples."""
    losses: tuple[str, ...]
    """Those of LOSSES that have a value."""
    cells: dict[str, BinSummary]
    """By bin, and `all`."""
    swings: tuple[float, ...]
    """Each day's loss over the mean loss: how much a backtest's days differ."""
    blame: dict[str, dict[str, float]]
    """By topic, the series that add most to it."""
    series: tuple[str, ...] | None
    """Every series' name, if there are few."""
    unscored: tuple[str, ...] | None = None
    """Those of `series` with no scored row. None if they are not known."""
    baseline: str | None = None
    """The column that stands in for the seasonal naive."""
    events: bool = False
    """The rows are a classifier's events, whose number differs from day to day."""
    signs: Signs | None = None
    shadow: dict[str, tuple[float, float]] = {}
    """By bin, and `all`: the model's and the shadow forecast's total scaled error. Backtests and older days lack it."""

    @classmethod
    def of(cls, report: Report, probes: Sequence[Probe] = ()) -> DaySummary:
        probe = Probe.merge(probes) if probes else None
        counts, settings, cells = report.counts[SAMPLE], report.settings, _cells(report)
        held = cells["all"].sums
        losses = [loss for loss in LOSSES if loss.term in held]
        losses = [loss for loss in losses if loss.name != "brier" or settings["scores"] == "probabilities"]
        rows = counts["rows"] - counts["duplicates"]
        series, ids = _series_of(report), report.sum_tables.id_columns
        names = list_series(series, ids)
        return cls(
            rows=rows,
            scored=counts["scored"],
            forecasts=rows - counts["missingForecast"],
            season=settings["season"],
            scale=settings["scale"],
            spacing=_spacing(settings["freq"]),
            losses=tuple(loss.name for loss in losses),
            cells=cells,
            swings=_swings(report.sum_tables),
            blame=rank_series(
                series,
                ids,
                {loss.name: loss.term for loss in losses},
                {interval.term: interval.nominal for interval in _intervals(report.metrics)},
            ),
            series=names,
            unscored=None if names is None else list_series(series[series["rows"] == 0], ids),
            baseline=settings.get("baseline_col"),
            events=settings["task"] == "classification" and not ids,
            signs=probe.signs if probe else None,
            shadow=_shadow(report, probe) if probe else {},
        )

    @property
    def arrived(self) -> float:
        """The share of forecasts whose actual is there."""
        return self.scored / self.forecasts if self.forecasts else 1.0

    @property
    def bins(self) -> list[str]:
        return [name for name in self.cells if name != "all"]

    @property
    def unit(self) -> str:
        """What one day of the record stands for, in a word."""
        return "day" if self.spacing < 7 else {7: "week", 31: "month", 93: "quarter"}.get(self.spacing, "period")

    @property
    def naive(self) -> str:
        """What the model's skill is measured against, in words."""
        return "the seasonal naive" if self.baseline is None else f"the baseline {self.baseline!r}"

    @property
    def classifies(self) -> bool:
        return "wrong" in self.cells["all"].sums

    @property
    def intervals(self) -> list[Interval]:
        """Widest first."""
        overall = self.cells["all"]
        found = _intervals(filter(None, map(known, overall.values)))
        return [interval for interval in found if interval.term in overall.sums]


class Day(BaseModel, frozen=True):
    """A scored day. `scored_on` is the day that the job was run for when it wrote this record."""

    day: date
    final: bool
    scored_on: date
    digest: DaySummary
    in_segments: dict[str, float | None] = {}
    """The value of each limit that names a segment."""
    troubled: bool = False
    """It lies within an episode, and so is no part of what is usual."""
    growing: bool = Field(default=False, exclude=True)
    """The job makes its forecasts from the actuals, and will make more of them once those come."""


def scored_by_series(report: Report) -> dict[str, bool]:
    """For each series with out-of-sample rows, whether any of them was scored."""
    series = _series_of(report)
    names = map(series_name, series[list(report.sum_tables.id_columns)].to_numpy(object))
    return dict(zip(names, (series["rows"] > 0).tolist(), strict=True))


def _series_of(report: Report) -> pd.DataFrame:
    return report.sum_tables.series[report.sum_tables.series["sample"] == SAMPLES.index(SAMPLE)]


def _intervals(metrics: Iterable[Metric]) -> list[Interval]:
    found = []
    for bounds in sorted({metric.interval for metric in metrics if metric.interval and metric.target}):
        coverage, width, *_ = interval_metrics(*bounds)
        found.append(Interval(coverage.target or 0, coverage.name, next(iter(coverage.terms)), width.name))
    return found


def _cells(report: Report) -> dict[str, BinSummary]:
    cells, wanted = {}, {*TERMS, *(interval.term for interval in _intervals(report.metrics))}
    for section in ("all", "bin"):
        side = report.side(section, SAMPLE)
        values = {name: found for outputs in side.values.values() for name, found in outputs.items()}
        terms = [term for term in side.sums if term in wanted]
        for i, name in enumerate(side.names):
            if side.sums["rows"][i] or section == "all":
                sums = {term: (side.sums[term][i], side.sums[f"{term}:rows"][i]) for term in terms}
                cells[name] = BinSummary(
                    values={metric: found[i] for metric, found in values.items() if np.isfinite(found[i])},
                    sums={term: (total, rows) for term, (total, rows) in sums.items() if rows},
                )
    return cells


def _shadow(report: Report, probe: Probe) -> dict[str, tuple[float, float]]:
    step, day = (report.sum_tables.cells[name].to_numpy() for name in ("step", "day"))
    known = (step > 0) & (step < len(probe.shadow))
    bins, places = assign_bins(report.settings["bins"], step[known], day[known])
    steps = {entry.name: np.unique(step[known][places == place]) for place, entry in enumerate(bins)}
    totals = {"all": probe.shadow.sum(axis=0)} | {name: probe.shadow[own].sum(axis=0) for name, own in steps.items()}
    return {name: (own, shadow) for name, (own, shadow) in totals.items() if shadow > EXACT * max(own, 1)}


def _spacing(freq: int | str | None) -> int:
    unit, count = parse_freq(freq or 1)
    longest = {"elapsed": -(-count // DAY), "day": count, "business": count + 2 * -(-count // 5), "month": 31 * count}
    return longest.get(unit, 1)


def _swings(sum_tables: SumTables) -> tuple[float, ...]:
    if not sum_tables.dated or sum_tables.period_width > DAY:
        return ()
    periods = sum_tables.periods[sum_tables.periods["sample"] == SAMPLES.index(SAMPLE)]
    day = np.unique(periods["time"].to_numpy() // DAY, return_inverse=True)[1]
    rows, loss = (np.bincount(day, periods[name].to_numpy(np.float64)) for name in ("rows", "loss"))
    if not loss.any():
        return ()
    full = rows > np.median(rows) / 2  # the first and last days are often a few hours long
    return tuple((loss[full] / rows[full] / (loss.sum() / rows.sum())).round(4)[-MOST_SWINGS:].tolist())
