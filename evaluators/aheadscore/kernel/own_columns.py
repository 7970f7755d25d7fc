"""The user's own columns on every row of forecasts, whichever table they stand in."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aheadscore.blocks import Array, PerRow, all_rising, blocks, fill, find, has_nan
from aheadscore.kernel.aligned import Aligned
from aheadscore.read.cells import as_numbers, is_numeric
from aheadscore.table import checks
from aheadscore.table.numbering import disagreeing, varies
from aheadscore.table.own_columns import column_at


def with_own_columns(table: Aligned) -> Aligned:
    """The table with the columns that only the actuals have, and with those that terms read as arrays."""
    rows, actuals, options = table.rows, table.actuals, table.settings.options
    columns = dict(rows.columns)
    if actuals is not None and (lacking := actuals.columns.keys() - columns.keys()):
        matched = rows_of_actuals(table, table.slot)
        for name in sorted(lacking):
            columns[name] = column_at(actuals, name, matched, rows.series)
            if actuals.filled is not None and name in (options.by or ()):
                unknown = actuals.filled & varies(actuals.series, actuals.columns[name])[actuals.series]
                checks.segments_are_known(rows, np.append(unknown, False)[matched], name)
    values = {
        name: as_numbers(column) if is_numeric(column.type) or column.null_count == len(column) else column.to_numpy()
        for name, column in columns.items()
        if name in options.valued_cols
    }
    table = replace(table, rows=replace(rows, columns=columns), columns=values)
    if options.weight_col and has_nan(weights := values[options.weight_col]):
        block = table.block(find(len(weights), lambda block: np.isnan(weights[block])))
        absent = [block.absent(model) for model in rows.models]
        forecast = True if any(mask is None for mask in absent) else ~np.logical_and.reduce(absent)  # type: ignore[arg-type]
        checks.weights_are_given(rows, block.which[forecast & ~np.isnan(block.actual)], options.weight_col)
    return table


def rows_of_actuals(table: Aligned, slots: PerRow) -> Array:
    """The row of the table of actuals at each of some slots, or -1. Rows of one slot must agree in their columns."""
    actuals, given = table.actuals, table.given_slots
    assert actuals is not None and given is not None
    row_of_slot = fill(table.timeline.size, np.int32 if len(given) < 1 << 31 else np.int64, lambda block: -1)
    for block in blocks(len(given)):
        row_of_slot[given[block]] = np.arange(block.start, block.stop)
    if not all_rising(given) and np.count_nonzero(row_of_slot >= 0) < len(given):
        for name, column in actuals.columns.items():
            checks.own_columns_agree(actuals, disagreeing(given[:], column), name)
    return fill(len(slots), row_of_slot.dtype, lambda block: row_of_slot.take(slots[block]))
