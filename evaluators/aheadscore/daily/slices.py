"""Cutting batches into one version's forecasts for one day. This runs wherever they are, on Spark's executors too."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, fill
from aheadscore.columns import Columns
from aheadscore.daily.alerts import Probe, probe_batch
from aheadscore.daily.extent import Extent
from aheadscore.daily.fingerprints import Mark, actual_hashes, forecast_hashes
from aheadscore.daily.history import Timing, UsedActuals
from aheadscore.daily.merging import DAY as DAY_COLUMN
from aheadscore.daily.merging import FILLED, HISTORY, NAMED, VERSION
from aheadscore.errors import BadRows, Check, InputError
from aheadscore.kernel import Pairs, SumTables
from aheadscore.kernel.align import align
from aheadscore.kernel.levels import Members
from aheadscore.kernel.scoring import merge_batches, scored_rows, sum_each_model, sum_shared_rows
from aheadscore.metrics import Metric
from aheadscore.results import Report
from aheadscore.table import checks
from aheadscore.table.carried import LAG
from aheadscore.table.counting import with_steps
from aheadscore.table.decode import with_train_end
from aheadscore.table.rows import Batch, Rows
from aheadscore.table.settings import Settings
from aheadscore.times.grid import Grid
from aheadscore.times.times import DAY, NULL, Times
from aheadscore.tracking.record import VersionDay

UNNAMED = ""
"""The version of rows that name none and cannot be credited to one."""
_EPOCH = date(1970, 1, 1).toordinal()
_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Issuer:
    """Who issued a table of forecasts: one version, or else those that its rows name."""

    version: str | None = None
    train_end: Any = None
    params: Mapping[str, str] | None = None
    """Of the backtest that made them."""


@dataclass(frozen=True)
class Credit:
    """Who gets a day's rows that name no version: `version`, or `former` for those issued before it was created."""

    version: str
    created: int  # milliseconds since the epoch
    former: str
    delay: int
    """For how many samples after its origin a forecast may still be issued."""


class ScoredSlice(NamedTuple):
    """What one batch adds to a version's day."""

    sums: SumTables
    probe: Probe
    extent: Extent
    """But for the scored rows, which only the report knows."""
    filled_in: int
    kept: tuple[Rows, Members | None] | None
    """The scored rows, and their sums for upper levels."""


def report_of(slices: Sequence[ScoredSlice], settings: Settings) -> Report:
    """The report on a version's day, from what each batch adds to it."""
    (sums,), _ = merge_batches([[one.sums] for one in slices], settings)
    return Report.of(sums, settings)


class _Slice(NamedTuple):
    """A version's day in a batch: its table, its rows there, and how many of them name no version."""

    table: int
    rows: Array
    unnamed: int


