"""`refit`, `window`, `gap`, `lags` and dicts of models, against loops that are written out by hand."""

import json
from datetime import date, timedelta

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from statsmodels.tsa.api import ARIMA, AutoReg, ETSModel, ExponentialSmoothing
from statsmodels.tsa.forecasting.theta import ThetaModel

import aheadscore
from aheadscore import InputError, backtest
from aheadscore.backtesting.schedule import Covering, Schedule
from aheadscore.cli import main
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.options import Options
from aheadscore.tracking.rolling import run_backtest
from tests.support.fleet import current_runs, register, write_config
from tests.support.stores import using_store

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM, DAYS = np.random.default_rng(0), pd.date_range("2024-01-01", periods=120)
PRICE = RANDOM.uniform(1, 2, 120)
Y = pd.Series(50 + RANDOM.normal(size=120).cumsum() - 5 * PRICE, DAYS, name="y")
SALES = pd.DataFrame({"ds": DAYS, "y": Y.to_numpy(), "price": PRICE})
PANEL = pd.concat([SALES.assign(unique_id="a"), SALES.assign(unique_id="b", y=SALES.y + 1000, price=PRICE + 7)])
LAGS = {"lags": {"lag_1": 1, "lag_7": 7}, "known": "price"}


def ridge(start, end):
    rows = SALES.assign(lag_7=SALES.y.shift(7), lag_1=SALES.y.shift(1))[start + 7 : end]
    return Ridge().fit(rows[["lag_7", "price", "lag_1"]], rows.y)


def recursion(model, end, steps):
    values = list(Y[:end])
    for price in PRICE[end:][:steps]:
        values.append(model.predict([[values[-7], price, values[-1]]])[0])
    return values[end:]


def last_value(history, horizon):
    return [history.y.dropna().iloc[-1]] * horizon


@pytest.mark.parametrize(("refit", "fitted_at"), [(None, (99, 106, 113)), (2, (99, 99, 113)), (False, (99, 99, 99))])
def test_a_regressor_is_fitted_on_its_window_and_forecasts_across_a_gap(refit, fitted_at):
    table = backtest(Ridge(), SALES, 5, 3, 7, refit=refit, window=40, gap=2, **LAGS)
    expected = [recursion(ridge(fit - 40, fit), end, 7)[2:] for fit, end in zip(fitted_at, (99, 106, 113), strict=True)]
    np.testing.assert_allclose(table.forecast, np.concatenate(expected))
    assert table.step.tolist() == [3, 4, 5, 6, 7] * 3 and "sample" not in table


def test_a_registered_regressor_needs_no_code(tmp_path, capsys):
    model = ridge(0, 90)
    errors = {
        False: np.abs(Y[-10:] - [*recursion(model, 109, 6)[1:], *recursion(model, 114, 6)[1:]]).mean(),
        True: np.abs(Y[-10:] - np.ravel([recursion(ridge(0, end), end, 6)[1:] for end in (109, 114)])).mean(),
    }
    with using_store(tmp_path) as client:
        mlflow.sklearn.log_model(model, name="model", registered_model_name="sales", pip_requirements=[])
        config = {"horizon": 5, "origins": 2, "gap": 1, "train_end": "2024-03-30", "html": False} | LAGS
        result = mlflow.models.evaluate(
            "models:/sales/1", SALES, targets="y", model_type="forecaster", evaluator_config=config
        )
        assert result.metrics["outOfSample/all/mae"] == pytest.approx(errors[False])
        params = client.get_run(result.run_id).data.params
        assert [params[f"aheadscore.{name}"] for name in ("horizon", "origins", "stride", "refit")] == [
            "5",
            "2",
            "5",
            "False",
        ]

        SALES.to_csv(history := tmp_path / "sales.csv", index=False)
        (options := tmp_path / "options.yaml").write_text("lags: {lag_1: 1, lag_7: 7}\nrefit: true\ngap: 1")
        for more in (["--lags", "lag_1=1,lag_7=7", "--refit", "true", "--gap", "1"], ["--options", str(options)]):
            capsys.readouterr()
            with pytest.raises(SystemExit):
                main(
                    [
                        "backtest",
                        "models:/sales/1",
                        str(history),
                        "--horizon=5",
                        "--origins=2",
                        "--known=price",
                        "--json",
                        *more,
                    ]
                )
            assert json.loads(capsys.readouterr().out)["all"]["outOfSample"]["mae"] == pytest.approx(errors[True])
        with pytest.raises(InputError, match=r"needs \['lag_7', 'lag_1'\].*lags"):
            backtest("models:/sales/1", SALES, 5, known="price")


