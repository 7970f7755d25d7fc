"""The kernel's shortcuts. Each gives what the plain way would, and spares a tidy table most of the work."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from aheadscore.blocks import (
    PROBE,
    Array,
    CountedOut,
    PerRow,
    all_rising,
    extremes,
    fill,
    find,
    keys_rise,
    marked,
    ranges,
)
from aheadscore.errors import BadRows
from aheadscore.kernel.aligned import Aligned
from aheadscore.table.numbering import number_rows, varies
from aheadscore.table.rows import Rows
from aheadscore.table.settings import Settings
from aheadscore.table.survey import run_edges, run_ends

Place = Callable[[Rows, Rows | None, Settings, int], Aligned]


def placed_by_runs(rows: Rows, actuals: Rows | None, settings: Settings, place: Place) -> Aligned:
    """What `place` gives, from each run's first and last row alone where that is enough to count out the others."""
    size = len(rows) + len(actuals or ())
    edges, given_edges = (None if own is None else run_edges(own, settings.grid) for own in (rows, actuals))
    if edges is not None or given_edges is not None:
        with suppress(BadRows):  # the error is to count every row, not only the runs' ends
            ends = place(_ends(rows, edges), actuals and _ends(actuals, given_edges), settings, size)
            if ends.timeline.points is None and _rise_by_one(edges, ends.step) and _rise_by_one(edges, ends.lag):
                slot, step, lag = (_counted_out(edges, own) for own in (ends.slot, ends.step, ends.lag))
                issue = ends.issue if edges is None else CountedOut(edges, ends.issue[::2].copy())
                given = _counted_out(given_edges, ends.given_slots)
                return replace(
                    ends, rows=rows, actuals=actuals, slot=slot, step=step, lag=lag, issue=issue, given_slots=given
                )
    return place(rows, actuals, settings, size)


def _ends(rows: Rows, edges: Array | None) -> Rows:
    return rows if edges is None else replace(rows, columns={}, extra={}, models=()).take(run_ends(edges))


def _rise_by_one(edges: Array | None, ends: PerRow) -> bool:
    return edges is None or np.array_equal(ends[1::2] - ends[::2], np.diff(edges) - 1)


def _counted_out(edges: Array | None, ends: Any) -> Any:
    return ends if edges is None else CountedOut.rising(edges, ends[::2])


def places_among(ends: Array, slots: Array) -> Array:
    """Where each of some slots stands among the rising `ends`: by a search for a few, and by a table for many."""
    if 16 * len(slots) < ends[-1]:
        return ends.searchsorted(slots).astype(np.int32)
    of_slot = np.arange(len(ends), dtype=np.int32).repeat(np.diff(ends, prepend=-1))
    return fill(len(slots), np.int32, lambda block: of_slot.take(slots[block]))


def suspected_repeats(table: Aligned) -> Array:
    """The rows that share their slot and their origin's slot with another. Usually none, which shows cheaply."""
    slot, issue, none = table.slot, table.issue, np.empty(0, np.int64)
    if isinstance(issue, CountedOut) and np.bincount(issue.values).max() == 1:
        return none
    if keys_rise(len(table), lambda block: (issue[block].astype(np.int64) << 32) + slot[block]):
        return none
    if table.rows.roles.kept and _lags_differ(table):
        return none
    least, greatest = extremes(issue[:], slot[:], len(table.ends))
    widths = np.where(least <= greatest, greatest - least + 1, 0)
    base, size = widths.cumsum() - widths - least, int(widths.sum())

    def key(block: slice) -> Array:
        return base.take(issue[block]) + slot[block]

    if size <= 32 * len(table) and np.count_nonzero(marked(len(table), size, key)) == len(table):
        return none
    if table.rows.step is None and table.rows.lag is None and _lags_differ(table):
        return none
    keys = fill(len(table), np.int64, key)
    keys = keys if size <= 4 * len(table) else number_rows(keys)
    return np.flatnonzero((np.bincount(keys) > 1)[keys])


def _lags_differ(table: Aligned) -> bool:
    """Origins before a series' first row share a slot, as in a table with no history. Their lags tell them apart."""
    lags = int(table.lag[:].max(initial=0)) + 1
    if (size := table.timeline.size * lags) > 32 * len(table):
        return False
    apart = marked(len(table), size, lambda block: table.slot[block].astype(np.int64) * lags + table.lag[block])
    return np.count_nonzero(apart) == len(table)


def rows_of_series(table: Aligned, wanted: Array, sample: int) -> Array | None:
    """The positions of some series' rows of one sample. None if that is every row."""
    series, in_sample, runs = table.rows.series, table.rows.in_sample, table.series
    if in_sample is None and len(wanted) == table.rows.series_count:
        return None
    is_wanted = np.bincount(wanted, minlength=table.rows.series_count) > 0
    if isinstance(runs, CountedOut):
        own = np.flatnonzero(is_wanted[runs.values])
        found = ranges(runs.edges[own], runs.edges[own + 1] - runs.edges[own])
    else:
        found = find(len(table), lambda block: is_wanted.take(series[block]))
    return found if in_sample is None else found[in_sample[found] == sample]


def same_from_every_origin(table: Aligned, model: int) -> bool | None:
    """Whether a time gets one forecast from every origin, as from a model that never sees its newer history.

    None if no time is forecast from two distances.
    """
    forecast, series, in_sample = table.rows.models[model].point, table.rows.series, table.rows.in_sample
    if forecast is None or table.horizon < 2 or not len(table):
        return None

    def compared(rows: Array) -> bool | None:
        rows = rows[~np.isnan(forecast[rows]) & (in_sample is None or ~in_sample[rows])]
        slots = number_rows(table.slot[rows])
        again = varies(slots, table.step[rows])
        return not varies(slots, forecast[rows])[again].any() if again.any() else None

    first = np.arange(min(PROBE, len(table)))
    if compared(first) is False:
        return False
    if np.allclose(forecast[first], table.block(first).seasonal_naive, rtol=1e-6, atol=0):  # it rightly repeats
        return False
    if all_rising(table.slot):
        return None
    if compared(find(len(table), lambda block: series[block] == series[0])) is False:
        return False
    if np.count_nonzero(marked(len(table), table.timeline.size, table.slot.__getitem__)) == len(table):
        return None
    return compared(np.arange(len(table)))
