"""What every kind of table offers to the code that scores it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cached_property
from typing import Any

import pyarrow as pa

from aheadscore.options import Options
from aheadscore.read import peeks
from aheadscore.read.cells import Cells, is_numeric, plain_type, without_views
from aheadscore.read.contents import Contents, contents_of, contents_of_type, examples_among
from aheadscore.read.date_text import period_of
from aheadscore.read.window import Window

__all__ = ["SAMPLE_ROWS", "Kind", "Source", "Window", "column_key", "is_numeric", "plain_type"]

SAMPLE_ROWS = 200
"""How many rows are read to find out what a table's columns hold."""


TIME_NAMES = ("time", "timestamp", "ds", "date")


class Kind(Enum):
    """What a column is wanted as. Text is parsed to fit; the comments give the Arrow types that come back."""

    ID = "id"  # as stored; text stays text, so that `06`, `6` and `NA` are three ids
    TIME = "time"  # timestamp (zoned or not), date or integer
    NUMBER = "number"  # integer, float, decimal or boolean
    LABEL = "label"  # boolean or numeric if every cell is, else text
    CLOCK = "clock"  # a time of day, as a duration since midnight
    DRAWS = "draws"  # a list of numbers in each cell, as stored


class Source(ABC):
    """A table that has not been read yet."""

    name: str
    """How messages refer to it. Never holds a secret."""

    options: Options = Options()

    columns: list[str]

    numeric: frozenset[str]
    """The columns that hold numbers or booleans, as far as the schema or the first rows tell. `holds` is sure."""

    lists: frozenset[str] = frozenset()
    """The columns that hold a list of numbers in each cell."""

    index: tuple[str, ...] = ()
    """The columns that were levels of a pandas index."""

    dated_index: bool = False
    """Whether the last of them holds dates or periods."""

    folder_keys: frozenset[str] = frozenset()
    """The columns that come from the names of folders, such as `date=2024-03-13`."""

    numbered: bool = False
    """Whether the index is pandas' default, which only numbers the rows."""

    ordered: bool = True
    """Whether the rows come in an order that means something. A query without ORDER BY gives them in any."""

    periods: Mapping[str, str] = {}
    """The frequency of each pandas period column, whose values are handed over as the periods' starts."""

    carried: Mapping[str, Any] = {}
    """What a pandas frame holds in its `attrs`, which Parquet keeps."""

    glance: Window | None = None
    """Where rows cost money, the times to which a look that needs only some of them should keep."""

    lenient: bool = False
    """Whether a few cells that cannot be read are left empty, with the reason in the further column UNREAD."""

    reopened: Callable[[Options], Source]
    """Opens the same table with other options."""

    def rows(self) -> int | None:
        """About how many rows reading would bring into memory. None if that is not known; 0 if they are there now."""
        return None

    @abstractmethod
    def batches(self, wanted: Mapping[str, Kind], window: Window | None = None) -> Iterator[pa.Table]:
        """The wanted columns, in pieces of bounded size that all have one schema. At least one piece, maybe empty."""

    def read(self, wanted: Mapping[str, Kind], window: Window | None = None) -> pa.Table:
        return pa.concat_tables(self.batches(wanted, window))

    def holds(self, column: str) -> Contents:
        """What a column holds, wherever in the table its values stand."""
        return contents_of_type(self.stored_type(column)) or contents_of(self.examples(column), self.options)

    def holds_cells(self, column: str) -> bool:
        """Whether each cell is one value, and not a list or a record."""
        return not pa.types.is_nested(self.stored_type(column))

    def examples(self, column: str) -> Cells:
        """Some filled cells. Text is trimmed."""
        self.look_over([column])
        if column in self._examples:
            return self._examples[column]
        return examples_among(self.first_cells(column)[:SAMPLE_ROWS], self.options)

    def look_over(self, columns: Iterable[str]) -> None:
        """Draw examples, in one pass, of those columns whose type does not say what they hold."""
        untyped = [name for name in columns if contents_of_type(self.stored_type(name)) is None]
        found: dict[str, list[Cells]] = {name: [] for name in untyped if name not in self._examples}
        for table in self.cells_of(list(found)) if found else ():
            for name, examples in found.items():
                examples.append(examples_among(without_views(table[name]), self.options))
        for name, examples in found.items():
            kinds = {own.type for own in examples if len(own)}
            kind = kinds.pop() if len(kinds) == 1 else pa.string()
            chunks = [chunk for own in examples if len(own) for chunk in own.cast(kind).chunks]
            self._examples[name] = examples_among(pa.chunked_array(chunks, kind), self.options)

    @cached_property
    def _examples(self) -> dict[str, Cells]:
        return {}

    def cells_of(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The cells that examples are drawn from. Of a database, whose rows have no order, the first will do."""
        yield pa.table({name: self.first_cells(name) for name in columns})

    def stored_type(self, column: str) -> pa.DataType:
        return self.first_cells(column).type

    def first_cells(self, column: str) -> pa.ChunkedArray:
        """The first cells as they are stored. A source overrides this to get them cheaply, and whatever their type."""
        return next(self.batches({column: Kind.DRAWS if column in self.lists else Kind.ID}))[column]

    def period_named_in(self, column: str) -> str | None:
        """The frequency of the weeks, months or quarters that a column's cells name, as 2024-W10 and Apr 2024 do."""
        if column in self.periods:
            return self.periods[column]
        cells = self.first_cells(column)[:1]
        spelled = len(cells) and not pa.types.is_temporal(cells.type)
        return period_of(str(cells[0].as_py()).strip(), self.options.date_format) if spelled else None

    def place_of(self, column: str, wanted: Callable[[pa.ChunkedArray], Cells]) -> str | None:
        """Where a user finds the first row whose label in the column is under the mask. None if rows have no place."""
        return None

    def distinct(self, wanted: Mapping[str, Kind], window: Window | None = None) -> pa.Table:
        """The distinct rows of the wanted columns."""
        return peeks.distinct(self.batches(wanted, window))

    def thinned(
        self, keys: Sequence[str], wanted: Mapping[str, Kind], window: Window | None = None, most: int = 200_000
    ) -> pa.Table:
        """All rows, or about `most` of them if there are more, chosen so that rows with the same keys stay together."""
        return peeks.thinned(self.batches(wanted, window), keys, most)


def column_key(name: str) -> str:
    """What two spellings of one column's name share."""
    return name.strip().casefold()


def is_spark(table: Any) -> bool:
    return any(
        kind.__name__ == "DataFrame" and kind.__module__.startswith("pyspark.sql") for kind in type(table).__mro__
    )
