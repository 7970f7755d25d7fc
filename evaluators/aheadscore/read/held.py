"""A table that is read once and scored several times."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import pyarrow as pa

from aheadscore.read.base import Kind, Source, Window

MOST_BYTES = 256 << 20


class Held(Source):
    def __init__(self, source: Source, table: pa.Table) -> None:
        self.name, self.columns, self.numeric = source.name, source.columns, source.numeric
        self.index, self.dated_index, self.periods = source.index, source.dated_index, source.periods
        self._table = table

    def rows(self) -> int:
        return 0

    def batches(self, wanted: Mapping[str, Kind], window: Window | None = None) -> Iterator[pa.Table]:
        yield self._table.select(list(wanted))


def hold(source: Source, wanted: Mapping[str, Kind]) -> Source:
    """The source with the wanted columns in memory, or the source itself if they are too large for that."""
    if (source.rows() or 0) * len(wanted) * 8 > MOST_BYTES:
        return source
    batches, size = [], 0
    for batch in source.batches(wanted):
        batches.append(batch)
        if (size := size + batch.nbytes) > MOST_BYTES:
            return source
    return Held(source, pa.concat_tables(batches))
