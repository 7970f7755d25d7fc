"""Cutting parts into one version's forecasts for one day. This runs wherever the parts are, Spark's executors too."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array
from aheadscore.daily.fingerprints import Mark, actual_hashes, forecast_hashes
from aheadscore.errors import InputError
from aheadscore.kernel import Pairs, SumTables, pair_batch, sum_batch
from aheadscore.prepare.batch import Forecasts, SeriesBatch
from aheadscore.prepare.decode import with_train_end
from aheadscore.prepare.settings import Settings
from aheadscore.prepare.times import DAY, NULL, Times

VersionDay = tuple[str, date]
UNNAMED = ""
"""The version of rows that name none and cannot be credited to one."""
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class Issuer:
    """Who issued a table of forecasts: one version, or else those that its rows name."""

    version: str | None = None
    train_end: Any = None


@dataclass(frozen=True)
class Slicer:
    timezone: str
    history: int
    issuers: Sequence[Issuer]
    """One for each table of forecasts."""
    version_col: str
    credits: Mapping[date, str]
    """The version of each day's rows that name none."""

    def marks(self, batch: SeriesBatch, settings: Settings, first: date, last: date) -> dict[VersionDay, Mark]:
        """A mark of the rows and the history of each slot up to `last`; before `first`, only of their number."""
        marks = {}
        history = _History(batch, settings, self.history)
        actuals, tables = actual_hashes(batch), [forecast_hashes(batch, table) for table in batch.forecasts]
        for slot, table, rows in self._slots(batch, settings):
            if slot[1] < first:
                marks[slot] = Mark(len(rows))
            elif slot[1] <= last:
                used = history.used_by(batch.forecasts[table], rows)
                marks[slot] = Mark.of(tables[table][rows], actuals[used])
        return marks

    def summed(
        self, batch: SeriesBatch, settings: Settings, wanted: Collection[VersionDay]
    ) -> dict[VersionDay, SumTables]:
        summed = {}
        history = _History(batch, settings, self.history)
        for slot, table, rows in self._slots(batch, settings):
            if slot in wanted:
                own = replace(batch, forecasts=(self._take(batch, settings, table, rows),))
                own = own.select([np.arange(len(rows))], history.used_by(batch.forecasts[table], rows))
                summed[slot] = sum_batch(own, self.settings_of(settings, slot[0]))
        return summed

    def pairs(
        self, batch: SeriesBatch, settings: Settings, versions: Sequence[str], first: date, last: date, loss: str
    ) -> Pairs | None:
        """Two versions' losses on the rows of these days that both forecast. None if neither has any here."""
        slots = [(slot[0], rows) for slot, _, rows in self._slots(batch, settings) if first <= slot[1] <= last]
        history, used, tables = _History(batch, settings, 0), [], []
        for version in versions:
            rows = np.concatenate([np.empty(0, np.int64), *(rows for issuer, rows in slots if issuer == version)])
            tables.append(self._take(batch, settings, self._table_of(version), rows))
            used.append(history.used_by(tables[-1], np.arange(len(rows))))
        if not any(map(len, tables)):
            return None
        both = replace(batch, forecasts=tuple(tables), actuals=history.actuals.take(np.logical_or(*used)))
        return pair_batch(both, self.settings_of(settings, *versions), loss)

    def settings_of(self, settings: Settings, *versions: str) -> Settings:
        """The settings for these versions' tables alone. Grid, season, scale and bins stay the whole model's."""
        tables = [self._table_of(version) for version in versions]
        own, train_end = settings.of_models(tables), self.issuers[tables[0]].train_end
        if train_end is None:
            return own
        return replace(own, options=own.options.model_copy(update={"train_end": train_end}))

    def _table_of(self, version: str) -> int:
        for table, issuer in enumerate(self.issuers):
            if issuer.version in (version, None):
                return table
        raise InputError(f"There is no file of forecasts for version {version}.")

    def _take(self, batch: SeriesBatch, settings: Settings, table: int, rows: Array) -> Forecasts:
        """Some rows. Whatever a sample column says, those that the version was trained on are in-sample."""
        taken, train_end = batch.forecasts[table].take(rows), self.issuers[table].train_end
        if train_end is None or not len(taken):
            return taken
        guard = settings.options.model_copy(update={"train_end": train_end, "timezone": settings.zone or self.timezone})
        trained = with_train_end(replace(taken, in_sample=None), guard).in_sample
        return replace(taken, in_sample=trained if taken.in_sample is None else taken.in_sample | trained)

    def _slots(self, batch: SeriesBatch, settings: Settings) -> Iterator[tuple[VersionDay, int, Array]]:
        """Each version and day that has rows, with their table and their positions in it."""
        for index, (table, issuer) in enumerate(zip(batch.forecasts, self.issuers, strict=True)):
            if not len(table):
                continue
            column = None if issuer.version else table.extra.get(self.version_col)
            codes, names = (np.zeros(len(table), np.int64), [issuer.version]) if column is None else _versions(column)
            keys = self._local_days(table.time, settings) * len(names) + codes
            order = np.argsort(keys, kind="stable")
            groups: dict[VersionDay, list[Array]] = {}
            for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
                number, code = divmod(int(keys[rows[0]]), len(names))
                day = date.fromordinal(_EPOCH + number)
                groups.setdefault((names[code] or self.credits.get(day, UNNAMED), day), []).append(rows)
            yield from ((slot, index, np.concatenate(rows)) for slot, rows in groups.items())

    def _local_days(self, times: Times, settings: Settings) -> Array:
        """A date is its own day. A time without a zone is in the options' zone, if that is not the config's."""
        if times.kind == "naive" and settings.grid.unit == "elapsed" and settings.zone not in (None, self.timezone):
            instants = times.instants(settings.zone)
            times = Times(np.where(instants == NULL, times.values, instants), "zoned")  # scoring refuses the NULLs
        return times.wall(self.timezone) // DAY


