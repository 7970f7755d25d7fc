"""The report page in Chromium. `show` checks each page's size, layout, console and requests."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, roc_auc_score

import aheadscore
from aheadscore.pages.classes import reliability, roc
from tests.support.browser import open_tab
from tests.support.pages import HOSTILE, classes, drawn, ramp, table


def page_of(*tables, **options):
    return aheadscore.to_html(aheadscore.score(*tables, **options))


def sections(page):
    return page.locator("section").evaluate_all("all => all.map(one => one.id)")


def with_interval(forecasts, half):
    return forecasts.assign(**{"0.1": forecasts["forecast"] - half, "0.9": forecasts["forecast"] + half})


def test_a_full_page_has_its_sections_in_order_and_draws_the_numbers(show):
    forecasts, actuals = ramp([0.5, -1, 1.5, -2], series="ab", origins=100)
    forecasts = with_interval(forecasts, 1.25)
    forecasts["sample"] = np.where(forecasts["origin"] < "2024-01-02", "train", "test")
    page = show(page_of(forecasts, actuals, season=1, bins=2))

    assert sections(page) == ["verdict", "scorecard", "steps", "spread", "time", "extracts", "bias", "series", "scored"]
    far = table(page.locator("#scorecard table").first)["S+3:S+4"]
    assert (far["MAE"], far["Bias"], far["Against the naive"]) == ("1.75", "−0.250", "50% less error")
    lead = page.locator("#steps figure").first
    assert drawn(lead) == pytest.approx([0.5, 1, 1.5, 2], abs=0.01)
    assert drawn(lead, "line second") == pytest.approx([0.5, 1, 1.5, 2], abs=0.01)
    assert drawn(lead, "line naive") == pytest.approx([1, 2, 3, 4], abs=0.01)
    assert lead.locator("text.bin").all_text_contents() == [
        "S+1:S+2, 1 to 2 hours ahead",
        "S+3:S+4, 3 to 4 hours ahead",
    ]
    coverage = page.locator("#steps figure", has_text="80% coverage")
    assert drawn(coverage) == pytest.approx([1, 1, 0, 0], abs=0.01)
    assert drawn(coverage, "line guide") == pytest.approx([0.8, 0.8], abs=0.01)
    assert page.locator("#extracts .plot .band").count() == 2
    assert drawn(page.locator("#extracts figure").first, "line actual")[-1] == pytest.approx(112, abs=0.2)


def test_small_series_that_lose_to_the_naive_are_counted_listed_and_drawn(show):
    """Twelve large series have half of the naive's error, and two small ones 7 and 3 times as much."""
    sizes = {f"large {n}": 50_000 for n in range(12)} | {"tiny": 0.1, "small": 1}
    ratios = dict.fromkeys(sizes, 0.5) | {"tiny": 7, "small": 3}
    rows, actuals = ramp([0], series=sizes)
    rows["forecast"] += rows["series"].map(ratios) * (-1.0) ** rows.index
    rows["forecast"] *= rows["series"].map(sizes)
    page = show(page_of(rows, actuals.assign(actual=actuals["actual"] * actuals["series"].map(sizes)), season=1))
    assert "2 of 14 series lose to the naive" in page.locator("#verdict").inner_text()
    losing = table(page.locator("#losing table"))
    assert [(name, row["Against the naive"], row["MAE"]) for name, row in losing.items()] == [
        ("tiny", "7.00 times the error", "0.700"),
        ("small", "3.00 times the error", "3.000"),
    ]
    assert page.locator("#extracts figcaption b").all_inner_texts()[:2] == ["tiny", "small"]
    assert all(name.startswith("large") for name in table(page.locator("#series table")))


