"""Reading a model's tables once, for all the days of a job."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from aheadscore.daily.alerts import COMPARISON_DAYS
from aheadscore.daily.calendar import Calendar, sample_days
from aheadscore.daily.config import ModelConfig, TableAddress
from aheadscore.daily.deployed import Item
from aheadscore.daily.fingerprints import INPUTS, feature_hashes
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
from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.registry import Version

VERSION_COL = "model_version"


@dataclass(frozen=True)
class OpenTables:
    """A model's tables, open for scoring."""

    job: Job
    calendar: Calendar
    issuers: Sequence[Issuer]
    version_col: str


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
    def read(self, asked: Calendar) -> Iterator[OpenTables]:
        """How much to read depends on the frequency, which the rows tell.

        So the frequency of the last run serves as a guess, and the tables are read again only if it was too fine.
        """
        latest = None if self._entry.options.freq else self._record.latest()
        guess = sample_days(self._entry.options.freq or (latest and latest.run.data.params.get("freq")) or None)
        with ExitStack() as stack:
            job = None
            with suppress(NoForecasts, UnknownFrequency):
                job = self._open(stack, replace(asked, sample_days=guess))
            if job is None or job.settings.grid.freq is None:  # too few rows to tell anything by
                stack.close()
                guess = max(guess, sample_days("Y"))
                job = self._open(stack, replace(asked, sample_days=guess), open_ended=True)
            self._check(job.settings)
            calendar = replace(asked, sample_days=sample_days(job.settings.grid.freq))
            if calendar.sample_days > guess:
                stack.close()
                job = self._open(stack, calendar)
            yield OpenTables(job, calendar, self._issuers, self._version_col)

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

    def _open(self, stack: ExitStack, calendar: Calendar, open_ended: bool = False) -> Job:
        entry = self._entry
        compared = COMPARISON_DAYS if len(self._item["versions"]) > 1 else 1
        forecasts, actuals = calendar.windows(compared, entry.history if entry.options.task == "forecasting" else 0)
        window = forecasts[0], None if open_ended else forecasts[1]
        stored = [_Issued(source, Issuer(version)) for version, source in self._sources.items()]
        try:
            issued = self._predict(calendar, window) if entry.features else stored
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
            raise NoForecasts(f"There are no rows in {self._source.name} since {window[0].date()}.") from None

    def _predict(self, calendar: Calendar, window: TimeRange) -> list[_Issued]:
        """By the deployed versions, and by those whose earlier days are still being revisited."""
        options, model, client = self._entry.options, self._item["model"], self._record.server.client
        features, _ = as_frame(self._source, options, window)
        recorded = {version for version, _ in self._record.current(calendar.start, calendar.last)}
        issued = []
        for version in (*self._item["versions"], *(v for v in self._item["others"] if v["version"] in recorded)):
            uri = client.get_model_version_download_uri(model, version["version"])  # a models:/ URI garbles odd names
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
