"""Choosing a model's adapter, and the adapter of functions and pyfuncs that forecast from a history."""

from __future__ import annotations

from typing import Any

import pandas as pd

from .adapter import Adapter, Names, libraries_of
from .libraries import Prophet, pmdarima_adapter, statsmodels_adapter
from .nixtla import MLForecast, NeuralForecast, StatsForecast
from .pretrained import Chronos
from .pyfunc import Unfit, as_table, expected_inputs, input_schema, is_unnamed, predict, wrapped_objects
from .regressors import Regressor, estimator_of, feature_names
from .toolkits import Darts, Skforecast, Sktime

# By package: the attribute that marks its forecasters, and their adapter.
_LIBRARIES: dict[str, tuple[str, Any]] = {
    "sktime": ("update_predict", Sktime),
    "darts": ("historical_forecasts", Darts),
    "skforecast": ("training_range_", Skforecast),
    "statsforecast": ("cross_validation", StatsForecast),
    "mlforecast": ("preprocess", MLForecast),
    "neuralforecast": ("models_init", NeuralForecast),
    "chronos": ("predict_quantiles", Chronos),
    "prophet": ("predict", Prophet),
    "pmdarima": ("predict", pmdarima_adapter),
    "statsmodels": ("__class__", statsmodels_adapter),
}


def adapted(model: Any, **names: Any) -> Adapter:
    """The model's adapter, which takes its place in later calls. `names` are the fields of `Names`."""
    named = Names(**names)
    if library := _library_adapter(model, named):
        return library
    if _is_regressor(model, named):
        return Regressor(model, named)
    if not (callable(model) or hasattr(model, "metadata")):
        raise Unfit(
            f"A {type(model).__name__} cannot be backtested as it is. Pass a function model(history, horizon) that "
            f"calls it, an MLflow model or its URI, a regressor with lags, or a forecaster of {', '.join(_LIBRARIES)}."
        )
    return FromHistory(model, named)


def call(adapter: Adapter, *tables: Any, method: str, **arguments: Any) -> Any:
    """What one of an adapter's methods returns."""
    return getattr(adapter, method)(*tables, **arguments)


def training_data(model: Any) -> pd.DataFrame:
    return adapted(model).training_data()


def needs_horizon(model: Any) -> bool:
    library = _library_adapter(model, Names())
    return library is not None and not library.predicts_rows


class FromHistory(Adapter):
    takes, can_fit = "history", False

    def traits(self) -> dict[str, Any]:
        return super().traits() | {"told_horizon": callable(self.model) or _takes_horizon(self.model)}

    def forecast(self, table: pd.DataFrame | pd.Series, horizon: int) -> pd.DataFrame:
        output = self.model(table, horizon) if callable(self.model) else self._predict(pd.DataFrame(table), horizon)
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

    def _predict(self, table: pd.DataFrame, horizon: int) -> Any:
        inputs, schema = expected_inputs(self.model, table), input_schema(self.model)
        try:
            params = {"horizon": horizon} if _takes_horizon(self.model) else {}
            return predict(self.model, _without_zones(inputs) if schema else inputs, **params)
        except Unfit:
            whole = [spec.name for spec in schema.inputs if getattr(spec.type, "name", "") in ("integer", "long")]
            if self.names.known and (empty := [name for name in whole if name in inputs and inputs[name].hasnans]):
                raise Unfit(
                    f"The model's signature declares {empty} as integers, which cannot be missing, and with known the "
                    "rows of the horizon leave them empty. Log the model with a signature in which they are doubles."
                ) from None
            raise


def _library_adapter(model: Any, names: Names) -> Adapter | None:
    for found in wrapped_objects(model) if hasattr(model, "metadata") else [model]:
        libraries = libraries_of(found)
        for library, (mark, adapter) in _LIBRARIES.items():
            if library in libraries and hasattr(found, mark):
                return adapter(found, names)
    return None


def _is_regressor(model: Any, names: Names) -> bool:
    """Whether it maps a row of features to a value. A pyfunc that takes the actuals or a horizon does not."""
    if not hasattr(model, "metadata"):
        return estimator_of(model) is not None
    features = feature_names(model)
    if _takes_horizon(model) or names.actual in (features or ()):
        return False
    return bool(names.lags or (features and estimator_of(model) is not None))


def _takes_horizon(model: Any) -> bool:
    schema = model.metadata.get_params_schema()
    return bool(schema) and any(param.name == "horizon" for param in schema.params)


def _without_zones(inputs: pd.DataFrame) -> pd.DataFrame:
    """A signature's datetimes can have no zone, so they are given on the local clock."""
    zoned = {name: times for name, times in inputs.items() if isinstance(times.dtype, pd.DatetimeTZDtype)}
    return inputs.assign(**{name: times.dt.tz_localize(None) for name, times in zoned.items()})
