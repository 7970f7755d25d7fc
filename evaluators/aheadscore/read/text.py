"""Bringing columns to the kind that is wanted of them, by one set of rules for files, databases and frames."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import tee
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import EXAMPLES, BadRows, Check, InputError, first_fault
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.cells import (
    ID_TEXT,
    TOTAL,
    UNREAD,
    BadCells,
    Cells,
    is_number_list,
    is_numeric,
    is_text,
    matches,
    overwritten,
    plain,
    with_uuid_text,
)
from aheadscore.read.number_text import Labels, Numbers, as_draws
from aheadscore.read.pieces import Piece
from aheadscore.read.time_text import Moments, as_clocks, is_moment
from aheadscore.read.values import without_missing
from aheadscore.read.window import Days

_LONGEST_EXAMPLE = 60


class Spelling(Protocol):
    """Reads one column that arrives in pieces: `look` at every piece, `settle` once, then `parse` each.

    How a column is spelled is thus decided from all of its cells, and all pieces get one type.
    """

    def look(self, cells: Cells, piece: Piece) -> Cells:
        """Note what the cells tell about the column. Returns them for `parse`, converted if they leave no doubt."""

    def settle(self, types: Collection[pa.DataType], peers: Sequence[Any]) -> None:
        """Decide, given the types that `look` returned. `peers`, the table's columns of this kind, may end a doubt."""

    def parse(self, cells: Cells) -> Cells: ...


class Ids:
    """Ids stay as they are stored, unless their pieces differ in type."""

    def look(self, cells: Cells, piece: Piece) -> Cells:
        return with_uuid_text(cells)

    def settle(self, types: Collection[pa.DataType], peers: Sequence[Self]) -> None:
        if len(types) == 1:
            (self._type,) = types
        else:
            self._type = pa.int64() if types and all(map(pa.types.is_integer, types)) else ID_TEXT

    def parse(self, cells: Cells) -> Cells:
        if self._type == ID_TEXT and not (pa.types.is_dictionary(cells.type) and is_text(cells.type)):
            cells = cells.cast(pa.string())
        return cells if cells.type == self._type else cells.cast(self._type)


@dataclass
class _Unambiguous:
    """The spelling of a kind whose cells can be converted one by one."""

    convert: Callable[[Cells], Cells]
    type: pa.DataType

    def look(self, cells: Cells, piece: Piece) -> Cells:
        return self.convert(cells)

    def settle(self, types: Collection[pa.DataType], peers: Sequence[Any]) -> None:
        if len(types) == 1:
            (self.type,) = types

    def parse(self, cells: Cells) -> Cells:
        return cells.cast(self.type)


@dataclass
class _Column:
    name: str
    kind: Kind
    spelling: Spelling
    holds: str
    accepts: Callable[[pa.DataType], bool]
    """The types, apart from text, that the kind can be stored as."""
    types: set[pa.DataType] = field(default_factory=set)


def _column(name: str, kind: Kind, options: Options) -> _Column:
    match kind:
        case Kind.ID:
            return _Column(name, kind, Ids(), "ids", lambda type_: not pa.types.is_nested(type_))
        case Kind.TIME:
            return _Column(name, kind, Moments(name, options), "dates, times or whole numbers", is_moment)
        case Kind.NUMBER:
            return _Column(name, kind, Numbers(options), "numbers", is_numeric)
        case Kind.LABEL:
            return _Column(name, kind, Labels(options), "class labels or scores", is_numeric)
        case Kind.CLOCK:
            clocks = _Unambiguous(as_clocks, pa.duration("us"))
            return _Column(name, kind, clocks, "times of day", pa.types.is_duration)
        case Kind.DRAWS:
            draws = _Unambiguous(as_draws, pa.list_(pa.float64()))
            return _Column(name, kind, draws, "lists of numbers", is_number_list)


