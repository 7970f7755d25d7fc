"""The models of statsmodels, pmdarima and Prophet, which are for one series.

Each is handed a table with a row for every sample up to the end of the horizon: `actual`, then a column for each
regressor, then `time`. To be fitted, it is handed the rows up to the origin.
"""

from __future__ import annotations

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from .adapter import LEVEL, Adapter, Names, with_interval
from .pyfunc import Unfit

_ALPHA = 1 - LEVEL / 100
_SMOOTHERS = ("ETSModel", "ExponentialSmoothing")


class OneSeries(Adapter):
    """Its `training_data` is `actual`, the regressors and `time`, as far as the model has kept them."""

    takes, remembers = "samples", True

    def traits(self) -> dict[str, Any]:
        return super().traits() | {"regressors": self.regressors(), "counts_seasons": self.counts_seasons()}

    def counts_seasons(self) -> bool:
        """Whether it tells a row's place in the season by counting from the first row of its training."""
        return False

    def regressors(self) -> list[str | None]:
        """The columns that it needs over the horizon. None stands for one with no name."""
        return []


def statsmodels_adapter(model: Any, names: Names) -> OneSeries | None:
    """The adapter of a time-series model or of its results. A regression has none."""
    specified = model if hasattr(model, "fit") else getattr(model, "model", None)
    if type(specified).__name__ == "ThetaModel":
        return Theta(model, names)
    if not (hasattr(model, "forecast") or type(model).__module__.startswith("statsmodels.tsa")):
        return None
    if not hasattr(specified, "data") or hasattr(model, "stl"):
        raise _cannot_roll(model)
    return Statsmodels(model, names)


def pmdarima_adapter(model: Any, names: Names) -> OneSeries:
    return (PmdarimaPipeline if hasattr(model, "steps") else Pmdarima)(model, names)


def _cannot_roll(model: Any) -> Unfit:
    return Unfit(
        f"A {type(model).__name__} cannot be applied to a longer history. "
        "Wrap it in a function model(history, horizon) that fits it again."
    )


