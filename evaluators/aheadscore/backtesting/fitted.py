"""Models that were fitted to one series and carry their training data, as those of statsmodels and Prophet do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from aheadscore.backtesting.cut import Cut
from aheadscore.backtesting.history import History
from aheadscore.backtesting.loop import Call
from aheadscore.backtesting.outputs import Labelled
from aheadscore.blocks import Array
from aheadscore.errors import InputError, listing, plural
from aheadscore.times.grid import MONTH
from aheadscore.times.periods import LATE_DAY
from aheadscore.times.times import DAY

_MATCHED = 24  # how many of the last rows of training show their place in a history


class FittedModel:
    """Such a model counts rows, not times. So it gets a row for every sample, from where its training began.

    `training` has the columns `actual` and, if the model knows them, `time`. `regressors` name its other columns.
    A model that is to be fitted again has no `training`.
    """

    def __init__(
        self,
        history: History,
        training: pd.DataFrame | None,
        regressors: Sequence[str | None],
        call: Call,
    ) -> None:
        if history.count > 1:
            raise InputError(
                f"The model was fitted to one series, and the history holds {history.count:,} in "
                f"{listing(history.series)}. Keep its own with where=..."
            )
        self._history, self._call = history, call
        self._regressors = _known_regressors(regressors, history)
        self._training = np.empty((0, 0))
        self.end: int | None = None
        """The position of the last sample in training, if that can be found."""
        if training is not None:
            self._training = training.drop(columns="time", errors="ignore").to_numpy(np.float64)
            self.end = self._dated_end(training["time"]) if "time" in training else self._matched_end()

    def __call__(self, cut: Cut) -> Labelled:
        self.end = None if cut.fit else self.end
        table = self._every_sample(cut)
        regressors = table.drop(columns=["actual", "time"])
        uninformed = regressors.tail(cut.horizon).isna().any(axis=1).to_numpy()
        table = table.assign(**regressors.ffill().bfill())
        if cut.fit:
            training = table.head(-cut.horizon)
            self._call("fit", training)
            self._training, self.end = training.drop(columns="time").to_numpy(np.float64), cut.origin
        output = self._call("forecast", table, horizon=cut.horizon)
        return {(): {name: np.where(uninformed, np.nan, values) for name, values in output.items()}}

    def _every_sample(self, cut: Cut) -> pd.DataFrame:
        """Before the history begins, the rows are those of training."""
        history, width = cut.history, cut.history.clock.width
        first_seen = int(history.positions[cut.past].min(initial=cut.origin + width))
        began = None if self.end is None else self.end - (len(self._training) - 1) * width
        start = first_seen if began is None or began > cut.origin else began
        positions = np.arange(start, cut.positions[-1] + 1, width)
        rows = np.where(positions >= first_seen, history.rows_at(np.zeros(len(positions), np.int64), positions), -1)
        table = pd.DataFrame({"actual": history.column(history.actual, np.where(positions <= cut.origin, rows, -1))})
        for number, name in enumerate(self._regressors):
            table[f"x{number}"] = history.column(name, rows)
        if start == began and (earlier := self._training[: max(first_seen - start, 0) // width]).size:
            table = table.astype(np.float64)
            table.iloc[: len(earlier), : earlier.shape[1]] = earlier
        return table.assign(time=history.clock.times(positions))

    def _dated_end(self, times: pd.Series) -> int | None:
        clock, last = self._history.clock, times.tail(_MATCHED)
        if clock.grid.unit == "integer":
            return self._matched_end()
        if clock.zone and last.dtype.kind == "M" and last.dt.tz is None:
            last = last.dt.tz_localize(clock.dtype.tz, ambiguous=np.zeros(len(last), bool), nonexistent="shift_forward")
        # A month's start may stand for its end, and its end for its start.
        stamps = clock.positions(last, "the model's training data")
        at_end = (clock.grid.unit == "month") & (stamps % MONTH // DAY >= LATE_DAY)
        positions = self._history.floor(stamps + np.where(at_end, DAY, clock.width) - 1)
        if len(positions) > 1 and np.median(np.diff(positions)) != clock.width:
            raise InputError(
                f"The model was fitted to times such as {last.iloc[-2]} and {last.iloc[-1]}, but the history's are "
                f"spaced by freq={clock.grid.freq!r}. Give it a history like the one that it was trained on."
            )
        return int(positions[-1])

    def _matched_end(self) -> int | None:
        """A model that was fitted to bare numbers is placed by finding them among the actuals."""
        history, trained = self._history, self._training[:, 0]
        actuals, tail = history.frame[history.actual].to_numpy(np.float64, na_value=np.nan), trained[-_MATCHED:]
        if not 0 < len(tail) <= len(actuals):
            return None
        start = actuals[: len(trained)] if len(actuals) >= len(trained) else None
        if start is not None and _same(start, trained).all():
            return int(history.positions[len(trained) - 1])
        found = np.flatnonzero(_same(sliding_window_view(actuals, len(tail)), tail).all(axis=1))
        if len(found) == 1:
            return int(history.positions[found[0] + len(tail) - 1])
        resembles = start is not None and _nearly_the_same(start, trained)
        return int(history.positions[len(trained) - 1]) if resembles else None


def _same(one: Array, other: Array) -> Array:
    return np.isclose(one, other, rtol=1e-6, atol=0, equal_nan=True)


def _nearly_the_same(actuals: Array, trained: Array) -> bool:
    """The history may have been rounded since, or a few of its values corrected."""
    close = np.isclose(actuals, trained, rtol=1e-6, atol=np.nanstd(np.diff(trained)) / 20, equal_nan=True)
    return bool(close.mean() >= 0.95)


def _known_regressors(regressors: Sequence[str | None], history: History) -> list[str]:
    """The history's column for each regressor. Those with no name are the known columns, in order."""
    named = [name for name in regressors if name is not None]
    if len(named) < len(regressors):
        if len(history.known) != len(regressors):
            raise InputError(
                f"The model was fitted with {plural(len(regressors), 'unnamed regressor')}, and known lists "
                f"{len(history.known):,}. Name their columns in the same order: known=[...]."
            )
        return history.known
    if set(named) - set(history.known):
        raise InputError(
            f"The model needs {listing(named)} over the horizon. If they are known in advance, say so: known={named!r}."
        )
    return named
