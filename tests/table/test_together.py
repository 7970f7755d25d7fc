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
    halves = compare(table, metric="mae", champion_col="old", challenger_col="new").parts
    assert [half.test.difference for half in halves] == [-1, 3]


@pytest.mark.parametrize("freq", ["MS", "ME"])
def test_a_month_is_not_known_from_an_origin_inside_it(freq):
    days = pd.date_range("2024-01-01", "2024-05-31")
    actuals = pd.DataFrame({"time": days, "y": days.month**2})
    march, april, may = pd.date_range("2024-03-01", periods=3, freq=freq)
    options = {"aggregate": "mean", "season": 1}

    def steps(origin, times, **more):
        forecasts = pd.DataFrame({"origin": pd.Timestamp(origin), "time": times, "yhat": 0})
        return score(forecasts, actuals, **options, **more).by("step")[["step", "mase"]].to_numpy().tolist()

    assert steps("2024-03-10", [april, may]) == [[1, approx(16 / 3)], [2, approx(25 / 3)]]
    assert steps(march, [april, may]) == steps("2024-03-31", [april, may]) == [[1, 16 / 4], [2, 25 / 4]]
    with pytest.raises(InputError, match="first_step=0"):
        steps("2024-03-10", [march, april])
    assert steps("2024-03-10", [march, april], first_step=0) == [[1, 9 / 3], [2, approx(16 / 3)]]


def test_a_target_of_words_in_a_producers_table_is_not_the_actual():
    keys = {"unique_id": "a", "ds": DAYS[1], "target": ["load", "wind"]}
    forecasts, actuals = pd.DataFrame({**keys, "cutoff": DAYS[0], "yhat": [3, 9]}), pd.DataFrame({**keys, "y": 1})
    assert score(forecasts, actuals, where={"target": "load"}, freq="D")["mae"] == 2


def test_a_leaderboard_ranks_within_each_series():
    table = pd.DataFrame({"series": list("aabb"), "time": [1, 2] * 2, "y": 0, "ets": [1, 1, 5, 5], "gbm": 2})
    ranked = rank(table.assign(promo=[0, 1] * 2), metric="rmse", by="promo").by("series")
    assert ranked.to_numpy().tolist() == [
        ["a", "ets", 1, 1],
        ["a", "gbm", 2, 2],
        ["b", "gbm", 1, 2],
        ["b", "ets", 2, 5],
    ]
    assert rank(table[:2].drop(columns="series")).by("series")["model"].tolist() == ["ets", "gbm"]


@pytest.mark.parametrize(
    ("option", "labels", "metric", "expected"),
    [("quantile_col", [0.1, 0.5, 0.9], "coverage80", 1), ("draw_col", [1, 2, 3], "crps", 5 / 3 - 8 / 9)],
)
def test_a_backtested_model_may_return_quantiles_or_draws_in_rows(option, labels, metric, expected):
    def spread(past, horizon):
        return pd.DataFrame(
            {"sample": labels, "time": past["time"].max() + 1, "yhat": np.add(past["y"].max(), [-2, 0, 2])}
        )

    history = pd.DataFrame({"time": range(8), "y": np.arange(8.0)})
    report = score(backtest(spread, history, 1, origins=4, train_end=5, **{option: "sample"}), history)
    assert (report["mae"], report[metric], report.counts["inSample"]["scored"]) == (1, approx(expected), 2)


def test_a_backtested_function_may_return_models_in_rows():
    def both(past, horizon):
        return pd.DataFrame({"method": ["naive", "drift"], "yhat": np.add(past["y"].max(), [0, 1])})

    history = pd.DataFrame({"time": range(8), "y": np.arange(8.0)})
    board = rank(backtest(both, history, 1, origins=4, model_col="method"), history)
    assert board.to_frame()[["model", "value"]].to_numpy().tolist() == [["drift", 0], ["naive", 1]]


def test_a_daily_backtest_is_scored_by_the_week():
    history = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=35), "y": np.arange(35.0)})
    weekly = {"aggregate": "sum", "freq": "W"}
    table = backtest(lambda past, horizon: [past["y"].max()] * horizon, history, 14, origins=2, stride=7, **weekly)
    assert score(table, history, **weekly).by("step")["mae"].tolist() == [sum(range(1, 8)), sum(range(8, 15))]


