"""Columns that become a pandas frame only when someone reads them as one.

Making a few frames takes longer than scoring ten thousand rows, and a caller who wants one number needs none.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from aheadscore.prepare.batch import as_pandas

FrameOrColumns: TypeAlias = pd.DataFrame | dict[str, Any]
"""A frame, or its columns as NumPy and Arrow arrays. Either gives a column by its name, and its names in a loop."""


def as_frame(table: FrameOrColumns) -> pd.DataFrame:
    if not isinstance(table, dict):
        return table
    columns = {name: as_pandas(own) if isinstance(own, pa.ChunkedArray) else own for name, own in table.items()}
    return pd.DataFrame(columns, copy=False)


class LazyFrame:
    """An attribute that takes a frame or its columns, and gives a frame."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __set__(self, instance: Any, table: FrameOrColumns) -> None:
        vars(instance)[self._name] = table

    def __get__(self, instance: Any, owner: type | None = None) -> pd.DataFrame:
        frame = vars(instance)[self._name] = as_frame(vars(instance)[self._name])
        return frame
