"""Reading a model's tables once, for all the days of a job."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Any

from aheadscore.daily.alerts import COMPARISON_DAYS, RECENT_PERIODS
from aheadscore.daily.calendar import Calendar, before, sample_days, times_of
from aheadscore.daily.config import ModelConfig, TableAddress
from aheadscore.daily.deployed import Item
from aheadscore.daily.extent import Earliest
from aheadscore.daily.fingerprints import INPUTS, feature_hashes
from aheadscore.daily.history import longest_lead, sources_begin
from aheadscore.daily.opener import Opener
from aheadscore.daily.slices import Issuer
from aheadscore.engines import Job, open_job
from aheadscore.engines.job import TimeRange
from aheadscore.errors import InputError, NoForecasts, listing
from aheadscore.prepare.columns import key_columns
from aheadscore.prepare.frequency import UnknownFrequency
from aheadscore.prepare.settings import Settings
from aheadscore.read import Source
from aheadscore.read.base import column_key
from aheadscore.read.stored import NoFiles
from aheadscore.tracking.predicting import as_frame, with_forecasts
from aheadscore.tracking.record import DailyRecord, Entry
from aheadscore.tracking.registry import Version, model_uri

VERSION_COL = "model_version"


@dataclass(frozen=True)
class OpenTables:
    """A model's tables, open for scoring."""

    job: Job
    calendar: Calendar
    issuers: Sequence[Issuer]
    version_col: str
    lead: int
    """The most samples between an origin and its time."""
    sources_begin: Callable[[], Earliest]


@dataclass(frozen=True)
class Reach:
    """How much to read: the job's days, and what they need from before."""

    calendar: Calendar
    samples: int = 0
    """Of actuals before the first day: the history, and the lead time that its end may lie back."""
    counted_from: date | None = None
    """An earlier day from which to learn which days have forecasts."""

    @classmethod
    def guessed(cls, asked: Calendar, entry: ModelConfig, latest: Entry | None) -> Reach:
        """Only the rows tell the frequency and the lead time. So go by the latest run, or else begin with little."""
        params = latest.run.data.params if latest else {}
        freq = entry.options.freq or params.get("aheadscore.freq") or params.get("freq")
        lead = int(latest.tag("lead") or 0) if latest else 0
        return cls(asked, entry.history_used + lead if freq else 0).spaced(sample_days(freq))

    def spaced(self, days: float) -> Reach:
        return replace(self, calendar=replace(self.calendar, sample_days=days))

    def covers(self, needed: Reach) -> bool:
        coarser = needed.calendar.sample_days > self.calendar.sample_days
        spare = timedelta(1)  # of the two days that are always added
        return not coarser and self.history_from <= needed.history_from + spare

    @property
    def history_from(self) -> date:
        return self.calendar.reaching_back(self.samples)


@dataclass(frozen=True)
class _Issued:
    """One table of forecasts."""

    table: Any
    issuer: Issuer
    column: str | None = None


