"""Calling a model at each origin, and gathering its forecasts in one table."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from aheadscore import progress
from aheadscore.backtesting.cut import Cut
from aheadscore.backtesting.history import History
from aheadscore.backtesting.outputs import Forecasts
from aheadscore.backtesting.reading import hours_of
from aheadscore.blocks import Array
from aheadscore.errors import InputError, describe, listing, plural

Forecaster = Callable[[Cut], Forecasts]


def added_columns(history: History) -> dict[str, str]:
    """The name of each column that a backtest adds. A series column may be called `origin`, as that of flights is."""
    taken = {*history.series, history.time, history.actual}
    names = {"origin": ("origin", "cutoff"), "step": ("step", "samples_ahead"), "sample": ("sample", "forecast_type")}
    return {role: other if usual in taken else usual for role, (usual, other) in names.items()}


def forecast_table(
    model: Forecaster, history: History, origins: Array, horizon: int, train_end: int | None, memory: int | None = None
) -> pd.DataFrame:
    """A row for each origin, series and step that has a forecast or an actual.

    Origins are taken in rising order, so a model that remembers its earlier calls still learns nothing of the future.
    """
    pieces: list[tuple[Array, Array, Array, Forecasts]] = []
    with progress.track("Backtesting", len(origins)) as advance:
        for origin in origins.tolist():
            cut = Cut(history, origin, horizon, memory)
            forecasts = _forecast(model, cut, pieces[0][-1].keys() if pieces else None)
            kept = (cut.rows >= 0) & history.has_actual[cut.rows] & (cut.seen > 0).repeat(horizon)
            for values in forecasts.values():
                kept |= ~np.isnan(values)
            slots = np.flatnonzero(kept)
            pieces.append((slots, cut.positions[slots], cut.rows[slots], {n: v[slots] for n, v in forecasts.items()}))
            advance()

    slots, positions, rows = (np.concatenate([piece[number] for piece in pieces]) for number in range(3))
    names = added_columns(history)
    table = history.ids(slots // horizon) | {
        names["origin"]: history.clock.times(origins).repeat([len(piece[0]) for piece in pieces]),
        history.time: history.clock.times(positions),
        names["step"]: slots % horizon + 1,
    }
    if history.hour:
        table[history.hour] = hours_of(pd.Series(table[history.time]))
    if train_end is not None:
        table[names["sample"]] = pd.Categorical.from_codes((positions > train_end) * 1, ["inSample", "outOfSample"])
    table[history.actual] = history.column(history.actual, rows)
    outputs = {name: np.concatenate([piece[-1][name] for piece in pieces]) for name in pieces[0][-1]}
    return pd.DataFrame(table | outputs, copy=False)


def _forecast(model: Forecaster, cut: Cut, earlier_outputs: Collection[str] | None) -> Forecasts:
    try:
        forecasts = model(cut)
        if earlier_outputs is not None and set(forecasts) != set(earlier_outputs):
            raise InputError(
                f"Expected the columns {listing(earlier_outputs)}, as at the first origin, "
                f"but the model returned {listing(forecasts)}."
            )
        return forecasts
    except Exception as error:
        where = f"At the origin {cut.history.clock.text(cut.origin)}"
        if isinstance(error, InputError):
            raise InputError(f"{where}: {describe(error)}") from None
        rows = plural(int(cut.seen.sum()), "row")
        raise InputError(f"{where}, with {rows} of history, the model failed. {describe(error)}") from error
