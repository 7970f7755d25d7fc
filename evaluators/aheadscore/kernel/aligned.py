"""The aligned table: the forecasts of any number of models, with each row's identity, actual and scale once.

From here on every quantity of a row is a look-up, made for a block of rows at a time and only when a term asks.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aheadscore.blocks import Array, Groups, has_nan, lazy
from aheadscore.kernel.counted_out import CountedOut, PerRow
from aheadscore.kernel.own_columns import Coded
from aheadscore.kernel.placing import Places
from aheadscore.kernel.timeline import Timeline
from aheadscore.metrics import Metric
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.remarks import Remark
from aheadscore.prepare.settings import Settings

NEVER = 1 << 62


@dataclass(frozen=True)
class Outcomes:
    """What happened, by slot of the timeline."""

    timeline: Timeline
    actuals: Array
    scales: tuple[Array, Array]
    """Absolute and squared: by stretch, in a row for out-of-sample forecasts and one for any in-sample ones."""
    given_slots: PerRow | None
    """Where the rows of the table of actuals lie."""
    revised: int
    """How many of the forecast tables' own actuals the table of actuals overrode."""


@dataclass(frozen=True)
class ModelForecasts:
    """One model's forecasts, by row. NaN stands where it has none."""

    point: Array | None
    quantiles: Mapping[float, Array] = field(default_factory=dict)
    draws: Array | None = None
    draw_spread: Array | None = None
    threshold: float = 0.5
    judged_by: Metric | None = None
    """In a comparison, a row counts as forecast only if it has all that this loss needs."""

    def _needed(self) -> list[Array]:
        loss = self.judged_by
        if loss is not None and loss.built_in and loss.needs in ("quantiles", "symmetric"):
            return [self.quantiles[level] for level in loss.interval or self.quantiles]
        needed = self.draw_spread if loss is not None and loss.built_in and loss.needs == "draws" else self.point
        return [] if needed is None else [needed]

    def absent(self, which: Any) -> Array | None:
        """Which of some rows hold no forecast; None if all hold one. With no point forecast, one quantile will do."""
        if needed := self._needed():
            lacking = [np.isnan(values) for column in needed if len(values := column[which]) and has_nan(values)]
            return np.logical_or.reduce(lacking) if lacking else None
        lacking_all = np.logical_and.reduce([np.isnan(values[which]) for values in self.quantiles.values()])
        return lacking_all if lacking_all.any() else None