@pytest.mark.parametrize(
    "fit",
    [
        lambda y: ARIMA(y, order=(1, 1, 0)).fit(),
        lambda y: AutoReg(y, 2, "ct").fit(),
        lambda y: ETSModel(y).fit(disp=False),
        lambda y: ExponentialSmoothing(y).fit(smoothing_level=0.3),
        lambda y: ThetaModel(y, period=7).fit(),
    ],
)
def test_statsmodels_is_fitted_again_on_each_window(fit):
    table = backtest(fit(Y), SALES, 5, 2, refit=True, window=50)
    expected = [fit(Y[end - 50 : end]).forecast(5) for end in (110, 115)]
    np.testing.assert_allclose(table.forecast, np.concatenate(expected), rtol=1e-5)
    np.testing.assert_allclose(backtest(fit(Y[:115]), SALES, 5, 1).forecast, fit(Y[:115]).forecast(5))


def test_pmdarima_and_prophet_are_fitted_again():
    import pmdarima
    import prophet

    expected = pmdarima.ARIMA((1, 1, 0)).fit(Y[:115].to_numpy()).predict(5)
    np.testing.assert_allclose(backtest(pmdarima.ARIMA((1, 1, 0)), SALES, 5, 1).forecast, expected)
    expected = prophet.Prophet(uncertainty_samples=0).fit(SALES[:115]).predict(SALES[115:]).yhat
    np.testing.assert_allclose(backtest(prophet.Prophet(uncertainty_samples=0), SALES, 5, 1).forecast, expected)


def test_every_daily_job_fits_at_the_same_origins():
    def forecasts(first):
        days = Covering(date(2024, 4, first), date(2024, 4, 20), "UTC", timedelta(days=30))
        table = run_backtest(Ridge(), SALES, Options(), Schedule(horizon=2, refit=4, **LAGS), covering=days).table
        return table[table.ds == "2024-04-20"].forecast.tolist()

    assert forecasts(20) == forecasts(19) == forecasts(18) == forecasts(9) != []


def test_a_dict_of_models_goes_straight_to_rank():
    table = backtest({"last": last_value, "ridge": Ridge(), "ar": AutoReg(Y[:112], 1).fit()}, SALES, 5, 3, **LAGS)
    assert table["last"].tolist() == Y.iloc[[104, 109, 114]].repeat(5).tolist()
    board = aheadscore.rank(table, SALES)
    assert set(board.models) == {"last", "ridge", "ar"}
    assert board["last"]["mae"] == pytest.approx((table.y - table["last"]).abs()[-8:].mean())


@pytest.mark.parametrize(
    "names",
    [(0.01, 0.1, 1, 10), ("target", "b"), ("rolling", "rolling-median"), ("y", "b"), ("price", "b"), ("low", "high")],
)
def test_no_name_of_a_model_is_read_as_something_else(names):
    models = {name: lambda _, horizon, at=at: [at] * horizon for at, name in enumerate(names)}
    table = backtest(models, SALES, 5, 3)
    for board in (aheadscore.rank(table), aheadscore.rank(table, SALES)):
        found = {name: board[name]["mae"] for name in board.models}
        assert found == pytest.approx({f"{name} (model)": Y[-15:].mean() - at for at, name in enumerate(names)})


def test_options_that_name_the_outputs_of_a_dict_of_models_do_not_outlive_them():
    def model(_, horizon):
        return pd.DataFrame({"middle": [40] * horizon, "bottom": 0, "top": 100})

    table = backtest(
        {"a": model, "b": model}, SALES, 5, 3, forecast_col="middle", quantile_cols={0.1: "bottom", 0.9: "top"}
    )
    assert aheadscore.rank(table)["a"]["coverage80"] == 1


