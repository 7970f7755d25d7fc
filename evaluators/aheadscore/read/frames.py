"""Tables that are in memory: pandas frames and series, and anything that offers an Arrow stream."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import each_block
from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read.base import SAMPLE_ROWS, Kind, Source, is_spark
from aheadscore.read.cells import Cells, carried_by, is_number_list, is_numeric
from aheadscore.read.pieces import Piece
from aheadscore.read.text import Parser
from aheadscore.read.where import Where
from aheadscore.read.window import Days, Window

_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def rereadable(table: Any, role: str = "forecasts") -> Any:
    """The table as it is or, if it offers an Arrow stream, what that holds. A stream can be read only once."""
    if isinstance(table, pd.DataFrame | pd.Series) or is_spark(table) or not hasattr(table, "__arrow_c_stream__"):
        return table
    try:
        return pa.table(table)
    except pa.ArrowException as error:
        raise InputError(f"An object of type {type(table).__name__} cannot be read as the {role}: {error}") from None


class FrameSource(Source):
    """Columns are handed over without a copy where their type allows, and are never written to."""

    def __init__(self, table: Any, options: Options, role: str) -> None:
        self.name, self.options = f"the {role}", options
        if isinstance(table, pd.Series):
            table = table.to_frame("value" if table.name is None else table.name)
        if isinstance(table, pd.DataFrame):
            pairs, self.carried = self._from_pandas(table), table.attrs
        elif isinstance(table, pa.Table):
            pairs = self._from_arrow(table)
        else:
            advice = "Call .collect() on it first" if hasattr(table, "collect") else "Pass a data frame or a path"
            raise InputError(f"An object of type {type(table).__name__} cannot be read as {self.name}. {advice}.")
        self._repeated = {column for column, count in Counter(column for column, _ in pairs).items() if count > 1}
        self._values = dict(pairs)
        self.columns = list(self._values)
        self._where = Where(options, self.columns)

    def _from_arrow(self, table: pa.Table) -> list[tuple[str, Any]]:
        self.carried = carried_by(table.schema)
        self.numeric = frozenset(field.name for field in table.schema if is_numeric(field.type))
        self.lists = frozenset(field.name for field in table.schema if is_number_list(field.type))
        return list(zip(table.column_names, table.columns, strict=True))

    def _from_pandas(self, frame: pd.DataFrame) -> list[tuple[str, Any]]:
        without_attrs = pd.DataFrame(frame)  # which each column would copy
        pairs: list[tuple[str, Any]] = [(_column_name(label), values) for label, values in without_attrs.items()]
        taken = {column for column, _ in pairs}
        for number, label in enumerate(frame.index.names):
            unnamed = "index" if frame.index.nlevels == 1 else f"level_{number}"
            if (column := unnamed if label is None else str(label)) not in taken:
                pairs.append((column, _level(frame.index, number)))
                self.index += (column,)
        dated = {c for c, values in pairs if isinstance(values.dtype, pd.PeriodDtype) or values.dtype.kind == "M"}
        self.dated_index = bool(self.index) and self.index[-1] in dated
        self.numbered = frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame)))
        self.periods = {c: values.array.freqstr for c, values in pairs if isinstance(values.dtype, pd.PeriodDtype)}
        self.numeric = frozenset(column for column, values in pairs if _holds_numbers(values))
        self.lists = frozenset(column for column, values in pairs if _holds_lists(values))
        return pairs

    def rows(self) -> int:
        return 0

    def batches(self, wanted: Mapping[str, Kind], window: Window | None = None) -> Iterator[pa.Table]:
        yield Parser(wanted, self.options, Days.around(window)).conform(self._kept(wanted, some=window is None))

    def first_cells(self, column: str) -> pa.ChunkedArray:
        if self._where.values:
            return self._kept([column], some=False)[0].table[column]
        return _as_arrow(getattr(self._values[column], "iloc", self._values[column])[:SAMPLE_ROWS])

    def cells_of(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        yield self._kept(columns, some=False, used=False)[0].table

    def stored_type(self, column: str) -> pa.DataType:
        return _as_arrow(getattr(self._values[column], "iloc", self._values[column])[:SAMPLE_ROWS]).type

    def place_of(self, column: str, wanted: Callable[[pa.ChunkedArray], Cells]) -> str | None:
        parser = Parser({column: Kind.LABEL}, self.options)
        place = parser.first_place(list(parser.look(self._kept([column], some=False))), wanted)
        return place and f"{place} of {self.name}"

    def _kept(self, names: Iterable[str], some: bool, used: bool = True) -> list[Piece]:
        names = dict.fromkeys([*names, *self._where.values])
        if repeated := [name for name in names if used and name in self._repeated]:
            raise InputError(f"Several columns of {self.name} are named {repeated[0]!r}. Keep one.")
        piece = Piece(pa.table({name: _as_arrow(self._values[name]) for name in names}))
        return list(self._where.keep_some([piece], self.name, piece.table)) if some else [self._where.keep(piece)]


def _as_arrow(values: Any) -> pa.ChunkedArray:
    if isinstance(values, pa.ChunkedArray):
        return _without_view_categories(values)
    if isinstance(values.dtype, pd.PeriodDtype):
        codes, periods = pd.factorize(values.array)
        values = pd.Index(periods.to_timestamp().take(codes, allow_fill=True))
    if isinstance(values.dtype, pd.CategoricalDtype) and isinstance(values.dtype.categories, pd.IntervalIndex):
        values = pd.Series(values).cat.rename_categories(str)  # the bands of pd.cut
    array = _to_arrow(values)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _without_view_categories(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Polars hands over its categories as string views, which Arrow cannot pick from."""
    if not (pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type)):
        return column
    return column.cast(pa.dictionary(column.type.index_type, pa.string()))


