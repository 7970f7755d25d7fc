"""The columns in `by` as keys to sum by."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import PROBE, Array, extremes
from aheadscore.kernel.aligned import Aligned
from aheadscore.kernel.sum_by import Key
from aheadscore.kernel.sum_tables import check_segment_count
from aheadscore.read.cells import is_numeric
from aheadscore.table.numbering import count_of, encode, first_rows, number_rows

Naming = Callable[[Mapping[str, Array]], dict[str, pa.ChunkedArray]]


def segment_keys(table: Aligned) -> tuple[dict[str, Key], Naming]:
    """Two keys, and what gives the columns by0, by1 and so on for some groups' keys.

    A brand follows from the series, so it is in the key `fixed`, which sums by series can spare. A promotion
    is in `varying`.
    """
    rows, by = table.rows, table.settings.options.by or ()
    codes: dict[str, dict[str, Array]] = {"fixed": {}, "varying": {}}
    values = {}
    for name in by:
        own, values[name] = coded(rows.columns[name])
        of_series = by_series(rows.series, own, rows.series_count)
        codes["varying" if of_series is None else "fixed"][name] = own if of_series is None else of_series
    numbers = {key: number_rows(*own.values(), sort=True) for key, own in codes.items() if own}
    fixed, varying = (
        numbers.get("fixed", np.zeros(rows.series_count, np.int64)),
        numbers.get("varying", np.empty(0, np.int64)),
    )
    check_segment_count(max(count_of(fixed), count_of(varying)), by)
    examples = {key: first_rows(own) for key, own in numbers.items()}

    def naming(keys: Mapping[str, Array]) -> dict[str, pa.ChunkedArray]:
        found = {"fixed": fixed[keys["series"]] if "series" in keys else keys["fixed"], "varying": keys["varying"]}
        check_segment_count(count_of(number_rows(*found.values(), sort=True)), by)
        named = {
            name: values[name].take(own[examples[key][found[key]]]) for key in codes for name, own in codes[key].items()
        }
        return {f"by{level}": pa.chunked_array([named[name]]) for level, name in enumerate(by)}

    return {
        "fixed": Key(0, int(fixed.max()), lambda block: block.series.look_up(fixed)),
        "varying": Key(0, int(varying.max(initial=0)), lambda block: varying[block.which]),
    }, naming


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
