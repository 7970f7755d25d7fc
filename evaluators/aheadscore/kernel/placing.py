"""Where each row lies on the timeline, how far ahead it was forecast, and from which origin."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aheadscore.blocks import Array, Groups, each_block, extremes, fill
from aheadscore.errors import BadRows
from aheadscore.kernel.counted_out import CountedOut, PerRow
from aheadscore.kernel.scales import Stretches
from aheadscore.kernel.steps import count_steps, tick_tables
from aheadscore.kernel.timeline import Timeline, lay_out
from aheadscore.prepare.batch import Forecasts, SeriesBatch
from aheadscore.prepare.runs import run_edges, run_ends
from aheadscore.prepare.settings import Settings


class Places(NamedTuple):
    """Of the rows of one table of forecasts."""

    slot: PerRow
    step: PerRow
    """Samples ahead; 0 where that is not known."""
    lag: PerRow
    """Ticks since the last known actual. It is the step, unless that is unknown or was given."""
    issue: PerRow
    """The stretch that ends at the origin."""
    horizon: int


Placing = tuple[Timeline, Stretches, list[Places], PerRow | None]
"""The last is the slots of the table of actuals."""


def one_model_a_table(batch: SeriesBatch, settings: Settings) -> tuple[SeriesBatch, Settings]:
    """Models that stand side by side share their rows, so the first of each table is placed for all of them."""
    firsts = [models[0] for models in batch.side_by_side]
    hows = tuple(settings.tables[model] for model in firsts)
    tables = tuple(_with_samples(batch.forecasts[model], how.fitted) for model, how in zip(firsts, hows, strict=True))
    return replace(batch, forecasts=tables), replace(settings, tables=hows)


def _with_samples(table: Forecasts, fitted: bool) -> Forecasts:
    if fitted:
        return replace(table, in_sample=np.ones(len(table), bool))
    return table if table.in_sample is None or table.in_sample.any() else replace(table, in_sample=None)


def horizon_of(batch: SeriesBatch, settings: Settings) -> int:
    return max(places.horizon for places in place(*one_model_a_table(batch.without_set_aside(), settings))[2])


def place(batch: SeriesBatch, settings: Settings) -> Placing:
    runs = [run_edges(table, settings.grid) for table in batch.tables]
    if any(edges is not None for edges in runs):
        with suppress(BadRows):  # the error is to count every row, not only the runs' ends
            if placing := _place_runs(batch, settings, runs):
                return placing
    return _place_rows(batch, settings, sum(map(len, batch.tables)))


def _place_runs(batch: SeriesBatch, settings: Settings, runs: Sequence[Array | None]) -> Placing | None:
    """Place each run's first and last row, and count out those between. None if that would be wrong."""
    ends = [
        table if edges is None else replace(table, columns={}).take(run_ends(edges))
        for table, edges in zip(batch.tables, runs, strict=True)
    ]
    count = len(batch.forecasts)
    short = replace(batch, forecasts=tuple(ends[:count]), actuals=ends[count] if ends[count:] else None)  # type: ignore[arg-type]
    timeline, stretches, of_ends, actual_slots = _place_rows(short, settings, sum(map(len, batch.tables)))
    if timeline.points is not None:
        return None
    found = []
    for places, edges in zip(of_ends, runs, strict=False):
        if edges is not None:
            slot, step, lag, issue = (values[:] for values in places[:4])
            if not all(np.array_equal(values[1::2] - values[::2], np.diff(edges) - 1) for values in (step, lag)):
                return None
            slots, steps, lags = (CountedOut.rising(edges, values[::2]) for values in (slot, step, lag))
            places = Places(slots, steps, lags, CountedOut(edges, issue[::2].copy(), False), places.horizon)
        found.append(places)
    if actual_slots is not None and (edges := runs[-1]) is not None:
        actual_slots = CountedOut.rising(edges, actual_slots[:][::2])
    return timeline, stretches, found, actual_slots


def _place_rows(batch: SeriesBatch, settings: Settings, rows: int) -> Placing:
    ticker, slots = tick_tables(batch, settings)
    steps = count_steps(batch, slots, ticker)
    timeline = lay_out(batch, ticker, slots, rows)

    marked = np.zeros(timeline.size, bool)
    origins = [
        _mark_origins(table, slot, counted.lag, timeline, marked)
        for table, slot, counted in zip(batch.forecasts, slots, steps, strict=False)
    ]
    stretches = Stretches.cut(timeline, marked, _fitted_ends(batch, slots, timeline))
    found = [
        Places(slot, step, lag, _look_up_in_place(stretches.of_slot, origin), int(step.max(initial=0)))
        for slot, (step, lag), origin in zip(slots, steps, origins, strict=False)
    ]
    return timeline, stretches, found, None if batch.actuals is None else slots[-1]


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
