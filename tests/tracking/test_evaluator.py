import json
import subprocess
import sys

import mlflow
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mlflow.exceptions import MlflowException
from mlflow.metrics import MetricValue
from mlflow.models import MetricThreshold, make_metric
from mlflow.models.evaluation.validation import ModelValidationFailedException

import aheadscore
from tests.support.runs import artifact_json, curve, refused

MAE = "outOfSample/all/mae"
COLUMNS = {"targets": "y", "predictions": "yhat"}


def evaluate(table, config=None, model_type="forecaster", **arguments):
    return mlflow.models.evaluate(data=table, model_type=model_type, evaluator_config=config, **COLUMNS | arguments)


@pytest.mark.slow
def test_the_entry_point_loads_nothing_heavy():
    code = (
        "import sys, mlflow; assert 'aheadscore' in mlflow.models.list_evaluators();"
        "print(*sorted(name for name in sys.modules if name.startswith('aheadscore')))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert loaded == [
        "aheadscore",
        *(f"aheadscore.{name}" for name in ("errors", "scrubbing", "tracking", "tracking.evaluator")),
        "aheadscore.tracking.evaluator_config",
    ]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("spelling", [mlflow.evaluate, mlflow.models.evaluate])
def test_a_static_table_gives_the_report_of_score(client, backtest, history, spelling):
    before = backtest.copy()
    result = spelling(data=backtest, model_type="forecaster", evaluator_config={"actuals": history}, **COLUMNS)

    assert (result.metrics[MAE], result.metrics["outOfSample/all/mase"]) == (4, 2)
    assert all("/all/" in key for key in result.metrics)
    assert curve(client, result.run_id, MAE) == [(0, 4)]
    assert curve(client, result.run_id, "outOfSample/samplesAhead/mae") == [(1, 2), (2, 4), (3, 6)]
    assert artifact_json(result.run_id, "accuracy.json") == aheadscore.score(backtest, history).to_dict()
    pd.testing.assert_frame_equal(backtest, before)


def test_only_a_run_that_the_call_started_is_renamed(client, backtest, monkeypatch):
    def name_after_evaluating():
        return client.get_run(evaluate(backtest, {"html": False}).run_id).info.run_name

    assert name_after_evaluating().startswith("yhat (")
    with mlflow.start_run(run_name="gentle-crow-24"):
        assert name_after_evaluating() == "gentle-crow-24"
    monkeypatch.setenv("MLFLOW_RUN_ID", client.create_run("0", run_name="mine").info.run_id)
    assert name_after_evaluating() == "mine"


def test_index_levels_and_nullable_columns_survive(client, backtest):
    table = backtest.astype({"y": "Int64", "yhat": "Float64"}).set_index(["series", "origin", "time"])
    table.loc["b", "y"] = pd.NA
    result = evaluate(table)
    assert curve(client, result.run_id, "outOfSample/samplesAhead/mae") == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize("evaluators", [None, "aheadscore", ["aheadscore"]])
def test_a_nested_config_is_understood(client, backtest, evaluators):
    result = evaluate(backtest, {"aheadscore": {"metrics": ["mae"], "html": False}}, evaluators=evaluators)
    assert result.metrics == {MAE: 4, "outOfSample/all/rows": 12, "outOfSample/all/missingForecast": 0}
    assert "report" not in result.artifacts


def test_a_classifiers_counts_are_separate_keys(client):
    table = pd.DataFrame({"y": [0, 0, 1, 1], "yhat": [0.1, 0.5, 0.5, 0.9]})
    metrics = evaluate(table, model_type="binary-classifier").metrics
    expected = {"AUC": 0.875, "accuracy": 0.75, "truePositive": 2, "falsePositive": 1, "falseNegative": 0}
    assert {name: metrics[f"outOfSample/all/{name}"] for name in expected} == expected


def test_other_peoples_calls_are_unchanged(client, backtest):
    def over(predictions, targets, threshold):
        return float((abs(predictions - targets) > threshold).mean())

    table = backtest.drop(columns="series")
    plain = evaluate(table, {"log_model_explainability": False}, "regressor")
    theirs = evaluate(
        table, {"threshold": 3}, "regressor", extra_metrics=[make_metric(eval_fn=over, greater_is_better=False)]
    )

    assert theirs.metrics == plain.metrics | {"over": pytest.approx(1 / 3)}
    assert not any("/" in key for key in plain.metrics)
    assert client.list_artifacts(theirs.run_id, "aheadscore") == []


def test_a_key_of_its_own_joins_the_regressor_and_extras_run_once(client, backtest):
    extra = make_metric(eval_fn=lambda predictions, targets: 7, name="seven", greater_is_better=True)
    data = aheadscore.dataset(pl.from_pandas(backtest), **COLUMNS)
    config = {"season": 1, "log_model_explainability": False}
    result = mlflow.models.evaluate(data=data, model_type="regressor", evaluator_config=config, extra_metrics=[extra])

    assert result.metrics["mean_absolute_error"] == result.metrics[MAE] == 4
    assert curve(client, result.run_id, "seven") == [(0, 7)]


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda t: t[:0], {}, "no rows|empty"),
        (lambda t: t.drop(columns="y"), {"targets": None}, "no column of actuals"),
        (lambda t: t.drop(columns="yhat"), {"predictions": None}, "no column of forecasts"),
        (lambda t: t.assign(yhat=float("inf")), {}, "infinit"),
        (lambda t: t, {"config": {"seasn": 2}}, "Did you mean 'season'"),
        (lambda t: t, {"config": {"sample_weights": [1] * 12}}, "no option 'sample_weights'"),
        (lambda t: t, {"config": {"actual_col": "time"}}, "names the column 'y', but actual_col is 'time'"),
        (lambda t: t, {"feature_names": ["series", "time"]}, "feature_names leaves out 'origin'"),
    ],
)
def test_bad_input_logs_nothing(client, backtest, change, arguments, message):
    with refused(client, message):
        evaluate(change(backtest), **arguments)


