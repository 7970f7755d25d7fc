from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import aheadscore
from aheadscore.daily.alerts import Day, DaySummary, find_alerts

START = date(2024, 3, 1)
SERIES = np.array(["east", "north", "south", "west"])


class Model:
    """A forecaster of four hourly series, 48 hours ahead, with errors of spread 1 against a seasonal naive's 4."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        series, hour = np.indices((len(SERIES), 24 * 100)).reshape(2, -1)
        time = pd.Timestamp(START) + pd.to_timedelta(hour - 24 * 40, "h")
        self.actuals = pd.DataFrame({"series": SERIES[series], "time": time, "y": self.rng.normal(50, 3, len(hour))})

    @staticmethod
    def date(number):
        return START + timedelta(number)

    def rows(self, number, days=1):
        first = pd.Timestamp(self.date(number))
        rows = self.actuals[self.actuals.time.between(first, first + pd.Timedelta(days=days), "left")]
        rows = pd.concat([rows.assign(step=rows.time.dt.hour + ahead) for ahead in (1, 25)], ignore_index=True)
        return rows.assign(error=self.rng.normal(size=len(rows)), half=1.2816)

    def digest(self, rows, **options):
        forecast = rows.y + rows.error
        table = rows[["series", "time", "step", "y"]].assign(
            yhat=forecast.fillna(50).mask(rows.error.isna()),
            yhat_lower=forecast.fillna(50) - rows.half,
            yhat_upper=forecast.fillna(50) + rows.half,
        )
        history = self.actuals[self.actuals.time < rows.time.min()]
        return DaySummary.of(aheadscore.score(table, history, **options))

    def day(self, number, change=lambda rows: rows, final=True, delay=0, **options):
        digest = self.digest(change(self.rows(number)), **options)
        return Day(day=self.date(number), final=final, scored_on=self.date(number + delay), digest=digest)

    @staticmethod
    def findings(days, **given):
        today = max(day.day for day in days)
        return find_alerts(days, **{"model": "load", "version": "3", "today": today, "lookback": 7} | given)

    def alerts(self, days, **given):
        return {alert.rule: alert for alert in self.findings(days, **given).alerts}


@pytest.fixture(scope="package")
def shared_model():
    return Model()


@pytest.fixture
def model(shared_model):
    shared_model.rng = np.random.default_rng(1)
    return shared_model


@pytest.fixture(scope="package")
def healthy(shared_model):
    """Days 0 to 13."""
    shared_model.rng = np.random.default_rng(2)
    return [shared_model.day(number) for number in range(14)]
