"""Excel workbooks."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from typing import Any
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read.base import SAMPLE_ROWS, Kind
from aheadscore.read.cells import count, from_values, is_text, matches
from aheadscore.read.formats.base import EmptyFile, TableFile, as_typed, filled, find_header, name_columns
from aheadscore.read.locations import Location
from aheadscore.read.pieces import Piece
from aheadscore.read.window import Days


class ExcelFile(TableFile):
    """The first visible sheet that holds a table. A sheet has at most a million rows, so it is read whole."""

    def __init__(self, location: Location, options: Options) -> None:
        super().__init__(location, options)
        self._sheet, rows = self._read()
        header = find_header(rows[:SAMPLE_ROWS]) or 0
        body = {number: row for number, row in enumerate(rows[header + 1 :], header + 2) if any(map(filled, row))}
        columns = name_columns(rows[header], list(body.values()))
        cells = [from_values([row[position] for row in body.values()]) for position in columns]
        self._table, self._numbers = pa.table(cells, names=list(columns.values())), list(body)
        self.sample, self.rows = self._table[:SAMPLE_ROWS], len(body)

    def _read(self) -> tuple[str, list[tuple[Any, ...]]]:
        import openpyxl

        try:
            with self.location.open() as file, warnings.catch_warnings(action="ignore"):  # about styles, not values
                for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                    sheet.reset_dimensions()  # some writers state too small a range
                    rows = list(sheet.values) if sheet.sheet_state == "visible" else []
                    if sum(sum(map(filled, row)) > 1 for row in rows[:SAMPLE_ROWS]) > 1:
                        width = max(map(len, rows))
                        return sheet.title, [(*map(_cell, row), *[None] * (width - len(row))) for row in rows]
        except (BadZipFile, KeyError, SyntaxError):
            raise InputError(f"{self.name} is not an xlsx workbook, or it has been cut short. Save it again.") from None
        raise EmptyFile(self.name)

    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        for name in (name for name, kind in wanted.items() if kind is Kind.TIME):
            self._check_dates(name)
        yield Piece(self._table.select(list(wanted)), self._place, spreadsheet=True)

    def _check_dates(self, name: str) -> None:
        """Given dates in another country's order, Excel converts those that it can, swapped, and leaves the rest."""
        if not is_text(self._table[name].type):
            return
        converted, swappable, left = (
            matches(self._table[name], f"{start}.*") for start in (r"\d{4}-", r"\d{4}-\d\d-(0|1[0-2])", r"\d\d?/\d\d?/")
        )
        if count(left) and 0 < count(converted) == count(swappable):
            raise InputError(
                f"Column {name!r} mixes dates with text, as in {self._place(pc.index(left, True).as_py())}. Excel may "
                "have swapped day and month in the dates. Import the column again with the right order."
            )

    def _place(self, index: int) -> str:
        return f"row {self._numbers[index]} of sheet {self._sheet!r} in {self.name}"


def _cell(value: Any) -> Any:
    return as_typed(value) if isinstance(value, str) else value
