"""Delta tables, read through `deltalake`, which knows the rows that are live."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from functools import partial, reduce
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow as pa

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.formats.base import TableFile
from aheadscore.read.locations import Location
from aheadscore.read.patterns import Pattern
from aheadscore.read.pieces import Piece
from aheadscore.read.stored import NoFiles
from aheadscore.read.window import Days

BATCH_ROWS = 1 << 18


class DeltaFolder(TableFile):
    """The newest version of a table, or of those of its partitions that the address names."""

    ordered = False

    def __init__(self, location: Location, options: Options) -> None:
        super().__init__(location, options)
        try:
            from deltalake import DeltaTable
        except ImportError:
            raise InputError(f"{self.name} is a Delta table. To read it, install aheadscore[delta].") from None
        uri, settings = _uri_and_settings(location)
        with _faults():
            self._table = DeltaTable(uri, storage_options=settings)
            self.sample = pa.schema(self._table.schema().to_arrow()).empty_table()
            files = pa.table(self._table.get_add_actions(flatten=False))
        files = files.select([name for name in files.column_names if name in ("path", "num_records", "partition")])
        self._conditions, named = self._named_partitions(files.to_pylist())
        self.rows = sum(file["num_records"] or 1 for file in named)

    def _named_partitions(self, files: list[dict[str, Any]]) -> tuple[list[str], list[dict[str, Any]]]:
        """The condition that keeps the rows of the live files that the address names, and those files."""
        named: list[dict[str, Any]] = []
        others: list[dict[str, Any]] = []
        for file in files:
            pattern = reduce(Pattern.below, unquote(file["path"]).split("/"), self.location.wanted)
            (named if pattern.matches or self.location.wanted.matches else others).append(file)
        if not others:
            return [], named
        if not named:
            raise NoFiles(
                f"No live rows of the Delta table {self.name} are at {self.location.address}. Check the path."
            )
        partitions = set(map(_partition_condition, named))
        if partitions & set(map(_partition_condition, others)):
            raise InputError(
                f"{self.location.address} names single files of the Delta table {self.name}, which may hold deleted "
                "rows. Name the table, or folders of its partitions."
            )
        return [_any_of(sorted(partitions))], named

    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        conditions, start = [*self._conditions, *(self._inside(days) if days else ())], 0
        with _faults():
            batches = pa.RecordBatchReader.from_stream(self._table.scan(list(wanted), " AND ".join(conditions) or None))
            for table in _gathered(batches):
                yield Piece(table, partial(self._place, start))
                start += len(table)

    def _inside(self, days: Days) -> list[str]:
        if days.column not in self.sample.column_names or not pa.types.is_temporal(self.sample[days.column].type):
            return []
        ends = {">=": days.first, "<": days.stop}
        return [f"{_name(days.column)} {test} '{day}'" for test, day in ends.items() if date.min < day < date.max]

    def _place(self, start: int, index: int) -> str:
        return f"row {start + index + 1} read from {self.name}"


@contextmanager
def _faults() -> Iterator[None]:
    from deltalake.exceptions import DeltaError

    try:
        yield
    except DeltaError as error:
        raise pa.ArrowInvalid(str(error)) from None  # which is reported as any file that cannot be read is


def _gathered(batches: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Small batches as larger tables."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= BATCH_ROWS:
            yield pa.Table.from_batches(held).combine_chunks()
            held = []
    yield pa.Table.from_batches(held, batches.schema).combine_chunks()


def _partition_condition(file: dict[str, Any]) -> str:
    tests = [
        f"{_name(column)} IS NULL" if value is None else f"{_name(column)} = {_literal(value)}"
        for column, value in (file.get("partition") or {}).items()
    ]
    return " AND ".join(tests)


def _any_of(conditions: list[str]) -> str:
    """Nested evenly, since the engine limits the depth of an expression."""
    half = len(conditions) // 2
    return f"({_any_of(conditions[:half])} OR {_any_of(conditions[half:])})" if half else f"({conditions[0]})"


def _name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def _literal(value: object) -> str:
    return str(value) if isinstance(value, int | float) else "'" + str(value).replace("'", "''") + "'"


def _uri_and_settings(location: Location) -> tuple[str, dict[str, str]]:
    """Where deltalake finds the table, with the keys, region and endpoint that an S3 address gives to PyArrow."""
    if "://" not in location.address or location.address.startswith("file:"):
        return location.path, {}
    url = urlsplit(location.address)
    if url.scheme.startswith("abfs"):  # the host names the account, and the path here starts with the container
        return f"{url.scheme}://{url.netloc}/{location.path.partition('/')[2]}", {}
    query, settings = dict(parse_qsl(url.query)), dict[str, str]()
    if url.scheme == "s3" and url.username:
        settings |= {"aws_access_key_id": unquote(url.username), "aws_secret_access_key": unquote(url.password or "")}
    if region := query.get("region"):
        settings["aws_region"] = region
    if endpoint := query.get("endpoint_override"):
        endpoint = endpoint if "://" in endpoint else f"{query.get('scheme', 'https')}://{endpoint}"
        settings |= {"aws_endpoint": endpoint, "aws_allow_http": str(endpoint.startswith("http:")).lower()}
    return f"{'gs' if url.scheme == 'gcs' else url.scheme}://{location.path}", settings
