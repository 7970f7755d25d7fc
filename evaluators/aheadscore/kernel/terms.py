"""What is added up for each row: the metrics' terms, and the counts that qualify them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from aheadscore.blocks import Array, has_nan
from aheadscore.errors import InputError
from aheadscore.kernel.aligned import AlignedRows, ModelRows
from aheadscore.metrics import Metric, Term
from aheadscore.metrics.stand_ins import ReadOnly


class MetricTerm(NamedTuple):
    """A term, with the metric that says how it is taken."""

    term: Term
    metric: Metric

    def of(self, rows: ModelRows, name: str) -> Array:
        if self.metric.built_in:
            return self.term(rows)
        try:
            values = np.asarray(self.term(ReadOnly(rows, self.metric.columns)))
        except ValueError as error:
            if "read-only" not in str(error):
                raise
            raise InputError(
                f"The term {name!r} writes into its rows, which are read-only because other metrics share them. "
                "Make a new array, as np.where(...) and rows.error.copy() do."
            ) from None
        if values.shape != (len(rows),) or values.dtype.kind not in "biuf":
            raise InputError(
                f"The term {name!r} must give one number for each row, and gave shape {values.shape} of {values.dtype}."
            )
        return values


def terms_of(metrics: Iterable[Metric], weights: bool) -> dict[str, MetricTerm]:
    """By the names that their sums are kept under."""
    return {name: MetricTerm(term, metric) for metric in metrics for name, term in metric.stored_terms(weights).items()}


def row_flags(rows: AlignedRows) -> Iterator[tuple[str, Array]]:
    """The scored rows that some metrics must leave out, whatever the model."""
    if rows.table.settings.task == "forecasting":
        if rows.has_zero_actual:
            yield "zeroActual", rows.actual == 0
        if has_nan(rows.table.history.scales[0].take(rows.issue.keys)):
            yield "noScale", np.isnan(rows.scale)


def quantile_flags(rows: ModelRows) -> Iterator[tuple[str, Array]]:
    if quantiles := list(rows.quantiles.values()):
        missing = np.isnan(rows.pinball)
        highest = np.fmax.accumulate(quantiles) if missing.any() else quantiles
        crossed = np.logical_or.reduce([low > high for low, high in zip(highest, quantiles[1:], strict=False)])
        yield from (
            (name, mask) for name, mask in (("missingQuantile", missing), ("crossedQuantiles", crossed)) if mask.any()
        )


def at_or_below(rows: ModelRows) -> Mapping[float, Array]:
    """For the calibration chart: whether the actual is at or below each quantile."""
    found = {}
    for probability, values in rows.quantiles.items():
        below = rows.actual <= values
        found[probability] = np.where(np.isnan(values), np.nan, below) if has_nan(values) else below
    return found
