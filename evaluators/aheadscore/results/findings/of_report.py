"""What qualifies a verdict, and where the error lies. Each sentence states the figures that it rests on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import plural
from aheadscore.results.chance import FEW_ROWS, Coverage, estimate_ratio
from aheadscore.results.figures import percent
from aheadscore.results.findings.finding import LEAST_DEMAND, NOTABLE_MISSING, Finding
from aheadscore.results.paired_test import LEVEL, ROUNDING
from aheadscore.results.view import ERROR_SHARE, ReportView
from aheadscore.results.words import clip, figure, moment, segment_name

NOTABLE_BIAS = 0.25
"""As a share of the mean absolute error."""
LARGE_BIAS = 0.1
"""As a share of the actuals. Totals that are this far out mislead a plan, however well the naive is beaten."""
ONE_SIDED = 0.9
"""Where the metrics leave the actuals' total unknown, a bias of this share of the error counts as large."""
MOST_CULPRITS = 10
NOTABLE_RATIO = 2
"""A series or period is named if its error is this many times the usual."""


def findings_of(view: ReportView) -> Iterator[Finding]:
    for check in (_bias, _growth, _evidence, _miscoverage, _heavy_segments, _culprits, waiting_rows):
        yield from check(view)


def weak_bins(view: ReportView, weak: Array, fault: str) -> Iterator[Finding]:
    if names := [view.side("bin").names[i] for i in np.flatnonzero(weak)]:
        first = f"{names[0]} ({view.lead_times[names[0]]})"
        where = first if len(names) == 1 else f"{len(names):,} bins, the first being {first}"
        yield Finding(f"The model has {fault} in {where}.", f"weak {view.lead_times[names[0]]}", "bin")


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


def _bias(view: ReportView) -> Iterator[Finding]:
    if view.classifies:
        return
    periods = view.own(view.report.sum_tables.periods)  # these have the error whatever the metrics are
    bias, share = (
        periods["error"].sum() / (periods["rows"].sum() or np.nan),
        float(large_bias(view.side("all").sums)[0]),
    )
    if not (share or abs(bias) > NOTABLE_BIAS * view.mean("absError")):
        return
    way = "high" if bias > 0 else "low"
    terms = view.scatter.terms if view.scatter else 0
    lasting = estimate_ratio(periods["error"].to_numpy(), periods["rows"].to_numpy(), terms)
    has_zeros = view.report.counts[view.sample]["zeroActual"] > 0
    if has_zeros and -1 - ROUNDING <= share < LEAST_DEMAND - 1:
        text = f"The forecasts add up to {percent(round(1 + share, 6))} of the actuals, which is of no use for a plan."
        yield Finding(text, "forecasts next to no demand", "no-demand")
    elif lasting is not None and lasting.p_value >= LEVEL:
        return
    elif share:
        size = percent(abs(share))
        text = f"The forecasts run {way}, by {figure(abs(bias))} on average: {size} of the actuals."
        yield Finding(text, runs(share), "bias")
    else:
        one_sided = abs(bias) > ONE_SIDED * view.mean("absError") and np.isnan(
            view.total("absActual") + view.total("error")
        )
        text = f"The forecasts run {way}, by {figure(abs(bias))} on average."
        yield Finding(text, f"nearly always runs {way}" * bool(one_sided), "bias")


def _growth(view: ReportView) -> Iterator[Finding]:
    for lead in view.defined[:1]:
        values = lead.of(view.side("samplesAhead"))
        if len(known := np.flatnonzero(np.isfinite(values))) > 1:
            ends = np.unique(known[[values[known].argmin(), values[known].argmax()]])
            texts = [f"{figure(values[i], lead.metric.unit)} at {view.distance(view.steps[i])}" for i in ends]
            if len(texts) > 1:
                yield Finding(f"Its {lead.label} ranges from {texts[0]} ahead to {texts[1]}.", kind="growth")


