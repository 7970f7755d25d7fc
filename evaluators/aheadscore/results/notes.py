"""The sentences that say what a report left out, and why a value is undefined."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from aheadscore.errors import plural
from aheadscore.kernel import SumTables
from aheadscore.metrics import Metric
from aheadscore.metrics.choosing import UNMET
from aheadscore.results.sections import Section
from aheadscore.results.slices import weighs_series

SAMPLE_WORDS = {"outOfSample": "out-of-sample", "inSample": "in-sample"}
# Each count's sentence, and which metrics it is about. It is said if the report has one of them.
COUNTED: dict[str, tuple[str, Callable[[Metric], bool]]] = {
    "missingForecast": ("No forecast, so not scored: {rows}.", bool),
    "missingActual": ("No actual, so not scored: {rows}.", bool),
    "duplicates": ("Exact repeats of another row, not scored again: {rows}.", bool),
    "zeroActual": (
        "Left out of {metrics} because the actual is 0: {rows}.",
        lambda metric: metric.intermittent is False,
    ),
    "noScale": (
        "Left out of the scaled metrics because the series' {scale} has no two different actuals a season "
        "({season}) apart: {rows}.",
        lambda metric: metric.scaled,
    ),
    "crossedQuantiles": ("Quantiles out of order, scored as given: {rows}.", bool),
    "missingQuantile": ("Left out of the metrics that need a quantile which is missing: {rows}.", bool),
}
UNFIT_WORDS = {"labels": "hard labels, not scores", "scores": "scores outside 0 to 1, not probabilities"}


def write_notes(
    sum_tables: SumTables,
    sides: Mapping[tuple[str, str], Section],
    metrics: Sequence[Metric],
    settings: Mapping[str, Any],
) -> Iterator[str]:
    totals = {words: sides["all", sample].sums for sample, words in SAMPLE_WORDS.items()}
    if not any(sums["rows"][0] for sums in totals.values()):
        yield "No row has both a forecast and an actual, so nothing was scored."
    set_aside = {remark.counted: remark.count for remark in sum_tables.remarks}
    for name, (sentence, is_affected) in COUNTED.items():
        counts = {
            words: int(totals[words][name][0]) + set_aside.get(f"{sample}.{name}", 0)
            for sample, words in SAMPLE_WORDS.items()
        }
        rows = " and ".join(plural(count, f"{words} row") for words, count in counts.items() if count)
        if rows and (affected := ", ".join(metric.name for metric in metrics if is_affected(metric))):
            actuals = "window" if settings["scale"] == "window" else "history"
            yield sentence.format(rows=rows, metrics=affected, scale=actuals, season=settings["season"])
    yield from (str(remark) for remark in sum_tables.remarks if remark.counted.partition(".")[2] not in COUNTED)
    for name, level in sum_tables.levels.items():
        for count, value in (("missingForecast", "forecast"), ("missingActual", "actual")):
            if lacking := int(level.cells[count].sum()):
                yield f"Not scored at the level {name}, for want of a member's {value}: {plural(lacking, 'sum')}."
    if sum_tables.same_forecasts:
        yield (
            "Every origin gives a time the same forecast, so the curve by step is not a real one: it shows which times "
            "fall at each step, not how error grows. That takes a model that uses each origin's newest actuals."
        )
    if sum_tables.revised:
        yield f"The two tables differ on {plural(sum_tables.revised, 'actual')}; the table of actuals was used."
    if settings["bins"] == "calendar" and settings["timezone"] in ("UTC", "Etc/UTC"):
        yield "The calendar bins count dates in UTC. For local dates, pass timezone."
    columns = settings["columns"]
    if not (columns["time"] or columns["origin"]) and settings.get("ordered", True):
        yield "There is no time column, so the order of the rows was taken as time."
    are_events = settings["task"] == "classification" and (
        columns.get("id") or not (columns["series"] and settings["freq"])
    )
    unknown = int(sum_tables.cells["rows"].to_numpy()[sum_tables.cells["step"].to_numpy() == 0].sum())
    if unknown and not are_events and settings.get("ordered", True):
        yield (
            f'Neither origin nor step, so only in "all": {plural(unknown, "row")}. Pass steps="one-ahead" if each was '
            'forecast from the sample before it, steps="day-ahead" if each day was forecast the day before, or '
            'steps="from-start" if each series is one forecast.'
        )
    yield from _undefined(sides, metrics, settings["scores"])


def _undefined(
    sides: Mapping[tuple[str, str], Section], metrics: Sequence[Metric], scores: str | None
) -> Iterator[str]:
    unfit = [metric.name for metric in metrics if metric.built_in and metric.needs in UNMET.get(scores or "", ())]
    if unfit and scores:
        yield f"The forecasts are {UNFIT_WORDS[scores]}, so these are undefined: {', '.join(unfit)}."
    whole = sides["all", "outOfSample"]
    for metric in metrics:
        shown = [whole] if weighs_series(metric) else sides.values()
        scored = [(side, side.sums["rows"] > 0) for side in shown if side.sums["rows"].any()]
        nulls = (np.isnan(values[rows]).any() for side, rows in scored for values in side.values[metric.name].values())
        blanked = any(np.isnan(whole.sums[name][0]) for name in metric.stored_terms() if name in whole.sums)
        if metric.name not in unfit and not blanked and any(nulls):
            yield f"{metric.name} is undefined where {metric.undefined}."
