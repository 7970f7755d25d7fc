"""Reading a model's tables once, for all the days of a job."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from math import ceil

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.asking import Call
from aheadscore.columns import TimeRange, find_models
from aheadscore.columns.doubts import unread
from aheadscore.columns.header import match
from aheadscore.columns.rules import USUAL_NAMES
from aheadscore.daily.alerts import RECENT_PERIODS
from aheadscore.daily.calendar import Calendar, before, sample_days, times_of
from aheadscore.daily.choices import UNHASHED
from aheadscore.daily.config import ModelConfig
from aheadscore.daily.deployed import Item
from aheadscore.daily.extent import Earliest
from aheadscore.daily.fingerprints import INPUTS, fingerprint
from aheadscore.daily.history import longest_lead, sources_begin
from aheadscore.daily.issuing import issuing
from aheadscore.daily.merging import DAY, VERSION, Layout
from aheadscore.daily.opener import Opener
from aheadscore.daily.slices import Issuer, Slicer
from aheadscore.daily.stock import Stock
from aheadscore.engines import Job, open_job
from aheadscore.errors import Answer, Doubt, InputError, NoForecasts, as_keywords, listing
from aheadscore.options import Options, parse_options
from aheadscore.read import Source, open_source
from aheadscore.read.base import Kind, column_key
from aheadscore.read.cells import as_text
from aheadscore.read.spark import SparkSource
from aheadscore.table.input import Input, open_input
from aheadscore.table.kept.mixing import in_place_of_forecasts
from aheadscore.table.kept.storing import ON_SPARK, TOO_MANY, KeptRows
from aheadscore.table.kept.writing import ONE_MODEL, column_names
from aheadscore.table.remarks import REISSUED, Remark
from aheadscore.table.settings import Settings
from aheadscore.table.unread import notes_on_shared_rows, with_answers
from aheadscore.times.frequency import UnknownFrequency
from aheadscore.tracking.files import LostFile
from aheadscore.tracking.kept_rows import IN_SHARED
from aheadscore.tracking.pending import PendingRun
from aheadscore.tracking.record import DailyRecord, Entry

VERSION_COL = "model_version"
_CENTURY = 36_500
_WIDER = (0, 7, 366)
"""Rows that are too few to show their frequency are read again as if it were weekly, and then yearly."""
_CHOOSING = (
    "where",
    "aggregate",
    "stamp",
    "timezone",
    "first_step",
    "gap",
    "steps",
    "positive",
    "weight_col",
    "totals",
)
"""The options that choose a table's forecasts and say what they are for."""
_SCORING = ("season", "scale", "absent", "train_end", "by", "baseline_col", "hierarchy")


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
    lead: int | None = None
    """The longest lead time in samples, if it is known. Forecasts for days to come are read for twice as long."""

    @classmethod
    def guessed(cls, asked: Calendar, entry: ModelConfig, latest: Entry | None) -> Reach:
        """Only the rows tell the frequency and the lead time. So go by the latest run, or else begin with little."""
        params = latest.run.data.params if latest else {}
        freq = entry.options.freq or params.get("aheadscore.freq") or params.get("freq")
        lead = int(latest.tag("lead") or 0) if latest else 0
        return cls(asked, entry.history_used + lead if freq else 0, lead=lead or None).spaced(sample_days(freq))

    def spaced(self, days: float) -> Reach:
        return replace(self, calendar=replace(self.calendar, sample_days=days))

    def widened(self, days: float) -> Reach:
        """The reach as for samples that are at least so many days apart, with a history as long in days as before."""
        days = max(days, self.calendar.sample_days)
        return replace(self, samples=round(self.samples * self.calendar.sample_days / days)).spaced(days)

    def covers(self, needed: Reach) -> bool:
        coarser = needed.calendar.sample_days > self.calendar.sample_days
        spare = timedelta(1)  # of the two days that are always added
        sees_the_end = self.lead is None or (needed.lead or 0) < 2 * self.lead
        return not coarser and sees_the_end and self.history_from <= needed.history_from + spare

    @property
    def last_to_come(self) -> date | None:
        days = self.lead and ceil(2 * (self.lead + 1) * self.calendar.sample_days) + 2
        return self.calendar.last + timedelta(days) if days and days < _CENTURY else None

    @property
    def history_from(self) -> date:
        return self.calendar.reaching_back(self.samples)


