"""Train, backtest and register the models, then write what a deployment of them would have left behind."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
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
from aheadscore.tracking.registry import TRAIN_END_TAG, pages, tag_version
from aheadscore.tracking.server import Server

TRAIN_END = pd.Timestamp("2013-08-31 23:00", tz=weather.ZONE)
LIVE = pd.Timestamp("2013-10-28", tz=weather.ZONE)
END = pd.Timestamp("2013-11-13", tz=weather.ZONE)
FAULT_FROM = date(2013, 11, 10)
FAULT = f"from {FAULT_FROM}, the temperature champion's forecasts for JFK were stored in Celsius, not Fahrenheit"
HORIZON = 48
EXPERIMENT = "backtests"
NAMES = ("temperature", "rain")
_OURS = {"aheadscore.demo": "true"}


@dataclass(frozen=True)
class Problem:
    """What one registered model forecasts. `rows` has the features, and the actual where there is one."""

    rows: pd.DataFrame
    actuals: pd.DataFrame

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
    mlflow.set_experiment(experiment_id=Server(client).ensure_experiment(EXPERIMENT))
    temperature, rain = problems()
    issued = []
    for alias, predictors in ("champion", models.PERSISTENCE), ("challenger", models.WHOLE_WEATHER):
        model = models.Temperature(predictors, temperature.training)
        version = _deploy(client, "temperature", alias, partial(_log_temperature, model), _backtest_temperature)
        forecasts = model.forecast(temperature.live)
        issued.append(
            (with_fault(forecasts) if alias == "champion" else forecasts).assign(model_version=version.version)
        )
        yield alias, version
    log = partial(_log_rain, models.rain(rain.training), rain)
    version = _deploy(client, "rain", "champion", log, partial(_evaluate_rain, rain))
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

    def problem(name: str, horizon: int, every: int) -> Problem:
        rows = weather.features(observed, weather.origins_every(observed, every), horizon)
        return Problem(rows.merge(actuals[name], how="left"), actuals[name])

    return problem("temperature", HORIZON, every=6), problem("rain", horizon=12, every=3)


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
    client: MlflowClient, name: str, alias: str, log: Callable[[], ModelInfo], evaluate: Callable[[str], None]
) -> ModelVersion:
    """The version under an alias. Training is repeatable, so one that an earlier demo registered is kept."""
    if alias not in client.get_registered_model(name).aliases:
        with mlflow.start_run() as run:
            logged = log()
            version = client.create_model_version(name, logged.model_uri, run.info.run_id, model_id=logged.model_id)
            tag_version(client, version, {TRAIN_END_TAG: TRAIN_END.isoformat()})
            client.update_run(run.info.run_id, name=f"{name} v{version.version} backtest")
            evaluate(f"models:/{name}/{version.version}")
        client.set_registered_model_alias(name, alias, version.version)
    return client.get_model_version_by_alias(name, alias)


def _log_temperature(model: models.Temperature) -> ModelInfo:
    observed = weather.observations()
    example = observed[(observed.airport == "JFK") & observed.time.between(TRAIN_END - weather.MEMORY, TRAIN_END)]
    example = example.assign(time=example.time.dt.tz_localize(None))  # a signature's times have no zone
    return mlflow.pyfunc.log_model(
        name="temperature",
        python_model=model,
        signature=infer_signature(example, params={"horizon": HORIZON}),
        input_example=(example, {"horizon": HORIZON}),
        pip_requirements=["aheadscore"],
    )


def _backtest_temperature(uri: str) -> None:
    """The model is rolled through the observations. Origins 18 hours apart take every time of day in turn."""
    observed = weather.observations()
    history = observed[observed.time.between(TRAIN_END - pd.Timedelta(days=50), LIVE.tz_convert("UTC").floor("D"))]
    mlflow.models.evaluate(
        uri,
        data=aheadscore.dataset(history, targets="temperature", name="weather"),
        model_type="forecaster",
        evaluator_config={
            "horizon": HORIZON,
            "origins": 96,
            "stride": 18,
            "series_col": "airport",
            "timezone": weather.ZONE,
        },
    )


def _log_rain(model: Any, problem: Problem) -> ModelInfo:
    return mlflow.sklearn.log_model(
        model,
        name="rain",
        signature=infer_signature(problem.training[models.SIGNS_OF_RAIN].head()),
        serialization_format="cloudpickle",
        pip_requirements=["scikit-learn"],
    )


def _evaluate_rain(problem: Problem, uri: str) -> None:
    """The classifier gives a probability for each row of features."""
    mlflow.models.evaluate(
        uri,
        data=aheadscore.dataset(problem.backtest, targets="actual", name="rain backtest"),
        model_type="binary-classifier",
        evaluator_config={
            "actuals": problem.actuals,
            "train_end": TRAIN_END,
            "timezone": weather.ZONE,
            "bins": [3, 6, 12],
        },
    )
