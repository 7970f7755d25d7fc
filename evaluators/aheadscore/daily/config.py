"""The daily job's config file."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)

from aheadscore.backtesting.schedule import Schedule
from aheadscore.daily.alerts.config import AlertConfig, Limit
from aheadscore.daily.days import zone_in
from aheadscore.daily.own_metrics import import_metric, is_import_path
from aheadscore.document import Document, options_in
from aheadscore.errors import InputError, did_you_mean
from aheadscore.metrics import Metric
from aheadscore.options import Options


def _a_name(name: str) -> str:
    if "://" in name:
        raise ValueError("name the environment variable or Airflow connection that holds the URL, not the URL")
    return name


_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Names = Annotated[tuple[str, ...], _ONE_OR_MANY]
Connection = Annotated[str, AfterValidator(_a_name)]


class ConfigPart(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_keys_are_absent(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None or key not in cls.model_fields}


class TableAddress(ConfigPart):
    """Where a table is: in files, in a database or in Spark's catalog."""

    path: str | None = None
    connection: Connection | None = None
    table: str | None = None
    query: str | None = None
    spark_table: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _text_is_a_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [{"path"}, {"connection", "table"}, {"connection", "query"}, {"spark_table"}]
        if self.model_fields_set not in kinds:
            raise ValueError("give a path, {connection, table}, {connection, query} or {spark_table}")
        if "{version}" in (self.table or self.query or self.spark_table or ""):
            raise ValueError("{version} works in paths only; keep the version in a column, named by version_col")
        return self

    @property
    def by_version(self) -> bool:
        return "{version}" in (self.path or "")


class Inherited(ConfigPart):
    """What can be set for all models at the top of the file, and again for one."""

    aliases: Names | None = Field(default=None, min_length=1)
    champion: str = "champion"
    experiment: str = Field(default="aheadscore/{model}", min_length=1)
    lookback: int = Field(default=7, ge=0, le=3660)
    history: int = Field(default=10_000, ge=0)
    env_manager: Literal["local", "uv", "virtualenv", "conda"] = "local"
    alerts: AlertConfig = AlertConfig()
    notify: Annotated[tuple[Connection, ...], _ONE_OR_MANY] = ()
    registry: bool = True
    keep_rows: StrictBool | Annotated[int, Field(ge=1, le=36_500)] | None = None


class ModelConfig(Inherited):
    forecasts: TableAddress | None = None
    features: TableAddress | None = None
    backtest: Schedule | None = None
    actuals: TableAddress | None = None
    version_col: str | None = None
    options: Options = Options()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.forecasts, self.features, self.backtest].count(None) != 2:
            raise ValueError(
                "give either `forecasts`, as they were issued, or `features` to predict from, or a `backtest` to run"
            )
        if self.backtest and not self.actuals:
            raise ValueError("a `backtest` needs a table of `actuals` to forecast from")
        if self.backtest and self.backtest.origins is not None:
            raise ValueError("the job picks the origins of a `backtest` for each day; space them with `stride`")
        if (predicted_from := self.actuals if self.backtest else self.features) and predicted_from.spark_table:
            raise ValueError("models predict in one process, not on Spark; store their output and use `forecasts`")
        if any(table and table.by_version for table in (self.features, self.actuals)):
            raise ValueError("{version} works in the path of `forecasts` only")
        if self.forecasts and self.forecasts.by_version and not self.actuals:
            raise ValueError("forecasts with {version} in their path need a table of `actuals`")
        return self

    @property
    def history_used(self) -> int:
        """The samples of history that a day is scored with."""
        return self.history if self.options.task == "forecasting" else 0

    @property
    def prediction_choices(self) -> list[object]:
        """What shapes the forecasts, where the job makes them itself."""
        return [self.backtest.model_dump(exclude_defaults=True)] if self.backtest else []

    @property
    def own_metrics(self) -> list[Metric]:
        return [metric for metric in self.options.metrics or () if isinstance(metric, Metric)]


class ConfigFields(Inherited):
    timezone: str | None = None
    mlflow_url: str | None = Field(default=None, pattern="^https?://")
    fleet_experiment: str = Field(default="aheadscore", min_length=1)
    models: dict[str, ModelConfig] = Field(min_length=1)
    ignore: Names = ()


