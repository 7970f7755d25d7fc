"""Rows on their way from a table to the parser."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.read.cells import Cells, pickable


def row_number(index: int) -> str:
    return f"row {index + 1}"


@dataclass(frozen=True)
class Piece:
    """Some rows of a table as they are stored."""

    table: pa.Table
    place: Callable[[int], str] = row_number
    """Where a user finds the row with this index."""
    spreadsheet: bool = False
    """Whether a spreadsheet may have saved it, and so turned dates into serial numbers."""
    continental: bool = False
    """Whether its file has semicolons or dates with dots, so that 1.234 is as likely to be a thousand and more."""

    def only(self, mask: Cells) -> Piece:
        """The rows under the mask, which keep their places."""
        rows = pc.indices_nonzero(mask)
        if len(rows) == len(self.table):
            return self
        return replace(self, table=pickable(self.table).filter(mask), place=partial(_place_among, self.place, rows))


def _place_among(place: Callable[[int], str], rows: pa.Array, index: int) -> str:
    return place(rows[index].as_py())
