"""Models that run in an environment which uv builds for them, and which lacks aheadscore."""

import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

import aheadscore
from aheadscore.options import Options
from aheadscore.tracking.predicting import with_forecasts
from tests.support.needs import need

MACHINES = pd.DataFrame({"site": list("abab"), "heat": [9.0, 8.0, 2.0, 1.0], "state": ["fail", "fail", "ok", "ok"]})
ESTIMATOR = LogisticRegression().fit(MACHINES[["heat"]], MACHINES.state)
P_OK = ESTIMATOR.predict_proba(MACHINES[["heat"]])[:, 1]
PACKAGES = ("mlflow", "scikit-learn", "numpy", "pandas", "pyarrow", "cloudpickle")
REQUIREMENTS = [f"{name}=={version(name)}" for name in PACKAGES]


@pytest.fixture(scope="module", autouse=True)
def uv(client, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{Path(sys.executable).parent}")
        need(shutil.which("uv"), "uv is not installed")
        patch.setenv("MLFLOW_ENV_ROOT", str(tmp_path_factory.mktemp("environments")))
        yield


@pytest.fixture(scope="module")
def classifier(client):
    with mlflow.start_run():
        mlflow.sklearn.log_model(
            ESTIMATOR,
            name="model",
            registered_model_name="failures",
            pip_requirements=REQUIREMENTS,
            serialization_format="cloudpickle",
        )
    return "models:/failures/1"


def test_evaluate_gets_the_positive_class_from_an_estimator(classifier):
    result = mlflow.models.evaluate(
        classifier,
        MACHINES,
        targets="state",
        model_type="binary-classifier",
        env_manager="uv",
        evaluator_config={"positive": "ok"},
    )
    assert result.metrics["outOfSample/all/AUC"] == 1
    assert result.metrics["outOfSample/all/brier"] == pytest.approx(brier_score_loss(MACHINES.state == "ok", P_OK))


def test_evaluate_gets_every_output_of_a_python_model(client):
    here = sys.prefix

    class Probabilities(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            scores = model_input.heat / 10 * (sys.prefix != here)
            return np.c_[1 - scores, scores]

    with mlflow.start_run():
        model = mlflow.pyfunc.log_model(name="model", python_model=Probabilities(), pip_requirements=REQUIREMENTS)
    table = MACHINES.assign(state=[1, 1, 0, 0])
    result = mlflow.models.evaluate(
        model.model_uri, table, targets="state", model_type="binary-classifier", env_manager="uv"
    )
    assert result.metrics["outOfSample/all/AUC"] == 1


def test_a_missing_column_reads_the_same_from_there(classifier):
    options = Options(task="classification", actual_col="state", positive="ok")
    with pytest.raises(aheadscore.InputError, match=r"expects the columns \['heat'\]"):
        with_forecasts(classifier, MACHINES.drop(columns="heat"), options, env_manager="uv")


def test_a_forecaster_is_backtested_in_one_process_there(client):
    here, calls = sys.prefix, []

    class Counting(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params):
            print("a model may print", end="")
            calls.append(len(model_input))
            if sys.prefix == here or len(model_input) == 11:
                raise ValueError("eleven rows")
            times = pd.date_range(model_input.ds.max(), periods=params["horizon"] + 1)[1:]
            return pd.DataFrame({"ds": times, "yhat": model_input.y.iloc[-1], "calls": len(calls)})

    history = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=20), "y": np.arange(20.0)})
    signature = mlflow.models.infer_signature(history, params={"horizon": 1})
    with mlflow.start_run():
        logged = mlflow.pyfunc.log_model(
            name="model", python_model=Counting(), signature=signature, pip_requirements=REQUIREMENTS
        )

    result = mlflow.models.evaluate(
        logged.model_uri,
        history,
        targets="y",
        predictions="calls",
        model_type="forecaster",
        env_manager="uv",
        evaluator_config={"horizon": 2, "origins": 3},
    )
    assert result.metrics["outOfSample/all/bias"] == pytest.approx(2 - 16.5)
    with pytest.raises(aheadscore.InputError, match="(?s)origin 2024-01-11.*eleven rows"):
        aheadscore.backtest(logged.model_uri, history, 3, 4, env_manager="uv")
