import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import aheadscore
from aheadscore import InputError, Metric, compare, rank, rows, score
from aheadscore.api import score_models
from tests.support.shop import IDS, MODELS, shop
from tests.support.tables import assert_same_report


@pytest.fixture
def six():
    """Six forecasts for two shops, with a column that no option names."""
    forecasts = pd.DataFrame({"series": list("aaaabb"), "origin": [3, 3, 4, 4, 3, 3], "time": [4, 5, 5, 6, 4, 5]})
    actuals = pd.DataFrame({"series": list("aaaaabbbbb"), "time": [1, 2, 3, 4, 5] * 2})
    return (
        forecasts.assign(forecast=[5, 9, 8, 9, 30, 50], planner="kim"),
        actuals.assign(y=[1, 3, 5, 6, 7, 10, 20, 30, 40, 30]),
    )


def test_the_columns_and_what_they_hold(six):
    found = rows(*six)
    assert list(found) == [
        "series",
        "origin",
        "time",
        "step",
        "sample",
        "actual",
        "forecast",
        "naive",
        "scale",
        "squared_scale",
    ]
    assert found["step"].tolist() == [1, 2, 1, 2, 1, 2] and set(found["sample"]) == {"outOfSample"}
    assert found["actual"].tolist() == approx([6, 7, 7, np.nan, 40, 30], nan_ok=True)
    assert found["naive"].tolist() == [5, 5, 6, 6, 30, 30]
    assert found["scale"].tolist() == approx([2, 2, 5 / 3, 5 / 3, 10, 10])
    assert found["squared_scale"].tolist() == approx([4, 4, 3, 3, 100, 100])
    assert json.loads(json.dumps(found.attrs)) == found.attrs


def test_a_subset_keeps_each_rows_scale(six):
    found = rows(*six)
    report = score(found[found.time == 5])
    assert (report["mae"], report["mase"]) == approx((23 / 3, (1 + 0.6 + 2) / 3))


def test_times_come_from_steps_and_origins_from_times(six):
    forecasts, actuals = six
    stepped = forecasts.assign(step=forecasts.time - forecasts.origin)
    for table in (stepped.drop(columns="time"), stepped.drop(columns="origin")):
        assert rows(table, actuals)[["origin", "time"]].equals(forecasts[["origin", "time"]])
    alone = rows(forecasts[4:].drop(columns="origin"), actuals)
    assert alone["step"].isna().all() and alone["origin"].isna().all()


def test_later_options_win():
    backtest, sales = shop(0)
    options = {"series_col": IDS, "forecast_col": "gbm"}
    found = rows(backtest, sales, **options, by=["brand", "promo"], weight_col="price")
    later = {"by": "promo", "bins": 2, "metrics": ["mase", "skill"]}
    assert_same_report(score(found, **later), score(backtest, sales, **options, **later, weight_col="price"))
    assert score(found, where={"brand": "acme"})["mae"] == approx(score(found).by("brand")["mae"][0])
    assert score(found, by="store").by("store")["rows"].tolist() == [80, 80, 80]
    assert score(found.assign(plan=found["actual"] + 100), baseline_col="plan")["skill"] > 0.98


def test_a_step_is_not_applied_again():
    days = pd.date_range("2024-01-01", periods=28)
    sales = pd.DataFrame({"time": days, "actual": np.arange(28.0)})
    daily = pd.DataFrame({"origin": days[13], "time": days[14:], "forecast": 20.0})
    options = {"aggregate": "sum", "freq": "W"}
    found = rows(daily, sales, **options)
    assert found["actual"].tolist() == [119, 168]
    assert score(found, **options)["mae"] == score(found)["mae"] == (21 + 28) / 2


@pytest.mark.parametrize("later", [{"season": 2}, {"scale": "window"}, {"train_end": 4}, {"absent": "zero"}])
def test_an_option_that_the_rows_cannot_honour_is_refused(six, later):
    with pytest.raises(InputError, match=f"{next(iter(later))}=.* cannot be applied to rows that are scored already"):
        score(rows(*six), **later)
    assert score(rows(*six, **later), **later).to_dict() == score(*six, **later).to_dict()


def test_rows_take_no_actuals_and_no_other_kind_of_table(six):
    with pytest.raises(InputError, match="take no table of actuals"):
        score(rows(*six), six[1])
    with pytest.raises(InputError, match="only with other such rows"):
        compare(rows(*six), six[0])
    with pytest.raises(InputError, match="differ in season: 1, 2"):
        compare(rows(*six), rows(*six, season=2))
    with pytest.raises(InputError, match="lost the columns 'scale'"):
        score(rows(*six).drop(columns="scale"))


def test_rows_without_their_settings_are_not_taken_for_a_plain_table(six, tmp_path):
    found = rows(*six)
    found.to_csv(tmp_path / "rows.csv", index=False)
    for table in (tmp_path / "rows.csv", pl.from_pandas(found)):
        with pytest.raises(InputError, match="settings are gone"):
            score(table)
    read = pd.read_csv(tmp_path / "rows.csv")
    assert score(read.drop(columns=["naive", "scale", "squared_scale"]))["mae"] == 6.8
    read.attrs = found.attrs
    assert score(read)["mase"] == approx(1.02)


