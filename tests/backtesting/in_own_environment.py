"""Each library's own cross-validation against ours, on daily entries at three of Chicago's stations."""

import json
import os
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import aheadscore
from aheadscore import InputError, backtest

pytestmark = pytest.mark.filterwarnings("ignore")

ENTRIES = pd.read_parquet(Path(os.environ["AHEADSCORE_REFERENCE_DATA"], "replay", "cta.parquet"))
ENTRIES = ENTRIES[ENTRIES.series.isin(ENTRIES.series.unique()[:3]) & ENTRIES.time.between("2015-01-01", "2015-05-20")]
PANEL = pd.DataFrame(
    {"unique_id": ENTRIES.series.astype(object), "ds": ENTRIES.time.dt.as_unit("ns"), "y": ENTRIES.actual.astype(float)}
).sort_values(["unique_id", "ds"], ignore_index=True)
WITH_WEEKEND = PANEL.assign(weekend=(PANEL.ds.dt.day_of_week > 4) * 1.0)
ONE = WITH_WEEKEND[:140].drop(columns="unique_id")
Y, X = ONE.set_index("ds").asfreq("D").y, ONE.set_index("ds").asfreq("D")[["weekend"]]
TRAINED, FOLDS = 112, {"n_windows": 4, "step_size": 7}
TRAINING = WITH_WEEKEND[WITH_WEEKEND.ds <= Y.index[TRAINED - 1]]


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/store.db")


def command(*arguments):
    return subprocess.check_output([sys.executable, "-m", "aheadscore", *arguments])


def evaluated(uri, history=ONE, **config):
    config = {"horizon": 7, "origins": 4, "html": False} | config
    result = mlflow.models.evaluate(uri, history, targets="y", model_type="forecaster", evaluator_config=config)
    return result.metrics["outOfSample/all/mae"]


def assert_same(ours, theirs, rtol=1e-5):
    ours, theirs = (table.sort_values(["unique_id", "ds"]) for table in (ours, theirs))
    assert ours.origin.tolist() == theirs.cutoff.tolist()
    columns = theirs.columns.drop(["unique_id", "ds", "cutoff"])
    np.testing.assert_allclose(ours[columns], theirs[columns], rtol=rtol)


def stats():
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS, SeasonalNaive

    return StatsForecast([AutoETS(season_length=7, model="ANA"), SeasonalNaive(season_length=7)], freq="D")


def boosted():
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast

    model = LGBMRegressor(n_estimators=10, min_child_samples=5, n_jobs=1, verbose=-1)
    return MLForecast(model, "D", lags=[1, 7], date_features=["dayofweek"])


@pytest.mark.parametrize(("refit", "window"), [(True, None), (False, None), (2, 60)])
def test_statsforecast(refit, window):
    theirs = stats().cross_validation(7, PANEL, **FOLDS, refit=refit, input_size=window, level=[80])
    assert_same(backtest(stats(), PANEL, 7, 4, refit=refit, window=window), theirs)
    if refit is False:
        assert_same(backtest(stats().fit(TRAINING[list(PANEL)]), PANEL, 7, 4), theirs)


@pytest.mark.parametrize(("refit", "window"), [(True, None), (False, None), (2, 60)])
def test_mlforecast(refit, window):
    theirs = boosted().cross_validation(WITH_WEEKEND, h=7, **FOLDS, refit=refit, input_size=window, static_features=[])
    assert_same(backtest(boosted(), WITH_WEEKEND, 7, 4, refit=refit, window=window, known="weekend"), theirs)


def test_mlforecasts_flavour_and_fitted_values():
    import mlforecast.flavor

    fitted = boosted().fit(TRAINING, static_features=[], fitted=True)
    mlforecast.flavor.save_model(fitted, "model", pip_requirements=[])
    for refit in (False, True):
        theirs = boosted().cross_validation(WITH_WEEKEND, h=7, **FOLDS, refit=refit, static_features=[])
        assert_same(backtest("model", WITH_WEEKEND, 7, 4, known="weekend", refit=refit), theirs)
    mae = (theirs.y - theirs.LGBMRegressor).abs().mean()
    assert evaluated("model", WITH_WEEKEND, known=["weekend"], refit=True) == pytest.approx(mae)
    with pytest.raises(InputError, match=r"known=\['weekend'\]"):
        backtest("model", WITH_WEEKEND, 7, 4)
    for arguments in ({}, {"h": 3}, {"level": [80]}):
        values = fitted.forecast_fitted_values(**arguments)
        with pytest.raises(InputError, match="fitted values") as asked:
            aheadscore.score(values)
        assert aheadscore.score(values, **asked.value.proposal).counts["inSample"]["scored"] == len(values)


