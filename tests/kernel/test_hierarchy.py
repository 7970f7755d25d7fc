"""Upper levels and WRMSSE, against sums made with pandas and with hierarchicalforecast."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from aheadscore import InputError, Report, score
from tests.support.shop import HORIZON, IDS, joined, shop
from tests.support.tables import assert_same_report

pytestmark = pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
GBM = {"series_col": IDS, "forecast_col": "gbm"}
LEVELS = {"total": [], "store": ["store"], "item": ["item"], "store/item": IDS}


def by_level(report):
    return report.by("level").set_index("level")


def test_the_worked_example():
    history = {"A": [1, 3, 2, 4, 3, 5], "B": [10, 8, 12, 10, 11, 9]}
    actuals = (
        pd.DataFrame(history).melt(var_name="series", value_name="y", ignore_index=False).reset_index(names="time")
    )
    actuals["price"] = actuals["series"].map({"A": 5, "B": 1})
    forecasts = pd.DataFrame({"series": list("AABB"), "origin": 3, "time": [4, 5, 4, 5], "yhat": [4, 4, 9, 12]})
    report = score(forecasts, actuals, weight_col="price", hierarchy=[[]])
    assert report.by_series()["rmsse"].tolist() == approx([0.577350, 0.901388], abs=1e-6)
    assert by_level(report).loc["total", "rmsse"] == approx(0.912871, abs=1e-6)
    assert report["wrmsse"] == approx(0.813657, abs=1e-6)


@pytest.mark.parametrize(("scale", "expected"), [("first-sale", 0.5), ("history", 0.661438)])
def test_the_history_can_start_at_the_first_sale(scale, expected, kernel):
    actuals = pd.DataFrame({"time": range(10), "y": [0, 0, 0, 0, 2, 4, 2, 4, 3, 5]})
    forecasts = pd.DataFrame({"origin": 7, "time": [8, 9], "yhat": 4})
    assert score(forecasts, actuals, scale=scale)["rmsse"] == approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(2))
def test_each_level_is_the_report_on_the_sums(seed, kernel):
    backtest, sales = shop(seed)
    options = {"baseline_col": "ets", "bins": "calendar", "train_end": "2024-02-03"}
    report = score(backtest, sales, hierarchy=list(LEVELS.values()), **options, **GBM)
    assert_same_report(score(backtest, sales, **options, **GBM), without_wrmsse(report))
    found = Report.from_bytes(report.to_bytes()).by("level", "bin")
    assert found["level"].unique().tolist() == list(LEVELS)
    for name, ids in LEVELS.items():
        forecasts = backtest.groupby([*ids, "origin", "time"], as_index=False)[["gbm", "ets"]].sum()
        actuals = sales.groupby([*ids, "time"], as_index=False)["actual"].sum()
        expected = score(forecasts, actuals, series_col=ids, forecast_col="gbm", **options).by("bin")
        pd.testing.assert_frame_equal(
            found[found["level"] == name].drop(columns="level").reset_index(drop=True), expected
        )


def without_wrmsse(report):
    return Report(report.sum_tables, report.settings, [metric for metric in report.metrics if metric.name != "wrmsse"])


def m5(backtest, sales):
    """As the competitors' guide defines it."""
    origin, found = backtest["origin"].min(), []
    sales = sales.assign(all=0, dollars=sales["actual"] * sales["price"])
    for ids in (["all", *kept] for kept in LEVELS.values()):
        daily = sales.groupby([*ids, "time"])[["actual", "dollars"]].sum()
        actual, dollars = (daily[name].unstack("time") for name in ("actual", "dollars"))
        history, forecast = (
            actual.loc[:, :origin],
            backtest.assign(all=0).groupby([*ids, "time"])["gbm"].sum().unstack("time"),
        )
        scale = history.where(history.cumsum(axis=1) > 0).diff(axis=1).pow(2).mean(axis=1)
        rmsse = np.sqrt((forecast - actual[forecast.columns]).pow(2).mean(axis=1) / scale)
        found.append(np.average(rmsse, weights=dollars.loc[:, :origin].iloc[:, -HORIZON:].sum(axis=1)))
    return found


@pytest.mark.parametrize("seed", range(2))
def test_wrmsse_is_m5s(seed, kernel):
    backtest, sales = shop(seed, origins=1)
    sales.loc[(sales["item"] == 1) & (sales["time"] < "2024-01-12"), ["actual", "price"]] = [0, np.nan]
    options = {"weight_col": "price", "season": 1, "scale": "first-sale", "hierarchy": ["total", "store", "item"]}
    report, expected = score(backtest, sales, **options, **GBM), m5(backtest, sales)
    assert (by_level(report)["wrmsse"].tolist(), report["wrmsse"]) == (approx(expected), approx(np.mean(expected)))
    assert Report.from_bytes(report.to_bytes())["wrmsse"] == report["wrmsse"]
    assert not any("wrmsse" in note for note in report.notes)


