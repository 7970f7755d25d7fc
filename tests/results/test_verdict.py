"""The plain words are true to the numbers."""

import numpy as np
import pandas as pd
import pytest

import aheadscore
from tests.support.pages import classes, ramp

STEPS = np.arange(1, 9)
SWING = (-1.0) ** STEPS


def verdict_of(*tables, **options):
    verdict = aheadscore.score(*tables, **options).assessment
    return verdict.tone, verdict.headline, " ".join(finding.text for finding in verdict.findings)


@pytest.mark.parametrize(
    ("errors", "tone", "headline", "finding"),
    [
        (0.75 * STEPS, "good", "25% less error than the naive", "at every step, up to 8 hours ahead"),
        (1.5 * STEPS, "bad", "50% more error than the naive", "at none of the 8 steps"),
        (3 * STEPS, "bad", "3.00 times the error of the naive", "at none of the 8 steps"),
        (1.01 * STEPS, "mixed", "About level with the naive", "at none of the 8 steps"),
        (1e-5 * STEPS, "good", "99.999% less error than the naive", "at every step"),
        # 3 against 15 over five steps, then 25.2 against 21.
        (
            STEPS * np.where(STEPS <= 5, 0.2, 1.2),
            "mixed",
            "Weak 6 to 8 hours ahead; otherwise 22% less error than the naive",
            "80% less error up to 5 hours ahead, and 20% more error from 6 hours on",
        ),
        # A win at step 1 says nothing about how far the model reaches if it also wins later.
        (
            [0.9, 9, 9, 9, 4, 5, 6, 7],
            "bad",
            "39% more error than the naive",
            "at 5 of 8 steps. It clearly loses at steps 2–4",
        ),
    ],
)
def test_against_the_naive(errors, tone, headline, finding):
    found = verdict_of(*ramp(errors * SWING), season=1, bins=[5])
    assert found[:2] == (tone, headline)
    assert finding in found[2]


def test_a_good_model_may_leave_nothing_more_to_say():
    forecasts, actuals = ramp([0])
    forecasts["forecast"] += 0.5 * (-1.0) ** forecasts.index
    assert verdict_of(forecasts, actuals, season=1) == ("good", "50% less error than the naive", "")


def test_the_range_names_the_best_and_worst_steps_rather_than_the_ends():
    assert "MAE ranges from 1.00 at 2 days ahead to 9.00 at 3 days" in verdict_of(*ramp([2, 1, 9, 2], freq="D"))[2]


@pytest.mark.parametrize(("errors", "words"), [([2, 2], "run high, by 2.00"), ([-1, -2], "run low, by 1.50")])
def test_bias_has_its_direction(errors, words):
    assert words in verdict_of(*ramp(errors), season=1)[2]
    assert "run" not in verdict_of(*ramp([2, -2]), season=1)[2]


def test_a_good_model_is_not_called_fine_when_something_qualifies_it():
    forecasts, actuals = ramp(0.5 * STEPS)
    holes = forecasts.assign(forecast=forecasts["forecast"].mask(forecasts.index % 10 == 0))
    narrow = forecasts.assign(**{"0.1": forecasts["forecast"] - 1, "0.9": forecasts["forecast"] + 1})
    with pytest.warns(aheadscore.MissingForecastWarning):
        cases = {
            "Scored only in-sample": verdict_of(forecasts.assign(sample="train"), actuals, season=1),
            "Rests on few rows": verdict_of(forecasts.head(3), actuals, season=1),
            "Forecasts are missing": verdict_of(holes, actuals, season=1),
            "The 80% interval is too narrow": verdict_of(narrow, actuals, season=1),
        }
    for caveat, (tone, headline, _) in cases.items():
        assert (tone, headline) == ("mixed", f"{caveat}; otherwise 50% less error than the naive")
    assert "holds 25% of the actuals" in cases["The 80% interval is too narrow"][2]


def test_losing_over_half_of_a_horizon_that_is_one_bin_is_not_green():
    errors = STEPS * np.where(STEPS <= 4, 1.24, 0.1) * SWING
    tone, headline, text = verdict_of(*ramp(errors), season=1, bins=8)
    assert (tone, headline.split(";")[0]) == ("mixed", "Weak 1 to 4 hours ahead")
    assert "24% more error than the naive, 1 to 4 hours ahead" in text


def sales(rate, seed=0):
    """Daily sales of 20 items, and each of the last 56 days as a row to forecast a day ahead."""
    days = pd.date_range("2024-01-01", periods=200)
    sold = np.random.default_rng(seed).poisson(rate, 20 * len(days)).astype(float)
    history = pd.DataFrame({"series": np.repeat(np.arange(20), len(days)), "time": np.tile(days, 20), "actual": sold})
    return history[history["time"] > days[-57]].assign(step=1), history


