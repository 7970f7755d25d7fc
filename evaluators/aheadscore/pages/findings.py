"""What qualifies a verdict, and where the error lies. Each sentence states the figures that it rests on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import sqrt
from typing import Any

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import plural
from aheadscore.pages.rendering import Finding
from aheadscore.pages.view import View
from aheadscore.pages.words import figure, moment
from aheadscore.results.figures import percent

LEVEL = 0.02
"""A skill this near 0, or an AUC this near 0.5, is no lead."""
FEW_ROWS = 30
NOTABLE_BIAS = 0.25
"""As a share of the mean absolute error."""
NOTABLE_SHARE = 0.1
"""Bins or segments that go against a verdict qualify it if they hold this share of the rows."""
LARGE_BIAS = 0.1
"""As a share of the actuals. Totals that are this far out mislead a plan, however well the naive is beaten."""
ONE_SIDED = 0.9
"""Where the metrics leave the actuals' total unknown, a bias of this share of the error counts as large."""
COVERAGE_SLACK = 0.05
NOTABLE_RATIO = 2
"""A series or period is named if its error is this many times the usual."""
NOTABLE_MISSING = 0.01
"""A smaller share of rows without a forecast, an actual or a naive does not qualify the verdict."""


def findings_of(view: View) -> Iterator[Finding]:
    for check in (_bias, _growth, _evidence, _miscoverage, _culprits, waiting_rows):
        yield from check(view)


def weak_bins(view: View, weak: Array, fault: str) -> Iterator[Finding]:
    if names := [view.side("bin").names[i] for i in np.flatnonzero(weak)]:
        first = f"{names[0]} ({view.lead_times[names[0]]})"
        where = first if len(names) == 1 else f"{len(names):,} bins, the first being {first}"
        yield Finding(f"The model has {fault} in {where}.", f"weak {view.lead_times[names[0]]}")


def is_large_bias(share: Any) -> Any:
    return np.abs(share) >= LARGE_BIAS


def large_bias(sums: Mapping[str, Any]) -> Any:
    """Total error over total actual where that is large, and more than the errors' scatter explains. Otherwise 0."""
    error, size, loss = (sums.get(term, np.nan * sums["rows"]) for term in ("error", "absActual", "absError"))
    with np.errstate(all="ignore"):
        share = error / size
        large = is_large_bias(share) & (np.abs(error) / loss > np.minimum(2.5 / np.sqrt(sums["rows"]), 0.99))
    return np.where(large & np.isfinite(share), share, 0)


def runs(share: float) -> str:
    return f"runs {percent(abs(share))} {'high' if share > 0 else 'low'}"


def _bias(view: View) -> Iterator[Finding]:
    if view.classifies:
        return
    periods = view.own(view.report.sum_tables.periods)  # these have the error whatever the metrics are
    bias, share = (
        periods["error"].sum() / (periods["rows"].sum() or np.nan),
        float(large_bias(view.side("all").sums)[0]),
    )
    way = "high" if bias > 0 else "low"
    if np.isclose(share, -1) and np.isclose(view.total("absError"), view.total("absActual")):
        text = "The forecasts add up to 0. Where most actuals are 0, that has little error and is of no use for a plan."
        yield Finding(text, "forecasts no demand at all")
    elif share:
        size = percent(abs(share))
        text = f"The forecasts run {way}, by {figure(abs(bias))} on average: {size} of the actuals."
        yield Finding(text, runs(share))
    elif abs(bias) > NOTABLE_BIAS * view.mean("absError"):
        one_sided = abs(bias) > ONE_SIDED * view.mean("absError") and np.isnan(
            view.total("absActual") + view.total("error")
        )
        text = f"The forecasts run {way}, by {figure(abs(bias))} on average."
        yield Finding(text, f"nearly always runs {way}" * bool(one_sided))


def _growth(view: View) -> Iterator[Finding]:
    for lead in view.defined[:1]:
        values = lead.of(view.side("samplesAhead"))
        if len(known := np.flatnonzero(np.isfinite(values))) > 1:
            ends = np.unique(known[[values[known].argmin(), values[known].argmax()]])
            texts = [f"{figure(values[i], lead.metric.unit)} at {view.distance(view.steps[i])}" for i in ends]
            if len(texts) > 1:
                yield Finding(f"Its {lead.label} ranges from {texts[0]} ahead to {texts[1]}.")


def _evidence(view: View) -> Iterator[Finding]:
    if view.sample == "inSample":
        text = "Only in-sample rows were scored. The model has seen them, so expect it to do worse on new ones."
        yield Finding(text, "scored only in-sample")
    if view.rows < FEW_ROWS:
        yield Finding(f"This rests on only {plural(view.rows, 'row')}.", "rests on few rows")
    counts = view.report.counts[view.sample]
    if missing := counts["missingForecast"]:
        text = f"The model gave no forecast for {plural(missing, 'row')} ({percent(missing / counts['rows'])})."
        yield Finding(text, "forecasts are missing" * (missing >= NOTABLE_MISSING * counts["rows"]))


def _miscoverage(view: View) -> Iterator[Finding]:
    """The interval that is furthest from its level, if that is more than a little and more than chance explains."""
    misses = []
    for metric, target in ((one.metric, one.metric.target) for one in view.coverages if one.metric.target):
        slack = max(min(COVERAGE_SLACK, (1 - target) / 2), 2 * sqrt(target * (1 - target) / view.rows))
        misses.append((abs(view.value(metric) - target) / slack, view.value(metric), target))
    excess, held, target = max(misses, default=(0, 0, 0))
    if excess > 1:
        fault = f"{100 * target:g}% interval is too {'narrow' if held < target else 'wide'}"
        yield Finding(f"The {fault}: it holds {percent(held)} of the actuals.", f"the {fault}")
    if crossed := view.report.counts[view.sample]["crossedQuantiles"]:
        yield Finding(f"The quantiles are out of order in {plural(crossed, 'row')} ({percent(crossed / view.rows)}).")


def _culprits(view: View) -> Iterator[Finding]:
    sum_tables = view.report.sum_tables
    if not 0 < (total := view.total(sum_tables.loss)) < np.inf:
        return
    few = view.worst_series.head(max(1, len(view.series) // 10))
    share = few[sum_tables.loss].sum() / total
    if (others := len(view.series) - len(few)) and share / len(few) >= NOTABLE_RATIO * (1 - share) / others:
        name = f"“{view.names(few)[0]}”"
        subject = f"{name} carries" if len(few) == 1 else f"the worst {len(few)}, led by {name}, carry"
        yield Finding(f"Of {len(view.series):,} series, {subject} {percent(share)} of the error.")
    periods = view.own(sum_tables.periods)
    periods = periods[periods["rows"] >= periods["rows"].median() / 2]  # a thin period holds only some of the series
    ratios = periods["loss"].to_numpy() / periods["rows"].to_numpy() / view.mean(sum_tables.loss)
    if not view.classifies and ratios.max() >= NOTABLE_RATIO:
        when = moment(int(periods["time"].iloc[ratios.argmax()]), sum_tables.dated)
        yield Finding(f"The error peaks around {when}, at {ratios.max():,.1f} times its mean.")


def waiting_rows(view: View) -> Iterator[Finding]:
    counts = view.report.counts[view.sample]
    if (waiting := counts["missingActual"]) and waiting >= NOTABLE_MISSING * counts["rows"]:
        yield Finding(f"No actual yet for {plural(waiting, 'row')} ({percent(waiting / counts['rows'])}).")
