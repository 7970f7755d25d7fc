"""What a backtest asks of a model, whichever library it comes from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .pyfunc import Unfit

LEVEL = 80
"""What an interval covers, in percent, unless the model has a level of its own."""
ID, TIME, ACTUAL = "unique_id", "ds", "y"


@dataclass(frozen=True)
class Names:
    """The history's own names for its columns."""

    series: Sequence[str] = ()
    time: str = TIME
    actual: str = ACTUAL
    known: Sequence[str] = ()
    lags: Mapping[str, int] = field(default_factory=dict)


class Adapter:
    """It never changes the model that it was given: it fits and updates copies."""

    takes = "panel"
    """The tables that it is given.

    With "panel", `past` holds ID, TIME, ACTUAL and the history's other columns, for every sample of each series in
    turn. `future` holds ID, TIME and the known columns for each series and step. `forecast` gives a row for each.
    With "samples", see `libraries`. With "history", it is the user's own table.
    """
    can_fit = True
    is_fitted = True
    rolls = True
    """Whether it can take a longer history than it was fitted on."""
    rewinds = True
    """Whether it can take a shorter one."""
    remembers = False
    """Whether it goes on from a state that holds all the history since its fit began."""
    ignored_history = False
    """Whether its library has said that it did not take in new actuals."""
    predicts_rows = False
    """Whether its pyfunc gives a forecast for each row of features."""

    def __init__(self, model: Any, names: Names) -> None:
        self.model, self.names = model, names

    def traits(self) -> dict[str, Any]:
        """What a backtest must know of it."""
        flags = ("takes", "can_fit", "is_fitted", "rolls", "rewinds", "remembers", "ignored_history")
        return {flag: getattr(self, flag) for flag in flags} | {"takes_lags": False}

    def training_data(self) -> pd.DataFrame:
        """What it has kept of its training. Of a panel, that is the `time` at which it ended."""
        return pd.DataFrame({"time": list(self._last_times())})

    def _last_times(self) -> Iterable[Any]:
        return ()

    def _known(self, needed: Iterable[str]) -> list[str]:
        """The columns that the model needs over the horizon, if the user has declared them all."""
        needed = list(needed)
        if set(needed) - {*self.names.known, *self.names.series}:
            raise Unfit(
                f"The model needs {needed} over the horizon. If they are known in advance, say so: known={needed}."
            )
        return needed


def libraries_of(model: Any) -> set[str]:
    """The packages that define the model's class and those that it derives from."""
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def spans(table: pd.DataFrame) -> dict[Any, slice]:
    """The rows of each series of a panel, by its id."""
    ids = table[ID].array
    starts = [0, *(np.flatnonzero(np.asarray(ids[1:] != ids[:-1], bool)) + 1).tolist()]
    return dict(zip(np.asarray(ids.take(starts)), map(slice, starts, [*starts[1:], len(ids)]), strict=True))


def time_index(times: Any, spacing: Any) -> pd.Index:
    """One series' times as an index that states its frequency."""
    if times.dtype.kind == "M":
        return pd.date_range(times[0], periods=len(times), freq=spacing, name=TIME)
    return pd.RangeIndex(times[0], times[-1] + 1, spacing, name=TIME)


def by_time(table: pd.DataFrame, columns: Sequence[str], spacing: Any, rows: slice = slice(None)) -> pd.DataFrame:
    """Some columns of one series' rows, under its `time_index`."""
    index = time_index(table[TIME].array[rows], spacing)
    return pd.DataFrame({name: table[name].array[rows] for name in columns}, index)


def spacing_of(past: pd.DataFrame, future: pd.DataFrame) -> Any:
    """The frequency of a panel as pandas names it, or the distance between its integer times."""
    last = past[TIME].iloc[-10:][(past[ID].iloc[-10:] == past[ID].iloc[-1]).to_numpy()]
    times = pd.concat([last, future[TIME][(future[ID] == past[ID].iloc[-1]).to_numpy()]])
    if times.dtype.kind != "M":
        return int(times.iloc[1] - times.iloc[0])
    if len(times) < 3 or not (spacing := pd.infer_freq(times)):
        raise Unfit(f"pandas has no frequency for the times {list(map(str, times[-3:]))}, and this library needs one.")
    return spacing


def in_order(output: pd.DataFrame, future: pd.DataFrame) -> pd.DataFrame:
    """The values of an output with ID and TIME, in a row for each row of `future`."""
    values = output.drop(columns=[ID, TIME])
    if all(np.array_equal(output[key], future[key]) for key in (ID, TIME)):
        return values
    given, wanted = (pd.MultiIndex.from_arrays([table[ID].astype(str), table[TIME]]) for table in (output, future))
    rows = given.get_indexer(wanted)
    if (rows < 0).any():
        series, time = wanted[rows.argmin()]
        raise Unfit(
            f"Expected a forecast of {series!r} for {time}, but the model's run from {output[TIME].min()} to "
            f"{output[TIME].max()}. Its own frequency and horizon must fit those of the backtest."
        )
    return values.take(rows)


def with_interval(point: Any, bounds: Any, level: float = LEVEL, name: str = "forecast") -> pd.DataFrame:
    """The forecasts beside their lower and upper bounds, under names that `score` knows."""
    lower, upper = np.asarray(bounds).T
    return pd.DataFrame({name: np.asarray(point), f"{name}-lo-{level:g}": lower, f"{name}-hi-{level:g}": upper})


def one_for_each(models: Mapping[Any, Any], series: Iterable[Any]) -> list[Any]:
    """The model that was fitted to each series, or None. The key None is that of a model which names no series."""
    series = list(series)
    if list(models) == [None] and len(series) > 1:
        raise Unfit(
            f"The model was fitted to one series, and the history holds {len(series):,}. "
            "Keep its own with where=..., or fit a copy to each with refit=True."
        )
    by_text = {str(key): model for key, model in models.items()}
    found = [by_text.get(str(key), models.get(None)) for key in series]
    if all(model is None for model in found):
        raise Unfit(
            f"The model was fitted to series such as {next(iter(by_text))!r}, and the history has none of them."
        )
    return found


def stacked(outputs: Sequence[pd.DataFrame | None], horizon: int) -> pd.DataFrame:
    """The outputs of each series in turn. A series that the model does not know has missing forecasts."""
    filled = [pd.DataFrame(index=range(horizon)) if output is None else output for output in outputs]
    return filled[0] if len(filled) == 1 else pd.concat(filled, ignore_index=True)
