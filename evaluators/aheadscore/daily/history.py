"""The actuals that a day's forecasts are scored with. They never depend on how much else a job has read."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.daily.extent import Earliest
from aheadscore.table.rows import Batch, Rows
from aheadscore.table.settings import Settings
from aheadscore.times.grid import Grid
from aheadscore.times.times import NULL


@dataclass(frozen=True)
class Timing:
    """Where rows of forecasts lie on the grid."""

    series: Array
    times: Array
    origins: Array
    """As the origin or the step says, and at least one sample before the time."""

    @classmethod
    def of(cls, table: Rows, grid: Grid, rows: Array | slice = slice(None)) -> Timing:
        times = grid.positions(table.time[rows])
        lags = table.step if table.lag is None else table.lag
        origins = times - grid.width * (1 if lags is None else np.maximum(lags[rows], 1).astype(np.int64))
        if table.origin is not None:
            given = grid.positions(table.origin[rows])
            origins = np.where(given == NULL, origins, np.minimum(given, origins))
        return cls(table.series[rows], times, origins)


class UsedActuals:
    """A batch's actuals, of which a day uses so many samples up to its first origin, and all up to its last time."""

    def __init__(self, batch: Batch, settings: Settings, samples: int) -> None:
        assert batch.actuals is not None
        self.actuals, self._width = batch.actuals, settings.grid.width
        self._positions = settings.grid.positions(self.actuals.time)
        self._known = ~np.isnan(np.asarray(self.actuals.actual))
        self._filled = self.actuals.filled
        self._samples = samples
        self._scales = bool(samples) and settings.scale != "window"

    def used_by(self, timing: Timing) -> Array:
        """The places of the actuals that these forecasts use."""
        if not len(timing.times):
            return np.empty(0, np.int64)
        start = timing.origins.min() - (self._samples - 1) * self._width if self._samples else timing.times.min()
        rows = np.flatnonzero(self._known & (self._positions >= start) & (self._positions <= timing.times.max()))
        present = np.zeros(self.actuals.series_count, bool)
        present[timing.series] = True
        return rows if present.all() else rows[present[self.actuals.series[rows]]]

    def owed_to_origin(self, used: Array, timing: Timing) -> Array:
        """Which of them would be too old if the samples counted back from the first time forecast."""
        if not len(used):
            return np.zeros(0, bool)
        return self._positions[used] < timing.times.min() - self._samples * self._width

    def behind_scale(self, used: Array, timing: Timing) -> int:
        """How many of the source's own actuals the latest origin's scale is made from."""
        if not (self._scales and len(used)):
            return 0
        return int(np.count_nonzero(self._positions[self._real(used)] <= timing.origins.max()))

    def behind_each(self, used: Array, timing: Timing) -> Array:
        """For each forecast, how many of the source's own actuals its scale is made from."""
        real, last = self._real(used), int(timing.times.max())
        first = int(min(self._positions[real].min(initial=last), timing.origins.min()))
        span = np.int64((last - first) // self._width + 1)
        held = np.sort(self.actuals.series[real] * span + (self._positions[real] - first) // self._width, kind="stable")
        ends = timing.series * span + ((timing.origins if self._scales else last) - first) // self._width
        return (held.searchsorted(ends, "right") - held.searchsorted(timing.series * span)).astype(np.int32)

    def filled_in(self, used: Array, timing: Timing) -> Array:
        """Which forecasts meet a zero that stands for an absent row."""
        if self._filled is None:
            return np.zeros(len(timing.times), bool)
        zeros = used[self._filled[used]]
        keys = pd.MultiIndex.from_arrays([self.actuals.series[zeros], self._positions[zeros]])
        return np.asarray(pd.MultiIndex.from_arrays([timing.series, timing.times]).isin(keys))

    def earliest(self, timing: Timing, used: Array | None = None) -> Earliest:
        """Where some forecasts begin, and the actuals that they use or else all actuals."""
        actuals = self._positions[self._real(np.flatnonzero(self._known) if used is None else used)]
        return Earliest(*(int(some.min()) if len(some) else None for some in (timing.origins, timing.times, actuals)))

    def _real(self, rows: Array) -> Array:
        return rows if self._filled is None else rows[~self._filled[rows]]


def longest_lead(batch: Batch, settings: Settings) -> int:
    """The most samples between a forecast's origin and its time."""
    timings = (Timing.of(table, settings.grid) for table in batch.forecasts)
    return max(int((one.times - one.origins).max(initial=0)) // settings.grid.width for one in timings)


def sources_begin(batch: Batch, settings: Settings) -> Earliest:
    history, found = UsedActuals(batch, settings, 0), []
    for table in batch.forecasts:
        timing = Timing.of(table, settings.grid)
        found.append(history.earliest(timing))
        if table.actual is not None and not len(history.actuals):  # as labels that were joined by id are
            labelled = timing.times[~np.isnan(table.actual)]
            found.append(Earliest(actual=int(labelled.min()) if len(labelled) else None))
    return Earliest.of_all(found)