def test_a_model_that_runs_low_has_no_tick_anywhere(show):
    rows, actuals = ramp([0, 0])
    swing = actuals.assign(actual=np.where(actuals.index % 4 < 2, 10.0, 100.0))
    rows = rows.drop(columns="forecast").merge(swing).assign(forecast=lambda table: 0.73 * table.pop("actual"))
    page = show(page_of(rows, swing, season=1))
    assert page.locator("#verdict h2").inner_text().startswith("Runs 27% low")
    assert page.locator(".mark.good").count() == 0


@pytest.mark.parametrize(("column", "title"), [("yhat", "Forecast accuracy"), ("AutoETS", "Accuracy of AutoETS")])
def test_the_header_names_the_model_and_the_columns_and_bins_are_explained(show, column, title):
    rows, actuals = ramp([1] * 48)
    page = show(page_of(rows.rename(columns={"forecast": column}), actuals))
    assert page.locator("h1").inner_text() == title
    assert f"forecast '{column}'" in page.locator("#chosen").inner_text()
    assert "S+25:S+48\n25 to 48 hours ahead" in page.locator("#scorecard").inner_text()


def test_rare_events_spread_over_the_reliability_chart(show):
    rng = np.random.default_rng(0)
    probability = np.minimum(10 ** rng.normal(-3, 0.7, 200_000), 0.9)
    rows = pd.DataFrame({"actual": (rng.random(len(probability)) < probability).astype(int), "forecast": probability})
    chart = show(page_of(rows, task="classification")).locator("#classes figure", has_text="Reliability")
    sizes = [int(tip.split()[-2].replace(",", "")) for tip in chart.locator("title").all_text_contents()]
    assert len(sizes) >= 8 and max(sizes) < 0.3 * len(rows)
    assert "0.1%" in chart.locator("text.y").all_text_contents()


def test_segments_levels_and_a_baseline_of_ones_own(show):
    rows, actuals = ramp([0, 0], series="abcd")
    swing, exact = (-1.0) ** rows.index, rows["forecast"]
    rows["brand"] = rows["series"].map({"a": HOSTILE[0], "b": "plain", "c": "plain", "d": None})
    rows["forecast"], rows["plan"] = exact + swing * np.where(rows["series"] == "a", 3, 1), exact + 2 * swing
    page = show(page_of(rows, actuals, by="brand", baseline_col="plan", hierarchy=[[]], forecast_col="forecast"))
    assert page.locator("#verdict h2").inner_text() == (
        "Loses in 1 of 3 segments by brand; otherwise 25% less error than the baseline"
    )
    assert "the column 'plan'" in page.locator("#scorecard").inner_text()
    assert {name: row["Against the baseline"] for name, row in table(page.locator(".slices table")).items()} == {
        HOSTILE[0]: "50% more error",
        "plain": "50% less error",
        "(empty)": "50% less error",
    }
    levels = table(page.locator("#levels table"))
    assert {name: row["MAE"] for name, row in levels.items()} == {"total": "6.00", "series": "1.50"}


def test_of_many_segments_the_worst_are_shown(show):
    rows, actuals = ramp([0], series=range(160), origins=3)
    rows["forecast"] += rows["series"]
    page = show(page_of(rows.assign(shop=rows["series"]), actuals, by="shop", season=1))
    assert list(table(page.locator(".slices table"))) == [str(shop) for shop in range(159, 9, -1)]


def test_weights_do_not_count_as_rows(show):
    rows = classes(400).assign(price=1_000.0)
    weighted = show(page_of(rows, task="classification", weight_col="price")).locator("#verdict, .confusion")
    said = weighted.all_inner_texts()
    assert said == show(page_of(rows, task="classification")).locator("#verdict, .confusion").all_inner_texts()


