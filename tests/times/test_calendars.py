import numpy as np
import pandas as pd
import pytest

from aheadscore import InputError, compare, score
from aheadscore.table import survey
from tests.support.tables import assert_same_report, names, out, panel


def dates(start, freq, tz=None, unit="us"):
    return pd.date_range(start, periods=60, freq=freq, tz=tz, unit=unit)


# The freq, season and first bin that each calendar must be found to have.
CALENDARS = [
    (dates("2024-01-01", "s", unit="s"), "s", 86400, "S+1:S+86400"),
    (dates("2024-01-01 00:05", "15min", unit="ms"), "15min", 96, "S+1:S+96"),
    (dates("2024-01-01", "7min", unit="ns"), "7min", 1, "S+1:S+6"),
    (dates("2023-03-24 18:00", "h", "Europe/Berlin"), "h", 24, "S+1:S+24"),
    (dates("2023-10-27 18:00", "h", "Europe/Berlin", "ns"), "h", 24, "S+1:S+24"),
    (dates("2023-09-30 10:00", "30min", "Australia/Lord_Howe"), "30min", 48, "S+1:S+48"),
    (dates("2024-01-01", "h", "Asia/Kolkata"), "h", 24, "S+1:S+24"),
    (dates("1969-12-01", "D"), "D", 7, "S+1:S+7"),
    (pd.Index(dates("2024-02-01", "D").date), "D", 7, "S+1:S+7"),
    (dates("2023-02-20", "D", "Europe/Berlin"), "D", 7, "S+1:S+7"),
    (dates("2023-02-20", "D", "UTC").tz_convert("Europe/London"), "D", 7, "S+1:S+7"),
    (dates("2018-10-01", "D").tz_localize("America/Sao_Paulo", nonexistent="shift_forward"), "D", 7, "S+1:S+7"),
    (dates("2024-01-01", "B"), "B", 5, "S+1:S+5"),
    (dates("2024-02-01 17:30", "B", "America/New_York"), "B", 5, "S+1:S+5"),
    (dates("2024-01-01", "W-WED"), "W", 1, "S+1:S+4"),
    (dates("2024-01-01", "2W-SUN", "Europe/Berlin"), "2W", 1, "S+1:S+6"),
    (dates("2020-01-01", "MS"), "MS", 12, "S+1:S+3"),
    (dates("2020-01-01", "ME", "Europe/Berlin"), "ME", 12, "S+1:S+3"),
    (dates("2020-01-01", "BME"), "ME", 12, "S+1:S+3"),
    (dates("2020-01-01", "BMS"), "MS", 12, "S+1:S+3"),
    (dates("2020-01-01", "MS") + pd.Timedelta(days=27), "M", 12, "S+1:S+3"),
    (dates("1960-01-01", "QS-FEB"), "QS", 4, "S+1:S+4"),
    (dates("2000-01-01", "QE"), "QE", 4, "S+1:S+4"),
    (dates("1600-01-01", "YE", unit="s"), "YE", 1, "S+1:S+6"),
    (pd.period_range("2020-01", periods=60, freq="M"), "MS", 12, "S+1:S+3"),
    (pd.period_range("2020-01", periods=60, freq="Q"), "QS", 4, "S+1:S+4"),
    (pd.period_range("2020-01-01", periods=60, freq="W"), "W", 1, "S+1:S+4"),
    (pd.Index(range(1700, 2000, 5)), 5, 1, "S+1:S+6"),
]


def on_calendar(table, calendar):
    return table.assign(**{name: calendar[table[name]] for name in ("time", "origin") if name in table})


@pytest.mark.parametrize(("calendar", "freq", "season", "first_bin"), CALENDARS, ids=lambda value: str(value)[:30])
def test_the_same_panel_scores_the_same_under_every_calendar(calendar, freq, season, first_bin, monkeypatch):
    for seed, glance in ((0, 4000), (1, 6)):
        monkeypatch.setattr(survey, "GLANCE", glance)
        integers = panel(seed, gaps=0.2)
        dated = [on_calendar(table, calendar).sample(frac=1, random_state=seed) for table in integers]
        expected = score(*integers, season=3, bins=2)
        assert_same_report(score(*dated, season=3, bins=2), expected)
        assert_same_report(score(*dated, season=3, bins=2, freq=freq), expected)
        report = score(*dated)
        assert (report.settings["freq"], report.settings["season"], names(report, "bin")[0]) == (
            freq,
            season,
            first_bin,
        )


