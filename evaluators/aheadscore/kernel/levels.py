"""A hierarchy's upper levels: forecasts and actuals are summed over each upper series' members, and then scored.

A batch holds only some of the members, so it gives partial sums. Those of all batches make the level's own table.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array, extremes, lazy, ranges
from aheadscore.kernel.align import align
from aheadscore.kernel.aligned import AlignedRows, AlignedTable, Outcomes
from aheadscore.kernel.keys import Keys, rows_of_a_series
from aheadscore.kernel.own_columns import ActualsLookUp, numbers
from aheadscore.kernel.sum_by import Addend, Grouping, Key, sum_arrays, sum_by
from aheadscore.options import Options
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import NO_STEP, Forecasts, Observations, SeriesBatch
from aheadscore.prepare.columns import Columns
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.series import encode_series
from aheadscore.prepare.settings import Settings, TableSettings
from aheadscore.prepare.times import NULL, Times

Arrays = dict[str, Array]
FORECAST_KEYS = ("sample", "origin", "step", "gap", "day")
"""`gap` is how much earlier than its step says a forecast's last known actual was."""
BASELINE = "baseline"


@dataclass(frozen=True)
class LevelSums:
    """One level's sums over some members. An upper series goes by the number of one of its members, in `member`."""

    actuals: Arrays
    """By member and tick: `total`, and the `count` of members that have an actual."""
    forecasts: Arrays
    """By member and FORECAST_KEYS: the `count` of members that every model forecast, and each model's total."""

    def regrouped(self, member: Array) -> LevelSums:
        """Added up again, with each member standing for another."""

        def again(columns: Arrays, keys: Sequence[str]) -> Arrays:
            keyed = {"member": member[columns["member"]]} | {name: columns[name] for name in keys}
            return sum_arrays(keyed, {name: values for name, values in columns.items() if name not in keyed})

        return LevelSums(again(self.actuals, ["tick"]), again(self.forecasts, FORECAST_KEYS))


@dataclass(frozen=True)
class Members:
    """The table's own series, and their sums at each upper level."""

    ids: pa.Table
    first: Array
    last: Array
    """The ticks from which and up to which a series is part of its sums."""
    first_actual: Array
    """The tick from which a sum needs the series' actual. If absent rows are zeros, that of its first row."""
    value: Array
    issues: Arrays
    """The distinct member, sample and origin of the forecasts."""
    levels: dict[str, LevelSums]

    @classmethod
    def merge(cls, several: Sequence[Members]) -> Members:
        """The sums of batches with no series in common, side by side. `level_table` adds them up."""
        if len(several) == 1:
            return several[0]
        offsets = np.cumsum([0, *(len(members.first) for members in several[:-1])])

        def stacked(tables: Sequence[Arrays]) -> Arrays:
            shifted = [table | {"member": table["member"] + at} for table, at in zip(tables, offsets, strict=True)]
            return {name: np.concatenate([table[name] for table in shifted]) for name in shifted[0]}

        def level(name: str) -> LevelSums:
            parts = [members.levels[name] for members in several]
            return LevelSums(stacked([one.actuals for one in parts]), stacked([one.forecasts for one in parts]))

        names = ("first", "last", "first_actual", "value")
        first, last, first_actual, value = (np.concatenate([getattr(one, name) for one in several]) for name in names)
        ids = pa.concat_tables([members.ids for members in several], promote_options="permissive")
        issues = stacked([members.issues for members in several])
        return cls(ids, first, last, first_actual, value, issues, {name: level(name) for name in several[0].levels})


def sum_members(table: AlignedTable) -> Members:
    """A level whose series are unions of another level's is summed from that one, which has far fewer rows."""
    keys, batch, rows = Keys(replace(table, by={})), table.batch, _WithoutActuals(table)
    groups = {name: _group(batch.ids, kept)[0] for name, kept in table.settings.upper_levels.items()}
    levels: dict[str, LevelSums] = {}
    for name in sorted(groups, key=lambda name: -groups[name].max()):
        group = groups[name]
        finer = [other for other in levels if (group == group[_representatives(groups[other])][groups[other]]).all()]
        levels[name] = _renumbered(
            levels[finer[-1]].regrouped(group) if finer else _sum_level(rows, keys, group), group
        )

    issued = sum_by(rows, {"": Grouping([keys.series, keys.sample, rows.origin])}, lambda rows: ())[""].keys
    issues = {"member": issued.pop("series")} | issued
    return Members(batch.ids, *_lifetimes(table), _values(table), issues, {name: levels[name] for name in groups})


