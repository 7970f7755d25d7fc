"""`aheadscore.backtest`: from a model of any kind and a history to a table of forecasts.

MLflow is imported only for a model that comes from it.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from aheadscore.backtesting.fitted import FittedModel
from aheadscore.backtesting.functions import FunctionModel
from aheadscore.backtesting.history import History
from aheadscore.backtesting.joining import names_in, side_by_side
from aheadscore.backtesting.leaks import check_features
from aheadscore.backtesting.loop import Forecaster, added_columns, forecast_table
from aheadscore.backtesting.outputs import FORECAST
from aheadscore.backtesting.panel import PanelModel
from aheadscore.backtesting.plan import Plan, check_applies, refit_of
from aheadscore.backtesting.schedule import Covering, Schedule
from aheadscore.columns.actuals import MADE_UP_NAMES
from aheadscore.columns.header import match
from aheadscore.errors import InputError
from aheadscore.keywords import OptionKeywords, shows_options
from aheadscore.options import Options, parse_options
from aheadscore.read.base import column_key
from aheadscore.table import carried
from aheadscore.tracking.calls import forecasters
from aheadscore.tracking.loading import OpenModel, open_model
from aheadscore.tracking.predicting import as_frame
from aheadscore.tracking.train_end import UNKNOWN_END, TrainEnd, train_end_of

_FIRST_VERSIONS = "The vintages are not dates, so the model saw each actual as first published, with no revision."
_IGNORES_HISTORY = (
    "The model's forecasts do not depend on the history that it is given, so these are not forecasts from each origin. "
    "Make it use the newest actuals, or fit it again at each origin."
)
_IN_ROWS = ("model_col", "quantile_col", "draw_col")
_OF_FORECASTS = ("origin_col", "step_col", "forecast_col", "gap", *_IN_ROWS)
_NEVER = ("origin_col", "step_col", "step_cols", "steps", "first_step", "id_col")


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
    """The last time in the model's own training data, if it carries that and was not fitted again."""
    model_id: str | None
    params: dict[str, str] = field(default_factory=dict)
    """How it was run, for the params of an MLflow run."""


@shows_options
def backtest(
    model: Any,
    history: Any,
    horizon: int,
    origins: int | Iterable[Any] | None = None,
    stride: int | None = None,
    *,
    known: str | Sequence[str] = (),
    refit: bool | int | None = None,
    window: int | None = None,
    lags: Mapping[str, int] | None = None,
    env_manager: str = "local",
    **options: Unpack[OptionKeywords],
) -> pd.DataFrame:
    """Run a model from many past origins, showing it only the history up to each. Returns a table for `score`.

    `model` is a function `model(history, horizon)`, an MLflow model or its URI, a forecasting library's own object, or
    a regressor whose `lags` say how far back each such feature lies. A dict of name: model gives a table for `rank`.
    `origins` is how many, `stride` samples apart (the horizon), of which the last leaves one horizon of history after
    it; or it lists their times. `refit` fits a copy at every origin, or at every so many. The model sees the last
    `window` samples, and `gap` samples lie between an origin and its first forecast. Columns in `known` also come for
    the horizon. Rows up to `train_end` are marked in-sample. The table carries the other options on to `score`.
    """
    given = {"horizon": horizon, "origins": origins, "stride": stride, "known": known}
    schedule = Schedule.parse(given | {"refit": refit, "window": window, "lags": lags})
    parsed = parse_options(options)
    for name in (name for name in _NEVER if getattr(parsed, name) is not None):
        raise InputError(f"{name} is for a table of forecasts, and a backtest makes its own. Leave it out.")
    if not all(isinstance(metric, str) for metric in parsed.metrics or ()):
        raise InputError("A table cannot carry the code of a metric. Give your own metrics to score.")
    models = {str(name): own for name, own in model.items()} if isinstance(model, Mapping) else {"": model}
    if not models:
        raise InputError("The dict of models is empty.")
    done = _run_each(models, history, parsed, schedule, None, env_manager)
    for one in done.values():
        if one.one_origin and schedule.origins not in (None, 1):
            warnings.warn(one.notes[0], stacklevel=2)
    return _table_for_rank(done, parsed) if isinstance(model, Mapping) else plain_table(done[""], parsed)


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
    return _run_each({"": model}, table, options, schedule, covering, env_manager)[""]


