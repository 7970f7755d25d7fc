"""Turn a model and a table of features into a table of forecasts."""

from __future__ import annotations

import json
import shlex
import tempfile
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import mlflow
import pandas as pd

from aheadscore.errors import InputError, NoForecasts, listing
from aheadscore.options import Options
from aheadscore.prepare.columns import Columns, key_columns
from aheadscore.prepare.labels import check_classes, label_text
from aheadscore.read import Kind, Window, open_source
from aheadscore.tracking import model_call, private

FORECAST = "prediction"
_ESTIMATORS = {"sklearn", "xgboost", "lightgbm", "catboost"}


def with_forecasts(
    model: Any,
    table: Any,
    options: Options,
    *,
    env_manager: str = "local",
    feature_names: Sequence[str] | None = None,
) -> tuple[pd.DataFrame, Options]:
    """The table's keys and actuals beside the model's output, and the options with which to score that.

    `model` is a URI or a loaded pyfunc. `options.forecast_col` picks one of several outputs.
    """
    frame, roles = as_frame(table, options)
    named = (*roles.series, roles.time, roles.origin, roles.origin_clock, roles.step, roles.sample)
    keys = [column for column in named if column and column in frame.columns]
    actual = [roles.actual] if roles.actual in frame.columns else []
    if unknown := [name for name in feature_names or () if name not in frame.columns]:
        raise InputError(f"feature_names has {listing(unknown)}, but the columns are {listing(frame.columns)}.")
    features = frame[list(feature_names)] if feature_names else frame
    features = features.drop(columns=actual, errors="ignore")
    if frame.index.names == [None] and frame.index.dtype.kind == "i":
        features = features.reset_index(drop=True)  # so that an output's index tells if its rows were reordered
    classifying = options.task == "classification"
    try:
        output = _predict(model, features, keys, classifying, env_manager)
    except model_call.Unfit as fault:
        raise InputError(str(fault)) from None

    output = _without_echoes(output, frame, keys, options.forecast_col)
    column = _forecast_column(output, options)
    if classifying and not (options.forecast_col and column in output.columns):
        column = _positive_column(output, frame[actual], options.positive)
    if column is not None and (classifying or output.shape[1] == 1 or column in actual):
        output, column = output[[column]].set_axis([FORECAST], axis=1), FORECAST
    forecasts = frame[keys + actual].assign(**{name: output[name].array for name in output if name not in actual})
    found = {"series_col": roles.series or options.series_col, "time_col": roles.time, "forecast_col": column}
    return forecasts, options.model_copy(update=found)


def as_frame(
    table: Any, options: Options, span: tuple[datetime | None, datetime | None] | None = None
) -> tuple[pd.DataFrame, Columns]:
    """A table in memory, and the columns that identify its rows. Times outside `span` may be left unread."""
    source = open_source(table, options, "features")
    roles = key_columns(source, options, has_actuals=True)
    if not isinstance(table, pd.DataFrame):
        kinds = {column: Kind.NUMBER if column in source.numeric else Kind.ID for column in source.columns}
        window = Window(roles.time, *span) if span and roles.time else None
        table = source.read(kinds | roles.wanted(source, options), window).to_pandas(date_as_object=False)
    if not len(table):
        raise NoForecasts(f"There are no rows in {source.name}.")
    return table, roles


def _predict(model: Any, features: pd.DataFrame, keys: list[str], classifying: bool, env_manager: str) -> pd.DataFrame:
    if private.is_served(model):
        model, env_manager = _unserved(model, classifying), model.env_manager
    if not isinstance(model, str):
        return model_call.call(model, features, keys, classifying)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model").mkdir()
        if env_manager == "local":
            loaded = mlflow.pyfunc.load_model(model, dst_path=str(folder / "model"))
            return model_call.call(loaded, features, keys, classifying)
        path = mlflow.artifacts.download_artifacts(model, dst_path=str(folder / "model"))
        request = {"model": path, "keys": keys, "probabilities": classifying}
        (folder / "request.json").write_text(json.dumps(request), encoding="utf-8")
        features.to_parquet(folder / "table.parquet")
        environment = private.model_environment(path, env_manager)
        environment.execute(shlex.join(["python", "-I", model_call.__file__, name]), capture_output=True)
        if (folder / "unfit.txt").exists():
            raise model_call.Unfit((folder / "unfit.txt").read_text(encoding="utf-8"))
        return pd.read_parquet(folder / "output.parquet")


