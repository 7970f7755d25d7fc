"""`aheadscore.backtest`: from a model of any kind and a history to a table of forecasts.

MLflow is imported only for a model that comes from it.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from aheadscore.backtesting.cut import Cut
from aheadscore.backtesting.fitted import FittedModel
from aheadscore.backtesting.history import History
from aheadscore.backtesting.loop import Forecaster, added_columns, forecast_table
from aheadscore.backtesting.origins import covered_span, planned_origins
from aheadscore.backtesting.outputs import FORECAST, Labelled, by_label
from aheadscore.backtesting.schedule import Covering, Schedule
from aheadscore.blocks import Array
from aheadscore.columns.actuals import MADE_UP_NAMES
from aheadscore.columns.header import match
from aheadscore.errors import InputError, NoForecasts, plural
from aheadscore.keywords import OptionKeywords, shows_options
from aheadscore.options import Options, parse_options
from aheadscore.read.base import column_key
from aheadscore.table import carried
from aheadscore.table.decode import last_moment
from aheadscore.tracking.calls import forecasters
from aheadscore.tracking.loading import OpenModel, open_model
from aheadscore.tracking.predicting import as_frame

_REVISED = "The model saw each actual as last revised, which may be more than was known at the origin."
_IN_ROWS = ("model_col", "quantile_col", "draw_col")
_OF_FORECASTS = ("origin_col", "step_col", "sample_col", "forecast_col", *_IN_ROWS)


@dataclass(frozen=True)
class Backtest:
    table: pd.DataFrame
    actuals: pd.DataFrame
    """The history as it was read."""
    options: Options
    """The options with which to score the two."""
    notes: list[str]
    one_origin: bool
    """The model cannot take new history."""
    fitted_until: Any
    """The last time in the model's own training data, if it carries that."""
    model_id: str | None


class _TrainEnd(NamedTuple):
    position: int | None
    note: str | None = None


_UNKNOWN_END = _TrainEnd(
    None,
    "The end of this model's training is not known, so every row counts as out-of-sample. "
    "If it was trained on any of them, pass train_end=...",
)


@shows_options
def backtest(
    model: Any,
    history: Any,
    horizon: int,
    origins: int | Iterable[Any] | None = None,
    stride: int | None = None,
    *,
    known: str | Sequence[str] = (),
    env_manager: str = "local",
    **options: Unpack[OptionKeywords],
) -> pd.DataFrame:
    """Run a model from many past origins, showing it only the history up to each. Returns a table for `score`.

    `model` is a function `model(history, horizon)`, an MLflow model or its URI, or a fitted model of statsmodels,
    pmdarima or Prophet. `origins` is how many, `stride` samples apart (the horizon), of which the last leaves one
    horizon of history after it; or it lists their times. Columns in `known` also come for the horizon, on rows with
    no actual. Rows up to `train_end` are marked in-sample. The other options say how to read the history.
    """
    schedule = Schedule.parse({"horizon": horizon, "origins": origins, "stride": stride, "known": known})
    parsed = parse_options(options)
    done = run_backtest(model, history, parsed, schedule, env_manager=env_manager)
    if done.one_origin and schedule.origins not in (None, 1):
        warnings.warn(done.notes[0], stacklevel=2)
    return plain_table(done, parsed)


def plain_table(done: Backtest, asked: Options) -> pd.DataFrame:
    """The table as a caller gets it. A column that the history told only by its place takes its usual name."""
    time, actual = done.options.time_col, str(done.options.actual_col)
    names = {time: "time"} if time in MADE_UP_NAMES and not asked.time_col else {}
    if not asked.actual_col and column_key(actual) not in ("actual", "y"):
        names[actual] = "actual"
    table = done.table.rename(columns={old: new for old, new in names.items() if new not in done.table})
    named = {"series_col", "time_col", "actual_col", *_IN_ROWS}
    table.attrs[carried.COLUMNS] = asked.model_dump(include=named, exclude_none=True)
    return table


def run_backtest(
    model: Any,
    table: Any,
    options: Options,
    schedule: Schedule,
    *,
    covering: Covering | None = None,
    env_manager: str = "local",
) -> Backtest:
    """With `covering`, the origins are those for some days, and it is the caller who marks in-sample rows."""
    reading = options.model_copy(update=dict.fromkeys(_OF_FORECASTS))
    frame, columns = as_frame(table, reading, role="history")
    if not isinstance(table, pd.DataFrame | pd.Series):  # a file's text is read as categories, which trip up models
        frame = frame.astype(
            {name: text.cat.categories.dtype for name, text in frame.select_dtypes("category").items()}
        )
    history = History(frame, columns, reading, schedule.known)
    clock, horizon = history.clock, schedule.horizon
    with open_model(model, env_manager) as opened:
        traits = opened.ask(forecasters.traits)
        labels = [] if traits["fitted"] else _labels(options)
        forecaster, fitted_end = _forecaster(opened, traits, history, labels)
        train_end = _TrainEnd(None) if covering else _train_end(model, opened, history, options, fitted_end)
        if traits["fitted"] and not covering and train_end == _TrainEnd(None):
            train_end = _UNKNOWN_END
        if traits["rolls"]:
            origins, notes = _rolling_origins(history, schedule, covering)
        else:
            fitted_end = _only_origin(history, train_end.position if fitted_end is None else fitted_end, covering)
            origins = np.array([fitted_end])
            notes = [
                "The model cannot take new history, so it is scored from one origin: "
                f"the end of its training, {clock.text(fitted_end)}."
            ]
            if covering:  # it is as far ahead as the days are
                horizon = (covered_span(history, covering)[1] - 1 - fitted_end) // clock.width
        memory = covering and covering.memory and math.ceil(covering.memory / timedelta(microseconds=clock.width))
        forecasts = forecast_table(forecaster, history, origins, horizon, train_end.position, memory or None, labels)

    notes += filter(None, [train_end.note, columns.vintage and _REVISED])
    forecasts.attrs[carried.NOTES] = notes
    return Backtest(
        forecasts,
        history.frame,
        _scoring_options(history, forecasts, options, train_end.position),
        notes,
        one_origin=not traits["rolls"],
        fitted_until=None if fitted_end is None else clock.time(fitted_end),
        model_id=opened.metadata and opened.metadata.model_id,
    )