def forecast(times, origin, **columns):
    return pd.DataFrame({"time": times, "origin": origin, "y": np.arange(len(times)) ** 2, "yhat": 1.0, **columns})


@pytest.mark.parametrize(
    ("times", "origin", "steps"),
    [
        (dates("2024-01-01 08:00", "h")[:3], "2024-01-01 07:05:35", ["1", "2", "3"]),
        (dates("2024-01-03", "D")[:5], "2024-01-01 12:00", ["2", "3", "4", "5", "6"]),
        (dates("2024-01-08", "B")[:6], "2024-01-07", ["1", "2", "3", "4", "5", "6"]),
        (dates("2024-01-08", "B")[:3], "2024-01-05", ["1", "2", "3"]),
        (dates("2024-01-31", "ME")[:3], "2024-01-15", ["1", "2", "3"]),
        (dates("2024-02-01", "MS")[:3], "2024-01-15", ["1", "2", "3"]),
        (pd.Timestamp("2024-01-01") + pd.to_timedelta([1, 3, 6, 12], "h"), "2024-01-01", ["1", "3", "6", "12"]),
        (pd.Timestamp("2024-01-01") + pd.to_timedelta([1, 24], "h"), "2024-01-01", ["1", "24"]),
        (pd.Timestamp("2024-01-01") + pd.to_timedelta([1, 7], "D"), "2024-01-01", ["1", "7"]),
        (pd.to_datetime(["2024-02-01", "2025-01-01"]), "2024-01-01", ["1", "12"]),
        (dates("2024-01-01", "BME")[:2], "2023-12-29", ["1", "2"]),
    ],
)
def test_a_step_counts_the_grid_points_after_the_origin(times, origin, steps):
    assert names(score(forecast(times, pd.Timestamp(origin)))) == steps


def test_two_issues_between_the_same_samples_are_two_forecasts():
    times = dates("2024-01-01 08:00", "h")[:2]
    report = score(
        pd.concat([forecast(times, pd.Timestamp(f"2024-01-01 07:{minute}"), yhat=minute) for minute in (10, 40)])
    )
    assert (report.counts["outOfSample"]["scored"], out(report)["mae"]) == (4, 24.5)


def test_weekly_series_may_end_on_different_weekdays():
    weeks = {day: dates("2024-01-01", f"W-{day}") for day in ("MON", "TUE", "SAT")}
    report = score(pd.concat(forecast(times[1:4], times[0], series=day) for day, times in weeks.items()))
    assert (report.settings["freq"], names(report)) == ("W", ["1", "2", "3"])


@pytest.mark.parametrize(
    ("bins", "expected"),
    [
        (None, {"S+1:S+24": 24, "S+25:S+48": 6}),
        (20, {"S+1:S+20": 20, "S+21:S+40": 10}),
        ([1, 6, 24], {"S+1:S+1": 1, "S+2:S+6": 5, "S+7:S+24": 18, "S+25:S+30": 6}),
        ("calendar", {"D+0": 3, "D+1": 23, "D+2": 4}),
    ],
)
@pytest.mark.parametrize("by", ["origin", "step"])
def test_bins(bins, expected, by):
    times = dates("2023-03-25 20:00", "h", "Europe/Berlin")
    table = forecast(times[1:31], times[0], step=range(1, 31)).drop(columns={"origin": "step", "step": "origin"}[by])
    assert score(table, bins=bins).sums("bin", "outOfSample")["rows"].to_dict() == expected


@pytest.mark.parametrize("freq", ["s", "h", "D", "MS"])
def test_a_mistyped_year_on_the_grid_changes_nothing_else(freq):
    forecasts, actuals = (on_calendar(table, dates("2024-01-01", freq)) for table in panel(0))
    stray = actuals.head(1).assign(time=lambda table: table["time"] + pd.DateOffset(years=7000))
    assert_same_report(score(forecasts, pd.concat([actuals, stray])), score(forecasts, actuals))


