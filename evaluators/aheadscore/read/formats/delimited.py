"""CSV and TSV files. Cells are read as text, so that nothing is guessed from the first rows."""

from __future__ import annotations

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial, reduce
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from aheadscore.blocks import THREADS
from aheadscore.errors import InputError, plural
from aheadscore.options import Options
from aheadscore.read.base import SAMPLE_ROWS, Kind
from aheadscore.read.cells import ID_TEXT, Cells, as_typed, matches
from aheadscore.read.formats.base import (
    EmptyFile,
    TableFile,
    filled,
    find_header,
    first_data_row,
    is_remark,
    name_columns,
)
from aheadscore.read.formats.unpacking import LONGEST_LINE, read_line
from aheadscore.read.locations import Location
from aheadscore.read.pieces import Piece
from aheadscore.read.window import Days

BLOCK_BYTES = 4 << 20
_SLICE = 1 << 16  # stays in the processor's cache while it is decoded, counted and copied
SEPARATORS = "\t;|,"
_DOTTED_DAY = re.compile(r"(?<![\d.])\d\d?\.\d\d?\.(\d{4}|\d\d)(?![\d.])")


class DelimitedFile(TableFile):
    def __init__(self, location: Location, options: Options) -> None:
        super().__init__(location, options)
        lines = _first(self.lines())
        self._separator = max(SEPARATORS, key=partial(_fit, lines))
        if not _fit(lines, self._separator)[0] and _fit(lines, " ")[:2] > (True, 0):
            self._separator = " "
        reader = _reader(lines, self._separator)
        records = [(row, reader.line_num) for row in reader if any(map(filled, row)) and not is_remark(row)]
        header = find_header([row for row, _ in records])
        if header is None:
            raise EmptyFile.at(self.name)
        names, *rows = (row for row, _ in records[header:])
        start = first_data_row([names, *rows], self.name)
        rows, self._header_lines = rows[start - 1 :], records[header + start - 1][1]
        self._continental = self._separator == ";" or any(map(_DOTTED_DAY.search, lines))
        self._width = _width(names, rows)
        used = {at for row in rows for at, cell in enumerate(row[: min(len(names), self._width)]) if filled(cell)}
        columns = name_columns(dict(enumerate(names[: self._width])), used)
        self._fields = {name: str(position) for position, name in columns.items()}
        whole = [row for row in rows if len(row) == self._width]
        cells = [pa.array([row[position] for row in whole], pa.string()) for position in columns]
        self.sample = pa.table(cells, names=list(columns.values()))
        self.rows = self.estimate_rows(lines) if rows or len(lines) == SAMPLE_ROWS else 0

    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        last = str(self._width - 1)
        types = {"0": pa.binary(), last: pa.binary()}  # these two show blank rows and an open quote
        types |= {self._fields[name]: ID_TEXT if kind is Kind.ID else pa.string() for name, kind in wanted.items()}
        start = 0
        for batch in self._batches(types):
            cells = {field: _trimmed(column) for field, column in zip(batch.column_names, batch.columns, strict=True)}
            table, kept = pa.table(cells), None
            if len(table) and self._swallowed_rows(table[last][-1]):
                place = self._place(start, None, len(table) - 1)
                raise InputError(f"A quote on or before {place} is never closed. Close or remove it.")
            # Without a time column a row's place is its time, so a row of empty cells has to keep its place.
            if Kind.TIME in wanted.values() and (blank := _blank(table)) is not None:
                kept = pc.indices_nonzero(pc.invert(blank))
                table = table.take(kept)
            table = table.select([self._fields[name] for name in wanted]).rename_columns(list(wanted))
            yield Piece(table, partial(self._place, start, kept), spreadsheet=True, continental=self._continental)
            start += len(batch)

    def _batches(self, types: dict[str, pa.DataType]) -> Iterator[pa.Table]:
        """Blocks are read here and parsed a few ahead, in threads that are joined before this returns.

        Arrow's streaming reader would call Python from threads of its own, which aborts a process that is ending.
        """
        with ThreadPoolExecutor(THREADS) as pool:
            ahead: deque[Future[pa.Table]] = deque()
            for block in self._blocks():
                ahead.append(pool.submit(self._parse, block, types))
                if len(ahead) > THREADS:
                    yield ahead.popleft().result()
            yield from (parsed.result() for parsed in ahead)

    def _blocks(self) -> Iterator[pa.Buffer]:
        """Whole rows as UTF-8, in Arrow's own memory."""
        with self.text(self._body_errors) as text:
            for _ in range(self._header_lines):
                text.readline()
            slices = iter(partial(text.read, min(BLOCK_BYTES, _SLICE)), "")
            for first in slices:
                block, room = pa.BufferOutputStream(), LONGEST_LINE
                quotes = sum(_write(block, part) for part in chain([first], islice(slices, BLOCK_BYTES // _SLICE)))
                quotes += _write(block, read_line(text, self.name))
                while quotes % 2 and room > 0 and (line := read_line(text, self.name)):  # a value with line breaks
                    quotes, room = quotes + _write(block, line), room - len(line)
                yield block.getvalue()

    @property
    def _body_errors(self) -> str:
        """Bytes that are not UTF-8 are handed on, and are a fault only in a column that is used."""
        return "surrogateescape" if self.encoding == "utf-8" else "strict"

    def _parse(self, block: pa.Buffer, types: dict[str, pa.DataType]) -> pa.Table:
        with suppress(pa.ArrowInvalid):
            if self._separator != " " and not _may_hold_remarks(table := self._read_csv(block, types)):
                return table
        text = io.StringIO(block.to_pybytes().decode(errors="surrogateescape"), newline="")  # to drop or name odd lines
        rows = [row for row in _reader(text, self._separator) if self._counts(row)]
        if any(len(row) != self._width for row in rows):
            line, row = next((line, row) for line, row in self._records() if len(row) != self._width)
            raise InputError(
                f"Line {line} of {self.name} has {plural(len(row), 'cell')} where the header has "
                f"{self._width}: {self._separator.join(row)[:80]!r}. Complete or remove the line, or put "
                f"quotes around a value that holds {self._separator!r}. The file may also have been cut short."
            )
        columns = {field: [row[int(field)].encode(errors="surrogateescape") or None for row in rows] for field in types}
        return pa.table({field: _from_bytes(cells, types[field]) for field, cells in columns.items()})

    def _read_csv(self, block: pa.Buffer, types: dict[str, pa.DataType]) -> pa.Table:
        fields = [str(position) for position in range(self._width)]
        return pa.csv.read_csv(
            pa.BufferReader(block),
            pa.csv.ReadOptions(column_names=fields, use_threads=False, block_size=block.size + 1),
            pa.csv.ParseOptions(delimiter=self._separator),
            pa.csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=[""], strings_can_be_null=True
            ),
        )

    def _swallowed_rows(self, cell: pa.Scalar) -> bool:
        """Arrow ends an open quote at the end of the file, which puts all later rows into one cell."""
        value = cell.as_py() or b""
        later_lines = (value.encode() if isinstance(value, str) else value).splitlines()[1:]
        return bool(later_lines) and later_lines[-1].count(self._separator.encode()) == self._width - 1

    def _counts(self, row: Sequence[str]) -> bool:
        return (len(row) == self._width or any(map(filled, row))) and not is_remark(row)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that Arrow sees, with their line numbers, which Arrow does not give."""
        reader = _reader(islice(self.lines(self._body_errors), self._header_lines, None), self._separator)
        return ((self._header_lines + reader.line_num, row) for row in reader if self._counts(row))

    def _place(self, start: int, kept: pa.Array | None, index: int) -> str:
        record = start + (index if kept is None else kept[index].as_py())
        return f"line {next(islice(self._records(), record, None))[0]} of {self.name}"


def _reader(lines: Iterable[str], separator: str) -> Any:
    """Any number of spaces separate two cells. Among such lines, one that starts with # is a comment."""
    if separator == " ":
        lines = ("" if line.startswith("#") else line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ")


def _may_hold_remarks(table: pa.Table) -> bool:
    """Whether a row has a sentence in its first cell, and nothing in the others that were read."""
    if table.num_columns < 2 or (alone := _blank(table.drop_columns("0"))) is None:
        return False
    firsts = table["0"].filter(alone).unique().drop_null().to_pylist()
    return any(is_remark([cell if isinstance(cell, str) else cell.decode(errors="replace")]) for cell in firsts)


def _first(lines: Iterator[str]) -> list[str]:
    """The lines that show the header and the first rows. Of very long ones, a few do."""
    first, room = [], 2 * LONGEST_LINE
    for line in islice(lines, SAMPLE_ROWS):
        first.append(line)
        if (room := room - len(line)) < 0:
            break
    return first


def _write(block: pa.BufferOutputStream, text: str) -> int:
    """Add the text to the block, and count its quotes."""
    data = text.encode(errors="surrogateescape")
    block.write(data)
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord('"'))) if '"' in text else 0


def _from_bytes(cells: list[bytes | None], type_: pa.DataType) -> pa.Array:
    if type_ == pa.binary():
        return pa.array(cells, type_)
    return pa.array([cell and cell.decode() for cell in cells], pa.string()).cast(type_)


def _fit(lines: Sequence[str], separator: str) -> tuple[bool, int, int]:
    """How well a separator splits the lines: into named columns, into rows as wide as the header, into many cells."""
    rows = [row for row in _reader(lines, separator) if any(map(filled, row)) and not is_remark(row)]
    header, *body = rows[find_header(rows) or 0 :] or [[]]
    named = len(header) > 1 and any(cell.strip()[:1].isalpha() for cell in header)
    return named, sum(len(row) == len(header) for row in body), len(header)


def _width(names: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """How many cells a row has. A separator may close the rows and not the header, or the other way round."""
    if rows and not any(names[len(rows[0]) :]) and not any(rows[0][len(names) :]):
        return len(rows[0])
    return len(names)


def _trimmed(column: pa.ChunkedArray) -> Cells:
    """Ids as their reader sees them. Other text is trimmed when it is parsed."""
    cells = column.combine_chunks() if column.type == ID_TEXT else None
    if cells is None or pc.all(matches(cells.dictionary, "[!-~]([ -~]*[!-~])?")).as_py():
        return column if cells is None else cells
    ids = pa.array(map(as_typed, cells.dictionary.to_pylist()), pa.string())
    return ids.take(cells.indices).dictionary_encode()


def _blank(table: pa.Table) -> Cells | None:
    """The rows that hold separators only, if there may be any."""
    if not all(column.null_count for column in table.columns):
        return None
    return reduce(pc.and_, map(pc.is_null, table.columns))
