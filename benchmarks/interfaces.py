"""The command, MLflow's evaluate, the daily job and the DAG."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks.timing import Line, Timing, against, timed, timed_command

COMMAND = Path(sys.executable).with_name("aheadscore")
QUERY_FILES = """
import json, sys, polars as pl
from types import SimpleNamespace
from benchmarks.queries import polars_query
shape = SimpleNamespace(ids=["unique_id"], freq="h", season=24, bin=24, gaps=0, order="series", quantiles=())
print(json.dumps(polars_query(*map(pl.scan_parquet, sys.argv[1:]), shape, "streaming")))
"""


def _write_energy(folder: Path, copy: int, share: float) -> None:
    from benchmarks.workloads import ENERGY

    shape = ENERGY.shrunk(share)
    for name, table in zip(("forecasts", "actuals"), shape.tables(copy, copy * shape.series), strict=True):
        table.to_parquet(folder / f"{name}-{copy}.parquet", index=False)


def command(share: float) -> Iterator[Line]:
    """This process stays small, since the peak memory reported for a child is never below its parent's."""
    started = timed_command([COMMAND, "--help"], repeats=7)
    yield Line("`aheadscore --help`", started)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with get_context("spawn").Pool(2) as pool:
            pool.map(partial(_write_energy, folder, share=share), range(10))

        for copies, rows in (("0", "10M"), ("[0-2]", "30M"), ("*", "101M")):
            forecasts, actuals = (folder / f"{table}-{copies}.parquet" for table in ("forecasts", "actuals"))
            theirs = timed_command([sys.executable, "-c", QUERY_FILES, forecasts, actuals])
            script = {"Polars script, four metrics": replace(theirs, answer=json.loads(theirs.answer))}
            for work, flags in (("four metrics", ["--metrics", "mae,mape,rmse,mase"]), ("full report", [])):
                ours = timed_command([COMMAND, "score", forecasts, "--actuals", actuals, "--json", *flags])
                ours = replace(ours, answer=json.loads(ours.answer)["all"]["outOfSample"])
                yield against(f"`aheadscore score`, {rows} rows of Parquet, {work}", ours, script)


def workbook(share: float) -> Iterator[Line]:
    import pandas as pd

    import aheadscore
    from benchmarks.workloads import Workload

    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "forecasts.xlsx")
        Workload(100, 40, 25, 24, 1_200).shrunk(share).tables()[0].to_excel(path, index=False)
        ours = timed(lambda: aheadscore.score(path).to_dict()["all"]["outOfSample"])
        theirs = timed(lambda: {"mae": pd.read_excel(path).eval("abs(yhat - y)").mean()})
    yield against("a workbook of 100,000 rows, full report", ours, {"pandas on openpyxl, MAE alone": theirs})


def parquet(share: float) -> Iterator[Line]:
    import pyarrow.parquet as pq

    import aheadscore

    with tempfile.TemporaryDirectory() as name:
        _write_energy(Path(name), 0, 2.5 * share)
        paths = [Path(name, f"{table}-0.parquet") for table in ("forecasts", "actuals")]
        ours = timed(lambda: aheadscore.score(*paths).to_dict()["all"]["outOfSample"])
        theirs = timed(lambda: {"mae": aheadscore.score(*map(pq.read_table, paths))["mae"]})
    yield against("25M rows of Parquet by their paths", ours, {"reading them, then scoring in memory": theirs})


def evaluate(share: float) -> Iterator[Line]:
    import mlflow

    import aheadscore
    from benchmarks.workloads import ENERGY

    def run(model_type: str, data: object, **columns: str) -> dict[str, float]:
        with mlflow.start_run():
            found = mlflow.models.evaluate(
                data=data() if callable(data) else data, model_type=model_type, **columns
            ).metrics
        return {"mae": found.get("outOfSample/all/mae", found.get("mean_absolute_error"))}

    with tempfile.TemporaryDirectory() as name:
        mlflow.set_tracking_uri(f"sqlite:///{name}/mlflow.db")
        mlflow.set_experiment(experiment_id=mlflow.create_experiment("benchmark", f"{name}/artifacts"))
        for millions in (1, 10):
            table, _ = ENERGY.shrunk(share * millions / 10).tables()
            columns = {"targets": "y", "predictions": "yhat"}
            ours = timed(partial(run, "forecaster", partial(aheadscore.dataset, table, **columns)))
            # The text id is left out, as MLflow's own evaluators fail on it under pandas 3.
            theirs = timed(partial(run, "regressor", table.drop(columns="unique_id"), **columns))
            yield against(f"`mlflow.models.evaluate`, {millions}M rows", ours, {"MLflow's regressor evaluator": theirs})


def daily(share: float) -> Iterator[Line]:
    from benchmarks.daily import measure

    models, days = max(2, round(20 * share)), max(20, round(365 * share))
    found = measure(models, days)
    for key, work in (("new_day", "a new day"), ("unchanged", "nothing changed")):
        yield Line(f"daily job, a model of {models}, {work}", Timing(found[key]))
        old, young = Timing(found[f"{key}_old"]), Timing(found[f"{key}_young"])
        yield Line(f"one model after {days} days of runs, {work}", old, "after eight weeks", young)


def dag(share: float) -> Iterator[Line]:
    from benchmarks.daily import measure_dag

    models = max(2, round(10 * share))
    in_airflow, alone = measure_dag(models)
    yield Line(
        f"the DAG by `dag.test()`, a model of {models}, a new day", Timing(in_airflow), "the job alone", Timing(alone)
    )
