"""A classifier's log: irregular and shared times, late labels, and what is said of odd scores and labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

from aheadscore import InputError, Report, compare, rank, score
from tests.support.tables import assert_same_report

CLASSES = {"task": "classification"}
TIES = pd.DataFrame(
    {
        "date": pd.to_datetime(["2024-05-01"] * 3 + ["2024-05-02"] + ["2024-05-03"] * 2),
        "target": [1, 1, 1, 0, 0, 0],
        "prediction": [1, 1, 1, 1, 0, 0],
    }
)
pytestmark = pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")


def event_log(seed=0, rows=600, stamp="s"):
    """Thirty days of events, with a good model in `forecast` and a worse one in `other`."""
    rng = np.random.default_rng(seed)
    seconds = pd.to_timedelta(np.sort(rng.integers(0, 30 * 86_400, rows)), "s")
    label = rng.random(rows) < 0.3
    return pd.DataFrame(
        {
            "event": [f"e{number}" for number in range(rows)],
            "time": (pd.Timestamp("2024-03-15") + seconds).floor(stamp),
            "actual": label.astype(int),
            "forecast": (0.4 * label + 0.6 * rng.random(rows)).round(1),
            "other": rng.random(rows).round(1),
            "shop": rng.choice(["north", "south"], rows),
            "amount": rng.integers(1, 9, rows),
        }
    )


def test_events_that_share_a_date_are_all_scored_and_identical_ones_are_counted():
    report = score(TIES, **CLASSES)
    assert (report["accuracy"], report.counts["outOfSample"]["duplicates"]) == (approx(5 / 6), 0)
    assert any(note.startswith("Identical") and "3 rows" in note and "id_col" in note for note in report.notes)
    assert not any("steps=" in note for note in report.notes)


def test_an_id_says_which_events_are_the_same():
    report = score(TIES.assign(customer=list("aabcde")), id_col="customer", **CLASSES)
    assert (report["accuracy"], report.counts["outOfSample"]["duplicates"]) == (approx(4 / 5), 1)
    with pytest.raises(InputError, match="2 rows share an id but have different forecasts"):
        score(TIES.assign(customer=list("abcdde")), id_col="customer", **CLASSES)


def test_irregular_times_need_no_frequency():
    times = ["2024-05-01 08:13:02", "2024-05-01 08:13:44", "2024-05-01 09:41:57", "2024-05-02 10:02:11"]
    table = pd.DataFrame({"timestamp": times, "target": [1, 0, 0, 1], "prediction": [0.9, 0.2, 0.6, 0.7]})
    for events in (table, table.assign(series=list("abab")), table.drop(columns="timestamp")):
        report = score(events, **CLASSES)
        assert (report["accuracy"], report["AUC"]) == (0.75, 1)


@pytest.mark.parametrize("stamp", ["us", "min", "h", "D"])
def test_weighted_segments_of_events_match_scikit_learn(stamp):
    log = event_log(stamp=stamp).sample(frac=1, random_state=0)
    log["time"] = log["time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    by_shop = score(log, by="shop", weight_col="amount", **CLASSES).by("shop").set_index("shop")
    for shop, rows in log.groupby("shop"):
        assert by_shop.loc[shop, "AUC"] == approx(
            sk.roc_auc_score(rows.actual, rows.forecast, sample_weight=rows.amount)
        )
        assert by_shop.loc[shop, "rows"] == len(rows)


@pytest.mark.parametrize("series", [None, "shop"])
@pytest.mark.parametrize("label_columns", [[], ["shop"], ["time"]])
def test_late_labels_are_joined_by_id_whatever_their_time(series, label_columns):
    log = event_log(stamp="D")
    labels = log[["event", "actual", "amount", *label_columns]].iloc[:500].sample(frac=1, random_state=0)
    if "time" in labels:
        labels["time"] += pd.Timedelta("9D")
    options = {"id_col": "event", "series_col": series, "weight_col": "amount", **CLASSES}
    report = score(log.drop(columns=["actual", "amount"]), labels, **options)
    known = log.iloc[:500]
    assert report["brier"] == approx(sk.brier_score_loss(known.actual, known.forecast, sample_weight=known.amount))
    assert report.counts["outOfSample"]["missingActual"] == 100


@pytest.mark.parametrize("kind", ["category", "string[pyarrow]", object, float])
def test_ids_match_whatever_their_type(kind):
    events = pd.DataFrame({"id": [7, 8, 9], "forecast": [0.9, 0.1, 0.2]})
    labels = pd.DataFrame({"id": ["9", "7", "8"], "actual": [0, 1, 0]}).astype({"id": kind})
    for table in (events, pl.from_pandas(events.astype({"id": str}))):
        assert score(table, labels, id_col="id", **CLASSES)["accuracy"] == 1


def test_late_labels_are_joined_by_time_where_each_time_has_one():
    log = event_log()[["time", "actual", "forecast"]].drop_duplicates("time")
    assert_same_report(
        score(log[["time", "forecast"]], log[["time", "actual"]][::-1], **CLASSES), score(log, **CLASSES)
    )
    by_day = TIES[["date", "target"]].drop_duplicates()
    assert score(TIES.drop(columns="target"), by_day, **CLASSES)["accuracy"] == approx(5 / 6)


def test_labels_that_share_a_time_ask_for_an_id():
    log = event_log(stamp="D")
    tables = log[["event", "time", "forecast"]], log[["event", "time", "actual"]]
    with pytest.raises(InputError, match="several labels.*id_col="):
        score(*tables, **CLASSES)
    assert score(*tables, id_col="event", **CLASSES)["AUC"] == approx(sk.roc_auc_score(log.actual, log.forecast))


def test_an_event_that_waits_for_its_label_never_gets_a_neighbours():
    waiting = TIES.drop(columns="target").assign(actual=[1, 1, None, 0, 0, 0])
    counts = score(waiting, waiting, **CLASSES).counts["outOfSample"]
    assert (counts["scored"], counts["missingActual"]) == (5, 1)


def test_a_corrected_label_counts_by_its_vintage():
    labels = pd.DataFrame({"id": [1, 2, 2], "actual": [1, 1, 0], "checked": [1, 1, 2]})
    events = pd.DataFrame({"id": [1, 2], "forecast": [0.9, 0.1]})
    with pytest.raises(InputError, match="share an id but have different actuals"):
        score(events, labels, id_col="id", **CLASSES)
    assert score(events, labels, id_col="id", vintage_col="checked", **CLASSES)["accuracy"] == 1


@pytest.mark.parametrize(
    ("ids", "message"), [(["01", "02"], "'1' for '01'"), (["x", "y"], "share no id"), (["1", None], "no value in 'id'")]
)
def test_ids_that_cannot_match_are_not_late_labels(ids, message):
    events = pd.DataFrame({"id": [1, 2], "forecast": [0.9, 0.1]})
    with pytest.raises(InputError, match=message):
        score(events, pd.DataFrame({"id": ids, "actual": [1, 0]}), id_col="id", **CLASSES)


def test_several_rows_of_a_series_at_one_time_ask_for_an_id():
    log = event_log(stamp="D")[["event", "time", "actual", "forecast", "shop"]]
    with pytest.raises(InputError, match="id_col="):
        score(log.drop(columns="event"), series_col="shop", **CLASSES)
    assert score(log, series_col="shop", id_col="event", **CLASSES).counts["outOfSample"]["scored"] == len(log)


@pytest.mark.parametrize("id_col", [None, "event"])
@pytest.mark.parametrize("stamp", ["s", "h", "D"])
def test_models_in_two_tables_are_paired_and_tested_by_day(stamp, id_col):
    log = event_log(stamp=stamp)
    challenger = log.assign(forecast=log["other"]).sample(frac=1, random_state=1)
    found = compare(log, challenger, id_col=id_col, **CLASSES)
    expected = compare(log, champion_col="forecast", challenger_col="other", **CLASSES)
    difference = sk.brier_score_loss(log.actual, log.other) - sk.brier_score_loss(log.actual, log.forecast)
    assert (found.difference, found.rows, found.overall.origins, found.verdict) == (
        approx(difference),
        600,
        30,
        "worse",
    )
    assert found.p_value == approx(expected.p_value)
    assert rank({"good": log, "bad": challenger}, id_col=id_col, by="shop", **CLASSES).best == "good"


def test_events_that_cannot_be_told_apart_are_not_paired():
    found = compare(TIES.assign(prediction=0.8), TIES.iloc[1:].assign(prediction=0.6), **CLASSES)
    assert found.rows == 3


def test_days_of_events_merge_into_the_whole():
    log = event_log(rows=90, stamp="min")
    halves = [score(rows, **CLASSES) for _, rows in log.groupby(log["time"].dt.month)]
    assert_same_report(Report.merge(halves), score(log, **CLASSES))


def test_real_flights(reference):
    flights = pd.read_parquet(reference / "replay" / "clf_flights.parquet")
    known = flights.dropna()
    report = score(flights, forecast_col="champion", **CLASSES)
    assert report["AUC"] == approx(sk.roc_auc_score(known.actual, known.champion))
    assert report.counts["outOfSample"]["scored"] == len(known)


def test_percentages_are_named_and_both_fixes_work():
    table = pd.DataFrame({"actual": [1, 0, 0, 1], "forecast": [90, 20, 60, 70]})
    with pytest.raises(InputError, match="threshold=50"):
        score(table, **CLASSES)
    assert score(table, threshold=50, **CLASSES)["accuracy"] == 0.75
    assert score(table.assign(forecast=table["forecast"] / 100), **CLASSES)["brier"] == approx(0.125)


def test_a_drawn_game_is_counted_placed_and_can_be_left_out(tmp_path):
    path = tmp_path / "games.csv"
    path.write_text("team,date,prob,outcome\na,2024-01-01,0.8,1\na,2024-01-08,0.6,0.5\na,2024-01-15,0.3,0\n")
    options = {"actual_col": "outcome", "forecast_col": "prob", **CLASSES}
    with pytest.raises(InputError, match=r"(?s)1 row .*'0.5'.*line 3 .*where=\{'outcome': \[0, 1\]\}"):
        score(path, **options)
    assert score(path, where={"outcome": [0, 1]}, **options)["brier"] == approx(0.065)


@pytest.mark.parametrize(
    ("actual", "forecast", "suggested"),
    [([1, 0, 1], [0.9, 0.2, 0.6], True), ([1, 0, 2], [0.9, 0.2, 0.6], False), ([1, 0, 0.5], [0.9, 0.2, 0.6], False)],
)
def test_probabilities_scored_as_quantities_suggest_the_task(actual, forecast, suggested):
    notes = score(pd.DataFrame({"actual": actual, "forecast": forecast})).notes
    assert any('task="classification"' in note for note in notes) == suggested


@pytest.mark.parametrize("stamp", ["s", "D"])
def test_a_log_that_cannot_be_scored_as_quantities_suggests_the_task_too(stamp):
    with pytest.raises(InputError, match="task='classification'"):
        score(event_log(stamp=stamp)[["time", "actual", "forecast"]])


def test_an_id_is_for_events_only():
    with pytest.raises(InputError, match="series_col='event'"):
        score(event_log()[["event", "time", "actual", "forecast"]], id_col="event")


def test_the_day_on_which_a_label_came_is_not_taken_for_that_of_its_event():
    log = pd.DataFrame({"order": ["a", "b"], "time": ["2024-05-01", "2024-05-02"], "prediction": [0.9, 0.1]})
    labels = pd.DataFrame({"order": ["a", "b"], "labelled_at": ["2024-05-02", "2024-05-03"], "actual": [1, 0]})
    with pytest.raises(InputError, match="add:  id_col='order'"):
        score(log, labels, **CLASSES)
    assert score(log, labels, id_col="order", **CLASSES)["accuracy"] == 1
    assert score(log, labels.assign(labelled_at=log["time"]), time_col="labelled_at", **CLASSES)["accuracy"] == 1


def test_two_models_may_log_one_event_a_second_apart():
    times = ["2024-01-01 08:00:00", "2024-01-01 08:00:01"]
    log = pd.DataFrame({"id": 1, "model": [1, 2], "time": times, "actual": 1, "forecast": [0.9, 0.4]})
    board = rank(log, id_col="id", baseline=2, **CLASSES)
    assert [board[1]["brier"], board[2]["brier"]] == approx([0.01, 0.36])
    assert compare(log, champion_col=1, challenger_col=2, id_col="id", **CLASSES).difference == approx(0.35)


def test_a_score_in_32_bits_reaches_the_threshold_that_it_equals():
    log = pd.DataFrame({"actual": [1, 0], "forecast": np.float32([0.7, 0.2])})
    assert score(log, threshold=0.7, **CLASSES)["recall"] == sk.recall_score(log["actual"], log["forecast"] >= 0.7) == 1


def test_the_third_label_may_be_the_commonest():
    log = pd.DataFrame({"actual": ["fraud", "ok", "pending", "pending"], "forecast": 0.9})
    with pytest.raises(InputError, match=r"add:  where=\{'actual': \['fraud', 'ok'\]\}"):
        score(log, positive="fraud", **CLASSES)