@pytest.mark.parametrize(
    ("freq", "stray"), [("W-MON", "2042-01-01"), ("B", "2042-01-04"), ("h", "2024-01-01 10:30"), ("MS", "2024-03-02")]
)
@pytest.mark.parametrize("glance", [4000, 6])
def test_one_time_off_the_grid_is_named_and_does_not_change_the_frequency(freq, stray, glance, monkeypatch):
    monkeypatch.setattr(survey, "GLANCE", glance)
    forecasts, actuals = (on_calendar(table, dates("2024-01-01", freq)) for table in panel(0))
    actuals = pd.concat([actuals, actuals.tail(1).assign(time=pd.Timestamp(stray))])
    with pytest.raises(
        InputError,
        match=rf"1 row of the actuals has a time off the grid of freq='{freq.removesuffix('-MON')}'.*s4, {stray}",
    ):
        score(forecasts, actuals)


def test_a_mistyped_year_does_not_change_an_integer_stride():
    table = forecast([2000, 2005, 2010, 2015, 2021], 1995)
    with pytest.raises(InputError, match="off the grid of freq=5"):
        score(table)
    assert names(score(table, freq=1)) == ["5", "10", "15", "20", "26"]


def test_local_midnights_stored_in_utc_ask_for_their_zone():
    tables = [on_calendar(table, dates("2023-02-20", "D", "Europe/Berlin").tz_convert("UTC")) for table in panel(0)]
    with pytest.raises(InputError, match="timezone="):
        score(*tables)
    assert_same_report(score(*tables, timezone="Europe/Berlin", season=1, bins=6), score(*panel(0)))


def test_zoned_and_unzoned_tables_need_a_timezone():
    calendar = dates("2023-03-24 18:00", "h", "Europe/Berlin")
    forecasts, actuals = panel(0)
    tables = on_calendar(forecasts, calendar.tz_localize(None)), on_calendar(actuals, calendar.tz_convert("UTC"))
    with pytest.raises(InputError, match="has a time zone but .* has none"):
        score(*tables)
    assert_same_report(score(*tables, timezone="Europe/Berlin", season=1, bins=6), score(forecasts, actuals))


@pytest.mark.parametrize(
    "times",
    [dates("2024-01-02", "D")[:1], dates("2024-01-02", "h")[:8] + pd.to_timedelta([3, 9, 1, 14, 6, 2, 31, 8], "s")],
)
def test_a_frequency_that_cannot_be_seen_is_asked_for(times):
    with pytest.raises(InputError, match="freq="):
        score(forecast(times, pd.Timestamp("2024-01-01")))


def test_a_comparison_pairs_the_latest_issues_between_the_same_samples():
    times = dates("2024-01-01 08:00", "h")[:2]
    early, late, other = (forecast(times, pd.Timestamp(f"2024-01-01 07:{m}"), yhat=m) for m in (10, 40, 45))
    found = compare(pd.concat([late, early]), other)
    assert (found.rows, found.difference, found.counts["championOnly"]) == (2, 5, 2)


@pytest.mark.parametrize("times", [[1, 6, 12, 18, 24], [10, 20, 30, 40, 41]])
def test_integers_have_stride_one_unless_all_share_another(times):
    assert names(score(forecast(times, 0))) == list(map(str, times))


def test_utc_midnights_stay_days_when_the_origin_lies_before_a_clock_change():
    days = dates("2023-03-26", "D", "UTC")
    assert names(score(forecast(days[1:3], days[0]), timezone="Europe/Berlin")) == ["1", "2"]


@pytest.mark.parametrize("other", [dates("2024-01-01", "W-SAT"), dates("2024-01-01", "D")[:9]])
def test_weekend_series_make_weekdays_daily_whichever_comes_first(other, monkeypatch):
    monkeypatch.setattr(survey, "GLANCE", 20)
    origin = pd.Timestamp("2023-12-29")
    tables = [forecast(dates("2024-01-01", "B"), origin, series="a"), forecast(other, origin, series="b")]
    assert [score(pd.concat(order)).settings["freq"] for order in (tables, tables[::-1])] == ["D", "D"]


@pytest.mark.parametrize(
    ("times", "stray"), [(dates("2024-01-01", "B")[:15], "2042-01-04"), (dates("2024-01-01", "MS")[:4], "2024-02-02")]
)
def test_a_stray_time_among_few_is_refused_too(times, stray):
    with pytest.raises(InputError, match="off the grid"):
        score(forecast(times.append(pd.to_datetime([stray])), pd.NaT))
