"""Arrow columns and types, as the readers of each kind of column need them."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, as_array
from aheadscore.errors import Answer

Cells: TypeAlias = pa.Array | pa.ChunkedArray

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")
TOTAL = r"\s*((grand|sub)[ -]?)?(totals?|sum|average)\s*:?\s*"
"""What a spreadsheet calls a line that sums up the others."""
UNREAD = "aheadscore_unread"
"""A column that says why a row has a cell that was left empty: the cause, and in a second line the advice."""
ATTRS = b"PANDAS_ATTRS"
ID_TEXT = pa.dictionary(pa.int32(), pa.string())
PROBE = 64  # a cast that fails is slow, so it is tried on this many cells first


class BadCells(Exception):
    """The cells under `mask` cannot be read. The parser, which knows their place, makes a `BadRows` of this."""

    def __init__(
        self, mask: Cells, cause: str, fix: str, answers: Sequence[Answer] = (), as_read: Answer | None = None
    ) -> None:
        self.mask, self.cause, self.fix, self.answers, self.as_read = mask, cause, fix, answers, as_read


def refuse(mask: Cells, cause: str, fix: str, answers: Sequence[Answer] = (), as_read: Answer | None = None) -> None:
    if pc.any(mask).as_py():
        raise BadCells(mask, cause, fix, answers, as_read)


def is_numeric(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def is_number_list(kind: pa.DataType) -> bool:
    tests = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(test(kind) for test in tests) and is_numeric(kind.value_type)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """A type whose batches stand alone: no dictionary, and no views into shared buffers."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if pa.types.is_string_view(kind) else kind


def is_text(type_: pa.DataType) -> bool:
    return plain_type(type_) in (pa.string(), pa.large_string())


def plain(cells: Cells) -> Cells:
    """The cells without dictionary encoding, and text in one type."""
    if pa.types.is_dictionary(cells.type):
        chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
        values = [plain(chunk.dictionary).take(chunk.indices) for chunk in chunks]
        return pa.chunked_array(values or [plain(pa.array([], cells.type.value_type))])
    return cells.cast(pa.string()) if is_text(cells.type) else cells


def as_numbers(column: pa.ChunkedArray) -> Array:
    """Floats, with NaN for an empty cell."""
    if pa.types.is_decimal(column.type):  # through text, which rounds as a reader of the same digits would
        column = column.cast(pa.string())
    return as_array(column.cast(pa.float64(), safe=False))


def as_text(ids: Cells) -> Cells:
    """Ids as they are compared between tables whose types differ: the integer 6 is the text "6"."""
    return ids.cast(pa.large_string())


def likeness(ids: Cells) -> Cells:
    """What ids share that differ only in case, outer spaces, leading zeros or `.0`."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(ids)))
    return pc.replace_substring_regex(text, r"^0*(\d+?)(\.0*)?$", r"\1")


def as_pandas(column: pa.ChunkedArray) -> Any:
    """The column as a series, in which integers stay integers beside an empty cell."""
    return column.to_pandas(integer_object_nulls=True)


def without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a type that Arrow can pick rows from. It cannot from string views, which Polars hands over."""
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def pickable(table: pa.Table) -> pa.Table:
    """The table with each column `without_views`."""
    return pa.table(list(map(without_views, table.columns)), table.column_names)


def overwritten(table: pa.Table, rows: Cells, values: Mapping[Any, Any]) -> pa.Table:
    """The table with other values, by column, in the rows under a mask."""
    for place, name in enumerate(table.column_names):
        if name in values:
            table = table.set_column(place, name, pc.if_else(rows, values[name], plain(table[name])))
    return table


def carried_by(schema: pa.Schema) -> dict[str, Any]:
    """The `attrs` of the pandas frame that a table was made from."""
    written = (schema.metadata or {}).get(ATTRS)
    return json.loads(written) if written else (schema.pandas_metadata or {}).get("attributes", {})


def with_uuid_text(cells: Cells) -> Cells:
    """UUIDs as text, which is how other tables hold them. Other cells stay as they are."""
    if getattr(cells.type, "extension_name", None) != "arrow.uuid" and cells.type != pa.binary(16):
        return cells

    def spell(ids: pa.Array) -> pa.Array:
        return pa.array([raw and str(UUID(bytes=raw)) for raw in ids.to_pylist()], pa.string())

    return per_distinct(cells.cast(pa.binary(16)), spell).cast(ID_TEXT)


def as_typed(cell: str) -> str | None:
    """A name as its reader sees it: without outer spaces, and with its spaces and accents stored in one way."""
    return unicodedata.normalize("NFC", cell.strip().replace("\u00a0", " ").replace("\u202f", " ")) or None


def label_text(value: object) -> str:
    """One spelling for a label, so that True, 1, 1.0 and "1" are the same class, as are "OK" and "ok"."""
    text = str(value).strip().casefold()
    return {"true": "1", "false": "0"}.get(text) or re.sub(r"^(-?\d+)\.0*$", r"\1", text)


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
        bad.mask = bad.mask.take(positions)
        raise


def from_values(values: Sequence[Any]) -> pa.Array:
    """A column from Python values. Values of mixed or unusual types become text, to be parsed as any text is."""
    types = {kind.__name__ for kind in set(map(type, values))} - {"NoneType"}
    if types == {"int", "float"} or (len(types) <= 1 and types <= _NATIVE):
        try:
            return pa.array(values)
        except (OverflowError, pa.ArrowInvalid):  # integers too large for their type
            pass
    return pa.array([None if value is None else _as_text(value) for value in values], pa.string())


def _as_text(value: Any) -> str:
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


_NATIVE = {"str", "int", "float", "bool", "datetime", "date", "timedelta"}