def test_many_quantiles_lead_with_three_intervals_and_show_their_calibration(show):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"time": range(2_000), "step": np.arange(2_000) % 2 + 1, "actual": rng.random(2_000)})
    levels = np.arange(1, 40) / 40
    page = show(page_of(rows.assign(**{f"{level:g}": level**2 for level in levels})))
    titles = page.locator("#steps figcaption b").all_inner_texts()
    assert [title for title in titles if "coverage" in title] == ["50% coverage", "80% coverage", "95% coverage"]
    calibration = drawn(page.locator("#spread figure", has_text="Calibration"))
    assert calibration == pytest.approx([100 * (rows["actual"] <= level**2).mean() for level in levels], abs=0.1)


def test_the_parts_of_wis_and_crps(show):
    known = pd.DataFrame({"time": [1, 2], "step": [1, 2], "actual": 13.0})
    page = show(page_of(known.assign(**{"0.1": 2, "0.25": 4, "0.5": 6, "0.75": 8, "0.9": 10})))
    assert "WIS is 5.32: dispersion 0.720, underprediction 4.60, overprediction 0.00" in page.inner_text("#spread")
    draws = pd.DataFrame({"draw": range(4), "forecast": [1.0, 2, 4, 7]})
    page = show(page_of(known.assign(actual=3.0).merge(draws, how="cross"), draw_col="draw"))
    assert drawn(page.locator("#steps figure", has_text="CRPS")) == pytest.approx([0.75, 0.75], abs=0.01)


def test_bias_lands_on_its_hour_and_weekday(show):
    forecasts, actuals = ramp([0], origins=336)
    forecasts["forecast"] += 7 * ((forecasts["time"].dt.hour == 18) & (forecasts["time"].dt.day_name() == "Friday"))
    tips = show(page_of(forecasts, actuals)).locator("#bias title").all_text_contents()
    assert [tip for tip in tips if float(tip.split()[1])] == ["18:00: 1.00", "Fri: 0.292"]


def test_a_classifier(show):
    rows = classes()
    page = show(page_of(rows, task="classification"))
    (negative, false_alarms), (missed, found) = confusion_matrix(rows["actual"], rows["forecast"] >= 0.5)
    assert page.locator(".confusion b").all_inner_texts() == [f"{n}" for n in (found, missed, false_alarms, negative)]
    assert page.locator("#classes figcaption b").all_inner_texts() == ["Confusion matrix", "ROC", "Reliability"]
    by_step = [roc_auc_score(step["actual"], step["forecast"]) for _, step in rows.groupby("step")]
    assert drawn(page.locator("#steps figure").first) == pytest.approx(by_step, abs=0.002)


@pytest.mark.parametrize("decimals", [1, 12], ids=["ties", "distinct"])
@pytest.mark.parametrize("options", [{}, {"weight_col": "price"}], ids=["plain", "tiny weights"])
def test_roc_and_reliability_agree_with_scikit_learn(decimals, options):
    rows = classes(20_000).assign(price=1e-6)
    rows["forecast"] = (rows["forecast"].round(decimals) + 0.01).clip(upper=1)
    ranking = aheadscore.score(rows, task="classification", **options).ranking("outOfSample")
    curve, calibration = roc(ranking).lines[0], reliability(ranking, len(rows)).lines[0]
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(roc_auc_score(rows["actual"], rows["forecast"]), abs=1e-3)
    observed, forecast = calibration_curve(rows["actual"], rows["forecast"], n_bins=10)
    assert (*calibration.x, *calibration.y) == pytest.approx((*forecast, *observed))


def test_a_metric_of_ones_own_appears_beside_the_built_in_ones(show):
    short = aheadscore.Metric("shortFall", {"short": lambda rows: np.maximum(-rows.error, 0)}, description=HOSTILE[0])
    page = show(page_of(*ramp([1, -2, -4], series="ab"), metrics=[short]))
    assert table(page.locator("#scorecard table"))["Out-of-sample"]["shortFall"] == "2.00"
    assert table(page.locator("#series table"))["a"]["shortFall"] == "2.00"
    assert drawn(page.locator("#steps figure", has_text="shortFall")) == pytest.approx([0, 2, 4], abs=0.01)
    assert page.locator(".tiles div").last.inner_text().split("\n") == ["shortFall", "2.00", HOSTILE[0]]