class _History:
    """Picks the actuals that some forecasts are scored with, so that nothing depends on how much else was read."""

    def __init__(self, batch: SeriesBatch, settings: Settings, samples: int) -> None:
        assert batch.actuals is not None
        self.actuals, self._grid, self._series_count = batch.actuals, settings.grid, batch.series_count
        self._positions = settings.grid.positions(self.actuals.time)
        self._known = ~np.isnan(np.asarray(self.actuals.actual))
        self._reach = samples * settings.grid.width if settings.task == "forecasting" else 0

    def used_by(self, table: Forecasts, rows: Array) -> Array:
        """A mask of the actuals of the rows' series, from the history before their first time up to their last."""
        times = self._grid.positions(table.time[rows])
        if not len(times := times[times != NULL]):
            return np.zeros(len(self.actuals), bool)
        present = np.zeros(self._series_count, bool)
        present[table.series[rows]] = True
        start = max(int(times.min()) - self._reach, NULL + 1)
        return (
            self._known & present[self.actuals.series] & (self._positions >= start) & (self._positions <= times.max())
        )


def _versions(column: pa.ChunkedArray) -> tuple[Array, list[str | None]]:
    """A code for each row, and the version number that each code stands for."""
    codes, values = pd.factorize(pc.cast(column, pa.string()).to_pandas(), use_na_sentinel=False)
    names: list[str | None] = []
    for value in values:
        text = "" if pd.isna(value) else value.strip()
        number = re.fullmatch(r"[vV]?(\d+)(\.0*)?", text)
        if not number and text not in ("", "nan"):
            raise InputError(
                f"The forecasts give {text!r} as a version. Store the number of the registered version that issued "
                "them, such as 3, or name the column that holds it with version_col."
            )
        names.append(number and str(int(number[1])))
    return codes, names