def test_polars_categories_may_name_models_and_segments():
    table = pl.from_pandas(two_models(brand="acme")).cast({"model": pl.Categorical, "brand": pl.Enum(["acme", "bolt"])})
    ranked = rank(table, by="brand").by("brand")
    assert ranked[["brand", "model", "value"]].to_numpy().tolist() == [["acme", "near", 1], ["acme", "far", 4]]


def test_a_total_says_when_it_leaves_out_a_series_that_was_not_forecast():
    actuals = pd.DataFrame({"series": list("aabbcc"), "time": [1, 2] * 3, "y": 1})
    forecasts = pd.DataFrame({"series": list("abc"), "time": 2, "yhat": 2})
    for count, noted in ((2, True), (3, False)):
        report = score(forecasts[:count], actuals, hierarchy=[[]])
        assert report.by("level")["mae"].tolist() == [count, 1]
        assert any("in no level" in note for note in report.notes) == noted


@pytest.mark.parametrize(
    ("place", "line"),
    [
        (0, ["Gesamt", 300, 310]),
        (3, ["Summe", 300.1, 310.1]),
        (3, ["Average", 100, 103]),
        (2, ["Winter total", 220, 210]),
    ],
)
def test_a_line_that_sums_up_others_is_not_scored_wherever_it_stands(place, line):
    lines = [["Jan", 100, 110], ["Feb", 120, 100], ["Mar", 80, 100]]
    table = pd.DataFrame([*lines[:place], line, *lines[place:]], columns=["month", "actual", "forecast"])
    with pytest.raises(InputError, match=f"{line[0]}.* sum up others"):
        score(table)
    assert score(table, totals="drop")["mae"] == approx(50 / 3)
    assert score(table, where={"month": ["Jan", "Feb", "Mar"]})["mae"] == approx(50 / 3)


def test_a_product_may_be_called_total():
    table = pd.DataFrame({"product": ["Soap", "Gel", "Total Care"], "actual": [5, 6, 7], "forecast": [6, 7, 8]})
    assert score(table)["mae"] == 1


def test_chronos_names_the_actual_among_its_covariates():
    forecasts = pd.DataFrame({"id": "a", "timestamp": DAYS[2:], "target_name": "Load", "predictions": 12})
    assert score(forecasts, pd.DataFrame({"id": "a", "timestamp": DAYS, "temperature": 3, "Load": 10}))["mae"] == 2


def test_a_constant_history_gets_no_scale_from_float32_actuals_that_continue_it():
    history = pd.DataFrame({"series": list("aaabbb"), "time": [1, 2, 3] * 2, "y": [1, 2, 3, 0.3, 0.3, 0.3]})
    forecasts = pd.DataFrame({"series": list("aabb"), "time": [4, 5] * 2, "step": 1, "y": np.float32([4, 5, 0.3, 0.3])})
    report = score(forecasts.assign(yhat=forecasts["y"] + 1), history)
    assert (report["mase"], report.counts["outOfSample"]["noScale"]) == (1, 2)


@pytest.mark.parametrize(("trained", "given"), [("ME", "MS"), ("MS", "ME"), ("QE", "QS"), ("ME", "ME")])
def test_a_fitted_model_finds_its_training_in_a_history_stamped_at_the_other_end(trained, given):
    from statsmodels.tsa.ar_model import AutoReg

    values = np.random.default_rng(0).normal(size=24)
    training, history = (pd.Series(values, pd.date_range("2020", periods=24, freq=freq)) for freq in (trained, given))
    table = backtest(AutoReg(training[:20], 1).fit(), history, 2, origins=3)
    assert table["sample"].tolist() == ["inSample"] * 2 + ["outOfSample"] * 4


def test_a_named_actual_that_leaves_nothing_to_score_points_to_the_forecasts_own():
    forecasts, history = (
        pd.DataFrame({"time": [3, 4], "y": 5, "yhat": 7}),
        pd.DataFrame({"time": [1, 2], "sales": [1, 2]}),
    )
    with pytest.raises(InputError, match="pass actual_col='y'"):
        score(forecasts, history, actual_col="sales")
    assert score(forecasts, history, actual_col="y")["mase"] == 2


def test_mean_is_offered_beside_a_column_that_is_no_likelier():
    table = pd.DataFrame({"time": [1, 2], "y": 1, "mean": 2})
    with pytest.raises(InputError, match="forecast_col='mean'"):
        score(table.assign(x=3))
    with pytest.raises(InputError, match=r"forecast_col='pred'"):
        score(table.assign(pred=3))