def test_names_show_as_text(show):
    forecasts, actuals = ramp([1, 2], series=HOSTILE)
    report = aheadscore.score(forecasts.rename(columns={"forecast": HOSTILE[0]}), actuals)
    page = show(aheadscore.to_html(report))
    assert page.locator("h1").inner_text() == f"Accuracy of {HOSTILE[0]}"
    assert set(table(page.locator("#series table"))) == set(HOSTILE)
    assert set(page.locator("#extracts figcaption b").all_inner_texts()) <= set(HOSTILE)
    assert show(aheadscore.to_html(report, HOSTILE[1])).title() == f"Forecast report: {HOSTILE[1]}"


def test_the_policy_stops_a_script_that_gets_in(browser):
    with open_tab(browser) as tab:
        tab.page.set_content(page_of(*ramp([1])).replace("<main>", f"<main>{HOSTILE[0]}"))
        assert tab.dialogs == []
        assert ["Content Security Policy" in text for _, text in tab.errors] == [True]


def test_a_spike_among_8760_steps_is_drawn_and_its_bin_is_listed(show):
    errors = np.where(np.arange(1, 8_761) == 5_003, 480.0, 1.0)
    page = show(page_of(*ramp(errors, origins=1), metrics=["mae"]))
    line = drawn(page.locator("#steps figure").first)
    assert len(line) < 1_000
    assert line.max() == pytest.approx(480, abs=1)
    assert table(page.locator("#scorecard table"))["S+4993:S+5016"]["MAE"] == "20.96"  # (480 + 23) / 24


def test_30000_series_with_long_ids(show):
    names = [f"{'店舗' * 100}-{number}" for number in range(30_000)]
    rows = pd.DataFrame({"series": names, "time": 1, "step": 1, "actual": 1.0, "forecast": np.arange(30_000.0)})
    page = show(page_of(rows, freq=1))
    assert [name.split("-")[1] for name in table(page.locator("#series table"))][:2] == ["29999", "29998"]
    assert "30,000 series" in page.locator(".scope").inner_text()


