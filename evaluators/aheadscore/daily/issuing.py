"""Where a model's forecasts come from: a table of them, a table of features, or a backtest on the actuals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.backtesting.history import History
from aheadscore.backtesting.schedule import Covering
from aheadscore.daily.calendar import Calendar, before, sample_days, times_of
from aheadscore.daily.config import ModelConfig
from aheadscore.daily.deployed import Item
from aheadscore.daily.fingerprints import INPUTS, feature_hashes
from aheadscore.daily.opener import Opener
from aheadscore.daily.slices import Issuer
from aheadscore.errors import InputError, NoForecasts, worth_retrying
from aheadscore.options import Options
from aheadscore.read import Source
from aheadscore.read.stored import NoFiles
from aheadscore.times.grid import Grid
from aheadscore.tracking.predicting import as_frame, with_forecasts
from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.registry import TRAIN_END_TAG, Version, get_version, model_uri, version_tags
from aheadscore.tracking.rolling import Backtest, run_backtest

_GLANCE_DAYS, _LONG_GLANCE_DAYS = 130, 3660  # of the actuals, to learn their frequency


@dataclass(frozen=True)
class Issued:
    """One table of forecasts, and the options with which to read it."""

    table: Any
    issuer: Issuer
    options: Options


class Issuing(ABC):
    source: Source
    """The table that the forecasts are in, or are made from."""

    @abstractmethod
    def tables(self, calendar: Calendar, first: date, last: date | None) -> list[Issued]:
        """At least the forecasts for these days, or from the first on."""


def issuing(item: Item, entry: ModelConfig, opener: Opener, record: DailyRecord) -> Issuing:
    if entry.forecasts:
        return _Stored(item, entry, opener)
    return (_FromFeatures if entry.features else _FromActuals)(item, entry, opener, record)


class _Stored(Issuing):
    def __init__(self, item: Item, entry: ModelConfig, opener: Opener) -> None:
        assert entry.forecasts is not None
        sources: dict[str | None, Source] = {}
        for version in (*item["versions"], *item["others"]) if entry.forecasts.by_version else ():
            with suppress(NoFiles):
                sources[version["version"]] = opener.open(entry.forecasts, "forecasts", version["version"])
        # Either the one table of all versions, or an error that names the champion's path.
        sources = sources or {None: opener.open(entry.forecasts, "forecasts", item["versions"][0]["version"])}
        self._tables = [Issued(source, Issuer(version), entry.options) for version, source in sources.items()]
        self.source = self._tables[0].table

    def tables(self, calendar: Calendar, first: date, last: date | None) -> list[Issued]:
        return self._tables


class _Predicted(Issuing):
    """Forecasts that the job makes itself."""

    def __init__(self, item: Item, entry: ModelConfig, opener: Opener, record: DailyRecord) -> None:
        self._item, self._entry, self._record = item, entry, record
        table = entry.features or entry.actuals
        assert table is not None
        self.source = opener.open(table, "features" if entry.features else "actuals")
        self.source.lenient = False  # a model must not take a cell that cannot be read for an empty one
        self._made: dict[tuple[date, date | None], list[Issued]] = {}

    def tables(self, calendar: Calendar, first: date, last: date | None) -> list[Issued]:
        """By the deployed versions, and by those whose earlier days are still being revisited."""
        if (first, last) not in self._made:
            recorded = {version for version, _ in self._record.current(calendar.start, calendar.last)}
            retired = [version for version in self._item["others"] if version["version"] in recorded]
            self._made[first, last] = list(self._predict([*self._item["versions"], *retired], calendar, first, last))
        return self._made[first, last]

    @abstractmethod
    def _predict(self, versions: list[Version], calendar: Calendar, first: date, last: date | None) -> Iterator[Issued]:
        """Each version's table, whose column INPUTS tells whether its input has changed."""

    def _uri(self, version: Version) -> str:
        return model_uri(self._record.server.client, self._item["model"], version["version"])

    def _issuer(self, version: Version, fitted_until: Any = None) -> Issuer:
        created = datetime.fromtimestamp(version["created"] / 1000, UTC)
        tags = version_tags(get_version(self._record.server.client, self._item["model"], version["version"]))
        train_end = self._entry.options.train_end or tags.get(TRAIN_END_TAG) or fitted_until or created
        return Issuer(version["version"], train_end)


class _FromFeatures(_Predicted):
    def _predict(self, versions: list[Version], calendar: Calendar, first: date, last: date | None) -> Iterator[Issued]:
        options = self._entry.options
        features, columns = as_frame(self.source, options, times_of(first, last, self._record.timezone))
        for version in versions:
            table, found = with_forecasts(self._uri(version), features, options, env_manager=self._entry.env_manager)
            named = {"forecast_col": found.forecast_col}
            if self._entry.actuals is None:  # the features stand in for them, where other columns could be meant
                named["actual_col"] = found.actual_col or columns.actual
            reading = options.model_copy(update=named)
            yield Issued(table.assign(**{INPUTS: feature_hashes(features)}), self._issuer(version), reading)


class _FromActuals(_Predicted):
    """At each origin the model sees `history` samples, so that every job gets the same forecasts from it."""

    def _predict(self, versions: list[Version], calendar: Calendar, first: date, last: date | None) -> Iterator[Issued]:
        entry, zone, grid = self._entry, self._record.timezone, self._grid(calendar.last)
        assert entry.backtest is not None
        last, days = last or calendar.last, sample_days(grid.freq)
        reach = entry.backtest.with_gap(entry.options.gap).reach
        ahead, behind = (ceil(samples * days) + 2 for samples in (reach, entry.history))
        actuals, _ = as_frame(
            self.source,
            entry.options,
            times_of(before(first, ahead + behind), last + timedelta(ahead), zone),
            "actuals",
        )
        covering = Covering(first, last, zone, max(entry.history, 1) * timedelta(microseconds=grid.width))
        options, unreached = entry.options.model_copy(update={"freq": grid.freq}), []
        for version in versions:
            try:
                done = run_backtest(
                    self._uri(version),
                    actuals,
                    options,
                    entry.backtest,
                    covering=covering,
                    env_manager=entry.env_manager,
                )
            except NoForecasts as error:  # as for a model that cannot take new history and was trained later
                unreached.append(error)
                continue
            table = done.table.assign(**{INPUTS: _known_hashes(done, entry.backtest.known)})
            train_end = (
                options.train_end if entry.backtest.refit else self._issuer(version, done.fitted_until).train_end
            )
            yield Issued(table, Issuer(version["version"], train_end, done.params), done.options)
        if len(unreached) == len(versions):
            raise unreached[0]

    def _grid(self, last: date) -> Grid:
        """From the latest actuals or, if those are too few to tell, from those of some years."""
        try:
            if (grid := self._grid_of(last, _GLANCE_DAYS)).freq is not None:
                return grid
        except InputError as error:
            if worth_retrying(error):
                raise
        return self._grid_of(last, _LONG_GLANCE_DAYS)

    def _grid_of(self, last: date, days: int) -> Grid:
        options, window = self._entry.options, times_of(before(last, days), last, self._record.timezone)
        return History(*as_frame(self.source, options, window, "actuals"), options, ()).clock.grid


def _known_hashes(done: Backtest, known: tuple[str, ...]) -> Any:
    """Of what the model was told about each time that it forecast. The history that it saw is hashed as actuals."""
    if not known:
        return np.int64(0)
    keys = [*(done.options.series_col or ()), str(done.options.time_col)]
    told = pd.merge(done.table[keys], done.actuals[[*keys, *known]].drop_duplicates(keys), how="left", on=keys)
    return feature_hashes(told[list(known)])
