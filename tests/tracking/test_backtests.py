"""Backtests of pyfuncs, through the evaluator and the command."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.models import infer_signature, make_metric

import aheadscore
from aheadscore.cli import main
from aheadscore.tracking.backtests import find_backtest
from tests.support.runs import artifact_json, curve, refused

MAE = "outOfSample/all/mae"
HOURS = pd.date_range("2024-06-28", periods=96, freq="h", tz="UTC")
# Each series rises by 1 an hour, so its last value is wrong by the step.
HISTORY = pd.concat(pd.DataFrame({"unique_id": name, "ds": HOURS, "y": np.arange(96.0)}) for name in "ab")
SCHEDULE = {"horizon": 3, "origins": 8, "stride": 6}


def last_values(history, horizon):
    last = history.groupby("unique_id").tail(1).rename(columns={"y": "yhat"})[["unique_id", "ds", "yhat"]]
    return pd.concat(last.assign(ds=last.ds + pd.Timedelta(hours=step)) for step in range(horizon, 0, -1))


def register(name, params):
    class LastValues(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return last_values(model_input, (params or {}).get("horizon", 5))

    signature = infer_signature(HISTORY.assign(ds=HISTORY.ds.dt.tz_localize(None)), params=params)
    with mlflow.start_run():
        return mlflow.pyfunc.log_model(
            name="model",
            python_model=LastValues(),
            signature=signature,
            registered_model_name=name,
            pip_requirements=[],
        )


def evaluate(model, table=HISTORY, extra_metrics=None, **config):
    return mlflow.models.evaluate(
        model,
        table,
        targets="y",
        model_type="forecaster",
        evaluator_config={"html": False} | config,
        extra_metrics=extra_metrics,
    )


def notes(result):
    return " ".join(artifact_json(result.run_id, "details.json")["notes"])


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["backtest", *map(str, arguments)])
    return stopped.value.code, *capsys.readouterr()


@pytest.fixture(scope="module")
def load(client):
    register("load", {"horizon": 1})
    client.set_registered_model_alias("load", "champion", 1)
    return "models:/load@champion"


def test_one_call_gives_both_curves_and_the_versions_backtest(client, load):
    result = evaluate(load, HISTORY.assign(other=1.0), **SCHEDULE, train_end="2024-06-30 23:00")

    for sample in ("inSample", "outOfSample"):
        assert curve(client, result.run_id, f"{sample}/samplesAhead/mae") == [(1, 1), (2, 2), (3, 3)]
    assert (result.metrics["inSample/all/rows"], result.metrics["outOfSample/all/rows"]) == (24, 24)
    assert result.metrics["outOfSample/all/mase"] == pytest.approx(2 / 24)
    assert client.get_run(result.run_id).info.run_name.startswith("load v1 ")
    found = find_backtest(client, client.get_model_version("load", 1))
    assert found.to_dict() == artifact_json(result.run_id, "accuracy.json")


def test_train_end_comes_from_the_tag_or_else_the_versions_creation(client):
    logged = register("dated", {"horizon": 1})
    with refused(client, "no row would be out-of-sample.*train_end=.*refit=True"):
        evaluate("models:/dated/1", **SCHEDULE)
    running_on = HISTORY.assign(ds=HISTORY.ds + (pd.Timestamp.now("UTC").floor("h") - HOURS[70]))
    assert "when the version was created" in notes(evaluate("models:/dated/1", running_on, **SCHEDULE))

    client.set_model_version_tag("dated", 1, "aheadscore.train_end", "2024-07-01T11:00:00Z")
    for uri in ("models:/dated/1", logged.model_uri):
        tagged = evaluate(uri, **SCHEDULE)
        assert tagged.metrics["outOfSample/all/rows"] == 12
        assert "train_end is 2024-07-01 11:00:00+00:00, from the version's tag" in notes(tagged)
    table = aheadscore.backtest("models:/dated/1", HISTORY, **SCHEDULE)
    assert aheadscore.score(table).counts["outOfSample"]["scored"] == 12

    client.delete_registered_model("dated")
    assert "is not known, so every row counts as out-of-sample" in notes(evaluate(logged.model_uri, **SCHEDULE))


def test_a_pyfunc_with_no_params_may_forecast_further_but_not_less_far(client):
    register("fixed", None)
    assert evaluate("models:/fixed/1", **SCHEDULE, train_end="2024-01-01").metrics[MAE] == 2
    with refused(client, "Expected 6 forecasts of 'a'.* returned 5.*not told the horizon"):
        evaluate("models:/fixed/1", horizon=6, train_end="2024-01-01")


def test_a_function_is_backtested_with_segments_and_extra_metrics(client):
    worst = make_metric(
        eval_fn=lambda predictions, targets: (targets - predictions).max(), name="worst", greater_is_better=False
    )
    table = HISTORY.assign(brand=HISTORY.unique_id.str.upper())
    metrics = evaluate(last_values, table, [worst], **SCHEDULE, by="brand").metrics
    assert (metrics[MAE], metrics["outOfSample/by/brand/B/mae"], metrics["worst"]) == (2, 2, 3)


def test_a_model_that_ignores_the_origin_is_called_out(client):
    def by_the_clock(shown, horizon):
        return shown[shown.y.isna()].assign(yhat=lambda future: future.ds.dt.hour * 1.0)

    assert "not a real one" in notes(evaluate(by_the_clock, HISTORY.assign(x=1), horizon=3, stride=1, known="x"))


def test_keys_that_cannot_work_are_refused(client, load):
    with refused(client, "such as horizon=48"):
        evaluate(load, origins=3)
    with refused(client, "horizon is for a backtest, which needs a model"):
        mlflow.models.evaluate(
            data=HISTORY.assign(yhat=0.0),
            targets="y",
            predictions="yhat",
            model_type="forecaster",
            evaluator_config={"horizon": 3},
        )
    with refused(client, "Did you mean 'horizon'"):
        evaluate(load, horizn=3)


def test_the_command_scores_saves_and_logs(client, capsys, tmp_path):
    register("commanded", {"horizon": 1})
    HISTORY.to_csv(history := tmp_path / "history.csv", index=False)
    flags = ["--horizon", 3, "--origins", 4, "--train-end", "2024-06-29", "--json", "--log"]
    code, out, err = run(capsys, "models:/commanded/1", history, *flags, "--output", tmp_path / "table.csv")

    assert code == 0, err
    assert json.loads(out)["all"]["outOfSample"]["mae"] == 2
    assert aheadscore.score(tmp_path / "table.csv", history).to_dict() == json.loads(out)
    assert find_backtest(client, client.get_model_version("commanded", 1)).to_dict() == json.loads(out)
    code, _, err = run(capsys, "models:/nobody@champion", history, "--horizon", 3)
    assert code == 2 and "nobody" in err


def test_the_command_takes_a_function(capsys, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    HISTORY[:96].to_csv(history := tmp_path / "history.csv", index=False)
    (tmp_path / "naive.py").write_text(
        "def last(past, horizon):\n    print('hm')\n    return [past.y.iloc[-1]] * horizon"
    )

    for model in (f"{tmp_path}/naive.py:last", "naive:last"):
        code, out, _ = run(capsys, model, history, "--horizon", 5, "--json")
        assert (code, json.loads(out)["all"]["outOfSample"]["mae"]) == (0, 3)
    for model, flags, message in [
        ("naive:first", [], "Cannot load 'first' from naive"),
        ("naive:last", ["--origins", 99], "too short"),
        ("naive:last", ["--output", history], "would be overwritten"),
        (tmp_path / "nowhere", [], "nowhere"),
    ]:
        code, _, err = run(capsys, model, history, "--horizon", 5, *flags)
        assert code == 2 and message in err
