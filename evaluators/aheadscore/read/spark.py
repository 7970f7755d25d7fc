"""Spark frames. Scoring leaves their rows on the executors: see `engines.spark`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import pyarrow as pa

from aheadscore.options import Options
from aheadscore.read.base import Kind, Source, Window
from aheadscore.read.text import conform_table

SLACK = timedelta(days=2)  # covers any zone that the column's times may be in


def is_spark(table: Any) -> bool:
    return "pyspark.sql" in sys.modules and isinstance(table, sys.modules["pyspark.sql"].DataFrame)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


class SparkSource(Source):
    def __init__(self, frame: Any, options: Options, role: str) -> None:
        from pyspark.sql.types import ArrayType, BooleanType, NumericType

        self.frame, self._options, self.name, self.columns = frame, options, f"the {role}", list(frame.columns)
        self.numeric = frozenset(f.name for f in frame.schema if isinstance(f.dataType, NumericType | BooleanType))
        arrays = [field for field in frame.schema if isinstance(field.dataType, ArrayType)]
        self.lists = frozenset(field.name for field in arrays if isinstance(field.dataType.elementType, NumericType))

    def select(self, wanted: Mapping[str, Kind], window: Window | None) -> Any:
        """The wanted columns and times, still on Spark."""
        frame = self.frame.select(*map(quoted, wanted))
        if window is not None and dict(frame.dtypes)[window.column].startswith(("timestamp", "date")):
            time = frame[quoted(window.column)]
            frame = frame.where(time >= window.start - SLACK) if window.start else frame
            frame = frame.where(time <= window.end + SLACK) if window.end else frame
        return frame

    @property
    def zone(self) -> str:
        """The zone in which Spark shows this frame's timestamps."""
        return str(self.frame.sparkSession.conf.get("spark.sql.session.timeZone"))

    def batches(self, wanted: Mapping[str, Kind], window: Window | None = None) -> Iterator[pa.Table]:
        """Collects the rows. Only calling a model on them needs that."""
        yield conform_table(in_zone(self.select(wanted, window).toArrow(), self.zone), wanted, self._options)


def in_zone(table: pa.Table, zone: str) -> pa.Table:
    zoned = [f.with_type(pa.timestamp("us", zone)) if getattr(f.type, "tz", None) else f for f in table.schema]
    return table.cast(pa.schema(zoned))
