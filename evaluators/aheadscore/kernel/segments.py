"""The columns in `by` as keys to sum by."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import PROBE, Array, extremes
from aheadscore.kernel.aligned import Aligned, Block
from aheadscore.kernel.sum_by import Key
from aheadscore.kernel.sum_tables import check_segment_count
from aheadscore.read.cells import is_numeric
from aheadscore.table.numbering import count_of, encode, first_rows, number_rows

Naming = Callable[[Mapping[str, Array]], dict[str, pa.ChunkedArray]]


def segment_keys(table: Aligned) -> tuple[dict[str, Key], Naming]:
    """The keys, and what gives the columns by0, by1 and so on for some groups' keys.

    A brand follows from the series, so it is in the one key `fixed`, which sums by series can spare. A promotion
    is a key of its own.
    """
    rows, by = table.rows, table.settings.options.by or ()
    values, keys, of_series = {}, {}, {}
    for level, column in enumerate(by):
        name = f"by{level}"
        codes, values[name] = coded(rows.columns[column])
        check_segment_count(len(values[name]), by)
        if (own := by_series(rows.series, codes, rows.series_count)) is None:
            keys[name] = Key(0, len(values[name]) - 1, partial(_of_block, codes))
        else:
            of_series[name] = own
    fixed = number_rows(np.zeros(rows.series_count, np.int8), *of_series.values(), sort=True)

    def naming(found: Mapping[str, Array]) -> dict[str, pa.ChunkedArray]:
        series = found["series"] if "series" in found else first_rows(fixed)[found["fixed"]]
        codes = {name: found[name] if name in keys else of_series[name][series] for name in values}
        check_segment_count(count_of(number_rows(*codes.values(), sort=True)), by)
        return {name: pa.chunked_array([values[name].take(own)]) for name, own in codes.items()}

    return {"fixed": Key(0, int(fixed.max()), lambda block: block.series.look_up(fixed))} | keys, naming


def _of_block(codes: Array, block: Block) -> Array:
    return codes[block.which]


def coded(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Codes, and values that can be stored and shown: numbers, truth values or text. NaN is an empty cell."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    codes, values = encode(column)
    if pa.types.is_timestamp(values.type):  # a month or a day should read as a date
        return codes, pc.replace_substring_regex(values.cast(pa.large_string()), r"( 00:00:00(\.0+)?|\.0+)$", "")
    is_plain_number = is_numeric(values.type) and not pa.types.is_decimal(values.type)
    return codes, values if is_plain_number else values.cast(pa.large_string())


def by_series(series: Array, codes: Array, count: int) -> Array | None:
    """The codes by series, if each series has one."""
    for some in (slice(PROBE), slice(None)) if len(series) else ():
        least, greatest = extremes(series[some], codes[some], count)
        if (least < greatest).any():
            return None
    return np.where(least == greatest, least, codes[0]) if len(series) else None
