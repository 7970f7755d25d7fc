"""A report in a terminal and in a notebook."""

import aheadscore
from aheadscore.results.chosen import what_was_chosen
from tests.support.pages import HOSTILE, ramp, table


def test_the_decimals_of_a_column_line_up():
    report = aheadscore.score(*ramp([0.5, -12.25]), season=1, bins=1, metrics=["mae", "bias"])
    assert str(report).splitlines()[:6] == [
        "forecasting, freq h, season 1, scale history",
        what_was_chosen(report.settings, report.counts),
        "                           rows     mae     bias",
        "out-of-sample                80   6.375   -5.875",
        "  S+1:S+1 (1 hour ahead)     40   0.500    0.500",
        "  S+2:S+2 (2 hours ahead)    40  12.250  -12.250",
    ]


def test_many_bins_are_counted_rather_than_listed():
    lines = str(aheadscore.score(*ramp([1] * 100), season=1, bins=1)).splitlines()
    assert lines[12] == "  92 more"


def test_a_notebook_shows_a_table_and_keeps_labels_as_text(show):
    forecasts, actuals = ramp([0])
    forecasts["forecast"], actuals["actual"] = 0.9, HOSTILE[0]
    report = aheadscore.score(forecasts, actuals, task="classification", positive=HOSTILE[0], metrics=["accuracy"])
    page = show(report._repr_html_())
    assert HOSTILE[0] in page.locator("p").first.inner_text()
    assert table(page.locator("table"))["out-of-sample"] == {"rows": "40", "accuracy": "1.000"}


def test_a_notebook_shows_the_curve_by_step(show):
    curve = show(aheadscore.score(*ramp([1, -2, 4]))._repr_html_()).locator("svg")
    assert curve.locator("text").all_text_contents() == ["MAE by step ahead", "4", "0", "1 hour", "3 hours"]
    heights = [float(point.split(",")[1]) for point in curve.locator("polyline").get_attribute("points").split()]
    assert heights[1] - heights[2] == 2 * (heights[0] - heights[1]) > 0


def test_the_title_names_the_zone_whose_days_the_bins_are():
    tables = [table.assign(time=table["time"].dt.tz_localize("UTC")) for table in ramp([1, 2])]
    tables[0]["origin"] = tables[0]["origin"].dt.tz_localize("UTC")
    assert str(aheadscore.score(*tables, bins="calendar")).splitlines()[0].endswith("timezone UTC")


def test_mape_does_not_lead_where_many_actuals_are_zero():
    forecasts, actuals = ramp([1, 2])
    report = aheadscore.score(forecasts, actuals.assign(actual=actuals["actual"] % 3))
    assert str(report).splitlines()[2].split() == ["rows", "mae", "rmse", "mase", "wape", "bias", "rmsse", "skill"]
