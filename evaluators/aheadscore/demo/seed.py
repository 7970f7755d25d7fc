"""Train, backtest and register the models, then write what a deployment of them would have left behind."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.models import infer_signature
from mlflow.models.model import ModelInfo

import aheadscore
from aheadscore.demo import models, weather
from aheadscore.demo.folder import CONFIG
from aheadscore.errors import InputError
from aheadscore.tracking.registry import TRAIN_END_TAG, pages

TRAIN_END = pd.Timestamp("2013-08-31 23:00", tz=weather.ZONE)
LIVE = pd.Timestamp("2013-10-28", tz=weather.ZONE)
END = pd.Timestamp("2013-11-13", tz=weather.ZONE)
FAULT_FROM = date(2013, 11, 10)
FAULT = f"from {FAULT_FROM}, the temperature champion's forecasts for JFK were stored in Celsius, not Fahrenheit"
EXPERIMENT = "backtests"
NAMES = ("temperature", "rain")
_OURS = {"aheadscore.demo": "true"}


@dataclass(frozen=True)
class Problem:
    """What one registered model forecasts. `rows` has the features, and the actual where there is one."""

    name: str
    model_type: str
    rows: pd.DataFrame
    actuals: pd.DataFrame
    options: dict[str, Any]

    @property
    def training(self) -> pd.DataFrame:
        return self.rows[self.rows.time <= TRAIN_END].dropna()

    @property
    def backtest(self) -> pd.DataFrame:
        """A forecast from before the end of training about a time after it belongs to neither sample."""
        rows = self.rows
        return rows[(rows.time <= TRAIN_END) | ((rows.origin >= TRAIN_END) & (rows.time < LIVE))]

    @property
    def live(self) -> pd.DataFrame:
        return self.rows[self.rows.time.between(LIVE, END, inclusive="left")].drop(columns="actual")


def seed(client: MlflowClient, folder: Path) -> Iterator[tuple[str, ModelVersion]]:
    """Yield each alias and its version once that is registered. The files are complete after the last."""
    _claim_names(client)
    mlflow.set_experiment(EXPERIMENT)
    temperature, rain = problems()
    issued = []
    for alias, predictors in ("champion", models.PERSISTENCE), ("challenger", models.WHOLE_WEATHER):
        model = models.Temperature(predictors, temperature.training)
        version = _deploy(client, temperature, alias, _log_temperature, model)
        forecasts = temperature.live[weather.KEYS].join(model.predict(None, temperature.live))
        issued.append(
            (with_fault(forecasts) if alias == "champion" else forecasts).assign(model_version=version.version)
        )
        yield alias, version
    version = _deploy(client, rain, "champion", _log_rain, models.rain(rain.training))
    tables = {
        "temperature_forecasts": pd.concat(issued),
        "temperature_actuals": temperature.actuals,
        "rain_features": rain.live,
        "rain_actuals": rain.actuals,
    }
    for name, table in tables.items():
        table.to_parquet(folder / "data" / f"{name}.parquet", index=False)
    shutil.copyfile(Path(__file__).with_name(CONFIG), folder / CONFIG)
    yield "champion", version


def problems() -> tuple[Problem, Problem]:
    observed = weather.observations()
    observed = observed[observed.time < END]
    actuals = weather.outcomes(observed)

    def problem(name: str, model_type: str, horizon: int, every: int, **options: Any) -> Problem:
        rows = weather.features(observed, horizon=horizon, every=every).merge(actuals[name], how="left")
        return Problem(name, model_type, rows, actuals[name], options)

    return (
        problem("temperature", "forecaster", horizon=48, every=6),
        problem("rain", "binary-classifier", horizon=12, every=3, bins=[3, 6, 12]),
    )


def with_fault(forecasts: pd.DataFrame) -> pd.DataFrame:
    faulty = (forecasts.series == "JFK") & (forecasts.time >= pd.Timestamp(FAULT_FROM, tz=weather.ZONE))
    values = forecasts.drop(columns=weather.KEYS)
    return forecasts.assign(**values.mask(faulty, (values - 32) / 1.8, axis=0))


def _claim_names(client: MlflowClient) -> None:
    existing = {model.name: model for model in pages(client.search_registered_models) if model.name in NAMES}
    for name, model in existing.items():
        if not _OURS.items() <= model.tags.items():
            raise InputError(f"This MLflow already has a model {name!r} that is not the demo's. Use another server.")
    for name in NAMES:
        if name not in existing:
            client.create_registered_model(name, tags=_OURS)


def _deploy(
    client: MlflowClient, problem: Problem, alias: str, log: Callable[[Any, pd.DataFrame], ModelInfo], model: Any
) -> ModelVersion:
    """The version under an alias. Training is repeatable, so one that an earlier demo registered is kept."""
    if alias not in client.get_registered_model(problem.name).aliases:
        with mlflow.start_run() as run:
            logged = log(model, problem.training.head(100))
            version = client.create_model_version(
                problem.name,
                logged.model_uri,
                run.info.run_id,
                tags={TRAIN_END_TAG: TRAIN_END.isoformat()},
                model_id=logged.model_id,
            )
            client.update_run(run.info.run_id, name=f"{problem.name} v{version.version} backtest")
            mlflow.models.evaluate(
                f"models:/{problem.name}/{version.version}",
                data=aheadscore.dataset(problem.backtest, targets="actual", name=f"{problem.name} backtest"),
                model_type=problem.model_type,
                evaluator_config={
                    "actuals": problem.actuals,
                    "train_end": TRAIN_END,
                    "timezone": weather.ZONE,
                    **problem.options,
                },
            )
        client.set_registered_model_alias(problem.name, alias, version.version)
    return client.get_model_version_by_alias(problem.name, alias)


def _log_temperature(model: models.Temperature, example: pd.DataFrame) -> ModelInfo:
    return mlflow.pyfunc.log_model(
        name="temperature",
        python_model=model,
        signature=infer_signature(example[model.inputs], model.predict(None, example)),
        input_example=example[model.inputs].head(3),
        pip_requirements=["aheadscore", "scikit-learn"],
    )


def _log_rain(model: Any, example: pd.DataFrame) -> ModelInfo:
    return mlflow.sklearn.log_model(
        model,
        name="rain",
        signature=infer_signature(example[models.SIGNS_OF_RAIN]),
        serialization_format="cloudpickle",
        pip_requirements=["scikit-learn"],
    )
