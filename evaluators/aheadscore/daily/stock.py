"""The rows that the job has kept of one model, and when it must fall back on them.

While the sources hold all that was kept, none of it is read: a run's fingerprint and a pending file's name show that.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from aheadscore.api import score
from aheadscore.blocks import Array
from aheadscore.daily.merging import (
    DAY,
    FILLED,
    NAMED,
    VERSION,
    Changes,
    Layout,
    merged_forecasts,
    summed,
    with_column,
    without_repeats,
)
from aheadscore.errors import MissingForecastWarning
from aheadscore.metrics import Metric
from aheadscore.results import Report
from aheadscore.table.carried import SCALES
from aheadscore.table.kept.storing import as_parquet
from aheadscore.tracking.contents import ROWS_FILE
from aheadscore.tracking.files import LostFile
from aheadscore.tracking.pending import PendingFile, PendingRun
from aheadscore.tracking.record import DailyRecord, Entry, VersionDay

MOST_PENDING = 25_000_000


@dataclass(frozen=True)
class Recovered:
    """The source's forecasts with the kept ones that it lacks or has changed."""

    table: pa.Table | None = None
    taken: Collection[VersionDay] = ()
    """The days that have such rows."""
    refused: Mapping[VersionDay, int] = field(default_factory=dict)
    """How many changes were not taken."""


class Stock:
    def __init__(self, record: DailyRecord, layout: Layout, reading: str, run: PendingRun | None) -> None:
        """`reading` is the hash of the options that choose the rows. Rows that others chose are not used."""
        self._record, self.layout, self._reading = record, layout, reading
        self._run = run
        self.files = [file for file in self._run.files if file.reading == reading] if self._run else []
        self._rows: dict[str, pa.Table | None] = {}
        self._hashed: tuple[pa.Table, Array] | None = None
        self.notes: list[str] = []

    def rows_of(self, run: Entry) -> pa.Table | None:
        if run.id not in self._rows:
            wanted = run.tag("kept_rows") and run.tag("reading").startswith(self._reading)
            self._rows[run.id] = rows_in(self._record, run) if wanted else None
            if wanted and self._rows[run.id] is None:
                self.notes.append(f"The rows that the run {run.run.info.run_name!r} kept are gone or unreadable.")
        return self._rows[run.id]

    @cached_property
    def pending(self) -> list[pa.Table]:
        return [pq.read_table(pa.BufferReader(self._run.read(file))) for file in self.files] if self._run else []

    def holds_no_more_than(self, fresh: pa.Table) -> bool:
        """Whether these rows of the source include every pending forecast, as it was kept."""
        masks = (_from(fresh, file.first_day) & (origins_of(fresh) <= file.newest_origin) for file in self.files)
        return [summed(self._hashes(fresh)[mask]) for mask in masks] == [file.digest for file in self.files]

    def _hashes(self, table: pa.Table) -> Array:
        """A job usually checks and keeps the same table, so its rows are hashed once."""
        if self._hashed is None or self._hashed[0] is not table:
            self._hashed = table, self.layout.hashes(table, [VERSION])
        return self._hashed[1]

    def kept(self, runs: Iterable[Entry], with_pending: bool) -> pa.Table | None:
        tables = [of_slot(rows, (run.version, run.day)) for run in runs if (rows := self.rows_of(run)) is not None]
        tables += self.pending if with_pending else []
        return without_repeats(tables, self.layout) if tables else None

    def recover(
        self, kept: pa.Table | None, source: Callable[[set[date]], pa.Table | None], taking: Changes
    ) -> Recovered:
        """`source` gives the source's rows for at least some days."""
        if kept is None:
            return Recovered()
        if (fresh := source({day for _, day in slots_of(kept)})) is None:
            return Recovered(with_column(kept, "actual", np.full(len(kept), np.nan)), slots_of(kept))
        table, taken, refused = merged_forecasts(fresh, kept, self.layout, taking)
        return Recovered(table, slots_of(table.filter(taken)), slots_of(table.filter(refused)))

    def keep_pending(self, table: pa.Table | None, written: Collection[VersionDay]) -> None:
        """Make these the pending forecasts, but for the days that are `written`, unless they are already."""
        if self._run is None:
            return
        if table is None or not (wanted := ~in_slots(table, written)).any():
            self._run.replace_all(None)
            return
        if np.count_nonzero(wanted) > MOST_PENDING:
            days = _day_numbers(table)
            wanted &= days < np.sort(days[wanted])[MOST_PENDING]
            self.notes.append(f"Only the first {wanted.sum():,} forecasts for days to come are kept, near the limit.")
        digest = summed(self._hashes(table)[wanted])
        if [(file.reading, file.digest) for file in self._run.files] != [(self._reading, digest)] and wanted.any():
            table = _as_issued(table).filter(wanted)
            file = PendingFile(0, self._reading, pc.min(table[DAY]).as_py(), int(origins_of(table).max()), digest)
            self._run.replace_all(file, as_parquet(table))
        if len(self.files) < len(self._run.files):
            self.notes.append("The forecasts that were kept for days to come are dropped, as other options chose them.")


def rows_in(record: DailyRecord, run: Entry) -> pa.Table | None:
    """None if the run has kept none, or has lost them."""
    with suppress(LostFile, pa.ArrowException):
        return pq.read_table(pa.BufferReader(record.read(run, ROWS_FILE))) if run.tag("kept_rows") else None
    return None


def report_on(rows: pa.Table, own_metrics: Sequence[Metric]) -> Report:
    with warnings.catch_warnings(action="ignore", category=MissingForecastWarning):
        return score(rows, metrics=own_metrics or None)


def _as_issued(table: pa.Table) -> pa.Table:
    """Without what scoring gives a row. `naive` stays, as it may be the user's own baseline."""
    issued = table.select([name for name in table.column_names if name not in (*SCALES[1:], NAMED, FILLED)])
    return with_column(issued, "actual", pa.nulls(len(table), pa.float64()))


def of_slot(table: pa.Table, slot: VersionDay) -> pa.Table:
    """A run's rows, with its version and day."""
    table = with_column(table, VERSION, pa.repeat(slot[0], len(table)))
    return with_column(table, DAY, pa.repeat(slot[1], len(table)))


def slots_of(table: pa.Table) -> dict[VersionDay, int]:
    """The rows of each version and day."""
    counts = table.group_by([VERSION, DAY]).aggregate([([], "count_all")]).to_pylist()
    return {(one[VERSION], one[DAY]): one["count_all"] for one in counts}


def in_slots(table: pa.Table, slots: Collection[VersionDay]) -> Array:
    days, found = _day_numbers(table), np.zeros(len(table), bool)
    for version in {version for version, _ in slots}:
        own = pa.array([day for whose, day in slots if whose == version]).cast(pa.int32()).to_numpy()
        found |= np.isin(days, own) & pc.equal(table[VERSION], version).to_numpy()
    return found


def origins_of(table: pa.Table) -> Array:
    """In microseconds. A row that has none goes by its time."""
    return pc.coalesce(*(table[name].cast(pa.int64()) for name in ("origin", "time"))).to_numpy()


def _day_numbers(table: pa.Table) -> Array:
    return table[DAY].cast(pa.int32()).to_numpy()


def _from(table: pa.Table, day: date) -> Array:
    return pc.greater_equal(table[DAY], day).to_numpy()
