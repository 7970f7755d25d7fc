"""Merging what the sources hold now into the rows that the job has kept. Pure: tables in, tables out.

Both are tables of scored rows, with the further columns that are named here.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array
from aheadscore.daily.fingerprints import column_hashes
from aheadscore.read.cells import as_numbers, plain_type
from aheadscore.table.carried import EVENT, SCALES
from aheadscore.table.draws import as_matrix
from aheadscore.table.numbering import number_rows, turns

VERSION, DAY = "aheadscore_version", "aheadscore_day"
NAMED = "aheadscore_named"
"""Whether the source says which version issued the row."""
HISTORY = "aheadscore_history"
"""How many actuals the row's scales are made from."""
FILLED = "aheadscore_filled"
"""Whether the actual is a zero that stands for an absent row."""
Changes = Literal["all", "unscored", "none"]
"""Which changes to kept forecasts are taken."""


@dataclass(frozen=True)
class Layout:
    """Which columns say what a row is for, and which hold what was forecast: the point forecast first."""

    series: Sequence[str]
    values: Sequence[str]

    def keys(self, table: pa.Table, *more: str) -> Array:
        """A hash of each row's identity. Events that share it go by the order of their scores."""
        keys = column_hashes(table, [*self._identity(table), *more])
        if not np.diff(np.sort(keys)).all():
            order = np.argsort(as_numbers(table[self.values[0]]), kind="stable")
            keys[order] += turns(keys[order]).astype(np.uint64)
        return keys

    def hashes(self, table: pa.Table, more: Sequence[str] = ()) -> Array:
        """Of each row's identity, its forecasts and some further columns."""
        held = [name for name in (*self.values, *more) if name in table.column_names]
        return column_hashes(table, [*self._identity(table), *held])

    def digest(self, table: pa.Table, more: Sequence[str] = ()) -> str:
        return summed(self.hashes(table, more))

    def _identity(self, table: pa.Table) -> list[str]:
        return [*self.series, *([EVENT] if EVENT in table.column_names else ()), "origin", "time", "step", "sample"]


def summed(hashes: Array) -> str:
    """One hash of several rows, whatever their order."""
    return f"{int(hashes.sum()):016x}"


def rows_where(table: pa.Table, mask: Array) -> pa.Table:
    """As `filter`, but with no copy if that leaves out nothing."""
    return table if mask.all() else table.filter(mask)


class Forecasts(NamedTuple):
    table: pa.Table
    taken: Array
    """Which of its rows the sources do not give as they stand here."""
    refused: Array
    """Which of those the sources give with another value."""


def merged_forecasts(fresh: pa.Table, kept: pa.Table, layout: Layout, taking: Changes) -> Forecasts:
    """Every forecast of either table. Of two kept rows for one thing, the first counts.

    Usually a changed value replaces a kept one until that has been scored, and never if it is the actual itself.
    An empty one never does.
    """
    both = stacked([fresh, kept])
    fresh, kept = both[: len(fresh)], both[len(fresh) :]
    fresh, moved = _credited_as_kept(fresh, kept, layout)
    places = _places(layout.keys(fresh, VERSION), layout.keys(kept, VERSION))
    old = kept.take(pa.array(places, mask=places < 0))

    point, actual = as_numbers(fresh[layout.values[0]]), as_numbers(fresh["actual"])
    changed = np.logical_or.reduce([_differs(old[name], fresh[name]) for name in layout.values])
    copied = (places >= 0) & (point == actual) & (point != as_numbers(old[layout.values[0]]))
    emptied = changed & np.isnan(point)
    settled = ~np.isnan(as_numbers(old["actual"])) | (taking == "none")
    refused = ((changed & settled) | copied) & ~emptied & (taking != "all")
    stays = refused | emptied

    gone = np.flatnonzero(np.bincount(places + 1, minlength=len(kept) + 1)[1:] == 0)
    table = pa.concat_tables([fresh, kept]).take(
        np.append(np.where(stays, len(fresh) + places, np.arange(len(fresh))), len(fresh) + gone)
    )
    given = np.where(fresh[FILLED].to_numpy(zero_copy_only=False).astype(bool), np.nan, actual)
    table = with_column(table, "actual", np.append(given, np.full(len(gone), np.nan)))
    everywhere = np.ones(len(gone), bool)
    return Forecasts(table, np.append(stays | moved, everywhere), np.append(refused, ~everywhere))


