"""Which series, event and fold each row is of, as codes that all of a call's tables share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, Groups, marked
from aheadscore.errors import EXAMPLES, BadRows, Check, InputError, listing
from aheadscore.read.cells import as_text, likeness
from aheadscore.table.checks import FILL
from aheadscore.table.input import Input
from aheadscore.table.numbering import count_of, encode_events, encode_series, hash_text
from aheadscore.table.remarks import Remark


def series_codes(tables: Sequence[pa.Table], input: Input) -> tuple[list[Array], pa.Table, tuple[Remark, ...]]:
    """Each table's codes, the ids of the series that have forecasts, and a remark on those that have no actuals.

    A code past those ids is of a series that has only actuals.
    """
    keyed = [(table, roles.series) for table, roles in zip(tables, input.roles, strict=True) if roles.series]
    nameless = [np.zeros(table.num_rows, np.int32) for table in tables]
    named_models = [bool(roles.series) for roles in input.models]
    if not keyed or (input.joins_by_id and not any(named_models)):
        return nameless, pa.table({}), ()
    names = keyed[0][1]
    if any(len(own) != len(names) for _, own in keyed):
        raise InputError(f"Series are told apart by {listing(names)} in only one of the tables. Use the same in both.")
    codes, ids = checked_series([[table[name] for name in own] for table, own in keyed], names)
    if len(keyed) == len(tables):
        if input.actuals is None:
            return codes, ids, ()
        lacking = _without_actuals(ids, codes, names)
        remarks = (_naming(ids.take(lacking)),) if len(lacking) and not input.joins_by_id else ()
        return codes, ids.slice(0, max(map(count_of, codes[:-1]))), remarks
    if input.joins_by_id and all(named_models):  # the id is enough to find a label
        return [*codes, nameless[-1]], ids, ()
    if ids.num_rows > 1:
        raise InputError(
            f"One table holds {ids.num_rows:,} series in {listing(names)}, and another has no series column. "
            "Give that column one name in both tables, and pass it as series_col=..."
        )
    return nameless, ids if ids.num_rows else pa.table({}), ()


def checked_series(tables: Sequence[Sequence[pa.ChunkedArray]], names: Sequence[str]) -> tuple[list[Array], pa.Table]:
    """`encode_series`, once it is clear that every row has its ids."""
    codes, ids = encode_series(tables)
    for name, values in zip(names, ids.columns, strict=True):
        _check_given(codes, values, f"[has|have] no series id in {name!r}")
    return codes, ids


def shared_codes(
    tables: Sequence[pa.Table], names: Sequence[str | None], of_labels: bool = False
) -> list[Array | None]:
    """Codes for each table that has the column of an event's id or of a fold. The last may be a table `of_labels`."""
    held = [name for name in names if name]
    if not held:
        return [None] * len(names)
    codes, values = encode_events([table[name] for table, name in zip(tables, names, strict=True) if name])
    _check_given(codes, values, f"[has|have] no value in {held[0]!r}")
    if of_labels:
        _without_actuals(pa.table({"id": values}), codes, held[-1:])
    return [codes.pop(0) if name else None for name in names]


def hashed_ids(ids: pa.ChunkedArray) -> pa.Array:
    """Events' ids as scored rows keep them."""
    return pa.array(hash_text(as_text(ids).combine_chunks()).view(np.int64), mask=ids.is_null().to_numpy())


def _check_given(tables: Sequence[Array], values: pa.Array, cause: str) -> None:
    empty = np.asarray(pc.is_null(values, nan_is_null=True))
    for codes in tables if empty.any() else ():
        if count := np.count_nonzero(empty[codes]):
            raise BadRows(Check.EMPTY_SERIES, cause, count, (), FILL)


def _without_actuals(ids: pa.Table, tables: Sequence[Array], names: Sequence[str]) -> Array:
    """The codes that the last table, the actuals, lacks. An id that only it has must not look like one of them."""
    *forecasts, actuals = tables
    forecast = max(map(count_of, forecasts))
    given = marked(len(actuals), ids.num_rows, lambda block: Groups(actuals[block]).keys)
    lacking = np.flatnonzero(~given[:forecast])
    if len(lacking) and forecast < ids.num_rows:
        found = pc.index_in(_joined(ids.take(lacking), loosely=True), _joined(ids.slice(forecast), loosely=True))
        if len(alike := lacking[np.asarray(found.is_valid())]):
            own, others = _joined(ids.take(alike)), _joined(ids.slice(forecast).take(found.drop_null()))
            raise BadRows(
                Check.LOOKALIKE_IDS,
                f"of the forecasts [has|have] an id in {listing(names)} that the actuals have only with another case, "
                "leading zeros or '.0'",
                max(np.isin(codes, alike).sum() for codes in forecasts),
                (f"{one!r} for {other!r}" for one, other in zip(own.to_pylist(), others.to_pylist(), strict=True)),
                "Spell the ids the same way in both tables. To keep leading zeros, read and save the column as text.",
            )
    return lacking


def _naming(ids: pa.Table) -> Remark:
    first = _joined(ids).sort()[:EXAMPLES].to_pylist()
    return Remark("Not in the table of actuals: {count} ({examples}).", len(ids), "series", tuple(map(repr, first)))


def _joined(ids: pa.Table, loosely: bool = False) -> pa.Array:
    texts = [(likeness if loosely else as_text)(column.combine_chunks()) for column in ids.columns]
    return pc.binary_join_element_wise(*texts, pa.scalar("/", pa.large_string()))
