"""Turn a model and a table of features into a table of forecasts."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import pandas as pd

from aheadscore.columns import Columns, key_columns
from aheadscore.columns.header import match
from aheadscore.errors import InputError, NoForecasts, listing
from aheadscore.options import Options
from aheadscore.read import Kind, open_source
from aheadscore.read.cells import label_text
from aheadscore.table.labels import check_classes
from aheadscore.tracking.calls.forecasters import training_data
from aheadscore.tracking.calls.pyfunc import is_unnamed
from aheadscore.tracking.calls.rows import predict_rows
from aheadscore.tracking.loading import OpenModel, open_model

FORECAST = "prediction"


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
    keys = [column for column in roles.keys if column in frame.columns]
    identity = frame[keys].reset_index([name for name in frame.index.names if name in {*roles.keys} - {*keys}])
    actual = [roles.actual] if roles.actual in frame.columns else []
    if unknown := [name for name in feature_names or () if name not in frame.columns]:
        raise InputError(f"feature_names has {listing(unknown)}, but the columns are {listing(frame.columns)}.")
    features = frame[list(feature_names)] if feature_names else frame
    features = features.drop(columns=actual, errors="ignore")
    if frame.index.names == [None] and frame.index.dtype.kind == "i":
        features = features.reset_index(drop=True)  # so that an output's index tells if its rows were reordered
    classifying = options.task == "classification"
    with open_model(model, env_manager, classifying) as opened:
        output = opened.ask(predict_rows, features, keys=list(identity), probabilities=classifying)
        train_end = options.train_end if options.train_end is not None else _fitted_until(opened, identity, roles)

    output = _without_echoes(_in_table_order(output, identity), frame, options.one_forecast_col)
    column = _forecast_column(output, options)
    if classifying and not (options.forecast_col and column in output.columns):
        column = _positive_column(output, frame[actual], options.positive)
    if column is not None and (classifying or output.shape[1] == 1 or column in actual):
        output, column = output[[column]].set_axis([FORECAST], axis=1), FORECAST
    # Prophet's `trend` would mark the table as one that mixes fitted rows with forecasts.
    outputs = {
        name: output[name].array for name in output if name not in actual and (name != "trend" or name == column)
    }
    forecasts = frame[list(dict.fromkeys([*keys, *actual, *_named_by_options(frame, options)]))].assign(**outputs)
    found = {"series_col": roles.series or options.series_col, "time_col": roles.time_col, "forecast_col": column}
    return forecasts, options.model_copy(update=found | {"train_end": train_end})


def _named_by_options(frame: pd.DataFrame, options: Options) -> list[str]:
    """The features that scoring reads too, such as segments and weights."""
    names = filter(None, (*options.carried_cols, *(options.where or ()), options.vintage_col))
    return list(
        filter(None, (match([name for name in frame.columns if isinstance(name, str)], name) for name in names))
    )


def _fitted_until(model: OpenModel, identity: pd.DataFrame, roles: Columns) -> pd.Timestamp | None:
    """The end of a Prophet model's training, if the table has rows that it was fitted on and does not mark them."""
    if roles.sample or roles.time not in identity or "prophet" not in getattr(model.metadata, "flavors", ()):
        return None
    end = model.ask(training_data)["time"].max()
    return end if (pd.to_datetime(identity[roles.time]) <= end).any() else None


def as_frame(
    table: Any, options: Options, span: tuple[datetime | None, datetime | None] | None = None, role: str = "features"
) -> tuple[pd.DataFrame, Columns]:
    """A table in memory, and the columns that identify its rows. Times outside `span` may be left unread."""
    source = open_source(table, options, role)
    roles = key_columns(source, options, actuals=True)
    if options.where or not isinstance(table, pd.DataFrame | pd.Series):
        stored = [column for column in source.columns if not (source.numbered and column in source.index)]
        kinds = {column: Kind.NUMBER if column in source.numeric else Kind.ID for column in stored}
        table = source.read(kinds | roles.wanted(source, options), roles.window(span)).to_pandas(date_as_object=False)
    if not len(table):
        raise NoForecasts(f"There are no rows in {source.name}.")
    return table, roles


def _in_table_order(output: pd.DataFrame, keys: pd.DataFrame) -> pd.DataFrame:
    """Output that holds the ids and times of its rows is joined by them."""
    shared = [name for name in keys.columns if name in output.columns]
    if len(shared) == output.shape[1]:  # a forecast may have any name
        return output
    if all(_same(output[name], keys[name]) for name in shared):
        return output.drop(columns=shared)
    returned, given = zip(*(_comparable(output[name], keys[name]) for name in shared), strict=True)
    returned, given = pd.MultiIndex.from_arrays(returned), pd.MultiIndex.from_arrays(given)
    if not given.is_unique:
        raise InputError(
            f"The model's output is in another order than the table, and {listing(shared)} cannot tell its rows apart. "
            f"Return {listing(keys.columns)} with each forecast, or keep the rows in their order."
        )
    if len(lacking := keys[~given.isin(returned)]):
        raise InputError(
            f"The model's output has other values of {listing(shared)} than the table: it has no row for "
            f"{listing(map(str, lacking[shared].iloc[0]))}. If it forecasts from a history, give a horizon: horizon=..."
        )
    return output.drop(columns=shared).take(returned.get_indexer(given)).reset_index(drop=True)


def _without_echoes(output: pd.DataFrame, frame: pd.DataFrame, wanted: str | None) -> pd.DataFrame:
    """Drop the inputs that a model hands back."""
    shared = [name for name in output.columns if name in frame.columns and name != wanted and output.shape[1] > 1]
    return output.drop(columns=[name for name in shared if _same(output[name], frame[name])])


def _same(returned: pd.Series, given: pd.Series) -> bool:
    one, other = _comparable(returned, given)
    return one.equals(other)


def _comparable(returned: pd.Series, given: pd.Series) -> tuple[pd.Index, pd.Index]:
    """A model may hand back times and ids as text."""
    if given.dtype.kind == "M":
        returned, given = (pd.to_datetime(times, utc=True, errors="coerce") for times in (returned, given))
    elif pd.api.types.is_numeric_dtype(returned) != pd.api.types.is_numeric_dtype(given) or returned.dtype.kind == "M":
        returned, given = returned.astype(str), given.astype(str)
    return pd.Index(returned.astype(object)), pd.Index(given.astype(object))


def _forecast_column(output: pd.DataFrame, options: Options) -> str | None:
    """None leaves the choice to the usual names, as for any table of forecasts."""
    if output.shape[1] == 1:
        return output.columns[0]
    if is_unnamed(output) and options.task == "forecasting" and not options.forecast_col:
        raise InputError(
            f"The model returns {output.shape[1]} unnamed values for each row. Return one, or a frame whose columns "
            "are named, such as yhat, yhat_lower and yhat_upper."
        )
    return options.one_forecast_col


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
        if is_unnamed(output) and labels <= {"0", "1"}:
            return output.columns[int(wanted)]
        if wanted in names and labels <= names.keys():
            return names[wanted]
    raise InputError(
        f"It is not clear which of the model's outputs ({listing(output.columns)}) is the probability of the class "
        f"{wanted!r}. With two classes, name the positive one with positive=..., and its output with forecast_col=... "
        "unless the output is named after it."
    )
