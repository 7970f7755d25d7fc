"""Calling a model at each origin, and gathering its forecasts in one table."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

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
Call = Callable[..., Any]
"""Runs a method of the model's adapter, given by its name, on some tables."""


def added_columns(history: History, labels: Sequence[str]) -> dict[str, str]:
    """The name of each column that a backtest adds. A series column may be called `origin`, as that of flights is."""
    taken = {*history.series, history.time, history.actual, *labels}
    names = {"origin": ("origin", "cutoff"), "step": ("step", "samples_ahead"), "sample": ("sample", "forecast_type")}
    return {role: other if usual in taken else usual for role, (usual, other) in names.items()}


class _Piece(NamedTuple):
    """The rows of one origin and label."""

    origin: int
    label: tuple[Hashable, ...]
    codes: Array
    steps: Array
    positions: Array
    rows: Array
    forecasts: ModelOutput


def forecast_table(
    model: Forecaster,
    history: History,
    cuts: Iterable[Cut],
    count: int,
    train_ends: Array | None,
    labels: Sequence[str] = (),
) -> tuple[pd.DataFrame, bool]:
    """The table, and whether the model gave the same forecasts from every origin though the actuals changed.

    The table has a row for each origin, series, step and value of the `labels` that has a forecast or an actual.
    The `count` cuts come in rising order, so a model that remembers its earlier calls still learns nothing of the
    future. `train_ends` has the last in-sample position of each series.
    """
    pieces: list[_Piece] = []
    with progress.track("Backtesting", count) as advance:
        for cut in cuts:
            labelled = _forecast(model, cut, pieces[0].forecasts.keys() if pieces else None)
            pieces += [_piece(cut, label, forecasts) for label, forecasts in labelled.items()]
            advance()

    keys = zip(*((piece.codes, piece.steps, piece.positions, piece.rows) for piece in pieces), strict=True)
    codes, steps, positions, rows = map(np.concatenate, keys)
    names, sizes = added_columns(history, labels), [len(piece.rows) for piece in pieces]
    table = history.ids(codes) | {
        names["origin"]: history.clock.times(np.array([piece.origin for piece in pieces])).repeat(sizes),
        history.time: history.clock.times(positions),
        names["step"]: steps,
    }
    if history.hour:
        table[history.hour] = hours_of(pd.Series(table[history.time]))
    if train_ends is not None:
        later = positions > train_ends[codes]
        table[names["sample"]] = pd.Categorical.from_codes(later * 1, ["inSample", "outOfSample"])
    for place, name in enumerate(labels):
        table[name] = pd.Series([piece.label[place] for piece in pieces]).array.repeat(sizes)
    table[history.actual] = history.column(history.actual, rows)
    outputs = {name: np.concatenate([piece.forecasts[name] for piece in pieces]) for name in pieces[0].forecasts}
    return pd.DataFrame(table | outputs, copy=False), _repeats_itself(pieces, history)


def _repeats_itself(pieces: Sequence[_Piece], history: History) -> bool:
    first, *later = (piece for piece in pieces if piece.label == pieces[0].label)
    for piece in later:
        if not all(np.array_equal(values, first.forecasts[name]) for name, values in piece.forecasts.items()):
            return False
    actuals = [pd.Series(history.column(history.actual, piece.rows)) for piece in (first, *later)]
    return not all(own.equals(actuals[0]) for own in actuals)


def _piece(cut: Cut, label: tuple[Hashable, ...], forecasts: ModelOutput) -> _Piece:
    kept = (cut.rows >= 0) & cut.history.has_actual[cut.rows] & (cut.seen > 0).repeat(cut.horizon)
    for values in forecasts.values():
        kept |= ~np.isnan(values)
    kept.reshape(-1, cut.horizon)[:, : cut.skipped] = False
    slots = np.flatnonzero(kept)
    codes, steps = np.divmod(slots, cut.horizon)
    own = {name: values[slots] for name, values in forecasts.items()}
    return _Piece(cut.issued, label, codes, steps + 1 - cut.delay, cut.positions[slots], cut.rows[slots], own)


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
        where = f"At the origin {cut.history.clock.text(cut.issued)}"
        if isinstance(error, InputError):
            raise InputError(f"{where}: {describe(error)}") from None
        rows = plural(int(cut.seen.sum()), "row")
        raise InputError(f"{where}, with {rows} of history, the model failed. {describe(error)}") from error
