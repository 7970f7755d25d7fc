"""What the report page draws beyond the sums by step: error over time and over the week, and a few series."""

from __future__ import annotations

from typing import Any

import numpy as np

from aheadscore.blocks import Array, fill, find
from aheadscore.kernel.aligned import Aligned, Block
from aheadscore.kernel.shortcuts import rows_of_series
from aheadscore.kernel.sum_by import Key, Tally, sum_arrays, sum_by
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
    shared = table.block(_worst_rows(table, model, np.sort(codes[worst]), sample) if len(worst) else worst)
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


def _worst_rows(table: Aligned, model: int, wanted: Array, sample: int) -> Array:
    """For each time of each wanted series' worst stretch, the scored row that is nearest to its worst step."""
    positions = rows_of_series(table, wanted, sample)
    size, place = len(table if positions is None else positions), np.zeros(table.rows.series_count, np.int8)
    place[wanted] = np.arange(len(wanted))

    def block_of(some: Any) -> Block:
        return table.block(some if positions is None else positions[some])

    def losses_in(block: Block) -> Array:
        """NaN for a row that is not scored."""
        losses = block.of(model).pinball if table.rows.models[model].point is None else block.of(model).abs_error
        losses = losses if block.weight is None else losses * block.weight
        losses = losses if np.isfinite(losses.max()) else np.nan_to_num(losses, posinf=0)
        left_out = list(block.left_out().values())
        return np.where(np.logical_or.reduce(left_out), np.nan, losses) if left_out else losses

    def add(tally: Tally, some: slice) -> None:
        tally.add("loss", losses_in(tally.start(some)), [""])
        tally.count()

    timeline, events = table.timeline, table.settings.events  # whose series do not lie end to end
    starts = timeline.start if events else timeline.empty_slots
    longest = timeline.size if events else int(np.diff(starts, append=timeline.size)[wanted].max())
    keys = {
        "place": Key(0, len(wanted) - 1, lambda block: block.series.look_up(place)),
        "slot": Key(0, longest - 1, lambda block: block.slot - block.series.look_up(starts)),
    }
    (sums,) = sum_by(size, block_of, {"": keys}, add).values()
    drawn, counts = np.zeros(timeline.size, bool), sums.count("loss")
    for own, start in enumerate(starts[wanted]):
        times = np.flatnonzero((sums.keys["place"] == own) & (counts > 0))
        drawn[start + sums.keys["slot"][times[worst_stretch(sums.total("loss")[times] / counts[times])]]] = True

    block = block_of(find(size, lambda some: drawn.take(block_of(some).slot)))
    scored = ~np.isnan(losses := losses_in(block))
    places, slots, steps, losses = (own[scored] for own in (place[block.codes], block.slot, block.step, losses))
    worst_steps = np.array(
        [
            last_largest(np.bincount(steps[own], losses[own]) / np.bincount(steps[own]).clip(1))
            for own in places == np.arange(len(wanted))[:, None]
        ]
    )
    order = np.lexsort((steps, np.abs(steps - worst_steps[places]), slots, places))
    return block.which[scored][order[np.diff(slots[order], prepend=-1) != 0]]
