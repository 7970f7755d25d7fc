"""What every engine offers, and the one that holds its tables in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import pyarrow as pa

from aheadscore.errors import InputError, first_fault
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.decode import Reading, decode
from aheadscore.read.base import Kind, Source, Window

T = TypeVar("T")


@dataclass(frozen=True)
class Input:
    """One table, and what to read of it."""

    source: Source
    wanted: Mapping[str, Kind]
    window: Window | None
    series: tuple[str, ...]


class Batches(Protocol):
    def map(self, work: Callable[[SeriesBatch], T]) -> list[T]:
        """The work's result for each part. Bad input raises what it would raise if all parts were one."""


class InMemory:
    def __init__(self, tables: Sequence[pa.Table], reading: Reading) -> None:
        self._batch = decode(tables, reading)

    def map(self, work: Callable[[SeriesBatch], T]) -> list[T]:
        return [work(self._batch)]


def attempt(
    work: Callable[[SeriesBatch], T], read: Callable[[], Sequence[pa.Table]], reading: Reading
) -> T | InputError:
    """Work on one of several parts, keeping its fault for `settle`."""
    try:
        return work(decode(read(), reading))
    except InputError as fault:
        return fault.with_traceback(None)


def results_or_fault(outcomes: Iterable[T | InputError]) -> list[T]:
    outcomes = list(outcomes)
    if faults := [outcome for outcome in outcomes if isinstance(outcome, InputError)]:
        raise first_fault(faults)
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)]
