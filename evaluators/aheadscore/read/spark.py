"""Spark frames. Scoring leaves their rows on the executors: see `engines.spark`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read import peeks
from aheadscore.read.base import SAMPLE_ROWS, Kind, Source
from aheadscore.read.text import conform_table
from aheadscore.read.values import as_type, spellings
from aheadscore.read.where import Where
from aheadscore.read.window import Days, Window

SLACK = timedelta(days=2)  # covers any zone that the column's times may be in
_JAVA_OFFSET = re.compile(r"(?:GMT|UTC|UT)?([+-])(\d\d?):?(\d\d)?(?::?00)?")


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


class SparkSource(Source):
    ordered = False

    def __init__(self, frame: Any, options: Options, role: str) -> None:
        from pyspark.sql.types import ArrayType, BooleanType, NumericType

        _check_version(frame.sparkSession)
        self.frame, self.options, self.name, self.columns = frame, options, f"the {role}", list(frame.columns)
        self.numeric = frozenset(f.name for f in frame.schema if isinstance(f.dataType, NumericType | BooleanType))
        arrays = [field for field in frame.schema if isinstance(field.dataType, ArrayType)]
        self.lists = frozenset(field.name for field in arrays if isinstance(field.dataType.elementType, NumericType))
        self._where = Where(options, self.columns)

    def select(self, wanted: Iterable[str], window: Window | None) -> Any:
        """The wanted columns, rows and times, still on Spark."""
        frame = self._kept
        if window is None and self._leaves_nothing:
            sample = self._collect(self.frame.select(*map(quoted, self._where.values)).limit(SAMPLE_ROWS))
            raise self._where.leaves_nothing(self.name, sample)
        if window is not None and dict(frame.dtypes)[window.column].startswith(("timestamp", "date")):
            time = frame[quoted(window.column)]
            frame = frame.where(time >= window.start - SLACK) if window.start else frame
            frame = frame.where(time <= window.end + SLACK) if window.end else frame
        return frame.select(*map(quoted, wanted))

    @cached_property
    def _kept(self) -> Any:
        frame = self.frame
        for name, values in self._where.values.items():
            frame = frame.where(self._holds_any(name, values))
        return frame

    @cached_property
    def _leaves_nothing(self) -> bool:
        return bool(self._where.values) and self._kept.isEmpty() and not self.frame.isEmpty()

    def _holds_any(self, name: str, values: Sequence[Any]) -> Any:
        from pyspark.sql import functions

        cells, type_ = functions.col(quoted(name)), dict(self.frame.dtypes)[name]
        if type_.startswith(("string", "varchar", "char")):
            return functions.coalesce(functions.trim(cells), functions.lit("")).isin(spellings(values))
        stored = self.frame.select(cells).limit(0).toArrow().field(0).type
        typed = as_type(values, stored, self.options.timezone or self.zone)
        # PySpark would take a datetime without a zone to be in this machine's.
        literals = [functions.lit(str(value) if isinstance(value, datetime) else value).cast(type_) for value in typed]
        found = cells.isin(literals) if literals else functions.lit(False)
        return found | cells.isNull() if None in values else found

    @cached_property
    def zone(self) -> str:
        """The zone in which Spark shows this frame's timestamps, as Arrow names it."""
        zone = str(self.frame.sparkSession.conf.get("spark.sql.session.timeZone"))
        if offset := _JAVA_OFFSET.fullmatch(zone):
            return f"{offset[1]}{int(offset[2]):02}:{offset[3] or '00'}"
        try:
            return "UTC" if zone in ("Z", "UT") else ZoneInfo(zone).key
        except (KeyError, ValueError):
            raise InputError(
                f"Spark's session zone {zone!r} is not known outside Java. Set spark.sql.session.timeZone to a name "
                "such as 'America/Los_Angeles'."
            ) from None

    def batches(self, wanted: Mapping[str, Kind], window: Window | None = None) -> Iterator[pa.Table]:
        """Collects the rows. Only calling a model on them needs that."""
        yield self._conformed(self.select(wanted, window), wanted, window)

    def period_named_in(self, column: str) -> str | None:
        """Where the schema tells, no rows are fetched."""
        stored_as = self._kept.dtypes[self.columns.index(column)][1]
        return None if stored_as.startswith(("date", "timestamp")) else super().period_named_in(column)

    def stored_type(self, column: str) -> pa.DataType:
        from pyspark.sql.pandas.types import to_arrow_type

        return to_arrow_type(self.frame.schema[self.columns.index(column)].dataType, timezone="UTC")

    def first_cells(self, column: str) -> pa.ChunkedArray:
        return self._first_rows[self.columns.index(column)]

    @cached_property
    def _first_rows(self) -> pa.Table:
        return self._collect(self._kept.limit(SAMPLE_ROWS))

    def distinct(self, wanted: Mapping[str, Kind], window: Window | None = None) -> pa.Table:
        return peeks.distinct([self._conformed(self.select(wanted, window).distinct(), wanted, window)])

    def thinned(
        self, keys: Sequence[str], wanted: Mapping[str, Kind], window: Window | None = None, most: int = 200_000
    ) -> pa.Table:
        from pyspark.sql import functions

        frame = self.select(wanted, window)
        frame = frame.orderBy(functions.xxhash64(*map(quoted, keys))) if keys else frame
        return self._conformed(frame.limit(most), wanted, window)

    def _conformed(self, frame: Any, wanted: Mapping[str, Kind], window: Window | None) -> pa.Table:
        return conform_table(self._collect(frame), wanted, self.options, Days.around(window))

    def _collect(self, frame: Any) -> pa.Table:
        return in_zone(frame.toArrow(), self.zone)


def in_zone(table: pa.Table, zone: str) -> pa.Table:
    zoned = [f.with_type(pa.timestamp("us", zone)) if getattr(f.type, "tz", None) else f for f in table.schema]
    return table.cast(pa.schema(zoned))


def _check_version(session: Any) -> None:
    import pyspark

    for version in (pyspark.__version__, session.version):
        if int(version.partition(".")[0]) < 4:
            raise InputError(
                f"Scoring on Spark needs Spark 4 or later, and this is {version}. Write the table to Parquet and "
                "score those files, which need not fit in memory."
            )