def _evidence(view: ReportView) -> Iterator[Finding]:
    if view.sample == "inSample":
        text = "Only in-sample rows were scored. The model has seen them, so expect it to do worse on new ones."
        yield Finding(text, "scored only in-sample", "in-sample")
    if view.rows < FEW_ROWS:
        yield Finding(f"This rests on only {plural(view.rows, 'row')}.", "rests on few rows", "few-rows")
    counts = view.report.counts[view.sample]
    if missing := counts["missingForecast"]:
        text = f"The model gave no forecast for {plural(missing, 'row')} ({percent(missing / counts['rows'])})."
        yield Finding(text, "forecasts are missing" * (missing >= NOTABLE_MISSING * counts["rows"]), "skipped")


def _miscoverage(view: ReportView) -> Iterator[Finding]:
    """The interval that is furthest from its level, of those that clearly miss it."""
    metrics = [one.metric for one in view.coverages]
    if view.scatter is not None:
        found = view.scatter.coverages(metrics)
    else:  # nothing says how many actuals lie on a bound, so no interval can be called too wide
        values = ((float(metric.target or 0), view.value(metric)) for metric in metrics)
        found = [Coverage.untested(level, held, min(held - level, 0), view.rows) for level, held in values]
    if worst := max((one for one in found if one.clear), key=lambda one: abs(one.miss), default=None):
        yield Finding(f"The {worst}.", f"the {worst.fault}", "interval")
    if crossed := view.report.counts[view.sample]["crossedQuantiles"]:
        yield Finding(
            f"The quantiles are out of order in {plural(crossed, 'row')} ({percent(crossed / view.rows)}).",
            kind="crossed",
        )


def _heavy_segments(view: ReportView) -> Iterator[Finding]:
    """For each column of `by`, the segment with the most error, if it has far more than the others' mean."""
    for key, frame in view.segments.items():
        shares = frame[ERROR_SHARE].to_numpy()
        if len(frame) > 1 and (share := shares.max()) >= NOTABLE_RATIO * (1 - share) / (len(frame) - 1):
            name = segment_name(frame.iloc[shares.argmax(), 0])
            text = f"Of {len(frame):,} segments by {clip(key, 40)}, “{name}” carries {percent(share)} of the error."
            yield Finding(text, kind="concentration")


def _culprits(view: ReportView) -> Iterator[Finding]:
    sum_tables = view.report.sum_tables
    if not 0 < (total := view.total(sum_tables.loss)) < np.inf:
        return
    few = view.series.nlargest(min(max(1, len(view.series) // 10), MOST_CULPRITS), sum_tables.loss)
    share = few[sum_tables.loss].sum() / total
    if (others := len(view.series) - len(few)) and share / len(few) >= NOTABLE_RATIO * (1 - share) / others:
        name = f"“{view.names(few)[0]}”"
        subject = f"{name} carries" if len(few) == 1 else f"the worst {len(few)}, led by {name}, carry"
        yield Finding(f"Of {len(view.series):,} series, {subject} {percent(share)} of the error.", kind="concentration")
    periods = view.own(sum_tables.periods)
    periods = periods[periods["rows"] >= periods["rows"].median() / 2]  # a thin period holds only some of the series
    ratios = periods["loss"].to_numpy() / periods["rows"].to_numpy() / view.mean(sum_tables.loss)
    if not view.classifies and ratios.max() >= NOTABLE_RATIO:
        when = moment(int(periods["time"].iloc[ratios.argmax()]), sum_tables.dated)
        yield Finding(f"The error peaks around {when}, at {ratios.max():,.1f} times its mean.", kind="peak")


def waiting_rows(view: ReportView) -> Iterator[Finding]:
    counts = view.report.counts[view.sample]
    if (waiting := counts["missingActual"]) and waiting >= NOTABLE_MISSING * counts["rows"]:
        lack = "No actual that `where` keeps" if view.report.settings.get("where") else "No actual yet"
        yield Finding(f"{lack} for {plural(waiting, 'row')} ({percent(waiting / counts['rows'])}).", kind="no-actual")
