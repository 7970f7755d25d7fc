"""Tables wherever they are: in memory, in files or in a database."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from aheadscore.read.base import Kind, Source, Window, is_spark

if TYPE_CHECKING:
    from aheadscore.options import Options

__all__ = ["Kind", "Source", "Window", "is_spark", "open_source"]


def open_source(table: Any, options: Options, role: str = "forecasts") -> Source:
    """Find a table's columns without reading its rows. `role` names a table that has no name of its own."""
    from aheadscore.read.bigquery import BigQuerySource
    from aheadscore.read.darts import darts_frame, is_darts
    from aheadscore.read.database import SqlTable
    from aheadscore.read.files import FileSource
    from aheadscore.read.frames import FrameSource, rereadable
    from aheadscore.read.spark import SparkSource
    from aheadscore.read.sql import SqlSource

    if isinstance(table, Source):
        return table
    if is_darts(table):
        table = darts_frame(table, role == "forecasts")
    paths = table if isinstance(table, list | tuple) else [table]
    source: Source
    if isinstance(table, SqlTable):
        source = (BigQuerySource if table.url.get_backend_name() == "bigquery" else SqlSource)(table, options)
    elif is_spark(table):
        source = SparkSource(table, options, role)
    elif paths and all(isinstance(path, str | os.PathLike) for path in paths):
        source = FileSource([os.fspath(path) for path in paths], options, role)
    else:
        source = FrameSource(table := rereadable(table, role), options, role)

    def reopened(other: Options) -> Source:
        again = open_source(table, other, role)
        again.lenient = source.lenient
        return again

    source.reopened = reopened
    return source