def without_repeats(tables: Sequence[pa.Table], layout: Layout) -> pa.Table:
    """The rows of all tables, each from the first that has it."""
    whole = stacked(tables)
    edges = np.cumsum([0, *map(len, tables)])
    keys = [layout.keys(whole[start:stop], VERSION) for start, stop in pairwise(edges)]
    return whole if len(tables) == 1 else whole.filter(turns(number_rows(np.concatenate(keys).view(np.int64))) == 0)


def _credited_as_kept(fresh: pa.Table, kept: pa.Table, layout: Layout) -> tuple[pa.Table, Array]:
    """A row that names no version stays with the one that had the credit when it was first seen."""
    named = fresh[NAMED].to_numpy(zero_copy_only=False).astype(bool)
    if named.all():
        return fresh, ~named
    places = np.where(named, -1, _places(layout.keys(fresh), layout.keys(kept)))
    versions = pc.coalesce(kept[VERSION].take(pa.array(places, mask=places < 0)), fresh[VERSION])
    return with_column(fresh, VERSION, versions), pc.not_equal(versions, fresh[VERSION]).to_numpy()


class Outcomes(NamedTuple):
    table: pa.Table
    vanished: Array
    """The rows whose actual only the kept table has."""
    shortened: Array
    """The rows whose scales are the kept ones, as less history is left."""


def merged_actuals(fresh: pa.Table, kept: pa.Table, layout: Layout) -> Outcomes:
    """The fresh rows, with the kept actual where the sources have none, and the kept scales where they have less."""
    places = _places(layout.keys(fresh), layout.keys(kept))
    old = kept.take(pa.array(places, mask=places < 0))
    actual, was = as_numbers(fresh["actual"]), as_numbers(old["actual"])
    vanished = ~np.isnan(was) & (np.isnan(actual) | (fresh[FILLED].to_numpy() & (was != 0)))
    table, shortened = with_column(fresh, "actual", np.where(vanished, was, actual)), np.zeros(len(fresh), bool)
    for name in (name for name in fresh.column_names if fresh[name].null_count and name in old.column_names):
        if vanished.any() and name != "actual":  # a segment or a weight that came with the actual
            table = with_column(table, name, pc.coalesce(*_alike(fresh[name], old[name])))
    if HISTORY in fresh.column_names and HISTORY in old.column_names:
        shortened = as_numbers(fresh[HISTORY]) < as_numbers(old[HISTORY])
        for name in (*SCALES, HISTORY):
            now, before = as_numbers(fresh[name]), as_numbers(old[name])
            table = with_column(table, name, np.where(shortened & (name != "naive" or np.isnan(now)), before, now))
    return Outcomes(table, vanished, shortened)


def _places(wanted: Array, among: Array) -> Array:
    """Where each key is, or -1."""
    return pc.index_in(pa.array(wanted), pa.array(among)).fill_null(-1).to_numpy()


def _differs(old: pa.ChunkedArray, new: pa.ChunkedArray) -> Array:
    """Where a value that was there is another now, or is gone. A copy in single precision is the same value."""
    if pa.types.is_large_list(old.type):
        both = as_matrix(pa.chunked_array([*old.chunks, *new.chunks], old.type))
        return (~np.isnan(both[: len(old)]) & ~np.isclose(both[: len(old)], both[len(old) :], 1e-7, 0)).any(axis=1)
    return ~np.isnan(before := as_numbers(old)) & ~np.isclose(before, as_numbers(new), 1e-7, 0)


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """One table of several. A source's types can change from day to day, and so can its columns."""
    tables = [table.replace_schema_metadata(None) for table in tables]
    for name in {name for table in tables for name in table.column_names}:
        holding = [number for number, table in enumerate(tables) if name in table.column_names]
        for number, column in zip(holding, _alike(*(tables[number][name] for number in holding)), strict=True):
            tables[number] = with_column(tables[number], name, column)
    return pa.concat_tables(tables, promote_options="default")


def _alike(*columns: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """The columns in one type: the widest of theirs, or else text."""
    held = [column for column in columns if column.null_count < len(column)] or columns[:1]
    schemas = [pa.schema({"": plain_type(column.type)}) for column in held]
    try:
        kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        kind = schemas[0].field(0).type if pa.types.is_timestamp(held[0].type) else pa.large_string()
    return [
        column.cast(kind) if column.null_count < len(column) else pa.chunked_array([pa.nulls(len(column), kind)])
        for column in columns
    ]


def with_column(table: pa.Table, name: str, values: Array | pa.Array | pa.ChunkedArray) -> pa.Table:
    column = pa.array(values) if isinstance(values, np.ndarray) else values
    if name in table.column_names:
        return table.set_column(table.column_names.index(name), name, column)
    return table.append_column(name, column)
