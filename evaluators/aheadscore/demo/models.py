"""The demo's three models."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from mlflow.pyfunc.model import PythonModel
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

PERSISTENCE = ["now", "same_hour"]
DAILY_CYCLE = ["day_mean", "usual_cycle", "cycle_now", "warming", "hour_sin", "hour_cos"]
AIR = ["dryness", "moistening", "pressure", "pressure_3h", "pressure_12h", "wind_east", "wind_north"]
WHOLE_WEATHER = [*PERSISTENCE, *DAILY_CYCLE, *AIR]
SIGNS_OF_RAIN = [*AIR, "visibility", "wet_now", "wet_6h", "hours_ahead"]


class Temperature(PythonModel):
    """A direct forecaster: for each hour ahead, a ridge regression of the departure from the past week's mean.

    The 80% interval is the spread of that hour's errors in training.
    """

    def __init__(self, predictors: list[str], training: pd.DataFrame) -> None:
        self.predictors = predictors
        self.inputs = [*predictors, "week_mean", "hours_ahead"]
        self.steps = {}
        for step, rows in training.groupby("hours_ahead"):
            known, departure = rows[predictors].to_numpy(), rows.actual - rows.week_mean
            regression = Ridge(alpha=10).fit(known, departure)
            self.steps[step] = regression, np.quantile(departure - regression.predict(known), [0.1, 0.9])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        forecasts = []
        for step, rows in model_input.groupby("hours_ahead"):
            regression, (low, high) = self.steps[step]
            point = rows.week_mean + regression.predict(rows[self.predictors].to_numpy())
            forecasts.append(pd.DataFrame({"yhat": point, "yhat_lower": point + low, "yhat_upper": point + high}))
        return pd.concat(forecasts).reindex(model_input.index)


def rain(training: pd.DataFrame) -> Pipeline:
    """A logistic regression with interactions, which let each sign of rain fade with the hours ahead."""
    model = make_pipeline(StandardScaler(), PolynomialFeatures(2), LogisticRegression(max_iter=500))
    light = [0.002] * len(training)  # the same as a strong penalty, whose parameter scikit-learn has renamed
    return model.fit(training[SIGNS_OF_RAIN], training.actual, logisticregression__sample_weight=light)
