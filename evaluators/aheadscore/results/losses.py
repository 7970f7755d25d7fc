"""Several models' sums of one metric's terms, as the metric's values and as each group's loss."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.metrics import Metric

NUDGE = 1e-6


class ModelLosses:
    """Over some rows of a frame of `Pairs`."""

    def __init__(self, metric: Metric, sums: dict[str, Array]) -> None:
        """`sums` are by the name of a term or its count, with a row for each model and a column for each group."""
        self.metric, self._sums = metric, sums
        self._totals = {name: values.sum(axis=1) for name, values in sums.items()}
        self.values = self._evaluate(self._totals)
        """The metric, for each model."""

    @classmethod
    def of(cls, metric: Metric, frame: pd.DataFrame, models: int) -> ModelLosses:
        names = [name.removeprefix("0:") for name in frame.columns if name.startswith("0:")]
        return cls(metric, {name: np.array([frame[f"{model}:{name}"] for model in range(models)]) for name in names})

    def take(self, groups: Array) -> ModelLosses:
        return ModelLosses(self.metric, {name: values[:, groups] for name, values in self._sums.items()})

    def _evaluate(self, totals: dict[str, Array]) -> Array:
        return next(iter(self.metric.evaluate(totals).values()))

    def values_by_group(self) -> Array:
        """The metric, with a row for each model and a column for each group."""
        flat = {name: values.ravel() for name, values in self._sums.items()}
        return self._evaluate(flat).reshape(len(self.values), -1)

    @property
    def badness(self) -> Array:
        """The values, turned so that lower is better."""
        return self.values if self.metric.direction == "lower" else -self.values

    def error_of(self, model: int) -> float:
        """What a gap to a model is a share of: its value or, for skill and accuracy, what it lacks to 1."""
        value = float(self.values[model])
        return 1 - value if self.metric.built_in and self.metric.direction == "higher" else abs(value)

    def total_loss(self, model: int) -> float:
        """The sum of a model's row losses, or NaN if the metric names none."""
        return float(self._totals.get(f"{self.metric.prefix}{self.metric.loss}", np.full(model + 1, np.nan))[model])

    def by_group(self, models: Sequence[int]) -> tuple[Array, float]:
        """Each of some models' loss in each group, and how much the metric changes for one more of it in all.

        The loss is made of the sums in which the models differ, each by its effect on the metric. For MAE, RMSE and
        WAPE alike that is one sum, the row loss. So any formula can be tested without being taken apart.
        """
        chosen = {name: values[list(models)] for name, values in self._sums.items()}
        differing = [name for name, values in chosen.items() if not (values == values[0]).all()]
        effects = self._effects(models, differing)
        largest = np.abs(effects).max(initial=0)
        if not largest > 0:
            return np.zeros_like(next(iter(chosen.values()))), 0.0
        sign = 1 if self.metric.direction == "lower" else -1
        losses = sum(sign * effect / largest * chosen[name] for name, effect in zip(differing, effects, strict=True))
        return np.asarray(losses), float(largest)

    def _effects(self, models: Sequence[int], names: Sequence[str]) -> Array:
        """The metric's slope in each of some sums, at the models' mean."""
        nudged = {name: np.full(2 * len(names), totals[list(models)].mean()) for name, totals in self._totals.items()}
        nudges = np.array([NUDGE * np.abs(self._sums[name][list(models)]).sum() / len(models) for name in names])
        for place, (name, nudge) in enumerate(zip(names, nudges, strict=True)):
            nudged[name][2 * place : 2 * place + 2] += [-nudge, nudge]
        below, above = self._evaluate(nudged).reshape(-1, 2).T
        return (above - below) / (2 * nudges)

    def win_shares(self) -> Array:
        """For each model, the share of the groups in which it has the least loss. Equal ones share a win."""
        losses, _ = self.by_group(range(len(self.values)))
        least = losses == losses.min(axis=0)
        return (least / least.sum(axis=0).clip(1)).mean(axis=1) if losses.shape[1] else np.full(len(losses), np.nan)

    def skill(self, baseline: int) -> Array:
        """The share of a baseline's loss that each model avoids."""
        with np.errstate(all="ignore"):
            if self.metric.direction == "lower":
                found = (self.values[baseline] - self.values) / abs(self.values[baseline])
            elif self.metric.loss is not None:
                totals = self._totals[self.metric.prefix + self.metric.loss]
                found = 1 - totals / totals[baseline]
            else:
                found = (self.values - self.values[baseline]) / abs(self.values[baseline])
        return np.where(np.isfinite(found), found, np.nan)
