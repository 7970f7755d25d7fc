"""Bringing columns to the kind that is wanted of them, by one set of rules for files, databases and frames."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import EXAMPLES, BadRows, Check, first_fault
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.cells import BadCells, Cells, Column
from aheadscore.read.number_text import Draws, Labels, Numbers
from aheadscore.read.time_text import Clocks, TimeColumn

_COLUMNS = {
    Kind.ID: Column,
    Kind.TIME: TimeColumn,
    Kind.NUMBER: Numbers,
    Kind.LABEL: Labels,
    Kind.CLOCK: Clocks,
    Kind.DRAWS: Draws,
}
_LONGEST_EXAMPLE = 60


def row_number(index: int) -> str:
    return f"row {index + 1}"


@dataclass(frozen=True)
class Piece:
    """Some rows of a table as they are stored."""

    table: pa.Table
    place: Callable[[int], str] = row_number
    """Where a user finds the row with this index."""
    semicolons: bool = False


class Parser:
    """Conforms a table in two passes over its pieces: `look` at all of them, then `parse` what that gave."""

    def __init__(self, wanted: Mapping[str, Kind], options: Options) -> None:
        self._columns = [_COLUMNS[kind](name, options) for name, kind in wanted.items()]

    def look(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        def look_at(column: Column, piece: Piece) -> Cells:
            if isinstance(column, Numbers):
                column.semicolons |= piece.semicolons
            return column.look(piece.table[column.name])

        return self._apply(look_at, pieces)

    def parse(self, pieces: Iterable[Piece]) -> Iterator[pa.Table]:
        for column in self._columns:
            column.settle([peer for peer in self._columns if type(peer) is type(column)])
        for piece in self._apply(lambda column, piece: column.parse(piece.table[column.name]), pieces):
            yield piece.table

    def _apply(self, step: Callable[[Column, Piece], Cells], pieces: Iterable[Piece]) -> Iterator[Piece]:
        """After a fault nothing more is handed on, but the rest is still read, for the message's count."""
        faults: list[BadRows] = []
        for piece in pieces:
            done = {}
            for column in self._columns:
                try:
                    if column.name in piece.table.column_names:  # a first look may be at some columns only
                        done[column.name] = step(column, piece)
                except BadCells as bad:
                    faults.append(_fault(bad, column.name, piece, faults))
            if not faults:
                yield replace(piece, table=pa.table(done))
        if faults:
            raise first_fault(faults)


def _fault(bad: BadCells, name: str, piece: Piece, earlier: list[BadRows]) -> BadRows:
    cause = f"[has|have] a value in column {name!r} {bad.cause}"
    rows = pc.indices_nonzero(bad.mask)
    room = EXAMPLES - sum(len(fault.examples) for fault in earlier if fault.cause == cause)
    examples = [
        f"{str(piece.table[name][row].as_py())[:_LONGEST_EXAMPLE]!r} ({piece.place(row)})"
        for row in rows[:room].to_pylist()
    ]
    return BadRows(Check.CELLS, cause, len(rows), examples, bad.fix)


def conform_table(table: pa.Table, wanted: Mapping[str, Kind], options: Options) -> pa.Table:
    """The wanted columns as their kinds. Text is parsed, and one column may settle another's doubt."""
    parser = Parser(wanted, options)
    (conformed,) = parser.parse(list(parser.look([Piece(table)])))
    return conformed


def conform(column: pa.ChunkedArray, kind: Kind, name: str, options: Options) -> pa.ChunkedArray:
    """One column as its kind."""
    return conform_table(pa.table({name: column}), {name: kind}, options)[name]
