"""A hierarchy's upper levels: forecasts and actuals are summed over each upper series' members, and then scored.

A batch holds only some of the members, so it gives partial sums. Those of all batches make the level's own `Rows`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array, extremes, join, ranges
from aheadscore.kernel.aligned import Aligned
from aheadscore.kernel.own_columns import rows_of_actuals
from aheadscore.kernel.sum_by import GroupSums, Key, Tally, sum_arrays, sum_by
from aheadscore.kernel.sum_tables import SERIES_VALUE
from aheadscore.kernel.summing import keys_of
from aheadscore.read.cells import as_numbers
from aheadscore.table import checks
from aheadscore.table.numbering import encode_series, first_rows, number_together, varies
from aheadscore.table.own_columns import column_at
from aheadscore.table.rows import NO_STEP, Batch, Model, Rows
from aheadscore.table.settings import Settings
from aheadscore.times.times import Times

Arrays = dict[str, Array]
KEYS = {
    "history": ("tick",),
    "forecasts": ("sample", "origin", "step", "gap", "day"),
    "issues": ("sample", "origin"),
    "lives": ("first", "last", "first_actual"),
}
"""A level's tables of sums, and their keys after `series`. Each has a `count` of the members that it is made of.

`gap` is how much earlier than its step says a forecast's last known actual was. A member is part of its sums from its
`first` tick to its `last`, and they need its actual from `first_actual`.
"""


@dataclass(frozen=True)
class LevelSums:
    ids: pa.Table
    """For each upper series, those of one of its members."""
    tables: dict[str, Arrays]


@dataclass(frozen=True)
class Members:
    values: pa.Table
    """The ids of a batch's series, and what each weighs in WRMSSE."""
    levels: dict[str, LevelSums]


def sum_members(table: Aligned) -> Members:
    """A batch's sums at each level. One whose series are unions of another's is summed from that, which is quicker."""
    ids, keys, upper = table.rows.ids, keys_of(table), table.settings.upper_levels
    issued = _sum_one(table, keys, "issues", _count).keys
    keys["origin"] = keys["origin"]._replace(first=int(issued["origin"].min()), last=int(issued["origin"].max()))
    own = {"issues": issued, "lives": {"series": np.arange(table.rows.series_count), **_lifetimes(table)}}
    own = {name: columns | {"count": np.ones(len(columns["series"]))} for name, columns in own.items()}

    groups, levels = {name: _group(ids, kept)[0] for name, kept in upper.items()}, dict[str, LevelSums]()
    for name in sorted(groups, key=lambda name: -groups[name].max()):
        if finer := [other for other in levels if not varies(groups[other], groups[name]).any()]:
            levels[name] = _regrouped([levels[finer[-1]]], upper[name])
        else:
            members = _regrouped([LevelSums(ids, own)], upper[name])
            levels[name] = replace(members, tables=members.tables | _sum_level(table, keys, groups[name]))
    return Members(
        pa.table(dict(zip(ids.column_names, ids.columns, strict=True)) | {SERIES_VALUE: _values(table)}), levels
    )


def _sum_one(table: Aligned, keys: dict[str, Key], name: str, add: Callable[[Tally, slice], None]) -> GroupSums:
    """The rows' sums by the keys of one of a level's tables."""
    return sum_by(len(table), table.block, {name: {key: keys[key] for key in ("series", *KEYS[name])}}, add)[name]


def _count(tally: Tally, which: slice) -> None:
    tally.start(which)
    tally.count()


def _group(ids: pa.Table, kept: Sequence[int]) -> tuple[Array, pa.Table]:
    """Each member's upper series, and the ids of those."""
    if not kept:
        return np.zeros(ids.num_rows, np.int32), pa.table({})
    (codes,), upper_ids = encode_series([[ids.column(level) for level in kept]])
    return codes, upper_ids


