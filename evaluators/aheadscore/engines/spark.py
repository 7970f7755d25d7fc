"""Spark: the tables are shuffled into buckets of whole series, the kernel runs on each, and only sums come back."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import functions as spark_sql
from pyspark.sql.pandas.types import from_arrow_schema

from aheadscore.engines.streamed import Read
from aheadscore.errors import InputError
from aheadscore.read.base import plain_type
from aheadscore.read.spark import SparkSource, in_zone, quoted
from aheadscore.read.text import conform_table
from aheadscore.read.window import Days
from aheadscore.table.input import Input

T = TypeVar("T")

BUCKET_ROWS = 2_000_000
FEWEST_BUCKETS = 8


class OnSpark:
    """All tables stand in one frame: `table` says whose a row is, and `t2c0` is the first column of the third."""

    def __init__(self, input: Input, cleanup: ExitStack) -> None:
        events = input.needs_no_grid
        if not (events or all(roles.time or roles.origin for roles in input.stored)):
            raise InputError("The rows of a Spark frame have no order, so it needs a time column: time_col=...")
        session = next(source.frame.sparkSession for source in input.sources if isinstance(source, SparkSource))
        by_series = all(roles.series for roles in input.stored)
        frames, self._zones = [], []
        for number, (roles, wanted) in enumerate(zip(input.stored, input.wanted, strict=True)):
            frame, zone = _on_spark(input, number, session)
            together = roles.series if by_series else _of_an_event(input, number) if events else ()
            key = spark_sql.xxhash64(*map(_likeness, together)) if together else spark_sql.lit(0)
            row = spark_sql.monotonically_increasing_id().alias("row")
            columns = [spark_sql.col(quoted(name)).alias(f"t{number}c{i}") for i, name in enumerate(wanted)]
            frames.append(frame.select(spark_sql.lit(number).alias("table"), key.alias("key"), row, *columns))
            self._zones.append(zone)
        rows = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)
        with suppress(PySparkException):  # serverless compute keeps nothing, and reads the tables for each pass
            cleanup.callback(rows.persist().unpersist)
        buckets = max(FEWEST_BUCKETS if by_series else 1, rows.count() // BUCKET_ROWS)
        self._grouped = rows.withColumn("key", spark_sql.pmod("key", spark_sql.lit(buckets))).groupBy("key")
        self._input = input

    def map(self, work: Callable[[Read], T]) -> list[T]:
        wanted, options, zones = self._input.wanted, self._input.options, self._zones
        days = list(map(Days.around, self._input.windows))

        def on_executor(rows):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  (Spark inspects annotations)
            def tables() -> list[pa.Table]:
                return [
                    conform_table(_own_rows(rows, i, list(own), zones[i]), own, options, days[i])
                    for i, own in enumerate(wanted)
                ]

            outcome = pickle.dumps(work(tables))
            return pa.table({"key": rows["key"][:1].cast(pa.int64()), "outcome": pa.array([outcome], pa.binary())})

        found = self._grouped.applyInArrow(on_executor, "key long, outcome binary").collect()
        return [pickle.loads(row["outcome"]) for row in sorted(found, key=lambda row: row["key"])]


def _of_an_event(input: Input, table: int) -> tuple[str, ...]:
    """The column that keeps an event's rows together, so that a log with no series is spread over buckets too."""
    roles = input.stored[table]
    column = roles.id if all(one.id for one in input.stored) else roles.time if len(input.stored) == 1 else None
    return (column,) if column else ()


def _likeness(name: str) -> Any:
    """What ids share that are the same, or may be meant to be: 6, 6.0 and "06", or "a" and "A".

    They must meet in one bucket, to be matched or refused as they are in memory.
    """
    text = f"lower(trim(cast({quoted(name)} as string)))"
    return spark_sql.expr(f"coalesce(cast(try_cast({text} as double) as string), {text})")


def _on_spark(input: Input, number: int, session: Any) -> tuple[Any, str]:
    """A stored table as a Spark frame, and the zone of its zoned columns."""
    source, wanted, window = input.sources[number], input.wanted[number], input.windows[number]
    if isinstance(source, SparkSource):
        return source.select(wanted, window), source.zone
    source.lenient = False  # the marks of unread cells would not reach the executors
    local = source.read(wanted, window)
    local = local.cast(pa.schema([field.with_type(_spark_type(field.type)) for field in local.schema]), safe=False)
    zone = next((field.type.tz for field in local.schema if getattr(field.type, "tz", None)), "UTC")
    return session.createDataFrame(local, from_arrow_schema(local.schema, prefer_timestamp_ntz=True)), zone


def _spark_type(kind: pa.DataType) -> pa.DataType:
    kind = plain_type(kind)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.int64() if pa.types.is_integer(kind) else kind


def _own_rows(rows: pa.Table, number: int, names: list[str], zone: str) -> pa.Table:
    """In the frame's order, which tells apart the two rows of an hour that a clock change repeats."""
    found = np.flatnonzero(rows["table"].to_numpy() == number)
    in_order = found[rows["row"].to_numpy()[found].argsort(kind="stable")]
    own = rows.select([f"t{number}c{i}" for i in range(len(names))]).take(in_order)
    return in_zone(own.rename_columns(names), zone)
