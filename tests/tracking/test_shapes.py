"""Long and wide tables through mlflow.models.evaluate."""

import mlflow
import pandas as pd
import pytest

import aheadscore

DAY = pd.Timestamp("2024-01-01")


@pytest.mark.parametrize(
    ("columns", "config"),
    [
        ({"time": 1, "p": [0.1, 0.5, 0.9]}, {"quantile_col": "p"}),
        ({"time": 1, "n": [1, 2, 3]}, {"draw_col": "n"}),
        ({"time": 1, "model": list("abc")}, {"where": {"model": "b"}}),
        ({"date": DAY, "hour": [1, 2, 3], "value": 12}, {"time_col": ["date", "hour"]}),
    ],
)
def test_rows(client, columns, config):
    table = pd.DataFrame({"y": 10, "value": [8, 12, 19]} | columns)
    arguments = {"targets": "y", "predictions": "value", "model_type": "forecaster", "evaluator_config": config}
    assert mlflow.models.evaluate(data=table, **arguments).metrics["outOfSample/all/mae"] == 2


def test_steps_in_columns(client):
    table = pd.DataFrame({"date": pd.date_range(DAY, periods=2), "y": 10, "h1": 11, "h2": 13})
    config = {"step_cols": "h{step}", "time_col": "date"}
    result = mlflow.models.evaluate(data=aheadscore.dataset(table), model_type="forecaster", evaluator_config=config)
    assert result.metrics["outOfSample/all/mae"] == 2
    plain = mlflow.models.evaluate(
        data=table, targets="y", predictions="h1", model_type="forecaster", evaluator_config=config
    )
    assert plain.metrics["outOfSample/all/mae"] == 2
