"""How far back a job looks, which depends on how far apart a model's samples are."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from math import ceil

from aheadscore.prepare.grid import parse_freq
from aheadscore.prepare.times import DAY

TREND_DAYS = 28
_PERIODS = 3
_WEEK = 7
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
    def start(self) -> date:
        """The first day that is scored, or revisited."""
        return _before(self.first, self.lookback)

    def trailing(self, periods: int) -> date:
        """The first day of the last so many periods."""
        return _before(self.last, periods * self.period - 1)

    def windows(self, periods: int, history: int) -> list[tuple[datetime, datetime]]:
        """The times to read of the forecasts, with at least so many trailing periods, and of the actuals."""
        shows_grid = _before(self.first, max(_WEEK, _PERIODS * self.period))
        start = min(self.start, shows_grid, self.trailing(periods))
        starts = start, min(start, _before(self.start, ceil(max(history, _GRID_SAMPLES) * self.sample_days) + 2))
        return [(datetime.combine(day, time.min, UTC), datetime.combine(self.last, time.max, UTC)) for day in starts]


def _before(day: date, days: int) -> date:
    return day - timedelta(min(days, (day - _EARLIEST).days))