def _to_arrow(values: Any) -> pa.Array | pa.ChunkedArray:
    if values.dtype == "float64":  # NaN stays NaN, which spares a pass over the column
        return pa.array(values.to_numpy())
    if values.dtype.kind == "M" and not isinstance(values.dtype, pd.ArrowDtype):
        ticks = np.ascontiguousarray(values.array.asi8)
        if pd.NaT.value not in each_block(len(ticks), lambda block: ticks[block].min()):
            return pa.array(ticks).view(pa.array(values.array[:0]).type)
    if (
        values.dtype == object
        and not _holds_lists(values)
        and pd.api.types.infer_dtype(values) in ("datetime", "mixed")
    ):
        # Arrow would read a naive datetime among zoned ones as UTC, and drop the time of day after a plain date.
        return pa.array(pd.Series(values).map(str, na_action="ignore"), from_pandas=True)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types: read each cell as it would be read from a file
        return pa.array(pd.Series(values).astype(object).map(str, na_action="ignore"), from_pandas=True)


def _level(index: pd.Index, number: int) -> Any:
    if not isinstance(index, pd.MultiIndex):
        return index
    if pd.api.types.is_string_dtype(index.levels[number]):
        return pd.Series(pd.Categorical.from_codes(index.codes[number], index.levels[number]))
    return index.get_level_values(number)


def _holds_numbers(values: Any) -> bool:
    if values.dtype == object:
        return pd.api.types.infer_dtype(values.array[:1000].to_numpy()) in _NUMBER_KINDS
    return bool(pd.api.types.is_numeric_dtype(values.dtype))


def _holds_lists(values: Any) -> bool:
    if values.dtype != object:
        return isinstance(values.dtype, pd.ArrowDtype) and is_number_list(values.dtype.pyarrow_dtype)
    first = next((cell for cell in values.array[:1000] if isinstance(cell, list | tuple | np.ndarray)), None)
    return first is not None and pd.api.types.infer_dtype(first) in _NUMBER_KINDS


def _column_name(label: Any) -> str:
    """Spell sktime's (variable, 0.1) and (variable, 0.8, "lower") as Nixtla would."""
    match label:
        case (variable, float() as coverage, "lower" | "upper" as side):
            return f"{variable}-{'lo' if side == 'lower' else 'hi'}-{100 * coverage:g}"
        case (variable, float() as probability):
            return f"{variable}-q-{probability if probability < 0.01 else 100 * probability:g}"
        case tuple():
            return "-".join(str(part) for part in label if part != "")
    return str(label)
