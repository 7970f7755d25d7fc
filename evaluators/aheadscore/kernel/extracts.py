"""What the report page draws beyond the sums by step: error over time and over the week, and a few series."""

from __future__ import annotations

import numpy as np

from aheadscore.blocks import Array, fill, find
from aheadscore.kernel.aligned import Aligned
from aheadscore.kernel.sum_by import sum_arrays
from aheadscore.kernel.sum_tables import FrameOrColumns, coarsen, last_largest, worst_series, worst_stretch
from aheadscore.times.times import DAY, HOUR, MONDAY


def over_time(
    table: Aligned, sample: Array, ticks: Array, sums: dict[str, Array]
) -> tuple[dict[str, Array], int, dict[str, Array]]:
    """From sums by tick: those by period, the periods' width, and those by hour of the week."""
    grid = table.timeline.grid
    wall = fill(len(ticks), np.int64, lambda block: table.timeline.wall(ticks[block]))
    periods, width = coarsen({"sample": sample, "time": wall} | sums, 1, grid.unit != "integer")
    hourly, daily = grid.unit == "elapsed", grid.unit in ("day", "business") and grid.count == 1
    some = slice(None if hourly or daily else 0)
    since_monday = wall[some] - MONDAY * DAY
    hours = since_monday // HOUR % 24 if hourly else np.full(len(since_monday), -1)
    keys = {"sample": sample[some], "weekday": since_monday // DAY % 7, "hour": hours}
    week = sum_arrays(keys, {name: values[some] for name, values in sums.items()})
    return periods, width, week


def worst_extracts(table: Aligned, model: int, series: FrameOrColumns, codes: Array, loss: str) -> FrameOrColumns:
    """The worst stretch of each of the worst series, at its worst steps. `codes` are those of `series`."""
    worst = worst_series(series, loss)
    sample = int(np.asarray(series["sample"])[worst[0]]) if len(worst) else 0
    wanted = codes[worst].tolist()

    def is_wanted(block: slice) -> Array:
        own = table.rows.series[block]
        low, high = own.min(), own.max()
        chosen = np.logical_or.reduce([own == code for code in wanted if low <= code <= high], initial=False)
        return chosen if table.rows.in_sample is None else chosen & (table.rows.in_sample[block] == sample)

    positions = find(len(table), is_wanted)
    if left_out := table.block(positions).left_out():
        positions = positions[~np.logical_or.reduce(list(left_out.values()))]
    series_of = table.rows.series[positions]
    drawn = [_worst_rows(table, model, positions[series_of == code]) for code in sorted(wanted)]
    shared = table.block(np.concatenate([positions[:0], *drawn]))
    rows = shared.of(model)
    bounds = list(rows.quantiles.values()) if len(rows.quantiles) > 1 else [np.full(len(rows), np.nan)]
    values = {
        "time": table.timeline.wall(shared.tick, shared.codes),
        "step": shared.step,
        "actual": shared.actual,
        "forecast": rows.forecast,
        "lower": bounds[0],
        "upper": bounds[-1],
    }
    samples = {"sample": np.full(len(rows), sample, np.int8)}
    ids = {name: table.rows.ids[name].take(shared.codes) for name in table.rows.ids.column_names}
    return samples | ids | values


def _worst_rows(table: Aligned, model: int, positions: Array) -> Array:
    """Of one series' scored rows, one for each time of its worst stretch: that nearest to the step with most error."""
    block = table.block(positions)
    losses = block.of(model).pinball if table.rows.models[model].point is None else block.of(model).abs_error
    losses, slots = np.nan_to_num(losses, posinf=0), block.slot - block.slot.min()
    counts = np.bincount(slots)
    times = np.flatnonzero(counts)
    times = times[worst_stretch(np.bincount(slots, losses)[times] / counts[times])]
    within = np.flatnonzero((slots >= times[0]) & (slots <= times[-1]))
    slots, steps = slots[within], block.step[within].astype(np.int64)
    worst_step = last_largest(np.bincount(steps, losses[within]) / np.bincount(steps).clip(1))
    order = np.lexsort((steps, np.abs(steps - worst_step), slots))
    return positions[within[order[np.diff(slots[order], prepend=-1) > 0]]]
