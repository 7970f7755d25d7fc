"""The aligned table: one table of forecasts, with each row's place on the timeline.

From here on every quantity of a row is a look-up, made for a block of rows at a time and only when a term asks.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import lcm
from typing import Any

import numpy as np

from aheadscore.blocks import Array, CountedOut, Groups, PerRow, has_nan, lazy
from aheadscore.kernel.timeline import Timeline
from aheadscore.metrics import Metric
from aheadscore.table.remarks import Remark
from aheadscore.table.rows import Model, Rows
from aheadscore.table.settings import Settings

NEVER = 1 << 62


@dataclass(frozen=True)
class Aligned:
    """The timeline is cut into stretches, after each origin and at each series' ends."""

    rows: Rows
    actuals: Rows | None
    settings: Settings
    timeline: Timeline
    slot: PerRow
    step: PerRow
    """Samples ahead; 0 where that is not known."""
    lag: PerRow
    """Ticks since the last known actual."""
    issue: PerRow
    """The stretch that ends at the origin."""
    horizon: int
    ends: Array
    """Each stretch's last slot."""
    fitted_ends: Array | None = None
    """Each series' last in-sample slot, if there are in-sample rows."""
    given_slots: PerRow | None = None
    """Where the rows of the table of actuals lie."""

    values: Array = field(default_factory=lambda: np.empty(0))
    """The actual of each slot."""
    own_actual: Array | None = None
    """The same by row, where the table held them and so spares the look-up."""
    revised: int = 0
    """How many of the forecasts' own actuals the table of actuals overrode."""
    scales: tuple[Array, ...] = ()
    """Absolute and squared: by stretch, in a row for out-of-sample forecasts and one for any in-sample ones."""
    columns: Mapping[str, Array] = field(default_factory=dict)
    """The weight, the baseline, and what users' metrics read."""
    loss: Metric | None = None
    """In a comparison, a row counts as forecast only if it has all that this needs."""
    remarks: tuple[Remark, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def block(self, which: Any) -> Block:
        """Some rows, by slice or by position."""
        return Block(self, which)

    def take(self, which: Array) -> Aligned:
        """A table of the rows at some positions."""
        places: dict[str, Any] = {name: getattr(self, name)[which] for name in ("slot", "step", "lag", "issue")}
        columns = {name: values[which] for name, values in self.columns.items()}
        return replace(self, rows=self.rows.take(which), **places, own_actual=None, columns=columns)

    def of_model(self, number: int) -> Aligned:
        """One model alone, on the rows that its own table had."""
        model = self.rows.models[number]
        alone = replace(self, rows=replace(self.rows, models=(model,)), settings=self.settings.of_models([number]))
        return alone if model.has is None else alone.take(np.flatnonzero(model.has))

    @lazy
    def series(self) -> PerRow:
        """By runs, if the slots are."""
        return (
            CountedOut.merged(self.slot.edges, self.rows.series)
            if isinstance(self.slot, CountedOut)
            else self.rows.series
        )

    @lazy
    def periods(self) -> dict[str, int]:
        """After how many rows the steps, the ticks and the origins repeat, if the runs show it, and else 0."""
        slot, step = self.slot, self.step
        if not (isinstance(slot, CountedOut) and isinstance(step, CountedOut)):
            return {}
        tick = replace(slot, values=slot.values - self.timeline.base[self.rows.series[slot.edges[:-1]]])
        return {"step": step.period(), "tick": tick.period(), "origin": lcm(step.period(), tick.period())}

    @lazy
    def naive_lags(self) -> Array:
        """How far back the seasonal naive looks, by step."""
        ahead, season = np.arange(self.horizon + 2), self.settings.season
        return np.where(ahead > 0, -(-ahead // season) * season, NEVER)


class Block:
    """Some rows of an aligned table: all that its models share."""

    def __init__(self, table: Aligned, which: Any) -> None:
        self.table, self.which = table, which

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, column: str) -> Array:
        return self.table.columns[column][self.which]

    def of(self, model: int) -> ModelBlock:
        return ModelBlock(self, model)

    def absent(self, model: Model) -> Array | None:
        """Which rows hold no forecast of a model, or None. With no point forecast, one quantile will do."""
        loss = self.table.loss
        needs = loss.needs if loss is not None and loss.built_in else None
        if loss is not None and needs in ("quantiles", "symmetric"):
            needed = [model.quantiles[level] for level in loss.interval or model.quantiles]
        elif (values := model.draw_spread if needs == "draws" else model.point) is not None:
            needed = [values]
        else:
            return np.logical_and.reduce([np.isnan(values[self.which]) for values in model.quantiles.values()])
        lacking = [np.isnan(own) for values in needed if has_nan(own := values[self.which])]
        return np.logical_or.reduce(lacking) if lacking else None

    def left_out(self) -> dict[str, Array]:
        """The rows that are not scored, each under the first reason that fits. Every model must have forecast a row."""
        repeats = self.table.rows.repeats
        absent = [mask for model in self.table.rows.models if (mask := self.absent(model)) is not None]
        reasons = {
            "duplicates": None if repeats is None else repeats[self.which],
            "missingForecast": np.logical_or.reduce(absent) if absent else None,
            "missingActual": np.isnan(self.actual) if has_nan(self.actual) else None,
        }
        found: dict[str, Array] = {}
        for name, mask in reasons.items():
            if mask is not None and mask.any():
                found[name] = mask & ~np.logical_or.reduce(list(found.values())) if found else mask
        return found

    @lazy
    def slot(self) -> Array:
        return self.table.slot[self.which]

    @lazy
    def codes(self) -> Array:
        return self.table.rows.series[self.which]

    @lazy
    def series(self) -> Groups:
        return Groups.of(self.table.series, self.which)

    @lazy
    def in_sample(self) -> Array | None:
        return None if self.table.rows.in_sample is None else self.table.rows.in_sample[self.which]

    @lazy
    def tick(self) -> Array:
        timeline = self.table.timeline
        return timeline.points_of(self.slot) - self.series.look_up(timeline.base)

    @lazy
    def step(self) -> Array:
        return self.table.step[self.which]

    @lazy
    def weight(self) -> Array | None:
        column = self.table.settings.options.weight_col
        return None if column is None else self[column]

    @lazy
    def actual(self) -> Array:
        own = self.table.own_actual
        return self.table.values.take(self.slot) if own is None else own[self.which]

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
        if self.in_sample is None:
            return Groups.of(self.table.issue, self.which)
        return Groups(self.table.issue[self.which] + len(self.table.ends) * self.in_sample)

    @lazy
    def scale(self) -> Array:
        kept = self.table.rows.scale
        return self.issue.look_up(self.table.scales[0]) if kept is None else kept[self.which]

    @lazy
    def squared_scale(self) -> Array:
        kept = self.table.rows.squared_scale
        return self.issue.look_up(self.table.scales[1]) if kept is None else kept[self.which]

    @lazy
    def naive(self) -> Array:
        baseline = self.table.settings.options.baseline_col
        return self.seasonal_naive if baseline is None else self[baseline]

    @property
    def seasonal_naive(self) -> Array:
        table, ahead = self.table, self.step
        if table.rows.naive is not None:
            return table.rows.naive[self.which]
        if table.settings.options.aggregate:  # the period that an origin falls in was not yet known
            ahead = np.where(ahead > 0, table.lag[self.which].clip(ahead, ahead + 1), 0)
        starts = self.series.look_up(table.timeline.start)
        return table.timeline.earlier(table.values, self.slot, table.naive_lags.take(ahead), starts)


class ModelBlock:
    """Some rows of one model, as metrics see them: see `metrics.Rows`."""

    def __init__(self, shared: Block, model: int) -> None:
        self._shared, self._model, self._which = shared, shared.table.rows.models[model], shared.which
        settings = shared.table.settings
        self._threshold = 0.5 if settings.models[model].scores == "labels" else settings.threshold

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
        return self.forecast >= self._threshold