class Config:
    """A checked config."""

    def __init__(self, document: Document, settings: ConfigFields) -> None:
        self.path, self.timezone, self.settings = document.path, zone_in(document), settings
        self.browser_url = settings.mlflow_url
        self.named_models = [name for name in settings.models if not re.search(r"[*?]|\[.+\]", name)]
        """Those that the config names in full, and not by a glob."""
        self._entries = {
            pattern: _with_own_metrics(self._filled(entry), document, pattern)
            for pattern, entry in settings.models.items()
        }

    def ignores(self, name: str) -> bool:
        return any(_matches(name, pattern) for pattern in self.settings.ignore)

    def model(self, name: str) -> ModelConfig | None:
        """The first entry that matches a registered model's name, filled in from the top of the file."""
        entry = next((entry for pattern, entry in self._entries.items() if _matches(name, pattern)), None)
        return entry and entry.model_copy(update={"experiment": entry.experiment.replace("{model}", name)})

    def entry_of(self, name: str) -> ModelConfig:
        """As `model`, for a name that must have one."""
        if (entry := self.model(name)) is None:
            raise InputError(f"No pattern under `models:` matches {name!r}.")
        return entry

    def _filled(self, entry: ModelConfig) -> ModelConfig:
        filled = {key: getattr(self.settings, key) for key in Inherited.model_fields.keys() - entry.model_fields_set}
        zone = entry.options.timezone if "timezone" in entry.options.model_fields_set else self.settings.timezone
        return entry.model_copy(update={**filled, "options": entry.options.model_copy(update={"timezone": zone})})


def load_config(path: str | Path) -> Config:
    """Read a config, or raise an InputError that names the line at fault."""
    document = Document.read(path)
    models = document.data.get("models")
    for entry in models.values() if isinstance(models, dict) else ():
        if isinstance(entry, dict) and isinstance(entry.get("options"), str):  # as `aheadscore columns --save` writes
            entry["options"] = options_in(Document.read(document.path.parent / entry["options"]))
    try:
        return Config(document, ConfigFields.model_validate(document.data))
    except ValidationError as error:
        # A mistyped key also leaves the intended one missing, and is the more useful of the two to hear about.
        raise _fault(document, min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")) from None


def _with_own_metrics(entry: ModelConfig, document: Document, pattern: str) -> ModelConfig:
    """Import the metrics that the options or a limit name by path. Those of limits are then scored too."""

    own_alerts = ("models", pattern, "alerts") in document.lines
    limits_keys = (*(("models", pattern) if own_alerts else ()), "alerts", "limits")

    def imported(name: Any, keys: tuple[str, ...]) -> Any:
        try:
            return import_metric(name, document.path.parent) if is_import_path(name) else name
        except ValueError as error:
            raise document.fault(keys, str(error)) from None

    metrics = [imported(name, ("models", pattern, "options", "metrics")) for name in entry.options.metrics or ()]
    names = {metric.name for metric in metrics if isinstance(metric, Metric)}
    limits = []
    for limit in entry.alerts.limits:
        found = limit.metric if limit.metric in names else imported(limit.metric, limits_keys)
        metrics += [found] if isinstance(found, Metric) and found not in metrics else []
        limits.append(limit.model_copy(update={"metric": getattr(found, "name", found)}))
    options = entry.options.model_copy(update={"metrics": tuple(metrics) or None})
    alerts = entry.alerts.model_copy(update={"limits": tuple(limits)})
    entry = entry.model_copy(update={"options": options, "alerts": alerts})
    try:
        alerts.check_metric_names(entry.own_metrics)
    except ValueError as error:
        raise document.fault(limits_keys, str(error)) from None
    return entry


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


_SECTIONS: dict[object, type[BaseModel]] = {"options": Options, "alerts": AlertConfig, "backtest": Schedule}
_SECTIONS |= dict.fromkeys(("forecasts", "features", "actuals"), TableAddress)


def _fault(document: Document, error: Any) -> InputError:
    keys = error["loc"]
    if error["type"] != "extra_forbidden":
        problem = error["msg"].removeprefix("Value error, ")
        return document.fault(keys, problem[0].lower() + problem[1:])
    if len(keys) == 3 and keys[0] == "models":
        section: type[BaseModel] = ModelConfig
    else:
        section = ConfigFields if len(keys) == 1 else _SECTIONS.get(keys[-2], Limit)
    if section is ModelConfig and keys[-1] in Options.model_fields:
        return document.fault(keys, f"{keys[-1]!r} belongs under `options:`")
    return document.fault(keys, f"there is no key {keys[-1]!r} here.{did_you_mean(keys[-1], section.model_fields)}")