@dataclass(frozen=True)
class AlignedTable:
    batch: SeriesBatch
    settings: Settings
    history: Outcomes
    series: Array
    places: Places
    models: tuple[ModelForecasts, ...]
    in_sample: Array | None = None
    day: Array | None = None
    """Local dates since the origin, for calendar bins."""
    repeats: Array | None = None
    actual: Array | None = None
    """By row, where the table held them and so spares the look-up."""
    columns: Mapping[str, Array] = field(default_factory=dict)
    """The user's own: the weight, the baseline, and what their metrics read."""
    by: Mapping[str, Coded] = field(default_factory=dict)
    """The columns that make segments."""
    remarks: tuple[Remark, ...] = ()

    def __len__(self) -> int:
        return len(self.series)

    def rows(self, which: Any) -> AlignedRows:
        """Some rows, by slice or by position."""
        return AlignedRows(self, which)

    @lazy
    def naive_lags(self) -> Array:
        """How far back the seasonal naive looks, by step."""
        ahead, season = np.arange(self.places.horizon + 2), self.settings.season
        return np.where(ahead > 0, -(-ahead // season) * season, NEVER)


class AlignedRows:
    """Some rows of an aligned table: all that its models share."""

    def __init__(self, table: AlignedTable, which: Any) -> None:
        self.table, self.which = table, which

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, column: str) -> Array:
        return self.table.columns[column][self.which]

    def of(self, model: int) -> ModelRows:
        return ModelRows(self, self.table.models[model])

    def left_out(self) -> dict[str, Array]:
        """The rows that are not scored, each under the first reason that fits. Every model must have forecast a row."""
        repeats = self.table.repeats
        absent = [mask for model in self.table.models if (mask := model.absent(self.which)) is not None]
        reasons = {
            "duplicates": None if repeats is None else repeats[self.which],
            "missingForecast": np.logical_or.reduce(absent) if absent else None,
            "missingActual": np.isnan(self.actual) if len(self) and has_nan(self.actual) else None,
        }
        found: dict[str, Array] = {}
        for name, mask in reasons.items():
            if mask is not None and mask.any():
                found[name] = mask & ~np.logical_or.reduce(list(found.values())) if found else mask
        return found

    @lazy
    def slot(self) -> Array:
        return self.table.places.slot[self.which]

    @lazy
    def codes(self) -> Array:
        return self.table.series[self.which]

    @lazy
    def series(self) -> Groups:
        return Groups(self.codes)

    @lazy
    def in_sample(self) -> Array | None:
        return None if self.table.in_sample is None else self.table.in_sample[self.which]

    @lazy
    def tick(self) -> Array:
        timeline = self.table.history.timeline
        return timeline.points_of(self.slot) - self.series.look_up(timeline.base)

    @lazy
    def step(self) -> Array:
        return self.table.places.step[self.which]

    @lazy
    def weight(self) -> Array | None:
        column = self.table.settings.options.weight_col
        return None if column is None else self[column]

    @lazy
    def actual(self) -> Array:
        own = self.table.actual
        return self.table.history.actuals.take(self.slot) if own is None else own[self.which]

    @lazy
    def abs_actual(self) -> Array:
        return np.abs(self.actual)

    @lazy
    def has_zero_actual(self) -> bool:
        return not self.abs_actual.min()

    @lazy
    def nonzero_abs_actual(self) -> Array:
        size = self.abs_actual
        return size * (size / size) if self.has_zero_actual else size  # 0 / 0 is NaN, and quicker than np.where

    @lazy
    def issue(self) -> Groups:
        issues = self.table.places.issue
        if isinstance(issues, CountedOut) and isinstance(self.which, slice) and self.in_sample is None:
            return Groups.of_runs(*issues.runs(self.which))
        issue, stretches = issues[self.which], self.table.history.scales[0].shape[-1]
        return Groups(issue if self.in_sample is None else issue + stretches * self.in_sample)

    @lazy
    def scale(self) -> Array:
        return self.issue.look_up(self.table.history.scales[0])

    @lazy
    def squared_scale(self) -> Array:
        return self.issue.look_up(self.table.history.scales[1])

    @lazy
    def naive(self) -> Array:
        baseline = self.table.settings.options.baseline_col
        return self.seasonal_naive if baseline is None else self[baseline]

    @property
    def seasonal_naive(self) -> Array:
        history = self.table.history
        starts = self.series.look_up(history.timeline.start)
        ahead = self.step
        if self.table.settings.options.aggregate:  # the period that an origin falls in was not yet known
            ahead = np.where(ahead > 0, self.table.places.lag[self.which].clip(ahead, ahead + 1), 0)
        return history.timeline.earlier(history.actuals, self.slot, self.table.naive_lags.take(ahead), starts)


class ModelRows:
    """Some rows of one model, as metrics see them: see `metrics.Rows`."""

    def __init__(self, shared: AlignedRows, model: ModelForecasts) -> None:
        self._shared, self._model, self._which = shared, model, shared.which

    def __getattr__(self, name: str) -> Any:
        return getattr(self._shared, name)

    def __len__(self) -> int:
        return len(self._shared)

    def __getitem__(self, column: str) -> Array:
        return self._shared[column]

    def _taken(self, values: Array | None, *more_axes: int) -> Array:
        return np.full((len(self), *more_axes), np.nan) if values is None else values[self._which]

    @lazy
    def forecast(self) -> Array:
        return self._taken(self._model.point)

    @lazy
    def draws(self) -> Array:
        return self._taken(self._model.draws, 1)

    @lazy
    def draw_spread(self) -> Array:
        return self._taken(self._model.draw_spread)

    @lazy
    def quantiles(self) -> Mapping[float, Array]:
        return {probability: values[self._which] for probability, values in self._model.quantiles.items()}

    @lazy
    def error(self) -> Array:
        return self.forecast - self._shared.actual

    @lazy
    def abs_error(self) -> Array:
        return np.abs(self.error)

    @lazy
    def pinball(self) -> Array:
        total = np.zeros(len(self))
        for probability, values in self.quantiles.items():
            under = self._shared.actual - values
            total += np.maximum(probability * under, (probability - 1) * under)
        return total / len(self.quantiles)

    @lazy
    def predicted(self) -> Array:
        return self.forecast >= self._model.threshold