@pytest.mark.parametrize("seed", range(6))
def test_nothing_after_an_origin_changes_its_forecasts(seed):
    random = np.random.default_rng(seed)
    first = SALES.assign(published=DAYS + pd.Timedelta(days=seed % 2), weather=random.normal(size=120))
    history = pd.concat(
        [first, first.assign(published=DAYS + pd.to_timedelta(random.integers(2, 20, 120), "D"), y=first.y + 3)]
    )
    origin = DAYS[random.integers(60, 100)]
    changed, later, revised = history.copy(), history.published > origin, history.y > first.y.reindex(history.index)
    changed.loc[later, ["y", "weather"]] += random.normal(9, 3, (later.sum(), 2))
    changed.loc[later & revised, "price"] += 5

    def greedy(shown, horizon):
        return [np.nansum(shown[["y", "price", "weather"]])] * horizon

    models = {"greedy": greedy, "ridge": Ridge(), "ar": AutoReg(Y, 2)}
    given = {"vintage_col": "published", "gap": seed % 3, "window": [None, 40][seed // 3], "refit": 2} | LAGS
    before, after = (backtest(models, one, 4, [origin, DAYS[110]], **given) for one in (history, changed))
    is_same = before[list(models)] == after[list(models)]
    assert is_same[:4].all(axis=None) and not is_same[4:].any(axis=None)
    assert before.ds[0] == origin + pd.Timedelta(days=1 + seed % 3)


def test_an_origin_within_a_month_does_not_see_it():
    months = pd.DataFrame({"ds": pd.date_range("2023-01-01", periods=12, freq="MS"), "y": range(1, 13)})
    assert backtest(last_value, months, 1, ["2023-06-15", "2023-08-31", "2023-10-01"]).forecast.tolist() == [5, 8, 10]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (SALES.y.shift(1).fillna(0), r"lags=\{'x': 1\}"),
        (SALES.y.astype("float32"), "it is the actual, .*lags"),
        (SALES.y / 1000, "it is the actual, "),
        (SALES.y.shift(-2), "2 samples later"),
        (SALES.y.rolling(3, center=True).mean(), "moving average"),
        (SALES.y.shift(1).rolling(7).mean(), "moving average"),
    ],
)
def test_a_known_column_that_holds_the_future_is_refused(column, message):
    with pytest.raises(InputError, match=message):
        backtest(last_value, SALES.assign(x=column), 5, known="x")
    assert len(backtest(last_value, SALES.assign(x=column.shift(7)), 5, 1, known="x")) == 5


@pytest.mark.parametrize(("series", "days", "window"), [(1, 700, 90), (30, 45, 7)])
def test_moving_averages_are_found_in_long_and_in_short_series(series, days, window):
    item, day = np.indices((series, days)).reshape(2, -1)
    panel = pd.DataFrame({"unique_id": item, "ds": day, "y": np.random.default_rng(0).normal(9, 1, len(day))})
    panel["x"] = panel.groupby(item).y.transform(lambda own: own.rolling(window).mean())
    with pytest.raises(InputError, match="moving average"):
        backtest(Ridge(), panel, 5, 1, known="x", lags={"lag_1": 1})


def test_series_that_end_before_the_origins_are_counted():
    table = backtest(Ridge(), PANEL[(PANEL.unique_id == "a") | (PANEL.ds < "2024-03-01")], 5, 2, **LAGS)
    assert any(note.startswith("Not scored: 1 of 2 series") for note in aheadscore.score(table).notes)


def test_known_columns_do_not_give_the_zeros_away():
    sold = np.random.default_rng(1).random(120) < 0.5
    with pytest.raises(InputError, match="empty just where the actual is 0"):
        backtest(last_value, SALES.assign(y=sold * 1.0, price=SALES.price.where(sold)), 5, known="price")
    with pytest.raises(InputError, match="absent='zero' to the backtest"):
        aheadscore.score(backtest(last_value, SALES[sold], 9, known="price"), SALES[sold], absent="zero")


def test_bare_values_in_another_order_are_refused():
    def by_time(history, horizon):
        return history[history.y.isna()].sort_values("ds").price.to_numpy()

    with pytest.raises(InputError, match="do not follow the order"):
        backtest(by_time, PANEL, 3, 2, known="price")


