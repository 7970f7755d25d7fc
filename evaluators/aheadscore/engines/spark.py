"""Spark: the tables are shuffled into buckets of whole series, the kernel runs on each, and only sums come back."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import functions as spark_sql
from pyspark.sql.pandas.types import from_arrow_schema

from aheadscore.engines.batches import Decoder, Input, attempt, results_or_fault
from aheadscore.errors import InputError
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.read.base import plain_type
from aheadscore.read.spark import SparkSource, in_zone, quoted
from aheadscore.read.text import conform_table
from aheadscore.read.window import Days

T = TypeVar("T")

BUCKET_ROWS = 2_000_000
FEWEST_BUCKETS = 8


class OnSpark:
    """All tables stand in one frame: `table` says whose a row is, and `t2c0` is the first column of the third."""

    def __init__(self, inputs: Sequence[Input], decoder: Decoder, cleanup: ExitStack) -> None:
        events = decoder.reading.needs_no_grid
        if not (events or all(roles.time or roles.origin for roles in decoder.roles)):
            raise InputError("The rows of a Spark frame have no order, so it needs a time column: time_col=...")
        session = next(table.source.frame.sparkSession for table in inputs if isinstance(table.source, SparkSource))
        by_series = all(table.series for table in inputs)
        frames, self._zones = [], []
        for number, table in enumerate(inputs):
            frame, zone = _on_spark(table, session)
            together = table.series if by_series else _of_an_event(decoder, number) if events else ()
            key = spark_sql.xxhash64(*map(_likeness, together)) if together else spark_sql.lit(0)
            row = spark_sql.monotonically_increasing_id().alias("row")
            columns = [spark_sql.col(quoted(name)).alias(f"t{number}c{i}") for i, name in enumerate(table.wanted)]
            frames.append(frame.select(spark_sql.lit(number).alias("table"), key.alias("key"), row, *columns))
            self._zones.append(zone)
        rows = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)
        with suppress(PySparkException):  # serverless compute keeps nothing, and reads the tables for each pass
            cleanup.callback(rows.persist().unpersist)
        buckets = max(FEWEST_BUCKETS if by_series else 1, rows.count() // BUCKET_ROWS)
        self._grouped = rows.withColumn("key", spark_sql.pmod("key", spark_sql.lit(buckets))).groupBy("key")
        self._wanted, self._decoder = [dict(table.wanted) for table in inputs], decoder
        self._days = [Days.around(table.window) for table in inputs]

    def map(self, work: Callable[[SeriesBatch], T]) -> list[T]:
        wanted, zones, days, decoder = self._wanted, self._zones, self._days, self._decoder

        def on_executor(rows):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  (Spark inspects annotations)
            def tables() -> list[pa.Table]:
                return [
                    conform_table(_own_rows(rows, i, list(own), zones[i]), own, decoder.options, days[i])
                    for i, own in enumerate(wanted)
                ]

            outcome = pickle.dumps(attempt(work, tables, decoder))
            return pa.table({"key": rows["key"][:1].cast(pa.int64()), "outcome": pa.array([outcome], pa.binary())})

        found = self._grouped.applyInArrow(on_executor, "key long, outcome binary").collect()
        return results_or_fault(pickle.loads(row["outcome"]) for row in sorted(found, key=lambda row: row["key"]))


def _of_an_event(decoder: Decoder, table: int) -> tuple[str, ...]:
    """The column that keeps an event's rows together, so that a log with no series is spread over buckets too."""
    roles = decoder.roles[table]
    column = roles.id if all(one.id for one in decoder.roles) else roles.time if len(decoder.roles) == 1 else None
    return (column,) if column else ()


def _likeness(name: str) -> Any:
    """What ids share that are the same, or may be meant to be: 6, 6.0 and "06", or "a" and "A".

    They must meet in one bucket, to be matched or refused as they are in memory.
    """
    text = f"lower(trim(cast({quoted(name)} as string)))"
    return spark_sql.expr(f"coalesce(cast(try_cast({text} as double) as string), {text})")


def _on_spark(table: Input, session: Any) -> tuple[Any, str]:
    """The table as a Spark frame, and the zone of its zoned columns."""
    if isinstance(table.source, SparkSource):
        return table.source.select(table.wanted, table.window), table.source.zone
    local = table.source.read(table.wanted, table.window)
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
