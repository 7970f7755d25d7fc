"""Local times on the days when the clocks change: an hour that is skipped, and one that is repeated."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aheadscore.blocks import Array, extremes, find
from aheadscore.table.numbering import count_of, disagreeing, number_rows, number_together, turns
from aheadscore.table.remarks import Reason
from aheadscore.table.rows import NO_STEP, Batch, Rows
from aheadscore.table.settings import Settings
from aheadscore.times.times import DAY, HOUR, Times


def with_clock_changes(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """Each row of a repeated hour with its moment. Forecasts that have none are set aside, and such actuals dropped."""
    zone = str(settings.zone)
    times, origins = _unclear(rows.time, zone), _unclear(rows.origin, zone)
    if not (len(times) or len(origins)):
        return rows
    if not rows.models:
        rows = rows.take(~_restated(rows, times))
        times = _unclear(rows.time, zone)
    issue = _issues(rows, times, settings)
    second, lost = _moments(rows, times, issue, zone)
    rows = replace(rows, time=replace(rows.time, second=second))
    if not rows.models:
        return rows.take(~lost)
    lost |= _of_unclear_origin(rows, origins, issue, zone)
    lost[_contradicted(rows, times[~lost[times]], second)] = True
    return replace(rows, set_aside=np.where(lost, np.int8(Reason.CLOCK_CHANGE), 0))


def without_unmatched_hours(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """Forecasts are set aside in a repeated hour for which one table has two rows, and the other only one."""
    zone, actuals = str(settings.zone), batch.actuals
    if not rows.models or actuals is None or not any(own.time.second is not None for own in (rows, actuals)):
        return rows
    (own, own_counts), (given, given_counts) = (_repeated_hours(table, zone, settings) for table in (rows, actuals))
    keys = [(table.series[some], table.time[some].wall(zone)) for table, some in ((rows, own), (actuals, given))]
    (asked, held), count = number_together(keys)
    theirs = np.zeros(count, int)
    theirs[held] = given_counts
    set_aside = np.zeros(len(rows), np.int8) if rows.set_aside is None else rows.set_aside.copy()
    set_aside[own[own_counts * theirs[asked] == 2]] = Reason.CLOCK_CHANGE
    return replace(rows, set_aside=set_aside)


def _repeated_hours(table: Rows, zone: str, settings: Settings) -> tuple[Array, Array]:
    """The rows in a repeated hour. Each has 2 if its issue has both moments, 1 if that skips one, and else 0."""
    walls = Times(table.time.wall(zone), "naive")
    rows, issue = _unclear(walls, zone), _issues(table, np.empty(0, int), settings)
    hour = number_rows(issue[rows], walls.values[rows])
    goes_on = extremes(issue, walls.values, count_of(issue))[1][issue[rows]] >= walls.values[rows] + HOUR
    return rows, np.where(disagreeing(hour, table.time[rows].instants(zone)), 2, goes_on & (table.time.kind == "naive"))


def with_hour_endings(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """The period that ends as the clocks change, at the time that they show next.

    Markets name it by the clock that ran during it: New York's hours end at 1, 2 and 4 in spring, and at 1, 2, 2 and 3
    in autumn, where a clock shows 1, 3, 4 and 1, 1, 2, 3.
    """
    zone, times, just_before = str(settings.zone), rows.time, replace(rows.time, values=rows.time.values - 1)
    unclear, unclear_before = _unclear(times, zone), _unclear(just_before, zone)
    skipped = np.setdiff1d(unclear[_skipped(times[unclear], zone)], unclear_before)
    repeated = np.setdiff1d(unclear_before[~_skipped(just_before[unclear_before], zone)], unclear)
    if not (len(skipped) or len(repeated)):
        return rows
    issue, shown = _issues(rows, repeated, settings), Times(just_before.instants(zone) + 1, "zoned").wall(zone)
    (own, wanted), count = number_together([(issue, times.values), (issue[skipped], shown[skipped])])
    sharing = np.bincount(own, minlength=count)
    first_of_two = repeated[(sharing[own[repeated]] == 2) & (turns(own[repeated]) == 0)]
    moved, values = np.concatenate([skipped[sharing[wanted] == 0], first_of_two]), times.values.copy()
    values[moved] = shown[moved]
    return replace(rows, time=replace(times, values=values))


def _unclear(times: Times | None, zone: str) -> Array:
    if times is None or times.kind != "naive":
        return np.empty(0, np.int64)
    return find(len(times), lambda block: times[block].unclear(zone))


def _skipped(times: Times, zone: str) -> Array:
    return times.zoned(zone).wall(zone) != times.values


def _near(times: Times, unclear: Array) -> Array:
    """The rows within a day of a clock change. Their order is what tells, however much else was read."""
    days = np.unique(times.values[unclear] // DAY)
    return np.flatnonzero(np.isin(times.values // DAY, np.concatenate([days - 1, days, days + 1])))


def _issues(table: Rows, unclear: Array, settings: Settings) -> Array:
    """A number for the rows that follow each other in time: those of one forecast, or of one step."""
    issue = number_rows(table.series, table.extra.get(settings.version_col or ""), table.fold, table.vintage)
    if table.origin is not None or table.step is None:
        return number_rows(issue, None if table.origin is None else table.origin.values)
    by_step = number_rows(issue, table.step)
    if turns(number_rows(by_step[unclear], table.time.values[unclear])).any():
        return by_step
    step = table.step.astype(np.int64)
    starts_again = np.diff(step, prepend=step[:1]) < 0
    return number_rows(issue, np.where(step == NO_STEP, -1, starts_again.cumsum()))


def _moments(table: Rows, unclear: Array, issue: Array, zone: str) -> tuple[Array, Array]:
    """Which rows take the second moment of a repeated time, and which can be given none."""
    second, lost = np.zeros(len(table), bool), np.zeros(len(table), bool)
    lost[unclear] = _skipped(table.time[unclear], zone)
    repeated = unclear[~lost[unclear]]
    same_time = number_rows(issue[repeated], table.time.values[repeated])
    second[repeated] = turns(same_time) > 0

    near = _near(table.time, repeated)
    near = near[np.argsort(issue[near], kind="stable")]
    instants = replace(table.time, second=second)[near].instants(zone)
    goes_back = (np.diff(instants) < 0) & (np.diff(issue[near]) == 0)
    sharing = np.bincount(same_time)[same_time]
    lost[repeated] = (sharing > 2) | ((sharing == 2) & np.isin(issue[repeated], issue[near][1:][goes_back]))
    return second & ~lost, lost


def _of_unclear_origin(table: Rows, unclear: Array, issue: Array, zone: str) -> Array:
    """One forecast from the repeated hour is from its first moment. Two look like one, and cannot be told apart."""
    lost = np.zeros(len(table), bool)
    if table.origin is not None and len(unclear):
        origins, times, issues = table.origin[unclear], table.time.wall(zone)[unclear], issue[unclear]
        is_one_of_two = (turns(number_rows(issues, times)) > 0) | (times <= origins.values)
        lost[unclear] = np.isin(issues, issues[is_one_of_two]) & ~_skipped(origins, zone)
    return lost


def _contradicted(table: Rows, rows: Array, second: Array) -> Array:
    """Rows that were given one moment, although their actuals show that they are of both."""
    if table.actual is None:
        return rows[:0]
    rows = rows[~np.isnan(table.actual[rows])]
    vintage = None if table.vintage is None else table.vintage[rows]
    moment = number_rows(table.series[rows], table.time.values[rows], second[rows], vintage)
    return rows[disagreeing(moment, table.actual[rows])]


def _restated(actuals: Rows, unclear: Array) -> Array:
    """Rows that say again what an earlier one said. Two equal values in the repeated hour are its two moments."""
    near = _near(actuals.time, unclear)
    rows = actuals.take(near)
    same_time = number_rows(rows.series, rows.time.values, rows.vintage)
    is_pair = np.isin(near, unclear) & (np.bincount(same_time)[same_time] == 2)
    restated = np.zeros(len(actuals), bool)
    restated[near] = (turns(number_rows(same_time, rows.actual)) > 0) & ~is_pair
    return restated
