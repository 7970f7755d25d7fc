"""Fitted models of the real libraries, checked against those libraries' own forecasts."""

from datetime import timedelta

import mlflow
import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.api import ARIMA, SARIMAX, VAR, AutoReg, ETSModel, ExponentialSmoothing, UnobservedComponents

import aheadscore
from aheadscore import InputError, backtest
from aheadscore.backtesting.schedule import Covering, Schedule
from aheadscore.options import Options
from aheadscore.tracking.rolling import run_backtest
from tests.support.runs import artifact_json, curve, refused
from tests.support.stores import using_store

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:statsmodels", "ignore::UserWarning:mlflow")

RANDOM, DAYS = np.random.default_rng(0), pd.date_range("2024-01-01", periods=98)
PROMO = pd.Series(RANDOM.normal(size=98), DAYS, name="promo")
Y = (50 + 5 * np.sin(np.arange(98) * 2 * np.pi / 7) + RANDOM.normal(0.3, 1, 98).cumsum() + 2 * PROMO).rename("y")
HISTORY = pd.DataFrame({"ds": DAYS, "y": Y.to_numpy(), "promo": PROMO.to_numpy()})
TRAINED = 70
TRAIN, TRAIN_PROMO, TRAIN_END = Y[:TRAINED], PROMO[:TRAINED], DAYS[TRAINED - 1]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with using_store(tmp_path_factory.mktemp("store")) as client:
        yield client


def register(flavour, model, name):
    with mlflow.start_run():
        flavour.log_model(model, name="model", registered_model_name=name, pip_requirements=[])
    return f"models:/{name}/1"


def evaluate(uri, history=HISTORY, **config):
    config = {"html": False} | config
    return mlflow.models.evaluate(uri, history, targets="y", model_type="forecaster", evaluator_config=config)


WITH_REGRESSOR = {
    "ARIMA": lambda y, x: ARIMA(y, x, order=(1, 0, 1), trend="ct").fit(),
    "SARIMAX": lambda y, x: SARIMAX(y, x, order=(0, 1, 1), seasonal_order=(1, 0, 0, 7)).fit(disp=False),
    "structural": lambda y, x: UnobservedComponents(y, "lldtrend", exog=x).fit(disp=False),
    "AutoReg": lambda y, x: AutoReg(y, 2, "ct", seasonal=True, period=7, exog=x).fit(),
    "arrays": lambda y, x: ARIMA(y.to_numpy(), x.to_numpy(), order=(1, 0, 0), trend="ct").fit(),
}


@pytest.mark.parametrize("name", WITH_REGRESSOR)
def test_statsmodels_parameters_are_applied_to_the_longer_history(name):
    fitted = WITH_REGRESSOR[name](TRAIN, TRAIN_PROMO)
    table = backtest(fitted, HISTORY, 7, 6, known="promo")

    ends = range(56, 98, 7)
    expected = [fitted.apply(Y[:end], exog=PROMO[:end]).forecast(7, exog=PROMO[end:][:7].to_frame()) for end in ends]
    np.testing.assert_allclose(table.forecast, np.concatenate(expected))
    assert ((table["sample"] == "inSample") == (table.ds <= TRAIN_END)).all()
    # A trend counts from the start of training, however much of that the history holds.
    np.testing.assert_allclose(backtest(fitted, HISTORY[45:], 7, 6, known="promo").forecast, table.forecast)
    with pytest.raises(InputError, match=r"known=\["):
        backtest(fitted, HISTORY, 7, 6)


@pytest.mark.parametrize(
    "fit",
    [
        lambda y: ETSModel(y, trend="add", damped_trend=True, seasonal="add").fit(disp=False),
        lambda y: ETSModel(y, error="mul", initialization_method="heuristic").fit(disp=False),
        lambda y: ExponentialSmoothing(y, trend="add", seasonal="mul").fit(),
        lambda y: ExponentialSmoothing(y, use_boxcox=True).fit(smoothing_level=0.4),
    ],
)
def test_exponential_smoothing_goes_on_from_its_fitted_states(fit):
    fitted = fit(TRAIN)
    np.testing.assert_allclose(backtest(fitted, HISTORY, 7, [TRAIN_END]).forecast, fitted.forecast(7))
    np.testing.assert_allclose(backtest(fitted, HISTORY[3:], 1, DAYS[49:69]).forecast, fitted.fittedvalues[50:])
    after_a_gap = backtest(fitted, HISTORY.drop([70, 71]), 1, [DAYS[72]]).forecast
    bridged = HISTORY.assign(y=Y.mask(Y.index.isin(DAYS[70:72]), fitted.forecast(2)).to_numpy())
    np.testing.assert_allclose(after_a_gap, backtest(fitted, bridged, 1, [DAYS[72]]).forecast)


def test_a_registered_statsmodels_model_gives_both_curves_and_an_interval(client):
    fitted = ARIMA(TRAIN, order=(2, 1, 0)).fit()
    uri = register(mlflow.statsmodels, fitted, "arima")
    result = evaluate(uri, horizon=7, origins=8)

    predictions = [fitted.apply(Y[:end]).get_forecast(7).summary_frame(alpha=0.2) for end in range(42, 98, 7)]
    errors = np.array([(Y - one["mean"]).dropna().abs() for one in predictions])
    for sample, rows in (("inSample", errors[:4]), ("outOfSample", errors[4:])):
        logged = curve(client, result.run_id, f"{sample}/samplesAhead/mae")
        np.testing.assert_allclose([value for _, value in logged], rows.mean(axis=0))
    later = pd.concat(predictions[4:])
    assert (
        result.metrics["outOfSample/all/coverage80"] == Y[70:].between(later.mean_ci_lower, later.mean_ci_upper).mean()
    )
    with refused(client, "giving a horizon"):
        evaluate(uri)


