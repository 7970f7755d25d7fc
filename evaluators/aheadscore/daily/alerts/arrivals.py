"""The rules on what has arrived: forecasts that are missing, and actuals that are overdue."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from itertools import pairwise, takewhile
from math import ceil
from statistics import median

from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.alerts.blame import most_to_blame
from aheadscore.daily.alerts.day_summary import Day
from aheadscore.errors import plural

WHOLE = 0.955  # of the usual rows; a 23-hour day is whole, and one that lacks a series in twenty is not
SETTLED = {False: 0.9, True: 0.5}  # of the usual actuals, for a provisional and a final day to be judged
OVERDUE = 0.2  # of one day's actuals
FEWEST_EVENTS = 0.5  # of an ordinary day's; holidays and storms thin them out
USUAL_DAYS = 14
GRACE = 2  # days
TRAILING_DAYS = 56
CAUGHT_UP = 0.9  # of the usual share of actuals
SATURDAY = 5


def settled(days: Sequence[Day]) -> list[Day]:
    """The days whose accuracy can be judged: the first actuals to arrive need not be typical of the rest."""
    usual = _usual_arrival(days)
    return [day for day in days if day.digest.scored and day.digest.arrived >= SETTLED[day.final] * usual]


def missing_forecasts(days: Sequence[Day], today: date, totals: Mapping[date, int], handing_over: bool) -> Fault | None:
    """`totals` counts each day's forecasts of all the model's versions.

    While `handing_over`, as just after a rollback, a version may have none if another issued them in its place.
    """
    last, usual = days[-1], _usual(days)
    gaps = [(later.day - day.day).days for day, later in pairwise(days[-TRAILING_DAYS:])]
    repeated = sorted(gaps)[-2] if len(gaps) > 1 else 0  # one long gap was an outage, and two are a routine
    if (today - last.day).days >= max(repeated, last.digest.spacing):
        rows = last.digest.forecasts
        if (handing_over and totals.get(today, 0) >= WHOLE * _expected(last, usual)) or _is_day_off(today, days):
            return None
        finding = f"forecasts are missing: there are none after {last.day}, which had {rows:,}"
        since = last.day + timedelta(min(gaps, default=1))
        return Fault(rule="missing", metric="forecasts", value=0, reference=rows, since=since, finding=finding)
    thin = _trailing(days, lambda day: _is_thin(day, usual))
    if not thin or _is_handover(last, totals):
        return None
    rows, expected = last.digest.forecasts, _expected(last, usual)
    return Fault(
        rule="missing",
        metric="forecasts",
        value=rows,
        reference=expected,
        since=thin[-1].day,
        series=most_to_blame("missingForecast", thin) or _absent(last, days[: -len(thin)]),
        finding=f"forecasts are missing: {last.day} has {rows:,} where at least {expected:,} were expected",
    )


def forecasts_back(days: Sequence[Day], fault: Fault) -> Sequence[Day]:
    """The latest days since a fault began, for as long as each has all of its forecasts."""
    usual = _usual(days)
    return _trailing(days, lambda day: day.day >= fault.since and not _is_thin(day, usual))


def actuals_back(days: Sequence[Day], fault: Fault) -> Sequence[Day]:
    """The latest run of days since a fault began that have their actuals. Newer days may still wait for theirs."""
    enough = WHOLE * _usual_arrival(_usual(days))
    waiting = _trailing(days, lambda day: day.digest.arrived < enough)
    return _trailing(
        days[: len(days) - len(waiting)], lambda day: day.day >= fault.since and day.digest.arrived >= enough
    )


def caught_up(days: Sequence[Day], fault: Fault) -> bool:
    """Whether the days that were given up on have been scored after all."""
    enough, ends = CAUGHT_UP * _usual_arrival(_usual(days)), {fault.since, fault.until or fault.since}
    named = {day.day: day.digest.arrived for day in days if min(ends) <= day.day <= max(ends)}
    return ends <= named.keys() and min(named.values()) >= enough


def overdue_actuals(days: Sequence[Day], today: date, lookback: int) -> Fault | None:
    """Actuals are overdue once they are later than any of late, or than the `lookback` unless they always are."""
    usual = _usual_arrival(_usual(days))
    whole = [day for day in _usual(days) if day.digest.arrived >= WHOLE * usual]
    delays = [(min(day.scored_on, today) - day.day).days for day in whole[-USUAL_DAYS:]]
    patience = lookback
    if delays:
        shortest, longest = (ceil(1.2 * delay) + GRACE for delay in (min(delays), max(delays)))
        patience = min(longest, lookback) if min(delays) < lookback else shortest
    due = [day for day in days if (today - day.day).days >= patience]
    watched = [day for day in due if (today - day.day).days <= max(lookback, patience)] or due[-1:]
    late = [day for day in watched if day.digest.arrived < WHOLE * usual]
    if sum(1 - day.digest.arrived / usual for day in late) < OVERDUE:
        return None
    late = [*_trailing(due[: due.index(late[0])], lambda day: day.digest.arrived < WHOLE * usual), *late]
    rows = sum(day.digest.forecasts for day in late)
    waiting = rows - sum(day.digest.scored for day in late)
    return Fault(
        rule="overdue",
        metric="missingActual",
        value=waiting,
        reference=round((1 - usual) * rows),
        since=late[0].day,
        series=most_to_blame("missingActual", late),
        finding=f"actuals are overdue: {waiting:,} of {plural(rows, 'row')} still have none after "
        f"{plural(patience, 'day')} or more, against a usual {1 - usual:.0%}",
    )


def _usual(days: Sequence[Day]) -> list[Day]:
    return [day for day in days if not day.troubled][-TRAILING_DAYS:]


def _trailing(days: Sequence[Day], holds: Callable[[Day], bool]) -> list[Day]:
    """The last days, for as long as something holds of each."""
    return list(takewhile(holds, reversed(days)))[::-1]


def _is_thin(day: Day, usual: Sequence[Day]) -> bool:
    return day.digest.forecasts < WHOLE * _expected(day, usual)


def _is_day_off(today: date, days: Sequence[Day]) -> bool:
    """Whether it is a weekend, since Friday, for events that have never been seen on that day of the week."""
    last, unseen = days[-1], all(day.day.weekday() != today.weekday() for day in days)
    return last.digest.events and unseen and (today - last.day).days <= today.weekday() - SATURDAY + 1


def _is_handover(day: Day, totals: Mapping[date, int]) -> bool:
    """Whether other versions issued just what this one lacks, as on a rollback. A second full set is no excuse."""
    total, earlier = totals[day.day], [totals[each] for each in sorted(totals) if each < day.day]
    steady = any(
        WHOLE * usual <= total <= usual / WHOLE for usual in (median(earlier[-USUAL_DAYS:] or [0]), *earlier[-1:])
    )
    return day.digest.rows <= day.digest.forecasts < total and steady


def _usual_arrival(days: Sequence[Day]) -> float:
    """The share of a day's actuals that arrives in the end."""
    shares = [day.digest.arrived for day in days if day.final and day.digest.arrived]
    return median(shares[-USUAL_DAYS:] or [1.0])


def _expected(day: Day, days: Sequence[Day]) -> int:
    """The fewest forecasts that would be ordinary on this day, given those before it and its weekday."""
    if day.growing:
        return day.digest.rows
    earlier = [each for each in days if each.day < day.day]
    counts = [each.digest.forecasts for each in earlier] or [0]
    alike = [each.digest.forecasts for each in earlier if each.day.weekday() == day.day.weekday()]
    if day.digest.events and not alike and day.day.weekday() >= SATURDAY:  # a first weekend may be of any size
        return day.digest.rows
    usual = median(counts)
    scatter = median(abs(count - usual) for count in counts)
    ordinary = min(usual, median(alike or counts)) - 6 * scatter
    ordinary *= FEWEST_EVENTS if day.digest.events else 1
    return round(max(ordinary, day.digest.rows))


def _absent(day: Day, earlier: Sequence[Day]) -> tuple[str, ...]:
    """Series that had rows before and have none now, where the digests list them all."""
    if not earlier or day.digest.series is None:
        return ()
    return tuple(name for name in earlier[-1].digest.series or () if name not in day.digest.series)[:3]
