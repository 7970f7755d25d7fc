"""Registered models with stored forecasts, for tests of the daily job."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from mlflow.entities import ViewType

from tests.support.stores import STORE_FILES

DAILY = "tags.`aheadscore.day` LIKE '%'"


def register(client, name, *aliases, source="unused://store/model", tags=None, created=None):
    """A new version of the model, with these aliases, dated back if `created` is given. Returns its number."""
    if not any(model.name == name for model in client.search_registered_models(max_results=1000)):
        client.create_registered_model(name)
    version = str(client.create_model_version(name, source, tags=tags).version)
    if created:
        with closing(sqlite3.connect(_store_file(client))) as store, store:
            change = "update model_versions set creation_time = ? where name = ? and version = ?"
            store.execute(change, [pd.Timestamp(created).value // 10**6, name, int(version)])
    for alias in aliases:
        client.set_registered_model_alias(name, alias, version)
    return version


def _store_file(client):
    """The SQLite file behind a store, or behind the shared server."""
    return STORE_FILES.get(client.tracking_uri) or client.tracking_uri.removeprefix("sqlite:///")


def readings(start, end, freq="h", series=("a", "b"), tz="UTC", seed=0):
    """Actuals that wander, so that a forecast with small errors beats the seasonal naive."""
    times = pd.date_range(start, end, freq=freq, tz=tz)
    walks = 100 + np.random.default_rng(seed).normal(0, 2, (len(series), len(times))).cumsum(axis=1)
    frames = [
        pd.DataFrame({"series": name, "time": times, "actual": walk}) for name, walk in zip(series, walks, strict=True)
    ]
    return pd.concat(frames, ignore_index=True)


def issued(actuals, version=1, horizon=48, every=24, error=1.0, seed=0):
    """Forecasts of the actuals, `horizon` samples ahead from every `every`th sample."""
    frames = []
    for _, one in actuals.groupby("series"):
        origins, steps = np.meshgrid(np.arange(0, len(one), every), np.arange(1, horizon + 1), indexing="ij")
        known = origins + steps < len(one)
        rows = one.iloc[(origins + steps)[known]]
        frames.append(rows.assign(origin=one["time"].iloc[origins[known]].array))
    table = pd.concat(frames, ignore_index=True)
    noise = np.random.default_rng([seed, int(version)]).normal(0, error, len(table))
    return table.assign(forecast=table["actual"] + noise, model_version=int(version)).drop(columns="actual")


def write_config(folder, forecasts=None, actuals=None, model=None, **top):
    """Save the tables and a config that reads them for every model. `model` adds to that entry. Returns its path."""
    entry = {}
    for role, table in {"forecasts": forecasts, "actuals": actuals}.items():
        if table is not None:
            table.to_parquet(Path(folder, f"{role}.parquet"))
            entry[role] = f"{role}.parquet"
    path = Path(folder, "aheadscore.yaml")
    path.write_text(yaml.safe_dump({"models": {"*": entry | (model or {})}, **top}, sort_keys=False))
    return path


def runs_of(client, model, view=ViewType.ACTIVE_ONLY):
    """The runs of the model's days, without those of its trends and alerts."""
    experiment = client.get_experiment_by_name(f"aheadscore/{model}")
    return list(client.search_runs([experiment.experiment_id], DAILY, run_view_type=view)) if experiment else []


def current_runs(client, model):
    """The model's runs by version and day, having checked that each is finished and the only one."""
    runs = runs_of(client, model)
    found = {(run.data.tags["aheadscore.version"], run.data.tags["aheadscore.day"]): run for run in runs}
    assert len(found) == len(runs)
    assert {run.info.status for run in runs} <= {"FINISHED"}
    assert "RUNNING" not in {run.info.status for run in runs_of(client, model, ViewType.ALL)}
    return found
