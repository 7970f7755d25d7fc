"""The option `where`: which rows of a table count."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import InputError, listing
from aheadscore.options import Options
from aheadscore.read.base import column_key
from aheadscore.read.cells import plain, with_uuid_text
from aheadscore.read.pieces import Piece
from aheadscore.read.values import holds_any


class Where:
    """The conditions that apply to one table: those on the columns that it has."""

    def __init__(self, options: Options, columns: Sequence[str]) -> None:
        by_key = {column_key(name): name for name in columns}
        self._zone = options.timezone
        self.values: dict[str, tuple[Any, ...]] = {
            name if name in columns else by_key[column_key(name)]: values
            for name, values in (options.where or {}).items()
            if column_key(name) in by_key
        }

    def keep(self, piece: Piece) -> Piece:
        names = [name for name in self.values if name in piece.table.column_names]
        masks = [holds_any(piece.table[name], self.values[name], self._zone) for name in names]
        return piece.only(reduce(pc.and_, masks)) if masks and len(piece.table) else piece

    def keep_some(self, pieces: Iterable[Piece], name: str, sample: pa.Table) -> Iterator[Piece]:
        """As `keep`, but to leave nothing of a table is an error, which shows values from the rows or the sample."""
        kept = 0
        for piece in pieces:
            if self.values and not kept and len(piece.table):
                sample = piece.table
            piece = self.keep(piece)
            kept += len(piece.table)
            yield piece
        if self.values and len(sample) and not kept:
            raise self.leaves_nothing(name, sample)

    def leaves_nothing(self, name: str, sample: pa.Table) -> InputError:
        asked = " and ".join(
            f"{column!r} is {' or '.join(map(repr, values))}" for column, values in self.values.items()
        )
        held = "".join(
            f" Among the values of {column!r} are {listing(map(str, _distinct(sample[column])), 6)}."
            for column in self.values
            if column in sample.column_names
        )
        return InputError(f"There is no row in {name} where {asked}.{held} Correct the option `where`.")


def admits(options: Options, partition: Mapping[str, str | None]) -> bool:
    """Whether a folder such as `store=06` may hold rows that count."""
    conditions = Where(options, list(partition)).values if options.where else {}
    return all(holds_any(pa.array([partition[key]], pa.string()), conditions[key])[0].as_py() for key in conditions)


def _distinct(cells: pa.ChunkedArray) -> list[Any]:
    return pc.unique(plain(with_uuid_text(cells[:100_000]))).to_pylist()