def test_forecasting_no_sales_at_all_is_not_green():
    rows, history = sales(0.3)
    tone, headline, _ = verdict_of(rows.assign(forecast=0.0), history)
    assert (tone, headline.split(";")[0]) == ("mixed", "Forecasts next to no demand")
    assert verdict_of(rows.assign(forecast=0.0), history, metrics=["skill"])[1].startswith("Nearly always runs low")


@pytest.mark.parametrize(("share", "start"), [(0.73, "Runs 27% low;"), (1.2, "Runs 20% high;"), (0.97, "9")])
def test_totals_that_are_far_out_are_not_green(share, start):
    rows, history = sales(3)
    tone, headline, _ = verdict_of(rows.assign(forecast=share * rows["actual"]), history)
    assert headline.startswith(start) and "less error than the seasonal naive" in headline
    assert tone == ("good" if share == 0.97 else "mixed")


def test_a_classifier_that_finds_2_of_595_is_not_green():
    scores = [0.9] * 2 + [0.3] * 593 + [0.01] * 20_000
    tone, headline, _ = verdict_of(
        pd.DataFrame({"actual": [1] * 595 + [0] * 20_000, "forecast": scores}), task="classification"
    )
    assert (tone, headline) == ("mixed", "Finds only 2 of 595 positives; otherwise tells the classes apart well")


def test_rare_rates_are_told_apart():
    rows = pd.DataFrame({"actual": [1] * 20 + [0] * 99_980, "forecast": [0.9] * 15 + [0.001] * 99_985})
    text = verdict_of(rows, task="classification")[2]
    assert "right on 99.995% of rows; always answering negative would be right on 99.98%" in text


def test_no_claim_is_made_without_a_baseline():
    forecasts, actuals = ramp([1, -2])
    tone, headline, text = verdict_of(forecasts, actuals, metrics=["rmse"])
    assert (tone, headline) == ("neutral", "The mean absolute error is 1.50")
    assert "skill is not among the metrics" in text
    assert verdict_of(forecasts, actuals.assign(actual=5.0), season=1)[:2] == ("bad", "The naive makes no error here")


def test_it_says_where_the_error_lies():
    forecasts, actuals = ramp([1], series="abcde")
    forecasts.loc[(forecasts["series"] == "d") & (forecasts["time"] == "2024-01-02 03:00"), "forecast"] += 200
    text = verdict_of(forecasts, actuals, season=1)[2]
    assert "Of 5 series, “d” carries 60% of the error" in text  # 240 of 400
    assert "peaks around 2 Jan 2024 03:00, at 20.5 times its mean" in text  # 41 against 2


def test_classifiers():
    table = classes()
    rare = pd.DataFrame({"actual": [0] * 95 + [1] * 5, "forecast": [0.1] * 95 + [0.4] * 5})
    cases = [
        (table, "good", "Tells the classes apart well"),
        (classes(separation=0.5), "mixed", "Tells the classes apart only weakly"),
        (table.assign(forecast=0.3), "bad", "About level with chance"),
        (table.assign(forecast=1 - table["forecast"]), "bad", "Worse than chance: check which class is positive"),
        (rare, "mixed", "Finds none of 5 positives; otherwise tells the classes apart well"),
        (rare.assign(forecast=0), "bad", "No more accurate than always answering negative"),
        (rare.assign(forecast=rare["actual"]), "good", "More accurate than always answering negative"),
        (rare.assign(actual=0), "neutral", "Right on 100.0% of rows"),
    ]
    assert [verdict_of(rows, task="classification")[:2] for rows, *_ in cases] == [case[1:] for case in cases]


@pytest.mark.parametrize(("false_alarms", "tone"), [(10, "good"), (50, "mixed")])
def test_a_low_threshold_is_judged_by_its_own_costs_and_not_by_accuracy(false_alarms, tone):
    """All 5 failures are found, which at a threshold of 0.1 is worth 45 false alarms."""
    forecast = [0.9] * 5 + [0.2] * false_alarms + [0.01] * (95 - false_alarms)
    table = pd.DataFrame({"actual": [1] * 5 + [0] * 95, "forecast": forecast})
    assert verdict_of(table, task="classification", threshold=0.1)[0] == tone


def test_a_time_that_holds_only_the_largest_series_is_no_peak():
    forecasts, actuals = ramp([1], series="abcde")
    largest = forecasts["series"] == "d"
    forecasts.loc[largest, "forecast"] += 20
    assert "peaks" not in verdict_of(forecasts[largest | (forecasts["time"] > "2024-01-02")], actuals, season=1)[2]


@pytest.mark.parametrize(("steps", "far"), [(3, "90 minutes"), (127, "63.5 hours"), (240, "5 days")])
def test_half_hours_are_given_in_a_unit_that_people_use(steps, far):
    assert f"up to {far} ahead" in verdict_of(*ramp([0.1] * steps, freq="30min"), season=1)[2]


def test_a_half_hourly_page_one_step_ahead():
    assert "50% less error" in aheadscore.to_html(aheadscore.score(*ramp([24], freq="30min", origins=200)))
