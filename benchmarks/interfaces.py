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
    yield Line("`aheadscore --help`", started, target="0.3 s", met=started.seconds < 0.3)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with get_context("spawn").Pool(2) as pool:
            pool.map(partial(_write_energy, folder, share=share), range(10))

        def both(copies: str) -> tuple[Timing, dict[str, Timing]]:
            forecasts, actuals = (folder / f"{table}-{copies}.parquet" for table in ("forecasts", "actuals"))
            ours = timed_command([COMMAND, "score", forecasts, "--actuals", actuals, "--json"])
            theirs = timed_command([sys.executable, "-c", QUERY_FILES, forecasts, actuals])
            answers = json.loads(ours.answer)["all"]["outOfSample"], json.loads(theirs.answer)
            return replace(ours, answer=answers[0]), {"Polars script, four metrics": replace(theirs, answer=answers[1])}

        (one, theirs), (ten, theirs_on_ten) = both("0"), both("*")
    yield against("`aheadscore score`, energy as Parquet, full report", one, theirs)
    target = f"2,000 MB, 12 times the line above (is {ten.seconds / one.seconds:.1f})"
    met = ten.megabytes < 2_000 and ten.seconds <= 12 * one.seconds
    yield replace(against("the same, ten times the series (101M rows)", ten, theirs_on_ten), target=target, met=met)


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
        for millions, times in ((1, 3), (10, 15)):
            table, _ = ENERGY.shrunk(share * millions / 10).tables()
            columns = {"targets": "y", "predictions": "yhat"}
            ours = timed(partial(run, "forecaster", partial(aheadscore.dataset, table, **columns)))
            # The text id is left out, as MLflow's own evaluators fail on it under pandas 3.
            theirs = timed(partial(run, "regressor", table.drop(columns="unique_id"), **columns))
            yield against(
                f"`mlflow.models.evaluate`, {millions}M rows", ours, {"MLflow's regressor evaluator": theirs}, times
            )


def daily(share: float) -> Iterator[Line]:
    from benchmarks.daily import measure

    found = measure(models=max(2, round(100 * share)), days=max(20, round(365 * share)))
    for key, work, limit in (("new_day", "a new day", 2), ("unchanged", "nothing changed", 0.3)):
        yield Line(
            f"daily job, a model of 100, {work}", Timing(found[key]), target=f"{limit} s", met=found[key] < limit
        )
        old, young = Timing(found[f"{key}_old"]), Timing(found[f"{key}_young"])
        yield Line(
            "the same after a year of runs",
            old,
            "after eight weeks",
            young,
            "within 10%",
            old.seconds <= 1.1 * young.seconds,
        )


def dag(share: float) -> Iterator[Line]:
    from benchmarks.daily import measure_dag

    models = max(2, round(10 * share))
    in_airflow, alone = measure_dag(models)
    yield Line(
        f"the DAG by `dag.test()`, a model of {models}, a new day", Timing(in_airflow), "the job alone", Timing(alone)
    )
