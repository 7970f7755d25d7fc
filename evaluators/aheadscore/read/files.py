"""One table out of any number of files."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile

import pyarrow as pa

from aheadscore.errors import InputError, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind, column_key
from aheadscore.read.cells import ID_TEXT, is_number_list
from aheadscore.read.date_text import by_format
from aheadscore.read.formats.base import EmptyFile, TableFile
from aheadscore.read.formats.delimited import DelimitedFile
from aheadscore.read.formats.excel import ExcelFile
from aheadscore.read.formats.json_lines import JsonLinesFile
from aheadscore.read.formats.parquet import ParquetFile
from aheadscore.read.locations import Location, display, find_files, suffix_of
from aheadscore.read.pieces import Piece
from aheadscore.read.stored import StoredSource, Unreachable, check_unique, numeric_columns
from aheadscore.read.text import Parser
from aheadscore.read.time_text import looks_dated
from aheadscore.read.where import Where
from aheadscore.read.window import Days

FORMATS: dict[str, type[TableFile]] = {
    ".parquet": ParquetFile,
    ".parq": ParquetFile,
    ".pq": ParquetFile,
    ".csv": DelimitedFile,
    ".tsv": DelimitedFile,
    ".tab": DelimitedFile,
    ".txt": DelimitedFile,
    ".jsonl": JsonLinesFile,
    ".ndjson": JsonLinesFile,
    ".json": JsonLinesFile,
    ".xlsx": ExcelFile,
    ".xlsm": ExcelFile,
}
_IN_FOLDERS = FORMATS.keys() - {".txt", ".json"}  # beside data files, these are notes and metadata


class FileSource(StoredSource):
    def __init__(self, addresses: Sequence[str], options: Options) -> None:
        self.options, self.name = options, ", ".join(map(display, addresses))
        self._files = [self._open(location) for address in addresses for location in self._find(address)]

        spellings: dict[str, str] = {}  # files may differ in the case of a header
        for file in reversed(self._files):
            spellings |= {column_key(name): name for name in _columns(file)}
        own = _columns(self._files[0])
        self.columns = [*own, *(name for name in spellings.values() if name not in own)]
        layouts = {tuple(_columns(file)): file.sample for file in reversed(self._files)}
        numeric = {column_key(name) for sample in layouts.values() for name in numeric_columns(sample, options)}
        self.numeric = frozenset(name for name in self.columns if column_key(name) in numeric)
        first = self._files[0]
        self.sample, self.where = first.sample, Where(options, self.columns)
        self.lists = frozenset(field.name for field in first.sample.schema if is_number_list(field.type))
        unnamed = takewhile(lambda name: name.startswith("Unnamed: "), own)  # how pandas writes an index to text
        self.index, self.periods = first.index or tuple(unnamed), first.periods
        self.dated_index = bool(self.index) and looks_dated(first.sample[self.index[-1]], options)

    def _find(self, address: str) -> list[Location]:
        with self._reading(display(address)):
            return find_files(address, _IN_FOLDERS)

    def _open(self, location: Location) -> TableFile:
        suffix = suffix_of(location.path)
        if suffix not in FORMATS:
            raise InputError(f"The name {location.name} does not tell its format. Use one of {', '.join(FORMATS)}.")
        if not location.size:
            raise EmptyFile(location.name)
        with self._reading(location.name):
            return FORMATS[suffix](location, self.options)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except UnicodeError:
            raise InputError(
                f"{name} is not text in the encoding {self.options.encoding or 'UTF-8'}. Save it as UTF-8, or name "
                'its encoding, such as encoding="cp1252" or encoding="utf-16".'
            ) from None
        except (OSError, pa.ArrowException, csv.Error) as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            if "://" in name and isinstance(error, OSError):
                raise Unreachable(f"Cannot read {name}: {reason}.") from None
            raise InputError(f"Cannot read {name}: {reason}. Is it complete, and is it what its name says?") from None

    def rows(self) -> int:
        return sum(file.rows for file in self._files)

    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        return self._gather(wanted, days, lambda file: file.pieces)

    @contextmanager
    def profile(self, parser: Parser, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Iterator[Piece]]:
        first = self.kept(wanted, days) if self.where.values else self._gather(wanted, days, lambda file: file.profile)
        for _ in parser.look(first):
            pass
        yield parser.look(self.kept(wanted, days))

    def _gather(
        self,
        wanted: Mapping[str, Kind],
        days: Days | None,
        reader: Callable[[TableFile], Callable[..., Iterator[Piece]]],
    ) -> Iterator[Piece]:
        """Each file's pieces under the table's column names, with its partition values as columns."""
        found = False
        for file in self._files:
            if not file.rows or (days and _outside(file, days)):
                continue
            names = _own_names(file, wanted)
            stored = {own: wanted[name] for name, own in names.items() if own in file.sample.column_names}
            own_days = days and replace(days, column=names.get(days.column, days.column))
            with self._reading(file.name):
                for piece in reader(file)(stored or {file.sample.column_names[0]: Kind.ID}, own_days):
                    found = True
                    yield replace(piece, table=_arrange(piece.table, names, file))
        if not found:
            sample = self._files[0].sample[:0]
            yield Piece(pa.table({name: sample[name] if name in sample.column_names else [] for name in wanted}))


def _columns(file: TableFile) -> list[str]:
    stored = file.sample.column_names
    return [*stored, *(name for name in file.location.partition if name not in stored)]


def _own_names(file: TableFile, wanted: Mapping[str, Kind]) -> dict[str, str]:
    columns = _columns(file)
    check_unique(wanted, columns, file.name)
    by_key = {column_key(name): name for name in columns}
    if absent := [name for name in wanted if column_key(name) not in by_key]:
        raise InputError(
            f"{file.name} has no column {listing(absent)}, as other files of the table do. It has {listing(columns)}. "
            "Add the column, or leave the file out."
        )
    return {name: name if name in columns else by_key[column_key(name)] for name in wanted}


def _outside(file: TableFile, days: Days) -> bool:
    day = by_format((file.location.partition.get(days.column) or "")[:10], "%Y-%m-%d")
    return days.excludes(day, day) or file.outside(days)


def _arrange(table: pa.Table, names: Mapping[str, str], file: TableFile) -> pa.Table:
    columns = {}
    for name, own in names.items():
        if own in table.column_names:
            columns[name] = table[own]
        elif own not in file.sample.column_names:
            value = pa.array([file.location.partition[own]], pa.string()).cast(ID_TEXT)
            columns[name] = value.take(pa.repeat(0, len(table)))
    return pa.table(columns)
