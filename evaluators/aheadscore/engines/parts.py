"""What every engine offers, and the one that holds its tables in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import pyarrow as pa

from aheadscore.errors import InputError, first_fault
from aheadscore.sources.base import Kind, Source, Window
from aheadscore.tables.decode import Reading, decode
from aheadscore.tables.part import Part

T = TypeVar("T")


@dataclass(frozen=True)
class Input:
    """One table, and what to read of it."""

    source: Source
    wanted: Mapping[str, Kind]
    window: Window | None
    series: tuple[str, ...]


class Parts(Protocol):
    def map(self, work: Callable[[Part], T]) -> list[T]:
        """The work's result for each part. Bad input raises what it would raise if all parts were one."""


class InMemory:
    def __init__(self, tables: Sequence[pa.Table], reading: Reading) -> None:
        self._part = decode(tables, reading)

    def map(self, work: Callable[[Part], T]) -> list[T]:
        return [work(self._part)]


def attempt(work: Callable[[Part], T], read: Callable[[], Sequence[pa.Table]], reading: Reading) -> T | InputError:
    """Work on one of several parts, keeping its fault for `settle`."""
    try:
        return work(decode(read(), reading))
    except InputError as fault:
        return fault.with_traceback(None)


def settle(outcomes: Iterable[T | InputError]) -> list[T]:
    outcomes = list(outcomes)
    if faults := [outcome for outcome in outcomes if isinstance(outcome, InputError)]:
        raise first_fault(faults)
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)]
