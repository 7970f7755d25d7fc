"""Which metrics apply to a model, and which the caller means by a name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.metrics.catalog import (
    BUILT_IN,
    CONFUSION,
    DEFAULT_LOSSES,
    MAE,
    PLAIN_LOSSES,
    RMSE,
    WRMSSE,
    interval_metrics,
)
from aheadscore.metrics.metric import Metric

CLASS_NEEDS = ("classes", "scores", "probabilities")
UNMET = {"labels": ("scores", "probabilities"), "scores": ("probabilities",)}
"""The needs that each kind of classifier output cannot meet. Such metrics are in the report, with no value."""
LEADING_LEVELS = (0.5, 0.8, 0.95)
SPARSE = 0.5
"""With a larger share of zero actuals the median is 0, so absolute error prefers a forecast of 0."""
LACKING = {
    "point": "a point forecast from every model",
    "quantiles": "quantiles that every model forecasts",
    "symmetric": "a median and central intervals that every model forecasts",
    "draws": "draws from every model",
    "probabilities": "probabilities from every model",
}


@dataclass(frozen=True)
class Offer:
    """What a model's forecasts hold."""

    task: str = "forecasting"
    point: bool = True
    quantiles: Sequence[float] = ()
    draws: bool = False
    hierarchy: bool = False
    scores: str | None = None
    """What a classifier gives: labels, scores or probabilities."""

    @property
    def intervals(self) -> list[tuple[float, float]]:
        """The central intervals, narrowest first."""
        pairs = ((lower, round(1 - lower, 10)) for lower in sorted(self.quantiles, reverse=True) if lower < 0.5)
        return [(lower, upper) for lower, upper in pairs if upper in self.quantiles]

    def applicable(self, catalog: Iterable[Metric] = BUILT_IN) -> list[Metric]:
        if self.task == "classification":
            return [metric for metric in catalog if metric.needs in CLASS_NEEDS]
        intervals = self.intervals
        held = {
            "point": self.point,
            "quantiles": bool(self.quantiles),
            "symmetric": bool(intervals) and 0.5 in self.quantiles and len(self.quantiles) == 2 * len(intervals) + 1,
            "draws": self.draws,
            "hierarchy": self.hierarchy and self.point,
        }
        metrics = [metric for metric in catalog if held.get(metric.needs or "")]
        return metrics + [metric for interval in intervals for metric in interval_metrics(*interval)]


def leading_coverages(metrics: Sequence[Metric]) -> list[Metric]:
    """The coverage of each central interval or, of many, of those nearest to 50%, 80% and 95%. Narrowest first."""
    found = {metric.target: metric for metric in metrics if metric.interval and metric.target}
    nearest = {
        min(found, key=lambda target: (round(abs(target - level), 9), -target)) for level in LEADING_LEVELS if found
    }
    return [found[target] for target in sorted(found if len(found) <= len(LEADING_LEVELS) else nearest)]


def choose_metrics(asked: Iterable[object] | None, offer: Offer) -> tuple[Metric, ...]:
    """The metrics to compute. Names narrow the built-in ones; the caller's own records are added to them."""
    applicable = offer.applicable()
    asked = list(asked or ())
    own = list(dict.fromkeys(item for item in asked if isinstance(item, Metric)))
    names = [item for item in asked if not isinstance(item, Metric)]
    chosen = dict.fromkeys(metric for name in names for metric in _named(name, applicable)) if names else applicable
    taken = {"rows", "sample", *CONFUSION, *(metric.name for metric in applicable)}
    for metric in own:
        if metric.name in taken:
            raise InputError(f"The metric name {metric.name!r} is taken. Give your metric another.")
        taken.add(metric.name)
    return (*chosen, *own)


def _named(name: object, applicable: Sequence[Metric]) -> list[Metric]:
    """A metric with its parts or, for a name such as "coverage", that of every interval."""
    wanted = str(name).strip().lower()

    def is_meant(metric: Metric) -> bool:
        family = metric.name.rstrip("0123456789.") if metric.interval else metric.part_of or ""
        return wanted in (metric.name.lower(), family.lower() or None)

    if found := list(filter(is_meant, applicable)):
        return found
    if wanted == "wis" and any(metric.interval for metric in applicable):
        raise InputError("wis needs a median, and intervals around it. Add the 0.5 quantile, or use pinball.")
    names = [metric.name for metric in applicable]
    raise InputError(
        f"{name!r} is not a metric of this task and these columns.{did_you_mean(wanted, names)} "
        f"Choose from {listing(names, 40)}, or pass an aheadscore.Metric."
    )


def known(name: str) -> Metric | None:
    """The built-in metric of a name, in any case, such as "mae" or "coverage80"."""
    candidates: list[Metric] = [*BUILT_IN, *PLAIN_LOSSES]
    if (level := re.search(r"\d+(\.\d+)?$", name)) and 0 < (share := float(level[0]) / 100) < 1:
        candidates += interval_metrics(round((1 - share) / 2, 10), round((1 + share) / 2, 10))
    return next((metric for metric in candidates if _plain(metric.name) == _plain(name)), None)


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "").replace("-", "")


def meant(metric: str | Metric, own: Iterable[object] = ()) -> Metric | None:
    """The record itself, or that of a name among the caller's `own` or the built-in ones."""
    records = {one.name: one for one in own if isinstance(one, Metric)}
    return metric if isinstance(metric, Metric) else records.get(str(metric)) or known(str(metric))


def find_loss(metric: str | Metric, own: Iterable[object] = ()) -> Metric:
    """The metric to compare models by."""
    found = meant(metric, own)
    if found is None or not found.comparable:
        choices = [one.name for one in (*BUILT_IN, *PLAIN_LOSSES) if one.comparable]
        raise InputError(
            f"Models cannot be compared by metric={getattr(metric, 'name', metric)!r}: that takes a mean or a ratio "
            f"of a loss on each row. Choose from {listing(choices, 40)}, or pass an aheadscore.Metric."
        )
    return found


def find_order(metric: str | Metric, own: Iterable[object] = ()) -> Metric:
    """The metric to order a leaderboard by: as `find_loss`, or WRMSSE, which gives an order but no test."""
    return WRMSSE if isinstance(metric, str) and known(metric) is WRMSSE else find_loss(metric, own)


def allows(offer: Offer, loss: Metric) -> bool:
    names = {metric.name for metric in offer.applicable((*BUILT_IN, *PLAIN_LOSSES))}
    return not loss.built_in or (loss.name in names and loss.needs not in UNMET.get(offer.scores or "", ()))


def default_loss(shared: Offer) -> Metric | None:
    """What to compare by, given what all of the models offer."""
    return next((loss for loss in map(find_loss, DEFAULT_LOSSES) if allows(shared, loss)), None)


def usual_loss(shared: Offer, zero_share: float = 0) -> Metric:
    """What to compare by when no metric is named: RMSE in place of MAE if most of the scored actuals are 0."""
    if (loss := default_loss(shared)) is None:
        raise InputError("The models share neither a point forecast nor a quantile. Name theirs with quantile_cols=...")
    return RMSE if loss is MAE and zero_share > SPARSE else loss


def check_loss(loss: Metric, shared: Offer) -> None:
    if allows(shared, loss):
        return
    instead = f"metric={usual_loss(shared).name!r}"
    task = "classification" if loss.needs in CLASS_NEEDS else "forecasting"
    if task != shared.task:
        raise InputError(
            f"The loss {loss.name!r} is not one for task={shared.task!r}. Use {instead}, or task={task!r}."
        )
    raise InputError(f"The loss {loss.name!r} needs {LACKING[str(loss.needs)]}. Use {instead}.")
