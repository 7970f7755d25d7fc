"""Runs keep their scored rows, and `runs:/ID` is a table."""

import re

import mlflow
import pandas as pd
import pytest

import aheadscore
from aheadscore import InputError
from tests.support.runs import refused


def evaluate(table, **config):
    arguments = {"targets": "y", "predictions": "yhat", "evaluator_config": {"html": False, **config}}
    return mlflow.models.evaluate(data=table, model_type="forecaster", **arguments).run_id


def files_of(client, run_id):
    return [file.path for file in client.list_artifacts(run_id, "aheadscore")]


def logged_runs(printed):
    return re.findall(r"/runs/([0-9a-f]{32})", printed)


def test_an_evaluation_is_scored_again_from_its_run(client, backtest, history):
    run_id = evaluate(backtest.assign(customer="Ada"), actuals=history)
    again = aheadscore.score(f"runs:/{run_id}")
    assert (again["mae"], again["mase"]) == (4, 2)
    assert again.to_dict() == aheadscore.load(run_id).to_dict()
    assert aheadscore.score(f"runs:/{run_id}", where={"series": "a"})["mae"] == 2
    assert client.get_run(run_id).data.tags["aheadscore.kept_rows"] == "12"

    stored = pd.read_parquet(client.download_artifacts(run_id, "aheadscore/rows.parquet"))
    assert "customer" not in stored and aheadscore.score(stored[stored.step == 3])["mae"] == 6


def test_two_runs_are_compared_and_ranked(client, backtest, history, command):
    closer = backtest.assign(yhat=(backtest.y + backtest.yhat) / 2)
    first, second = (f"runs:/{evaluate(table, actuals=history)}" for table in (backtest, closer))
    overall = aheadscore.compare(first, second, metric="mase").overall
    assert (overall.champion, overall.challenger, overall.rows) == (2, 1, 12)
    assert aheadscore.rank({"old": first, "new": second}).to_frame().model.tolist() == ["new", "old"]
    ids = tuple(run.removeprefix("runs:/") for run in (first, second))
    for names, expected in ((("ets v1.2", "gbm/tuned"),) * 2, (("same", "same"), ids)):
        for run_id, name in zip(ids, names, strict=True):
            client.update_run(run_id, name=name)
        assert aheadscore.compare(first, second).names == expected
        assert f"{expected[1]} has the best" in command("rank", first, second)


def test_a_prefix_or_a_file_follows_the_id(client, backtest, tmp_path):
    backtest.to_csv(tmp_path / "table.csv", index=False)
    with mlflow.start_run() as run:
        evaluate(backtest, prefix="holdout")
        mlflow.log_artifact(tmp_path / "table.csv", "data")
    address = f"runs:/{run.info.run_id}"
    with pytest.raises(InputError, match=f"Use one of: '{address}/holdout'"):
        aheadscore.score(address)
    assert aheadscore.score(f"{address}/holdout")["mae"] == aheadscore.score(f"{address}/data/table.csv")["mae"] == 4
    with pytest.raises(InputError, match="has no file data/other"):
        aheadscore.score(f"{address}/data/other.csv")


def test_a_run_without_rows_says_why(client, backtest, monkeypatch):
    run_id = evaluate(backtest, keep_rows=False)
    assert "aheadscore/rows.parquet" not in files_of(client, run_id)
    with pytest.raises(InputError, match="again with keep_rows=True"):
        aheadscore.score(f"runs:/{run_id}")
    with pytest.raises(InputError, match="no run with the id"):
        aheadscore.score(f"runs:/{'0' * 32}")
    with refused(client, "keep_rows must be True or False"):
        evaluate(backtest, keep_rows="no")

    monkeypatch.setattr("aheadscore.api.MOST_KEPT", 11)
    run_id = evaluate(backtest)
    assert "aheadscore/rows.parquet" not in files_of(client, run_id)
    assert (
        "No rows were kept: there are more than 5,000,000." in client.get_run(run_id).data.tags["mlflow.note.content"]
    )
    with pytest.raises(InputError, match="kept no rows: there are more than 5,000,000"):
        aheadscore.score(f"runs:/{run_id}")


def test_the_library_keeps_rows_only_if_asked(client, backtest):
    assert "aheadscore/rows.parquet" not in files_of(client, aheadscore.log(aheadscore.score(backtest), html=False))
    run_id = aheadscore.log(aheadscore.score(backtest, keep_rows=True), html=False)
    assert aheadscore.score(f"runs:/{run_id}")["mae"] == 4


def test_the_command_keeps_each_models_rows_in_its_run(client, backtest, command, tmp_path):
    backtest.assign(exact=backtest.y).to_csv(table := tmp_path / "t.csv", index=False)
    arguments = ("score", table, "--forecast-col", "yhat,exact", "--log")
    runs = logged_runs(command(*arguments, "--rows", tmp_path / "rows.parquet"))
    assert [aheadscore.score(f"runs:/{run_id}")["mae"] for run_id in runs] == [4, 0]
    assert "exact" not in aheadscore.rows(f"runs:/{runs[0]}")
    assert aheadscore.score(tmp_path / "rows.parquet", forecast_col="yhat")["mae"] == 4
    assert "yhat" in command("score", f"runs:/{runs[0]}")
    for run_id in logged_runs(command(*arguments, "--no-keep-rows")):
        assert "aheadscore/rows.parquet" not in files_of(client, run_id)


def test_saved_rows_run_no_formula(backtest, command, tmp_path):
    table = backtest.assign(brand=pd.Categorical(["=1+1"] * 12), series=backtest.series.replace("a", "@a"))
    table.to_parquet(tmp_path / "t.parquet")
    command("score", tmp_path / "t.parquet", "--by", "brand", "--rows", tmp_path / "rows.csv")
    saved = pd.read_csv(tmp_path / "rows.csv")
    assert (set(saved.brand), set(saved.series)) == ({"'=1+1"}, {"'@a", "b"})


@pytest.mark.parametrize("arguments", [("rank",), ("compare", "--champion-col", "yhat", "--challenger-col", "near")])
def test_a_contest_keeps_all_rows_and_each_child_its_own(client, backtest, command, tmp_path, arguments):
    backtest.assign(near=backtest.y + 1).to_csv(table := tmp_path / "t.csv", index=False)
    (parent,) = logged_runs(command(arguments[0], table, *arguments[1:], "--log", code=int(len(arguments) > 1)))
    assert aheadscore.rank(f"runs:/{parent}").to_frame().value.tolist() == [1, 4]
    children = client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{parent}'")
    found = {run.info.run_name: aheadscore.score(f"runs:/{run.info.run_id}")["mae"] for run in children}
    assert found == {"near": 1, "yhat": 4}
