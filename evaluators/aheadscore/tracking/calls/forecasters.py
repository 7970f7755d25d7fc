"""Models that forecast a horizon from a history: functions, pyfuncs, and the fitted models of some libraries."""

from __future__ import annotations

from typing import Any

import pandas as pd

from .libraries import Fitted, fitted
from .pyfunc import Unfit, as_table, expected_inputs, input_schema, is_unnamed, predict, raw_model


def traits(model: Any) -> dict[str, Any]:
    """What a backtest must know before it calls the model."""
    if library := _library_model(model):
        needs = {"regressors": library.regressors(), "counts_seasons": library.counts_seasons()}
        return {"fitted": True, "rolls": library.rolls, **needs}
    if not (callable(model) or hasattr(model, "metadata")):
        raise Unfit(
            f"A {type(model).__name__} cannot be backtested as it is. Pass a function model(history, horizon) that "
            "calls it, an MLflow model or its URI, or a fitted model of statsmodels, pmdarima or Prophet."
        )
    return {"fitted": False, "rolls": True, "told_horizon": callable(model) or _takes_horizon(model)}


def training_data(model: Any) -> pd.DataFrame:
    library = _library_model(model)
    assert library
    return library.training_data()


def needs_horizon(model: Any) -> bool:
    library = _library_model(model)
    return library is not None and not library.predicts_rows


def forecast(model: Any, table: pd.DataFrame | pd.Series, horizon: int) -> pd.DataFrame:
    if library := _library_model(model):
        return library.forecast(table, horizon)
    if callable(model):
        output = model(table, horizon)
    else:
        inputs = expected_inputs(model, pd.DataFrame(table))
        inputs = _without_zones(inputs) if input_schema(model) else inputs
        output = predict(model, inputs, **({"horizon": horizon} if _takes_horizon(model) else {}))
    frame = as_table(output)
    if is_unnamed(frame) and frame.shape == (1, horizon):
        frame = frame.T.reset_index(drop=True)
    elif is_unnamed(frame) and frame.shape[1] > 1:
        raise Unfit(
            f"Expected one value for each step, but the model returned an array of shape {frame.shape}. Return a "
            "table with a row for each series and time, and named columns such as yhat, yhat_lower and yhat_upper."
        )
    elif not (is_unnamed(frame) or isinstance(output, pd.Series)):
        return frame
    return frame.set_axis(["forecast"], axis=1)


def _library_model(model: Any) -> Fitted | None:
    return fitted(raw_model(model) if hasattr(model, "metadata") else model)


def _takes_horizon(model: Any) -> bool:
    schema = model.metadata.get_params_schema()
    return bool(schema) and any(param.name == "horizon" for param in schema.params)


def _without_zones(inputs: pd.DataFrame) -> pd.DataFrame:
    """A signature's datetimes can have no zone, so they are given on the local clock."""
    zoned = {name: times for name, times in inputs.items() if isinstance(times.dtype, pd.DatetimeTZDtype)}
    return inputs.assign(**{name: times.dt.tz_localize(None) for name, times in zoned.items()})
