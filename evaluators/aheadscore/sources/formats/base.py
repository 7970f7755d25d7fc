"""What every file format offers, and how a header is found in files that people edit."""

from __future__ import annotations

import codecs
import io
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from statistics import median_high

import pyarrow as pa

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.sources.base import Kind
from aheadscore.sources.locations import Location
from aheadscore.sources.stored import Days
from aheadscore.sources.text import Piece

_COMPRESSION = 6  # about how much gzip shrinks a table


class EmptyFile(InputError):
    def __str__(self) -> str:
        return f"{self.args[0]} is empty. It needs a header and at least one row."


class TableFile(ABC):
    """One file, of which only the start or the schema has been read. It holds nothing open."""

    sample: pa.Table
    """Every column, with its first rows if the type alone does not say what it holds."""

    rows: int
    """About how many rows it has."""

    index: tuple[str, ...] = ()
    periods: Mapping[str, str] = {}

    def __init__(self, location: Location, options: Options) -> None:
        self.location, self.name = location, location.name
        try:
            self.encoding = codecs.lookup(options.encoding or "utf-8").name
        except LookupError:
            raise InputError(f"encoding={options.encoding!r} is not known. Try 'cp1252' or 'utf-16'.") from None

    @abstractmethod
    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]: ...

    def survey(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        """As much as it takes to decide how the columns are spelled."""
        return self.pieces(wanted, days)

    def outside(self, days: Days) -> bool:
        """Whether it is known, without reading the rows, that none falls on these days."""
        return False

    def text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(
            self.location.stream(), "utf-8-sig" if self.encoding == "utf-8" else self.encoding, newline=""
        )

    def estimate_rows(self, first_lines: Sequence[str]) -> int:
        size = self.location.size * (_COMPRESSION if self.location.compressed else 1)
        return max(size * len(first_lines) // sum(map(len, first_lines)), len(first_lines))


def as_typed(cell: str) -> str | None:
    """A name as its reader sees it: without outer spaces, and with its accents stored in one way."""
    return unicodedata.normalize("NFC", cell.strip()) or None


def filled(cell: object) -> bool:
    return cell is not None and str(cell).strip() != ""


def find_header(rows: Sequence[Sequence[object]]) -> int | None:
    """The position of the first row that is as full as the table's rows. Titles and notes above it are narrower."""
    positions = [position for position, row in enumerate(rows) if any(map(filled, row))]
    if not positions:
        return None
    rows = [rows[position] for position in positions]
    widths = [sum(map(filled, row)) for row in rows]
    usual = median_high(widths[len(rows) // 2 :])
    # pandas leaves the index, in the first column, without a name.
    header = next(at for at, width in enumerate(widths) if width + (width > 1 and not filled(rows[at][0])) >= usual)
    shapes = [[str(cell).strip()[:1].isdigit() for cell in row] for row in rows[header : header + 2]]
    if header and len(shapes) == 2 and shapes[0] == shapes[1] and any(shapes[0]):
        header -= 1  # that is data already, with more cells than the header has names
    return positions[header]


def name_columns(header: Sequence[object], rows: Sequence[Sequence[object]]) -> dict[int, str]:
    """The name at each position. A column without one is named as pandas does, or left out if it is empty too."""
    names = {}
    for position, cell in enumerate(header):
        if filled(cell):
            names[position] = unicodedata.normalize("NFC", " ".join(str(cell).split()))
        elif any(filled(row[position]) for row in rows if position < len(row)):
            names[position] = f"Unnamed: {position}"
    return names
