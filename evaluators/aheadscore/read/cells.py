"""What the readers of each kind of column share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import InputError
from aheadscore.options import Options

Cells: TypeAlias = pa.Array | pa.ChunkedArray

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")
ID_TEXT = pa.dictionary(pa.int32(), pa.string())
PROBE = 64  # a cast that fails is slow, so it is tried on this many cells first


class BadCells(Exception):
    """The cells under `mask` cannot be read. The parser, which knows their place, makes the message."""

    def __init__(self, mask: Cells, cause: str, fix: str) -> None:
        self.mask, self.cause, self.fix = mask, cause, fix


def refuse(mask: Cells, cause: str, fix: str) -> None:
    if pc.any(mask).as_py():
        raise BadCells(mask, cause, fix)


class Column:
    """Reads one column that arrives in pieces: `look` at every piece, `settle` once, then `parse` each.

    How a column is spelled is thus decided from all of its cells, and all pieces get one type.
    """

    holds = "ids"
    accepts: tuple[Callable[[pa.DataType], bool], ...] = (lambda type_: not pa.types.is_nested(type_),)

    def __init__(self, name: str, options: Options) -> None:
        self.name, self.options = name, options
        self.types: set[pa.DataType] = set()
        self.type = pa.null()

    def look(self, cells: Cells) -> Cells:
        """Note what the cells tell about the column. Returns them for `parse`, converted if they leave no doubt."""
        cells = self.convert(cells)
        if not pa.types.is_null(cells.type):
            if not is_text(cells.type) and not any(accept(cells.type) for accept in self.accepts):
                raise InputError(
                    f"Column {self.name!r} holds {cells.type} values, not {self.holds}. Name another column, "
                    "or convert this one."
                )
            self.types.add(cells.type)
        return cells

    def convert(self, cells: Cells) -> Cells:
        return cells

    def settle(self, peers: Sequence[Self]) -> None:
        """Decide the spelling and the type. `peers` are the table's columns of this kind, which may end a doubt."""
        if len(self.types) == 1:
            (self.type,) = self.types
        else:
            self.type = pa.int64() if self.types and all(map(pa.types.is_integer, self.types)) else ID_TEXT

    def parse(self, cells: Cells) -> Cells:
        if self.type == ID_TEXT and not (pa.types.is_dictionary(cells.type) and is_text(cells.type)):
            cells = cells.cast(pa.string())
        return cells if cells.type == self.type else cells.cast(self.type)


def is_text(type_: pa.DataType) -> bool:
    type_ = type_.value_type if pa.types.is_dictionary(type_) else type_
    return type_ in (pa.string(), pa.large_string(), pa.string_view())


def plain(cells: Cells) -> Cells:
    """The cells without dictionary encoding, and text in one type."""
    if pa.types.is_dictionary(cells.type):
        chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
        values = [plain(chunk.dictionary).take(chunk.indices) for chunk in chunks]
        return pa.chunked_array(values or [pa.nulls(0)])
    return cells.cast(pa.string()) if is_text(cells.type) else cells


def tidy(text: Cells, missing: Sequence[str] = MISSING) -> Cells:
    """Text without outer spaces, and null where it says that there is no value."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(among(pc.ascii_lower(text), missing), None, text)


def among(text: Cells, values: Sequence[str]) -> Cells:
    return pc.is_in(text, pa.array(values, pa.string()))


def matches(text: Cells, pattern: str) -> Cells:
    return pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True)


def count(mask: Cells) -> int:
    return pc.sum(mask).as_py() or 0


def try_cast(cells: Cells, type_: pa.DataType) -> Cells | None:
    try:
        cells[:PROBE].cast(type_)
        return cells.cast(type_)
    except pa.ArrowInvalid:
        return None


def per_distinct(cells: Cells, convert: Callable[[pa.Array], pa.Array]) -> Cells:
    """Convert each distinct value once."""
    values = pc.unique(cells)
    positions = pc.index_in(cells, values)
    try:
        return convert(values).take(positions)
    except BadCells as bad:
        raise BadCells(bad.mask.take(positions), bad.cause, bad.fix) from None


def from_values(values: Sequence[Any]) -> pa.Array:
    """A column from Python values. Values of mixed or unusual types become text, to be parsed as any text is."""
    types = {type(value).__name__ for value in values} - {"NoneType"}
    if types == {"int", "float"} or (len(types) <= 1 and types <= _NATIVE):
        try:
            return pa.array(values)
        except (OverflowError, pa.ArrowInvalid):  # integers too large for their type
            pass
    return pa.array([None if value is None else str(value) for value in values], pa.string())


_NATIVE = {"str", "int", "float", "bool", "datetime", "date", "timedelta"}
