"""One table out of any number of files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import takewhile

import pyarrow as pa

from aheadscore.errors import InputError, TemporaryError, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind, column_key
from aheadscore.read.cells import ID_TEXT, is_number_list
from aheadscore.read.file_set import FileSet
from aheadscore.read.formats.base import TableFile
from aheadscore.read.formats.excel import NoSuchSheet
from aheadscore.read.formats.opening import reading
from aheadscore.read.pieces import Piece
from aheadscore.read.stored import StoredSource, check_unique, numeric_columns
from aheadscore.read.text import Parser
from aheadscore.read.time_text import looks_dated
from aheadscore.read.where import Where
from aheadscore.read.window import Days
from aheadscore.scrubbing import scrub


class FileSource(StoredSource):
    def __init__(self, addresses: Sequence[str], options: Options, role: str) -> None:
        self.options, self.name = options, ", ".join(map(scrub, addresses))
        self._sets = [_file_set(address, options, role) for address in addresses]
        files = [file for files in self._sets for file in files.samples]
        first = files[0]

        spellings: dict[str, str] = {}  # files may differ in the case of a header
        for file in reversed(files):
            spellings |= {column_key(name): name for name in _columns(file)}
        own = _columns(first)
        self.columns = [*own, *(name for name in spellings.values() if name not in own)]
        self.sample, self.where = first.sample, Where(options, self.columns)
        layouts = {tuple(_columns(file)): file.sample for file in reversed(files)}
        numeric = {column_key(name) for sample in layouts.values() for name in numeric_columns(sample, options)}
        self.numeric = frozenset(name for name in self.columns if column_key(name) in numeric)
        self.lists = frozenset(field.name for field in first.sample.schema if is_number_list(field.type))
        unnamed = takewhile(lambda name: name.startswith("Unnamed: "), own)  # how pandas writes an index to text
        self.index, self.periods = first.index or tuple(unnamed), first.periods
        self.dated_index = bool(self.index) and looks_dated(first.sample[self.index[-1]], options)
        self.folder_keys = frozenset(first.location.partition) - {*first.sample.column_names}
        self.ordered = all(file.ordered for file in files)
        self.carried = first.carried if all(file.carried == first.carried for file in files) else {}
        self._samples = files

    def rows(self) -> int | None:
        if any(files.by_day for files in self._sets):
            return None
        return sum(file.rows for file in self._needed(None))

    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        found = False
        for file in self._needed(days):
            for piece in _pieces(file, wanted, days):
                found = True
                yield piece
        if not found:
            if self.where.values and not days and self._samples[0].rows:  # it has left out every folder
                folders = {key: [value] for key, value in self._samples[0].location.partition.items()}
                raise self.where.leaves_nothing(self.name, pa.table(folders))
            sample = self.sample[:0]
            yield Piece(pa.table({name: sample[name] if name in sample.column_names else [] for name in wanted}))

    def first_pieces(self, wanted: Mapping[str, Kind]) -> Iterator[Piece]:
        """From the files that are open already. One that fails is a fault only when its rows are needed."""
        for file in self._samples:
            with suppress(InputError, TemporaryError):
                yield from _pieces(file, wanted, None)

    def cells_of(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Each file gives those that it has. Of folders by day, the oldest and the newest file stand for all."""
        for file in self._samples:
            held = Counter(map(column_key, _columns(file)))
            wanted = {name: Kind.LABEL for name in [*columns, *self.where.values] if held[column_key(name)] == 1}
            with suppress(InputError, TemporaryError):
                for piece in _pieces(file, wanted, None) if wanted else ():
                    table = self.where.keep(piece).table
                    yield pa.table({name: table[name] if name in wanted else pa.nulls(len(table)) for name in columns})

    @contextmanager
    def profile(self, parser: Parser, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Iterator[Piece]]:
        for _ in parser.look(self._first_look(wanted, days)):
            pass
        yield parser.look(self.kept(wanted, days))

    def _first_look(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        """As much as it takes to decide how the columns are spelled. A schema says all about most columns."""
        files = self._needed(days)
        if not files:
            yield from self.pieces(wanted, days)
        for file in files:
            names = _own_names(file, wanted)
            typed = {name: cells for name in wanted if (cells := file.typed(names[name], wanted[name])) is not None}
            yield Piece(pa.table(typed))
            if doubtful := {name: kind for name, kind in wanted.items() if name not in typed}:
                placing = {days.column: Kind.TIME} if days and days.column in wanted else {}
                read = {**dict.fromkeys(self.where.values, Kind.ID), **placing, **doubtful}
                yield from map(self.where.keep, _pieces(file, read, days))

    def _needed(self, days: Days | None) -> list[TableFile]:
        files = (file for files in self._sets for file in files.needed(days))
        return [file for file in files if file.rows and not (days and file.outside(days))]


def _file_set(address: str, options: Options, role: str) -> FileSet:
    try:
        return FileSet(address, options)
    except NoSuchSheet as fault:
        if role != "actuals" or not fault.leaves_no_choice or fault.workbook != scrub(address):
            raise
    return FileSet(address, options.model_copy(update={"sheet": None}))  # it is a sheet of the forecasts


def _pieces(file: TableFile, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
    """A file's pieces under the table's column names, with its partition values as columns."""
    names = _own_names(file, wanted)
    stored = {own: wanted[name] for name, own in names.items() if own in file.sample.column_names}
    own_days = days and replace(days, column=names.get(days.column, days.column))
    with reading(file.location):
        for piece in file.pieces(stored or {file.sample.column_names[0]: Kind.ID}, own_days):
            yield replace(piece, table=_arrange(piece.table, names, file))
        file.location.check_unchanged()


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


def _arrange(table: pa.Table, names: Mapping[str, str], file: TableFile) -> pa.Table:
    columns = {}
    for name, own in names.items():
        if own in table.column_names:
            columns[name] = table[own]
        elif own not in file.sample.column_names:
            value = pa.array([file.location.partition[own]], pa.string()).cast(ID_TEXT)
            columns[name] = value.take(pa.repeat(0, len(table)))
    return pa.table(columns)
