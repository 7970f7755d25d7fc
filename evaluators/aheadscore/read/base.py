"""What every kind of table offers to the code that scores it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum

import pyarrow as pa


class Kind(Enum):
    """What a column is wanted as. Text is parsed to fit; the comments give the Arrow types that come back."""

    ID = "id"  # as stored; text stays text, so that `06`, `6` and `NA` are three ids
    TIME = "time"  # timestamp (zoned or not), date or integer
    NUMBER = "number"  # integer, float, decimal or boolean
    LABEL = "label"  # boolean or numeric if every cell is, else text
    CLOCK = "clock"  # a time of day, as a duration since midnight
    DRAWS = "draws"  # a list of numbers in each cell, as stored


@dataclass(frozen=True)
class Window:
    """The times that a caller needs, both ends included. A source may return more rows, never fewer."""

    column: str
    start: datetime | None = None
    end: datetime | None = None


class Source(ABC):
    """A table that has not been read yet."""

    name: str
    """How messages refer to it. Never holds a secret."""

    columns: list[str]

    numeric: frozenset[str]
    """The columns that hold numbers or booleans, as far as the schema or the first rows tell."""

    lists: frozenset[str] = frozenset()
    """The columns that hold a list of numbers in each cell."""

    index: tuple[str, ...] = ()
    """The columns that were levels of a pandas index."""

    dated_index: bool = False
    """Whether the last of them holds dates or periods."""

    numbered: bool = False
    """Whether the index is pandas' default, which only numbers the rows."""

    ordered: bool = True
    """Whether the rows come in an order that means something. A query without ORDER BY gives them in any."""

    periods: Mapping[str, str] = {}
    """The frequency of each pandas period column, whose values are handed over as the periods' starts."""

    def rows(self) -> int | None:
        """About how many rows reading would bring into memory. None if that is not known; 0 if they are there now."""
        return None

    @abstractmethod
    def batches(self, wanted: Mapping[str, Kind], window: Window | None = None) -> Iterator[pa.Table]:
        """The wanted columns, in pieces of bounded size that all have one schema. At least one piece, maybe empty."""

    def read(self, wanted: Mapping[str, Kind], window: Window | None = None) -> pa.Table:
        return pa.concat_tables(self.batches(wanted, window))


def is_numeric(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def is_number_list(kind: pa.DataType) -> bool:
    tests = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(test(kind) for test in tests) and is_numeric(kind.value_type)


def column_key(name: str) -> str:
    """What two spellings of one column's name share."""
    return name.strip().casefold()


def plain_type(kind: pa.DataType) -> pa.DataType:
    """A type whose batches stand alone: no dictionary, and no views into shared buffers."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if pa.types.is_string_view(kind) else kind
