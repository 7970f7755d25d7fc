"""Where each row lies on the timeline, how far ahead it was forecast, and from which origin."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from aheadscore.blocks import Array, Groups, each_block, extremes, fill
from aheadscore.errors import BadRows
from aheadscore.kernel.runs import PerRow, Runs
from aheadscore.kernel.scales import Segments
from aheadscore.kernel.steps import Ticker, count_steps, tick_tables
from aheadscore.kernel.timeline import Timeline, lay_out
from aheadscore.prepare.batch import Forecasts, SeriesBatch
from aheadscore.prepare.settings import Settings


@dataclass(frozen=True)
class Placed:
    """The rows of one table of forecasts."""

    slot: PerRow
    step: PerRow
    """Samples ahead; 0 where that is not known."""
    lag: PerRow
    """Ticks since the last known actual. It is the step, unless that is unknown or was given."""
    issue: PerRow
    """The segment that ends at the origin."""


@dataclass(frozen=True)
class Placement:
    axis: Ticker
    timeline: Timeline
    segments: Segments
    forecasts: tuple[Placed, ...]
    actual_slots: PerRow | None
    fitted_ends: Array | None
    """Each series' last in-sample slot, if there are in-sample rows."""
    horizon: int


def place(batch: SeriesBatch, settings: Settings) -> Placement:
    runs = [Runs.of(table, settings.grid) for table in batch.tables]
    if any(runs):
        with suppress(BadRows):  # the error is to count every row
            if placement := _place_runs(batch, settings, runs):
                return placement
    return _place_rows(batch, settings, sum(map(len, batch.tables)))


def _place_runs(batch: SeriesBatch, settings: Settings, runs: Sequence[Runs | None]) -> Placement | None:
    ends = [table if found is None else table.take(found.ends) for table, found in zip(batch.tables, runs, strict=True)]
    count = len(batch.forecasts)
    short = replace(batch, forecasts=tuple(ends[:count]), actuals=batch.actuals and ends[-1])  # type: ignore[arg-type]
    placement = _place_rows(short, settings, sum(map(len, batch.tables)))
    if placement.timeline.points is not None:
        return None
    forecasts = []
    for placed, found in zip(placement.forecasts, runs, strict=False):
        if found is not None:
            slot, step, lag, issue = (values[:] for values in (placed.slot, placed.step, placed.lag, placed.issue))
            if not (found.rises(step) and found.rises(lag)):
                return None
            placed = Placed(found.rising(slot), found.rising(step), found.rising(lag), found.constant(issue))
        forecasts.append(placed)
    slots = placement.actual_slots
    if slots is not None and runs[-1] is not None:
        slots = runs[-1].rising(slots[:])
    return replace(placement, forecasts=tuple(forecasts), actual_slots=slots)


def _place_rows(batch: SeriesBatch, settings: Settings, rows: int) -> Placement:
    axis, slots = tick_tables(batch, settings)
    steps = count_steps(batch, slots, axis)
    timeline = lay_out(batch, slots, rows)

    marked = np.zeros(timeline.size, bool)
    origins = [
        _mark_origins(table, slot, counted.lag, timeline, marked)
        for table, slot, counted in zip(batch.forecasts, slots, steps, strict=False)
    ]
    fitted_ends = _fitted_ends(batch, slots, timeline)
    if fitted_ends is not None:
        marked[fitted_ends] = True
    segments = Segments.cut(timeline, marked)
    forecasts = tuple(
        Placed(slot, counted.step, counted.lag, _look_up_in_place(segments.of_slot, origin))
        for slot, counted, origin in zip(slots, steps, origins, strict=False)
    )
    horizon = max(int(counted.step.max(initial=0)) for counted in steps)
    return Placement(
        axis, timeline, segments, forecasts, None if batch.actuals is None else slots[-1], fitted_ends, horizon
    )


def _mark_origins(table: Forecasts, slot: Array, lag: Array, timeline: Timeline, marked: Array) -> Array:
    """Mark the slots of the rows' origins, and return them."""

    def origins(block: slice) -> Array:
        found = timeline.back(slot[block], lag[block], Groups(table.series[block]).look_up(timeline.start))
        marked[Groups(found).keys] = True
        return found

    return fill(len(table), np.int32 if timeline.size < 1 << 31 else np.int64, origins)


def _look_up_in_place(table: Array, keys: Array) -> Array:
    each_block(len(keys), lambda block: keys.__setitem__(block, table.take(keys[block])))
    return keys


def _fitted_ends(batch: SeriesBatch, slots: Sequence[Array], timeline: Timeline) -> Array | None:
    ends = [
        extremes(table.series[table.in_sample], slot[table.in_sample], batch.series_count)[1]
        for table, slot in zip(batch.forecasts, slots, strict=False)
        if table.in_sample is not None
    ]
    return np.maximum.reduce([timeline.slots(timeline.start), *ends]) if ends else None