def _unserved(model: Any, classifying: bool) -> Any:
    """Get round the wrapper of `evaluate(env_manager=...)`, which keeps the first output only: P(class 0).

    Its server knows neither an estimator's probabilities nor its classes, so an estimator is run again by its URI.
    """
    about = model.metadata
    if _ESTIMATORS & about.flavors.keys():
        if about.model_id:
            return f"models:/{about.model_id}"
        if about.run_id:
            return f"runs:/{about.run_id}/{about.artifact_path}"
        if classifying:
            raise InputError(
                "MLflow gives no class probabilities for a saved model that runs in its own environment. "
                'Log it with log_model and evaluate that URI, or use env_manager="local".'
            )
    return SimpleNamespace(metadata=about, predict=partial(private.invoke_served, model))


def _without_echoes(output: pd.DataFrame, frame: pd.DataFrame, keys: list[str], wanted: str | None) -> pd.DataFrame:
    """Drop the inputs that a model hands back, once they show that its rows are in the table's order."""
    if output.shape[1] == 1:
        return output
    shared = [name for name in output.columns if name in frame.columns and name != wanted]
    echoes = [name for name in shared if _same(output[name], frame[name])]
    if moved := [name for name in shared if name in keys and name not in echoes]:
        raise InputError(
            f"The model's output has other values of {listing(moved)} than the table, so its rows are in another "
            "order. Sort the table as the model does, or run the model yourself and score its forecasts."
        )
    return output.drop(columns=echoes)


def _same(returned: pd.Series, given: pd.Series) -> bool:
    if given.dtype.kind == "M":
        returned, given = (pd.to_datetime(times, utc=True, errors="coerce") for times in (returned, given))
    return pd.Index(returned.astype(object)).equals(pd.Index(given.astype(object)))


def _forecast_column(output: pd.DataFrame, options: Options) -> str | None:
    """None leaves the choice to the usual names, as for any table of forecasts."""
    if output.shape[1] == 1:
        return output.columns[0]
    if _unnamed(output) and options.task == "forecasting" and not options.forecast_col:
        raise InputError(
            f"The model returns {output.shape[1]} unnamed values for each row. Return one, or a frame whose columns "
            "are named, such as yhat, yhat_lower and yhat_upper."
        )
    return options.forecast_col


def _positive_column(output: pd.DataFrame, actuals: pd.DataFrame, positive: object) -> str:
    """The output that stands for the positive class. Where that is in doubt, the user must say."""
    wanted = "1" if positive is None else label_text(positive)
    met = frozenset(label_text(label) for name in actuals for label in actuals[name].dropna().unique()) - {""}
    check_classes(met, positive)
    labels = {wanted, *met}
    names = {label_text(name): name for name in output.columns}
    if output.shape[1] == 1:
        ((label, only),) = names.items()
        scores = pd.api.types.is_float_dtype(output[only]) and not output[only].dropna().isin([0, 1]).all()
        # A lone score is for class 1 by convention, unless it is named after a class.
        if not scores or label == wanted or (wanted != "0" and label not in labels):
            return only
    elif output.shape[1] == 2:
        if _unnamed(output) and labels <= {"0", "1"}:
            return output.columns[int(wanted)]
        if wanted in names and labels <= names.keys():
            return names[wanted]
    raise InputError(
        f"It is not clear which of the model's outputs ({listing(output.columns)}) is the probability of the class "
        f"{wanted!r}. With two classes, name the positive one with positive=..., and its output with forecast_col=... "
        "unless the output is named after it."
    )


def _unnamed(output: pd.DataFrame) -> bool:
    return all(name.startswith(model_call.UNNAMED) for name in output.columns)
