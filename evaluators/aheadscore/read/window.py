"""The times that a caller needs of a table."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.read.cells import UNREAD, Cells


@dataclass(frozen=True)
class Window:
    """The times that a caller needs, both ends included. A source may return more rows, never fewer."""

    column: str
    start: datetime | None = None
    end: datetime | None = None


@dataclass(frozen=True)
class Days:
    """A window widened to whole days, `first <= day < stop`, so that it holds its rows whatever their zone."""

    column: str
    first: date
    stop: date
    last_asked: date
    """The last day of the window itself, in its own zone."""

    @classmethod
    def around(cls, window: Window | None) -> Days | None:
        def day(end: datetime, shift: int) -> date:
            return (end.astimezone(UTC) if end.tzinfo else end).date() + timedelta(days=shift)

        if window is None or (window.start is None and window.end is None):
            return None
        first = day(window.start, -1) if window.start else date.min
        if window.end is None:
            return cls(window.column, first, date.max, date.max)
        return cls(window.column, first, day(window.end, 2), window.end.date())

    def excludes(self, low: object, high: object) -> bool:
        """Whether nothing from `low` to `high` can be inside. Only dates and times tell."""
        if not (isinstance(low, date) and isinstance(high, date)):
            return False
        return high.toordinal() < self.first.toordinal() or low.toordinal() >= self.stop.toordinal()

    def holds(self, times: Cells) -> Cells:
        times = times.cast(pa.timestamp("s"), safe=False)
        first, stop = (pa.scalar(day).cast(times.type) for day in (self.first, self.stop))
        return pc.and_(pc.greater_equal(times, first), pc.less(times, stop))

    def cut(self, table: pa.Table) -> pa.Table:
        if self.column not in table.column_names or not pa.types.is_temporal(table[self.column].type):
            return table
        inside = self.holds(table[self.column])
        if UNREAD in table.column_names:  # a time that cannot be read may be of any day
            inside = pc.coalesce(inside, table[UNREAD].is_valid())
        return table.filter(inside)
