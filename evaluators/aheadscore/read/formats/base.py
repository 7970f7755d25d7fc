"""What every file format offers, and how a header is found in files that people edit."""

from __future__ import annotations

import codecs
import io
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from statistics import median_high
from typing import Any

import pyarrow as pa

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.cells import MISSING
from aheadscore.read.formats.unpacking import Unpacked, read_line
from aheadscore.read.locations import Location
from aheadscore.read.pieces import Piece
from aheadscore.read.window import Days

REMARK = r"(?s)[#*©].*|\D+: .*|\D\S* \S+ .*\D"
_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{2,4}")
_NUMBER_AS_NAME = re.compile(r"(\d|0[.,]\d+|1[.,]0|\d+ ?%|(19|20)\d\d(\D.*)?)$")  # positions, quantiles and periods
_TITLE_ROWS = 10
_BUFFER_BYTES = 1 << 18
_COMPRESSION = 6  # about how much gzip shrinks a table


class EmptyFile(InputError):
    """A file that holds no table. It is a fault only if the table has no other."""

    @classmethod
    def at(cls, name: str) -> EmptyFile:
        return cls(f"{name} is empty. It needs a header and at least one row.")


class TableFile(ABC):
    """One file, of which only the start or the schema has been read. It holds nothing open."""

    sample: pa.Table
    """Every column, with its first rows if the type alone does not say what it holds."""

    rows: int
    """About how many rows it has."""

    ordered = True
    index: tuple[str, ...] = ()
    periods: Mapping[str, str] = {}
    carried: Mapping[str, Any] = {}

    def __init__(self, location: Location, options: Options) -> None:
        self.location, self.name = location, location.name
        try:
            "a".encode(options.encoding or "utf-8")
        except LookupError:
            raise InputError(f"encoding={options.encoding!r} is not known. Try 'cp1252' or 'utf-16'.") from None
        self.encoding = codecs.lookup(options.encoding or "utf-8").name

    @abstractmethod
    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]: ...

    def typed(self, column: str, kind: Kind) -> pa.ChunkedArray | None:
        """No cells, in the column's type, if that tells all about its spelling. None if its cells must be looked at."""
        return None

    def outside(self, days: Days) -> bool:
        """Whether it is known, without reading the rows, that none falls on these days."""
        return False

    def text(self, errors: str = "strict") -> io.TextIOWrapper:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        return io.TextIOWrapper(io.BufferedReader(Unpacked(self.location), _BUFFER_BYTES), encoding, errors, newline="")

    def lines(self, errors: str = "strict") -> Iterator[str]:
        with self.text(errors) as text:
            yield from iter(partial(read_line, text, self.name), "")

    def estimate_rows(self, first_lines: Sequence[str]) -> int:
        size = self.location.size * (_COMPRESSION if self.location.codec else 1)
        return max(size * len(first_lines) // sum(map(len, first_lines)), len(first_lines))


def filled(cell: object) -> bool:
    return cell is not None and str(cell).strip() != ""


def find_header(rows: Sequence[Sequence[object]]) -> int | None:
    """The position of the header: the first row as full as the table's rows, unless that is plainly something else."""
    positions = [position for position, row in enumerate(rows) if any(map(filled, row))]
    if not positions:
        return None
    shapes = ["".join(map(_shape, rows[position])).rstrip() for position in positions]
    widths = [len(shape.replace(" ", "")) for shape in shapes]
    usual = median_high(widths[len(widths) // 2 :])
    full = [at for at, width in enumerate(widths) if width + (width > 1 and shapes[at][0] == " ") >= usual]
    header, shapes = full[0], [*shapes, ""]
    words_over_digits = [
        at for at in full[:_TITLE_ROWS] if set(shapes[at]) == {"a"} and shapes[at + 1].count("9") * 2 > usual
    ]
    if words_over_digits and rows[positions[words_over_digits[0]]] != rows[positions[header]]:
        if words_over_digits[0] == header + 1 and are_units(rows[positions[header + 1]]):
            return positions[header]
        header = words_over_digits[0]  # under a title as wide as the table
    elif header and "9" in shapes[header] and shapes[header] == shapes[header + 1]:
        header -= 1  # above rows with more cells than it has names
    return positions[header]


def are_units(row: Sequence[object]) -> bool:
    """Whether a row under the header gives the columns' units: words in brackets, or one word for several columns."""
    cells = [str(cell).strip() for cell in row if filled(cell)]
    words = [cell for cell in cells if _shape(cell.strip("[(°")) == "a" or cell in ("%", "$", "€", "£", "-")]
    repeats = [word for word in words if words.count(word) > 1 and word.lower() not in ("true", "false")]
    return len(words) == len(cells) and bool(repeats or any(word[0] in "[(" for word in words))


def first_data_row(rows: Sequence[Sequence[object]], name: str) -> int:
    """Where the data begins among a header and the rows below it. A header that is itself data is refused."""
    header, first, second = ["".join(map(_shape, row)) for row in [*rows[:3], (), ()][:3]]
    names = [str(cell).strip() for cell in rows[0]]
    dated = any(
        _DAY.match(name) and _DAY.match(str(cell).strip())
        for name, cell in zip(names, rows[1 % len(rows)], strict=False)
    )
    if first and (dated or (set(header) == {"9"} and not all(map(_NUMBER_AS_NAME.match, names)))):
        raise InputError(
            f"{name} has no header: its first line, {', '.join(names)[:80]!r}, is data. Add a line of names."
        )
    units_over_numbers = "9" in second and are_units(rows[1]) and "9" not in first
    return 2 if units_over_numbers else 1


def is_remark(row: Sequence[object]) -> bool:
    """Whether a row holds only a sentence in its first cell, as a footer does."""
    return bool(row) and not any(map(filled, row[1:])) and bool(re.fullmatch(REMARK, str(row[0]).strip()))


def _shape(cell: object) -> str:
    """A space for an empty cell, `9` for one that starts with a digit, `a` for a word and `-` for anything else."""
    text = str(cell).strip().lower() if filled(cell) else " "
    return (
        text if text == " " else "9" if text[0].isdigit() else "a" if text[0].isalpha() and text not in MISSING else "-"
    )


def name_columns(header: Mapping[int, object], used: Collection[int]) -> dict[int, str]:
    """The name at each position. A column without one is named as pandas does, or left out unless it is `used`."""
    named = {
        at: unicodedata.normalize("NFC", " ".join(str(cell).split())) for at, cell in header.items() if filled(cell)
    }
    return {at: named.get(at, f"Unnamed: {at}") for at in sorted({*named, *used})}
