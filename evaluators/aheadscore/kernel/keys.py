"""The keys that the rows of an aligned table can be summed by."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array, Groups, each_block, lazy
from aheadscore.kernel.aligned import AlignedRows, AlignedTable
from aheadscore.kernel.own_columns import number_segments
from aheadscore.kernel.sum_by import GroupSums, Key
from aheadscore.prepare.batch import as_pandas


class Keys:
    def __init__(self, table: AlignedTable) -> None:
        self._table = table
        timeline, horizon, day = table.history.timeline, table.places.horizon, table.day
        self.sample = Key("sample", 0, int(table.in_sample is not None), lambda rows: rows.in_sample)
        self.step = Key("step", 0, horizon, lambda rows: rows.step)
        self.day = Key("day", 0, 0 if day is None else int(day.max(initial=0)), lambda rows: rows.table.day[rows.which])
        self.series = Key("series", 0, table.batch.series_count - 1, lambda rows: rows.codes, lambda rows: rows.series)
        self.tick = Key("tick", timeline.first_tick, timeline.last_tick, lambda rows: rows.tick)
        # A row whose step is not known has its time as origin.
        self.origin = Key(
            "origin", timeline.first_tick - horizon, timeline.last_tick, lambda rows: rows.tick - rows.step
        )

        by = {name: table.by[name] for name in table.settings.options.by or () if name in table.by}
        self._segment: Array = np.empty(0, np.int32)
        self._segments: pa.Table | None = None
        if by:
            self._segment, self._segments = number_segments(by)
        count = 1 if self._segments is None else self._segments.num_rows
        self.segment = Key("segment", 0, count - 1, lambda rows: self._segment[rows.which])

    @property
    def segmented(self) -> bool:
        return self._segments is not None

    @property
    def series_and_segment(self) -> list[Key]:
        """A segment that follows from the series, as a brand does, needs no key of its own."""
        return [self.series, self.segment] if self._segment_of_series is None else [self.series]

    @lazy
    def _segment_of_series(self) -> Array | None:
        found = np.zeros(self._table.batch.series_count, np.int64)

        def note(block: slice) -> None:
            series = Groups(self._table.series[block])
            found[series.keys] = self._segment[block][slice(None) if series.starts is None else series.starts]

        def holds(block: slice) -> bool:
            return bool((Groups(self._table.series[block]).look_up(found) == self._segment[block]).all())

        if not self.segment.last:
            return found
        each_block(len(self._table), note)
        return found if all(each_block(len(self._table), holds)) else None

    def labels(self, sums: GroupSums) -> dict[str, Any]:
        """The groups' keys as the columns of a stored table: a series as its ids, and a segment as its values."""
        keys = dict(sums.keys)
        series, segment = keys.pop("series", None), keys.pop("segment", None)
        labels: dict[str, Any] = keys | {"sample": keys["sample"].astype(np.int8)}
        if series is not None:
            labels |= self._table.batch.ids_of(series)
            if segment is None and self._segment_of_series is not None:
                segment = self._segment_of_series[series]
        if self._segments is not None and segment is not None:
            labels |= {name: as_pandas(self._segments[name].take(segment)) for name in self._segments.column_names}
        return labels


def rows_of_a_forecast(rows: AlignedRows) -> int:
    """After this many rows the steps usually repeat."""
    return rows.issue.run_length


def rows_of_a_series(rows: AlignedRows) -> int:
    """After this many rows the times and origins usually repeat."""
    return rows.series.run_length
