"""A model's forecasts, gathered from its sources and from the rows that the job has kept."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, lru_cache

import pyarrow as pa

from aheadscore.daily.alerts import RECENT_PERIODS
from aheadscore.daily.calendar import TREND_DAYS, before
from aheadscore.daily.choices import choices
from aheadscore.daily.config import ModelConfig
from aheadscore.daily.crediting import credits
from aheadscore.daily.days import last_complete_day
from aheadscore.daily.deployed import Item
from aheadscore.daily.fingerprints import Mark
from aheadscore.daily.from_start import is_only_purged
from aheadscore.daily.merging import Changes, rows_where
from aheadscore.daily.opener import Resolve, from_environment
from aheadscore.daily.reading import Reach, Reader
from aheadscore.daily.sighting import Sighting
from aheadscore.daily.slices import counts_from_start
from aheadscore.daily.stock import Recovered, origins_of
from aheadscore.errors import NoForecasts
from aheadscore.tracking.record import DailyRecord, Entry, VersionDay


@dataclass(frozen=True)
class Request:
    """What a job was asked to do."""

    first: date
    last: date
    resolve: Resolve = from_environment
    now: datetime | None = None
    force: bool = False
    accept_changes: bool = False
    without_actuals: bool = False
    """The actuals cannot be read, so the forecasts are only to be kept."""
    receiver: Resolve = from_environment
    """Gives the URL that a name under `notify` stands for."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """For each run that it writes, to say what started the job."""


class Gathered:
    """`source` is what the sources hold, if anything. `seen` is that with the kept forecasts that they lack."""

    def __init__(
        self, item: Item, entry: ModelConfig, record: DailyRecord, reader: Reader, reach: Reach, request: Request
    ) -> None:
        self.item, self.entry, self.record, self.reader, self.request = item, entry, record, reader, request
        self.deployed = [version["version"] for version in item["versions"]]
        self.aliases = {version["version"]: version["aliases"] for version in (*item["versions"], *item["others"])}
        self.complete = last_complete_day(request.now or datetime.now(UTC), record.timezone)
        usual: Changes = "all" if request.accept_changes or not entry.forecasts else "unscored"
        self.taking: Changes = "none" if request.without_actuals else usual
        """Forecasts that the job makes itself may always change. Without actuals, no change can be told from a copy."""
        self._coming, empty = lru_cache(1)(self._coming_after), None
        try:
            self.tables = reader.read(reach)
            self.calendar = self.tables.calendar
        except NoForecasts as error:
            self.calendar, empty = reach.calendar, error
        self.runs = record.current(min(self.calendar.limit, self.calendar.trailing(TREND_DAYS)), self.calendar.last)
        self.stock = reader.stock()
        self.source = None if empty else self._sight()
        self.recovered = self._recover()
        if self.recovered.taken:
            self.tables = reader.read(reach, self.recovered.table)
            self.seen = self._sight()
        elif self.source:
            self.seen = self.source
        else:
            raise empty or NoForecasts()

    def _sight(self) -> Sighting:
        latest = self.record.latest()
        served = latest.tag("served").partition("@")[0] if latest else ""
        recorded = [*self.runs, *([(latest.version, latest.day)] if latest else [])]
        credited = credits(self.item, recorded, self.calendar, served, keeps_rows=self.stock is not None)
        return Sighting(self.tables, self.record.timezone, self.entry.history_used, credited)

    def _recover(self) -> Recovered:
        stock, source, calendar = self.stock, self.source, self.calendar
        if stock is None:
            return Recovered()
        held = source.marks if source else {}

        def of_source(days: set[date]) -> pa.Table | None:
            return source and source.issued([slot for slot in held if slot[1] in days])

        def mergeable(runs: Sequence[Entry]) -> list[Entry]:
            return [run for run in runs if not self.is_forced((run.version, run.day)) and self.is_alike(run)]

        first = min((file.first_day for file in stock.files), default=None)
        coming = first and source and self._coming(source, before(first, 1))
        with_pending = first is not None and not (coming is not None and stock.holds_no_more_than(coming))
        changed = [run for slot, run in self.runs.items() if self.in_reach(slot) and self.differs(slot)]
        from_start = source is not None and any(map(counts_from_start, source.job.settings.models))
        if not (
            with_pending
            or from_start
            or stock.recover(stock.kept(mergeable(changed), False), of_source, self.taking).taken
        ):
            return Recovered()
        # The alert rules also look at the forecasts of the days before.
        since = before(calendar.start, RECENT_PERIODS * calendar.period)
        recent = self.record.current(since, calendar.last).values()
        runs = [run for run in recent if run.day < calendar.start or self.differs((run.version, run.day))]
        kept = stock.kept(mergeable(runs), with_pending)
        fresh = of_source({day for _, day in held if day >= since}) if from_start else None
        purged = fresh is not None and is_only_purged(fresh, kept, stock.layout)
        return stock.recover(kept, lambda _: source.issued(held) if source and not purged else None, self.taking)

    def _coming_after(self, seen: Sighting, after: date) -> pa.Table | None:
        """The watched versions' forecasts for the days after one, as far as they have been issued."""
        table = seen.issued([slot for slot in seen.marks if slot[1] > after and self.is_watched(slot[0])])
        until = 1000 * self.record.start_of(self.calendar.last + timedelta(self.calendar.period + 1)) - 1
        newest = max([until, *(file.newest_origin for file in self.reader.pending_files)])
        return table and rows_where(table, origins_of(table) <= newest)

    def keep_pending(self) -> None:
        """Keep the forecasts that no run holds: those for days to come, and kept ones whose day was not written."""
        if (stock := self.stock) is None or not self.entry.forecasts:
            return
        latest, calendar = self.record.latest(), self.calendar
        newest = max(calendar.last, latest.day if latest else date.min)
        unwritten = (slot[1] for slot in self.seen.marks if self.in_reach(slot) and slot not in self.runs)
        after = min([newest, *(before(day, 1) for day in (*unwritten, *(file.first_day for file in stock.files)))])
        table = self._coming(self.seen, max(after, before(calendar.limit, calendar.catch_up)))
        stock.keep_pending(table, self.runs)

    @cached_property
    def served(self) -> str:
        """The champion, and the newest origin that has been seen under it."""
        coming = self.stock and self._coming(self.seen, before(self.calendar.last, 1))
        return f"{self.deployed[0]}@{origins_of(coming).max() if coming else ''}"

    def differs(self, slot: VersionDay) -> bool:
        """Whether the sources give anything but what the day's run was made from."""
        run = self.runs.get(slot)
        if run is None or (self.request.force and slot[1] >= self.calendar.first):
            return True
        if self.source is None or slot not in self.source.marks:
            return True
        own, of_format_1 = self.fingerprints(slot)
        return run.tag("fingerprint") != (own if run.tag("extent") else of_format_1)

    def fingerprints(self, slot: VersionDay) -> tuple[str, str]:
        source = self.source or self.seen
        return source.marks.get(slot, Mark()).fingerprints(*self.facts(source, slot))

    def facts(self, seen: Sighting, slot: VersionDay) -> tuple[object, ...]:
        still_running = slot[1] > self.complete
        job = self.record.timezone, self.entry.history, still_running, *self.entry.prediction_choices
        return choices(seen.settings(slot[0])), *job

    def is_alike(self, run: Entry) -> bool:
        """Whether the run's rows were scored as today's are, so that the two can be merged."""
        return run.tag("reading") == self.reading(run.version)

    def reading(self, version: str) -> str:
        return f"{self.reader.reading}.{self.reader.scoring(version)}"

    def is_forced(self, slot: VersionDay) -> bool:
        """Whether the day is to be made from the sources alone. One that they lack altogether keeps its rows."""
        held = self.source.marks if self.source else {}
        return self.request.force and slot[1] >= self.calendar.usual_start and slot in held

    def in_reach(self, slot: VersionDay) -> bool:
        return self.calendar.start <= slot[1] <= self.calendar.last

    def is_watched(self, version: str) -> bool:
        """A version that has lost its alias keeps its credit. One whose alias `aliases:` leaves out has none."""
        recorded = any(version == each for each, _ in self.runs)
        return version in self.deployed or recorded or not self.aliases.get(version)
