import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, mean_pinball_loss, root_mean_squared_error

import aheadscore


def test_finds_the_better_model_in_either_seat(table, model):
    better, worse = aheadscore.compare(model("poor"), model("good")), aheadscore.compare(model("good"), model("poor"))
    change = (table.good - table.actual).abs().mean() - (table.poor - table.actual).abs().mean()
    assert (better.verdict, worse.verdict) == ("better", "worse")
    assert (better.rows, better.reason, better.notes) == (len(table), None, ())
    assert better.difference == pytest.approx(change) == -worse.difference
    assert better.interval[0] < change < better.interval[1] < 0
    assert better.p_value == pytest.approx(worse.p_value)


def test_two_columns_equal_two_shuffled_tables(table, model):
    columns = aheadscore.compare(table, champion_col="poor", challenger_col="good")
    tables = aheadscore.compare(model("poor").sample(frac=1, random_state=0), model("good"))
    assert columns.names == ("poor", "good")
    pd.testing.assert_frame_equal(columns.to_frame(), tables.to_frame())


def test_each_bin_has_its_own_verdict(table, model):
    near = table.time - table.origin <= pd.Timedelta("24h")
    champion = model("poor").assign(forecast=table.poor.where(near, table.good))
    challenger = model("good").assign(forecast=table.good.where(near, table.poor))
    result = aheadscore.compare(champion, challenger)
    assert [(entry.name, entry.verdict) for entry in result.bins] == [("S+1:S+24", "better"), ("S+25:S+48", "worse")]
    assert result.verdict == "undecided"
    calendar = aheadscore.compare(champion, challenger, bins="calendar")
    assert [(entry.name, entry.rows) for entry in calendar.bins] == [("D+0", 90 * 23), ("D+1", 90 * 24), ("D+2", 90)]


@pytest.mark.parametrize("skip", [lambda rows: rows.dropna(), lambda rows: rows], ids=["dropped", "empty"])
def test_skipping_hard_rows_wins_nothing(model, skip):
    champion = model("poor")
    hard = (champion.forecast - champion.actual).abs() > 2
    result = aheadscore.compare(champion, skip(champion.assign(forecast=champion.forecast.mask(hard))))
    assert (result.verdict, result.difference, result.p_value) == ("undecided", 0, 1)
    assert (result.rows, result.counts["championOnly"]) == ((~hard).sum(), hard.sum())
    assert result.skipped == pytest.approx(hard.mean())
    assert f"no forecast for {hard.sum():,}" in result.summary


@pytest.mark.parametrize("origins", [1, 2])
def test_too_few_origins_are_undecided_with_the_reason(table, origins):
    few = table[table.origin < table.origin.min() + pd.Timedelta(days=origins)]
    result = aheadscore.compare(few, champion_col="poor", challenger_col="good")
    assert (result.verdict, result.p_value, result.interval) == ("undecided", None, None)
    assert result.difference < 0
    assert "too few origins" in result.reason and result.reason in str(result)


def test_copies_of_a_series_add_no_evidence(table):
    table = table.assign(good=table.actual + 1.9 * (table.good - table.actual))
    one = table[table.series == "a"]
    many = pd.concat([one.assign(series=str(number)) for number in range(20)])
    alone, copied = (aheadscore.compare(t, champion_col="poor", challenger_col="good") for t in (one, many))
    assert 0.001 < alone.p_value == pytest.approx(copied.p_value)


def test_a_constant_gain_is_certain(model):
    rows = model("poor").assign(actual=1.0)
    result = aheadscore.compare(rows.assign(forecast=3.0), rows.assign(forecast=1.0))
    assert (result.verdict, result.p_value, result.interval) == ("better", 0, (-2, -2))
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["all"]["relative"] == -1


def test_no_shared_rows(model):
    champion, challenger = model("poor"), model("good")
    result = aheadscore.compare(champion[champion.series == "a"], challenger[challenger.series == "b"])
    assert (result.verdict, result.rows, result.bins) == ("undecided", 0, ())
    assert "no row" in str(result) and len(result.notes) == 2


def test_rows_without_steps_are_tested_along_time(table):
    rows = table[table.series == "a"].drop_duplicates("time").drop(columns="origin")
    result = aheadscore.compare(rows, champion_col="poor", challenger_col="good")
    assert (result.verdict, result.bins, result.overall.origins) == ("better", (), len(rows))
    assert "steps=" in result.notes[0]


def test_rmse_is_the_root_of_mse_with_the_same_test(table, model):
    root, squared = (aheadscore.compare(model("poor"), model("good"), metric=name) for name in ("RMSE", "mse"))
    assert root.overall.challenger == pytest.approx(root_mean_squared_error(table.actual, table.good))
    assert root.p_value == squared.p_value
    assert root.interval[0] / root.difference == pytest.approx(squared.interval[0] / squared.difference)


def test_mase_equals_the_report(model):
    result = aheadscore.compare(model("poor"), model("good"), metric="mase")
    expected = aheadscore.score(model("good")).to_dict()["all"]["outOfSample"]["mase"]
    assert result.overall.challenger == pytest.approx(expected)


def test_pinball(table, model):
    tables = (model(name).rename(columns={"forecast": "0.9"}) for name in ("poor", "good"))
    result = aheadscore.compare(*tables, metric="pinball")
    assert result.overall.champion == pytest.approx(mean_pinball_loss(table.actual, table.poor, alpha=0.9))
    assert result.verdict == "better"


def test_classifiers(table):
    scores = {name: 1 / (1 + np.exp(20 - table[name])) for name in ("poor", "good")}
    rows = table.assign(actual=table.actual > 20, **scores)
    options = {"champion_col": "poor", "challenger_col": "good", "task": "classification"}
    brier, wrong = aheadscore.compare(rows, **options), aheadscore.compare(rows, metric="accuracy", **options)
    assert (brier.metric, brier.verdict, wrong.metric, wrong.verdict) == ("brier", "better", "errorRate", "better")
    assert brier.overall.challenger == pytest.approx(brier_score_loss(rows.actual, rows.good))
    assert wrong.overall.champion == pytest.approx(((rows.poor >= 0.5) != rows.actual).mean())


def test_a_metric_that_is_no_loss_is_refused(model):
    with pytest.raises(aheadscore.InputError, match="metric='AUC'.*'mae'"):
        aheadscore.compare(model("poor"), model("good"), metric="AUC")


def test_names_stay_text_in_a_notebook(table):
    name = "<script>alert(1)</script>"
    result = aheadscore.compare(table.rename(columns={"good": name}), champion_col="poor", challenger_col=name)
    assert "<script>" not in result._repr_html_() and "&lt;script&gt;" in result._repr_html_()
