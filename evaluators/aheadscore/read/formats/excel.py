"""Excel workbooks."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time
from functools import lru_cache
from itertools import islice
from typing import IO, Any, TypeAlias
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import Doubt, InputError, did_you_mean, listing
from aheadscore.options import Options
from aheadscore.read.base import SAMPLE_ROWS, Kind, column_key
from aheadscore.read.cells import as_typed, count, from_values, is_text, matches
from aheadscore.read.formats.base import EmptyFile, TableFile, find_header, first_data_row, is_remark, name_columns
from aheadscore.read.formats.unpacking import check_ratio
from aheadscore.read.locations import Location
from aheadscore.read.pieces import Piece
from aheadscore.read.window import Days

SheetRows: TypeAlias = dict[int, dict[int, Any]]
"""The cells that hold a value, by row number and position. A sheet may be vast and nearly empty."""

_LAST_ROW = 1 << 20
_LARGEST_WHOLE = 1e15


class NoSuchSheet(InputError):
    workbook = ""
    leaves_no_choice = False
    """Whether the workbook has one table only."""


class ExcelFile(TableFile):
    """The sheet that is named, or else the first visible one that holds a table. It is read whole."""

    def __init__(self, location: Location, options: Options) -> None:
        import openpyxl

        super().__init__(location, options)
        try:
            with location.open() as file, warnings.catch_warnings(action="ignore"):  # about styles, not values
                unpacked = sum(member.file_size for member in ZipFile(file).infolist())
                check_ratio(self.name, location.size, unpacked, "If its rows are real, save them as CSV.")
                sheet = self._choose(openpyxl.load_workbook(file, read_only=True, data_only=True), options.sheet)
                self._sheet, rows = sheet.title, _all_rows(sheet, file)
        except (BadZipFile, KeyError, SyntaxError):
            raise InputError(f"{self.name} is not an xlsx workbook, or it has been cut short. Save it again.") from None
        if not rows:
            raise EmptyFile.at(f"The sheet {self._sheet!r} of {self.name}")
        header = _header_row(dict(islice(rows.items(), SAMPLE_ROWS)))
        below = [
            number for number, row in rows.items() if number >= header and (number == header or not _is_remark(row))
        ]
        top = [[rows[number].get(at) for at in rows[header]] for number in below[:3]]
        self._body = {number: rows[number] for number in below[first_data_row(top, self.name) :]}
        columns = name_columns(rows[header], set().union(*self._body.values()))
        self._positions = {name: position for position, name in columns.items()}
        first = list(islice(self._body.values(), SAMPLE_ROWS))
        cells = [from_values([row.get(position) for row in first]) for position in columns]
        self.sample, self.rows = pa.table(cells, names=list(columns.values())), len(self._body)

    def _choose(self, book: Any, named: str | None) -> Any:
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if named and (title := next((title for title in sheets if column_key(title) == column_key(named)), None)):
            return sheets[title]
        headers = {title: _header(sheet) for title, sheet in sheets.items() if sheet.sheet_state == "visible"}
        tables = [title for title, header in headers.items() if header]
        if named:
            fault = NoSuchSheet(
                f"{self.name} has no sheet {named!r}. Its sheets are {listing(sheets)}.{did_you_mean(named, sheets)}"
            )
            fault.workbook, fault.leaves_no_choice = self.name, len(tables) == 1
            raise fault
        if not tables:
            raise EmptyFile.at(self.name)
        if len(alike := [title for title in tables if headers[title] == headers[tables[0]]]) > 1:
            finding = f"The sheets {listing(alike)} of {self.name} have the same columns."
            raise Doubt(finding, "Name one with sheet=...", [{"sheet": title} for title in alike])
        return sheets[tables[0]]

    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        rows = self._body.values()
        table = pa.table({name: from_values([row.get(self._positions[name]) for row in rows]) for name in wanted})
        for name in (name for name, kind in wanted.items() if kind is Kind.TIME):
            self._check_dates(name, table[name])
        yield Piece(table, self._place, spreadsheet=True)

    def _check_dates(self, name: str, cells: pa.ChunkedArray) -> None:
        """Given dates in another country's order, Excel converts those that it can, swapped, and leaves the rest."""
        if not is_text(cells.type):
            return
        converted, swappable, left = (
            matches(cells, f"{start}.*") for start in (r"\d{4}-", r"\d{4}-\d\d-(0|1[0-2])", r"\d\d?/\d\d?/")
        )
        if count(left) and 0 < count(converted) == count(swappable):
            raise InputError(
                f"Column {name!r} mixes dates with text, as in {self._place(pc.index(left, True).as_py())}. Excel may "
                "have swapped day and month in the dates. Import the column again with the right order."
            )

    def _place(self, index: int) -> str:
        return f"row {list(self._body)[index]} of sheet {self._sheet!r} in {self.name}"