@pytest.mark.parametrize("refit", [True, False])
def test_neuralforecast(refit):
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import MQLoss
    from neuralforecast.models import MLP

    def model():
        quiet = {"enable_progress_bar": False, "logger": False, "enable_model_summary": False}
        return NeuralForecast([MLP(7, 14, hidden_size=8, max_steps=3, loss=MQLoss(level=[80]), **quiet)], "D")

    theirs = model().cross_validation(PANEL, **FOLDS, refit=refit)
    ours = backtest(model(), PANEL, 7, 4, refit=refit)
    assert_same(ours, theirs, rtol=1e-3)
    assert 0 <= aheadscore.score(ours)["coverage80"] <= 1
    if refit:
        trained = model()
        trained.fit(PANEL)
        assert_same(backtest(trained, PANEL, 7, 4, refit=True), theirs, rtol=1e-3)


@pytest.mark.parametrize(("refit", "strategy"), [(True, "refit"), (False, "no-update_params")])
def test_sktime(refit, strategy):
    from sktime.forecasting.model_evaluation import evaluate
    from sktime.forecasting.naive import NaiveForecaster
    from sktime.split import ExpandingWindowSplitter
    from sktime.utils import mlflow_sktime

    folds = ExpandingWindowSplitter(range(1, 8), TRAINED, 7)
    theirs = pd.concat(list(evaluate(NaiveForecaster(sp=7), folds, Y, strategy=strategy, return_data=True).y_pred))
    np.testing.assert_allclose(theirs, Y.shift(7)[TRAINED:])
    mlflow_sktime.save_model(
        NaiveForecaster(sp=7).fit(Y[:TRAINED].to_period(), fh=range(1, 8)), "model", pip_requirements=[]
    )
    for model in (NaiveForecaster(sp=7), "model"):
        np.testing.assert_allclose(backtest(model, ONE, 7, 4, refit=refit).forecast, theirs)
    assert evaluated("model", refit=refit) == pytest.approx(Y.diff(7)[TRAINED:].abs().mean())
    many = backtest(NaiveForecaster(sp=7), PANEL, 7, 2, refit=refit).sort_values(["unique_id", "ds"])
    np.testing.assert_allclose(many.forecast, PANEL.y.shift(7)[PANEL.ds > Y.index[-15]])


def test_an_sktime_model_that_takes_no_new_actuals_is_called_out():
    from sktime.forecasting.exp_smoothing import ExponentialSmoothing

    table = backtest(ExponentialSmoothing(seasonal="add", sp=7).fit(Y[:TRAINED]), ONE, 5, 8)
    notes = " ".join(aheadscore.score(table).notes)
    assert "do not depend on the history" in notes and "left out 3 origins" in notes


@pytest.mark.parametrize("refit", [True, False])
def test_darts(refit):
    from darts import TimeSeries
    from darts.models import LinearRegressionModel
    from darts.utils.mlflow import save_model

    series, known = TimeSeries.from_series(Y), TimeSeries.from_dataframe(X)
    model = LinearRegressionModel(lags=7, lags_future_covariates=[0]).fit(series[:TRAINED], future_covariates=known)
    folds = {"start": Y.index[TRAINED], "forecast_horizon": 7, "stride": 7, "last_points_only": False}
    theirs = model.historical_forecasts(series, future_covariates=known, retrain=refit, **folds)
    save_model(model, "model", pip_requirements=[])
    for given in (model, "model"):
        ours = backtest(given, ONE, 7, 4, refit=refit, known="weekend")
        np.testing.assert_allclose(ours.forecast, np.concatenate([one.values()[:, 0] for one in theirs]))
    by_step = aheadscore.score(theirs, series).by("step")["mae"]
    np.testing.assert_allclose(by_step, (ours.y - ours.forecast).abs().groupby(ours.step).mean())


def test_darts_flavour_by_its_uri():
    from darts import TimeSeries
    from darts.models import LinearRegressionModel
    from darts.utils.mlflow import log_model

    series = TimeSeries.from_series(Y)
    model = LinearRegressionModel(lags=7).fit(series[:TRAINED])
    theirs = np.concatenate([model.predict(7, series[:end]).values()[:, 0] for end in range(TRAINED, 140, 7)])
    errors = abs(Y[TRAINED:] - theirs)
    log_model(model, name="model", registered_model_name="entries", pip_requirements=[])
    mlflow.end_run()
    mlflow.MlflowClient().set_registered_model_alias("entries", "champion", "1")
    mlflow.MlflowClient().set_model_version_tag("entries", "1", "aheadscore.train_end", str(Y.index[TRAINED - 1]))
    uri = "models:/entries@champion"
    np.testing.assert_allclose(backtest(uri, ONE, 7, 4).forecast, theirs)

    ONE.to_csv("entries.csv", index=False)
    printed = command("backtest", uri, "entries.csv", "--horizon", "7", "--origins", "4", "--json")
    assert json.loads(printed)["all"]["outOfSample"]["mae"] == pytest.approx(errors.mean())

    Path("daily.yaml").write_text("{lookback: 0, models: {entries: {actuals: entries.csv, backtest: {horizon: 1}}}}")
    command("daily", "--config", "daily.yaml", "--day", str(Y.index[TRAINED].date()))
    logged = mlflow.search_runs(experiment_names=["aheadscore/entries"])["metrics.outOfSample/all/mae"].dropna()
    assert logged.unique().tolist() == pytest.approx([errors.iloc[0]])

    with pytest.raises(mlflow.MlflowException, match="python_function"):
        evaluated(uri)