def _regrouped(parts: Sequence[LevelSums], kept: Sequence[int]) -> LevelSums:
    """The sums of a finer level, or of several batches, added up by the series columns that are kept."""
    ids = pa.concat_tables([part.ids for part in parts], promote_options="permissive")
    group = _group(ids, kept)[0]
    offsets, tables = np.cumsum([0, *(len(part.ids) for part in parts)]), {}
    for name, first in parts[0].tables.items():
        own = [
            part.tables[name] | {"series": group[part.tables[name]["series"] + at]}
            for part, at in zip(parts, offsets, strict=False)
        ]
        columns = {column: join([one[column] for one in own]) for column in first}
        tables[name] = sum_arrays({key: columns.pop(key) for key in ("series", *KEYS[name])}, columns)
    return LevelSums(ids.take(first_rows(group)), tables)


def _lifetimes(table: Aligned) -> Arrays:
    timeline, count = table.timeline, table.rows.series_count

    def ticks(slots: Array) -> Array:
        return timeline.points_of(slots.clip(max=timeline.size - 1)) - timeline.base

    known = timeline.first_passing(table.values, np.isfinite)
    known = np.where(known > timeline.empty_slots, known, timeline.size)
    first = first_actual = ticks(np.minimum(known, extremes(table.rows.series, table.slot[:], count)[0]))
    last = np.append(timeline.start[1:] - 1, timeline.points_of(np.array([timeline.size - 1]))) - timeline.base
    if table.settings.options.absent and table.actuals is not None and table.given_slots is not None:
        first_row = np.minimum(known, extremes(table.actuals.series, table.given_slots[:], count)[0])
        first_actual = np.where(first_row < timeline.size, ticks(first_row), last + 1)
    return {"first": first, "last": last, "first_actual": first_actual}


def _sum_level(table: Aligned, keys: dict[str, Key], group: Array) -> dict[str, Arrays]:
    timeline, baseline = table.timeline, table.settings.options.baseline_col

    def tick(slots: slice) -> Array:
        points = timeline.points_of(np.arange(slots.start, slots.stop))
        return np.maximum(points - timeline.series_of(slots).look_up(timeline.base), timeline.first_tick - 1)

    def add_actuals(tally: Tally, slots: slice) -> None:
        tally.start(slots)
        tally.add("actual", table.values[slots], [""])
        tally.count()

    by_slot = {
        "series": Key(0, int(group.max()), lambda slots: timeline.series_of(slots).look_up(group)),
        "tick": Key(
            timeline.first_tick - 1, timeline.last_tick, tick, period=lambda slots: timeline.series_of(slots).run_length
        ),
    }
    (found,) = sum_by(timeline.size, lambda slots: slots, {"": by_slot}, add_actuals).values()
    history = found.keys | {"actual": found.total("actual"), "count": found.count("actual")}

    gaps = np.where(table.step[:] > 0, table.lag[:] - table.step[:], 0)
    keys = keys | {
        "series": Key(0, int(group.max()), lambda block: block.series.look_up(group)),
        "gap": Key(int(gaps.min()), int(gaps.max()), lambda block: gaps[block.which]),
    }
    values = {str(number): model.point for number, model in enumerate(table.rows.models)}
    values |= {"naive": table.columns[baseline]} if baseline else {}

    def add_forecasts(tally: Tally, which: slice) -> None:
        tally.start(which)
        for name, own in values.items():
            tally.add(name, np.asarray(own)[which], ["forecasts"])
        tally.count()

    found = _sum_one(table, keys, "forecasts", add_forecasts)
    totals = {name: np.where(found.count(name) == found.rows, found.total(name), np.nan) for name in values}
    return {"history": history, "forecasts": found.keys | {"count": found.rows} | totals}


