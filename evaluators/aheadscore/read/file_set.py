"""Which of a table's files are opened. Of a folder for each day, only the days that are read cost anything."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, time, timedelta
from functools import cached_property
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import InputError, TemporaryError
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.formats.base import EmptyFile, TableFile
from aheadscore.read.formats.opening import explained, open_file, reading
from aheadscore.read.locations import Address, Location
from aheadscore.read.partitions import Partition, Span, day_in, is_dated, named_days
from aheadscore.read.stored import NoFiles
from aheadscore.read.text import Parser
from aheadscore.read.where import admits
from aheadscore.read.window import Days

_MOST_TRIES = 20  # for a file that shows the columns, at each end of the days
_FURTHEST_ZONE = timedelta(hours=14)


class FileSet:
    """The files at one address."""

    def __init__(self, address: str, options: Options) -> None:
        self._name, self._options = address, options
        self._opened: dict[str, TableFile | EmptyFile | None] = {}
        self._leads: dict[tuple[str, str], timedelta | None] = {}
        self._seen_to_fit: set[str] = set()
        with explained(address):
            self._address = Address(address)
        self._left_out = not any(self._locations(self._admits))
        self.by_day = any(is_dated(file.partition) for file in islice(self._locations(self._sampled), _MOST_TRIES))
        """Whether the files are in folders named after days."""
        self.samples = (self.by_day and self._ends()) or self._all()
        """The files that show the table's columns: all of them, or the oldest and the newest of those by day."""

    def needed(self, days: Days | None) -> list[TableFile]:
        """The files that may hold rows of the days."""
        if days is None or not self.by_day:
            return self._every_file
        later = self._options.stamp == "end"  # the last time of a day is then dated on the next
        if day_in(self.samples[0].location.partition, days.column):
            return self._near(days, lambda partition: day_in(partition, days.column), later)
        if named_days(self.samples[0].location.partition) and self._leads_of(self.samples, days) is not None:
            near = self._near(days, named_days, later)
            if (leads := self._leads_of([*self.samples, *near], days)) is not None:
                return self._near(days, named_days, later or any(leads))
        return self._every_file

    @cached_property
    def _every_file(self) -> list[TableFile]:
        return self._files(self._admits)

    def _near(self, days: Days, span_of: Callable[[Partition], Span | None], later: bool) -> list[TableFile]:
        """The folder after the last day is often still being written, so it is read only if there is a reason."""

        def keep(partition: Partition) -> bool:
            span = span_of(partition)
            outside = span and (days.excludes(*span) or (not later and span[0] > days.last_asked))
            return not outside and self._admits(partition)

        return self._files(keep)

    def _leads_of(self, files: Sequence[TableFile], days: Days) -> list[timedelta] | None:
        """How long before its folder's day each file starts. None unless all hold the times of their folders' days.

        A folder may as well be named after the day on which its forecasts were issued or its rows were loaded.
        """
        leads = []
        for file in files:
            key = file.location.path, days.column
            if key not in self._leads:
                self._leads[key] = self._lead(file, days.column)
            if (lead := self._leads[key]) is None:
                return None
            leads.append(lead)
        return leads if days.column in self._seen_to_fit else None

    def _lead(self, file: TableFile, column: str) -> timedelta | None:
        span, wanted = named_days(file.location.partition), {column: Kind.TIME}
        if not file.rows:
            return timedelta()
        if span is None or column not in file.sample.column_names:
            return None
        try:
            with reading(file.location):
                times = Parser(wanted, self._options).conform(file.pieces(wanted, None))[column]
        except (InputError, TemporaryError):  # which is raised again if the file turns out to be needed
            return timedelta()
        if not pa.types.is_temporal(times.type) or times.null_count == len(times):
            return None
        if getattr(times.type, "tz", None):
            times = pc.local_timestamp(times.cast(pa.timestamp("us", self._options.timezone or "UTC"), safe=False))
        found = pc.min_max(times.cast(pa.timestamp("us"), safe=False)).as_py()
        before = datetime.combine(span[0], time.min) - found["min"]
        after = found["max"] - datetime.combine(span[1], time.max)
        if max(before, after) > _FURTHEST_ZONE:
            return None
        self._seen_to_fit.add(column)
        return max(before, timedelta())

    def _admits(self, partition: Partition) -> bool:
        return admits(self._options, partition)

    def _sampled(self, partition: Partition) -> bool:
        return self._left_out or self._admits(partition)

    def _ends(self) -> list[TableFile]:
        """The first and the last file that has rows. One that cannot be read is a fault only when it is needed."""
        ends = []
        for backwards in (False, True):
            for location in islice(self._locations(self._sampled, backwards), _MOST_TRIES):
                try:
                    file = self._open(location)
                except (InputError, TemporaryError):
                    continue
                if isinstance(file, TableFile) and file.rows:
                    ends.append(file)
                    break
        return ends

    def _all(self) -> list[TableFile]:
        if files := self._files(self._sampled) if self._left_out else self._every_file:
            return [file for file in files if file.rows] or files
        empty = (file for file in self._opened.values() if isinstance(file, EmptyFile))
        raise next(empty, NoFiles(f"No table file is found at {self._name}. Check the path."))

    def _files(self, keep: Callable[[Partition], bool]) -> list[TableFile]:
        """A part with nothing in it, as distributed writers leave, adds nothing."""
        return [file for file in map(self._open, self._locations(keep)) if isinstance(file, TableFile)]

    def _locations(self, keep: Callable[[Partition], bool], backwards: bool = False) -> Iterator[Location]:
        with explained(self._name):
            yield from self._address.files(keep, backwards)

    def _open(self, location: Location) -> TableFile | EmptyFile | None:
        if location.path not in self._opened:
            try:
                self._opened[location.path] = open_file(location, self._options)
            except EmptyFile as empty:
                self._opened[location.path] = empty
        return self._opened[location.path]