def test_a_local_darts_model_is_fitted_to_each_series():
    from darts.models import ExponentialSmoothing, NaiveSeasonal

    ours = backtest(NaiveSeasonal(7), PANEL, 7, 4).sort_values(["unique_id", "ds"])
    np.testing.assert_allclose(ours.forecast, PANEL.y.shift(7)[PANEL.ds >= Y.index[TRAINED]])
    assert aheadscore.score(backtest(ExponentialSmoothing(), ONE, 7, 2))["coverage80"] > 0.3


@pytest.mark.parametrize(("refit", "gap"), [(True, 0), (False, 0), (2, 0), (True, 2)])
def test_skforecast(refit, gap):
    from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster
    from skforecast.recursive import ForecasterRecursive

    folds = TimeSeriesFold(7, TRAINED - gap, refit=refit, fixed_train_size=False, gap=gap)
    _, theirs = backtesting_forecaster(
        ForecasterRecursive(Ridge(), lags=7), Y, folds, "mean_absolute_error", X, n_jobs=1
    )
    ours = backtest(ForecasterRecursive(Ridge(), lags=7), ONE, 7, 4, refit=refit, gap=gap, known="weekend")
    np.testing.assert_allclose(ours.forecast, theirs.pred)
    assert (ours["forecast-lo-80"] < ours["forecast-hi-80"]).all()


@pytest.mark.parametrize("refit", [True, False])
def test_skforecast_on_many_series(refit):
    from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster_multiseries
    from skforecast.recursive import ForecasterRecursiveMultiSeries

    model, wide = ForecasterRecursiveMultiSeries(Ridge(), lags=7), PANEL.pivot(index="ds", columns="unique_id").y
    folds = TimeSeriesFold(7, TRAINED, refit=refit, fixed_train_size=False)
    _, theirs = backtesting_forecaster_multiseries(model, wide.asfreq("D"), folds, "mean_absolute_error", n_jobs=1)
    ours = backtest(model, PANEL, 7, 4, refit=refit).sort_values(["ds", "unique_id"])
    np.testing.assert_allclose(ours.forecast, theirs.pred)


def test_chronos_and_a_dict_of_models():
    import torch
    from chronos import BaseChronosPipeline

    chronos = BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-tiny")
    table = backtest({"chronos": chronos, "stats": stats(), "boosted": boosted()}, PANEL, 7, 2)
    theirs, _ = chronos.predict_quantiles(torch.tensor(Y[:-7].to_numpy()), 7, [0.1, 0.5])
    last = table[(table.unique_id == PANEL.unique_id[0]) & (table.origin == table.origin.max())]
    np.testing.assert_allclose(last[["chronos-q-10", "chronos"]], theirs[0], rtol=1e-4)
    assert set(aheadscore.rank(table, PANEL).models) == {"chronos", "stats/AutoETS", "stats/SeasonalNaive", "boosted"}


def test_a_registered_lightgbm_equals_a_recursion_by_hand():
    import lightgbm

    rows = X.assign(lag_7=Y.shift(7), lag_1=Y.shift(1))[7:TRAINED]
    booster = lightgbm.train({"verbose": -1, "min_data": 5, "num_threads": 1}, lightgbm.Dataset(rows, Y[7:TRAINED]), 10)
    mlflow.lightgbm.log_model(booster, name="model", registered_model_name="entries", pip_requirements=[])
    values = list(Y[:-7])
    for weekend in X.weekend[-7:]:
        values.append(booster.predict([[weekend, values[-7], values[-1]]])[0])
    given = {"lags": {"lag_1": 1, "lag_7": 7}, "known": "weekend", "train_end": Y.index[TRAINED - 1]}
    np.testing.assert_allclose(backtest("models:/entries/1", ONE, 7, 1, **given).forecast, values[-7:])
    assert evaluated("models:/entries/1", origins=1, **given) == pytest.approx(abs(Y[-7:] - values[-7:]).mean())
