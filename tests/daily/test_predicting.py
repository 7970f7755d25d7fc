"""Models that store no forecasts, and are run on a table of features."""

import os
import shutil
import sys
from datetime import date
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from tests.support.fleet import current_runs, register, write_config
from tests.support.needs import need

DAY = date(2024, 3, 5)
TIMES = pd.date_range("2024-03-01", "2024-03-07", freq="h", tz="UTC")
HEAT = np.random.default_rng(0).normal(size=(2, len(TIMES)))
FEATURES = pd.DataFrame({"time": TIMES, "origin": TIMES.shift(-1), "heat": HEAT[0]})
ACTUALS = pd.DataFrame({"time": TIMES, "actual": np.where(HEAT.sum(axis=0) > 0, "fail", "ok")})
CLASSIFIER = LogisticRegression().fit(FEATURES[["heat"]], ACTUALS["actual"])
TRAINED = {"aheadscore.train_end": "2024-02-01"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    mlflow.sklearn.save_model(CLASSIFIER, path, pip_requirements=[], serialization_format="cloudpickle")
    return str(path)


def run(folder, day=DAY, actuals=ACTUALS, features=FEATURES, lookback=0, **options):
    features.to_parquet(folder / "features.parquet")
    model = {"features": "features.parquet", "options": {"task": "classification", "positive": "fail", **options}}
    summary = job.run(load_config(write_config(folder, None, actuals, model, lookback=lookback)), day)
    assert summary["failures"] == {}
    return summary["models"][0]


def test_the_positive_class_is_scored_and_days_merge_to_the_exact_auc(client, tmp_path, saved):
    register(client, "pump", "champion", source=saved, tags=TRAINED)
    result = run(tmp_path, lookback=1)

    def auc(*days):
        rows = np.isin(TIMES.day, days)
        return roc_auc_score(
            ACTUALS["actual"][rows] == "fail", CLASSIFIER.predict_proba(FEATURES[["heat"]][rows])[:, 0]
        )

    assert [one["metrics"]["AUC"] for one in result["runs"]] == pytest.approx([auc(4), auc(5)])
    both = report_span(load_config(tmp_path / "aheadscore.yaml"), "pump", date(2024, 3, 4), DAY).report
    assert both.to_dict()["all"]["outOfSample"]["AUC"] == pytest.approx(auc(4, 5))
    assert [one["new"] for one in run(tmp_path, date(2024, 3, 6), lookback=1)["runs"]] == [False, True]
    changed = FEATURES.assign(heat=FEATURES["heat"].mask(TIMES.day == 5, 0.0))
    assert [one["new"] for one in run(tmp_path, date(2024, 3, 6), features=changed, lookback=1)["runs"]] == [
        True,
        False,
    ]


def test_training_rows_are_never_out_of_sample(client, tmp_path, saved):
    register(client, "pump", "champion", source=saved, tags={"aheadscore.train_end": "2024-03-05 05:00"})
    register(client, "pump", "challenger", source=saved)  # created today, long after these rows
    result = run(tmp_path, features=FEATURES.assign(sample="production"))
    assert [one["scored"] for one in result["runs"]] == [18, 0]
    assert "inSample/all/AUC" in current_runs(client, "pump")["2", str(DAY)].data.metrics
    assert any("Version 2 has only in-sample rows" in note for note in result["notes"])
    (preview,) = job.check(load_config(tmp_path / "aheadscore.yaml"), date(2024, 3, 6))["models"]
    assert [(one["state"], one["scored"]) for one in preview["due"]] == [("new", 24), ("new", 0)]
    assert any("Version 2 has only in-sample rows on 2024-03-06" in note for note in preview["notes"])
    assert [one["scored"] for one in run(tmp_path, train_end="2024-03-05 11:00")["runs"]] == [12, 12]


def test_a_version_that_lost_its_alias_finishes_its_own_days_only(client, tmp_path, saved):
    register(client, "pump?#1", "champion", source=saved, tags=TRAINED)
    assert run(tmp_path, actuals=ACTUALS[:100])["runs"][0]["status"] == "provisional"
    register(client, "pump?#1", "champion", source=saved, tags=TRAINED)
    runs = run(tmp_path, date(2024, 3, 6), lookback=1)["runs"]
    assert [(one["version"], one["day"][-1], one["status"]) for one in runs] == [
        ("1", "5", "final"),
        ("2", "5", "final"),
        ("2", "6", "final"),
    ]


@pytest.mark.slow
def test_env_manager_runs_the_model_in_its_own_environment(client, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{Path(sys.executable).parent}")
    monkeypatch.setenv("MLFLOW_ENV_ROOT", str(tmp_path / "environments"))
    need(shutil.which("uv"), "uv is not installed")
    here = sys.prefix

    class Elsewhere(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return model_input["heat"] + 2 * (sys.prefix != here)

    needs = [f"{name}=={version(name)}" for name in ("mlflow", "numpy", "pandas", "pyarrow", "cloudpickle")]
    mlflow.pyfunc.save_model(tmp_path / "model", python_model=Elsewhere(), pip_requirements=needs)
    register(client, "heat", "champion", source=str(tmp_path / "model"), tags=TRAINED)
    FEATURES.assign(actual=FEATURES["heat"]).to_parquet(tmp_path / "features.parquet")
    path = write_config(tmp_path, model={"features": "features.parquet", "env_manager": "uv"}, lookback=0)
    summary = job.run(load_config(path), DAY)
    assert summary["failures"] == {}
    assert summary["models"][0]["runs"][0]["metrics"]["bias"] == pytest.approx(2)