FORECASTS, ACTUALS = ramp([1, -2, 3], series="ab")
JOINED = FORECASTS.merge(ACTUALS)
LABELS = classes(200)
NEVER = aheadscore.Metric("never", {"term": lambda rows: rows.error * np.nan})
MANY = [aheadscore.Metric(f"{'m' * 90}{i}", {"e": lambda rows: rows.error}, description="d" * 999) for i in range(200)]
PERCENTILES = pd.DataFrame({f"{q / 100}": JOINED["forecast"] + q / 10 - 5 for q in range(1, 100)})
CLASSIFY = {"task": "classification"}
# Each table, its options, and some words that its page must have.
EDGES = {
    "one row": (pd.DataFrame({"actual": [1.0], "forecast": [3.0]}), {}, "only 1 row"),
    "one dated row": (JOINED.head(1), {"freq": "h"}, "1 Jan 2024"),
    "one step": (ramp([1])[0].merge(ACTUALS), {}, "up to 1 hour ahead"),
    "no steps": (JOINED.drop(columns="origin").drop_duplicates(["series", "time"]), {}, "Neither origin nor step"),
    "nothing scored": (JOINED.assign(actual=np.nan), {}, "No actual yet for 240 rows"),
    "all metrics null": (JOINED.assign(actual=0.0), {"metrics": ["mape", "mase", NEVER]}, "mape is undefined"),
    "no error": (JOINED.assign(actual=0.0, forecast=0.0), {}, "makes no error"),
    "only in-sample": (JOINED.assign(sample="train"), {}, "Only in-sample rows"),
    "only quantiles": (with_interval(JOINED, 2).drop(columns="forecast"), {}, "no point forecast"),
    "99 quantiles": (JOINED.join(PERCENTILES), {}, "further metrics"),
    "200 metrics": (JOINED, {"metrics": MANY}, "further metrics"),
    "calendar bins": (JOINED, {"bins": "calendar"}, "D+1"),
    "huge": (JOINED.assign(forecast=JOINED["forecast"] * 1e140), {}, "e+141"),
    "tiny": (JOINED.assign(forecast=JOINED["forecast"] * 1e-140, actual=0.0), {}, "e−139"),
    "far from 0": (JOINED.assign(forecast=JOINED["forecast"] + 1e11, actual=JOINED["actual"] + 1e11), {}, "2.00"),
    "years": (pd.merge(*ramp([1, 2], freq="YS")), {}, "up to 2 years ahead"),
    "milliseconds": (pd.merge(*ramp([1, 2], freq="20ms")), {}, "up to 40 milliseconds ahead"),
    "large integer times": (LABELS.assign(time=LABELS["time"] + 10**15), CLASSIFY, "1,000,000,000,000,199"),
    "hard labels": (LABELS.assign(forecast=LABELS["forecast"].round()), CLASSIFY, "hard labels"),
    "margins": (LABELS.assign(forecast=LABELS["forecast"] * 9 - 4), {**CLASSIFY, "threshold": 0}, "ROC"),
    "one class": (LABELS.assign(actual=0), CLASSIFY, "Every actual is negative"),
    "only AUC": (LABELS, {**CLASSIFY, "metrics": ["AUC"]}, "ROC"),
    "only brier": (LABELS, {**CLASSIFY, "metrics": ["brier"]}, "no baseline"),
    "no outcome yet": (LABELS.assign(actual=np.nan), CLASSIFY, "Nothing was scored"),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", EDGES)
def test_edges(show, name):
    rows, options, words = EDGES[name]
    assert words in show(page_of(rows, **options)).locator("body").inner_text()


def test_print_cuts_off_no_table(show):
    page = show(page_of(with_interval(FORECASTS, 2), ACTUALS, season=2))
    page.set_viewport_size({"width": 700, "height": 900})  # A4 within its margins
    page.emulate_media(media="print")
    right = page.locator("table").evaluate_all("all => all.map(one => one.getBoundingClientRect().right)")
    page.emulate_media(media="screen")
    assert len(right) == 4 and max(right) <= 700


def test_a_stored_report_gives_the_same_page():
    report = aheadscore.score(FORECASTS, ACTUALS)
    assert aheadscore.to_html(aheadscore.Report.from_bytes(report.to_bytes())) == aheadscore.to_html(report)


def test_anything_else_is_refused():
    with pytest.raises(aheadscore.InputError, match="not a DataFrame"):
        aheadscore.to_html(FORECASTS)


def test_a_log_of_events_has_no_steps_and_no_lines_between_its_rows(show):
    rng = np.random.default_rng(0)
    seconds = rng.integers(0, 20 * 86_400, 2_000) // 7 * 7
    events = classes().drop(columns="step").assign(time=pd.Timestamp("2024-03-01") + pd.to_timedelta(seconds, "s"))
    page = show(page_of(events, task="classification"))
    assert page.locator(".scope").inner_text() == "2,000 events · 1 Mar 2024 to 20 Mar 2024"
    assert {"classes", "time"} <= set(sections(page)) and not {"steps", "extracts", "series"} & set(sections(page))


def test_outcomes_of_0_and_1_scored_as_forecasts_are_remarked_on_but_may_be_a_slow_seller(show):
    rows = classes().assign(step=1)
    report = aheadscore.score(rows)
    assert 'task="classification"' in str(report).splitlines()[2]
    page = show(aheadscore.to_html(report))
    assert "classifier" not in page.locator("#verdict h2").inner_text()
    assert 'task="classification"' in page.locator("#verdict li[data-kind=task]").inner_text()
