"""Models that take all series at once, in the long table that forecasting libraries share."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from aheadscore.backtesting.cut import Cut
from aheadscore.backtesting.history import History
from aheadscore.backtesting.loop import Call
from aheadscore.backtesting.outputs import Labelled
from aheadscore.blocks import Array, ranges
from aheadscore.errors import InputError

ID, TIME, ACTUAL = "unique_id", "ds", "y"


class PanelModel:
    """Libraries count rows, so each series gets one for every sample, and a gap is rows with no actual.

    A series is fitted up to its last actual, and is forecast only if that is at the origin.
    """

    def __init__(self, history: History, call: Call) -> None:
        if taken := {ID, TIME, ACTUAL} & set(history.known) - {*history.series, history.time}:
            raise InputError(f"The model's library keeps the name {min(taken)!r} for itself. Rename that column.")
        self._call, self._samples = call, _Samples(history)

    def __call__(self, cut: Cut) -> Labelled:
        if cut.history is not self._samples.history:
            self._samples = _Samples(cut.history)
        samples = self._samples
        starts, sizes, current = samples.seen(cut)
        if not current.any():
            raise InputError("No series has an actual there to go on from.")
        slots = np.flatnonzero(current.repeat(cut.horizon))
        past, (future, informed) = samples.rows(starts[current], sizes[current]), samples.future(cut, slots)
        has_all = bool((current == (sizes > 0)).all())
        try:
            if cut.fit:
                self._call("fit", past if has_all else samples.rows(starts, sizes), future, horizon=cut.horizon)
            output = self._call("forecast", past, future, horizon=cut.horizon, just_fitted=cut.fit and has_all)
        except Exception as error:
            if past[ACTUAL].hasnans:
                error.add_note("The history has gaps. If the model cannot take them, fill them or pass absent='zero'.")
            raise
        values = np.full((output.shape[1], len(cut.positions)), np.nan)
        values[:, slots[informed]] = output.to_numpy(np.float64)[informed].T
        return {(): dict(zip(output.columns, values, strict=True))}


class _Samples:
    """A row for every sample of each series in turn, from its first row in the history to its last."""

    def __init__(self, history: History) -> None:
        self.history, every, width = history, np.arange(history.count), history.clock.width
        self._firsts = history.positions[history.latest_rows(every, history.positions.min())]
        self._sizes = (
            history.positions[history.latest_rows(every, history.positions.max())] - self._firsts
        ) // width + 1
        self._starts = self._sizes.cumsum() - self._sizes
        ids = pd.DataFrame(history.ids(every), index=every)
        if len(history.series) != 1:
            ids[ID] = ["/".join(map(str, own)) or "series" for own in ids.to_numpy()]
        self._ids = {name: values.array for name, values in ids.assign(**{ID: ids.iloc[:, -1]}).items()}

        codes = every.repeat(self._sizes)
        positions = self._firsts[codes] + width * ranges(np.zeros_like(every), self._sizes)
        rows = history.in_series_order if len(codes) == len(history.frame) else history.rows_at(codes, positions)
        actuals = history.frame[history.actual].to_numpy(np.float64, na_value=np.nan)
        columns = {name: history.column(name, rows) for name in history.frame if name not in self._ids}
        actuals = np.where(rows < 0, np.nan, actuals[rows])
        self._columns = columns | self._keys(codes, positions) | {ACTUAL: actuals}
        self._observed = np.flatnonzero(~np.isnan(actuals))

    def seen(self, cut: Cut) -> tuple[Array, Array, Array]:
        """By series: the row of the first actual seen, the rows up to the last, and whether that is at the origin."""
        at_origin = self._starts + (cut.starts - self._firsts) // self.history.clock.width
        earliest = np.maximum(self._starts, at_origin - cut.memory + 1) if cut.memory else self._starts
        first = self._observed.searchsorted(earliest)
        last = self._observed.searchsorted(np.minimum(at_origin, self._starts + self._sizes - 1), "right") - 1
        starts, ends = self._observed.take(first, mode="clip"), self._observed.take(last, mode="clip")
        return starts, np.where(first <= last, ends - starts + 1, 0), (first <= last) & (ends == at_origin)

    def rows(self, starts: Array, sizes: Array) -> pd.DataFrame:
        rows = ranges(starts, sizes)
        return pd.DataFrame({name: values.take(rows) for name, values in self._columns.items()}, copy=False)

    def future(self, cut: Cut, slots: Array) -> tuple[pd.DataFrame, Array]:
        """The keys and known columns of the slots, and whether each slot and those before it have a row to give them.

        One that has none gets the values at the origin, so that the model can run. Its forecast is then dropped.
        """
        history, codes, rows = self.history, slots // cut.horizon, cut.rows[slots]
        informed, known = np.ones(len(slots), bool), {}
        if history.known:
            informed = np.logical_and.accumulate((rows >= 0).reshape(-1, cut.horizon), axis=1).ravel()
            rows = rows if informed.all() else np.where(informed, rows, history.latest_rows(codes, cut.origin))
            known = {name: history.column(name, rows) for name in history.known}
        rows = self._starts[codes] + (cut.positions[slots] - self._firsts[codes]) // history.clock.width
        if (rows < (self._starts + self._sizes)[codes]).all():  # which spares working the times out again
            keys = {name: self._columns[name].take(rows) for name in (*self._ids, history.time, TIME)}
        else:
            keys = self._keys(codes, cut.positions[slots])
        return pd.DataFrame(known | keys, copy=False), informed

    def _keys(self, codes: Array, positions: Array) -> dict[str, Any]:
        """The ids and times, under the history's names and the libraries', whose dates are in nanoseconds."""
        own = self.history.clock.times(positions)
        times = own.to_timestamp() if isinstance(own, pd.PeriodIndex) else own
        times = times.as_unit("ns") if isinstance(times, pd.DatetimeIndex) else times
        return {name: ids.take(codes) for name, ids in self._ids.items()} | {self.history.time: own, TIME: times}
