"""sktime, Darts and skforecast, which take each series under an index of its times."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from .adapter import (
    ACTUAL,
    ID,
    LEVEL,
    TIME,
    Adapter,
    Names,
    by_time,
    in_order,
    one_for_each,
    spacing_of,
    spans,
    stacked,
    time_index,
    with_interval,
)
from .pyfunc import Unfit

_BOUNDS = [(100 - LEVEL) / 200, (100 + LEVEL) / 200]
_DRAWS = 200


def _each(table: pd.DataFrame, columns: Sequence[str], spacing: Any) -> dict[Any, pd.DataFrame]:
    """The columns of each series, by its id."""
    return {key: by_time(table, columns, spacing, rows) for key, rows in spans(table).items()}


class _Indexed(Adapter):
    _found_spacing: Any = None

    def _spacing(self, past: pd.DataFrame, future: pd.DataFrame) -> Any:
        """The frequency, which is the same at every origin."""
        self._found_spacing = self._found_spacing or spacing_of(past, future)
        return self._found_spacing


class Sktime(_Indexed):
    """A fitted forecaster takes in new actuals by `update`, which keeps its parameters and cannot be undone."""

    rewinds, remembers = False, True

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(deepcopy(model), names)
        self.is_fitted = model.is_fitted
        self._regressors = list(names.known)
        if self.is_fitted:
            self._regressors = list(getattr(model, "_X_metadata", {}).get("feature_names", ()))

    def _last_times(self) -> Iterable[Any]:
        return self.model.cutoff

    def fit(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int) -> None:
        self.model = self.model.clone()
        self.model.fit(**self._history(past, self._spacing(past, future)), fh=np.arange(1, horizon + 1))

    def forecast(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int, just_fitted: bool) -> pd.DataFrame:
        spacing = self._spacing(past, future)
        if not just_fitted:
            with warnings.catch_warnings(record=True) as said:
                warnings.simplefilter("always")
                self.model.update(**self._history(past, spacing), update_params=False)
            self.ignored_history |= any("can not accept new data" in str(warning.message) for warning in said)
        ahead = self._indexed(future, self._regressors, spacing)
        arguments = {"fh": np.arange(1, horizon + 1), "X": ahead if self._regressors else None}
        output = pd.DataFrame(self.model.predict(**arguments)).set_axis(["forecast"], axis=1)
        if self.model.get_tag("capability:pred_int"):
            bounds = self.model.predict_interval(**arguments, coverage=LEVEL / 100).reindex(output.index)
            output = with_interval(output["forecast"], bounds).set_axis(output.index)
        if not ahead.index.isin(output.index).all():
            raise Unfit(f"Expected forecasts from {ahead.index[0]}, but the model's start at {output.index[0]}.")
        return output.reindex(ahead.index)

    def _history(self, past: pd.DataFrame, spacing: Any) -> dict[str, Any]:
        table = self._indexed(past, [ACTUAL, *self._known(self._regressors)], spacing)
        about = getattr(self.model, "_y_metadata", {}) if self.model.is_fitted else {}
        actuals = table[[ACTUAL]].set_axis(about.get("feature_names", [ACTUAL]), axis=1)
        is_plain = about.get("mtype", "pd.Series") == "pd.Series" and table.index.nlevels == 1
        return {
            "y": actuals.iloc[:, 0] if is_plain else actuals,
            "X": table[self._regressors] if self._regressors else None,
        }

    def _indexed(self, table: pd.DataFrame, columns: Sequence[str], spacing: Any) -> pd.DataFrame:
        """The columns under an index like that of the model's training: periods or not, with or without ids."""
        is_fitted, cutoff = self.model.is_fitted, self.model.cutoff
        is_one = self.model._y_metadata["scitype"] == "Series" if is_fitted else len(spans(table)) == 1
        if is_one:
            one_for_each({None: self.model}, spans(table))
            table = by_time(table, columns, spacing)
            return table.to_period(cutoff.freq) if isinstance(cutoff, pd.PeriodIndex) else table
        times = table[TIME].dt.to_period(cutoff.freq) if isinstance(cutoff, pd.PeriodIndex) else table[TIME]
        return table[list(columns)].set_axis(
            pd.MultiIndex.from_arrays([*(table[name] for name in self.names.series), times])
        )