def plain_table(done: Backtest, asked: Options) -> pd.DataFrame:
    """The table as a caller gets it: with the options that were asked for, and the columns that those read.

    A column that the history told only by its place takes its usual name.
    """
    time, actual = done.options.time_col, str(done.options.actual_col)
    names = {time: "time"} if time in MADE_UP_NAMES and not asked.time_col else {}
    if not asked.actual_col and column_key(actual) not in ("actual", "y"):
        names[actual] = "actual"
    table = done.table
    read = [match(list(done.actuals), name) for name in asked.carried_cols if not match(list(table), name)]
    if read := list(filter(None, read)):
        keys = [*(done.options.series_col or ()), time if isinstance(time, str) else (time or ())[0]]
        table = table.merge(done.actuals[[*keys, *read]], how="left", on=keys)
    table = table.rename(columns={old: new for old, new in names.items() if new not in table})
    table.attrs = done.table.attrs | {carried.OPTIONS: carried.as_data(asked)}
    return table


def _run_each(
    models: Mapping[str, Any],
    table: Any,
    options: Options,
    schedule: Schedule,
    covering: Covering | None,
    env_manager: str,
) -> dict[str, Backtest]:
    """Each model's backtest on one reading of the history. All are opened and checked before any is run."""
    schedule, history = schedule.with_gap(options.gap), _history(table, options, schedule.known)
    check_features(history, schedule)
    names = {"series": history.series, "time": history.time, "actual": history.actual}
    with ExitStack() as held:
        opened = {name: held.enter_context(open_model(model, env_manager)) for name, model in models.items()}
        for one in opened.values():
            one.ask(forecasters.adapted, **names, known=history.known, lags=schedule.lags)
        check_applies(schedule, [one.ask(forecasters.call, method="traits") for one in opened.values()])
        done = {}
        for name, model in models.items():
            try:
                done[name] = _run(model, opened[name], history, options, schedule, covering)
            except InputError as error:
                if name:
                    error.add_note(f"The model is {name!r}.")
                raise
    return done


def _history(table: Any, options: Options, known: Sequence[str]) -> History:
    reading = options.model_copy(update=dict.fromkeys(_OF_FORECASTS))
    frame, columns = as_frame(table, reading, role="history")
    if not isinstance(table, pd.DataFrame | pd.Series):  # a file's text is read as categories, which trip up models
        frame = frame.astype(
            {name: text.cat.categories.dtype for name, text in frame.select_dtypes("category").items()}
        )
    return History(frame, columns, reading, known)


def _run(
    model: Any, opened: OpenModel, history: History, options: Options, schedule: Schedule, covering: Covering | None
) -> Backtest:
    def call(method: str, *tables: Any, **arguments: Any) -> Any:
        return opened.ask(forecasters.call, *tables, method=method, **arguments)

    traits = call("traits")
    refit, labels = refit_of(schedule, traits), _labels(options) if traits["takes"] == "history" else []
    forecaster, fitted_end = _forecaster(call, traits, history, labels, as_fitted=refit is None)

    marked = None if covering else history.trained_until()
    as_registered = opened.metadata if refit is None and marked is None else None
    train_end = TrainEnd() if covering else train_end_of(model, as_registered, history, options, fitted_end)
    if train_end == TrainEnd() and traits["takes"] != "history" and refit is None and marked is None and not covering:
        train_end = UNKNOWN_END
    end = train_end.position if fitted_end is None and refit is None else fitted_end
    plan = Plan(history, schedule, covering, traits, end)
    if train_end.is_creation and not plan.one_origin and plan.last_scored <= (train_end.position or 0):
        raise InputError(
            "Nothing says when this model's training ended, and its version was created after every time that is "
            "forecast, so no row would be out-of-sample. Say when with train_end=..., or, for a model of a library "
            "that aheadscore can fit, fit it again at each origin with refit=True."
        )
    ends = marked
    if train_end.position is not None:
        ends = np.maximum(np.full(history.count, train_end.position), train_end.position if marked is None else marked)
    table, repeats = forecast_table(forecaster, history, plan.cuts(), len(plan.origins), ends, labels)

    notes = [*plan.notes, *filter(None, [train_end.note])]
    if history.revisions and history.revisions.moments is None:
        notes.append(_FIRST_VERSIONS)
    if repeats or call("traits")["ignored_history"]:
        notes.append(_IGNORES_HISTORY)
    table.attrs[carried.NOTES] = notes
    if history.known and options.absent is None and table[history.actual].hasnans and history.lacks_rows():
        table.attrs[carried.SHOWED_ABSENCE] = True
    params = schedule.model_dump(include={"window", "gap", "lags", "known"}, exclude_defaults=True) | {
        "horizon": schedule.horizon,
        "origins": len(plan.origins),
        "stride": None if isinstance(schedule.origins, tuple) else schedule.stride or schedule.horizon,
        "refit": refit if refit and refit > 1 else bool(refit),
    }
    return Backtest(
        table,
        history.frame,
        _scoring_options(history, table, options, train_end.position if marked is None else None),
        notes,
        one_origin=plan.one_origin,
        fitted_until=None if (until := end if plan.one_origin else fitted_end) is None else history.clock.time(until),
        model_id=opened.metadata and opened.metadata.model_id,
        params={name: str(value) for name, value in params.items() if value is not None},
    )


