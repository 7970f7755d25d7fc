"""Periods: the stretches of time that samples stand for, and the ends of them that tables use as stamps."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import Doubt, InputError
from aheadscore.times.grid import MONTH, Grid, parse_freq
from aheadscore.times.times import DAY, NULL, SECOND, Times

WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
"""By the days since 1970."""
MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
FIRST_DAY, LAST_DAY, LATE_DAY = 1, 31, 26
LAST_MINUTE = DAY - 60 * SECOND


@dataclass(frozen=True)
class Periods:
    """Periods go by numbers that follow each other."""

    starts: Grid
    stamps: Grid
    offset: int = 0
    """How far a period's stamp lies after its start."""

    @classmethod
    def stamped(cls, stamps: Grid, stamp: str | None, of_dates: bool) -> Periods:
        """Those of a table. A stamp at midnight names a whole day, and so does any if the finer values are `of_dates`.

        Stamps that are less than a day apart have been moved to their starts by then.
        """
        if stamps.unit in ("elapsed", "integer"):
            return cls(stamps, stamps)
        if stamps.unit == "month":
            at_end = stamp == "end" or stamps.phase % MONTH // DAY >= LATE_DAY
            offset = stamps.phase % MONTH - DAY + (stamps.width - MONTH if at_end else 0)
        elif stamp is None and stamps.count % 7 == 0:
            day = WEEKDAYS[stamps.phase // DAY % 7]
            finding = f"The weeks are stamped on {day}s, which may be their first day or their last."
            ends = ("start", "end") if day == "Monday" else ("end", "start")
            raise Doubt(finding, "Say which with stamp=...", [{"stamp": end} for end in ends])
        elif (clock := stamps.phase % DAY) == 0 or clock >= LAST_MINUTE or of_dates:
            offset = clock + (stamps.width - DAY if stamp == "end" else 0)
        else:
            offset = stamps.width if stamp == "end" else 0
        starts = replace(stamps, month_day=LAST_DAY, phase=(stamps.phase - offset) % stamps.width)
        return cls(starts, stamps, offset)

    @classmethod
    def of_calendar(cls, freq: int | str, stamp: str | None, first: Times, zone: str | None) -> Periods:
        """Where no table shows them: calendar months, weeks from Monday, and others from the `first` time's day."""
        unit, count = parse_freq(freq)
        if (unit == "integer") != (first.kind == "integer"):
            raise InputError(f"freq={freq!r} does not fit these times. Use an integer for integers, and 'D' for dates.")
        grid, name = Grid(unit, count, zone), str(freq).upper()
        day = int(first.wall(zone).min()) // DAY
        if unit == "integer":
            start = int(first.values.min()) - (stamp == "end")
        elif unit == "month":
            kind, _, anchor = name.partition("-")
            start = (MONTHS.index(anchor) + (not kind.endswith("S")) if anchor in MONTHS else 0) * MONTH + DAY
        elif unit == "day" and count % 7 == 0:
            start = (day - (day - _first_weekday(name, stamp)) % 7) * DAY
        else:
            start = 0 if unit == "business" else int(grid.positions(Times(np.array([day * DAY]), "naive"))[0])
        grid = replace(grid, phase=start % grid.width)
        return cls(grid, grid)

    def of(self, times: Times) -> Array:
        """The period that each time falls in."""
        return (self.starts.positions(times) - self.starts.phase) // self.starts.width

    def stamp(self, periods: Array) -> Times:
        return self.stamps.moments(periods * self.starts.width + self.starts.phase + self.offset)

    def samples_in(self, periods: Array, fine: Grid, phases: Array) -> Array:
        """How many samples of a finer grid each period holds. A day may have 23 hours, and a month 28 days."""
        start, end = (
            self.starts.moments(number * self.starts.width + self.starts.phase) for number in (periods, periods + 1)
        )
        if self.starts.unit == "business":
            end = replace(start, values=start.values + DAY)
        if fine.unit == "elapsed" and self.starts.zone:
            start, end = (edge.zoned(self.starts.zone) for edge in (start, end))
        return (phases - fine.positions(start)) // fine.width - (phases - fine.positions(end)) // fine.width

    @property
    def in_words(self) -> str:
        starts = self.starts
        if starts.unit == "day" and starts.count == 7:
            first = starts.phase // DAY
            return f"weeks from {WEEKDAYS[first % 7]} to {WEEKDAYS[(first + 6) % 7]}"
        if starts.unit == "month" and starts.count > 1:
            return f"periods of {starts.count} months from {MONTHS[starts.phase // MONTH % 12].title()}"
        return f"periods of freq={self.stamps.freq!r}"


def _first_weekday(freq: str, stamp: str | None) -> int:
    """W, W-MON and W-SUN all mean Monday to Sunday, unless `stamp` says which end the named day is."""
    names = [day[:3].upper() for day in WEEKDAYS]
    anchor = freq.partition("-")[2]
    if anchor not in names or (stamp is None and anchor in ("MON", "SUN")):
        return names.index("MON")
    if stamp is None:
        raise InputError(f"Say whether the weeks of freq={freq!r} start or end on that day: stamp='start' or 'end'.")
    return names.index(anchor) + (stamp == "end")


def month_stamp(times: Times, grid: Grid) -> int | None:
    """Where in their months all times lie, if that is the first or the last day. Another zone's midnight is not."""
    places = np.unique(grid.positions(times) % MONTH)
    day, clock = divmod(int(places[0]), DAY)
    whole_day = clock == 0 or (clock >= LAST_MINUTE and day == LAST_DAY)
    return int(places[0]) if len(places) == 1 and day in (FIRST_DAY, LAST_DAY) and whole_day else None


def restamped(times: Times, own: Grid, wanted: Grid) -> Times:
    """Months, quarters or years, stamped as the `wanted` grid does. Times that are no stamps of their `own` stay."""
    positions = own.positions(times)
    place, wanted_place = own.phase % MONTH, wanted.phase % MONTH
    to_the_end = np.sign(wanted_place // DAY - place // DAY)
    is_stamp = (positions != NULL) & (positions % MONTH == place)
    moved = positions - place + to_the_end * (wanted.width - MONTH) + wanted_place
    found = wanted.moments(np.where(is_stamp, moved, wanted.phase))
    return replace(found, values=np.where(is_stamp, found.values, times.wall(own.zone)))