@dataclass(frozen=True)
class Slicer:
    timezone: str
    history: int
    issuers: Sequence[Issuer]
    """One for each table of forecasts."""
    version_col: str
    credits: Mapping[date, Credit]

    def marks(
        self, batch: Batch, settings: Settings, first: date, last: date
    ) -> tuple[dict[VersionDay, Mark], list[tuple[BadRows, dict[VersionDay, int]]]]:
        """A mark of each version's day: of its rows and history from `first` to `last`, else only of their number.

        Also each fault of rows that were set aside, with how many of them each day has lost.
        """
        marks, batch = {}, _counted(batch, settings)
        history = UsedActuals(batch, settings, self.history)
        actuals = actual_hashes(history.actuals)
        for slot, (table, rows, unnamed) in self._slices(batch, settings).items():
            hashes: tuple[Array, ...] = ()
            if first <= slot[1] <= last:
                timing = Timing.of(batch.forecasts[table], settings.grid, rows)
                used = history.used_by(timing)
                earlier = history.owed_to_origin(used, timing)
                hashes = (
                    forecast_hashes(batch.forecasts[table].take(rows)),
                    actuals[used[~earlier]],
                    actuals[used[earlier]],
                )
            marks[slot] = Mark(len(rows), unnamed, *(int(some.sum()) for some in hashes))
        return marks, [(fault, self._days_of(fault.rows, settings)) for fault in batch.faults]

    def _days_of(self, bad: Rows, settings: Settings) -> dict[VersionDay, int]:
        if bad.roles.has_forecasts and not bad.roles.timed_by_steps and (bad.time.values != NULL).all():
            with suppress(InputError):  # the version may be what is bad
                found = replace(self, issuers=[self.issuers[bad.number]])._slices(Batch((bad,)), settings)
                return {slot: len(own.rows) for slot, own in found.items()}
        return {}

    def vet(self, batch: Batch, settings: Settings) -> None:
        """Raise what scoring any version's rows would."""
        batch, by_version = _counted(batch, settings), defaultdict(list)
        for (version, _), (table, rows, _) in self._slices(batch, settings).items():
            by_version[version, table].append(rows)
        for (_, table), days in by_version.items():
            own = self._take(batch, settings, table, _in_order(days))
            align(Batch((own,), batch.actuals), settings.of_models([table]))

    def issued(self, batch: Batch, settings: Settings, wanted: Collection[VersionDay]) -> dict[str, Rows]:
        """By version, some days' rows as they are scored, with their actuals and without their history."""
        found, batch = {}, _counted(batch, settings)
        history, slices = UsedActuals(batch, settings, 0), self._slices(batch, settings)
        plain = replace(settings, options=settings.options.model_copy(update={"hierarchy": None}))
        for version in {version for version, _ in slices.keys() & set(wanted)}:
            days = {day: own for (whose, day), own in slices.items() if whose == version and (whose, day) in wanted}
            table, sizes = self._table_of(version), [len(own.rows) for own in days.values()]
            places = np.concatenate([own.rows for own in days.values()])
            order = np.argsort(places, kind="stable")  # rows in the source's order are quicker to check
            own = self._take(batch, settings, table, places[order])
            timing = Timing.of(own, settings.grid)
            used = history.used_by(timing)
            of_day = np.arange(len(days)).repeat(sizes)[order]
            own = _with_extra(
                own,
                {
                    VERSION: pa.repeat(version, len(own)),
                    DAY_COLUMN: pa.array(list(days)).take(of_day),
                    NAMED: np.array([not one.unnamed for one in days.values()])[of_day],
                    FILLED: history.filled_in(used, timing),
                },
            )
            rows, _ = scored_rows(Batch((own,), history.actuals.take(used)), self.settings_of(plain, version))
            found[version] = _with_extra(rows, {LAG: rows.lag})
        return found

    def scored(
        self,
        batch: Batch,
        settings: Settings,
        wanted: Collection[VersionDay],
        recent_days: int,
        keeping: Collection[VersionDay] = (),
    ) -> dict[VersionDay, ScoredSlice]:
        """The alert rules also look at a version's forecasts of the `recent_days` before each day."""
        found, batch = {}, _counted(batch, settings)
        history, slices = UsedActuals(batch, settings, self.history), self._slices(batch, settings)
        for version, day in slices.keys() & set(wanted):
            table, rows, _ = slices[version, day]
            own, own_settings = self._take(batch, settings, table, rows), self.settings_of(settings, version)
            timing = Timing.of(own, settings.grid)
            used = history.used_by(timing)
            alone = Batch((own,), history.actuals.take(used))
            (sums,) = sum_each_model(alone, own_settings)

            recent = [one.rows for (v, d), one in slices.items() if v == version and 0 < (day - d).days <= recent_days]
            earlier = self._take(batch, settings, table, np.concatenate([_NO_ROWS, *recent]))
            issued = int(forecast_hashes(replace(own, actual=None, in_sample=None, columns={})).sum())
            extent = Extent(0, history.behind_scale(used, timing), 0, issued, history.earliest(timing, used))
            point = own.models[0].point
            filled, kept = history.filled_in(used, timing), None
            if (version, day) in keeping:
                behind = {HISTORY: history.behind_each(used, timing)} if self.history else {}
                own = _with_extra(own, {FILLED: filled, **behind})
                scored, members = scored_rows(replace(alone, forecasts=(own,)), own_settings)
                kept = _with_extra(scored, {LAG: scored.lag}), members
            filled_in = int((filled & (point is None or ~np.isnan(point))).sum())
            found[version, day] = ScoredSlice(sums, probe_batch(alone, earlier, own_settings), extent, filled_in, kept)
        return found

    def daily_pairs(
        self, batch: Batch, settings: Settings, versions: Sequence[str], days: Collection[date], loss: Metric
    ) -> dict[date, Pairs]:
        """Two versions' losses on the rows that both forecast, for each of these days on which either has any."""
        found, batch = {}, _counted(batch, settings)
        history, slices = UsedActuals(batch, settings, 0), self._slices(batch, settings)
        for day in days:
            rows = {
                version: slices[version, day].rows if (version, day) in slices else _NO_ROWS for version in versions
            }
            if any(map(len, rows.values())):
                found[day] = self._pair(batch, settings, history, rows, loss)
        return found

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

    def _take(self, batch: Batch, settings: Settings, table: int, rows: Array) -> Rows:
        """Some rows. Whatever a sample column says, those that the version was trained on are in-sample."""
        taken, train_end = batch.forecasts[table].take(rows), self.issuers[table].train_end
        if train_end is None or not len(taken):
            return taken
        guard = settings.options.model_copy(update={"train_end": train_end, "timezone": settings.zone or self.timezone})
        trained = with_train_end(taken, guard).in_sample
        return replace(taken, in_sample=trained if taken.in_sample is None else taken.in_sample | trained)

    def _pair(
        self, batch: Batch, settings: Settings, history: UsedActuals, rows: Mapping[str, Array], loss: Metric
    ) -> Pairs:
        tables = tuple(self._take(batch, settings, self._table_of(version), own) for version, own in rows.items())
        used = np.union1d(*(history.used_by(Timing.of(table, settings.grid)) for table in tables))
        both = Batch(tables, history.actuals.take(used))
        return sum_shared_rows(both, self.settings_of(settings, *rows), loss, reports=False)[1]

    def _slices(self, batch: Batch, settings: Settings) -> dict[VersionDay, _Slice]:
        """Each version and day that has rows. They keep their order."""
        slices: dict[VersionDay, _Slice] = {}
        for index, (table, issuer) in enumerate(zip(batch.forecasts, self.issuers, strict=True)):
            groups: dict[VersionDay, list[Array]] = defaultdict(list)
            unnamed: dict[VersionDay, int] = defaultdict(int)
            for named, day, rows in self._as_named(table, issuer, settings):
                for version, own in [(named, rows)] if named else self._credited(table, rows, day, settings):
                    groups[version, day].append(own)
                    unnamed[version, day] += 0 if named else len(own)
            slices |= {slot: _Slice(index, _in_order(rows), unnamed[slot]) for slot, rows in groups.items()}
        return slices

    def _as_named(self, table: Rows, issuer: Issuer, settings: Settings) -> Iterator[tuple[str | None, date, Array]]:
        """The rows of each day and of each version that they name."""
        if not len(table):
            return
        column = None if issuer.version else table.extra.get(self.version_col)
        codes, names = (
            (np.zeros(len(table), np.int64), [issuer.version]) if column is None else _versions(table, column)
        )
        stated = table.extra.get(DAY_COLUMN)
        days = self._local_days(table.time, settings) if stated is None else stated.cast(pa.int32()).to_numpy()
        first, count = int(days.min()), len(names)
        small = np.min_scalar_type((int(days.max()) - first + 1) * count)  # which are sorted by radix
        keys = fill(len(table), small, lambda block: (days[block] - first) * count + codes[block])
        sizes, order = np.bincount(keys), np.argsort(keys, kind="stable")
        for key, rows in zip(held := np.flatnonzero(sizes), np.split(order, sizes[held].cumsum()[:-1]), strict=True):
            number, code = divmod(int(key), count)
            yield names[code], date.fromordinal(_EPOCH + first + number), rows

    def _credited(self, table: Rows, rows: Array, day: date, settings: Settings) -> list[tuple[str, Array]]:
        credit = self.credits.get(day) or self.credits.get(date.max if day > min(self.credits, default=day) else day)
        if credit is None or credit.former == credit.version:
            return [(credit.version if credit else UNNAMED, rows)]
        created = Times(np.array([credit.created * 1000]), "zoned")
        if settings.zone is None:
            created = Times(created.wall(self.timezone), "naive")
        early = _issued_by(table, rows, settings.grid, credit.delay) < settings.grid.positions(created)[0]
        shares = (credit.former, rows[early]), (credit.version, rows[~early])
        return [(version, own) for version, own in shares if len(own)]

    def _local_days(self, times: Times, settings: Settings) -> Array:
        """A date is its own day. A time without a zone is in the options' zone, if that is not the config's."""
        if times.kind == "naive" and settings.grid.unit == "elapsed" and settings.zone not in (None, self.timezone):
            times = Times(times.instants(settings.zone), "zoned")
        return times.wall(self.timezone) // DAY


