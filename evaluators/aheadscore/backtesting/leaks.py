"""Refusing known columns that would show a model the actuals which it is to forecast."""

from __future__ import annotations

import numpy as np
import pandas as pd

from aheadscore.backtesting.history import History
from aheadscore.backtesting.schedule import Schedule
from aheadscore.blocks import Array
from aheadscore.errors import InputError, plural

_ROWS = 400  # that are looked at
_FEWEST = 8  # below which a match may be chance
_MOST = 0.9  # of the rows; a lag has other values after a gap, or where it was filled in
_FURTHEST = 2_000  # lag that is looked for
_WINDOW = 100  # the longest of a moving average that is looked for


def check_features(history: History, schedule: Schedule) -> None:
    """Raise an InputError if a known column gives the future away, or if a lag is not what `lags` says."""
    last_step = schedule.last_step
    for name, lag in schedule.lags.items():
        if name in schedule.known and lag < last_step:
            raise InputError(
                f"{name!r} is in known, but beyond step {lag} its value lies after the origin. Leave it to lags alone."
            )
        column = _Column(history, name) if name in history.frame else None
        if column and len(column.rows) >= _FEWEST and column.share_equal(np.array([lag]))[0] < 1 - _MOST:
            raise InputError(
                f"lags says that {name!r} is the actual of {plural(lag, 'sample')} before, and in the history it is "
                "not. Correct the number. If it is another function of the actuals, compute it in a function."
            )
    for name in (name for name in schedule.known if name not in schedule.lags):
        _check_known(history, name, last_step)


def _check_known(history: History, name: str, last_step: int) -> None:
    column = _Column(history, name)
    if column.is_empty_at_zeros():
        raise InputError(
            f"{name!r} is in known, and is empty just where the actual is 0, which gives those times away. "
            "Fill in the value that it had then."
        )
    if len(column.rows) < _FEWEST:
        return
    furthest = min(last_step, _FURTHEST)
    lags = np.array([*range(furthest), *range(-1, -furthest - 1, -1)])
    shares = column.share_equal(lags, column.unit())
    if shares.max() >= _MOST:
        lag = int(lags[shares.argmax()])
        what = f"the actual of {plural(abs(lag), 'sample')} {'before' if lag > 0 else 'later'}" if lag else "the actual"
        fix = f"Move it to lags={ {name: lag} }" if lag > 0 else "Leave it out. A model gets earlier actuals by lags"
        raise InputError(f"{name!r} is in known, but it is {what}, which would show the model the future. {fix}.")
    if last_step <= _WINDOW and column.is_made_of_lags_below(last_step):
        raise InputError(
            f"{name!r} is in known, but it is computed from recent actuals, as a moving average is, which would show "
            "the model the future. Give the model plain lags, or compute it from the history in a function."
        )


class _Column:
    """A column beside the actuals, by series and time. `rows` are some at which it changes, as only those can tell."""

    def __init__(self, history: History, name: str) -> None:
        order, given = history.in_series_order, history.frame[name]
        self._codes, self._empty = history.codes[order], given.isna().to_numpy()[order]
        self._actuals, self._values = (_numbers(values)[order] for values in (history.frame[history.actual], given))
        rows = np.flatnonzero((np.abs(np.diff(self._values)) > 0) & (np.diff(self._codes) == 0)) + 1
        self.rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _ROWS)).astype(int)]

    def unit(self) -> float:
        """The power of 1,000 that brings the column nearest to the actuals' size, as from MWh to kWh."""
        own, actual = (np.nansum(np.abs(values[self.rows])) for values in (self._values, self._actuals))
        return float(1000.0 ** np.round(np.log10(actual / own) / 3)) if 0 < own < np.inf and actual else 1.0

    def share_equal(self, lags: Array, unit: float = 1.0) -> Array:
        """By lag: on what share of the rows the column holds that actual."""
        lagged = self._lagged(lags)
        equal = np.isclose(lagged, unit * self._values[self.rows, None], rtol=1e-6, atol=0).sum(axis=0)
        return equal / np.maximum((~np.isnan(lagged)).sum(axis=0), _FEWEST)

    def is_made_of_lags_below(self, least: int) -> bool:
        """Whether it is a weighted sum of the actuals, and not of those at least so far back or of the present one."""
        window = min(_WINDOW, len(self.rows) // 4, int(np.bincount(self._codes).max()) // 3)
        leads = window // 3  # as a centred mean has
        lagged = self._lagged(np.arange(-leads, least + window))
        whole = np.isfinite(lagged).all(axis=1) & np.isfinite(self._values[self.rows])
        lagged, values = lagged[whole], self._values[self.rows[whole]]
        if len(np.unique(lagged, axis=0)) < lagged.shape[1] + 2 * _FEWEST:
            return False
        harmless = lagged[:, leads + least :], lagged[:, [leads]]
        return _explains(lagged, values) and not any(_explains(own, values) for own in harmless)

    def is_empty_at_zeros(self) -> bool:
        """Whether it is missing where the actual is 0 and nowhere else, once it has begun."""
        if not self._empty.any():
            return False
        begun = pd.Series(~self._empty).groupby(self._codes).cummax().to_numpy() & ~np.isnan(self._actuals)
        empty, zero = self._empty[begun], self._actuals[begun] == 0
        return bool((empty & zero).sum() >= max(_FEWEST, _MOST * (empty | zero).sum()))

    def _lagged(self, lags: Array) -> Array:
        rows = self.rows[:, None] - lags
        inside = np.clip(rows, 0, len(self._codes) - 1)
        return np.where(
            (rows == inside) & (self._codes[inside] == self._codes[self.rows, None]), self._actuals[inside], np.nan
        )


def _numbers(values: pd.Series) -> Array:
    is_numeric = pd.api.types.is_numeric_dtype(values)
    return values.to_numpy(np.float64, na_value=np.nan) if is_numeric else np.full(len(values), np.nan)


def _explains(features: Array, values: Array) -> bool:
    """Whether a linear function of the features gives the values, but for rounding."""
    features, values = features - features.mean(axis=0), values - values.mean()
    left = values - features @ np.linalg.lstsq(features, values)[0]
    return bool(np.abs(left).max() <= 1e-4 * np.abs(values).max())
