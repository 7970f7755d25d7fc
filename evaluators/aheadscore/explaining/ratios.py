"""The metrics that can be split among groups of rows: a sum of losses over a sum of weights."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from aheadscore.blocks import Array, has_nan, zeroed
from aheadscore.errors import InputError, listing
from aheadscore.metrics import BUILT_IN, Metric
from aheadscore.metrics.catalog import PLAIN_LOSSES
from aheadscore.metrics.choosing import meant
from aheadscore.metrics.stand_ins import values_of_own


class Ratio(NamedTuple):
    """A metric as `factor` times the sum of its term `loss`, over that of its term `weight` or else over its rows."""

    metric: Metric
    loss: str
    weight: str | None
    factor: float

    def of(self, rows: Any) -> tuple[Array, Array]:
        """Each row's loss and weight, which are 0 where the metric leaves it out."""
        loss = self.factor * self._term(self.loss, rows)
        weight = self._term(self.weight, rows) if self.weight else ~np.isnan(loss)
        if rows.weight is not None and self.metric.weighted:
            loss, weight = loss * rows.weight, weight * rows.weight
        return _without_nan(loss), _without_nan(weight)

    def _term(self, name: str, rows: Any) -> Array:
        term = self.metric.terms[name]
        return term(rows) if self.metric.built_in else values_of_own(term, name, rows, self.metric.columns)


def _without_nan(values: Array) -> Array:
    return zeroed(values, np.isnan(values)) if has_nan(values) else values


def find_ratio(metric: str | Metric, own: Iterable[object] = ()) -> Ratio:
    """The ratio behind a record, or behind the name of one of the caller's `own` or of a built-in one."""
    if (found := meant(metric, own)) and (ratio := _as_ratio(found)):
        return ratio
    choices = [one.name for one in (*BUILT_IN, *PLAIN_LOSSES) if _as_ratio(one)]
    raise InputError(
        f"metric={getattr(metric, 'name', metric)!r} cannot be split among groups of rows: that takes a sum of losses "
        f"over a sum of weights. Choose from {listing(choices, 40)}, or pass an aheadscore.Metric of that kind."
    )


def _as_ratio(metric: Metric) -> Ratio | None:
    """The ratio that its formula equals, if there is one. It is tried on made-up sums of very different sizes."""
    if not metric.comparable or metric.direction != "lower":
        return None
    rng = np.random.default_rng(0)
    sums = {name: 10 ** rng.uniform(-6, 6, 32) for term in metric.terms for name in (term, f"{term}:rows")}
    values, *_ = metric.evaluate({metric.prefix + name: own for name, own in sums.items()}).values()
    for loss, weight in product(metric.terms, [None, *metric.terms]):
        factors = values * sums[weight or f"{loss}:rows"] / sums[loss]
        if np.ptp(factors) < 1e-12 * factors[0]:
            return Ratio(metric, loss, weight, float(f"{factors[0]:.14g}"))
    return None
