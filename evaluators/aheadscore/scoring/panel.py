"""A part laid on its timeline and checked: from here, every quantity of a row is a look-up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from aheadscore.blocks import Array, Groups, each_block, extremes, fill
from aheadscore.scoring.plan import Plan, TablePlan
from aheadscore.scoring.repeats import find_repeats, place_actuals
from aheadscore.scoring.scales import Segments, scales_by_segment
from aheadscore.scoring.steps import Axis, Steps, count_steps, tick_tables
from aheadscore.scoring.timeline import Timeline, lay_out
from aheadscore.tables.part import Forecasts, Part

NEVER = 1 << 62


@dataclass(frozen=True)
class Aligned:
    """One table of forecasts on the timeline."""

    table: Forecasts
    how: TablePlan
    slot: Array
    steps: Steps
    issue: Array
    """The segment that ends at each row's origin."""
    repeats: Array | None


@dataclass(frozen=True)
class Panel:
    part: Part
    plan: Plan
    axis: Axis
    timeline: Timeline
    segments: Segments
    actuals: Array
    """By slot."""
    revised: int
    tables: tuple[Aligned, ...]
    scales: tuple[Array, Array]
    """Absolute and squared, by segment for out-of-sample rows and then again for in-sample rows."""
    naive_lags: Array
    """By step."""

    def rows(self, which: Any, table: int = 0) -> PanelRows:
        """Some rows, by slice or by position."""
        return PanelRows(self, self.tables[table], which)


def align(part: Part, plan: Plan) -> Panel:
    part = replace(part, forecasts=tuple(map(_as_planned, part.forecasts, plan.tables)))
    axis, slots = tick_tables(part, plan)
    steps = [
        count_steps(part, *each, axis, how) for *each, how in zip(part.forecasts, slots, plan.tables, strict=False)
    ]
    timeline = lay_out(part, slots)

    marked = np.zeros(timeline.size, bool)
    origins = [_mark_origins(*each, timeline, marked) for each in zip(part.forecasts, slots, steps, strict=False)]
    fitted_ends = _fitted_ends(part, slots, timeline)
    if fitted_ends is not None:
        marked[fitted_ends] = True
    segments = Segments.cut(timeline, marked)

    tables = []
    for table, how, slot, counted, issue in zip(part.forecasts, plan.tables, slots, steps, origins, strict=False):
        each_block(len(issue), lambda b, issue=issue: issue.__setitem__(b, segments.of_slot.take(issue[b])))  # type: ignore[misc]
        tables.append(
            Aligned(table, how, slot, counted, issue, find_repeats(part, table, slot, issue, counted, segments))
        )
    actuals, revised = place_actuals(part, slots, timeline.size)
    del slots[len(tables) :]

    scales = (np.empty(0), np.empty(0))
    if plan.task == "forecasting":
        scales = _scales(
            plan, actuals if plan.scale == "history" else _in_window(actuals, slots), timeline, segments, fitted_ends
        )
    ahead = np.arange(max(counted.horizon for counted in steps) + 1)
    naive_lags = np.where(ahead > 0, -(-ahead // plan.season) * plan.season, NEVER)
    return Panel(part, plan, axis, timeline, segments, actuals, revised, tuple(tables), scales, naive_lags)


def _as_planned(table: Forecasts, how: TablePlan) -> Forecasts:
    if how.fitted:
        table = replace(table, in_sample=np.ones(len(table), bool))
    if how.positive_number is not None and (labels := table.forecast) is not None:
        table = replace(table, forecast=np.where(np.isnan(labels), np.nan, labels == how.positive_number))
    return table if table.in_sample is None or table.in_sample.any() else replace(table, in_sample=None)


def _mark_origins(table: Forecasts, slot: Array, steps: Steps, timeline: Timeline, marked: Array) -> Array:
    """Mark the slots of the rows' origins, and return them."""

    def origins(block: slice) -> Array:
        found = timeline.back(slot[block], steps.lag[block], Groups(table.series[block]).look_up(timeline.start))
        marked[Groups(found).keys] = True
        return found

    return fill(len(table), np.int32 if timeline.size < 1 << 31 else np.int64, origins)


def _fitted_ends(part: Part, slots: Sequence[Array], timeline: Timeline) -> Array | None:
    """Each series' last in-sample slot, if there are in-sample rows."""
    ends = [
        extremes(table.series[table.in_sample], slot[table.in_sample], part.series_count)[1]
        for table, slot in zip(part.forecasts, slots, strict=False)
        if table.in_sample is not None
    ]
    return np.maximum.reduce([timeline.slots(timeline.start), *ends]) if ends else None


def _in_window(actuals: Array, slots: Sequence[Array]) -> Array:
    """The actuals at the times of the forecast tables alone."""
    inside = np.zeros(len(actuals), bool)
    for slot in slots:
        each_block(len(slot), lambda block, slot=slot: inside.__setitem__(slot[block], True))  # type: ignore[misc]
    return fill(len(actuals), np.float64, lambda block: np.where(inside[block], actuals[block], np.nan))


def _scales(
    plan: Plan, values: Array, timeline: Timeline, segments: Segments, fitted_ends: Array | None
) -> tuple[Array, Array]:
    absolute, squared = scales_by_segment(values, timeline, segments, plan.season)
    until = np.arange(len(segments))
    if plan.scale == "window":
        until = (np.bincount(segments.series).cumsum() - 1)[segments.series]
    if fitted_ends is not None:
        fitted = until if plan.scale == "window" else segments.of_slot[fitted_ends][segments.series]
        until = np.concatenate([until, fitted])
    return absolute[until], squared[until]


class PanelRows:
    """Rows of a panel, as metrics see them (`metrics.Rows`). Each quantity is computed once, on first use."""

    def __init__(self, panel: Panel, aligned: Aligned, which: Any) -> None:
        self._panel, self._aligned, self._table, self.which = panel, aligned, aligned.table, which

    def __len__(self) -> int:
        return len(self.slot)

    @cached_property
    def slot(self) -> Array:
        return self._aligned.slot[self.which]

    @cached_property
    def series(self) -> Groups:
        return Groups(self._table.series[self.which])

    @cached_property
    def in_sample(self) -> Array | None:
        return None if self._table.in_sample is None else self._table.in_sample[self.which]

    @cached_property
    def tick(self) -> Array:
        timeline = self._panel.timeline
        return timeline.points_of(self.slot) - self.series.look_up(timeline.base)

    @cached_property
    def step(self) -> Array:
        return self._aligned.steps.step[self.which]

    @cached_property
    def actual(self) -> Array:
        return self._panel.actuals.take(self.slot)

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
    def _issue(self) -> Groups:
        issue = self._aligned.issue[self.which]
        return Groups(issue if self.in_sample is None else issue + len(self._panel.segments) * self.in_sample)

    @cached_property
    def scale(self) -> Array:
        return self._issue.look_up(self._panel.scales[0])

    @cached_property
    def squared_scale(self) -> Array:
        return self._issue.look_up(self._panel.scales[1])

    @cached_property
    def naive(self) -> Array:
        panel = self._panel
        starts = self.series.look_up(panel.timeline.start)
        return panel.timeline.earlier(panel.actuals, self.slot, panel.naive_lags.take(self.step), starts)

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
        return self.forecast >= (0.5 if self._aligned.how.scores == "labels" else self._panel.plan.threshold)