class Parser:
    """Conforms a table in two passes over its pieces: `look` at all of them, then `parse` what that gave.

    A bad cell is no fault in a row that lies outside `days`. A `lenient` parser empties it and marks its row, unless
    most of its column is bad.
    """

    def __init__(
        self, wanted: Mapping[str, Kind], options: Options, days: Days | None = None, lenient: bool = False
    ) -> None:
        self._lenient = lenient
        if lenient:
            wanted = {**wanted, UNREAD: Kind.ID}
        self._columns = {name: _column(name, kind, options) for name, kind in wanted.items()}
        self._missing, self._days, self._drops_totals = options.missing_values, days, options.totals == "drop"

    def look(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        return self._apply(self._look_at, map(self._without_totals, pieces) if self._drops_totals else pieces)

    def _without_totals(self, piece: Piece) -> Piece:
        """The piece without the lines that have the word "Total" in place of a time."""
        for name in (name for name, column in self._columns.items() if column.kind is Kind.TIME):
            if name in piece.table.column_names and is_text(piece.table[name].type):
                piece = piece.only(pc.invert(matches(plain(piece.table[name]), TOTAL).fill_null(False)))
        return piece

    def parse(self, pieces: Iterable[Piece]) -> Iterator[pa.Table]:
        for column in self._columns.values():
            peers = [peer.spelling for peer in self._columns.values() if peer.kind is column.kind]
            column.spelling.settle(column.types, peers)
        for piece in self._apply(lambda column, piece: column.spelling.parse(piece.table[column.name]), pieces):
            yield piece.table

    def conform(self, pieces: Iterable[Piece]) -> pa.Table:
        """Both passes, for pieces that fit in memory together."""
        return pa.concat_tables(self.parse(list(self.look(pieces))))

    def first_place(self, looked: Iterable[Piece], wanted: Callable[[pa.ChunkedArray], Cells]) -> str | None:
        """The place of the first row whose cell in the first column is under the mask."""
        placed, parsed = tee(looked)
        for piece, table in zip(placed, self.parse(parsed), strict=True):
            if len(rows := np.flatnonzero(np.asarray(pc.fill_null(wanted(table[0]), False)))):
                return piece.place(int(rows[0]))
        return None

    def _look_at(self, column: _Column, piece: Piece) -> Cells:
        cells = piece.table[column.name]
        if column.kind not in (Kind.ID, Kind.DRAWS):
            cells = without_missing(cells, self._missing)
        cells = column.spelling.look(cells, piece)
        if not pa.types.is_null(cells.type):
            if not (is_text(cells.type) or column.accepts(cells.type)):
                raise InputError(
                    f"Column {column.name!r} holds {cells.type} values, not {column.holds}. Name another column, "
                    "or convert this one."
                )
            column.types.add(cells.type)
        return cells

    def _apply(self, step: Callable[[_Column, Piece], Cells], pieces: Iterable[Piece]) -> Iterator[Piece]:
        """After a fault nothing more is handed on, but the rest is still read, for the message's count."""
        faults: list[BadRows] = []
        excused: dict[str, list[BadRows]] = defaultdict(list)
        filled: Counter[str] = Counter()
        for piece in pieces:
            if self._lenient and UNREAD not in piece.table.column_names:
                piece = replace(piece, table=piece.table.append_column(UNREAD, pa.nulls(len(piece.table), pa.string())))
            done, bad = self._each_column(step, piece)
            if bad and (inside := self._inside(piece)) is not piece:
                piece = inside
                done, bad = self._each_column(step, piece)
            filled.update({name: pc.count(piece.table[name]).as_py() for name in done | bad})
            # Cells that could be read in two ways are a question about the whole column.
            while self._lenient and (name := next((name for name in bad if bad[name].as_read is None), None)):
                excused[name].append(_fault(bad[name], name, piece, excused[name]))
                first = excused[name][0]
                marked = {name: None, UNREAD: f"{first.cause}\nOne such value is {min(first.examples)}. {first.fix}"}
                piece = replace(piece, table=overwritten(piece.table, bad[name].mask.fill_null(False), marked))
                done, bad = self._each_column(step, piece)
            for name, cells in bad.items():
                faults.append(_fault(cells, name, piece, faults))
            if not faults:
                yield replace(piece, table=pa.table(done))
        for name, own in excused.items():
            if 2 * sum(fault.count for fault in own) > filled[name]:
                faults += own
        if faults:
            raise first_fault(faults)

    def _each_column(
        self, step: Callable[[_Column, Piece], Cells], piece: Piece
    ) -> tuple[dict[str, Cells], dict[str, BadCells]]:
        done, bad = {}, {}
        for name, column in self._columns.items():
            try:
                if name in piece.table.column_names:  # a first look may be at some columns only
                    done[name] = step(column, piece)
            except BadCells as cells:
                bad[name] = cells
        return done, bad

    def _inside(self, piece: Piece) -> Piece:
        """The piece without the rows that are known to lie outside the days."""
        days = self._days
        time = self._columns.get(days.column) if days and days.column in piece.table.column_names else None
        if not (days and time and isinstance(time.spelling, Moments)):
            return piece
        return piece.only(pc.invert(time.spelling.outside(piece.table[time.name], days)))


def _fault(bad: BadCells, name: str, piece: Piece, earlier: list[BadRows]) -> BadRows:
    cause = f"[has|have] a value in column {name!r} {bad.cause}"
    rows = pc.indices_nonzero(bad.mask)
    room = EXAMPLES - sum(len(fault.examples) for fault in earlier if fault.cause == cause)
    examples = [
        f"{str(piece.table[name][row].as_py())[:_LONGEST_EXAMPLE]!r} ({piece.place(row)})"
        for row in rows[:room].to_pylist()
    ]
    return BadRows(Check.CELLS, cause, len(rows), examples, bad.fix, bad.answers, bad.as_read)


def conform_table(table: pa.Table, wanted: Mapping[str, Kind], options: Options, days: Days | None = None) -> pa.Table:
    """The wanted columns as their kinds. Text is parsed, and one column may settle another's doubt."""
    return Parser(wanted, options, days).conform([Piece(table)])


def conform(column: pa.ChunkedArray, kind: Kind, name: str, options: Options) -> pa.ChunkedArray:
    """One column as its kind."""
    return conform_table(pa.table({name: column}), {name: kind}, options)[name]
