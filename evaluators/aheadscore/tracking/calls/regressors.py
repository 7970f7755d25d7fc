"""A regressor on lags of the actual, which forecasts a step at a time and takes each forecast as its newest lag."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .adapter import ACTUAL, Adapter, Names, libraries_of, spans
from .pyfunc import Unfit, as_table, expected_inputs, input_schema, predict, raw_model


def estimator_of(model: Any) -> Any:
    """The scikit-learn or LightGBM object that a model is or holds, or None."""
    found = raw_model(model) if hasattr(model, "metadata") else model
    return found if libraries_of(found) & {"sklearn", "lightgbm"} and hasattr(found, "predict") else None


def feature_names(model: Any) -> list[str] | None:
    """The columns that a model takes, in the order in which it was fitted on them, if it says."""
    estimator, schema = estimator_of(model), input_schema(model)
    names = estimator.feature_name() if hasattr(estimator, "feature_name") else None
    names = getattr(estimator, "feature_names_in_", names)
    if names is not None and names[0] != "Column_0":  # as LightGBM calls one that has no name
        return list(names)
    return schema.input_names() if schema and schema.has_input_names() else None


class Regressor(Adapter):
    """Features with no names are the lags and then the known columns, each in the order given."""

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(model, names)
        self._estimator = estimator_of(model)
        self.can_fit = hasattr(self._estimator, "get_params")
        self.is_fitted = not self.can_fit or _is_fitted(self._estimator)
        self._features = feature_names(model) or list(dict.fromkeys([*names.lags, *names.known]))
        self._is_named = hasattr(self._estimator, "feature_names_in_") or "lightgbm" in libraries_of(self._estimator)
        lacking = [
            name for name in self._features if name not in {*names.lags, *names.known, *names.series, names.time}
        ]
        if lacking or not self._features:
            raise Unfit(
                f"The model needs {lacking or 'its features'} over the horizon. Name those that are lags of the actual "
                "in lags, each with how many samples back it lies, and those that are known in advance in known."
            )
        if unused := [name for name in names.lags if name not in self._features]:
            raise Unfit(f"lags names {unused}, but the model's features are {self._features}.")

    def traits(self) -> dict[str, Any]:
        return super().traits() | {"takes_lags": True}

    def fit(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int) -> None:
        from sklearn.base import clone

        actuals, series = past[ACTUAL].to_numpy(), spans(past).values()
        firsts = np.repeat([rows.start for rows in series], [rows.stop - rows.start for rows in series])
        lags = np.array(list(self.names.lags.values()), np.int64)
        rows = np.flatnonzero(np.arange(len(past)) - firsts >= lags.max(initial=0))
        lagged = actuals[rows[:, None] - lags]
        whole = ~np.isnan(lagged).any(axis=1) & ~np.isnan(actuals[rows])
        self._estimator, self._is_named = clone(self._estimator), True
        self._estimator.fit(self._inputs(past, rows[whole], lagged[whole]), actuals[rows[whole]])

    def forecast(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int, just_fitted: bool) -> pd.DataFrame:
        """A series gets no forecast for a step at which one of its lags is missing."""
        lags = np.array(list(self.names.lags.values()), np.int64)
        depth = int(lags.max(initial=0))
        starts, stops = np.array([(rows.start, rows.stop) for rows in spans(past).values()]).T
        last = stops[:, None] + np.arange(-depth, 0)
        values = np.full((len(stops), depth + horizon), np.nan)
        values[:, :depth] = np.where(last >= starts[:, None], past[ACTUAL].to_numpy()[np.maximum(last, 0)], np.nan)
        for step in range(horizon):
            lagged = values[:, depth + step - lags]
            if len(whole := np.flatnonzero(~np.isnan(lagged).any(axis=1))):
                values[whole, depth + step] = self._predict(self._inputs(future, whole * horizon + step, lagged[whole]))
        return pd.DataFrame({"forecast": values[:, depth:].ravel()})

    def _inputs(self, table: pd.DataFrame, rows: np.ndarray, lagged: np.ndarray) -> pd.DataFrame:
        lags = dict(zip(self.names.lags, lagged.T, strict=True))
        inputs = pd.DataFrame(
            {name: lags[name] if name in lags else table[name].array[rows] for name in self._features}
        )
        if "lightgbm" in libraries_of(self._estimator):  # which takes text only as categories, and a file has none
            texts = [name for name, kind in inputs.dtypes.items() if pd.api.types.is_string_dtype(kind)]
            inputs = inputs.astype(dict.fromkeys(texts, "category")) if texts else inputs
        return inputs

    def _predict(self, inputs: pd.DataFrame) -> np.ndarray:
        if self._estimator is None:
            output = as_table(predict(self.model, expected_inputs(self.model, inputs))).to_numpy()
        else:
            output = np.asarray(self._estimator.predict(inputs if self._is_named else inputs.to_numpy()))
        if output.size != len(inputs):
            raise Unfit(f"Expected one value for each of {len(inputs):,} rows, but the model returned {output.shape}.")
        return output.ravel()


def _is_fitted(estimator: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True