def test_levels_match_hierarchicalforecast():
    from hierarchicalforecast.evaluation import evaluate
    from hierarchicalforecast.utils import aggregate
    from utilsforecast.losses import mae

    backtest, sales = shop(0)
    rows = joined(backtest, sales).rename(columns={"time": "ds", "actual": "y"}).assign(top="all").astype({"item": str})
    summed, _, tags = aggregate(rows, [["top"], ["top", "store"], ["top", *IDS]], target_cols=("y", "gbm"))
    theirs = evaluate(summed, [mae], tags, models=["gbm"])
    ours = score(backtest, sales, hierarchy=[[], ["store"]], **GBM).by("level")
    assert ours["mae"].tolist() == approx(theirs["gbm"].tolist()[:3])


@pytest.mark.parametrize("with_actuals", [True, False])
@pytest.mark.parametrize("lose", [lambda rows: rows[:-1], lambda rows: rows.assign(gbm=rows["gbm"][:-1])])
def test_a_sum_that_lacks_a_member_is_counted_and_not_scored(lose, with_actuals):
    backtest, sales = shop(0)
    rows = joined(backtest, sales)
    report = score(*((lose(backtest), sales) if with_actuals else [lose(rows)]), hierarchy=[[], ["store"]], **GBM)
    totals = rows.groupby("time")[["gbm", "actual"]].sum()[:-1]
    assert by_level(report)["rows"].tolist() == [19, 59, 239]
    assert by_level(report).loc["total", "mae"] == approx((totals["gbm"] - totals["actual"]).abs().mean())
    assert "Not scored at the level total, for want of a member's forecast: 1 sum." in report.notes


def test_an_item_is_part_of_its_sums_from_its_launch_to_its_end(kernel):
    backtest, sales = shop(0)
    launch, end = backtest["origin"].unique()[[1, 3]]
    backtest = backtest[(backtest["item"] != 0) | ((backtest["origin"] >= launch) & (backtest["origin"] < end))]
    sales = sales[(sales["item"] != 0) | ((sales["time"] > launch) & (sales["time"] <= end))]
    summed = backtest.groupby(["origin", "time"], as_index=False)["gbm"].sum()
    expected = score(summed, sales.groupby("time", as_index=False)["actual"].sum())
    found = by_level(score(backtest, sales, hierarchy=[[]], **GBM)).loc["total"]
    assert (found["rows"], found["mase"]) == (20, approx(expected["mase"]))


def test_a_sum_that_lacks_an_actual_is_not_scored():
    backtest, sales = shop(0)
    assert by_level(score(backtest, sales[:-1], hierarchy=[[]], **GBM)).loc["total", "rows"] == 19


def test_a_level_must_be_made_of_series_columns():
    with pytest.raises(InputError, match=r"'brand' is not one of them.*series_col=\['store', 'item', 'brand'\]"):
        score(*shop(0), hierarchy=[["brand"]], **GBM)
    backtest, sales = shop(0)
    report = score(
        joined(backtest, sales), sales, hierarchy=[["brand"]], forecast_col="gbm", series_col=[*IDS, "brand"]
    )
    assert by_level(report)["rows"].to_dict() == {"brand": 40, "store/item/brand": 240}


def test_each_upper_series_has_its_row():
    found = score(*shop(0), hierarchy=[[], ["store"]], **GBM).by("level", "series")
    assert found.groupby("level", sort=False)[IDS].count().values.tolist() == [[0, 0], [3, 0], [12, 12]]


@pytest.mark.parametrize("sold", [{"b": {4: 1.0}}, {}, {"b": {3: np.nan, 4: 1.0}}])
def test_with_absent_zeros_an_item_adds_nothing_before_its_first_row(sold, kernel):
    sold = {"a": {1: 5.0, 2: 6.0, 3: 7.0, 4: 8.0}, **sold}
    rows = [(name, time, value) for name, own in sold.items() for time, value in own.items()]
    sales = pd.DataFrame(rows, columns=["series", "time", "y"])
    forecasts = pd.DataFrame({"series": [*"aabb"], "origin": 2, "time": [3, 4, 3, 4], "yhat": [7, 8, 2, 4]})
    report = score(forecasts, sales, absent="zero", hierarchy=["total"])
    totals = sales.groupby("time")["y"].sum(skipna=False)[[3, 4]]
    errors = (totals - [9, 12]).abs().dropna()
    assert by_level(report).loc["total", ["rows", "mae"]].tolist() == [len(errors), errors.mean()]
    assert any("for want of a member's actual: 1 sum" in note for note in report.notes) == totals.hasnans