def _lifetimes(table: AlignedTable) -> tuple[Array, Array, Array]:
    """Each series' first and last tick, and the first at which it must have an actual."""
    timeline = table.history.timeline

    def ticks(slots: Array) -> Array:
        return timeline.points_of(slots.clip(max=timeline.size - 1)) - timeline.base

    known = timeline.first_passing(table.history.actuals, np.isfinite)
    has_actuals = known > timeline.slots(timeline.start)
    first_forecast = extremes(table.series, table.places.slot[:], table.batch.series_count)[0]
    first = ticks(np.where(has_actuals, np.minimum(known, first_forecast), first_forecast))
    last = np.append(timeline.start[1:] - 1, timeline.points_of(np.array([timeline.size - 1]))) - timeline.base
    given, slots = table.batch.actuals, table.history.given_slots
    if not table.settings.options.absent or given is None or slots is None:
        return first, last, first
    first_row = extremes(given.series, slots[:], table.batch.series_count)[0]  # which may have an empty cell
    first_row = np.where(has_actuals, np.minimum(known, first_row), first_row)
    return first, last, np.where(first_row < timeline.size, ticks(first_row), last + 1)


def _group(ids: pa.Table, kept: Sequence[int]) -> tuple[Array, pa.Table]:
    """Each member's upper series, and the ids of those."""
    if not kept:
        return np.zeros(ids.num_rows, np.int32), pa.table({})
    (codes,), upper_ids = encode_series([[ids.column(level) for level in kept]], [""] * len(kept))
    return codes, upper_ids


def _representatives(group: Array) -> Array:
    """One member of each upper series."""
    found = np.empty(group.max() + 1, np.int32)
    found[group] = np.arange(len(group))
    return found


def _renumbered(sums: LevelSums, group: Array) -> LevelSums:
    member = _representatives(group)
    return LevelSums(*(table | {"member": member[table["member"]]} for table in (sums.actuals, sums.forecasts)))


def _sum_level(rows: _WithoutActuals, keys: Keys, group: Array) -> LevelSums:
    table, history = rows.table, rows.table.history
    upper = Key("member", 0, int(group.max()), lambda block: block.series.look_up(group))
    tick = keys.tick._replace(first=keys.tick.first - 1)  # each series' empty slot
    grouping = {"": Grouping([upper, tick], rows_of_a_series)}
    found = sum_by(_Slots(history), grouping, lambda slots: [Addend("actual", slots.actual, [""])])[""]
    actuals = found.keys | {"total": found.total("actual"), "count": found.count("actual")}

    def gap(block: AlignedRows) -> Array:
        return np.where(block.step > 0, table.places.lag[block.which] - block.step, 0)

    gaps = gap(table.rows(slice(None)))
    gap_key = Key("gap", int(gaps.min(initial=0)), int(gaps.max(initial=0)), gap)
    baseline = table.settings.options.baseline_col

    def terms(block: AlignedRows) -> Iterator[Addend]:
        yield from (Addend(str(model), block.of(model).forecast, [""]) for model in range(len(table.models)))
        if baseline is not None:
            yield Addend(BASELINE, block[baseline], [""])

    grouping = {"": Grouping([upper, keys.sample, rows.origin, keys.step, gap_key, keys.day], rows_of_a_series)}
    found = sum_by(rows, grouping, terms)[""]
    forecasts = found.keys | {"count": found.rows} | {str(m): found.total(str(m)) for m in range(len(table.models))}
    if baseline is not None:
        forecasts |= {BASELINE: found.total(BASELINE), f"{BASELINE}:count": found.count(BASELINE)}
    return LevelSums(actuals, forecasts)


class _WithoutActuals:
    """The aligned rows, unweighted and whether or not they have an actual."""

    def __init__(self, table: AlignedTable) -> None:
        self.table = table

    def __len__(self) -> int:
        return len(self.table)

    def rows(self, which: Any) -> AlignedRows:
        rows = self.table.rows(which)
        vars(rows).update(weight=None, actual=np.zeros(1))
        return rows

    @lazy
    def origin(self) -> Key:
        """With the range that the origins really have, which is far less than the history's."""
        key = Keys(replace(self.table, by={})).origin
        found = sum_by(self, {"": Grouping([key])}, lambda rows: ())[""].keys["origin"]
        return key._replace(first=int(found.min()), last=int(found.max()))


class _Slots:
    """The slots of the timeline as a table, or as a block of its rows."""

    weight = None

    def __init__(self, history: Outcomes, which: slice | None = None) -> None:
        self._history, self._which = history, which or slice(0, history.timeline.size)
        self.series, self.actual = history.timeline.series_of(self._which), history.actuals[self._which]

    def __len__(self) -> int:
        return len(self.actual)

    def rows(self, which: slice) -> _Slots:
        return _Slots(self._history, which)

    def left_out(self) -> Arrays:
        return {}

    @property
    def tick(self) -> Array:
        timeline = self._history.timeline
        points = timeline.points_of(np.arange(self._which.start, self._which.stop))
        return np.maximum(points - self.series.look_up(timeline.base), timeline.first_tick - 1)


