"""Segments, weights, a baseline and the user's own columns, against pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics as sk

from aheadscore import InputError, Metric, Report, score
from aheadscore.kernel import sum_tables
from tests.support.shop import IDS, joined, shop
from tests.support.tables import assert_same_report

pytestmark = pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
GBM = {"series_col": IDS, "forecast_col": "gbm"}


def classified(seed):
    rows = joined(*shop(seed))
    return rows.assign(actual=rows["actual"] > 6, gbm=(1 / (1 + np.exp(6 - rows["naive"]))).round(2))


@pytest.mark.parametrize("keys", [["brand"], ["promo", "brand"], ["brand", "step"], ["store"], ["promo", "series"]])
def test_segments_equal_a_group_by(keys, kernel):
    backtest, sales = shop(0)
    found = score(backtest, sales, by=["brand", "promo"], **GBM).by(*keys)
    columns = [name for key in keys for name in (IDS if key == "series" else [key])]
    rows = joined(backtest, sales)
    expected = (rows["gbm"] - rows["actual"]).abs().groupby([rows[name] for name in columns]).agg(["size", "mean"])
    assert list(found.columns[: len(columns) + 3]) == ["sample", *columns, "rows", "mae"]
    assert found[columns].values.tolist() == expected.index.to_frame().values.tolist()
    assert (found["rows"].tolist(), found["mae"].tolist()) == (
        expected["size"].tolist(),
        approx(expected["mean"].tolist()),
    )


@pytest.mark.parametrize("seed", range(3))
def test_segments_add_up_to_the_whole_and_change_no_scale(seed, kernel):
    backtest, sales = shop(seed)
    backtest.loc[backtest.sample(9, random_state=seed).index, "gbm"] = np.nan
    backtest["promo"] = backtest["promo"].astype(object).where(backtest.index % 7 > 0)
    options = {"train_end": "2024-02-03", **GBM}
    report, whole = score(backtest, sales, by="promo", **options), score(backtest, sales, **options)
    assert_same_report(report, whole)
    pd.testing.assert_frame_equal(report.by_series(), whole.by_series())
    found = Report.from_bytes(report.to_bytes()).by("promo").query("sample == 'outOfSample'")
    assert found["promo"].isna().tolist() == [False, False, True]
    assert found["rows"].sum() == whole.counts["outOfSample"]["scored"]
    assert np.average(found["mase"], weights=found["rows"]) == approx(whole["mase"])


def test_bins_and_steps_are_those_of_the_json():
    report = score(*shop(0), bins=[1, 3], **GBM)
    for key, section, kind in (("bin", "bin", str), ("step", "samplesAhead", int)):
        entries = {kind(entry["name"]): entry["outOfSample"]["rmse"] for entry in report.to_dict()[section]}
        assert dict(zip(report.by(key)[key], report.by(key)["rmse"], strict=True)) == approx(entries)
    assert report.by("series")["mae"].tolist() == report.by_series()["mae"].tolist()


def test_a_segment_of_dates_reads_as_dates():
    backtest, sales = shop(0, origins=2)
    assert score(backtest, sales, by="origin", **GBM).by("origin")["origin"].tolist() == ["2024-01-30", "2024-02-03"]


def test_a_brand_is_known_from_the_history_alone():
    backtest, sales = shop(0)
    rows = joined(backtest, sales)
    history = sales[sales["time"] <= backtest["origin"].min()]
    found = score(rows.drop(columns=["brand", "step"]), history, by="brand", **GBM).by("brand")
    assert dict(zip(found["brand"], found["rows"], strict=True)) == rows["brand"].value_counts().to_dict()


def test_a_classifiers_segments_have_their_own_weighted_auc(kernel):
    rows = classified(0)
    report = score(rows, task="classification", by="promo", weight_col="price", **GBM)
    found = Report.from_bytes(report.to_bytes()).by("promo")
    for (_, ours), (_, own) in zip(found.iterrows(), rows.groupby("promo"), strict=True):
        actual, scores, weight = own["actual"], own["gbm"], {"sample_weight": own["price"]}
        assert ours["AUC"] == approx(sk.roc_auc_score(actual, scores, **weight))
        assert ours["averagePrecision"] == approx(sk.average_precision_score(actual, scores, **weight))
        assert ours["f1"] == approx(sk.f1_score(actual, scores >= 0.5, **weight))
        assert ours["accuracy"] == approx(sk.accuracy_score(actual, scores >= 0.5, **weight))
        assert ours["truePositive"] == (actual & (scores >= 0.5)).sum()
    assert report["AUC"] == approx(sk.roc_auc_score(rows["actual"], rows["gbm"], sample_weight=rows["price"]))


def test_weighted_errors_match_scikit_learn(kernel):
    backtest, sales = shop(1)
    sales["price"] = np.random.default_rng(0).random(len(sales)).round(1)
    report, rows = score(backtest, sales, weight_col="price", **GBM), joined(backtest, sales)
    arguments = rows["actual"], rows["gbm"]
    assert report["mae"] == approx(sk.mean_absolute_error(*arguments, sample_weight=rows["price"]))
    assert report["rmse"] == approx(sk.root_mean_squared_error(*arguments, sample_weight=rows["price"]))
    assert report.counts["outOfSample"]["scored"] == len(rows)


@pytest.mark.parametrize("task", ["forecasting", "classification"])
def test_weights_of_1_change_nothing(task):
    rows = (classified(2) if task == "classification" else joined(*shop(2))).assign(one=1)
    assert_same_report(score(rows, weight_col="one", task=task, **GBM), score(rows, task=task, **GBM))


@pytest.mark.parametrize("task", ["forecasting", "classification"])
@pytest.mark.parametrize("seed", range(3))
def test_a_whole_weight_equals_repeating_the_row(seed, task):
    rows = classified(seed) if task == "classification" else joined(*shop(seed))
    rows["times"] = rows["item"] % 3
    copies = pd.concat([rows[rows["times"] > 0], rows.assign(store="again " + rows["store"])[rows["times"] > 1]])
    weighted, repeated = score(rows, weight_col="times", task=task, **GBM), score(copies, task=task, **GBM)
    for metric in (metric.name for metric in repeated.metrics if metric.weighted):
        assert weighted[metric] == approx(repeated[metric]), metric


def test_a_weighted_metric_that_no_row_has_is_null():
    table = pd.DataFrame({"y": [0.0] * 3, "yhat": 1.0, "w": [0.1, 0.2, 0.7]})
    assert (score(table, weight_col="w")["mape"], score(table.assign(w=0), weight_col="w")["mae"]) == (None, None)


def test_a_baseline_replaces_the_naive():
    backtest, sales = shop(0)
    errors = joined(backtest, sales).pipe(lambda rows: rows[["gbm", "ets"]].sub(rows["actual"], axis=0).abs().sum())
    assert score(backtest, sales, baseline_col="ets", **GBM)["skill"] == approx(1 - errors["gbm"] / errors["ets"])


def test_the_naive_does_not_know_the_period_that_an_origin_falls_in():
    days = pd.date_range("2024-01-01", "2024-04-30")
    actuals = pd.DataFrame({"time": days, "y": days.month**2})
    forecast = pd.DataFrame({"origin": [pd.Timestamp("2024-03-10")], "time": pd.Timestamp("2024-04-01"), "yhat": 13})
    report = score(forecast, actuals, aggregate="mean", freq="MS", season=1)
    assert report["skill"] == approx(1 - (16 - 13) / (16 - 4))


def test_a_metric_reads_the_users_columns():
    def lost(rows):
        return np.maximum(-rows.error, 0) * rows["price"] * (rows["brand"] == "acme")

    backtest, sales = shop(0)
    rows = joined(backtest, sales)
    report = score(backtest, sales, metrics=[Metric("lost", {"lost": lost}, columns=["price", "brand"])], **GBM)
    assert report["lost"] == approx(
        ((rows["actual"] - rows["gbm"]).clip(0) * rows["price"] * (rows["brand"] == "acme")).mean()
    )
    with pytest.raises(InputError, match=r"columns=\['price'\]"):
        score(backtest, sales, metrics=[Metric("lost", {"lost": lost})], **GBM)


@pytest.mark.parametrize(
    ("price", "message"),
    [(-1, "1 row has a negative weight"), (np.nan, "without a weight in 'price'"), (np.inf, "infinite")],
)
@pytest.mark.parametrize("in_actuals", [True, False])
def test_bad_weights_are_refused(price, message, in_actuals):
    backtest, sales = shop(0)
    sales.loc[len(sales) - 1, "price"] = price
    with pytest.raises(InputError, match=message):
        score(*((backtest, sales) if in_actuals else [joined(backtest, sales)]), weight_col="price", **GBM)


def test_a_row_that_is_not_scored_needs_no_weight():
    table = pd.DataFrame({"y": [1, np.nan, 3], "yhat": [2, 2, np.nan], "w": [2, np.nan, np.nan]})
    assert score(table, weight_col="w")["mae"] == 1


def test_repeats_must_agree_in_their_segment():
    backtest, sales = shop(0)
    with pytest.raises(InputError, match="2 rows of the forecasts repeat a row but for its value in 'promo'"):
        score(pd.concat([backtest, backtest[:1].assign(promo=~backtest["promo"][:1])]), sales, by="promo", **GBM)
    with pytest.raises(InputError, match="2 rows of the actuals repeat a row but for its value in 'brand'"):
        score(backtest, pd.concat([sales, sales[-1:].assign(brand="other")]), by="brand", **GBM)


def test_mistakes_are_named(monkeypatch):
    backtest, sales = shop(0)
    with pytest.raises(InputError, match="by names 'brnad'.*Did you mean 'brand'"):
        score(backtest, sales, by="brnad", **GBM)
    with pytest.raises(InputError, match="Score again with by='brand'"):
        score(backtest, sales, **GBM).by("brand")
    with pytest.raises(KeyError, match="Did you mean 'mase'"):
        score(backtest, sales, **GBM)["masee"]
    monkeypatch.setattr(sum_tables, "MAX_SEGMENTS", 5)
    with pytest.raises(InputError, match="'store', 'promo' make more segments than the limit of 5"):
        score(backtest, sales, by=["store", "promo"], **GBM)


def test_series_by_step_is_there_once_asked_for():
    backtest, sales = shop(0)
    with pytest.raises(InputError, match=r"by=\['store', 'item'\]"):
        score(backtest, sales, **GBM).by("series", "step")
    assert score(backtest, sales, by=IDS, **GBM).by("series", "step")["rows"].tolist() == [5] * 48


def test_an_absent_zero_is_not_set_apart_from_its_segment():
    sales = pd.DataFrame({"time": [1, 2, 3, 5], "y": [5, 6, 4, 2], "promo": [0, 1, 0, 1], "brand": "x"})
    forecasts = pd.DataFrame({"origin": 2, "time": [3, 4, 5], "yhat": 4.0})
    with pytest.raises(InputError, match="Add the column 'promo' to the forecasts"):
        score(forecasts, sales, absent="zero", by="promo")
    mended = score(forecasts.assign(promo=[0, 0, 1]), sales, absent="zero", by=["promo", "brand"])
    assert mended.by("promo")["mae"].tolist() == [(0 + 4) / 2, 2]
    assert mended.by("brand")["rows"].tolist() == [3]