def test_feature_names_may_drop_what_scoring_does_not_need(client, backtest):
    assert evaluate(backtest.assign(note=1.0), feature_names=["series", "origin", "time"]).metrics[MAE] == 4


def test_a_second_evaluation_in_a_run_needs_a_prefix(client, backtest):
    with mlflow.start_run():
        evaluate(backtest)
        with pytest.raises(aheadscore.InputError, match="already holds a report"):
            evaluate(backtest[:3])
        second = evaluate(backtest[:3], {"prefix": "a-only"})
    assert second.metrics[f"a-only/{MAE}"] == 2
    assert curve(client, second.run_id, MAE) == [(0, 4)]


def test_gates_pass_fail_and_never_pass_on_an_undefined_value(client, backtest):
    def gate(key, result, baseline=None, **limits):
        mlflow.validate_evaluation_results({key: MetricThreshold(greater_is_better=False, **limits)}, result, baseline)

    result, zeros = evaluate(backtest), evaluate(backtest.assign(y=0.0))
    gate(MAE, result, threshold=4.1)
    with pytest.raises(ModelValidationFailedException):
        gate(MAE, result, threshold=3.9)
    with pytest.raises(ModelValidationFailedException):
        gate("outOfSample/all/mape", zeros, result, min_relative_change=0.01)


def test_a_saved_result_holds_its_artifacts(client, backtest, tmp_path):
    evaluate(backtest).save(tmp_path)
    assert json.loads((tmp_path / "artifacts" / "accuracy.json").read_text())["all"]["outOfSample"]["mae"] == 4
    assert len(mlflow.models.EvaluationResult.load(tmp_path).artifacts["series"].content) == 2


def test_extra_metrics_and_custom_artifacts_run(client, backtest):
    def worst(predictions, targets, series, weight):
        errors = abs(predictions - targets)[series == "a"]
        return MetricValue(aggregate_results={"worst": weight * errors.max()})

    def twice(eval_df, builtin_metrics):
        return 2 * builtin_metrics[MAE]

    def table(eval_df, builtin_metrics, artifacts_dir):
        return {"errors": pd.DataFrame({"error": eval_df.prediction - eval_df.target})}

    functions = {
        "worst": worst,
        "twice": twice,
        "half": lambda predictions, targets, mae: mae.aggregate_results["mae"] / 2,
    }
    extras = [make_metric(eval_fn=function, name=name, greater_is_better=False) for name, function in functions.items()]
    result = evaluate(backtest, {"weight": 10}, extra_metrics=extras, custom_artifacts=[table])

    assert {name: value for name, value in result.metrics.items() if "/" not in name} == {
        "worst": 30,
        "twice": 8,
        "half": 2,
    }
    assert curve(client, result.run_id, "worst") == [(0, 30)]
    assert pd.read_csv(client.download_artifacts(result.run_id, "errors.csv")).error.min() == -9


def test_a_failing_extra_metric_logs_no_report(client, backtest):
    broken = make_metric(eval_fn=lambda predictions, targets: 1 / 0, name="broken", greater_is_better=True)
    with mlflow.start_run() as run, pytest.raises(MlflowException, match="ZeroDivisionError"):
        evaluate(backtest, extra_metrics=[broken])
    assert client.get_run(run.info.run_id).data.metrics == {}


def as_file(table, path):
    table.to_parquet(path) if path.suffix == ".parquet" else table.to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    "convert",
    [
        lambda table, folder: table,
        lambda table, folder: pl.from_pandas(table),
        lambda table, folder: pa.table(table).to_reader(),
        lambda table, folder: as_file(table, folder / "backtest.parquet"),
        lambda table, folder: str(as_file(table, folder / "backtest.csv")),
    ],
    ids=["pandas", "polars", "stream", "parquet", "csv"],
)
def test_a_dataset_takes_any_table(client, backtest, tmp_path, convert):
    table = backtest.rename(columns={"y": "sales", "yhat": "model"}).assign(other=0.0)
    data = aheadscore.dataset(convert(table, tmp_path), targets="sales", predictions="model")
    result = mlflow.models.evaluate(data=data, model_type="forecaster", evaluator_config={"html": False})

    assert artifact_json(result.run_id, "accuracy.json") == aheadscore.score(backtest).to_dict()
    (logged,) = client.get_run(result.run_id).inputs.dataset_inputs
    assert logged.dataset.digest == data.digest


def test_a_dataset_shows_mlflow_only_a_few_rows(client, monkeypatch):
    seen, infer = [], mlflow.data.pandas_dataset._infer_schema
    monkeypatch.setattr(
        mlflow.data.pandas_dataset, "_infer_schema", lambda table: seen.append(len(table)) or infer(table)
    )
    table = pd.DataFrame({"y": 0.0, "yhat": [0.0] * 49_999 + [50_000.0]})
    result = mlflow.models.evaluate(data=aheadscore.dataset(table, **COLUMNS), model_type="forecaster")
    assert result.metrics[MAE] == 1
    assert 0 < max(seen) < 1000
