"""BigQuery bills for all rows that a filter admits, whatever the LIMIT, and a table may demand a filter on its days.

So the columns come from a statement that reads no row, and first cells are fetched only when they are asked for.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from aheadscore.read.base import SAMPLE_ROWS, TIME_NAMES, Kind, column_key
from aheadscore.read.pieces import Piece
from aheadscore.read.sql import SqlSource, as_table, relation
from aheadscore.read.window import Days, Window

if TYPE_CHECKING:
    import sqlalchemy as sa

_TYPES: dict[object, object] = {
    "INTEGER": "int64",
    "FLOAT": "double",
    "NUMERIC": "double",
    "BIGNUMERIC": "double",
    "BOOLEAN": "bool",
    "DATE": "date32",
    "DATETIME": "timestamp[us]",
    "TIMESTAMP": pa.timestamp("us", "UTC"),
}
_DAYS_BACK = (0, 7, 30, 120, 500)


class BigQuerySource(SqlSource):
    def _read_sample(self, connection: sa.Connection) -> pa.Table:
        import sqlalchemy as sa

        nothing = sa.select(sa.text("*")).where(sa.false()).limit(sa.literal_column("0"))
        found = connection.execute(nothing.select_from(relation(self._table, connection.dialect))).cursor.description
        return pa.schema([(name, _TYPES.get(kind, "string")) for name, kind, *_ in found]).empty_table()

    @cached_property
    def glance(self) -> Window | None:  # type: ignore[override]
        """The recent times, in the column of dates that is likeliest to be the time."""
        dated = {column_key(field.name): field.name for field in self.sample.schema if pa.types.is_temporal(field.type)}
        likely = column_key(str(self.options.time_col)), *TIME_NAMES, *dated
        recent = self._table.recent
        return recent and next((Window(dated[key], *recent) for key in likely if key in dated), None)

    def first_pieces(self, wanted: Mapping[str, Kind]) -> Iterator[Piece]:
        yield Piece(self._first_rows)

    @cached_property
    def _first_rows(self) -> pa.Table:
        """Some recent rows or, if there are none, some earlier ones."""
        recent = Days.around(self.glance)
        with self._table.connect() as connection:
            for back in _DAYS_BACK:
                days = recent and replace(recent, first=recent.first - timedelta(back))
                first = self._select(self.columns, days, connection.dialect).limit(SAMPLE_ROWS)
                if rows := connection.execute(first).all():
                    break
        return as_table(rows, self.columns, {})
