"""The keys that the rows of an aligned table can be summed by."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from aheadscore.blocks import extremes
from aheadscore.kernel.aligned import AlignedRows, AlignedTable
from aheadscore.kernel.own_columns import Coded
from aheadscore.kernel.segments import Combinations, check_segment_count
from aheadscore.kernel.sum_by import GroupSums, Key

PROBE = 1_000


class Keys:
    def __init__(self, table: AlignedTable) -> None:
        self._table = table
        timeline, horizon, day = table.history.timeline, table.places.horizon, table.day
        self.sample = Key("sample", 0, int(table.in_sample is not None), lambda rows: rows.in_sample)
        self.step = Key("step", 0, horizon, lambda rows: rows.step)
        self.day = Key("day", 0, 0 if day is None else int(day.max(initial=0)), lambda rows: rows.table.day[rows.which])
        self.series = Key("series", 0, table.batch.series_count - 1, lambda rows: rows.codes, lambda rows: rows.series)
        self.tick = Key("tick", timeline.first_tick, timeline.last_tick, lambda rows: rows.tick)
        # A row whose step is not known has its time as origin. Events have their day.
        pooled = timeline.pooled
        self.origin = Key(
            "origin",
            (timeline.first_tick - horizon) // pooled,
            timeline.last_tick // pooled,
            lambda rows: rows.tick - rows.step if pooled == 1 else rows.tick // pooled,
        )

        # A brand follows from the series, so the sums by series need no key for it. A promotion does not.
        self._by = [name for name in table.settings.options.by or () if name in table.by]
        of_series = {name: self._of_series(table.by[name]) for name in self._by}
        self._fixed = Combinations.of({name: column for name, column in of_series.items() if column is not None})
        self._varying = Combinations.of({name: table.by[name] for name in self._by if of_series[name] is None})
        fixed, varying = self._fixed, self._varying  # a lambda that held `self` would keep the table from being freed
        self.varying = Key("varying", 0, varying.size - 1, lambda rows: varying.numbers[rows.which])
        self.fixed = Key("fixed", 0, fixed.size - 1, lambda rows: rows.series.look_up(fixed.numbers))

    @property
    def segmented(self) -> bool:
        return bool(self._by)

    def _of_series(self, column: Coded) -> Coded | None:
        """The column by series, if each series has one value."""
        series, count = self._table.series, self._table.batch.series_count
        if not len(series):
            return None
        for rows in (slice(PROBE), slice(None)):
            least, greatest = extremes(series[rows], column.codes[rows], count)
            if (least < greatest).any():
                return None
        return Coded(np.where(least == greatest, least, column.codes[0]), column.values)

    def labels(self, sums: GroupSums) -> dict[str, Any]:
        """The groups' keys as the columns of a stored table: a series as its ids, and a segment as its values."""
        keys = dict(sums.keys)
        series, fixed, varying = (keys.pop(name, None) for name in ("series", "fixed", "varying"))
        labels: dict[str, Any] = keys | {"sample": keys["sample"].astype(np.int8)}
        if series is not None:
            ids = self._table.batch.ids
            labels |= {name: ids[name].take(series) for name in ids.column_names}
        if self._by and varying is not None:
            if fixed is None:
                fixed = self._fixed.numbers[series].astype(np.int64) if self._fixed.size > 1 else np.zeros_like(varying)
            check_segment_count(len(pd.unique(fixed * self._varying.size + varying)), self._by)
            values = self._fixed.values_of(fixed) | self._varying.values_of(varying)
            labels |= {f"by{level}": values[name] for level, name in enumerate(self._by)}
        return labels


def rows_of_a_forecast(rows: AlignedRows) -> int:
    """After this many rows the steps usually repeat."""
    return rows.issue.run_length


def rows_of_a_series(rows: AlignedRows) -> int:
    """After this many rows the times and origins usually repeat."""
    return rows.series.run_length
