"""From a batch to one aligned table: every row with its slot on the timeline, its step, its actual and its scale."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from aheadscore.blocks import Array, Groups, extremes, fill, marked
from aheadscore.kernel import shortcuts
from aheadscore.kernel.aligned import Aligned
from aheadscore.kernel.history import place_actuals, scales_at
from aheadscore.kernel.own_columns import with_own_columns
from aheadscore.kernel.timeline import lay_out, lay_out_events, tick_tables
from aheadscore.table.counting import days_ahead, with_steps
from aheadscore.table.events import as_events
from aheadscore.table.join import joined
from aheadscore.table.numbering import number_rows, turns
from aheadscore.table.remarks import REISSUED, Reason, Remark
from aheadscore.table.repeats import repeats_among
from aheadscore.table.rows import Batch, Rows
from aheadscore.table.settings import Settings


def align(batch: Batch, settings: Settings) -> Aligned:
    """All models of a batch, on every row that any of them has."""
    tables, remarks = _scorable(batch, settings)
    if settings.events:
        tables, on_events = as_events(tables, settings)
        remarks += on_events
    rows = tables[0] if len(tables) == 1 else joined(tables, settings)
    if settings.events:
        table = _place_events(rows, settings)
    else:
        table = shortcuts.placed_by_runs(rows, batch.actuals, settings, _place)
    repeats, reissued = _repeats(table)
    remarks += [Remark(REISSUED, reissued, "row")] if reissued else []
    table = _with_actuals(replace(table, rows=_as_scored(table, repeats), remarks=tuple(remarks)))
    return with_own_columns(table) if settings.options.carried_cols else table


def _scorable(batch: Batch, settings: Settings) -> tuple[list[Rows], list[Remark]]:
    """The tables of forecasts without the rows that a step has set aside, and remarks that count those."""
    tables, counts = [], Counter[tuple[int, bool]]()
    for rows in batch.forecasts:
        if rows.set_aside is not None and len(aside := np.flatnonzero(rows.set_aside)):
            in_sample = np.zeros(len(aside), bool) if rows.in_sample is None else rows.in_sample[aside]
            counts |= Counter(zip(rows.set_aside[aside].tolist(), in_sample.tolist(), strict=True))
            rows = rows.take(rows.set_aside == 0)
        tables.append(replace(rows, in_sample=np.ones(len(rows), bool)) if rows.number in settings.fitted else rows)
    counted = [Reason(reason).remark(count, in_sample) for (reason, in_sample), count in sorted(counts.items())]
    return tables, [*(remark for rows in batch.tables for remark in rows.remarks), *counted]


def _place(rows: Rows, actuals: Rows | None, settings: Settings, size: int) -> Aligned:
    """The rows on a timeline that is made for `size` of them."""
    tables = Batch((rows,), actuals).tables
    ticks, phases = tick_tables(tables, settings)
    (counted,) = with_steps([rows], settings)
    timeline, (slot, *given) = lay_out(tables, ticks, settings.grid, phases, size)
    step, lag = counted.step, counted.lag
    assert step is not None and lag is not None

    def origins(block: slice) -> Array:
        return timeline.back(slot[block], lag[block], Groups(rows.series[block]).look_up(timeline.start))

    origin, starts = fill(len(rows), np.int64, origins), timeline.empty_slots
    is_end, fitted_ends = marked(len(rows), timeline.size, lambda block: Groups(origin[block]).keys), None
    is_end[starts] = is_end[starts - 1] = True
    if rows.in_sample is not None and rows.in_sample.any():
        fitted_ends = np.maximum(starts, extremes(rows.series[rows.in_sample], slot[rows.in_sample], len(starts))[1])
        is_end[fitted_ends] = True
    ends = np.flatnonzero(is_end)
    issue = shortcuts.places_among(ends, origin)
    horizon = int(step.max(initial=0))
    return Aligned(
        rows, actuals, settings, timeline, slot, step, lag, issue, horizon, ends, fitted_ends, next(iter(given), None)
    )


def _place_events(rows: Rows, settings: Settings) -> Aligned:
    assert rows.event is not None and rows.step is not None
    timeline, nothing = lay_out_events(rows, settings), rows.step
    return Aligned(
        rows, None, settings, timeline, rows.event, nothing, nothing, nothing, 0, np.array([timeline.size - 1])
    )


def _repeats(table: Aligned) -> tuple[Array | None, int]:
    """A mask of the exact repeats, and how many other rows share their time and step with an earlier one."""
    rows = table.rows
    if rows.repeats is not None or not len(suspects := shortcuts.suspected_repeats(table)):
        return rows.repeats, 0
    suspected = replace(rows, step=table.step[:], lag=table.lag[:]).take(suspects)
    repeats = np.zeros(len(rows), bool)
    repeats[suspects] = repeats_among(suspected, table.slot[suspects])
    steps = number_rows(table.slot[suspects], suspected.step, suspected.in_sample)[~repeats[suspects]]
    return repeats, int(np.count_nonzero(turns(steps)))


def _as_scored(table: Aligned, repeats: Array | None) -> Rows:
    """The rows with their repeats and calendar days, and with each model's forecasts as the settings take them."""
    rows, settings, day = table.rows, table.settings, table.rows.day
    if settings.bins == "calendar" and not settings.events:
        day = days_ahead(rows, table.lag[:], settings)
    models = []
    for model, roles in zip(rows.models, settings.models, strict=True):
        point = model.point
        if roles.positive_number is not None and point is not None:
            point = np.where(np.isnan(point), np.nan, point == roles.positive_number)
        models.append(replace(model, point=point, quantiles={q: model.quantiles[q] for q in roles.quantiles}))
    in_sample = rows.in_sample if rows.in_sample is not None and rows.in_sample.any() else None
    repeats = repeats if repeats is not None and repeats.any() else None
    return replace(rows, models=tuple(models), in_sample=in_sample, repeats=repeats, day=day)


def _with_actuals(table: Aligned) -> Aligned:
    """The table with each slot's actual, and the scales that follow from them."""
    rows, settings, size = table.rows, table.settings, table.timeline.size
    values, revised = place_actuals(size, rows, table.slot, table.actuals, table.given_slots)
    table = replace(table, values=values, own_actual=rows.actual if revised is None else None, revised=revised or 0)
    if settings.task != "forecasting" or rows.scale is not None:
        return table
    if settings.scale == "window" and table.actuals is not None:
        inside = marked(len(rows), size, table.slot.__getitem__)
        values = np.where(inside, values, np.nan)
    return replace(table, scales=scales_at(table.ends, table.fitted_ends, values, table.timeline, settings))
