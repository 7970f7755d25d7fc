"""The demo's three models."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from mlflow.pyfunc.model import PythonModel
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from aheadscore.demo import weather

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
        weights, offsets = [], []
        for _, rows in training.groupby("hours_ahead"):
            known, departure = rows[predictors].to_numpy(), rows.actual - rows.week_mean
            regression = Ridge(alpha=10).fit(known, departure)
            low, high = np.quantile(departure - regression.predict(known), [0.1, 0.9])
            weights.append(regression.coef_)
            offsets.append(regression.intercept_ + np.array([0, low, high]))
        self.weights, self.offsets = np.array(weights), np.array(offsets)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """From the observations so far, every airport's next `horizon` hours."""
        rows = weather.features(model_input, pd.DatetimeIndex([model_input.time.max()]), params["horizon"])
        return self.forecast(rows).drop(columns="origin").rename(columns={"series": "airport"})

    def forecast(self, rows: pd.DataFrame) -> pd.DataFrame:
        """For rows of features, which may be of many origins."""
        step = rows.hours_ahead.to_numpy(int) - 1
        centre = rows.week_mean.to_numpy() + (rows[self.predictors].to_numpy() * self.weights[step]).sum(axis=1)
        values = pd.DataFrame(centre[:, None] + self.offsets[step], rows.index, ["yhat", "yhat_lower", "yhat_upper"])
        return rows[weather.KEYS].join(values)


def rain(training: pd.DataFrame) -> Pipeline:
    """A logistic regression with interactions, which let each sign of rain fade with the hours ahead."""
    model = make_pipeline(StandardScaler(), PolynomialFeatures(2), LogisticRegression(max_iter=500))
    light = [0.002] * len(training)  # the same as a strong penalty, whose parameter scikit-learn has renamed
    return model.fit(training[SIGNS_OF_RAIN], training.actual, logisticregression__sample_weight=light)
