"""Parquet files."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.cells import ID_TEXT, carried_by, is_numeric, is_text
from aheadscore.read.formats.base import TableFile
from aheadscore.read.locations import Location
from aheadscore.read.pieces import Piece
from aheadscore.read.window import Days

BATCH_ROWS = 1 << 20
MOST_ROWS_A_BYTE = 100
_ANY_SIZE_ROWS = 10_000_000


class ParquetFile(TableFile):
    def __init__(self, location: Location, options: Options) -> None:
        super().__init__(location, options)
        with location.open() as file:
            parquet = pq.ParquetFile(file)
            self._metadata, self._schema = parquet.metadata, parquet.schema_arrow
        self.rows = self._metadata.num_rows
        if self.rows > max(_ANY_SIZE_ROWS, MOST_ROWS_A_BYTE * location.size):
            raise InputError(
                f"{self.name} holds {self.rows:,} rows in {location.size:,} bytes, which is past the limit of "
                f"{MOST_ROWS_A_BYTE} rows a byte. If its rows are real, save it without dictionaries or compression."
            )
        self._instants = _spark_instants(self._metadata)
        self.carried = carried_by(self._schema)
        pandas = self._schema.pandas_metadata or {}
        self.index = tuple(level for level in pandas.get("index_columns", ()) if isinstance(level, str))
        self.periods = {field.name: freq for field in self._schema if (freq := _period_of(field))}
        self.sample = self._as_meant(pa.Table.from_batches([], self._schema))

    def _groups(self, days: Days | None) -> dict[int, int]:
        """The row groups that may hold the days, each with the number of rows before it."""
        paths = [column.path for column in self._metadata.schema]
        groups, start = {}, 0
        for number in range(self._metadata.num_row_groups):
            group = self._metadata.row_group(number)
            span = group.column(paths.index(days.column)).statistics if days and days.column in paths else None
            if not (days and span and span.has_min_max and days.excludes(span.min, span.max)):
                groups[number] = start
            start += group.num_rows
        return groups

    def outside(self, days: Days) -> bool:
        return not self._groups(days)

    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        ids = [name for name, kind in wanted.items() if kind is Kind.ID and is_text(self._schema.field(name).type)]
        with self.location.open() as file:
            unit = "us" if self._instants else None  # nanoseconds end in 2262
            parquet = pq.ParquetFile(
                file, metadata=self._metadata, read_dictionary=ids, coerce_int96_timestamp_unit=unit
            )
            for group, start in self._groups(days).items():
                for batch in parquet.iter_batches(BATCH_ROWS, [group], list(wanted)):
                    yield Piece(self._as_meant(pa.Table.from_batches([batch])), partial(self._place, start))
                    start += len(batch)

    def typed(self, column: str, kind: Kind) -> pa.ChunkedArray | None:
        if column not in self.sample.column_names:
            return None
        cells = self.sample[column]
        if kind is Kind.ID:
            return cells.cast(ID_TEXT) if is_text(cells.type) else cells
        return (
            cells
            if kind is Kind.DRAWS or (pa.types.is_temporal if kind is Kind.TIME else is_numeric)(cells.type)
            else None
        )

    def _place(self, start: int, index: int) -> str:
        return f"row {start + index + 1} of {self.name}"

    def _as_meant(self, table: pa.Table) -> pa.Table:
        """Spark's instants with their zone, and pandas' periods, which it stores as ordinals, as their starts."""
        for name in self._instants.intersection(table.column_names):
            table = table.set_column(table.column_names.index(name), name, table[name].cast(pa.timestamp("us", "UTC")))
        for name in self.periods.keys() & table.column_names:
            import pandas as pd

            ordinals = table[name].cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
            starts = pd.PeriodIndex.from_ordinals(ordinals, freq=self.periods[name]).to_timestamp()
            table = table.set_column(table.column_names.index(name), name, pa.array(starts.as_unit("us")))
        return table


def _spark_instants(metadata: pq.FileMetaData) -> set[str]:
    """The type INT96 has no zone. Spark, which writes timestamps in it by default, means UTC."""
    if not any(key.startswith(b"org.apache.spark") for key in metadata.metadata or ()):
        return set()
    return {column.path for column in metadata.schema if column.physical_type == "INT96"}


def _period_of(field: pa.Field) -> str | None:
    """Arrow knows pandas' period type only once pandas has registered it. Until then it is a note on the field."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return field.type.freq
    notes = field.metadata or {}
    is_period = notes.get(b"ARROW:extension:name") == b"pandas.period"
    return json.loads(notes[b"ARROW:extension:metadata"])["freq"] if is_period else None
