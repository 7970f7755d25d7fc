"""What files and databases share: their pieces are conformed together, then cut to the window."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager

import pyarrow as pa

from aheadscore.errors import InputError, TemporaryError, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind, Source
from aheadscore.read.cells import Cells, is_numeric, is_text, plain
from aheadscore.read.number_text import looks_numeric
from aheadscore.read.pieces import Piece
from aheadscore.read.text import Parser
from aheadscore.read.values import without_missing
from aheadscore.read.where import Where
from aheadscore.read.window import Days, Window


class NoFiles(InputError):
    """A path, folder or glob holds no table."""


class Unreachable(InputError, TemporaryError):
    """A database or store does not answer. The address may be wrong, or the fault may pass."""


def check_unique(wanted: Iterable[str], columns: Sequence[str], name: str) -> None:
    if twice := [column for column in wanted if columns.count(column) > 1]:
        raise InputError(f"There are several columns named {listing(twice)} in {name}. Rename all but one.")


def numeric_columns(sample: pa.Table, options: Options) -> frozenset[str]:
    """The columns whose first rows that count are numbers, stored as such or as text, or are still empty."""
    sample = Where(options, sample.column_names).keep(Piece(sample)).table or sample
    return frozenset(
        name
        for name, cells in zip(sample.column_names, sample.columns, strict=True)
        if is_numeric(cells.type)
        or cells.type == pa.null()
        or (is_text(cells.type) and len(cells) and looks_numeric(without_missing(plain(cells), options.missing_values)))
    )


class StoredSource(Source):
    sample: pa.Table
    """Some of the first rows, as they are stored. A format with a schema may give none."""

    where: Where

    @abstractmethod
    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        """The wanted columns as they are stored, in at least one piece."""

    @abstractmethod
    def profile(
        self, parser: Parser, wanted: Mapping[str, Kind], days: Days | None
    ) -> AbstractContextManager[Iterator[Piece]]:
        """Have the parser look at the whole table now, in bounded memory. Gives the pieces for it to parse."""

    def kept(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        """The pieces without the rows that `where` leaves out. A range of days may well have none left."""
        pieces = self.pieces({**dict.fromkeys(self.where.values, Kind.ID), **wanted}, days)
        return map(self.where.keep, pieces) if days else self.where.keep_some(pieces, self.name, self.sample)

    def batches(self, wanted: Mapping[str, Kind], window: Window | None = None) -> Iterator[pa.Table]:
        days = Days.around(window)
        parser = Parser(wanted, self.options, days, self.lenient)
        with self.profile(parser, wanted, days) as pieces:
            for table in parser.parse(pieces):
                yield days.cut(table) if days else table

    def read(self, wanted: Mapping[str, Kind], window: Window | None = None) -> pa.Table:
        if window:  # what lies outside may not fit in memory
            return super().read(wanted, window)
        return Parser(wanted, self.options, lenient=self.lenient).conform(self.kept(wanted, None))

    def first_cells(self, column: str) -> pa.ChunkedArray:
        sample = self.where.keep(Piece(self.sample)).table
        if len(sample) > 1 and {column, *self.where.values} <= set(sample.column_names):
            return sample[self.sample.column_names.index(column)]
        pieces = map(self.where.keep, self.first_pieces(dict.fromkeys([column, *self.where.values], Kind.ID)))
        return next((piece.table[column] for piece in pieces if len(piece.table)), pa.chunked_array([], pa.null()))

    def stored_type(self, column: str) -> pa.DataType:
        names = self.sample.column_names
        return self.sample.schema.types[names.index(column)] if column in names else pa.null()

    def first_pieces(self, wanted: Mapping[str, Kind]) -> Iterator[Piece]:
        """Where to look for first cells when the sample shows none."""
        return self.pieces(wanted, None)

    def place_of(self, column: str, wanted: Callable[[pa.ChunkedArray], Cells]) -> str | None:
        kinds = {column: Kind.LABEL}
        parser = Parser(kinds, self.options)
        with self.profile(parser, kinds, Days.around(self.glance)) as pieces:
            return parser.first_place(pieces, wanted)
