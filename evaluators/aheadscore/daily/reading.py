"""Reading a model's tables once, for all the days of a job."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial

from aheadscore.asking import Call
from aheadscore.daily.alerts import RECENT_PERIODS
from aheadscore.daily.calendar import Calendar, before, sample_days, times_of
from aheadscore.daily.choices import UNHASHED
from aheadscore.daily.config import ModelConfig
from aheadscore.daily.deployed import Item
from aheadscore.daily.extent import Earliest
from aheadscore.daily.fingerprints import INPUTS
from aheadscore.daily.history import longest_lead, sources_begin
from aheadscore.daily.issuing import issuing
from aheadscore.daily.opener import Opener
from aheadscore.daily.slices import Issuer, Slicer
from aheadscore.engines import Job, open_job
from aheadscore.errors import Answer, Doubt, InputError, NoForecasts, as_keywords, listing
from aheadscore.options import Options, parse_options
from aheadscore.read import Source
from aheadscore.read.base import column_key
from aheadscore.table.input import Input, open_input
from aheadscore.table.remarks import REISSUED, Remark
from aheadscore.table.settings import Settings
from aheadscore.table.unread import notes_on_shared_rows
from aheadscore.times.frequency import UnknownFrequency
from aheadscore.tracking.files import LostFile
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
    notes: Sequence[str]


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
        self._actuals = opener.open(entry.actuals, "actuals") if entry.actuals and not entry.backtest else self._source
        self._version_col = self._find_version_col()
        self._answers: Answer = {}
        """What keeps the reading as it is on the record, in spite of new doubts."""
        self._notes: list[str] = []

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
            yield OpenTables(job, needed.calendar, self._issuers, self._version_col, lead, begin, self._notes)

    def _sources_begin(self, job: Job, reach: Reach) -> Earliest:
        found = Earliest.of_all(job.map(sources_begin))
        if found.actual is not None:
            return found
        with ExitStack() as stack:  # an empty source, or one that holds only later days?
            return Earliest.of_all(self._open(stack, reach, open_ended=True).map(sources_begin))

    def _check(self, settings: Settings) -> None:
        if not all(model.time or model.origin for model in settings.models):
            raise InputError(_lacks(self._source, "time", "Name it under `options:` with time_col."))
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

        def opened(own: Options) -> Input:
            """A table is opened again for options that an answer has added."""
            again = {id(self._actuals): self._actuals} | {id(table): table for table, _ in models}
            if own != options:
                again = {key: one.reopened(own) if isinstance(one, Source) else one for key, one in again.items()}
            tables = [(again[id(table)], name) for table, name in models]
            actuals = again[id(self._actuals)]
            found = open_input(tables, actuals, own, extra=extra, spans=spans, by_day=True)
            as_hashed = {name: getattr(options, name) for name in self._answers if name not in UNHASHED}
            return replace(found, options=own.model_copy(update=as_hashed))

        given = {name: value for name, value in options if value != Options.model_fields[name].default}
        try:
            return self._sure(stack, Call(opened, _check_shared_rows, given))
        except NoForecasts:
            raise NoForecasts(f"There are no rows in {self._source.name} since {first}.") from None

    def _sure(self, stack: ExitStack, call: Call[None]) -> Job:
        """The job. A new model's doubts are asked about, and one that has a record keeps its reading, with a note."""
        try:
            with ExitStack() as attempt:
                job = attempt.enter_context(open_job(call.open(parse_options({**call.given, **self._answers}))))
                call.work(job)
                stack.push(attempt.pop_all())
                return job
        except UnknownFrequency:
            raise
        except Doubt as doubt:
            answer = self._as_on_record(doubt)
            if answer is None or answer.items() <= self._answers.items():
                trying = replace(call, work=self._try)
                raise trying.question(doubt).without_values() if doubt.answers else doubt from None
            self._answers |= answer
            self._notes.append(f"{doubt.finding} It is read as before. To settle that, set {as_keywords(answer)}.")
        return self._sure(stack, call)

    def _try(self, job: Job) -> None:
        _check_shared_rows(job)
        job.map(Slicer(self._record.timezone, 0, self._issuers, self._version_col, {}).try_newest)

    def _as_on_record(self, doubt: Doubt) -> Answer | None:
        if (latest := self._record.latest()) is None:
            return None
        with suppress(LostFile, ValueError):
            columns = json.loads(self._record.read(latest, "details.json"))["settings"]["columns"]
            for answer in doubt.answers if doubt.as_read is None else ():
                if all(
                    name.endswith("_col") and columns.get(name.removesuffix("_col")) == own
                    for name, own in answer.items()
                ):
                    return answer
        return doubt.as_read

    def _find_version_col(self) -> str:
        wanted = self._entry.version_col or VERSION_COL
        found = next((name for name in self._source.columns if column_key(name) == column_key(wanted)), None)
        forecasts = self._entry.forecasts
        if found is None and self._entry.version_col and forecasts and not forecasts.by_version:
            raise InputError(_lacks(self._source, f"versions named {wanted!r}", "Correct version_col."))
        return found or wanted


def _check_shared_rows(job: Job) -> None:
    """The doubts that `score` raises after scoring."""
    added = job.map(lambda batch, _: batch.tables[-1].remarks) if job.input.options.aggregate else []
    list(notes_on_shared_rows(job.input, [Remark(REISSUED), *(one for own in added for one in own)], False))


def _shows_frequency(settings: Settings) -> bool:
    """Whether the rows read are enough to tell it, or are events, which need none."""
    return settings.events or (settings.grid.freq is not None and settings.spacing_seen)


def _lacks(source: Source, what: str, fix: str) -> str:
    return f"There is no column of {what} in {source.name}, whose columns are {listing(source.columns)}. {fix}"