class Reader:
    def __init__(self, item: Item, entry: ModelConfig, opener: Opener, record: DailyRecord) -> None:
        self._item, self._entry, self._record = item, entry, record
        table = entry.forecasts or entry.features
        assert table is not None
        role = "forecasts" if entry.forecasts else "features"
        self._sources = self._by_version(table, opener) if table.by_version else {None: opener.open(table, role)}
        self._source = next(iter(self._sources.values()))
        self._roles = key_columns(self._source, entry.options, has_actuals=entry.actuals is not None)
        if self._roles.time is None:
            raise InputError(_lacks(self._source, "time", "Name it under `options:` with time_col."))
        if entry.actuals is None and self._roles.actual is None:
            raise InputError(_lacks(self._source, "actuals", "Add `actuals:`, or name it with actual_col."))
        self._actuals = opener.open(entry.actuals, "actuals") if entry.actuals else self._source
        self._version_col = self._find_version_col()

    @contextmanager
    def read(self, guess: Reach) -> Iterator[OpenTables]:
        """The tables are read again only if the guess fell short."""
        history = self._entry.history_used
        with ExitStack() as stack:
            job = None
            with suppress(NoForecasts, UnknownFrequency):
                job = self._open(stack, guess)
            if job is None or job.settings.grid.freq is None:  # too few rows to tell anything by
                stack.close()
                guess = replace(guess, samples=history).spaced(max(guess.calendar.sample_days, sample_days("Y")))
                job = self._open(stack, guess, open_ended=True)
            self._check(job.settings)
            lead = max(job.map(longest_lead)) if history else 0
            needed = replace(guess, samples=history + lead).spaced(sample_days(job.settings.grid.freq))
            if not guess.covers(needed):
                stack.close()
                job = self._open(stack, needed)
            begin = partial(self._sources_begin, job, needed)
            yield OpenTables(job, needed.calendar, self._issuers, self._version_col, lead, begin)

    def _sources_begin(self, job: Job, reach: Reach) -> Earliest:
        found = Earliest.of_all(job.map(sources_begin))
        if found.actual is not None:
            return found
        with ExitStack() as stack:  # an empty source, or one that holds only later days?
            return Earliest.of_all(self._open(stack, reach, open_ended=True).map(sources_begin))

    def _windows(self, reach: Reach, open_ended: bool) -> tuple[TimeRange, TimeRange]:
        """The times to read of the forecasts, and of the actuals."""
        calendar, options = reach.calendar, self._entry.options
        first = before(calendar.start, RECENT_PERIODS * calendar.period)
        if len(self._item["versions"]) > 1:
            first = min(first, calendar.trailing(COMPARISON_DAYS))
        history = min(first, reach.history_from)
        if reach.counted_from and self._entry.forecasts:
            first = min(first, reach.counted_from)
        last = None if open_ended else calendar.last + timedelta(calendar.period if options.aggregate else 0)
        zone = self._record.timezone
        # Zeros are filled in between a series' first row and the table's last, wherever those are.
        return times_of(first, last, zone), (None, None) if options.absent else times_of(history, last, zone)

    def _check(self, settings: Settings) -> None:
        if settings.grid.unit == "integer":
            raise InputError(f"The times in {self._source.name} are integers. Scoring by day needs dates.")
        if any(
            table.steps == "from-start" and not (table.roles.origin or table.roles.step) for table in settings.tables
        ):
            raise InputError(
                f"Steps cannot be counted from the start of {self._source.name}, which is scored a day at a time. "
                "Store each forecast's origin or step with it."
            )

    def _open(self, stack: ExitStack, reach: Reach, open_ended: bool = False) -> Job:
        entry, (window, actuals) = self._entry, self._windows(reach, open_ended)
        stored = [_Issued(source, Issuer(version)) for version, source in self._sources.items()]
        try:
            issued = self._predict(reach.calendar, window) if entry.features else stored
            self._issuers = [one.issuer for one in issued]
            opening = open_job(
                [one.table for one in issued],
                self._actuals,
                entry.options.model_copy(update={"forecast_col": None}) if entry.features else entry.options,
                forecast_cols=[one.column for one in issued],
                extra=(self._version_col, INPUTS),
                window=window,
                actuals_window=actuals,
                awaiting_actuals=True,
            )
            return stack.enter_context(opening)
        except NoForecasts:
            raise NoForecasts(f"There are no rows in {self._source.name} since {window[0]:%Y-%m-%d}.") from None

    def _predict(self, calendar: Calendar, window: TimeRange) -> list[_Issued]:
        """By the deployed versions, and by those whose earlier days are still being revisited."""
        options, model, client = self._entry.options, self._item["model"], self._record.server.client
        features, _ = as_frame(self._source, options, window)
        recorded = {version for version, _ in self._record.current(calendar.start, calendar.last)}
        issued = []
        for version in (*self._item["versions"], *(v for v in self._item["others"] if v["version"] in recorded)):
            uri = model_uri(client, model, version["version"])
            table, found = with_forecasts(uri, features, options, env_manager=self._entry.env_manager)
            issuer = Issuer(version["version"], _train_end(version, options.train_end))
            issued.append(_Issued(table.assign(**{INPUTS: feature_hashes(features)}), issuer, found.forecast_col))
        return issued

    def _by_version(self, table: TableAddress, opener: Opener) -> dict[str | None, Source]:
        sources: dict[str | None, Source] = {}
        for version in (*self._item["versions"], *self._item["others"]):
            with suppress(NoFiles):
                sources[version["version"]] = opener.open(table, "forecasts", version["version"])
        champion = self._item["versions"][0]["version"]
        return sources or {champion: opener.open(table, "forecasts", champion)}  # which raises, naming the path

    def _find_version_col(self) -> str:
        wanted = self._entry.version_col or VERSION_COL
        found = next((name for name in self._source.columns if column_key(name) == column_key(wanted)), None)
        if found is None and self._entry.version_col and self._entry.forecasts and None in self._sources:
            raise InputError(_lacks(self._source, f"versions named {wanted!r}", "Correct version_col."))
        return found or wanted


def _train_end(version: Version, configured: Any) -> Any:
    created = datetime.fromtimestamp(version["created"] / 1000, UTC)
    return configured or version["train_end"] or created


def _lacks(source: Source, what: str, fix: str) -> str:
    return f"There is no column of {what} in {source.name}, whose columns are {listing(source.columns)}. {fix}"
