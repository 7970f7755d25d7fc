"""How far back a job looks, which depends on how far apart a model's samples are."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from math import ceil
from zoneinfo import ZoneInfo

from aheadscore.times.grid import parse_freq
from aheadscore.times.times import DAY

TREND_DAYS = 28
CATCH_UP_DAYS = 45
_PERIODS = 3
_GRID_SAMPLES = 60  # of the actuals, read to show the frequency however little history is used
_MOST_DAYS = {"elapsed": 1 / DAY, "day": 1, "business": 7 / 5, "month": 31, "integer": 1}
_EARLIEST = date(1700, 1, 1)


def sample_days(freq: int | str | None) -> float:
    """At least as many days as a sample lasts on average. A business day, if the frequency is not known."""
    unit, count = parse_freq(freq or "B")
    return count * _MOST_DAYS[unit]


@dataclass(frozen=True)
class Calendar:
    """The days that a job was asked for, from `first` to `last`, and those that follow from them."""

    first: date
    last: date
    asked_lookback: int
    sample_days: float
    behind_since: date | None = None
    """The first day that earlier jobs missed or left provisional."""

    @property
    def period(self) -> int:
        """The days from one day with samples to the next."""
        return max(1, int(self.sample_days))

    @property
    def longest_gap(self) -> int:
        """As `period`, but across a weekend for business days."""
        return self.period if self.sample_days <= self.period else self.period + 2

    @property
    def lookback(self) -> int:
        coarse = self.asked_lookback and self.period > 1
        return max(self.asked_lookback, _PERIODS * self.period) if coarse else self.asked_lookback

    @property
    def catch_up(self) -> int:
        """For how many days the job comes back to a day that it missed or left provisional."""
        return max(CATCH_UP_DAYS, 2 * self.lookback)

    @property
    def limit(self) -> date:
        """The first day that can still be caught up on."""
        return before(self.first, self.catch_up)

    @property
    def usual_start(self) -> date:
        return before(self.first, self.lookback)

    @property
    def start(self) -> date:
        """The first day that is scored, or revisited."""
        return min(self.usual_start, max(self.limit, self.behind_since or self.first))

    def trailing(self, periods: int) -> date:
        """The first day of the last so many periods."""
        return before(self.last, periods * self.period - 1)

    def reaching_back(self, samples: int) -> date:
        """A day from which the actuals hold so many samples before the start."""
        return before(self.start, ceil(max(samples, _GRID_SAMPLES) * self.sample_days) + 2)


def before(day: date, days: int) -> date:
    return day - timedelta(min(days, (day - _EARLIEST).days))


def times_of(first: date, last: date | None, timezone: str) -> tuple[datetime, datetime | None]:
    """Whole local days as a window to read. With no last day it is open-ended."""
    zone = ZoneInfo(timezone)
    return datetime.combine(first, time.min, zone), datetime.combine(last, time.max, zone) if last else None
