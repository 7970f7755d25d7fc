"""Parquet files."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.cells import ID_TEXT, is_numeric, is_text
from aheadscore.read.formats.base import TableFile
from aheadscore.read.locations import Location
from aheadscore.read.pieces import Piece
from aheadscore.read.window import Days

BATCH_ROWS = 1 << 20


class ParquetFile(TableFile):
    def __init__(self, location: Location, options: Options) -> None:
        super().__init__(location, options)
        with location.open() as file:
            parquet = pq.ParquetFile(file)
            self._metadata, self._schema = parquet.metadata, parquet.schema_arrow
        self.rows = self._metadata.num_rows
        pandas = self._schema.pandas_metadata or {}
        self.index = tuple(level for level in pandas.get("index_columns", ()) if isinstance(level, str))
        self.periods = {field.name: freq for field in self._schema if (freq := _period_of(field))}
        self.sample = self._starts(pa.Table.from_batches([], self._schema))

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
            parquet = pq.ParquetFile(file, metadata=self._metadata, read_dictionary=ids)
            for group, start in self._groups(days).items():
                for batch in parquet.iter_batches(BATCH_ROWS, [group], list(wanted)):
                    yield Piece(self._starts(pa.Table.from_batches([batch])), partial(self._place, start))
                    start += len(batch)

    def profile(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        """The schema says all about most columns."""
        types = {name: self.sample[name].type for name in wanted}
        doubtful = {
            name: kind
            for name, kind in wanted.items()
            if kind not in (Kind.ID, Kind.DRAWS)
            and not (pa.types.is_temporal if kind is Kind.TIME else is_numeric)(types[name])
        }
        typed = {name: self.sample[name] for name in wanted if name not in doubtful}
        yield Piece(
            pa.table({name: cells.cast(ID_TEXT) if is_text(cells.type) else cells for name, cells in typed.items()})
        )
        if doubtful:
            yield from self.pieces(doubtful, days)

    def _place(self, start: int, index: int) -> str:
        return f"row {start + index + 1} of {self.name}"

    def _starts(self, table: pa.Table) -> pa.Table:
        """pandas stores periods as ordinals. Hand over their starts."""
        for name in self.periods.keys() & table.column_names:
            import pandas as pd

            ordinals = table[name].cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
            starts = pd.PeriodIndex.from_ordinals(ordinals, freq=self.periods[name]).to_timestamp()
            table = table.set_column(table.column_names.index(name), name, pa.array(starts.as_unit("us")))
        return table


def _period_of(field: pa.Field) -> str | None:
    """Arrow knows pandas' period type only once pandas has registered it. Until then it is a note on the field."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return field.type.freq
    notes = field.metadata or {}
    is_period = notes.get(b"ARROW:extension:name") == b"pandas.period"
    return json.loads(notes[b"ARROW:extension:metadata"])["freq"] if is_period else None