def _values(table: AlignedTable) -> Array:
    """Each series' actuals times their weight, over one horizon up to its first origin."""
    history, batch, column = table.history, table.batch, table.settings.options.weight_col
    timeline, rows = history.timeline, slice(None) if table.in_sample is None else np.flatnonzero(~table.in_sample)
    origins = timeline.points_of(table.places.slot[rows]) - table.places.lag[rows]
    first_origin, last_origin = extremes(table.series[rows], origins, batch.series_count)
    first_origin = np.where(first_origin <= last_origin, first_origin, timeline.start)
    horizon = table.settings.horizon or table.places.horizon or int(table.places.lag[rows].max(initial=0))
    before, until = (timeline.slots(np.maximum(first_origin - back, timeline.start)) for back in (horizon, 0))
    slots, series = ranges(before + 1, until - before), np.arange(batch.series_count).repeat(until - before)
    values = np.nan_to_num(history.actuals[slots])
    if batch.actuals is not None and history.given_slots is not None and column in batch.actuals.columns:
        look_up = ActualsLookUp(batch, history.given_slots, timeline.size)
        weights = look_up.at(slots, series, numbers(batch, batch.actuals, column, is_weight=True), column)
        lacking = look_up.rows_at(slots[np.isnan(weights) & (values != 0)])
        row_checks.weights_are_given(batch, batch.actuals, lacking[lacking >= 0], column)
        values = np.where(values == 0, 0, values * weights)
    return np.bincount(series, values, batch.series_count)


def level_table(members: Members, name: str, settings: Settings, merged: bool) -> tuple[AlignedTable, Array]:
    """An upper level as an aligned table with ticks for times, and the value of each of its series."""
    group, ids = _group(members.ids, settings.upper_levels[name])
    sums = members.levels[name]
    if merged:
        sums = sums.regrouped(group)
        actuals, forecasts = sums.actuals, sums.forecasts
    else:
        actuals, forecasts = (table | {"member": group[table["member"]]} for table in (sums.actuals, sums.forecasts))

    selling = replace(members, first=members.first_actual)
    whole = (actuals["count"] > 0) & _has_all(actuals["count"], actuals["member"], actuals["tick"], selling, group)
    history = Observations(actuals["member"][whole], Times(actuals["tick"][whole], "integer"), actuals["total"][whole])

    series, step, count = forecasts["member"], forecasts["step"], forecasts["count"]
    tick = forecasts["origin"] + step
    complete = _has_all(count, series, tick, members, group) & (count >= _issuing(forecasts, members, group))
    rows = Forecasts(
        series,
        Times(tick, "integer"),
        None,
        origin=Times(np.where(step > 0, forecasts["origin"] - forecasts["gap"], NULL), "integer"),
        step=np.where(step > 0, step, NO_STEP).astype(np.int32),
        in_sample=forecasts["sample"] > 0,
    )
    options = Options(step_col="step")
    if BASELINE in forecasts:
        baseline = np.where(forecasts[f"{BASELINE}:count"] == count, forecasts[BASELINE], np.nan)
        rows = replace(rows, columns={BASELINE: pa.chunked_array([baseline])})
        options = Options(step_col="step", baseline_col=BASELINE)
    totals = (forecasts[str(model)] for model in range(len(settings.tables)))
    models = tuple(replace(rows, forecast=np.where(complete & (count > 0), total, np.nan)) for total in totals)

    plain = TableSettings(
        Columns(time="time", origin="origin", step="step", forecast="forecast"), None, False, None, None
    )
    in_ticks = Settings(
        options,
        (plain,) * len(models),
        None,
        Grid("integer"),
        None,
        shared_phase=False,
        season=settings.season,
        scale=settings.scale,
        bins=None,
        metrics=(),
        threshold=settings.threshold,
    )
    table = replace(align(SeriesBatch(ids, models, history), in_ticks), day=forecasts["day"])
    return table, np.bincount(group, members.value)


def _has_all(count: Array, series: Array, tick: Array, members: Members, group: Array) -> Array:
    """Whether a sum counts every member that exists at its time. A product that starts later does not yet."""
    found = count == np.bincount(group)[series]
    doubtful = np.flatnonzero(~found)
    if len(doubtful):
        # Ticks become ranks among the members' ends, so that upper series and tick fit in one number.
        edges = np.unique(np.concatenate([members.first, members.last + 1]))

        def placed(upper: Array, ticks: Array) -> Array:
            return upper.astype(np.int64) * (len(edges) + 1) + edges.searchsorted(ticks, "right")

        asked = placed(series[doubtful], tick[doubtful])
        started, ended = (np.sort(placed(group, ticks)) for ticks in (members.first, members.last + 1))
        found[doubtful] = count[doubtful] == started.searchsorted(asked, "right") - ended.searchsorted(asked, "right")
    return found


def _issuing(forecasts: Arrays, members: Members, group: Array) -> Array:
    """For each sum of forecasts, how many members have any row from its origin."""
    keys = ("member", "sample", "origin")
    issues = members.issues | {"member": group[members.issues["member"]]}
    found = sum_arrays({key: issues[key] for key in keys}, {"count": np.ones(len(issues["member"]))})
    # Both are in the order of the keys, and have the same ones.
    changes = np.logical_or.reduce([np.diff(forecasts[key], prepend=forecasts[key][:1]) != 0 for key in keys])
    return found["count"][changes.cumsum()]