def test_two_tables_of_rows_compare_as_their_forecasts():
    backtest, sales = shop(1, origins=9)
    tables = [backtest.drop(columns=MODELS).assign(forecast=backtest[model]) for model in MODELS[:2]]
    tables[1] = tables[1][7:]
    kept = [rows(table, sales, series_col=IDS) for table in tables]
    direct, again = compare(*tables, sales, "mase", series_col=IDS), compare(*kept, metric="mase")
    assert (again.counts, again.p_value, again.difference) == (
        direct.counts,
        approx(direct.p_value),
        approx(direct.difference),
    )


def test_names_that_are_taken_give_way_and_new_columns_are_models():
    backtest, sales = (table.rename(columns={"store": "scale"}) for table in shop(2))
    options = {"series_col": ["scale", "item"], "forecast_col": MODELS}
    found = rows(backtest, sales, **options)
    assert {"series_scale", "model_naive", "naive"} < set(found)
    pd.testing.assert_frame_equal(rank(found).to_frame(), rank(backtest, sales, **options).to_frame())
    assert rank(found.assign(truth=found["actual"]), forecast_col=["gbm", "truth"]).best == "truth"
    with pytest.raises(InputError, match="several models.*forecast_col='gbm'"):
        score(found)
    assert score(found, forecast_col="naive").by("series").columns[1] == "scale"


def test_levels_are_those_of_the_whole_table_or_none():
    backtest, sales = shop(3)
    options = {"series_col": IDS, "forecast_col": "gbm", "hierarchy": ["total", "store"]}
    found = rows(backtest, sales, **options)
    assert score(rows(found))["wrmsse"] == approx(score(backtest, sales, **options)["wrmsse"])
    for changed in (found[1:], found.assign(gbm=found["gbm"] + 1)):
        report = score(changed)
        assert "wrmsse" not in report and any("upper levels" in note for note in report.notes)
        with pytest.raises(InputError, match="Upper levels need the history"):
            score(changed, hierarchy=["total"])


def test_each_of_several_models_gets_its_own_levels():
    backtest, sales = shop(4)
    backtest.loc[3, "ets"] = np.nan
    options = {"series_col": IDS, "hierarchy": ["store"]}
    with pytest.warns(aheadscore.MissingForecastWarning):
        reports = score_models(backtest, sales, options | {"forecast_col": MODELS}, False, False, False).reports
        for model, report in reports.items():
            pd.testing.assert_frame_equal(
                report.by("level"), score(backtest, sales, **options, forecast_col=model).by("level")
            )


def test_repeats_are_counted_and_not_kept(six):
    forecasts, actuals = six
    found = rows(pd.concat([forecasts, forecasts[:2]]), actuals)
    assert len(found) == 6
    assert [score(table).counts["outOfSample"]["duplicates"] for table in (found, found[2:])] == [2, 0]


def test_a_metric_of_ones_own_is_not_carried_but_its_columns_are():
    backtest, sales = shop(5)
    cost = Metric("cost", {"cost": lambda rows: rows.abs_error * rows["price"]}, columns=["price"])
    options = {"series_col": IDS, "forecast_col": "gbm", "metrics": ["mae", cost]}
    found = rows(backtest, sales, **options)
    assert [metric.name for metric in score(found).metrics] == ["mae"]
    assert_same_report(score(found, metrics=[cost]), score(backtest, sales, **options))


def test_an_events_id_is_kept_as_a_hash():
    log = pd.DataFrame({"order": ["a1", "a2", "a3"], "time": "2024-05-01 08:13:02", "forecast": [0.9, 0.2, 0.6]})
    labels = pd.DataFrame({"order": ["a2", "a1"], "actual": ["ok", "fraud"]})
    options = {"task": "classification", "id_col": "order", "positive": "fraud"}
    found = rows(log, labels, **options)
    assert list(found) == ["event", "origin", "time", "step", "sample", "actual", "forecast"]
    assert found["event"].nunique() == 3 and "a1" not in found.to_csv() + json.dumps(found.attrs)
    assert score(found, threshold=0.95)["accuracy"] == 0.5
    assert compare(found, rows(log[::-1].assign(forecast=0.5), labels, **options)).rows == 2


def test_a_backtests_table_carries_its_names_through_parquet(tmp_path):
    history = pd.DataFrame({"shop": "a", "day": np.arange(12), "sold": np.arange(12.0)})
    names = {"series_col": "shop", "time_col": "day", "actual_col": "sold"}
    table = aheadscore.backtest(lambda past, horizon: [past["sold"].iloc[-1]] * horizon, history, 2, 3, **names)
    table.to_parquet(tmp_path / "backtest.parquet")
    assert score(tmp_path / "backtest.parquet", history)["mae"] == 1.5


def test_rows_of_a_table_that_is_split_on_disk(on_disk):
    backtest, sales = shop(6)
    options = {"series_col": IDS, "forecast_col": "gbm", "hierarchy": ["item"], "by": "brand"}
    assert_same_report(score(rows(on_disk(backtest), on_disk(sales), **options)), score(backtest, sales, **options))
