"""In a stretch of a longer record, a few bad rows must not cost all the others. They are set aside, and named."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import BadRows, Check
from aheadscore.read.cells import UNREAD, overwritten, pickable
from aheadscore.table.input import Input
from aheadscore.table.rows import LINE
from aheadscore.times.times import NULL

T = TypeVar("T")

MOST_FAULTS = 20


def setting_aside(
    work: Callable[[Sequence[pa.Table]], T], stored: Sequence[pa.Table], input: Input
) -> tuple[T, tuple[BadRows, ...]]:
    """The work's result on the rows that pass its checks, and the faults of those that do not.

    A fault of most rows says that the table is misread, and is raised.
    """
    if not input.by_day:
        return work(stored), ()
    tables = [table.append_column(LINE, pa.array(np.arange(table.num_rows, dtype=np.int32))) for table in stored]
    forecasts = sum(table.num_rows for table, roles in zip(stored, input.stored, strict=True) if roles.has_forecasts)
    faults: list[BadRows] = []
    while True:
        try:
            return work(tables), tuple(faults)
        except BadRows as fault:
            if (rows := fault.rows) is None or len(faults) == MOST_FAULTS:
                raise
            source, of_forecasts = rows.roles.source, rows.roles.has_forecasts
            if 2 * len(rows) > (forecasts if of_forecasts else stored[source].num_rows):
                raise
            table = pickable(tables[source])
            bad = pc.is_in(table[LINE], pa.array(rows.line))
            if of_forecasts or fault.check in (Check.EMPTY_SERIES, Check.GRID) or (rows.time.values == NULL).all():
                tables[source] = table.filter(pc.invert(bad))
            else:  # an actual is left empty, as an absent row may stand for a zero
                tables[source] = overwritten(table, bad, {rows.roles.actual: None, UNREAD: None})
            faults.append(fault.with_traceback(None))
