"""A part laid on its timeline and checked: from here, every quantity of a row is a look-up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from aheadscore.blocks import Array, Groups, each_block, fill
from aheadscore.kernel.actuals import Actuals, place_actuals
from aheadscore.kernel.placing import Placed, Placement, place
from aheadscore.kernel.repeats import find_repeats
from aheadscore.kernel.runs import CountedOut, PerRow
from aheadscore.kernel.scales import scales_by_segment
from aheadscore.kernel.steps import Ticker, days_ahead
from aheadscore.kernel.timeline import Timeline
from aheadscore.prepare.batch import Forecasts, SeriesBatch
from aheadscore.prepare.settings import Settings, TableSettings

NEVER = 1 << 62


@dataclass(frozen=True)
class Aligned:
    """One table of forecasts on the timeline."""

    table: Forecasts
    how: TableSettings
    placed: Placed
    day: Array | None
    """Local dates since the origin, for calendar bins."""
    repeats: Array | None


@dataclass(frozen=True)
class Panel:
    batch: SeriesBatch
    settings: Settings
    axis: Ticker
    timeline: Timeline
    actuals: Actuals
    tables: tuple[Aligned, ...]
    scales: tuple[Array, Array]
    """Absolute and squared: by segment, in a row for out-of-sample forecasts and one for any in-sample ones."""
    naive_lags: Array
    """By step, up to the horizon."""

    @cached_property
    def days(self) -> int:
        """One more than the most local dates from an origin to a time, with calendar bins; else 1."""
        return 1 + max(0 if table.day is None else int(table.day.max(initial=0)) for table in self.tables)

    @property
    def cells(self) -> int:
        return len(self.naive_lags) * self.days

    def rows(self, which: Any, table: int = 0) -> PanelRows:
        """Some rows, by slice or by position."""
        return PanelRows(self, self.tables[table], which)


def align(batch: SeriesBatch, settings: Settings) -> Panel:
    batch = replace(batch, forecasts=tuple(map(_as_settled, batch.forecasts, settings.tables)))
    found = place(batch, settings)
    tables = []
    for table, how, placed in zip(batch.forecasts, settings.tables, found.forecasts, strict=False):
        day = days_ahead(table, placed.lag, found.axis) if settings.bins == "calendar" else None
        tables.append(Aligned(table, how, placed, day, find_repeats(batch, table, placed, len(found.segments))))
    actuals = place_actuals(batch, found)
    scales = _scales(actuals.values, found, settings) if settings.task == "forecasting" else (np.empty(0), np.empty(0))
    ahead = np.arange(found.horizon + 1)
    naive_lags = np.where(ahead > 0, -(-ahead // settings.season) * settings.season, NEVER)
    return Panel(batch, settings, found.axis, found.timeline, actuals, tuple(tables), scales, naive_lags)


def _as_settled(table: Forecasts, how: TableSettings) -> Forecasts:
    if how.fitted:
        table = replace(table, in_sample=np.ones(len(table), bool))
    if how.positive_number is not None and (labels := table.forecast) is not None:
        table = replace(table, forecast=np.where(np.isnan(labels), np.nan, labels == how.positive_number))
    return table if table.in_sample is None or table.in_sample.any() else replace(table, in_sample=None)


def _scales(actuals: Array, found: Placement, settings: Settings) -> tuple[Array, Array]:
    segments = found.segments
    until = fitted_until = np.arange(len(segments))
    if settings.scale == "window":
        actuals = actuals if found.actual_slots is None else _in_window(actuals, found.forecasts)
        until = fitted_until = (np.bincount(segments.series).cumsum() - 1)[segments.series]
    elif found.fitted_ends is not None:
        fitted_until = segments.of_slot[found.fitted_ends][segments.series]
    by_sample = until[None] if found.fitted_ends is None else np.array([until, fitted_until])
    absolute, squared = scales_by_segment(actuals, found.timeline, segments, settings.season)
    return absolute[by_sample], squared[by_sample]


def _in_window(actuals: Array, forecasts: Sequence[Placed]) -> Array:
    """The actuals at the times of the forecast tables alone."""
    inside = np.zeros(len(actuals), bool)

    def mark(slot: PerRow) -> None:
        each_block(len(slot), lambda block: inside.__setitem__(slot[block], True))

    for placed in forecasts:
        mark(placed.slot)
    return fill(len(actuals), np.float64, lambda block: np.where(inside[block], actuals[block], np.nan))


class PanelRows:
    """Rows of a panel, as metrics see them (`metrics.Rows`). Each quantity is computed once, on first use."""

    def __init__(self, panel: Panel, aligned: Aligned, which: Any) -> None:
        self._panel, self._aligned, self._table, self.which = panel, aligned, aligned.table, which

    def __len__(self) -> int:
        return len(self.actual)

    @cached_property
    def slot(self) -> Array:
        return self._aligned.placed.slot[self.which]

    @cached_property
    def codes(self) -> Array:
        return self._table.series[self.which]

    @cached_property
    def series(self) -> Groups:
        return Groups(self.codes)

    @cached_property
    def in_sample(self) -> Array | None:
        return None if self._table.in_sample is None else self._table.in_sample[self.which]

    @cached_property
    def tick(self) -> Array:
        timeline = self._panel.timeline
        return timeline.points_of(self.slot) - self.series.look_up(timeline.base)

    @cached_property
    def step(self) -> Array:
        return self._aligned.placed.step[self.which]

    @cached_property
    def cell(self) -> Array:
        """Step and day as one number."""
        day = self._aligned.day
        return self.step if day is None else self.step * np.int64(self._panel.days) + day[self.which]

    @cached_property
    def actual(self) -> Array:
        if self._panel.actuals.agreed and self._table.actual is not None:
            return self._table.actual[self.which]
        return self._panel.actuals.values.take(self.slot)

    @cached_property
    def forecast(self) -> Array:
        return np.full(len(self), np.nan) if self._table.forecast is None else self._table.forecast[self.which]

    @cached_property
    def no_forecast(self) -> Array:
        if self._table.forecast is not None:
            return np.isnan(self.forecast)
        return np.logical_and.reduce([np.isnan(values) for values in self.quantiles.values()])

    @cached_property
    def error(self) -> Array:
        return self.forecast - self.actual

    @cached_property
    def abs_error(self) -> Array:
        return np.abs(self.error)

    @cached_property
    def abs_actual(self) -> Array:
        return np.abs(self.actual)

    @cached_property
    def issue(self) -> Groups:
        issues = self._aligned.placed.issue
        if isinstance(issues, CountedOut) and isinstance(self.which, slice) and self.in_sample is None:
            return Groups.of_runs(*issues.runs(self.which))
        issue = issues[self.which]
        return Groups(issue if self.in_sample is None else issue + self._panel.scales[0].shape[-1] * self.in_sample)

    @cached_property
    def scale(self) -> Array:
        return self.issue.look_up(self._panel.scales[0])

    @cached_property
    def squared_scale(self) -> Array:
        return self.issue.look_up(self._panel.scales[1])

    @cached_property
    def naive(self) -> Array:
        panel = self._panel
        starts = self.series.look_up(panel.timeline.start)
        return panel.timeline.earlier(panel.actuals.values, self.slot, panel.naive_lags.take(self.step), starts)

    @cached_property
    def quantiles(self) -> Mapping[float, Array]:
        return {probability: values[self.which] for probability, values in self._table.quantiles.items()}

    @cached_property
    def pinball(self) -> Array:
        total = np.zeros(len(self))
        for probability, values in self.quantiles.items():
            under = self.actual - values
            total += np.maximum(probability * under, (probability - 1) * under)
        return total / len(self.quantiles)

    @cached_property
    def predicted(self) -> Array:
        return self.forecast >= (0.5 if self._aligned.how.scores == "labels" else self._panel.settings.threshold)
