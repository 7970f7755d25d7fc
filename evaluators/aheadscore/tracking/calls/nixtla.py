"""StatsForecast, MLForecast and NeuralForecast."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from .adapter import ACTUAL, ID, LEVEL, TIME, Adapter, Names, in_order, one_for_each, spans
from .pyfunc import Unfit, named


class StatsForecast(Adapter):
    """Its own `predict` takes no new history, so each series' fitted models are asked in turn."""

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(deepcopy(model), names)
        self.is_fitted = hasattr(model, "fitted_")
        self.rolls = all(hasattr(one, "forward") for one in model.models)
        self._regressors = list(model._exog if self.is_fitted else names.known)
        self._regressors = self._regressors if any(one.uses_exog for one in model.models) else []
        self._levels: dict[str, dict[str, Any]] = {}

    def _last_times(self) -> Iterable[Any]:
        return self.model.last_dates

    def fit(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int) -> None:
        self.model.fit(past[[ID, TIME, ACTUAL, *self._known(self._regressors)]])

    def forecast(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int, just_fitted: bool) -> pd.DataFrame:
        series, actuals, regressors = spans(past), past[ACTUAL].to_numpy(), self._known(self._regressors)
        self._check_spacing(past[TIME].iloc[-1], future[TIME].iloc[-horizon])
        before, after = (table[regressors].to_numpy(float) if regressors else None for table in (past, future))
        ids = self.model.uids if self.names.series or len(self.model.uids) > 1 else [None]
        fitted = one_for_each(dict(zip(ids, self.model.fitted_, strict=True)), series)
        output: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(future), np.nan))
        for number, (rows, models) in enumerate(zip(series.values(), fitted, strict=True)):
            steps = slice(number * horizon, (number + 1) * horizon)
            x, ahead = (None, None) if before is None or after is None else (before[rows], after[steps])
            for model in () if models is None else models:
                if just_fitted or not self.rolls:
                    found = self._with_interval(model, model.predict, h=horizon, X=ahead)
                else:
                    found = self._with_interval(model, model.forward, y=actuals[rows], h=horizon, X=x, X_future=ahead)
                for key, values in found.items():
                    output[f"{model!r}-{key}".removesuffix("-mean")][steps] = values
        return pd.DataFrame(output)

    def _with_interval(self, model: Any, call: Any, **arguments: Any) -> dict[str, Any]:
        """The forecast, with an interval if the model has one. One that has none raises a plain Exception."""
        if (name := repr(model)) not in self._levels:
            try:
                found, self._levels[name] = call(**arguments, level=[LEVEL]), {"level": [LEVEL]}
                return found
            except Exception:
                self._levels[name] = {}
        return call(**arguments, **self._levels[name])

    def _check_spacing(self, last: Any, following: Any) -> None:
        freq = self.model.freq
        if last + (freq if isinstance(freq, int) else pd.tseries.frequencies.to_offset(freq)) != following:
            raise Unfit(f"The model has freq={freq!r}, but in the history {following} follows {last}.")


class _Global(Adapter):
    """One model for all series, which keeps the names of the columns that it was fitted on."""

    def _renamed(self, table: pd.DataFrame, columns: Iterable[str], fitted: Any) -> pd.DataFrame:
        """The keys, the actual and the columns, under the fitted model's names."""
        own = {ID: fitted.id_col, TIME: fitted.time_col, ACTUAL: fitted.target_col}
        keys = [key for key in own if key in table]
        table = named(table, [*keys, *(name for name in columns if name not in own.values())])
        return table if all(old == new for old, new in own.items()) else table.rename(columns=own)

    def _in_order(self, output: pd.DataFrame, future: pd.DataFrame, fitted: Any) -> pd.DataFrame:
        return in_order(output.rename(columns={fitted.id_col: ID, fitted.time_col: TIME}), future)


class MLForecast(_Global):
    """A copy is fitted with the settings that the model was fitted with, if it was."""

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(deepcopy(model), names)
        self.is_fitted, series = hasattr(model, "models_"), self.model.ts
        self._settings: dict[str, Any] = {"static_features": []}
        self._columns = self._dynamic = list(names.known)
        if not self.is_fitted:
            series.id_col, series.time_col, series.target_col = ID, TIME, ACTUAL
            return
        kept = (
            "id_col",
            "time_col",
            "target_col",
            "static_features",
            "dropna",
            "max_horizon",
            "as_numpy",
            "weight_col",
        )
        self._settings = {name: getattr(series, name) for name in kept}
        self._settings["prediction_intervals"] = getattr(model, "prediction_intervals", None)
        features = [name for name in series.features_order_ if name not in series.features]
        self._dynamic = [name for name in features if name not in series.static_features_.columns]
        self._columns = [*features, *filter(None, [series.weight_col])]
        if series.static_features is None:  # which makes every column static
            self._dynamic = []

    def _last_times(self) -> Iterable[Any]:
        return self.model.ts.last_dates

    def fit(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int) -> None:
        self.model.fit(self._renamed(past, self._columns, self.model.ts), **self._settings)

    def forecast(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int, just_fitted: bool) -> pd.DataFrame:
        series = self.model.ts
        output = self.model.predict(
            horizon,
            new_df=None if just_fitted else self._renamed(past, self._columns, series),
            X_df=self._renamed(future, self._known(self._dynamic), series) if self._dynamic else None,
            level=[LEVEL] if self._settings.get("prediction_intervals") else None,
        )
        return self._in_order(output, future, series)


class NeuralForecast(_Global):
    """As in its own cross-validation, each fit goes on from the weights of the one before. The first has none."""

    def __init__(self, model: Any, names: Names) -> None:
        super().__init__(deepcopy(model), names)
        self.is_fitted = self._has_own_weights = model._fitted
        self._intervals = getattr(model, "prediction_intervals", None)
        self._static = sorted({name for one in model.models for name in getattr(one, "stat_exog_list", ())})

    def _last_times(self) -> Iterable[Any]:
        return getattr(self.model, "last_dates", ())

    def fit(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int) -> None:
        if self._has_own_weights:  # those that it calls its initial ones are trained too, once it has been saved
            self.model.models = [type(one)(**getattr(one, "model", one).hparams) for one in self.model.models]
            self._has_own_weights = False
        self.model.id_col, self.model.time_col, self.model.target_col = ID, TIME, ACTUAL
        stops_early = any(one.early_stop_patience_steps > 0 for one in self.model.models)
        self.model.fit(
            **self._tables(past), val_size=self.model.h if stops_early else 0, prediction_intervals=self._intervals
        )

    def forecast(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int, just_fitted: bool) -> pd.DataFrame:
        ahead = self._known(sorted(self.model._get_needed_futr_exog()))
        output = self.model.predict(
            **self._tables(past),
            futr_df=self._renamed(future, ahead, self.model) if ahead else None,
            level=[LEVEL] if self._intervals else None,
        )
        output = self._in_order(output, future, self.model)
        models = "|".join(re.escape(repr(one)) for one in self.model.models)
        return output.filter(regex=rf"^({models})\d*(-median|-(lo|hi)-.+|_ql.+)?$")  # not a distribution's parameters

    def _tables(self, past: pd.DataFrame) -> dict[str, Any]:
        static = None
        if self._static:
            static = named(past, [ID, *self._static]).drop_duplicates(ID, keep="last")
            static = static.rename(columns={ID: self.model.id_col})
        return {"df": self._renamed(past, sorted(self.model._get_needed_exog()), self.model), "static_df": static}
