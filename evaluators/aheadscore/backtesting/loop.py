"""Calling a model at each origin, and gathering its forecasts in one table."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from aheadscore import progress
from aheadscore.backtesting.cut import Cut
from aheadscore.backtesting.history import History
from aheadscore.backtesting.outputs import Labelled, ModelOutput
from aheadscore.backtesting.reading import hours_of
from aheadscore.blocks import Array
from aheadscore.errors import InputError, describe, listing, plural

Forecaster = Callable[[Cut], Labelled]


def added_columns(history: History, labels: Sequence[str]) -> dict[str, str]:
    """The name of each column that a backtest adds. A series column may be called `origin`, as that of flights is."""
    taken = {*history.series, history.time, history.actual, *labels}
    names = {"origin": ("origin", "cutoff"), "step": ("step", "samples_ahead"), "sample": ("sample", "forecast_type")}
    return {role: other if usual in taken else usual for role, (usual, other) in names.items()}


class _Piece(NamedTuple):
    """The rows of one origin and label."""

    origin: int
    label: tuple[Hashable, ...]
    slots: Array
    positions: Array
    rows: Array
    forecasts: ModelOutput


def forecast_table(
    model: Forecaster,
    history: History,
    origins: Array,
    horizon: int,
    train_end: int | None,
    memory: int | None = None,
    labels: Sequence[str] = (),
) -> pd.DataFrame:
    """A row for each origin, series, step and value of the `labels` that has a forecast or an actual.

    Origins are taken in rising order, so a model that remembers its earlier calls still learns nothing of the future.
    """
    pieces: list[_Piece] = []
    with progress.track("Backtesting", len(origins)) as advance:
        for origin in origins.tolist():
            cut = Cut(history, origin, horizon, memory)
            labelled = _forecast(model, cut, pieces[0].forecasts.keys() if pieces else None)
            pieces += [_piece(cut, label, forecasts) for label, forecasts in labelled.items()]
            advance()

    slots, positions, rows = map(np.concatenate, zip(*((p.slots, p.positions, p.rows) for p in pieces), strict=True))
    names, sizes = added_columns(history, labels), [len(piece.slots) for piece in pieces]
    table = history.ids(slots // horizon) | {
        names["origin"]: history.clock.times(np.array([piece.origin for piece in pieces])).repeat(sizes),
        history.time: history.clock.times(positions),
        names["step"]: slots % horizon + 1,
    }
    if history.hour:
        table[history.hour] = hours_of(pd.Series(table[history.time]))
    if train_end is not None:
        table[names["sample"]] = pd.Categorical.from_codes((positions > train_end) * 1, ["inSample", "outOfSample"])
    for place, name in enumerate(labels):
        table[name] = pd.Series([piece.label[place] for piece in pieces]).array.repeat(sizes)
    table[history.actual] = history.column(history.actual, rows)
    outputs = {name: np.concatenate([piece.forecasts[name] for piece in pieces]) for name in pieces[0].forecasts}
    return pd.DataFrame(table | outputs, copy=False)


def _piece(cut: Cut, label: tuple[Hashable, ...], forecasts: ModelOutput) -> _Piece:
    kept = (cut.rows >= 0) & cut.history.has_actual[cut.rows] & (cut.seen > 0).repeat(cut.horizon)
    for values in forecasts.values():
        kept |= ~np.isnan(values)
    slots = np.flatnonzero(kept)
    own = {name: values[slots] for name, values in forecasts.items()}
    return _Piece(cut.origin, label, slots, cut.positions[slots], cut.rows[slots], own)


def _forecast(model: Forecaster, cut: Cut, earlier_outputs: Collection[str] | None) -> Labelled:
    try:
        labelled = model(cut)
        for forecasts in labelled.values():
            earlier_outputs = earlier_outputs or forecasts.keys()
            if set(forecasts) != set(earlier_outputs):
                raise InputError(
                    f"Expected the columns {listing(earlier_outputs)}, as at the first origin, "
                    f"but the model returned {listing(forecasts)}."
                )
        return labelled
    except Exception as error:
        where = f"At the origin {cut.history.clock.text(cut.origin)}"
        if isinstance(error, InputError):
            raise InputError(f"{where}: {describe(error)}") from None
        rows = plural(int(cut.seen.sum()), "row")
        raise InputError(f"{where}, with {rows} of history, the model failed. {describe(error)}") from error
