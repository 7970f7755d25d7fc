"""The fitted models of statsmodels, pmdarima and Prophet, whose pyfuncs cannot be given a history.

Each is handed a table with a row for every sample up to the end of the horizon: `actual`, then a column for each
regressor, then `time`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from .pyfunc import Unfit

_LEVEL = 80


class Fitted(ABC):
    rolls = True
    """Whether it can take a longer history than it was trained on."""
    predicts_rows = False
    """Whether its pyfunc gives a forecast for each row of features."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def counts_seasons(self) -> bool:
        """Whether it tells a row's place in the season by counting from the first row of its training."""
        return False

    @abstractmethod
    def regressors(self) -> list[str | None]:
        """The columns that it needs over the horizon. None stands for one with no name."""

    @abstractmethod
    def training_data(self) -> pd.DataFrame:
        """`actual`, the regressors and `time`, as far as the model has kept them."""

    @abstractmethod
    def forecast(self, table: pd.DataFrame, horizon: int) -> pd.DataFrame:
        """A row for each step."""


def fitted(model: Any) -> Fitted | None:
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if "prophet" in libraries:
        return Prophet(model)
    if "pmdarima" in libraries:
        model = getattr(model, "model_", model)  # what an AutoARIMA chose
        return PmdarimaPipeline(model) if hasattr(model, "steps") else Statsmodels(model.arima_res_)
    is_time_series = "statsmodels" in libraries and hasattr(model, "forecast")
    return Statsmodels(model) if is_time_series else None


class Statsmodels(Fitted):
    """The fitted parameters are applied to the longer history, and nothing is fitted again."""

    def counts_seasons(self) -> bool:
        return bool(getattr(self.model.model, "seasonal", None)) and not hasattr(self.model, "filter_results")

    def regressors(self) -> list[str | None]:
        specified = self.model.model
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
        actuals, regressors = (
            table["actual"].to_numpy(np.float64, na_value=np.nan)[:-horizon].copy(),
            _regressors(table),
        )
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
            return _with_interval(prediction.predicted_mean, prediction.conf_int(alpha=1 - _LEVEL / 100), _LEVEL)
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
        raise Unfit(
            f"A fitted {type(results.model).__name__} cannot be applied to a longer history. "
            "Wrap it in a function model(history, horizon) that fits it again."
        )


def _smoother(specified: Any, actuals: np.ndarray, **arguments: Any) -> Any:
    """An exponential smoothing model of the same form, on other actuals, that starts from the given states."""
    kind = next(kind for kind in type(specified).__mro__ if kind.__name__ in ("ETSModel", "ExponentialSmoothing"))
    unused = {"initial_trend": specified.trend, "initial_seasonal": specified.seasonal}
    return kind(
        pd.Series(actuals),
        trend=specified.trend,
        damped_trend=specified.damped_trend,
        seasonal=specified.seasonal,
        seasonal_periods=specified.seasonal_periods if specified.seasonal else None,
        initialization_method="known",
        **{name: value for name, value in arguments.items() if unused.get(name, True)},
    )


class PmdarimaPipeline(Fitted):
    """Its transformers count on from the end of training, and taking in new actuals would fit it again."""

    rolls = False

    def regressors(self) -> list[str | None]:
        return []

    def training_data(self) -> pd.DataFrame:
        last = self.model.steps_[-1][1]
        return Statsmodels(getattr(last, "model_", last).arima_res_).training_data().filter(["actual", "time"])

    def forecast(self, table: pd.DataFrame, horizon: int) -> pd.DataFrame:
        point, bounds = self.model.predict(horizon, return_conf_int=True, alpha=1 - _LEVEL / 100)
        return _with_interval(point, bounds, _LEVEL)


class Prophet(Fitted):
    rolls, predicts_rows = False, True

    def regressors(self) -> list[str | None]:
        model = self.model
        conditions = [season["condition_name"] for season in model.seasonalities.values() if season["condition_name"]]
        limits = ["cap"] * (model.growth == "logistic") + ["floor"] * bool(model.logistic_floor)
        return list(dict.fromkeys([*model.extra_regressors, *conditions, *limits]))

    def training_data(self) -> pd.DataFrame:
        """Only its end matters, since Prophet goes by times and not by rows."""
        return self.model.history[["y", "ds"]].tail(1).set_axis(["actual", "time"], axis=1)

    def forecast(self, table: pd.DataFrame, horizon: int) -> pd.DataFrame:
        future = table.tail(horizon).drop(columns="actual").set_axis([*self.regressors(), "ds"], axis=1)
        times = future["ds"].dt.to_timestamp() if hasattr(future["ds"].dt, "to_timestamp") else future["ds"]
        future = future.assign(ds=times.dt.tz_localize(None))
        state = np.random.get_state()  # its intervals are drawn at random, and a backtest should repeat
        np.random.seed(0)
        try:
            output = self.model.predict(future.drop_duplicates("ds")).set_index("ds").reindex(future["ds"])
        finally:
            np.random.set_state(state)
        if "yhat_lower" not in output:
            return pd.DataFrame({"forecast": output["yhat"].to_numpy()})
        return _with_interval(output["yhat"], output[["yhat_lower", "yhat_upper"]], 100 * self.model.interval_width)


def _regressors(table: pd.DataFrame) -> np.ndarray | None:
    regressors = table.drop(columns=["actual", "time"])
    return regressors.to_numpy(np.float64) if regressors.shape[1] else None


def _with_interval(point: Any, bounds: Any, level: float) -> pd.DataFrame:
    lower, upper = np.asarray(bounds).T
    columns = {"forecast": np.asarray(point), f"forecast-lo-{level:g}": lower, f"forecast-hi-{level:g}": upper}
    return pd.DataFrame(columns)
