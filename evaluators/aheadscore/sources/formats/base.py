"""What every file format offers, and how a header is found in files that people edit."""

from __future__ import annotations

import io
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
        self.encoding = options.encoding or "utf-8-sig"

    @abstractmethod
    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]: ...

    def survey(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        """As much as it takes to decide how the columns are spelled."""
        return self.pieces(wanted, days)

    def outside(self, days: Days) -> bool:
        """Whether it is known, without reading the rows, that none falls on these days."""
        return False

    def text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.location.stream(), self.encoding, newline="")

    def estimate_rows(self, first_lines: Sequence[str]) -> int:
        size = self.location.size * (_COMPRESSION if self.location.compressed else 1)
        return size * len(first_lines) // max(sum(map(len, first_lines)), 1)

    def empty(self) -> InputError:
        return InputError(f"{self.name} is empty. It needs a header and at least one row.")


def filled(cell: object) -> bool:
    return cell is not None and str(cell).strip() != ""


def find_header(rows: Sequence[Sequence[object]]) -> int | None:
    """The position of the first row that is as full as the table's rows. Titles and notes above it are narrower."""
    widths = {position: width for position, row in enumerate(rows) if (width := sum(map(filled, row)))}
    if not widths:
        return None
    usual = median_high(list(widths.values())[len(widths) // 2 :])
    unnamed = {position: len(rows[position]) > 1 and not filled(rows[position][0]) for position in widths}
    return next(position for position, width in widths.items() if width + (unnamed[position] and width > 1) >= usual)


def name_columns(header: Sequence[object], rows: Sequence[Sequence[object]]) -> dict[int, str]:
    """The name at each position. A column without one is named as pandas does, or left out if it is empty too."""
    names = {}
    for position, cell in enumerate(header):
        if filled(cell):
            names[position] = " ".join(str(cell).split())
        elif any(filled(row[position]) for row in rows if position < len(row)):
            names[position] = f"Unnamed: {position}"
    return names
