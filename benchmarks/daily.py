"""Seconds a model for the daily job on SQLite.

Each model has 3 hourly series, forecast 48 hours ahead once a day. The whole fleet is timed on a new day and on the
same day again. Then one model is scored for `days` days, its runs are copied once for every other model so that the
store is as large as the fleet's would be, and that model is timed before and after.
"""

import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from datetime import date, timedelta
from pathlib import Path
from unittest import mock

import mlflow
import numpy as np
import pandas as pd

from aheadscore.daily import job
from aheadscore.daily.config import Config, load_config
from aheadscore_airflow.local import run_days

FIRST = date(2024, 1, 1)
SERIES, HORIZON, REPEATS, YOUNG_DAYS = 3, 48, 3, 56
ENTRY = "{forecasts: forecasts.parquet, actuals: actuals.parquet}"


def measure(models: int = 100, days: int = 365) -> dict[str, float]:
    """Seconds a model. `*_young` is with a record of eight weeks, `*_old` after `days`."""
    with registered(models, days) as folder:
        fleet = _config(folder, '"*"')
        _seconds(fleet, FIRST)
        figures = {"new_day": _seconds(fleet, _day(1)), "unchanged": _seconds(fleet, _day(1))}

        one, young = _config(folder, "m0"), min(YOUNG_DAYS, days // 2)
        _seconds(one, FIRST, _day(young))
        figures["new_day_young"], figures["unchanged_young"] = _one_model(one, young)
        _seconds(one, _day(young), _day(days))
        _copy_runs(folder / "mlflow.db", "aheadscore/m0", models - 1)
        figures["new_day_old"], figures["unchanged_old"] = _one_model(one, days)
    return figures


def measure_dag(models: int) -> tuple[float, float]:
    """Seconds a model for a new day: in the shipped DAG, once Airflow has started, and in the job alone."""
    with registered(models, days=4) as folder:
        fleet, ends = _config(folder, '"*"'), []
        _seconds(fleet, FIRST)
        for run in run_days(folder / "airflow", fleet.path, [_day(1), _day(2)]):
            assert run.tasks["all_scored"] == "success", run
            ends.append(time.perf_counter())
        return (ends[1] - ends[0]) / models, _seconds(fleet, _day(3))


@contextmanager
def registered(models: int, days: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name, chdir(name):
        folder = Path(name)
        variables = {"MLFLOW_TRACKING_URI": f"sqlite:///{folder / 'mlflow.db'}", "MLFLOW_DISABLE_TELEMETRY": "true"}
        with mock.patch.dict(os.environ, variables):
            _write_tables(folder, days)
            client = mlflow.MlflowClient()
            for model in (f"m{number}" for number in range(models)):
                client.create_registered_model(model)
                client.set_registered_model_alias(model, "champion", client.create_model_version(model, "-").version)
            yield folder


def _day(number: int) -> date:
    return FIRST + timedelta(number)


def _seconds(config: Config, first: date, last: date | None = None) -> float:
    start = time.perf_counter()
    summary = job.run(config, first, last)
    assert not summary["failures"], summary["failures"]
    return (time.perf_counter() - start) / len(summary["models"])


def _one_model(config: Config, after: int) -> tuple[float, float]:
    """The best of a few new days, and of their repeats, without the steps that a whole fleet shares."""
    (item,) = job.discover(config)["items"]
    times = []
    for number in np.repeat(np.arange(1, REPEATS + 1), 2):
        start = time.perf_counter()
        job.score_model(config, item, _day(after + int(number)))
        times.append(time.perf_counter() - start)
    return min(times[::2]), min(times[1::2])


def _config(folder: Path, pattern: str) -> Config:
    path = folder / "aheadscore.yaml"
    path.write_text(f"models:\n  {pattern}: {ENTRY}\n")
    return load_config(path)


def _write_tables(folder: Path, days: int) -> None:
    random = np.random.default_rng(0)
    times = pd.date_range(_day(-500), _day(days + REPEATS + 3), freq="h", tz="UTC")
    values = 100 + random.normal(0, 2, (SERIES, len(times))).cumsum(axis=1)
    series, tick = np.indices(values.shape).reshape(2, -1)
    pd.DataFrame({"series": series, "time": times[tick], "actual": values.ravel()}).to_parquet(
        folder / "actuals.parquet"
    )
    origins = np.arange(24 * 480, len(times) - HORIZON, 24)
    series, origin, step = (axis.ravel() for axis in np.meshgrid(range(SERIES), origins, range(1, HORIZON + 1)))
    forecast = values[series, origin + step] + random.normal(0, 1, len(series))
    forecasts = {"series": series, "origin": times[origin], "time": times[origin + step], "forecast": forecast}
    pd.DataFrame(forecasts).to_parquet(folder / "forecasts.parquet")


def _copy_runs(store: Path, experiment: str, copies: int) -> None:
    """Copy all that a search reads of an experiment's runs into the default experiment."""
    with closing(sqlite3.connect(store)) as database, database:
        runs = "select run_uuid from runs join experiments e using (experiment_id) where e.name = :experiment"
        for table in ("runs", "tags", "params", "latest_metrics"):
            columns = [row[1] for row in database.execute(f"pragma table_info({table})")]
            changed = {"run_uuid": "substr(run_uuid, 1, 26) || :copy", "experiment_id": "0"}
            if table == "tags":  # the tag by which a model's runs are found has another name for each model
                changed["key"] = "iif(key like 'aheadscore.key.%', key || :copy, key)"
            values = ", ".join(changed.get(column, f'"{column}"') for column in columns)
            database.executemany(
                f"insert into {table} select {values} from {table} where run_uuid in ({runs})",
                [{"experiment": experiment, "copy": f"x{copy:05}"} for copy in range(copies)],
            )
