"""Reading a model's tables once, for all the days of a job."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial

from aheadscore.columns import key_columns
from aheadscore.daily.alerts import RECENT_PERIODS
from aheadscore.daily.calendar import Calendar, before, sample_days, times_of
from aheadscore.daily.config import ModelConfig
from aheadscore.daily.deployed import Item
from aheadscore.daily.extent import Earliest
from aheadscore.daily.fingerprints import INPUTS
from aheadscore.daily.history import longest_lead, sources_begin
from aheadscore.daily.issuing import issuing
from aheadscore.daily.opener import Opener
from aheadscore.daily.slices import Issuer
from aheadscore.engines import Job, open_job
from aheadscore.errors import InputError, NoForecasts, listing
from aheadscore.read import Source
from aheadscore.read.base import column_key
from aheadscore.table.input import open_input
from aheadscore.table.settings import Settings
from aheadscore.times.frequency import UnknownFrequency
from aheadscore.tracking.record import DailyRecord, Entry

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


class Reader:
    def __init__(self, item: Item, entry: ModelConfig, opener: Opener, record: DailyRecord) -> None:
        self._entry, self._record = entry, record
        self._issuing = issuing(item, entry, opener, record)
        self._source = self._issuing.source
        columns = key_columns(self._source, entry.options, has_actuals=entry.actuals is not None)
        if columns.time is None and not (columns.origin and columns.step):
            raise InputError(_lacks(self._source, "time", "Name it under `options:` with time_col."))
        if entry.actuals is None and columns.actual is None and not columns.actual_at_origin:
            raise InputError(_lacks(self._source, "actuals", "Add `actuals:`, or name it with actual_col."))
        self._actuals = opener.open(entry.actuals, "actuals") if entry.actuals and not entry.backtest else self._source
        self._version_col = self._find_version_col()

    @contextmanager
    def read(self, guess: Reach) -> Iterator[OpenTables]:
        """The tables are read again only if the guess fell short."""
        history = self._entry.history_used
        with ExitStack() as stack:
            job = None
            with suppress(NoForecasts, UnknownFrequency):
                job = self._open(stack, guess)
            if too_few := job is None or not _shows_frequency(job.settings):
                stack.close()
                years = replace(guess, samples=history).spaced(max(guess.calendar.sample_days, sample_days("Y")))
                job = self._open(stack, years, open_ended=True)
            assert job is not None
            self._check(job.settings)
            lead = max(job.map(longest_lead)) if history else 0
            needed = replace(guess, samples=history + lead).spaced(sample_days(job.settings.grid.freq))
            if not (too_few or guess.covers(needed)):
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

    def _check(self, settings: Settings) -> None:
        if settings.grid.unit == "integer":
            raise InputError(f"The times in {self._source.name} are integers. Scoring by day needs dates.")
        if any(model.steps == "from-start" and not (model.origin or model.step) for model in settings.models):
            raise InputError(
                f"Steps cannot be counted from the start of {self._source.name}, which is scored a day at a time. "
                "Store each forecast's origin or step with it."
            )

    def _open(self, stack: ExitStack, reach: Reach, open_ended: bool = False) -> Job:
        calendar, options, zone = reach.calendar, self._entry.options, self._record.timezone
        first = before(calendar.start, RECENT_PERIODS * calendar.period)
        # A period's actuals may be stamped anywhere in it.
        beyond = timedelta(calendar.period if options.aggregate or calendar.period > 1 else 0)
        last = None if open_ended else calendar.last + beyond
        # Zeros are filled in between a series' first row and the table's last, wherever those are.
        actuals_window = None if options.absent else times_of(min(first, reach.history_from), last, zone)
        if reach.counted_from and self._entry.forecasts:
            first = min(first, reach.counted_from)
        issued = self._issuing.tables(calendar, first, last)
        self._issuers = [one.issuer for one in issued]
        predicted = not self._entry.forecasts
        models = [(one.table, one.options.one_forecast_col if predicted else None) for one in issued]
        if predicted:
            options = issued[0].options.model_copy(update={"forecast_col": None})
        extra, spans = (self._version_col, INPUTS), (times_of(first, last, zone), actuals_window)
        try:
            return stack.enter_context(
                open_job(open_input(models, self._actuals, options, extra=extra, spans=spans, by_day=True))
            )
        except NoForecasts:
            raise NoForecasts(f"There are no rows in {self._source.name} since {first}.") from None

    def _find_version_col(self) -> str:
        wanted = self._entry.version_col or VERSION_COL
        found = next((name for name in self._source.columns if column_key(name) == column_key(wanted)), None)
        forecasts = self._entry.forecasts
        if found is None and self._entry.version_col and forecasts and not forecasts.by_version:
            raise InputError(_lacks(self._source, f"versions named {wanted!r}", "Correct version_col."))
        return found or wanted


def _shows_frequency(settings: Settings) -> bool:
    """Whether the rows read are enough to tell it, or are events, which need none."""
    return settings.events or (settings.grid.freq is not None and settings.spacing_seen)


def _lacks(source: Source, what: str, fix: str) -> str:
    return f"There is no column of {what} in {source.name}, whose columns are {listing(source.columns)}. {fix}"
