"""JSON Lines files, with one object on each line, and JSON files that are a list of such objects."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.cells import from_values
from aheadscore.read.formats.base import EmptyFile, TableFile
from aheadscore.read.locations import Location
from aheadscore.read.pieces import Piece
from aheadscore.read.window import Days

BATCH_ROWS = 50_000
_EPOCH_MILLISECONDS = (10**11, 5 * 10**12)  # 1973 to 2128


class JsonLinesFile(TableFile):
    def __init__(self, location: Location, options: Options) -> None:
        super().__init__(location, options)
        # Writers leave out empty values, so a column may first appear anywhere: outcomes often follow forecasts.
        first: dict[str, Any] = {}
        self.rows = 0
        for _, record in self._records():
            self.rows += 1
            if not record.keys() <= first.keys() or None in first.values():
                first |= {key: value for key, value in record.items() if first.get(key) is None}
        if not first:
            raise EmptyFile.at(self.name)
        self.sample = _table([first], first)

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with self.text() as text:
            self._is_list = text.read(100).lstrip().startswith("[")
        for number, line in enumerate(self._listed() if self._is_list else self.lines(), 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"Line {number} of {self.name} is not a JSON object: {line.strip()[:80]!r}. JSON Lines has "
                    "one whole object on each line. The file may also have been cut short."
                )
            yield number, record

    def _listed(self) -> Iterator[str]:
        """A list's elements as lines. It is read whole."""
        with self.text() as text:
            try:
                return map(json.dumps, json.load(text))
            except (json.JSONDecodeError, RecursionError) as error:
                raise InputError(
                    f"{self.name} is not a whole JSON list: {error}. It may have been cut short."
                ) from None

    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        records = self._records()
        while batch := dict(islice(records, BATCH_ROWS)):
            table = _table(list(batch.values()), wanted)
            for position, kind in enumerate(wanted.values()):
                if kind is Kind.TIME and _holds_epochs(table[position]):
                    table = table.set_column(
                        position, table.field(position).name, table[position].cast("timestamp[ms]")
                    )
            yield Piece(table, partial(self._place, list(batch)))

    def _place(self, lines: list[int], index: int) -> str:
        return f"{'record' if self._is_list else 'line'} {lines[index]} of {self.name}"


def _table(records: list[dict[str, Any]], names: Iterable[str]) -> pa.Table:
    return pa.table({name: from_values([record.get(name) for record in records]) for name in names})


def _holds_epochs(cells: pa.ChunkedArray) -> bool:
    """Whether these are milliseconds since 1970, as pandas writes dates to JSON."""
    low, high = _EPOCH_MILLISECONDS
    return pa.types.is_integer(cells.type) and low < (pc.max(pc.abs(cells)).as_py() or 0) < high
