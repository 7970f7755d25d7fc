"""Options and shapes that are used together."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

from aheadscore import InputError, backtest, compare, rank, score

DAYS = pd.date_range("2024-01-01", periods=4)
CHICAGO = {"time_col": ["day", "hour"], "stamp": "end", "timezone": "America/Chicago", "steps": "day-ahead"}


def two_models(**more):
    table = pd.DataFrame({"date": DAYS, "y": 10.0, **more})
    return pd.concat([table.assign(model="near", yhat=11), table.assign(model="far", yhat=14)], ignore_index=True)


def test_models_in_rows_are_ranked_beside_a_baseline_and_a_feature():
    board = rank(two_models(plan=18, temperature=3.5), baseline_col="plan")
    assert board.to_frame()[["model", "value", "skill"]].to_numpy().tolist() == [["near", 1, 7 / 8], ["far", 4, 0.5]]
    assert "forecast 'yhat', model 'far' + 'near'" in board.chosen


def test_the_actual_may_stand_on_one_models_rows_only():
    table = two_models()
    board = rank(table.assign(y=table["y"].where(table["model"] == "far")))
    assert board.to_frame()["value"].tolist() == [1, 4]


@pytest.mark.parametrize("options", [{"absent": "zero"}, {"vintage_col": "release"}])
def test_polars_text_gives_segments_when_the_actuals_are_rearranged(options):
    actuals = pl.DataFrame({"time": [1, 2, 4, 4], "y": [1, 2, 4, 4], "release": [1, 1, 1, 2], "brand": "acme"})
    forecasts = pl.DataFrame({"time": [2, 4], "yhat": [3, 5]})
    by_brand = score(forecasts, actuals, by="brand", **options).by("brand")
    assert by_brand[["brand", "mae"]].to_numpy().tolist() == [["acme", 1]]


@pytest.mark.parametrize(
    "labels",
    [np.float32([0.1, 0.5, 0.9]), ["q10", "q50", "q90"], ["10%", "median", "90%"], ["lo 80", "mean", "hi 80"]],
    ids=str,
)
def test_quantiles_in_rows_may_be_labelled_as_columns_are(labels, tmp_path):
    rows = pd.DataFrame({"time": 1, "which": labels, "value": [8, 11, 14], "actual": 10})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for table in (rows, tmp_path / "rows.csv"):
        report = score(table, quantile_col="which")
        assert (report["mae"], report["coverage80"]) == (1, 1)


def test_a_column_sample_of_numbers_may_number_draws():
    rows = pd.DataFrame({"time": 1, "sample": [1, 2, 3, 4], "value": [1, 2, 4, 7], "actual": 3})
    with pytest.raises(InputError, match="draw_col='sample'"):
        score(rows)
    assert score(rows, draw_col="sample")["crps"] == 0.75


def test_darts_samples_are_draws_and_a_few_seeds_are_models():
    paths = pd.DataFrame({f"sales_s{number}": [[1, 2, 4, 7][number % 4]] for number in range(12)}, index=DAYS[-1:])
    actuals = pd.DataFrame({"time": DAYS, "sales": 3})
    assert score(paths, actuals)["crps"] == approx(0.75)
    assert len(rank(paths.iloc[:, :3], actuals).models) == 3


@pytest.mark.parametrize("pattern", ["h{step}", "Lead {step}", "t+{step}", "pred_h{step}"])
def test_steps_in_columns_are_not_ranked_as_models(pattern):
    first, second = (pattern.format(step=step) for step in (1, 2))
    table = pd.DataFrame({"date": DAYS, "y": 10, first: 11, second: 13})
    with pytest.raises(InputError) as refusal:
        rank(table)
    assert f"step_cols={pattern!r}" in str(refusal.value)
    assert score(table, step_cols=pattern, time_col="date").by("step")["mae"].tolist() == [1, 3]
    assert rank(table, forecast_col=[first, second]).models == [first, second]


def test_bounds_in_plain_words_are_neither_models_nor_passed_over():
    table = pd.DataFrame({"date": DAYS, "y": 10, "forecast": 11})
    assert score(table.assign(**{"10%": 9, "90%": 12}))["coverage80"] == 1
    bounded = table.assign(Low=9, High=12)
    assert rank(bounded).models == ["forecast"]
    assert any("level=" in note for note in score(bounded).notes)
    assert score(bounded, level=90)["coverage90"] == 1


def test_hour_24_does_not_open_the_next_days_forecast_unasked():
    table = pd.DataFrame({"day": "2024-01-01", "hour": range(1, 25), "y": 0, "yhat": range(1, 25)})
    options = {"time_col": ["day", "hour"], "steps": "day-ahead"}
    with pytest.raises(InputError, match="stamp='end'"):
        score(table, **options)
    assert score(table, **options, stamp="end").by("step")["mae"].tolist() == list(range(1, 25))


@pytest.mark.parametrize(
    ("day", "hours"),
    [
        ("2024-03-10", [1, 2, *range(4, 25)]),
        ("2024-03-10", [1, *range(3, 25)]),
        ("2024-11-03", [1, 2, 2, *range(3, 25)]),
        ("2024-11-03", [1, 1, *range(2, 25)]),
    ],
)
def test_the_hour_that_ends_as_the_clocks_change_may_be_named_by_either_clock(day, hours):
    ends = pd.date_range(day, periods=len(hours) + 1, freq="h", tz="America/Chicago")[1:]
    actuals = pd.DataFrame({"time": ends, "y": 10.0 * np.arange(len(hours))})
    forecasts = pd.DataFrame({"day": day, "hour": hours, "yhat": actuals["y"] + 1})
    assert score(forecasts, actuals, **CHICAGO).by("step")["mae"].tolist() == [1] * len(hours)


def test_events_that_cannot_be_paired_are_not_left_out_by_their_label():
    log = pd.DataFrame({"date": DAYS[:2].repeat(4), "y": [0, 0, 0, 1] * 2, "prediction": 0.25})
    result = compare(log, log.drop(index=0), task="classification")
    assert (result.rows, result.overall.champion) == (4, 0.25 * 0.75)


def test_a_backtests_table_remembers_the_columns_that_were_named():
    history = pd.DataFrame({"Shop": list("aaaabbbb"), "Week": [1, 2, 3, 4] * 2, "Units": np.arange(8.0)})

    def naive(past, horizon):
        last = past.groupby("Shop").tail(1)
        return last.assign(Week=last["Week"] + 1)

    table = backtest(naive, history, horizon=1, origins=2, series_col="Shop", time_col="Week", actual_col="Units")
    assert score(table)["mae"] == score(table, history)["mase"] == rank({"naive": table})["naive"]["mae"] == 1
    assert score(table.rename(columns={"Units": "y"}))["mae"] == 1


def test_a_horizon_of_one_bin_is_also_compared_in_halves():
    table = pd.DataFrame({"origin": 0, "time": [1, 2, 3, 4], "y": 0, "old": 2, "new": [1, 1, 5, 5]})
    assert [half.difference for half in compare(table, champion_col="old", challenger_col="new").halves] == [-1, 3]
