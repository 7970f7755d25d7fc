"""The frozen sample of the stored format: how it is made, and how it is put back in a store.

    python -m tests.release.sample FOLDER

A released format's sample is never made again. A new format gets a new folder beside it.
"""

import json
import re
import shutil
import sys
import tempfile
from datetime import date
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
from mlflow.entities import Metric, Param, RunTag

import aheadscore
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from tests.support.fleet import register
from tests.support.stores import using_store

FIRST, LAST = date(2024, 3, 3), date(2024, 3, 4)
_KEPT_TAGS = "aheadscore.", "mlflow.parentRunId"
CONFIG = """\
timezone: Europe/Berlin
mlflow_url: http://127.0.0.1:5000
fleet_experiment: fleet
ignore: ["chatbot-*"]
aliases: [champion, challenger]
lookback: 1
history: 100
models:
  load:
    forecasts: forecasts.csv
    actuals: {path: actuals.csv}
    version_col: model_version
    champion: champion
    experiment: daily/{model}
    options: {season: 4}
    alerts:
      disable: [bias]
      limits: [{metric: mae, max: 2}]
  "rain-*":
    features: {connection: warehouse, query: "select * from features where model = {model}"}
    actuals: {connection: warehouse, table: public.rain}
    env_manager: uv
    options: {task: classification}
  sales:
    forecasts: {spark_table: forecasts}
"""


def freeze(folder, fill=None):
    """Write the daily job's input, and every run with its artifacts. Pages are not part of the format."""
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, using_store(scratch) as client:
        (fill or _fill)(client, folder)
        runs = {}
        for experiment in client.search_experiments():
            for run in client.search_runs([experiment.experiment_id]):
                assert run.info.run_name not in runs
                runs[run.info.run_name] = {"experiment": experiment.name, **_contents(client, run)}
                if client.list_artifacts(run.info.run_id):
                    artifacts, home = client.download_artifacts(run.info.run_id, ""), _home(folder, run.info.run_name)
                    shutil.copytree(artifacts, home, ignore=shutil.ignore_patterns("*.html"))
    (folder / "runs.json").write_text(json.dumps(runs, indent=1, sort_keys=True) + "\n")


def thaw(folder, client, registry=None):
    """Put the frozen runs in a store, without aheadscore's help. Returns their ids by name.

    `registry` registers the sample's models, if they are not those of `deploy`.
    """
    runs, ids = runs_in(folder), {}
    for name, run in runs.items():
        experiment = mlflow.set_experiment(run["experiment"]).experiment_id
        ids[name] = client.create_run(experiment, run.get("start_time"), run_name=name).info.run_id
    new_ids = {run["id"]: ids[name] for name, run in runs.items() if "id" in run}

    def relinked(text):
        return re.sub(r"[0-9a-f]{32}", lambda found: new_ids.get(found[0], found[0]), text)

    for name, run in runs.items():
        points = [Metric(key, value, 0, int(step)) for key, by in run["metrics"].items() for step, value in by.items()]
        tags = [RunTag(key, relinked(value)) for key, value in run["tags"].items()]
        client.log_batch(ids[name], points, [Param(*pair) for pair in run["params"].items()], tags)
        home = _home(folder, name)
        if home.exists():
            client.log_artifacts(ids[name], home)
        for file in home.rglob("*.json"):
            client.log_text(ids[name], relinked(file.read_text()), file.relative_to(home).as_posix())
        client.set_terminated(ids[name])
    if registry:
        registry(client)
    else:
        deploy(client, ids["backtest"])
    return ids


def runs_in(folder):
    return json.loads((folder / "runs.json").read_text())


def tables():
    """Two sites, sampled four times a day, rise by 1 a sample. Gives the actuals, and the last two days by step."""
    times = pd.date_range("2024-03-01", periods=16, freq="6h")
    actuals = pd.DataFrame({"series": np.repeat(["north", "south"], 16), "time": np.tile(times, 2)})
    actuals["actual"] = 100 + actuals.index
    later = actuals[actuals["time"] >= str(FIRST)]
    step = later["time"].dt.hour // 6 + 1
    return actuals, later.assign(origin=later["time"] - step * pd.Timedelta(hours=6)), step


def save_input(folder, actuals, later, step, config):
    """Version 1 is high by the step, and version 2 by half of it."""
    issued = [later.assign(forecast=later["actual"] + step / version, model_version=version) for version in (1, 2)]
    pd.concat(issued).drop(columns="actual").to_csv(folder / "forecasts.csv", index=False)
    actuals.to_csv(folder / "actuals.csv", index=False)
    (folder / "aheadscore.yaml").write_text(config)


def _fill(client, folder):
    actuals, later, step = tables()
    save_input(folder, actuals, later, step, CONFIG)
    yhat = later["actual"] + step
    backtest = later.assign(yhat=yhat, yhat_lower=yhat - 2.5, yhat_upper=yhat + 2.5)
    rain = pd.DataFrame({"actual": ["rain", "rain", "dry", "dry"], "forecast": [0.9, 0.6, 0.7, 0.2]})
    with mlflow.start_run(run_name="backtest"):
        backtest_id = aheadscore.log(aheadscore.score(backtest, actuals, season=4, level=80))
    with mlflow.start_run(run_name="classifier"):
        aheadscore.log(aheadscore.score(rain, task="classification", positive="rain"), prefix="holdout")
    deploy(client, backtest_id)
    summary = job.run(load_config(folder / "aheadscore.yaml"), LAST)
    assert list(summary["failures"]) == ["sales"], summary["failures"]


def deploy(client, backtest_id):
    register(client, "load", "champion", tags={"aheadscore.backtest": backtest_id})
    register(client, "load", "challenger")


def _contents(client, run):
    curves = {key: client.get_metric_history(run.info.run_id, key) for key in run.data.metrics}
    return {
        "id": run.info.run_id,
        "start_time": run.info.start_time,
        "tags": {key: value for key, value in run.data.tags.items() if key.startswith(_KEPT_TAGS)},
        "params": run.data.params,
        "metrics": {key: {point.step: point.value for point in curve} for key, curve in curves.items()},
    }


def _home(folder, run_name):
    return folder / re.sub(r"[^\w.-]+", "-", run_name)


if __name__ == "__main__":
    freeze(Path(sys.argv[1]).resolve())
