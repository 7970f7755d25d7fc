"""The sentences that say what a report left out, and why a value is undefined."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from aheadscore.errors import plural
from aheadscore.kernel import SumTables
from aheadscore.metrics import Metric
from aheadscore.results.sections import UNFIT, Section

SAMPLE_WORDS = {"outOfSample": "out-of-sample", "inSample": "in-sample"}
# Each count's sentence, and the terms of which one must be in use for it to matter.
COUNTED = {
    "missingForecast": ("No forecast, so not scored: {rows}.", ()),
    "missingActual": ("No actual, so not scored: {rows}.", ()),
    "duplicates": ("Exact repeats of another row, not scored again: {rows}.", ()),
    "zeroActual": ("Left out of mape because the actual is 0: {rows}.", ("relativeError",)),
    "noScale": (
        "Left out of the scaled metrics because the series' {scale} has no two different actuals a season "
        "({season}) apart: {rows}.",
        ("scaledError", "scaledSquaredError", "scaledWinkler"),
    ),
    "crossedQuantiles": ("Quantiles out of order, scored as given: {rows}.", ()),
    "missingQuantile": ("Left out of the metrics that need a quantile which is missing: {rows}.", ()),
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
    for name, (sentence, terms) in COUNTED.items():
        rows = [plural(int(sums[name][0]), f"{words} row") for words, sums in totals.items() if sums[name][0]]
        if rows and (not terms or any(column.startswith(terms) for column in sum_tables.cells.columns)):
            yield sentence.format(rows=" and ".join(rows), scale=settings["scale"], season=settings["season"])
    if sum_tables.revised:
        yield f"The two tables differ on {plural(sum_tables.revised, 'actual')}; the table of actuals was used."
    if settings["bins"] == "calendar" and settings["timezone"] in ("UTC", "Etc/UTC"):
        yield "The calendar bins count dates in UTC. For local dates, pass timezone."
    if settings["columns"]["time"] is None:
        yield "There is no time column, so the order of the rows was taken as time."
    if unknown := int(sum_tables.cells["rows"].to_numpy()[sum_tables.cells["step"].to_numpy() == 0].sum()):
        yield (
            f'Neither origin nor step, so only in "all": {plural(unknown, "row")}. Pass steps="one-ahead" if each was '
            'forecast from the sample before it, or steps="from-start" if each series is one forecast.'
        )
    yield from _undefined(sides, metrics, settings["scores"])


def _undefined(
    sides: Mapping[tuple[str, str], Section], metrics: Sequence[Metric], scores: str | None
) -> Iterator[str]:
    unfit = [metric.name for metric in metrics if metric.needs in UNFIT.get(scores or "", ())]
    if unfit and scores:
        yield f"The forecasts are {UNFIT_WORDS[scores]}, so these are undefined: {', '.join(unfit)}."
    scored = [(side, side.sums["rows"] > 0) for side in sides.values() if side.sums["rows"].any()]
    for metric in metrics:
        nulls = (np.isnan(values[rows]).any() for side, rows in scored for values in side.values[metric.name].values())
        if metric.name not in unfit and any(nulls):
            yield f"{metric.name} is undefined where {metric.undefined}."