class Statsmodels(OneSeries):
    """The fitted parameters are applied to the longer history."""

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(model, names)
        self.is_fitted = not hasattr(model, "fit")
        self._specified = model.model if self.is_fitted else model

    def counts_seasons(self) -> bool:
        return bool(getattr(self._specified, "seasonal", None)) and not hasattr(self._specified, "ssm")

    def fit(self, table: pd.DataFrame) -> None:
        """A model of the same form is fitted, and starts from none of the earlier parameters."""
        specified, actuals, regressors = self._specified, _actuals(table), _regressors(table)
        kind = type(specified).__name__
        if hasattr(specified, "ssm"):
            quiet = {} if kind == "ARIMA" else {"disp": False}
            self.model = specified.clone(actuals, exog=regressors).fit(**quiet)
        elif np.isnan(actuals).any():
            raise Unfit(f"A {kind} cannot be fitted to a history with gaps. Fill them, or use a state-space model.")
        elif kind == "AutoReg":
            form = {name: getattr(specified, name) for name in ("trend", "seasonal", "period")}
            self.model = type(specified)(actuals, specified.ar_lags, exog=regressors, **form).fit()
        elif kind == "ETSModel":
            how = specified.initialization_method
            self.model = _smoother(specified, actuals, how, error=specified.error).fit(disp=False)
        elif kind == "ExponentialSmoothing":
            how, boxcox = specified._initialization_method or "estimated", specified._use_boxcox
            self.model = _smoother(specified, actuals, how, use_boxcox=boxcox).fit(**self._fixed_parameters())
        else:
            raise _cannot_roll(specified)

    def _fixed_parameters(self) -> dict[str, float]:
        """The smoothing parameters that the user chose, and did not leave to Holt-Winters' fit."""
        if not hasattr(self.model, "params_formatted"):
            return {}
        listed = self.model.params_formatted.filter(regex="^(smoothing|damping)_", axis=0)
        return dict(listed["param"][~listed["optimized"].astype(bool)])

    def regressors(self) -> list[str | None]:
        specified = self._specified
        given = specified.data.orig_exog
        count = getattr(specified, "k_exog", 0 if specified.exog is None else np.size(specified.exog[0]))
        if not count:
            return []
        # ARIMA puts its trend before the user's regressors.
        names = list(pd.DataFrame(given).columns[-count:]) if given is not None else specified.exog_names[-count:]
        return [name if isinstance(name, str) else None for name in names]

    def training_data(self) -> pd.DataFrame:
        data = self.model.model.data
        actuals = np.empty(0) if data.orig_endog is None else np.asarray(data.orig_endog, np.float64)
        if actuals.size != len(actuals):
            raise Unfit("This model forecasts several series at once. Wrap it in a function model(history, horizon).")
        if getattr(self.model.model, "simple_differencing", False):
            raise Unfit("With simple_differencing=True this model forecasts changes, not actuals. Fit it without that.")
        table = pd.DataFrame({"actual": actuals.ravel()})
        if len(table) and (count := len(self.regressors())):
            regressors = np.asarray(data.orig_exog, np.float64).reshape(len(table), -1)[:, -count:]
            table = table.join(pd.DataFrame(regressors).add_prefix("x"))
        labels = data.row_labels if data.dates is None else data.dates
        if isinstance(labels, (pd.DatetimeIndex, pd.PeriodIndex)):
            table = table.reindex(range(len(labels))).assign(time=labels.array)
        return table

    def forecast(self, table: pd.DataFrame, horizon: int) -> pd.DataFrame:
        actuals, regressors = _actuals(table)[:-horizon], _regressors(table)
        if not hasattr(self.model, "filter_results"):
            self._fill_gaps(actuals, regressors)
        return self._from(actuals, regressors, horizon)

    def _fill_gaps(self, actuals: np.ndarray, regressors: np.ndarray | None) -> None:
        """A state-space model bridges a gap with its own forecasts. The others are made to do the same."""
        edges = np.flatnonzero(np.diff(np.isnan(actuals), prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            bridge = self._from(actuals[:start], regressors, stop - start)["forecast"] if start else actuals[stop]
            actuals[start:stop] = bridge

    def _from(self, actuals: np.ndarray, regressors: np.ndarray | None, horizon: int) -> pd.DataFrame:
        results, count = self.model, len(actuals)
        steps = {"start": count, "end": count + horizon - 1}
        kinds = {kind.__name__ for kind in type(results.model).__mro__}
        if hasattr(results, "apply"):
            past, future = (None, None) if regressors is None else (regressors[:count], regressors[count:][:horizon])
            applied = results.apply(actuals, exog=past)
            prediction = applied.get_prediction(**steps, **{"exog_oos" if "AutoReg" in kinds else "exog": future})
            return with_interval(prediction.predicted_mean, prediction.conf_int(alpha=_ALPHA))
        if "ETSModel" in kinds:
            states = {
                name: getattr(results, name, None) for name in ("initial_level", "initial_trend", "initial_seasonal")
            }
            longer = _smoother(results.model, actuals, error=results.model.error, **states)
            parameters = dict(zip(results.model.param_names, results.params, strict=True))
            smoothed = longer.smooth([parameters[name] for name in longer.param_names])
            return pd.DataFrame({"forecast": np.asarray(smoothed.forecast(horizon))})
        if "ExponentialSmoothing" in kinds:
            parameters = dict(results.params)
            if parameters["use_boxcox"]:
                parameters["use_boxcox"] = float(parameters["lamda"])
            states = {name: parameters[name] for name in ("initial_level", "initial_trend")}
            longer = _smoother(results.model, actuals, initial_seasonal=parameters["initial_seasons"], **states)
            return pd.DataFrame({"forecast": longer.predict(parameters, **steps)})
        raise _cannot_roll(results.model)


def _smoother(specified: Any, actuals: np.ndarray, initialization: Any = "known", **arguments: Any) -> Any:
    """An exponential smoothing model of the same form, on other actuals. By default it starts from the given states."""
    kind = next(kind for kind in type(specified).__mro__ if kind.__name__ in _SMOOTHERS)
    unused = {"initial_trend": specified.trend, "initial_seasonal": specified.seasonal}
    return kind(
        pd.Series(actuals),
        trend=specified.trend,
        damped_trend=specified.damped_trend,
        seasonal=specified.seasonal,
        seasonal_periods=specified.seasonal_periods if specified.seasonal else None,
        initialization_method=initialization,
        **{name: value for name, value in arguments.items() if unused.get(name, True)},
    )


class Theta(OneSeries):
    rolls = False

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(model, names)
        self.is_fitted = not hasattr(model, "fit")
        self._specified = model.model if self.is_fitted else model

    def training_data(self) -> pd.DataFrame:
        actuals = self._specified.endog_orig
        table, times = pd.DataFrame({"actual": np.ravel(actuals)}), getattr(actuals, "index", None)
        return table.assign(time=times.array) if isinstance(times, (pd.DatetimeIndex, pd.PeriodIndex)) else table

    def fit(self, table: pd.DataFrame) -> None:
        form = {name: getattr(self._specified, name) for name in ("period", "deseasonalize", "use_test", "difference")}
        self.model = type(self._specified)(_actuals(table), method=self._specified.method, **form).fit()

    def forecast(self, table: pd.DataFrame, horizon: int) -> pd.DataFrame:
        return with_interval(self.model.forecast(horizon), self.model.prediction_intervals(horizon, alpha=_ALPHA))


class Pmdarima(Statsmodels):
    """It forecasts as the statsmodels results within it do. An AutoARIMA searches again when it is fitted."""

    def __init__(self, model: Any, names: Names) -> None:
        self._estimator, self.names, self.model = model, names, _results_of(model)
        self.is_fitted = self.model is not None
        self._specified = self.model.model if self.is_fitted else None

    def regressors(self) -> list[str | None]:
        return super().regressors() if self.is_fitted else list(self.names.known)

    def fit(self, table: pd.DataFrame) -> None:
        self.model = _results_of(_refitted(self._estimator, table))


class PmdarimaPipeline(OneSeries):
    """Its transformers count on from the end of training, and taking in new actuals would fit it again."""

    rolls = False

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(model, names)
        self.is_fitted = hasattr(model, "steps_")

    def training_data(self) -> pd.DataFrame:
        return Pmdarima(self.model.steps_[-1][1], self.names).training_data().filter(["actual", "time"])

    def fit(self, table: pd.DataFrame) -> None:
        self.model = _refitted(self.model, table)

    def forecast(self, table: pd.DataFrame, horizon: int) -> pd.DataFrame:
        point, bounds = self.model.predict(horizon, return_conf_int=True, alpha=_ALPHA)
        return with_interval(point, bounds)


def _results_of(estimator: Any) -> Any:
    """The statsmodels results within an ARIMA of pmdarima, or within the one that an AutoARIMA chose."""
    return getattr(getattr(estimator, "model_", estimator), "arima_res_", None)


def _refitted(estimator: Any, table: pd.DataFrame) -> Any:
    from sklearn.base import clone

    return clone(estimator).fit(_actuals(table), _regressors(table))


class Prophet(OneSeries):
    rolls, predicts_rows = False, True

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(model, names)
        self.is_fitted, self._given = model.history is not None, model

    def fit(self, table: pd.DataFrame) -> None:
        from prophet.diagnostics import prophet_copy

        rows = self._rows(table).assign(y=_actuals(table))
        self.model = prophet_copy(self._given, rows["ds"].max()) if self.is_fitted else deepcopy(self._given)
        self.model.fit(rows)

    def _rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """The regressors and the times under Prophet's names, and with no zone."""
        rows = table.drop(columns="actual").set_axis([*self.regressors(), "ds"], axis=1)
        times = rows["ds"].dt.to_timestamp() if hasattr(rows["ds"].dt, "to_timestamp") else rows["ds"]
        return rows.assign(ds=times.dt.tz_localize(None))

    def regressors(self) -> list[str | None]:
        model = self.model
        conditions = [season["condition_name"] for season in model.seasonalities.values() if season["condition_name"]]
        limits = ["cap"] * (model.growth == "logistic") + ["floor"] * bool(model.logistic_floor)
        return list(dict.fromkeys([*model.extra_regressors, *conditions, *limits]))

    def training_data(self) -> pd.DataFrame:
        """Only its end matters, since Prophet goes by times and not by rows."""
        return self.model.history[["y", "ds"]].tail(1).set_axis(["actual", "time"], axis=1)

    def forecast(self, table: pd.DataFrame, horizon: int) -> pd.DataFrame:
        future = self._rows(table.tail(horizon))
        state = np.random.get_state()  # its intervals are drawn at random, and a backtest should repeat
        np.random.seed(0)
        try:
            output = self.model.predict(future.drop_duplicates("ds")).set_index("ds").reindex(future["ds"])
        finally:
            np.random.set_state(state)
        if "yhat_lower" not in output:
            return pd.DataFrame({"forecast": output["yhat"].to_numpy()})
        return with_interval(output["yhat"], output[["yhat_lower", "yhat_upper"]], 100 * self.model.interval_width)


def _regressors(table: pd.DataFrame) -> np.ndarray | None:
    regressors = table.drop(columns=["actual", "time"])
    return regressors.to_numpy(np.float64) if regressors.shape[1] else None


def _actuals(table: pd.DataFrame) -> np.ndarray:
    return table["actual"].to_numpy(np.float64, na_value=np.nan, copy=True)
