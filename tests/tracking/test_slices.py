"""Segments, levels, leaderboards and comparisons in MLflow."""

import io
import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import aheadscore
from aheadscore.tracking.contents import RunContent
from tests.support.runs import curve

MAE = "outOfSample/all/mae"


def artifact(client, run_id, name):
    return io.BytesIO(Path(client.download_artifacts(run_id, f"aheadscore/{name}")).read_bytes())


def children(client, run_id):
    return {run.info.run_name: run for run in client.search_runs(["0"], f"tags.mlflow.parentRunId = '{run_id}'")}


@pytest.fixture
def models():
    """Twelve origins. `close` is off by 1 on average, and `far/off` by 5."""
    noise = np.tile([0.5, 1.5, 0.75, 1.25], 3)
    return pd.DataFrame({"origin": range(12), "time": range(1, 13), "y": 0.0, "close": noise, "far/off": 6 - noise})


@pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
def test_a_gate_can_see_how_many_rows_were_scored(client, backtest):
    metrics = client.get_run(aheadscore.log(aheadscore.score(backtest.replace({"yhat": {23.0: np.nan}})))).data.metrics
    assert (metrics["outOfSample/all/rows"], metrics["outOfSample/all/missingForecast"]) == (11, 1)
    assert "inSample/all/rows" not in metrics


def test_segments_and_levels_have_keys(client, backtest, history):
    table = backtest.assign(brand=backtest.series.map({"a": "Acme", "b": "Best buy"}), store="s")
    config = {"actuals": history.assign(store="s"), "series_col": ["store", "series"], "by": "brand", "hierarchy": [[]]}
    result = mlflow.models.evaluate(
        data=table, targets="y", predictions="yhat", model_type="forecaster", evaluator_config=config | {"prefix": "cv"}
    )

    expected = {"by/brand/Acme/mae": 2, "by/brand/Best buy/mae": 6, "by/brand/Acme/rows": 6}
    expected |= {"level/total/mae": 4, "level/store/series/mae": 4}
    for key, value in expected.items():
        assert curve(client, result.run_id, f"cv/outOfSample/{key}") == [(0, value)]
        assert result.metrics[f"cv/outOfSample/{key}"] == value
    assert {"cv/outOfSample/by/brand/Acme/wape", "cv/outOfSample/level/total/wrmsse"} <= result.metrics.keys()
    assert aheadscore.load(result.run_id, "cv").by("brand").mae.tolist() == [2, 6]
    assert pd.read_parquet(artifact(client, result.run_id, "cv/slices.parquet")).mae.tolist() == [2, 6, 4, 4]


def test_any_value_gets_a_key_of_its_own(client):
    values = ["a/b", "a_b", "a+b", "..", "", None, "None", "Acme", "acme", "acme ", "é", "e", "x" * 300, "x" * 301]
    values += ["`[a](b)`", "a\nb", "日本"]
    table = pd.DataFrame({"y": 0.0, "yhat": np.arange(len(values), dtype=float), "the `/` one": values})

    def logged(table):
        run_id = aheadscore.log(aheadscore.score(table, by="the `/` one"), html=False)
        return client.get_run(run_id).data.metrics, pd.read_parquet(artifact(client, run_id, "slices.parquet"))

    metrics, slices = logged(table)
    assert slices.mlflow_key.str.casefold().nunique() == len(slices) >= len(values) - 1
    assert [metrics[f"{key}/mae"] for key in slices.mlflow_key] == slices.mae.tolist()
    assert set(slices.mlflow_key.str.count("/")) == {3}
    # A value that spells another's key does not take it.
    taken = slices.mlflow_key[slices.value == "a/b"].item()
    _, again = logged(table[:2].assign(**{"the `/` one": ["a/b", taken.rpartition("/")[2]]}))
    assert again.mlflow_key[again.mlflow_key == taken].index.tolist() == again.index[again.value == "a/b"].tolist()


def test_only_the_largest_segments_have_keys(client):
    table = pd.DataFrame({"y": 0.0, "yhat": 1.0, "item": [*range(200), 150]})
    run_id = aheadscore.log(aheadscore.score(table, by="item"), html=False)
    keys = [key for key in client.get_run(run_id).data.metrics if key.startswith("outOfSample/by/") and "/mae" in key]
    assert len(keys) == 30 and "outOfSample/by/item/150/mae" in keys
    assert len(pd.read_parquet(artifact(client, run_id, "slices.parquet"))) == 200


def test_a_leaderboard_is_a_parent_with_a_child_for_each_model(client, models):
    board = aheadscore.rank(models, metric="mae")
    run_id = aheadscore.log(board)

    parent, runs = client.get_run(run_id), children(client, run_id)
    assert parent.info.run_name.startswith("2 models by mae")
    assert {name: (run.data.metrics[MAE], run.data.metrics["leaderboard/rank"]) for name, run in runs.items()} == {
        "close": (1, 1),
        "far/off": (5, 2),
    }
    assert {run.info.status for run in (parent, *runs.values())} == {"FINISHED"}
    assert aheadscore.load(runs["close"].info.run_id).to_dict() == board["close"].to_dict()
    assert pd.read_csv(artifact(client, run_id, "leaderboard.csv")).model.tolist() == ["close", "far/off"]
    assert json.load(artifact(client, run_id, "leaderboard.json")) == board.to_dict()
    assert b"far/off" in artifact(client, run_id, "leaderboard.html").read()
    with pytest.raises(aheadscore.InputError, match="in a child run"):
        aheadscore.load(run_id)
    with pytest.raises(aheadscore.InputError, match="already holds a leaderboard"):
        aheadscore.log(board, run_id)
    assert len(children(client, run_id)) == 2


def test_a_leaderboard_that_stops_halfway_leaves_no_child(client, models, monkeypatch):
    write = RunContent.write

    def refuse_the_parent(content, *arguments, **keywords):
        if content.kind == "leaderboard":
            raise KeyboardInterrupt
        write(content, *arguments, **keywords)

    monkeypatch.setattr(RunContent, "write", refuse_the_parent)
    with mlflow.start_run() as run, pytest.raises(KeyboardInterrupt):
        aheadscore.log(aheadscore.rank(models), html=False)
    assert children(client, run.info.run_id) == {}


def test_a_comparison_is_logged_likewise(client, models):
    comparison = aheadscore.compare(models, metric="mae", champion_col="far/off", challenger_col="close")
    run_id = aheadscore.log(comparison)

    metrics = client.get_run(run_id).data.metrics
    assert (metrics["comparison/difference"], metrics["comparison/p_value"]) == (-4, comparison.p_value)
    assert {name: run.data.metrics[MAE] for name, run in children(client, run_id).items()} == {"close": 1, "far/off": 5}
    assert json.load(artifact(client, run_id, "comparison.json"))["verdict"] == "better"
    assert b"<html" in artifact(client, run_id, "comparison.html").read()
    with pytest.raises(aheadscore.InputError, match="not a DataFrame"):
        aheadscore.log(models)
