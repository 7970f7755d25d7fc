"""Every series' metrics as a file, in which a spreadsheet shows the ids as they are."""

from __future__ import annotations

import csv
import io
from typing import TYPE_CHECKING

import pandas as pd

from aheadscore.errors import InputError, listing

if TYPE_CHECKING:
    from pathlib import Path

FORMULA = r"^(\s*[=+@-]|[\t\r])"
"""The start of a text that a spreadsheet would run."""
SHEET_ROWS = 1_048_575


def check_series_file(path: Path) -> None:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"Cannot tell the format of {path}. End its name with one of {listing(WRITERS)}.")


def series_file(table: pd.DataFrame, path: Path) -> bytes:
    """What `Report.by_series` gives, in the format that the path's suffix names."""
    check_series_file(path)
    return WRITERS[path.suffix.lower()](table)


def _csv(table: pd.DataFrame) -> bytes:
    """A CSV has no types, so text is quoted, and a formula is disarmed by a leading apostrophe."""
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), "string"))
    texts = {name: _disarmed(values) for name, values in table.items() if pd.api.types.is_string_dtype(values)}
    header = list(_disarmed(table.columns.to_series()))
    text = table.assign(**texts).to_csv(index=False, header=header, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel knows UTF-8 only by its mark


def _disarmed(texts: pd.Series) -> pd.Series:
    return texts.str.replace(FORMULA, r"'\1", regex=True)


def _workbook(table: pd.DataFrame) -> bytes:
    """Every id is a cell of text, so 007, 1E5, 3-10 and a barcode of 18 digits stay as they are."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(table) > SHEET_ROWS:
        raise InputError(f"A workbook cannot hold {len(table):,} rows. Name a .csv or .parquet file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("series")
    sheet.freeze_panes = "A2"

    def text(value: object) -> object:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", str(value)))
        cell.data_type, cell.number_format = "s", "@"
        return cell

    names = list(table.columns).index("rows")
    sheet.append([text(name) for name in table.columns])
    for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
        sheet.append([*map(text, row[:names]), *row[names:]])
    book.save(content := io.BytesIO())
    return content.getvalue()


def _parquet(table: pd.DataFrame) -> bytes:
    return table.to_parquet(index=False)


WRITERS = {".xlsx": _workbook, ".csv": _csv, ".parquet": _parquet}
