"""The grid of sample times. Every calendar maps to a line of integers on which samples lie `width` apart."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import InputError
from aheadscore.times.times import DAY, HOUR, NULL, SECOND, Times

Unit = Literal["integer", "elapsed", "day", "business", "month", "unknown"]

MONTH = 32 * DAY  # every month has the same length on the line
FIRST_WEEKDAY, LAST_WEEKDAY = 0, -1  # values of `month_day`
ELAPSED = {"h": HOUR, "min": 60 * SECOND, "s": SECOND, "ms": 1_000, "us": 1}
SPELLINGS: tuple[tuple[str, Unit, int], ...] = (
    ("ms|L", "elapsed", 1_000),
    ("us", "elapsed", 1),
    ("(?i:s|sec|seconds?)", "elapsed", SECOND),
    ("(?i:t|min|mins|minutes?)", "elapsed", 60 * SECOND),
    ("(?i:h|hours?|hourly)", "elapsed", HOUR),
    ("(?i:d|days?|daily)", "day", 1),
    ("(?i:b)", "business", 1),
    ("(?i:w(-[a-z]{3})?|weeks?|weekly)", "day", 7),
    ("B?M[SE]?|(?i:mo|months?|monthly)", "month", 1),
    ("(?i:b?q[se]?(-[a-z]{3})?|quarters?|quarterly)", "month", 3),
    ("(?i:b?[ya][se]?(-[a-z]{3})?|years?|yearly)", "month", 12),
)
# The default bin width and season.
DEFAULTS = {
    ("day", 1): (7, 7),
    ("business", 1): (5, 5),
    ("day", 7): (4, 1),
    ("month", 1): (3, 12),
    ("month", 3): (4, 4),
}


def parse_freq(freq: int | str) -> tuple[Unit, int]:
    """A frequency as a unit and how many of them make a sample."""
    match = re.fullmatch(r"(0*[1-9]\d{0,14})?\s*([A-Za-z-]*)", str(freq).strip())
    if match and match[1] and not match[2]:
        return "integer", int(match[1])
    for spelling, unit, size in SPELLINGS:
        if match and re.fullmatch(spelling, match[2]):
            count = int(match[1] or 1) * size
            return ("day", count // DAY) if unit == "elapsed" and count % DAY == 0 else (unit, count)
    raise InputError(
        f"freq={freq!r} is not a frequency. Use one such as '30min', 'h', 'D', 'B', 'W', 'MS', 'QE' or 'Y'."
    )


@dataclass(frozen=True)
class Grid:
    unit: Unit
    count: int = 1
    """Units in a sample; microseconds for elapsed time."""
    zone: str | None = None
    month_day: int = 31
    """The day that a shorter month's last day stands in for."""
    phase: int = 0
    """Where on the line samples fall, modulo the width. A series may have a phase of its own."""

    @property
    def width(self) -> int:
        return self.count * {"day": DAY, "business": DAY, "month": MONTH}.get(self.unit, 1)

    @property
    def length(self) -> int:
        """About how long a sample is, to tell the coarser of two grids. A year is twelve months exactly."""
        return self.count * {"day": DAY, "business": DAY, "month": 30 * DAY, "unknown": 0}.get(self.unit, 1)

    @property
    def freq(self) -> int | str | None:
        """The frequency as pandas spells it, which the `freq` option takes."""
        count, name = self.count, "B"
        match self.unit:
            case "unknown":
                return None
            case "integer":
                return count
            case "elapsed":
                name = next(name for name, size in ELAPSED.items() if count % size == 0)
                count //= ELAPSED[name]
            case "day":
                count, name = (count, "D") if count % 7 else (count // 7, "W")
            case "month":
                size, name = next((size, name) for size, name in ((12, "Y"), (3, "Q"), (1, "M")) if count % size == 0)
                count, name = count // size, name + {1: "S", 31: "E"}.get(self.phase % MONTH // DAY, "")
        return name if count == 1 else f"{count}{name}"

    @property
    def defaults(self) -> tuple[int | None, int]:
        """The bin width, or None for one bin, and the season."""
        if self.unit == "elapsed" and DAY % self.count == 0:
            return DAY // self.count, DAY // self.count
        return DEFAULTS.get((self.unit, self.count), (None, 1))

    def positions(self, times: Times) -> Array:
        """Where times lie on the line."""
        if self.unit in ("integer", "elapsed", "unknown"):
            return times.instants(self.zone)
        wall = times.wall(self.zone)
        if wall is not times.values:  # a day whose midnight the clocks skip starts at 01:00
            late = np.flatnonzero(wall - wall // DAY * DAY == HOUR)
            before = Times(times.values[late] - 1, "zoned").wall(self.zone)
            wall[late[before == wall[late] - HOUR - 1]] -= HOUR
        return wall if self.unit == "day" or not len(wall) else self._calendar_positions(wall)

    def earlier(self, times: Times, samples: Array | int) -> Times:
        """The times some samples before. What has no time keeps none."""
        positions = self.positions(times)
        known = positions != NULL
        return self.moments(np.where(known, positions - samples * np.int64(self.width), self.phase)).only(known)

    def samples_between(self, origins: Times, times: Times) -> Array:
        """How many samples lie after each origin, up to its time. An origin need not be on the grid."""
        return -((self.positions(origins) - self.positions(times)) // self.width)

    def _calendar_positions(self, wall: Array) -> Array:
        known = wall != NULL
        if not known.all():
            positions = wall.copy()
            positions[known] = self._calendar_positions(wall[known]) if known.any() else NULL
            return positions
        days = wall // DAY
        clock, first, last = wall - days * DAY, days.min(), days.max()
        table = last - first < len(days)
        dates = (np.arange(first, last + 1) if table else days).astype("datetime64[D]")
        starts = self._month_positions(dates) if self.unit == "month" else _business_positions(dates)
        starts = starts.take(days - first) if table else starts
        if self.unit == "business":
            clock[starts & 1 == 1] = 0
        return starts + clock

    def _month_positions(self, dates: Array) -> Array:
        months = dates.astype("datetime64[M]")
        first, last = months.astype("datetime64[D]"), (months + 1).astype("datetime64[D]") - 1
        day = (dates - first).astype(np.int64) + 1
        if self.month_day == FIRST_WEEKDAY:
            day -= (np.busday_offset(first, 0, "forward") - first).astype(np.int64)
        elif self.month_day == LAST_WEEKDAY:
            day[dates >= np.busday_offset(last, 0, "backward")] = 31
        else:
            day[(dates == last) & (day < self.month_day)] = self.month_day
        return months.astype(np.int64) * MONTH + day * DAY

    def moments(self, positions: Array) -> Times:
        """The times of positions that samples lie on."""
        if self.unit == "integer":
            return Times(positions, "integer")
        if self.unit in ("elapsed", "unknown"):
            return Times(positions, "zoned" if self.zone else "naive", self.zone)
        days, clock = np.divmod(positions, DAY)
        if self.unit == "business":
            days = np.busday_offset(np.datetime64(0, "D"), days).astype(np.int64)
        elif self.unit == "month":
            months = (days // 32).astype("datetime64[M]")
            first, last = months.astype("datetime64[D]"), (months + 1).astype("datetime64[D]") - 1
            dates = np.minimum(first + days % 32 - 1, last)
            if self.month_day in (FIRST_WEEKDAY, LAST_WEEKDAY):
                dates = np.busday_offset(dates, 0, "forward" if self.month_day == FIRST_WEEKDAY else "backward")
            days = dates.astype(np.int64)
        return Times(days * DAY + clock, "naive")


def _business_positions(dates: Array) -> Array:
    """A weekend lies on the last position of its Friday, which is odd and no sample's."""
    weekday = np.is_busday(dates)
    before = np.busday_count(np.datetime64(0, "D"), np.busday_offset(dates, 0, "forward"))
    return before * DAY - ~weekday