def _in_order(places: Sequence[Array]) -> Array:
    """Some rows, from several lists that are each in order."""
    return places[0] if len(places) == 1 else np.sort(np.concatenate(places))


def _issued_by(table: Rows, rows: Array, grid: Grid, delay: int) -> Array:
    """When some rows were issued, at the latest. An origin between two samples is that very time."""
    timing = Timing.of(table, grid, rows)
    latest = timing.origins + delay * grid.width
    if table.origin is None:
        return latest
    given = grid.positions(table.origin[rows])
    return np.where((given != NULL) & ((timing.times - given) % grid.width != 0), given, latest)


def counts_from_start(model: Columns) -> bool:
    return model.steps == "from-start" and not (model.origin or model.step)


def _counted(batch: Batch, settings: Settings) -> Batch:
    """Steps that count from the start of a table are counted before it is cut into days."""
    return batch.with_forecasts(
        lambda rows: with_steps([rows], settings)[0] if counts_from_start(rows.roles) and len(rows) else rows
    )


def _with_extra(rows: Rows, columns: Mapping[str, Any]) -> Rows:
    return replace(rows, extra={**rows.extra, **{name: pa.chunked_array([own]) for name, own in columns.items()}})


def _versions(table: Rows, column: pa.ChunkedArray) -> tuple[Array, list[str | None]]:
    """A code for each row, and the version number that each code stands for."""
    codes, values = pd.factorize(pc.cast(column, pa.string()).to_pandas(), use_na_sentinel=False)
    names: list[str | None] = []
    for code, value in enumerate(values):
        text = "" if pd.isna(value) else value.strip()
        number = re.fullmatch(r"[vV]?(\d+)(\.0*)?", text)
        if not number and text not in ("", "nan"):
            fix = (
                "Store the number of the registered version that issued them, such as 3, or name the column that "
                "holds it with version_col."
            )
            checks.refuse(
                table, codes == code, Check.CELLS, f"of the forecasts [gives|give] {text!r} as a version", fix
            )
        names.append(number and str(int(number[1])))
    return codes, names
