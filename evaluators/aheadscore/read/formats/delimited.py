"""CSV and TSV files. Cells are read as text, so that nothing is guessed from the first rows."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from aheadscore.errors import InputError, plural
from aheadscore.options import Options
from aheadscore.read.base import SAMPLE_ROWS, Kind
from aheadscore.read.cells import ID_TEXT, Cells, matches
from aheadscore.read.formats.base import EmptyFile, TableFile, as_typed, filled, find_header, name_columns
from aheadscore.read.locations import Location
from aheadscore.read.pieces import Piece
from aheadscore.read.window import Days

BLOCK_BYTES = 4 << 20
SEPARATORS = "\t;|,"


class DelimitedFile(TableFile):
    def __init__(self, location: Location, options: Options) -> None:
        super().__init__(location, options)
        with self.text() as text:
            lines = list(islice(text, SAMPLE_ROWS))
        self._separator = max(SEPARATORS, key=partial(_fit, lines))
        reader = csv.reader(lines, delimiter=self._separator)
        records = [(row, reader.line_num) for row in reader]
        header = find_header([row for row, _ in records])
        if header is None:
            raise EmptyFile(self.name)
        names, self._header_lines = records[header]
        rows = [row for row, _ in records[header + 1 :] if any(map(filled, row))]

        self._width = _width(names, rows)
        columns = name_columns(names[: self._width], rows)
        self._fields = {name: str(position) for position, name in columns.items()}
        whole = [row for row in rows if len(row) == self._width]
        cells = [pa.array([row[position] for row in whole], pa.string()) for position in columns]
        self.sample = pa.table(cells, names=list(columns.values()))
        self.rows = self.estimate_rows(lines)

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
            yield Piece(table, partial(self._place, start, kept), spreadsheet=True, semicolons=self._separator == ";")
            start += len(batch)

    def _batches(self, types: dict[str, pa.DataType]) -> Iterator[pa.RecordBatch]:
        if next(self._records(), None) is None:
            return
        fields = [str(position) for position in range(self._width)]
        try:
            with self.location.stream() as stream:
                yield from pa.csv.open_csv(
                    stream,
                    pa.csv.ReadOptions(
                        column_names=fields,
                        skip_rows=self._header_lines,
                        encoding=self.encoding,
                        block_size=BLOCK_BYTES,
                    ),
                    pa.csv.ParseOptions(
                        delimiter=self._separator, newlines_in_values=True, invalid_row_handler=self._skip_blank
                    ),
                    pa.csv.ConvertOptions(
                        column_types=types, include_columns=list(types), null_values=[""], strings_can_be_null=True
                    ),
                )
        except pa.ArrowInvalid:
            for line, row in self._records():
                if len(row) != self._width:
                    raise InputError(
                        f"Line {line} of {self.name} has {plural(len(row), 'cell')} where the header has "
                        f"{self._width}: {self._separator.join(row)[:80]!r}. Complete or remove the line, or put "
                        f"quotes around a value that holds {self._separator!r}. The file may also have been cut short."
                    ) from None
            raise

    def _swallowed_rows(self, cell: pa.Scalar) -> bool:
        """Arrow ends an open quote at the end of the file, which puts all later rows into one cell."""
        value = cell.as_py() or b""
        later_lines = (value.encode() if isinstance(value, str) else value).splitlines()[1:]
        return bool(later_lines) and later_lines[-1].count(self._separator.encode()) == self._width - 1

    def _skip_blank(self, row: pa.csv.InvalidRow) -> str:
        return "error" if row.text.replace(self._separator, "").strip() else "skip"

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that Arrow sees, with their line numbers, which Arrow does not give."""
        with self.text() as text:
            reader = csv.reader(islice(text, self._header_lines, None), delimiter=self._separator)
            for row in reader:
                if len(row) == self._width or any(map(filled, row)):
                    yield self._header_lines + reader.line_num, row

    def _place(self, start: int, kept: pa.Array | None, index: int) -> str:
        record = start + (index if kept is None else kept[index].as_py())
        return f"line {next(islice(self._records(), record, None))[0]} of {self.name}"


def _fit(lines: Sequence[str], separator: str) -> tuple[bool, int, int]:
    """How well a separator splits the lines: into named columns, into rows as wide as the header, into many cells."""
    rows = [row for row in csv.reader(lines, delimiter=separator) if any(map(filled, row))]
    header, *body = rows[find_header(rows) or 0 :] or [[]]
    named = len(header) > 1 and any(cell.strip()[:1].isalpha() for cell in header)
    return named, sum(len(row) == len(header) for row in body), len(header)


def _width(names: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """How many cells a row has. A separator may close the rows and not the header, or the other way round."""
    if rows and not any(names[len(rows[0]) :]) and not any(rows[0][len(names) :]):
        return len(rows[0])
    return len(names)


def _trimmed(cells: pa.Array) -> Cells:
    """Ids as their reader sees them. Other text is trimmed when it is parsed."""
    if cells.type != ID_TEXT or pc.all(matches(cells.dictionary, "[!-~]([ -~]*[!-~])?")).as_py():
        return cells
    ids = pa.array(map(as_typed, cells.dictionary.to_pylist()), pa.string())
    return ids.take(cells.indices).dictionary_encode()


def _blank(table: pa.Table) -> Cells | None:
    """The rows that hold separators only, if there may be any."""
    if not all(column.null_count for column in table.columns):
        return None
    return reduce(pc.and_, map(pc.is_null, table.columns))