class Darts(_Indexed):
    """A global model is fitted to all series at once, and a local one to each. Known columns are future covariates."""

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(deepcopy(model), names)
        self.is_fitted, self.rolls = model._fit_called, model.supports_transferable_series_prediction
        self._is_global = any(kind.__name__ == "GlobalForecastingModel" for kind in type(model).__mro__)
        self._fitted = {None: self.model}
        takes_known = model.uses_future_covariates if self.is_fitted else model.supports_future_covariates
        self._regressors = list(names.known) if takes_known else []
        if model.future_covariate_series is not None:
            order = list(model.future_covariate_series.components)
            self._regressors = [name for name in order if name in names.known] or self._regressors

    def _last_times(self) -> Iterable[Any]:
        return () if self.model.training_series is None else [self.model.training_series.end_time()]

    def fit(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int) -> None:
        inputs = self._fitted_on = self._inputs(past, future)
        if self._is_global:
            self._fitted = {None: self.model.untrained_model().fit(**_as_lists(inputs.values()))}
        else:
            self._fitted = {key: self.model.untrained_model().fit(**own) for key, own in inputs.items()}

    def forecast(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int, just_fitted: bool) -> pd.DataFrame:
        inputs = self._fitted_on if just_fitted else self._inputs(past, future)
        if self._is_global:
            return stacked(self._predict(self._fitted[None], horizon, _as_lists(inputs.values())), horizon)
        outputs = []
        for model, own in zip(one_for_each(self._fitted, inputs), inputs.values(), strict=True):
            if just_fitted or not self.rolls:
                del own["series"]
            outputs.append(None if model is None else self._predict(model, horizon, own)[0])
        return stacked(outputs, horizon)

    def _predict(self, model: Any, horizon: int, inputs: dict[str, Any]) -> list[pd.DataFrame]:
        """A frame for each series. With a likelihood, a single forecast would be a random draw, so it is the median."""

        def values(**arguments: Any) -> list[np.ndarray]:
            found = model.predict(horizon, **inputs, **arguments)
            return [one.all_values(copy=False)[:, 0] for one in (found if isinstance(found, list) else [found])]

        if model.output_chunk_shift:
            raise Unfit(
                "A model with output_chunk_shift skips the first steps. Wrap it in a function that gives times."
            )
        if not model.supports_probabilistic_prediction:
            return [pd.DataFrame({"forecast": one[:, 0]}) for one in values()]
        draws = values(num_samples=_DRAWS, random_state=0)
        is_drawn = self._is_global or model.likelihood is not None
        points = [np.median(one, axis=1) for one in draws] if is_drawn else [one[:, 0] for one in values()]
        return [
            with_interval(point, np.quantile(one, _BOUNDS, axis=1).T) for point, one in zip(points, draws, strict=True)
        ]

    def _inputs(self, past: pd.DataFrame, future: pd.DataFrame) -> dict[Any, dict[str, Any]]:
        from darts import TimeSeries

        spacing, trained = self._spacing(past, future), self.model.training_series
        dtype = np.float64 if trained is None else trained.dtype

        def as_series(table: pd.DataFrame) -> Any:
            return TimeSeries(table.index, table.to_numpy(dtype), components=table.columns)

        inputs = {key: {"series": as_series(own)} for key, own in _each(past, [ACTUAL], spacing).items()}
        if trained is not None and any(own["series"].freq != trained.freq for own in inputs.values()):
            raise Unfit(f"The model was fitted to times spaced by {trained.freq_str}, and the history's by {spacing}.")
        if self._regressors:
            ahead = _each(future, self._regressors, spacing)
            for key, own in _each(past, self._regressors, spacing).items():
                inputs[key]["future_covariates"] = as_series(pd.concat([own, ahead.get(key)]))
        return inputs