def test_the_table_carries_its_options(tmp_path):
    history = SALES.assign(y=SALES.y.mask(SALES.index.isin([20, 117]), -999), dear=PRICE > 1.5)
    table = backtest(last_value, history, 5, 2, missing_values="-999", season=2, weight_col="price", by="dear")
    table.to_parquet(tmp_path / "table.parquet")
    errors = (Y[110:] - Y.iloc[[109, 114]].repeat(5).to_numpy()).abs().drop(DAYS[117])
    for report in (aheadscore.score(table), aheadscore.score(tmp_path / "table.parquet", history)):
        assert report["mae"] == pytest.approx(np.average(errors, weights=np.delete(PRICE[110:], 7)))
        assert report.settings["season"] == 2
    assert aheadscore.score(table, season=3).settings["season"] == 3
    marked = backtest(last_value, SALES.assign(sample=np.where(SALES.index < 112, "train", "test")), 5, 2)
    assert marked["sample"].tolist() == ["inSample"] * 2 + ["outOfSample"] * 8


def test_a_model_that_ignores_the_history_gets_a_note():
    def has_note(model):
        return any(
            "do not depend on the history" in note for note in backtest(model, SALES, 2).attrs["aheadscore.notes"]
        )

    assert has_note(lambda history, horizon: [1, 2]) and not has_note(last_value)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (last_value, {"refit": True}, "refit needs a model"),
        (last_value, {"lags": {"lag_1": 1}}, "lags is for a regressor"),
        (last_value, {"refit": 0}, "refit=0 is not valid"),
        (Ridge(), {"lags": {"lag_1": 1}, "known": "lag_1"}, "Leave it to lags"),
        (Ridge(), {"lags": {"lag_1": 2}}, "in the history it is not"),
        (AutoReg(Y, 1).fit(), {"window": 9}, "window needs refit"),
        (ThetaModel(Y), {"refit": 2}, "fitted at every origin"),
    ],
)
def test_arguments_that_cannot_work(model, arguments, message):
    with pytest.raises(InputError, match=message):
        backtest(model, SALES.assign(lag_1=SALES.y.shift(1)), 5, **arguments)


def test_further_outputs_of_the_libraries_are_read():
    keys = {"unique_id": "a", "ds": DAYS[:2]}
    parameters = pd.DataFrame(keys | {"y": 3.0, "A": 4.0, "A-loc": 4.0, "A-scale": 1.0, "B": 5.0, "B-logits": 0.0})
    assert aheadscore.rank(parameters).models == ["A", "B"]
    draws = pd.DataFrame({f"pred_boot_{number}": [value] for number, value in enumerate([1, 2, 4, 7])}, DAYS[-1:])
    assert aheadscore.score(draws, pd.Series(3.0, DAYS))["crps"] == pytest.approx(0.75)


def test_the_daily_job_takes_the_same_keys(tmp_path):
    mlflow.sklearn.save_model(ridge(0, 120), tmp_path / "model", pip_requirements=[])
    entry = {"backtest": {"horizon": 1, "gap": 1, "refit": True, "window": 40} | LAGS, "history": 50}
    with using_store(tmp_path) as client:
        register(client, "load", "champion", source=str(tmp_path / "model"), created="2024-03-01")
        summary = job.run(load_config(write_config(tmp_path, None, SALES, entry, lookback=0)), DAYS[110].date())
        assert summary["failures"] == {}
        logged = current_runs(client, "load")["1", "2024-04-20"].data.metrics["outOfSample/all/mae"]
    assert logged == pytest.approx(abs(Y.iloc[110] - recursion(ridge(69, 109), 109, 2)[1]))


def test_an_integer_actual_in_a_signature_is_named_as_the_cause(tmp_path):
    class Doubled(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return model_input.price * 2

    counts = SALES.astype({"y": int})
    signature = mlflow.models.infer_signature(counts)
    mlflow.pyfunc.save_model(tmp_path / "model", python_model=Doubled(), signature=signature, pip_requirements=[])
    with pytest.raises(InputError, match=r"declares \['y'\] as integers"):
        backtest(tmp_path / "model", counts, 5, known="price")