def _labels(options: Options) -> list[str]:
    return [name for option in _IN_ROWS if (name := getattr(options, option))]


def _forecaster(
    call: Any, traits: dict[str, Any], history: History, labels: Sequence[str], as_fitted: bool
) -> tuple[Forecaster, int | None]:
    """How to call the model and, if it is used as it was fitted, where its own training data ends."""
    if traits["takes"] == "history":
        return FunctionModel(call, labels, traits["told_horizon"]), None
    training = call("training_data") if as_fitted else None
    if traits["takes"] == "panel":
        return PanelModel(history, call), None if training is None else history.last_sample(training["time"])
    fitted = FittedModel(history, training, traits["regressors"], call)
    if as_fitted and fitted.end is None and traits["counts_seasons"]:
        raise InputError(
            "The model has no dates and its training data is not in this history, so its seasons cannot be placed. "
            "Fit it on a Series with dates, or pass a history that includes the rows it was fitted on."
        )
    return fitted, fitted.end


def _table_for_rank(done: Mapping[str, Backtest], asked: Options) -> pd.DataFrame:
    """The models under their own names, unless one would be read as something else, as 0.1 is as a quantile."""
    asked = asked.model_copy(update={"forecast_col": None, "quantile_cols": None})  # these named the models' outputs
    with suppress(InputError):
        joined, names = _as_one(done)
        if names_in(table := plain_table(joined, asked), joined.actuals) == names:
            return table
    return plain_table(_as_one({f"{name} (model)": one for name, one in done.items()})[0], asked)


def _as_one(done: Mapping[str, Backtest]) -> tuple[Backtest, set[str]]:
    first, tables = next(iter(done.values())), {name: one.table for name, one in done.items()}
    keys = {"series_col", "time_col", "origin_col", "step_col", "actual_col"}
    options = parse_options(first.options.model_dump(include={*keys, "level", "quantile_cols", *_IN_ROWS}))
    sample = next(filter(None, (one.options.sample_col for one in done.values())), "")
    up_to_actual = list(first.table.columns[: list(first.table).index(options.actual_col) + 1])
    table, names = side_by_side(tables, options, [name for name in up_to_actual if name != sample], sample)
    notes = [f"{name}: {note}" for name, one in done.items() for note in one.notes]
    table.attrs = {key: value for own in tables.values() for key, value in own.attrs.items()} | {carried.NOTES: notes}
    return replace(first, table=table, notes=notes), names


def _scoring_options(history: History, table: pd.DataFrame, options: Options, train_end: int | None) -> Options:
    named: dict[str, Any] = {
        f"{role}_col": name if name in table else None
        for role, name in added_columns(history, _labels(options)).items()
    }
    named |= {"time_col": (history.time, history.hour) if history.hour else history.time, "actual_col": history.actual}
    if FORECAST in table and not any(match(list(table), name) for name in options.forecast_cols):
        named["forecast_col"] = None  # bare values answer to any name
    settled = {"series_col": tuple(history.series), "freq": options.freq or history.clock.grid.freq, "gap": None}
    if train_end is not None or named["sample_col"]:
        settled["train_end"] = None if train_end is None else history.clock.time(train_end)
    return options.model_copy(update=named | settled)