def _as_lists(inputs: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    inputs = list(inputs)
    return {name: [own[name] for own in inputs] for name in inputs[0]}


class Skforecast(_Indexed):
    """A forecaster of many series is fitted to all at once, and any other to each."""

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(model, names)
        self.is_fitted, self._kind = model.is_fitted, type(model).__name__
        self._is_global = self._kind == "ForecasterRecursiveMultiSeries"
        self.rolls = self._kind != "ForecasterStats"  # whose new actuals must start where its training ended
        self._fitted = {None: model}
        self._regressors = list((getattr(model, "exog_names_in_", None) or ()) if self.is_fitted else names.known)
        if self._kind in ("ForecasterDirectMultiVariate", "ForecasterRnn"):
            raise Unfit(
                f"A {self._kind} forecasts a series from others. Wrap it in a function model(history, horizon)."
            )

    def _last_times(self) -> Iterable[Any]:
        trained = self.model.training_range_
        return [times[-1] for times in (trained.values() if self._is_global else [trained])]

    def fit(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int) -> None:
        spacing = self._spacing(past, future)
        actuals = self._fitted_on = self._actuals(past, spacing)
        known = self._exog(past, spacing)

        def copy_on(series: Any, exog: Any) -> Any:
            model = deepcopy(self.model)
            model.fit(series, exog=exog, **({"store_in_sample_residuals": True} if self.rolls else {}))
            return model

        if self._is_global:
            self._fitted = {None: copy_on(actuals, known or None)}
        else:
            self._fitted = {key: copy_on(own, known.get(key)) for key, own in actuals.items()}

    def forecast(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int, just_fitted: bool) -> pd.DataFrame:
        spacing = self._spacing(past, future)
        actuals = self._fitted_on if just_fitted else self._actuals(past, spacing)
        known = self._exog(future, spacing)
        if self._is_global:
            output = self._predict(self._fitted[None], horizon, pd.DataFrame(actuals), known or None)
            return in_order(output.rename(columns={"level": ID}).rename_axis(TIME).reset_index(), future)
        models = zip(one_for_each(self._fitted, actuals), actuals.items(), strict=True)
        outputs = [model and self._predict(model, horizon, own, known.get(key)) for model, (key, own) in models]
        return stacked(outputs, horizon)

    def _predict(self, model: Any, horizon: int, actuals: Any, exog: Any) -> pd.DataFrame:
        """With an interval, if the model has kept the residuals that this takes."""
        arguments = {"steps": horizon, "exog": exog} | ({"last_window": actuals} if self.rolls else {})
        residuals = getattr(model, "in_sample_residuals_", None)
        if residuals is None or (isinstance(residuals, dict) and any(one is None for one in residuals.values())):
            output = pd.DataFrame(model.predict(**arguments))
        else:
            output = model.predict_interval(**arguments, interval=LEVEL / 100)
        names = {"pred": "forecast", "lower_bound": f"forecast-lo-{LEVEL}", "upper_bound": f"forecast-hi-{LEVEL}"}
        output.columns = [names.get(name, name) for name in output.columns]
        return output

    def _actuals(self, past: pd.DataFrame, spacing: Any) -> dict[Any, pd.Series]:
        times, actuals = past[TIME].array, past[ACTUAL].to_numpy()
        return {
            str(key): pd.Series(actuals[rows], time_index(times[rows], spacing), name=str(key))
            for key, rows in spans(past).items()
        }

    def _exog(self, table: pd.DataFrame, spacing: Any) -> dict[Any, pd.DataFrame]:
        known = self._known(self._regressors)
        return {str(key): own for key, own in _each(table, known, spacing).items()} if known else {}
