"""Columns of ids, which stay as they are stored unless their pieces differ in type."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Self

import pyarrow as pa

from aheadscore.read.cells import ID_TEXT, Cells, is_text, with_uuid_text
from aheadscore.read.pieces import Piece


class Ids:
    def look(self, cells: Cells, piece: Piece) -> Cells:
        return with_uuid_text(cells)

    def settle(self, types: Collection[pa.DataType], peers: Sequence[Self]) -> None:
        if len(types) == 1:
            (self._type,) = types
        else:
            self._type = pa.int64() if types and all(map(pa.types.is_integer, types)) else ID_TEXT

    def parse(self, cells: Cells) -> Cells:
        if self._type == ID_TEXT and not (pa.types.is_dictionary(cells.type) and is_text(cells.type)):
            cells = cells.cast(pa.string())
        return cells if cells.type == self._type else cells.cast(self._type)