def test_rows_that_a_model_was_fitted_on_are_never_out_of_sample():
    table = backtest(AutoReg(TRAIN, 1).fit(), HISTORY, 7, 6, train_end="2024-02-01")
    assert table[table["sample"] == "outOfSample"].ds.min() == DAYS[TRAINED]
    assert "train_end is 2024-03-10, where the model's own training data ends" in table.attrs["aheadscore.notes"][0]


def test_a_fitted_model_must_forecast_the_actuals_of_one_series():
    with pytest.raises(InputError, match="fitted to one series, and the history holds 2"):
        backtest(AutoReg(TRAIN, 1).fit(), pd.concat(HISTORY.assign(series=name) for name in "ab"), 7)
    with pytest.raises(InputError, match="fitted to times such as 2024-03-09.*freq='W'"):
        backtest(AutoReg(TRAIN, 1).fit(), HISTORY[::7], 2)
    with pytest.raises(InputError, match="forecasts changes"):
        backtest(SARIMAX(TRAIN, order=(1, 1, 0), simple_differencing=True).fit(disp=False), HISTORY, 7)
    with pytest.raises(InputError, match="several series at once"):
        backtest(VAR(pd.concat([TRAIN, TRAIN_PROMO], axis=1)).fit(1), HISTORY, 7)


def test_pmdarima_rolls_and_its_pipeline_has_one_origin(client):
    import pmdarima.pipeline

    fitted = pmdarima.ARIMA((1, 1, 1)).fit(TRAIN.to_numpy())
    table = backtest(register(mlflow.pmdarima, fitted, "pmd"), HISTORY, 7, 4)
    np.testing.assert_allclose(table.forecast[:7], fitted.predict(7))
    np.testing.assert_allclose(table.forecast[-7:], fitted.arima_res_.apply(Y[:-7].to_numpy()).forecast(7))
    assert set(table["sample"]) == {"outOfSample"}

    steps = [("fourier", pmdarima.preprocessing.FourierFeaturizer(7, 1)), ("arima", pmdarima.ARIMA((1, 1, 0)))]
    pipeline = pmdarima.pipeline.Pipeline(steps).fit(TRAIN.to_numpy())
    table = backtest(pipeline, HISTORY, 7)
    assert set(table.origin) == {TRAIN_END}
    np.testing.assert_allclose(table.forecast, pipeline.predict(7))


@pytest.mark.slow
def test_prophet_is_scored_from_the_end_of_its_training(client):
    import prophet

    fitted = prophet.Prophet(interval_width=0.9, uncertainty_samples=50).add_regressor("promo").fit(HISTORY[:TRAINED])
    uri = register(mlflow.prophet, fitted, "prophet")
    expected = fitted.predict(HISTORY[TRAINED:][:14]).yhat

    with pytest.warns(UserWarning, match="one origin: the end of its training, 2024-03-10"):
        table = backtest(uri, HISTORY, 14, 3, known="promo")
    assert set(table.origin) == {TRAIN_END}
    np.testing.assert_allclose(table.forecast, expected)
    assert table.equals(backtest(uri, HISTORY, 14, known="promo"))

    result = evaluate(uri, horizon=14, origins=3, known=["promo"])
    assert result.metrics["outOfSample/all/mae"] == pytest.approx(abs(expected - Y[TRAINED:][:14].to_numpy()).mean())
    assert "outOfSample/all/coverage90" in result.metrics
    with pytest.raises(InputError, match="trained up to 2024-03-10. No actual comes after"):
        backtest(uri, HISTORY[:TRAINED], 14, known="promo")

    days = Covering(DAYS[90].date(), DAYS[91].date(), "UTC", timedelta(days=5))
    daily = run_backtest(uri, HISTORY[80:], Options(), Schedule(horizon=2, known="promo"), covering=days).table
    assert daily.step.tolist()[-2:] == [21, 22]
    np.testing.assert_allclose(daily.forecast[-2:], fitted.predict(HISTORY[90:92]).yhat)

    row_for_row = evaluate(uri, HISTORY[TRAINED:][:14][::-1])
    assert row_for_row.metrics["outOfSample/all/mae"] == pytest.approx(result.metrics["outOfSample/all/mae"])
    with_fitted_rows = evaluate(uri, HISTORY[: TRAINED + 14]).metrics
    assert (with_fitted_rows["inSample/all/rows"], with_fitted_rows["outOfSample/all/rows"]) == (TRAINED, 14)
    assert any("one origin" in note for note in artifact_json(result.run_id, "details.json")["notes"])
    assert any("one origin" in note for note in aheadscore.score(table).notes)


def test_a_model_with_no_dates_is_placed_in_a_rounded_history_and_never_out_of_season():
    model = ExponentialSmoothing(TRAIN.to_numpy(), seasonal="add", seasonal_periods=7).fit()
    table = backtest(model, HISTORY.round({"y": 2}), horizon=7, origins=6)
    assert table.ds[table["sample"] == "inSample"].max() == TRAIN_END
    with pytest.raises(InputError, match="its seasons cannot be placed"):
        backtest(model, HISTORY[TRAINED + 3 :], horizon=7)
    unplaced = backtest(ARIMA(TRAIN.to_numpy(), order=(1, 0, 0)).fit(), HISTORY[TRAINED:], horizon=7)
    assert any("training is not known" in note for note in aheadscore.score(unplaced).notes)