def _all_rows(sheet: Any, file: IO[bytes]) -> SheetRows:
    """By calamine, which is ten times as fast. But it takes an error such as #DIV/0! for an empty cell, and gives
    every empty cell room, so sheets with errors or with far-flung cells are left to openpyxl.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    xml = ZipFile(file).read(sheet._worksheet_path)
    digits = len(str(2 * xml.count(b"<row ") + 1000))
    far_cell = rb" r=[\"'](?:[B-Z][A-Z]|A[A-Z][A-Z]|[A-Z]*\d{%d})" % (digits + 1)  # past AZ, or far below the rest
    if b't="e"' in xml or b"t='e'" in xml or re.search(far_cell, xml):
        return dict(_rows(sheet))
    file.seek(0)
    try:
        own = CalamineWorkbook.from_filelike(file).get_sheet_by_name(sheet.title, load_merged_cells=False)
        columns = zip(*own.to_python(skip_empty_area=False), strict=True)
    except CalamineError as error:
        raise BadZipFile from error
    rows = enumerate(zip(*map(_as_openpyxl_gives, columns), strict=True), 1)
    return {number: cells for number, row in rows if (cells := _filled(row))}


def _as_openpyxl_gives(column: Sequence[Any]) -> Iterator[Any]:
    """calamine gives a whole number as a float, a midnight as a date, and an empty cell as empty text."""

    @lru_cache(maxsize=None, typed=True)
    def converted(value: Any) -> Any:
        return (
            as_typed(value) if type(value) is str else datetime.combine(value, time()) if type(value) is date else value
        )

    for value in column:
        if type(value) is not float:
            yield converted(value)
        else:
            yield int(value) if value.is_integer() and abs(value) < _LARGEST_WHOLE else value


def _rows(sheet: Any) -> Iterator[tuple[int, dict[int, Any]]]:
    sheet.reset_dimensions()  # some writers state too small a range
    for number, row in enumerate(islice(sheet.values, _LAST_ROW), 1):
        if row.count(None) < len(row) and (cells := _filled([as_typed(v) if type(v) is str else v for v in row])):
            yield number, cells


def _filled(row: Sequence[Any]) -> dict[int, Any]:
    return {at: value for at, value in enumerate(row) if value is not None} if None in row else dict(enumerate(row))


def _is_remark(row: dict[int, Any]) -> bool:
    return len(row) == 1 and is_remark(list(row.values()))


def _header(sheet: Any) -> set[str]:
    """The names of a sheet's columns. There are none if it holds no table."""
    rows = dict(islice(_rows(sheet), SAMPLE_ROWS))
    if sum(len(row) > 1 for row in rows.values()) < 2:
        return set()
    return {column_key(str(name)) for name in rows[_header_row(rows)].values()}


def _header_row(rows: SheetRows) -> int:
    positions = sorted({0}.union(*rows.values()))
    return list(rows)[find_header([[row.get(at) for at in positions] for row in rows.values()]) or 0]
