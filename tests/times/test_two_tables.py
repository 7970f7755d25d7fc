"""Forecasts beside actuals of another resolution, stamp or spelling, and actuals with absent or revised rows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from aheadscore import InputError, compare, score
from aheadscore.table import survey
from tests.support.tables import assert_same_report, names

ZONE = "Europe/Berlin"


def table(start, freq, tz=None, **columns):
    rows = max(len(values) for values in columns.values() if not np.isscalar(values) and hasattr(values, "__len__"))
    found = pd.DataFrame({"time": pd.date_range(start, periods=rows, freq=freq, tz=tz), **columns})
    return found.assign(origin=pd.Timestamp(columns["origin"], tz=tz)) if "origin" in columns else found


def by_step(report, metric="mae"):
    return {int(entry["name"]): entry["outOfSample"][metric] for entry in report.to_dict()["samplesAhead"]}


QUARTER_HOURS = table("2024-06-01 09:00", "15min", actual=np.arange(-30.0, 130, 10))
HOURLY = table("2024-06-01 10:00", "h", origin="2024-06-01 09:00", forecast=[25, 65, 105])
DAYS = table("2024-01-01", "D", actual=[10] * 21)
WEEKLY = table("2024-01-08", "7D", origin="2024-01-01", forecast=[70, 70])


def test_finer_actuals_are_refused_and_both_fixes_work():
    with pytest.raises(
        InputError, match="(?s)spaced by 'h' and the actuals by '15min'.*aggregate='mean'.*freq='15min'"
    ):
        score(HOURLY, QUARTER_HOURS)
    assert by_step(score(HOURLY, QUARTER_HOURS, aggregate="mean")) == {1: 0, 2: 0, 3: 0}
    assert by_step(score(HOURLY, QUARTER_HOURS, freq="15min")) == {4: 15, 8: 15, 12: 15}
    with pytest.raises(InputError, match="(?s)off the grid.*aggregate="):
        score(HOURLY, QUARTER_HOURS, freq="h")


@pytest.mark.parametrize("settling", [{"step": [4, 8, 12]}, {"actual": [10, 50, 90]}])
@pytest.mark.parametrize("origin", [True, False])
def test_steps_or_own_actuals_can_show_that_forecasts_are_for_single_samples(settling, origin):
    forecasts = HOURLY.assign(**settling)
    assert score(forecasts if origin else forecasts.drop(columns="origin"), QUARTER_HOURS)["mae"] == 15


@pytest.mark.parametrize("column", [{"step": [1, 2, 3]}, {"actual": [25, 65, 105]}])
def test_steps_or_own_actuals_of_whole_periods_settle_nothing(column):
    with pytest.raises(InputError, match="aggregate="):
        score(HOURLY.assign(**column), QUARTER_HOURS)
    assert score(HOURLY.assign(**column), QUARTER_HOURS, aggregate="mean")["mae"] == 0


def test_weekly_totals_need_aggregate_and_a_stamp():
    with pytest.raises(InputError, match="(?s)aggregate='sum'.*stamp="):
        score(WEEKLY, DAYS)
    with pytest.raises(InputError, match="(?s)stamped on Mondays.*stamp='start'"):
        score(WEEKLY, DAYS, aggregate="sum")
    report = score(WEEKLY, DAYS, aggregate="sum", stamp="start")
    assert (by_step(report), report.settings["freq"], report.settings["aggregate"]) == ({1: 0, 2: 0}, "W", "sum")


@pytest.mark.parametrize("days", [[0, 10, 21], [0, 21, 40, 77, 120]])
def test_days_with_few_sales_are_still_finer_than_weeks(days):
    sold = table("2023-12-25", "D", actual=[10] * 130).iloc[days]
    with pytest.raises(InputError, match="aggregate="):
        score(WEEKLY, sold)


def sales(start, freq, periods, tz=None, series=3):
    times, rng = pd.date_range(start, periods=periods, freq=freq, tz=tz), np.random.default_rng(0)
    rows = [pd.DataFrame({"series": f"s{n}", "time": times, "actual": rng.random(periods)}) for n in range(series)]
    return pd.concat(rows, ignore_index=True)


@pytest.mark.parametrize(
    ("fine", "rule", "stamp"),
    [
        (("2024-01-03", "D", 120), {"rule": "W-SUN"}, "end"),
        (("2024-01-04", "D", 120), {"rule": "W-WED", "closed": "left", "label": "left"}, "start"),
        (("2024-01-03", "B", 120), {"rule": "W-FRI"}, "end"),
        (("2022-01-10", "D", 900), {"rule": "MS"}, None),
        (("2022-01-10", "B", 700), {"rule": "ME"}, None),
        (("2015-02-01", "MS", 100), {"rule": "QE-NOV"}, None),
        (("2015-02-28", "ME", 100), {"rule": "QS"}, None),
        (("2024-03-12 05:00", "h", 24 * 23, ZONE), {"rule": "D"}, None),
        (("2024-10-08 05:00", "h", 24 * 23, ZONE), {"rule": "D"}, None),
        (("2024-10-26 05:15", "15min", 200, ZONE), {"rule": "h"}, None),
        (("2024-01-01 05:30", "15min", 200), {"rule": "h", "closed": "right", "label": "right"}, "end"),
    ],
    ids=str,
)
@pytest.mark.parametrize("how", ["sum", "mean"])
def test_aggregated_actuals_are_pandas_resampled_ones(fine, rule, stamp, how, monkeypatch):
    monkeypatch.setattr(survey, "GLANCE", 50)
    actuals = sales(*fine)
    coarse = actuals.set_index("time").groupby("series")["actual"].resample(**rule).agg(how).reset_index()
    periods = coarse["time"].unique()
    coarse = coarse[coarse["time"].isin(periods[1:-1])]
    forecasts = coarse[coarse["time"] > periods[-7]].drop(columns="actual").assign(origin=periods[-7], forecast=1.0)
    report = score(forecasts, actuals.sample(frac=1, random_state=0), aggregate=how, stamp=stamp, season=1)
    expected = score(forecasts, coarse, season=1)
    assert by_step(report) == approx(by_step(expected))
    assert report["mase"] == approx(expected["mase"])


@pytest.mark.parametrize("spoil", [lambda days: days.drop(16), lambda days: days.assign(actual=[10] * 20 + [None])])
def test_an_incomplete_period_has_no_actual(spoil):
    report = score(WEEKLY, spoil(DAYS), aggregate="sum", stamp="start")
    assert (report["mae"], report.counts["outOfSample"]["missingActual"]) == (0, 1)


def test_a_single_day_is_not_taken_for_its_weeks_total():
    assert score(WEEKLY, DAYS[7:8], aggregate="sum", stamp="start").counts["outOfSample"]["missingActual"] == 2


def test_weeks_that_are_pandas_periods_need_no_stamp():
    weeks = pd.DataFrame({"time": pd.period_range("2024-01-08", periods=2, freq="W"), "forecast": 71})
    assert score(weeks, DAYS, aggregate="sum")["mae"] == 1


def test_lines_of_actuals_are_added_and_copies_refused():
    options = {"aggregate": "sum", "stamp": "start"}
    assert score(WEEKLY, pd.concat([DAYS, DAYS.assign(actual=3)]), **options)["mae"] == 21
    with pytest.raises(InputError, match="equal in every column"):
        score(WEEKLY, pd.concat([DAYS, DAYS]), **options)


@pytest.mark.parametrize("horizon", ["origin", "step"])
def test_finer_forecasts_are_combined_and_step_one_is_the_first_whole_period(horizon):
    actuals = table("2024-01-01", "D", actual=np.arange(35.0))
    forecasts = table(
        "2024-01-18", "D", origin="2024-01-17", forecast=np.arange(17.0, 35) + np.repeat([9, 1, 2], [4, 7, 7])
    )
    if horizon == "step":
        forecasts = forecasts.drop(columns="origin").assign(step=range(1, 19))
    report = score(forecasts, actuals, aggregate="sum", freq="W", season=1)
    assert by_step(report) == {1: 7, 2: 14}
    assert by_step(report, "mase") == approx({1: 7 / 49, 2: 14 / 49})
    assert any("incomplete period" in note and "1 out-of-sample row" in note for note in report.notes)


def test_the_period_that_holds_the_origin_never_reaches_the_scale():
    actuals = table("2024-01-01", "D", actual=np.repeat([1.0, 2, 100, 3], 7))
    forecasts = table("2024-01-18", "D", origin="2024-01-17", forecast=[4.0] * 11)
    assert score(forecasts, actuals, aggregate="sum", freq="W", season=1)["mase"] == approx(1)


def test_two_origins_in_one_period_stay_two_forecasts_of_two_models():
    hours = table("2024-01-01", "h", actual=[1.0] * 72)
    issued = [
        hours[hours["time"] > origin].assign(origin=pd.Timestamp(origin))
        for origin in ("2024-01-01 06:00", "2024-01-01 23:00")
    ]
    found = compare(
        pd.concat(issued).assign(a=2.0, b=4.0), champion_col="a", challenger_col="b", aggregate="sum", freq="D"
    )
    assert (found.rows, found.difference) == (4, 48)


def test_coarser_actuals_are_refused_and_the_fix_works():
    forecasts = table("2024-01-08", "h", origin="2024-01-07 23:00", forecast=[0.5] * 48)
    with pytest.raises(InputError, match="aggregate='sum'.*freq='D'"):
        score(forecasts, DAYS)
    assert by_step(score(forecasts, DAYS, aggregate="sum", freq="D")) == {1: 2, 2: 2}


def test_weights_segments_baselines_and_draws_are_combined_too():
    forecasts = table("2024-01-08", "D", origin="2024-01-07", naive=[8.0] * 14, price=np.repeat([1.0, 3], 7), brand="x")
    forecasts["draws"] = [[9.0, 11, 13]] * 7 + [[10.0, 12, 14]] * 7
    options = {"weight_col": "price", "baseline_col": "naive", "by": "brand", "aggregate": "sum", "freq": "W"}
    report = score(forecasts, DAYS, forecast_col="draws", **options)
    assert (report["mae"], report["skill"]) == approx((12.25, 1 - 12.25 / 14))
    with pytest.raises(InputError, match="another value in 'brand'"):
        score(forecasts.assign(brand=list("xy") * 7), DAYS, forecast_col="draws", **options)


def test_quantiles_are_scored_against_combined_actuals_but_never_combined():
    assert score(WEEKLY.assign(q10=60, q90=80), DAYS, aggregate="sum", stamp="start")["coverage80"] == 1
    daily = table("2024-01-08", "D", origin="2024-01-07", forecast=[10] * 7, q10=9, q90=11)
    with pytest.raises(InputError, match="Quantiles do not add"):
        score(daily, DAYS, aggregate="sum", freq="W")


def test_weeks_do_not_add_up_to_months():
    monthly = table("2024-02-01", "MS", origin="2024-01-01", forecast=[1, 1])
    with pytest.raises(InputError, match="do not fill periods"):
        score(monthly, sales("2024-01-01", "W", 20, series=1).drop(columns="series"), aggregate="sum")


@pytest.mark.parametrize("history", [3, 60])
@pytest.mark.parametrize("freqs", [("ME", "MS"), ("MS", "ME"), ("QE", "QS"), ("YS", "YE"), ("BME", "MS")])
def test_months_quarters_and_years_match_by_period(freqs, history):
    own, other = (pd.date_range("1960-01-01", periods=history + 3, freq=freq) for freq in freqs)
    actuals = pd.DataFrame({"time": other, "actual": 10.0 * np.arange(len(other))})
    forecasts = pd.DataFrame(
        {"time": own[-3:], "origin": own[-4], "forecast": actuals["actual"][-3:] + np.arange(1, 4)}
    )
    report = score(forecasts, actuals, season=1)
    assert (by_step(report), report["mase"]) == ({1: 1, 2: 2, 3: 3}, approx(0.2))
    assert score(forecasts.head(1), actuals)["mae"] == 1
    challenger = forecasts.assign(time=other[-3:], origin=other[-4])
    assert compare(forecasts, challenger, actuals).rows == 3


def test_month_starts_stored_in_another_zone_are_not_the_month_befores_end():
    actuals = table("2023-11-01", "MS", ZONE, actual=[1, 2, 3, 4, 5])
    forecasts = table("2024-02-01", "MS", "UTC", origin="2024-01-01", forecast=[4, 5])
    with pytest.raises(InputError, match="none can meet"):
        score(forecasts, actuals.assign(time=actuals["time"].dt.tz_convert("UTC")))


@pytest.mark.parametrize("weeks", [7, 200])
@pytest.mark.parametrize("rows", [1, 3])
def test_weeks_on_other_weekdays_are_refused_and_moving_them_works(weeks, rows):
    actuals = table("2024-01-01", "7D", actual=10.0 * np.arange(weeks))
    forecasts = table("2024-01-28", "7D", origin="2024-01-21", forecast=[42, 52, 62][:rows])
    with pytest.raises(InputError, match="forecasts are for Sundays .* actuals for Mondays"):
        score(forecasts, actuals)
    day = pd.Timedelta("1D")
    assert score(forecasts.assign(time=forecasts["time"] + day, origin=forecasts["origin"] + day), actuals)["mae"] == 2


def test_business_days_stored_in_utc_ask_for_their_zone():
    days = pd.date_range("2024-01-01", periods=20, freq="B", tz=ZONE).tz_convert("UTC")
    forecasts = pd.DataFrame({"time": days[1:], "origin": days[0], "actual": range(19), "forecast": 1})
    with pytest.raises(InputError, match="business days.*timezone="):
        score(forecasts)
    assert names(score(forecasts, timezone=ZONE))[-1] == "19"


def with_ids(forecast_ids, actual_ids):
    forecasts = pd.DataFrame({"item_id": forecast_ids, "time": 3, "origin": 2, "forecast": 4.0})
    return forecasts, pd.concat(pd.DataFrame({"item_id": actual_ids, "time": t, "actual": t}) for t in (1, 2, 3))


@pytest.mark.parametrize(("own", "other"), [("6", "06"), (6, "06"), ("6.0", "6"), ("sku", "SKU")])
def test_ids_that_only_look_alike_are_refused(own, other):
    with pytest.raises(InputError, match=f"1 row of the forecasts has an id .* '{own}' for '{other}'"):
        score(*with_ids([own, type(own)(48)], [other, "48"]))


def test_other_series_without_actuals_are_named():
    report = score(*with_ids(["6", "06", "7"], ["06", "48"]))
    assert "Not in the table of actuals: 2 series ('6', '7')." in report.notes
    assert report["mae"] == 1


SPARSE = pd.DataFrame(
    {"item_id": "a", "time": pd.to_datetime([f"2024-03-0{day}" for day in "1347"]), "actual": [2, 3, 2, 2]}
)
FLAT = table("2024-03-04", "D", origin="2024-03-03", item_id="a", forecast=[2] * 4)


def test_absent_rows_are_zeros_in_outcomes_and_history():
    report = score(FLAT, SPARSE, absent="zero", season=1)
    assert (report["mae"], report["mase"], report.counts["outOfSample"]["scored"]) == (1, approx(0.4), 4)
    assert score(FLAT, SPARSE).counts["outOfSample"]["missingActual"] == 2


def test_rare_sales_are_on_the_grid_of_their_forecasts():
    sold = table("2023-01-01", "D", item_id="a", actual=[2] * 432).iloc[[*np.arange(28).cumsum()[13:], 431]]
    assert score(FLAT[:2], sold, absent="zero")["mae"] == 2


def test_forecasts_that_meet_only_holes_are_refused_and_the_fix_works():
    with pytest.raises(InputError, match="(?s)2 rows lie within the times of the actuals.*absent='zero'"):
        score(FLAT[1:3], SPARSE)
    assert score(FLAT[1:3], SPARSE, absent="zero")["mae"] == 2


def test_zeros_run_from_a_series_first_row_to_the_last_time_of_any_series():
    other = pd.DataFrame({"item_id": ["unforecast"], "time": pd.Timestamp("2024-03-06"), "actual": 1})
    actuals = pd.concat([SPARSE[1:2], other]).assign(brand=["x", "y"])
    forecasts = table("2024-03-02", "D", origin="2024-03-01", item_id="a", forecast=[2] * 6)
    report = score(forecasts, actuals, absent="zero", by="brand")
    assert (report["mae"], report.counts["outOfSample"]["missingActual"]) == (7 / 4, 2)
    assert report.by("brand").set_index("brand")["rows"].to_dict() == {"x": 4}


def test_an_empty_cell_or_an_actual_that_the_forecasts_bring_is_no_absent_row():
    blank = pd.concat([SPARSE, SPARSE.head(1).assign(time=pd.Timestamp("2024-03-05"), actual=np.nan)])
    report = score(FLAT.assign(actual=[None, None, 5, None]), blank, absent="zero")
    assert (report["mae"], report.counts["outOfSample"]["missingActual"]) == (1, 1)


def test_zeros_complete_the_periods_that_are_combined():
    report = score(WEEKLY, DAYS.iloc[[0, 8, 20]], absent="zero", aggregate="sum", stamp="start")
    assert by_step(report) == {1: 60, 2: 60}


@pytest.mark.parametrize(
    "vintages", [pd.to_datetime(["2024-06-30", "2024-12-31", "2024-09-30"]), [1, 10, 9], ["v1", "v10", "v9"]]
)
def test_the_latest_vintage_counts(vintages):
    times = pd.to_datetime(["2024-03-31", "2024-06-30", "2024-06-30"])
    actuals = pd.DataFrame({"time": times, "vintage": vintages, "actual": [100, 102, 101]})
    forecasts = pd.DataFrame({"time": times[1:2], "origin": times[0], "forecast": 103})
    with pytest.raises(InputError, match="vintage_col"):
        score(forecasts, actuals)
    assert score(forecasts, actuals, vintage_col="vintage")["mae"] == 1
    report = score(forecasts.merge(actuals), vintage_col="vintage", freq="QE")
    assert (report["mae"], report.counts["outOfSample"]["scored"]) == (1, 1)


@pytest.mark.parametrize(("vintages", "message"), [([1, 1], "different actuals"), (["first", "final"], "no order")])
def test_vintages_that_do_not_say_which_is_later_are_refused(vintages, message):
    actuals = pd.DataFrame({"time": 1, "vintage": vintages, "actual": [1, 2]})
    with pytest.raises(InputError, match=message):
        score(pd.DataFrame({"time": [1], "forecast": 1}), actuals, vintage_col="vintage")


@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
def test_a_series_that_is_constant_but_for_rounding_has_no_scale(size):
    history = pd.DataFrame({"series": list("aaabbb"), "time": [1, 2, 3] * 2, "y": [1, 2, 3, 0.3, 0.1 + 0.2, 0.3]})
    forecasts = pd.DataFrame({"series": ["a", "b"], "time": 4, "origin": 3, "y": [4, 0.3], "yhat": [5, 0.4]})
    history["y"] *= size
    forecasts[["y", "yhat"]] *= size
    report = score(forecasts, history)
    assert (report["mase"], report.counts["outOfSample"]["noScale"]) == (approx(1), 1)


def test_aggregate_changes_nothing_where_no_table_is_finer():
    days = table("2024-02-20", "D", actual=range(21))
    assert_same_report(score(FLAT, days, aggregate="sum"), score(FLAT, days))


TEN_A_DAY = table("2024-01-01", "D", y=np.full(182, 10.0))


@pytest.mark.parametrize(
    ("period", "total", "options"),
    [
        ("2024-04", 300, {}),
        ("Apr 2024", 300, {}),
        (202404, 300, {"date_format": "%Y%m"}),
        ("Apr-24", 300, {"date_format": "%b-%y"}),
        (pd.Period("2024-04"), 300, {}),
        ("2024-W10", 70, {}),
        ("2024Q1", 910, {}),
    ],
)
def test_one_named_period_is_not_scored_against_one_day(period, total, options):
    forecast = pd.DataFrame({"time": [period], "forecast": total + 1})
    sales = TEN_A_DAY.assign(time=TEN_A_DAY["time"].dt.strftime("%d.%m.%Y"))
    with pytest.raises(InputError, match="aggregate='sum'"):
        score(forecast, sales, **options)
    assert score(forecast, sales, aggregate="sum", **options)["mae"] == 1


def test_a_quarter_may_be_named_by_its_first_month():
    actuals = pd.DataFrame({"time": ["2023-07", "2023-10", "2024-01", "2024-04"], "y": [1, 2, 3, 4]})
    report = score(pd.DataFrame({"origin": ["2024-01"], "time": "2024-04", "forecast": 6}), actuals)
    assert by_step(report) == {1: 2}


def test_an_iso_week_runs_from_monday_whichever_end_the_hours_mark():
    hours = table("2024-01-01 01:00", "h", y=np.repeat([1, 2, 3, 4], 168))
    weeks = pd.DataFrame({"time": ["2024-W02", "2024-W03"], "forecast": [2 * 168, 3 * 168]})
    assert score(weeks, hours, aggregate="sum", stamp="end")["mae"] == 0


@pytest.mark.parametrize(("code", "first_day"), [("%W", "2024-01-01"), ("%U", "2024-01-07")])
def test_weeks_that_are_counted_from_new_year(code, first_day):
    actuals = table(first_day, "7D", y=[1, 2, 3, 4])
    assert score(pd.DataFrame({"time": ["2024-03"], "forecast": 3}), actuals, date_format=f"%Y-{code}")["mae"] == 0


def test_each_models_table_must_be_as_fine_as_the_actuals():
    daily, weekly = table("2024-02-05", "D", forecast=[10] * 14), table("2024-02-05", "7D", forecast=[70] * 2)
    with pytest.raises(InputError, match="spaced by 'W' and the actuals by 'D'"):
        compare(daily, weekly, TEN_A_DAY)


@pytest.mark.parametrize(
    "vintages", [("FC 12/2023", "FC 01/2024"), ("W52 2023", "W01 2024"), ("FC 2023/12", "FC 2024/1")]
)
def test_a_vintages_year_counts_first(vintages):
    actuals = pd.DataFrame({"time": 1, "y": [5, 10], "release": vintages})
    assert score(pd.DataFrame({"time": [1], "forecast": 10}), actuals, vintage_col="release")["mae"] == 0
    with pytest.raises(InputError, match="no order"):
        score(actuals.assign(forecast=10, release=["FC 1/2/2024", "FC 2/1/2024"]), vintage_col="release")


def test_what_may_surprise_is_said():
    lines = pd.concat([TEN_A_DAY, TEN_A_DAY[40:41].assign(y=1)])
    month = pd.DataFrame({"time": ["2024-02"], "forecast": 290})
    assert any("combined with another" in note for note in score(month, lines, aggregate="sum").notes)
    rows = pd.DataFrame({"series": ["a", "Total"], "time": 1, "y": 1, "forecast": 2})
    assert any("named 'Total'" in note for note in score(rows).notes)
    brands = rows.drop(columns="forecast").assign(brand=["x", "z"])
    assert any("add that column to the forecasts" in note for note in score(rows, brands, where={"brand": "x"}).notes)
