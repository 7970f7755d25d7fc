"""What every engine offers, and the one that holds its tables in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import pyarrow as pa

from aheadscore.errors import InputError, first_fault
from aheadscore.options import Options
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.columns import Columns
from aheadscore.prepare.decode import Reading, decode
from aheadscore.prepare.reshape import reshape
from aheadscore.read.base import Kind, Source, Window

T = TypeVar("T")


@dataclass(frozen=True)
class Input:
    """One table, and what to read of it."""

    source: Source
    wanted: Mapping[str, Kind]
    window: Window | None
    series: tuple[str, ...]


@dataclass(frozen=True)
class Decoder:
    """Turns the stored rows of some whole series into a batch. On Spark it is sent to the executors."""

    reading: Reading
    roles: tuple[Columns, ...]
    """One for each stored table."""
    source_of: tuple[int, ...]
    """For each table of the reading, the stored one that it is made from. Each model in rows has its own."""

    @property
    def options(self) -> Options:
        return self.reading.options

    def __call__(self, stored: Sequence[pa.Table]) -> SeriesBatch:
        reading, tables = self.reading, []
        for number, columns, own in zip(self.source_of, reading.roles, reading.own_columns, strict=True):
            tables.append(reshape(stored[number], columns, own.values(), reading.extra))
        return decode(tables, reading)


class Batches(Protocol):
    def map(self, work: Callable[[SeriesBatch], T]) -> list[T]:
        """The work's result for each batch. Bad input raises what it would raise if all batches were one."""


class InMemory:
    def __init__(self, tables: Sequence[pa.Table], decoder: Decoder) -> None:
        self._batch = decoder(tables)

    def map(self, work: Callable[[SeriesBatch], T]) -> list[T]:
        return [work(self._batch)]


def attempt(
    work: Callable[[SeriesBatch], T], read: Callable[[], Sequence[pa.Table]], decoder: Decoder
) -> T | InputError:
    """Work on one of several batches, keeping its fault for `results_or_fault`."""
    try:
        return work(decoder(read()))
    except InputError as fault:
        return fault.with_traceback(None)


def results_or_fault(outcomes: Iterable[T | InputError]) -> list[T]:
    outcomes = list(outcomes)
    if faults := [outcome for outcome in outcomes if isinstance(outcome, InputError)]:
        raise first_fault(faults)
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)]
