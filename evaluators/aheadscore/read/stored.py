"""What files and databases share: their pieces are conformed together, then cut to the window."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import InputError, TemporaryError, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind, Source, Window, is_numeric
from aheadscore.read.cells import is_text, plain
from aheadscore.read.number_text import looks_numeric
from aheadscore.read.text import Parser, Piece

SAMPLE_ROWS = 200
"""How many rows are read to find a table's columns."""


class NoFiles(InputError):
    """A path, folder or glob holds no table."""


class Unreachable(InputError, TemporaryError):
    """A database or store does not answer. The address may be wrong, or the fault may pass."""


def check_unique(wanted: Iterable[str], columns: Sequence[str], name: str) -> None:
    if twice := [column for column in wanted if columns.count(column) > 1]:
        raise InputError(f"There are several columns named {listing(twice)} in {name}. Rename all but one.")


def numeric_columns(sample: pa.Table) -> frozenset[str]:
    """The columns whose first rows are numbers, stored as such or as text, or are still empty."""
    return frozenset(
        name
        for name, cells in zip(sample.column_names, sample.columns, strict=True)
        if is_numeric(cells.type)
        or cells.type == pa.null()
        or (is_text(cells.type) and len(cells) and looks_numeric(plain(cells)))
    )


@dataclass(frozen=True)
class Days:
    """A window widened to whole days, `first <= day < stop`, so that it holds its rows whatever their zone."""

    column: str
    first: date
    stop: date

    @classmethod
    def around(cls, window: Window | None) -> Days | None:
        def day(end: datetime, shift: int) -> date:
            return (end.astimezone(UTC) if end.tzinfo else end).date() + timedelta(days=shift)

        if window is None or (window.start is None and window.end is None):
            return None
        first = day(window.start, -1) if window.start else date.min
        return cls(window.column, first, day(window.end, 2) if window.end else date.max)

    def excludes(self, low: object, high: object) -> bool:
        """Whether nothing from `low` to `high` can be inside. Only dates and times tell."""
        if not (isinstance(low, date) and isinstance(high, date)):
            return False
        return high.toordinal() < self.first.toordinal() or low.toordinal() >= self.stop.toordinal()

    def cut(self, table: pa.Table) -> pa.Table:
        if self.column not in table.column_names or not pa.types.is_temporal(table[self.column].type):
            return table
        times = table[self.column].cast(pa.timestamp("s"), safe=False)
        first, stop = (pa.scalar(day).cast(times.type) for day in (self.first, self.stop))
        return table.filter(pc.and_(pc.greater_equal(times, first), pc.less(times, stop)))


class StoredSource(Source):
    options: Options

    @abstractmethod
    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        """The wanted columns as they are stored, in at least one piece."""

    @abstractmethod
    def profile(
        self, parser: Parser, wanted: Mapping[str, Kind], days: Days | None
    ) -> AbstractContextManager[Iterator[Piece]]:
        """Have the parser look at the whole table now, in bounded memory. Gives the pieces for it to parse."""

    def batches(self, wanted: Mapping[str, Kind], window: Window | None = None) -> Iterator[pa.Table]:
        parser, days = Parser(wanted, self.options), Days.around(window)
        with self.profile(parser, wanted, days) as pieces:
            for table in parser.parse(pieces):
                yield days.cut(table) if days else table

    def read(self, wanted: Mapping[str, Kind], window: Window | None = None) -> pa.Table:
        if window:  # what lies outside may not fit in memory
            return super().read(wanted, window)
        parser = Parser(wanted, self.options)
        return pa.concat_tables(parser.parse(list(parser.look(self.pieces(wanted, None)))))
