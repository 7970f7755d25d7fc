"""Each way to give input works as a key of the evaluator's config. The expected values are plain arithmetic."""

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

import aheadscore

DAYS = pd.date_range("2024-01-01", periods=4)
PLAIN = pd.DataFrame({"origin": DAYS[0], "time": DAYS[1:], "y": 10.0, "yhat": [11.0, 12.0, 13.0]})
ACTUALS, FORECASTS = PLAIN[["time", "y"]], PLAIN.drop(columns="y")
HOURS = pd.date_range(DAYS[1], periods=72, freq="h")


def stacked(table, column, shifts):
    return pd.concat(table.assign(**{column: label, "yhat": table.yhat + shift}) for label, shift in shifts.items())


# In each case the errors are 1, 2 and 3.
CASES = {
    "where": (stacked(PLAIN, "kind", {"load": 0, "price": 9}), {"where": {"kind": "load"}}),
    "model_col": (stacked(PLAIN, "who", {"a": 0, "b": 9}), {"model_col": "who", "forecast_col": "a"}),
    "quantile_col": (stacked(PLAIN, "q", {0.1: -1, 0.5: 0, 0.9: 1}), {"quantile_col": "q"}),
    "draw_col": (stacked(PLAIN, "path", {1: -1, 2: 0, 3: 5}), {"draw_col": "path"}),
    "step_cols": (
        pd.DataFrame({"origin": DAYS[:1], "h1": 11.0, "h2": 12.0, "h3": 13.0}),
        {"step_cols": "h{step}", "actuals": ACTUALS},
    ),
    "first_step": (PLAIN.assign(origin=DAYS[1]), {"first_step": 0}),
    "day-ahead": (PLAIN.drop(columns="origin"), {"steps": "day-ahead"}),
    "aggregate": (
        FORECASTS,
        {"aggregate": "mean", "stamp": "start", "actuals": pd.DataFrame({"time": HOURS, "y": [9.0, 11.0] * 36})},
    ),
    "absent": (FORECASTS.assign(yhat=[11.0, 2.0, 13.0]), {"absent": "zero", "actuals": ACTUALS.drop(1)}),
    "vintage_col": (
        FORECASTS,
        {"vintage_col": "issue", "actuals": pd.concat([ACTUALS.assign(issue=2), ACTUALS.assign(issue=1, y=0.0)])},
    ),
    "missing_values": (PLAIN.assign(yhat=["11", "-", "13"]), {"missing_values": "-", "forecast_col": "yhat"}),
    "time_col": (PLAIN.assign(origin=DAYS[0], time=DAYS[0], hour=[1, 2, 3]), {"time_col": ["time", "hour"]}),
    "from_arrays": (aheadscore.from_arrays([10, 10, 10], [11, 12, 13]), {}),
}


@pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
@pytest.mark.parametrize("case", CASES)
def test_an_option_is_a_key(client, case):
    table, config = CASES[case]
    result = mlflow.models.evaluate(data=table, model_type="forecaster", evaluator_config=config | {"html": False})
    assert result.metrics["outOfSample/all/mae"] == 2


def test_a_sheet_of_a_dataset(client, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        for name, shift in (("old", 9), ("new", 0)):
            PLAIN.assign(yhat=PLAIN.yhat + shift).to_excel(book, sheet_name=name, index=False)
    config = {"sheet": "new", "html": False}
    result = mlflow.models.evaluate(data=aheadscore.dataset(path), model_type="forecaster", evaluator_config=config)
    assert result.metrics["outOfSample/all/mae"] == 2


@pytest.fixture
def events():
    """Customers who were scored at odd moments, three of them at once. Two of those look alike."""
    times = ["2024-03-01 09:14:07"] * 3 + ["2024-03-01 17:40:55", "2024-03-02 08:03:10", "2024-03-09 23:59:01"]
    score = [0.9, 0.9, 0.2, 0.6, 0.3, 0.8]
    return pd.DataFrame(
        {"time": pd.to_datetime(times), "customer": list("abcdef"), "score": score, "y": [1, 1, 0, 0, 0, 1]}
    )


def classify(model, table, config, **arguments):
    return mlflow.models.evaluate(
        model, table, model_type="binary-classifier", evaluator_config=config | {"html": False}, **arguments
    )


def test_events_that_share_a_time_are_all_scored(client, events):
    metrics = classify(None, events, {}, targets="y", predictions="score").metrics
    assert (metrics["outOfSample/all/rows"], metrics["outOfSample/all/accuracy"]) == (6, pytest.approx(5 / 6))


def test_late_labels_meet_a_models_scores_by_id(client, events):
    estimator = LogisticRegression().fit(events[["score"]], events.y)
    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(estimator, name="m", pip_requirements=[], serialization_format="cloudpickle")
    config = {"id_col": "customer", "actuals": events[["customer", "y"]][:5][::-1]}
    result = classify(logged.model_uri, events.drop(columns="y"), config)

    expected = brier_score_loss(events.y[:5], estimator.predict_proba(events[["score"]][:5])[:, 1])
    np.testing.assert_allclose([result.metrics[f"outOfSample/all/{name}"] for name in ("rows", "brier")], [5, expected])
    assert "id 'customer'" in client.get_run(result.run_id).data.tags["mlflow.note.content"]