def _labels(options: Options) -> list[str]:
    return [name for option in _IN_ROWS if (name := getattr(options, option))]


def _forecaster(
    model: OpenModel, traits: dict[str, Any], history: History, labels: Sequence[str]
) -> tuple[Forecaster, int | None]:
    """How to call the model, and where its own training data ends."""

    def call(table: Any, horizon: int) -> pd.DataFrame:
        return model.ask(forecasters.forecast, table, horizon=horizon)

    def from_history(cut: Cut) -> Labelled:
        try:
            return by_label(call(cut.shown(), cut.horizon), labels, cut, traits["told_horizon"])
        except Exception as error:
            if not traits["told_horizon"]:
                error.add_note("The model's signature has no param named horizon, so it was not told the horizon.")
            raise

    if not traits["fitted"]:
        return from_history, None
    fitted = FittedModel(history, model.ask(forecasters.training_data), traits["regressors"], call)
    if fitted.end is None and traits["counts_seasons"]:
        raise InputError(
            "The model has no dates and its training data is not in this history, so its seasons cannot be placed. "
            "Fit it on a Series with dates, or pass a history that includes the rows it was fitted on."
        )
    return lambda cut: {(): fitted(cut)}, fitted.end


def _rolling_origins(history: History, schedule: Schedule, covering: Covering | None) -> tuple[Array, list[str]]:
    """A model counts its steps from the last actual that it is given, so that is what an origin must be."""
    planned = planned_origins(history, schedule, covering)
    origins = history.latest_actual(planned)
    moved = int(np.count_nonzero(origins != planned))
    note = f"The history has no actual at {plural(moved, 'origin')}, so the last one before the gap was used instead."
    return np.unique(origins), [note] if moved else []


def _only_origin(history: History, end: int | None, covering: Covering | None) -> int:
    if end is None:
        raise InputError("This model can forecast only from the end of its training. Say when that was: train_end=...")
    clock = history.clock
    last = min(history.end, covered_span(history, covering)[1] - 1) if covering else history.end
    if end >= last:
        raise NoForecasts(
            f"The model cannot take new history, and was trained up to {clock.text(end)}. No actual comes after "
            "that, so nothing can be scored. Give a longer history, or train the model on less of it."
        )
    return end


def _train_end(model: Any, opened: OpenModel, history: History, options: Options, fitted_end: int | None) -> _TrainEnd:
    """The option, else the version's tag, else its creation. A model's own training data is never out-of-sample."""

    def position(time: Any, name: str) -> int:
        if history.clock.grid.unit != "integer":
            time = last_moment(time, options, name).to_arrow()[0].as_py()
        return int(history.floor(history.clock.positions([time], name)[0]))

    def found(end: int, how: str, advice: str = "") -> _TrainEnd:
        return _TrainEnd(end, f"train_end is {history.clock.text(end)}, {how}. Rows up to it are in-sample.{advice}")

    stated, created = _TrainEnd(None), None
    if options.train_end is not None:
        stated = _TrainEnd(position(options.train_end, "train_end"))
    elif opened.metadata is not None:
        from aheadscore.tracking.registry import TRAIN_END_TAG
        from aheadscore.tracking.versions import registered_times

        tagged, created = registered_times(model, opened.metadata)
        if tagged:
            stated = found(position(tagged, f"the tag {TRAIN_END_TAG}"), f"from the version's tag {TRAIN_END_TAG}")
    if fitted_end is not None and (stated.position is None or stated.position < fitted_end):
        return found(fitted_end, "where the model's own training data ends")
    if stated.position is not None or opened.metadata is None:
        return stated
    advice = f" If training ended earlier, pass train_end=... or tag the version with {TRAIN_END_TAG}."
    if created and history.clock.grid.unit != "integer":
        return found(position(created, "train_end"), "when the version was created", advice)
    return _UNKNOWN_END


def _scoring_options(history: History, table: pd.DataFrame, options: Options, train_end: int | None) -> Options:
    named: dict[str, Any] = {
        f"{role}_col": name if name in table else None
        for role, name in added_columns(history, _labels(options)).items()
    }
    named |= {"time_col": (history.time, history.hour) if history.hour else history.time, "actual_col": history.actual}
    if FORECAST in table and not any(match(list(table), name) for name in options.forecast_cols):
        named["forecast_col"] = None  # bare values answer to any name
    settled = {"series_col": tuple(history.series), "freq": options.freq or history.clock.grid.freq}
    if train_end is not None:
        settled["train_end"] = history.clock.time(train_end)
    return options.model_copy(update=named | settled)
