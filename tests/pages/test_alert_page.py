"""An alert's page for faults other than a series in the wrong units."""

from datetime import date

import pandas as pd
import pytest

import aheadscore
from aheadscore.pages.alert import Evidence, alert_page
from tests.support.pages import HOSTILE, classes, drawn, ramp

DAYS = [date(2024, 1, day) for day in (2, 3, 4)]


def alert(**facts):
    usual = {"model": "load", "version": "1", "rule": "limit", "bin": "all", "metric": "mae", "series": []}
    dates = {"since": "2024-01-04", "day": "2024-01-04", "ended": None}
    return usual | dates | {"finding": "mae is 5", "text": "It is broken. See http://127.0.0.1/x"} | facts


def evidence(rows, *actuals, last=DAYS[-1], **options):
    reports = {day: aheadscore.score(rows[rows["time"].dt.date == day], *actuals, **options) for day in DAYS}
    trend = [
        {
            "day": str(day),
            "scored": report.counts["outOfSample"]["scored"],
            "metrics": {one.name: report[one.name] for one in report.headline},
        }
        for day, report in reports.items()
    ]
    return Evidence(trend, reports, last=last)


def test_a_series_of_two_columns_is_found_by_the_alerts_name_for_it(show):
    rows, actuals = (table.assign(shop=7) for table in ramp([1], series=["a", HOSTILE[0]], origins=100))
    rows.loc[(rows["series"] != "a") & (rows["time"] >= "2024-01-04"), "forecast"] += 8
    name = f"7/{HOSTILE[0]}"
    found = evidence(rows, actuals, series_col=["shop", "series"])
    page = show(alert_page(alert(series=[name, "7/gone"], bin="S+1:S+24"), found))
    assert page.locator("#verdict").inner_text().split("\n") == ["MAE is 5", "It is broken."]
    assert "S+1:S+24, 1 hour ahead" in page.locator(".tiles").inner_text()
    assert drawn(page.locator("#trend figure")) == pytest.approx([1, 1, 5], abs=0.01)
    assert page.locator(".blamed h2").all_inner_texts() == [f"To blame: {name}"]
    assert drawn(page.locator(".blamed figure").last) == pytest.approx([1, 1, 9], abs=0.02)


def test_forecasts_that_stopped_leave_the_marked_days_empty(show):
    rows, actuals = (table.drop(columns="series") for table in ramp([1], origins=100))
    missing = alert(rule="missing", metric="forecasts", since="2024-01-05", day="2024-01-06")
    page = show(alert_page(missing, evidence(rows, actuals, last=date(2024, 1, 6))))
    chart = page.locator("#trend figure", has_text="Rows scored by day")
    assert drawn(chart) == pytest.approx([24, 24, 24], abs=0.1)
    assert chart.locator(".alarming").get_attribute("x") == "60.00%"


def test_a_classifiers_events_and_an_alert_with_no_record(show):
    events = classes(300).drop(columns="step").assign(time=pd.date_range("2024-01-02", periods=300, freq="14min"))
    page = show(alert_page(alert(metric="brier"), evidence(events, task="classification")))
    assert page.locator("figcaption b").all_inner_texts() == ["Brier score by day", "Share classified wrongly by day"]
    page = show(alert_page(alert(ended="2024-01-09"), Evidence()))
    assert page.locator("#verdict h2").inner_text() == "Resolved: MAE is 5"
