"""Forecasters that store nothing, and are scored from their actuals alone."""

from datetime import date

import mlflow
import numpy as np
import pandas as pd
import pytest

from aheadscore import InputError
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from tests.support.fleet import current_runs, register, write_config

TIMES = pd.date_range("2024-02-01", "2024-03-10 23:00", freq="h")
ACTUALS = pd.concat(
    pd.DataFrame({"site": site, "time": TIMES, "actual": slope * np.arange(len(TIMES), dtype=float)})
    for site, slope in [("north", 1), ("south", 3)]
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    class LastValue(mlflow.pyfunc.PythonModel):
        """Its error is the step times the slope, give or take a little that differs from call to call."""

        def predict(self, context, model_input, params=None):
            last = model_input.dropna(subset="actual").groupby("site").tail(1)
            ahead = pd.DataFrame({"hours": pd.to_timedelta(range(1, 49), "h")})
            rows = last.merge(ahead, how="cross")
            noise = np.random.default_rng().normal(0, 1e-9, len(rows))
            return rows[["site"]].assign(time=rows["time"] + rows["hours"], forecast=rows["actual"] + noise)

    path = tmp_path_factory.mktemp("saved") / "model"
    mlflow.pyfunc.save_model(path, python_model=LastValue(), pip_requirements=[])
    return str(path)


def run(folder, day, actuals=ACTUALS, **backtest):
    model = {"backtest": {"horizon": 48, **backtest}, "options": {"series_col": "site"}, "history": 200}
    summary = job.run(load_config(write_config(folder, None, actuals, model, lookback=1)), date(2024, 3, day))
    assert summary["failures"] == {}
    return summary["models"][0]["runs"]


def test_each_day_gets_every_step_once_and_is_written_once(client, tmp_path, saved):
    register(client, "load", "champion", source=saved, created="2024-03-01")
    known_so_far = ACTUALS[ACTUALS["time"] < "2024-03-06"]
    assert [(one["scored"], one["status"]) for one in run(tmp_path, 5, known_so_far)] == [(2 * 48, "final")] * 2
    run_id = current_runs(client, "load")["1", "2024-03-05"].info.run_id
    curve = {point.step: point.value for point in client.get_metric_history(run_id, "outOfSample/samplesAhead/mae")}
    assert curve == pytest.approx({step: 2 * step for step in range(1, 49)})
    assert [one["new"] for one in run(tmp_path, 6)] == [False, True]
    assert [one["scored"] for one in run(tmp_path, 6, stride=12)] == [4 * 48] * 2


def test_a_change_in_a_known_column_scores_its_day_again(client, tmp_path, saved):
    register(client, "load", "champion", source=saved, tags={"aheadscore.train_end": "2024-03-04 11:00"})
    assert [one["scored"] for one in run(tmp_path, 5, ACTUALS.assign(price=1.0), known="price")] == [48, 96]
    dearer = ACTUALS.assign(price=1.0 + (ACTUALS["time"].dt.day == 5))
    assert [one["new"] for one in run(tmp_path, 5, dearer, known="price")] == [False, True]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"backtest": {"horizon": 2}}, "needs a table of `actuals`"),
        ({"backtest": {"horizon": 2, "origins": 3}, "actuals": "a.csv"}, "space them with `stride`"),
        ({"backtest": {"horizn": 2}, "actuals": "a.csv"}, "Did you mean 'horizon'"),
        ({"backtest": {"horizon": 2}, "forecasts": "f.csv", "actuals": "a.csv"}, "either `forecasts`"),
    ],
)
def test_a_backtest_that_cannot_run_is_refused_with_the_config(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        load_config(write_config(tmp_path, model=entry))


def test_actuals_that_are_always_late_do_not_make_its_own_forecasts_missing(client, tmp_path, saved):
    register(client, "load", "champion", source=saved, created="2024-02-01")
    model = {"backtest": {"horizon": 48}, "options": {"series_col": "site"}, "history": 200}
    path = write_config(tmp_path, None, ACTUALS[ACTUALS["time"] < "2024-03-04"], model)
    (result,) = job.run(load_config(path), date(2024, 2, 24), date(2024, 3, 5))["models"]
    assert [one["rows"] for one in result["runs"][-2:]] == [96, 48]
    assert "missing" not in [alert["rule"] for alert in result["alerts"]]