def _values(table: Aligned) -> Array:
    """Each series' actuals times their weight, over one horizon up to its first origin."""
    timeline, rows, actuals, column = table.timeline, table.rows, table.actuals, table.settings.options.weight_col
    some = slice(None) if rows.in_sample is None else np.flatnonzero(~rows.in_sample)
    origins = timeline.points_of(table.slot[some]) - table.lag[some]
    first_origin, last_origin = extremes(rows.series[some], origins, rows.series_count)
    first_origin = np.where(first_origin <= last_origin, first_origin, timeline.start)
    horizon = table.settings.horizon or table.horizon or int(table.lag[some].max(initial=0))
    before, until = (timeline.slots(np.maximum(first_origin - back, timeline.start)) for back in (horizon, 0))
    slots, series = ranges(before + 1, until - before), np.arange(rows.series_count).repeat(until - before)
    values = np.nan_to_num(table.values[slots])
    if actuals is not None and column is not None and column in actuals.columns:
        matched = rows_of_actuals(table, slots)
        weights = as_numbers(column_at(actuals, column, matched, series))
        checks.weights_are_given(actuals, matched[np.isnan(weights) & (values != 0) & (matched >= 0)], column)
        values = np.where(values == 0, 0, values * weights)
    return np.bincount(series, values, rows.series_count)


def level_batch(parts: Sequence[Members], name: str, settings: Settings) -> Batch:
    """An upper level as a table of forecasts and one of actuals, with ticks for times. A sum counts if it is whole."""
    kept = settings.upper_levels[name]
    sums = parts[0].levels[name] if len(parts) == 1 else _regrouped([part.levels[name] for part in parts], kept)
    history, forecasts, issues, lives = (sums.tables[table] for table in KEYS)
    ids = _group(sums.ids, kept)[1]
    whole = (history["count"] > 0) & _has_all(history, history["tick"], lives, "first_actual")
    actuals = Rows(ids, history["series"][whole], Times(history["tick"][whole], "integer"), history["actual"][whole])

    step, tick = forecasts["step"].astype(np.int32), forecasts["origin"] + forecasts["step"]
    (own, issued), _ = number_together(
        [[table[key] for key in ("series", *KEYS["issues"])] for table in (forecasts, issues)]
    )
    has_every_issuer = forecasts["count"] >= np.bincount(issued, issues["count"])[own]
    whole = has_every_issuer & _has_all(forecasts, tick, lives, "first")
    step, lag = (np.where(step > 0, values, NO_STEP).astype(np.int32) for values in (step, step + forecasts["gap"]))
    rows = Rows(
        ids,
        forecasts["series"],
        Times(tick, "integer"),
        step=step,
        lag=lag,
        day=forecasts["day"],
        in_sample=forecasts["sample"] > 0,
        models=tuple(Model(np.where(whole, forecasts[str(number)], np.nan)) for number in range(len(settings.models))),
        naive=forecasts.get("naive"),
        repeats=np.zeros(len(tick), bool),
        counted=True,
    )
    return Batch((rows,), actuals)


def _has_all(sums: Arrays, tick: Array, lives: Arrays, first: str) -> Array:
    """Whether each sum counts every member that exists at its time. A product that starts later does not yet."""
    series, count = sums["series"], sums["count"]
    found = count == np.bincount(lives["series"], lives["count"])[series]
    doubtful = np.flatnonzero(~found)
    # Ticks become ranks among the members' ends, so that upper series and tick fit in one number.
    ends = np.concatenate([lives[first], lives["last"] + 1])
    edges = np.unique(ends)
    changes, asked = (
        own * np.int64(len(edges) + 1) + edges.searchsorted(ticks, "right")
        for own, ticks in ((np.tile(lives["series"], 2), ends), (series[doubtful], tick[doubtful]))
    )
    order = changes.argsort()
    alive = np.append(0, np.concatenate([lives["count"], -lives["count"]])[order].cumsum())
    found[doubtful] = count[doubtful] == alive[changes[order].searchsorted(asked, "right")]
    return found


def with_values(series: pd.DataFrame, values: pd.DataFrame, kept: Sequence[int]) -> pd.DataFrame:
    """A level's sums by series, with what each is worth: the sum of its members' `values`."""
    if not kept:
        return series.assign(**{SERIES_VALUE: values[SERIES_VALUE].sum()})
    names = {f"id{level}": f"id{place}" for place, level in enumerate(kept)}
    worth = values.groupby(list(names), as_index=False)[SERIES_VALUE].sum().rename(columns=names)
    return series.merge(worth, how="left", on=list(names.values()))