class Reader:
    def __init__(
        self,
        item: Item,
        entry: ModelConfig,
        opener: Opener,
        record: DailyRecord,
        stack: ExitStack,
        without_actuals: bool,
    ) -> None:
        """What it reads stays open for as long as the `stack`."""
        self._entry, self._record, self._stack = entry, record, stack
        self._issuing = issuing(item, entry, opener, record)
        self._source = self._issuing.source
        self._version_col = self._find_version_col()
        if without_actuals:
            self._actuals = _no_actuals(self._source, entry.options, self._version_col, opener.recent)
        else:
            self._actuals = (
                opener.open(entry.actuals, "actuals") if entry.actuals and not entry.backtest else self._source
            )
        self._answers: Answer = {}
        """What keeps the reading as it is on the record, in spite of new doubts."""
        self.notes: list[str] = []
        self._input: Input
        """The sources, as they were last opened."""
        self._issuers: list[Issuer] = []
        self._freq: int | str | None = None
        self._at_starts: bool | None = None
        """Whether the periods that `aggregate` makes are stamped at their starts, once rows have shown it."""
        self._withheld = None
        if isinstance(self._source, SparkSource) or isinstance(self._actuals, SparkSource):
            self._withheld = ON_SPARK
        elif entry.keep_rows is None and record.side.is_shared:
            self._withheld = IN_SHARED
        self._keeps = entry.keep_rows is not False and self._withheld is None
        self._pending = PendingRun(record) if self._keeps and entry.forecasts else None
        self.pending_files = self._pending.files if self._pending else []

    def stock(self) -> Stock | None:
        """The rows that have been kept, unless none are. Ask once the sources have been opened."""
        names = [
            column_names(Settings(self._input.options, (own,), self._input.actuals), ONE_MODEL)
            for own in self._input.models
        ]
        models = [own["models"][0] for own in names]
        values = (name for own in models for name in (own["point"], *dict(own["quantiles"]).values(), own["draws"]))
        layout = Layout(names[0]["series"], list(dict.fromkeys(filter(None, values))))
        return Stock(self._record, layout, self.reading, self._pending) if self._keeps else None

    def why_no_rows(self) -> KeptRows:
        return self._withheld or TOO_MANY

    @property
    def reading(self) -> str:
        """A hash of what chooses the forecasts. Rows that were kept under another are not these forecasts."""
        options, roles = self._entry.options, self._input.models[0]
        keys = roles.series, roles.time, roles.origin, roles.id, roles.model and roles.name
        named = roles.forecast if self._entry.forecasts and not self._entry.forecasts.by_version else None
        given = [getattr(options, name) for name in _CHOOSING], options.aggregate and options.freq
        return fingerprint(keys, named, given, self._record.timezone, self._entry.prediction_choices)[:16]

    def scoring(self, version: str) -> str:
        """A hash of what gives a version's rows their actuals and scales."""
        given = [getattr(self._entry.options, name) for name in _SCORING]
        trained = [issuer.train_end for issuer in self._issuers if issuer.version == version]
        actuals = self._input.actuals and self._input.actuals.describe()
        return fingerprint(given, any(trained) and trained, actuals, self._entry.history)[:16]

    def read(self, guess: Reach, merged: pa.Table | None = None) -> OpenTables:
        """The sources, or some `merged` forecasts with their actuals. They are read again if the guess fell short."""
        history = self._entry.history_used
        opened = self._open if merged is None else partial(self._open_merged, merged)
        with ExitStack() as stack:
            for days in _WIDER:
                stack.close()
                with suppress(*(() if days == _WIDER[-1] else (NoForecasts, UnknownFrequency))):
                    job = opened(stack, guess.widened(days), open_ended=days > 0)
                    if _shows_frequency(job.settings):
                        break
            self._check(job.settings)
            lead = max(job.map(longest_lead))
            needed = replace(guess, samples=history and history + lead, lead=lead)
            needed = needed.spaced(sample_days(job.settings.grid.freq))
            if not guess.widened(days).covers(needed):
                stack.close()
                job = opened(stack, replace(needed.widened(days), lead=None), open_ended=days > 0)
            self._stack.push(stack.pop_all())
        self._freq = None if job.settings.events else job.settings.grid.freq
        self._at_starts = job.settings.periods is not None and not job.settings.periods.offset
        issuers = self._issuers if merged is None else self._issuers_of(merged)
        begin = partial(self._sources_begin, job, partial(opened, reach=needed, open_ended=True))
        return OpenTables(job, needed.calendar, issuers, self._version_col, lead, begin)

    def _sources_begin(self, job: Job, wider: Callable[[ExitStack], Job]) -> Earliest:
        found = Earliest.of_all(job.map(sources_begin))
        if found.actual is not None:
            return found
        with ExitStack() as stack:  # an empty source, or one that holds only later days?
            return Earliest.of_all(wider(stack).map(sources_begin))

    def _issuers_of(self, merged: pa.Table) -> list[Issuer]:
        known = {issuer.version: issuer for issuer in self._issuers}
        return [known.get(version, Issuer(version)) for version in sorted(pc.unique(merged[VERSION]).to_pylist())]

    def _open_merged(self, merged: pa.Table, stack: ExitStack, reach: Reach, open_ended: bool = False) -> Job:
        """A table for each version, each in the place of the one that its forecasts were read from."""
        input, issuers = self._input, self._issuers_of(merged)
        first_read = {issuer.version: roles for issuer, roles in zip(self._issuers, input.models, strict=True)}
        tables = [
            (merged.filter(pc.equal(merged[VERSION], one.version)), first_read.get(one.version, input.models[0]))
            for one in issuers
        ]
        latest = self._record.latest()
        freq = self._freq or (latest and not input.needs_no_grid and latest.run.data.params.get("aheadscore.freq"))
        found = in_place_of_forecasts(input, tables, freq or None, [DAY], self._are_at_starts())
        if found.actuals and not found.actuals.id:
            found = replace(
                found, windows=(*found.windows[:-1], found.actuals.window(self._spans(reach, open_ended)[1]))
            )
        vet = Slicer(self._record.timezone, 0, issuers, self._version_col, {}).vet
        return stack.enter_context(open_job(replace(found, vet=vet)))

    def _are_at_starts(self) -> bool:
        """Finer forecasts are combined into periods that are stamped so, whatever `stamp` says of the source."""
        options = self._entry.options
        if self._at_starts is not None or not options.aggregate:
            return bool(self._at_starts)
        if (
            options.stamp == "end" and options.freq and sample_days(options.freq) > 1
        ):  # only rows tell what `stamp` is said of
            raise NoForecasts(
                f"There are no rows in {self._source.name}. Its kept forecasts are scored once it has some."
            )
        return options.stamp != "end"

    def _check(self, settings: Settings) -> None:
        if not all(model.time or model.origin for model in settings.models):
            raise InputError(_lacks(self._source, "time", "Name it under `options:` with time_col."))
        if settings.grid.unit == "integer":
            raise InputError(f"The times in {self._source.name} are integers. Scoring by day needs dates.")

    def _days(self, reach: Reach, open_ended: bool) -> tuple[date, date | None]:
        """The first and the last day whose forecasts the job scores, or that the alert rules look at."""
        calendar = reach.calendar
        first = before(calendar.start, RECENT_PERIODS * calendar.period)
        # A period's actuals may be stamped anywhere in it.
        beyond = timedelta(calendar.period if self._entry.options.aggregate or calendar.period > 1 else 0)
        return first, None if open_ended else calendar.last + beyond

    def _spans(self, reach: Reach, open_ended: bool) -> tuple[TimeRange | None, TimeRange | None]:
        """What to read of the forecasts, and of the actuals."""
        (first, last), options, zone = self._days(reach, open_ended), self._entry.options, self._record.timezone
        # Zeros are filled in between a series' first row and the table's last, wherever those are.
        actuals = None if options.absent else times_of(min(first, reach.history_from), last, zone)
        if self._entry.forecasts:
            first = min(first, reach.counted_from or first)
            if self._keeps and last:
                last = reach.last_to_come
        forecasts = times_of(first, last, zone)
        return (None, None) if options.steps == "from-start" and self._keeps else forecasts, actuals

    def _open(self, stack: ExitStack, reach: Reach, open_ended: bool = False) -> Job:
        calendar, options, (first, last) = reach.calendar, self._entry.options, self._days(reach, open_ended)
        issued = self._issuing.tables(calendar, first, last)
        self._issuers = [one.issuer for one in issued]
        predicted = not self._entry.forecasts
        models = [(one.table, one.options.one_forecast_col if predicted else None) for one in issued]
        if predicted:
            options = issued[0].options.model_copy(update={"forecast_col": None})
        extra, spans = (self._version_col, INPUTS), self._spans(reach, open_ended)

        def opened(own: Options) -> Input:
            """A table is opened again for options that an answer has added."""
            again = {id(self._actuals): self._actuals} | {id(table): table for table, _ in models}
            if own != options:
                again = {key: one.reopened(own) if isinstance(one, Source) else one for key, one in again.items()}
            tables = [(again[id(table)], name) for table, name in models]
            actuals = again[id(self._actuals)]
            found = open_input(tables, actuals, own, extra=extra, spans=spans, by_day=True)
            as_hashed = {name: getattr(options, name) for name in self._answers if name not in UNHASHED}
            vet = Slicer(self._record.timezone, 0, self._issuers, self._version_col, {}).vet
            self._input = replace(found, options=own.model_copy(update=as_hashed), vet=vet)
            return self._input

        given = {name: value for name, value in options if value != Options.model_fields[name].default}
        try:
            return self._sure(stack, Call(opened, self._check_rows, given))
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
                raise call.question(doubt).without_values() if doubt.answers else doubt from None
            self._answers |= answer
            self.notes.append(f"{doubt.finding} It is read as before. To settle that, set {as_keywords(answer)}.")
        return self._sure(stack, call)

    def _check_rows(self, job: Job) -> None:
        """The doubts that `score` raises. Bad rows are one if an option explains them, unless there is a record."""
        self._check_one_model(job.input)
        found = job.map(lambda batch, _: (batch.tables[-1].remarks, batch.faults))
        for fault in (with_answers(fault, job.input) for _, faults in found for fault in faults):
            if fault.answers and (self._record.latest() is None or self._as_on_record(fault)):
                raise fault
        added = [one for remarks, _ in found for one in remarks]
        list(notes_on_shared_rows(job.input, [Remark(REISSUED), *added], False))

    def _check_one_model(self, input: Input) -> None:
        """Registered models may share a table, in which a column names them."""
        source, options, name = input.sources[0], input.options, self._record.model
        settled = {*map(column_key, (*(options.where or ()), *(options.ignore_cols or ()), *(options.by or ())))}
        for column in unread(source, input.models[0], options, input.extra) if self._entry.forecasts else ():
            if column_key(column) in USUAL_NAMES["model"] and column_key(column) not in settled:
                names = set(as_text(source.distinct({column: Kind.ID}, input.windows[0])[column]).to_pylist())
                if name in names and len(names) > 1:
                    finding = f"The column {column!r} names other models beside {name!r}."
                    own = {"where": {**(options.where or {}), column: [name]}}
                    raise Doubt(finding, "Keep its own rows with where.", [own], options.ignoring(column))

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


def _no_actuals(forecasts: Source, options: Options, version_col: str, span: TimeRange | None) -> Source:
    """An empty table with the columns that these forecasts and options expect of the actuals."""
    roles = find_models(forecasts, options, True, [version_col], span=span)[0]
    named = (*(options.where or ()), *(options.ignore_cols or ()), *options.carried_cols, options.vintage_col)
    lacking = (name for name in named if name and not match(forecasts.columns, name))
    kinds = dict.fromkeys(filter(None, (*roles.series, roles.id, *lacking)), pa.string())
    kinds |= {roles.time or "time": pa.timestamp("us"), options.actual_col or "actual": pa.float64()}
    return open_source(pa.schema(kinds).empty_table(), options, "actuals")


def _shows_frequency(settings: Settings) -> bool:
    """Whether the rows read are enough to tell it, or are events, which need none."""
    return settings.events or (settings.grid.freq is not None and settings.spacing_seen)


def _lacks(source: Source, what: str, fix: str) -> str:
    return f"There is no column of {what} in {source.name}, whose columns are {listing(source.columns)}. {fix}"
