"""The daily job's config file."""

from __future__ import annotations

import difflib
import os
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from aheadscore.daily.alerts.config import AlertConfig, Limit
from aheadscore.daily.days import zone_in
from aheadscore.daily.document import Document
from aheadscore.errors import InputError
from aheadscore.options import Options

Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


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
    connection: str | None = None
    table: str | None = None
    query: str | None = None
    spark_table: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _text_is_a_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @field_validator("connection")
    @classmethod
    def _a_name(cls, name: str) -> str:
        if "://" in name:
            raise ValueError("name the environment variable or Airflow connection that holds the URL, not the URL")
        return name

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


class ModelConfig(Inherited):
    forecasts: TableAddress | None = None
    features: TableAddress | None = None
    actuals: TableAddress | None = None
    version_col: str | None = None
    options: Options = Options()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.forecasts is None) == (self.features is None):
            raise ValueError("give either `forecasts`, as they were issued, or `features` to predict from")
        if self.features and self.features.spark_table:
            raise ValueError("models predict in one process, not on Spark; store their output and use `forecasts`")
        if any(table and table.by_version for table in (self.features, self.actuals)):
            raise ValueError("{version} works in the path of `forecasts` only")
        if self.forecasts and self.forecasts.by_version and not self.actuals:
            raise ValueError("forecasts with {version} in their path need a table of `actuals`")
        return self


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
        self.browser_url = settings.mlflow_url or os.environ.get("AHEADSCORE_MLFLOW_URL")

    def ignores(self, name: str) -> bool:
        return any(_matches(name, pattern) for pattern in self.settings.ignore)

    def model(self, name: str) -> ModelConfig | None:
        """The first entry that matches a registered model's name, filled in from the top of the file."""
        entry = next((entry for pattern, entry in self.settings.models.items() if _matches(name, pattern)), None)
        if entry is None:
            return None
        filled = {key: getattr(self.settings, key) for key in Inherited.model_fields.keys() - entry.model_fields_set}
        zone = entry.options.timezone if "timezone" in entry.options.model_fields_set else self.settings.timezone
        filled["experiment"] = filled.get("experiment", entry.experiment).replace("{model}", name)
        return entry.model_copy(update={**filled, "options": entry.options.model_copy(update={"timezone": zone})})


def load_config(path: str | Path) -> Config:
    """Read a config, or raise an InputError that names the line at fault."""
    document = Document.read(path)
    try:
        return Config(document, ConfigFields.model_validate(document.data))
    except ValidationError as error:
        # A mistyped key also leaves the intended one missing, and is the more useful of the two to hear about.
        raise _fault(document, min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")) from None


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


_SECTIONS: dict[object, type[BaseModel]] = {"options": Options, "alerts": AlertConfig}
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
    nearest = difflib.get_close_matches(str(keys[-1]), section.model_fields, n=1, cutoff=0)[0]
    return document.fault(keys, f"there is no key {keys[-1]!r} here. Did you mean {nearest!r}?")
