"""The user's own columns, from the table of actuals to other rows."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.table.numbering import first_rows, varies
from aheadscore.table.rows import Rows


def column_at(actuals: Rows, name: str, matched: Array, series: Array) -> pa.ChunkedArray:
    """A column of the actuals at their `matched` rows.

    Where that is -1, a series whose every row says the same, such as its brand, has that value. Others have none.
    """
    column = actuals.columns[name]
    if matched.min(initial=0) >= 0:
        return column.take(matched)
    steady = np.where(
        varies(actuals.series, column, actuals.series_count), -1, first_rows(actuals.series, actuals.series_count)
    )
    matched = np.where(matched < 0, steady[series], matched)
    return column.take(pa.array(matched, mask=matched < 0))
