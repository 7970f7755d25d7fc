"""A user's first hour, run by test_wheel.py in an empty folder, where only the wheel and its dependencies exist."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec
from math import isclose
from pathlib import Path
from urllib.request import urlopen

import mlflow
import pandas as pd

import aheadscore

PROGRAM = Path(sys.executable).with_name("aheadscore")


def command(line, code=0):
    done = subprocess.run([PROGRAM, *line.split()], capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def check(accuracy):
    """The error equals the step, 1 to 24, and the actuals rise by 24 in a season."""
    overall = accuracy["all"]["outOfSample"]
    assert isclose(overall["mae"], 12.5) and isclose(overall["mase"], 12.5 / 24), overall
    assert [entry["outOfSample"]["mae"] for entry in accuracy["samplesAhead"]] == list(range(1, 25))


assert Path(aheadscore.__file__).is_relative_to(sys.prefix)
assert not any(map(find_spec, ["airflow", "pyspark", "polars"]))

times = pd.date_range("2024-03-01", periods=4 * 24, freq="h")
actuals = pd.DataFrame({"time": times, "actual": range(100, 196)})
backtest = actuals.assign(
    origin=times.normalize() - pd.Timedelta(hours=1), forecast=actuals["actual"] + times.hour + 1
).tail(48)
forecasts = backtest.drop(columns="actual")

# The library and its page
report = aheadscore.score(forecasts, actuals)
check(report.to_dict())
assert "<svg" in aheadscore.to_html(report)
assert aheadscore.rank({"model": forecasts, "worse": forecasts.assign(forecast=0)}, actuals).best == "model"

# Files and the command
forecasts.to_csv("forecasts.csv", index=False, sep=";")
actuals.to_parquet("actuals.parquet")
actuals.to_excel("actuals.xlsx", index=False)
check(json.loads(command("score forecasts.csv --actuals actuals.xlsx --json --html report.html").stdout))
assert "12.5" in Path("report.html").read_text(encoding="utf-8")

# The evaluator, which MLflow finds by its entry point
result = mlflow.models.evaluate(
    data=backtest,
    targets="actual",
    predictions="forecast",
    model_type="forecaster",
    evaluator_config={"actuals": actuals},
)
assert isclose(result.metrics["outOfSample/all/mase"], 12.5 / 24)
check(mlflow.artifacts.load_dict(f"{mlflow.last_active_run().info.artifact_uri}/aheadscore/accuracy.json"))

# The daily job
client = mlflow.MlflowClient()
client.create_registered_model("load")
client.create_model_version("load", "unused://store/load")
client.set_registered_model_alias("load", "champion", "1")
Path("config.yaml").write_text("models:\n  load: {forecasts: forecasts.csv, actuals: actuals.parquet}\n")
command("daily --config config.yaml --day 2024-03-04")
runs = mlflow.search_runs(experiment_names=["aheadscore/load"])
assert sorted(runs["tags.aheadscore.day"].dropna()) == ["2024-03-03", "2024-03-04"]
assert list(runs["tags.aheadscore.trend"].dropna()) == ["load"]
assert client.get_model_version("load", "1").tags["aheadscore.health"] == "ok"
check(json.loads(command("span load --config config.yaml --from 2024-03-03 --to 2024-03-04 --json").stdout))

# The live pages, on what the job has kept
with subprocess.Popen([PROGRAM, "ui", "--port", "0"], stdout=subprocess.PIPE, text=True) as pages:
    try:
        address = re.search(r"http://\S+", pages.stdout.readline())[0]
        assert "?model=load" in urlopen(address).read().decode()
        assert "12.5" in urlopen(f"{address}?model=load").read().decode()
        assert pd.read_csv(f"{address}?model=load&step=7&save=series.csv")["mae"].tolist() == [7]
    finally:
        pages.terminate()

# What concerns Airflow
command("dag dags")
assert "aheadscore_daily" in Path("dags/aheadscore_daily.py").read_text(encoding="utf-8")
assert "airflow" in command("demo", code=2).stderr
