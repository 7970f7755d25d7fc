"""What the model registry says is deployed, and all that differs between registries.

Unity Catalog has no stages, leaves aliases and tags out of its listings, cannot sort them, and gives a model's
files only to a `models:/` URI.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypedDict

import mlflow
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from aheadscore.tracking import private

PRODUCTION = "Production"
TRAIN_END_TAG = "aheadscore.train_end"
_PAGE = 1000
_LOGGED_MODEL = re.compile(r"models:/(?P<id>m-\w+)")
_UNQUOTABLE = re.compile(r"""['"\\\r\n]""")


class Version(TypedDict):
    """One version of a registered model, as JSON."""

    version: str
    aliases: list[str]  # the Production stage counts as an alias
    created: int  # milliseconds since the epoch
    model_id: str | None  # of the logged model that it was made from


def in_unity_catalog() -> bool:
    return _registry_scheme() in ("databricks-uc", "uc")


def registered_models(client: MlflowClient) -> dict[str, RegisteredModel | None]:
    """Every model by its name, or None where the listing does not give it whole."""
    return {model.name: None if in_unity_catalog() else model for model in pages(client.search_registered_models)}


def aliases_of(model: RegisteredModel) -> list[str]:
    return [*model.aliases, *(PRODUCTION for one in model.latest_versions or () if _in_production(one))]


def model_versions(client: MlflowClient, model: RegisteredModel) -> list[Version]:
    """Every version of one model, oldest first. Only the model knows the aliases, and only its versions the stages."""
    name, aliases = model.name, sorted(model.aliases.items())
    return [
        Version(
            version=str(number),
            aliases=[alias for alias, holder in aliases if int(holder) == number]
            + ([PRODUCTION] if _in_production(found) else []),
            created=found.creation_timestamp,
            model_id=model_id_of(found),
        )
        for number, found in sorted({int(found.version): found for found in _search_versions(client, name)}.items())
    ]


def get_version(client: MlflowClient, name: str, number: str) -> ModelVersion:
    return private.registry(client).get_model_version(name, number)


def model_id_of(version: ModelVersion) -> str | None:
    source = _LOGGED_MODEL.fullmatch(version.source or "")
    return source["id"] if source else version.model_id or None


def versions_with(client: MlflowClient, tag: str) -> Iterator[ModelVersion]:
    """Those of any model that have a tag. There are none on Databricks, which cannot search for them."""
    searchable = _registry_scheme() != "databricks" and not in_unity_catalog()
    return pages(client.search_model_versions, f"tags.`{tag}` LIKE '%'") if searchable else iter(())


def registered_at(client: MlflowClient, name: str) -> int | None:
    """When a model was created, in milliseconds. None if the registry does not give it."""
    try:
        return client.get_registered_model(name).creation_timestamp
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "PERMISSION_DENIED", "NOT_FOUND"):
            raise
        return None


def model_uri(client: MlflowClient, name: str, version: str) -> str:
    """The URI that loads a version. A `models:/` URI garbles odd names, so it is used only where nothing else loads."""
    if in_unity_catalog() or _registry_scheme() == "databricks":
        return f"models:/{name}/{version}"
    return client.get_model_version_download_uri(name, version)


def version_tags(version: ModelVersion) -> dict[str, str]:
    """A version's tags, with ours under their usual names: `aheadscore_health` is given as `aheadscore.health`."""
    return {_dotted(key): value for key, value in version.tags.items()}


def tag_version(client: MlflowClient, version: ModelVersion, tags: Mapping[str, str | None]) -> None:
    """Write those of our tags that differ from the version's own. None removes one."""
    stored_as, registry = {_dotted(key): key for key in version.tags}, private.registry(client)
    for name, value in tags.items():
        key = stored_as.get(name, name)
        if value == version.tags.get(key):
            continue
        if value is None:
            registry.delete_model_version_tag(version.name, version.version, key)
            continue
        try:
            registry.set_model_version_tag(version.name, version.version, key, value)
        except MlflowException as error:
            if error.error_code != "INVALID_PARAMETER_VALUE" or not in_unity_catalog():
                raise
            # Unity Catalog reserves the dot in a tag's name.
            registry.set_model_version_tag(version.name, version.version, key.replace(".", "_"), value)


def pages(search: Callable[..., Any], *args: Any, **kwargs: Any) -> Iterator[Any]:
    """All results of one of the client's searches."""
    token = None
    while True:
        page = search(*args, max_results=_PAGE, page_token=token, **kwargs)
        yield from page
        if not (token := page.token):
            return


def _search_versions(client: MlflowClient, name: str) -> list[ModelVersion]:
    """A filter cannot quote every name, so the characters that it would trip on are matched by a wildcard."""
    exact = f"name = '{name}'"
    if in_unity_catalog():
        return list(pages(client.search_model_versions, exact))
    condition = f"name LIKE '{_UNQUOTABLE.sub('%', name)}'" if _UNQUOTABLE.search(name) else exact
    listed = pages(client.search_model_versions, condition, order_by=["version_number"])
    return [found for found in listed if found.name == name]


def _registry_scheme() -> str:
    return mlflow.get_registry_uri().partition(":")[0]


def _in_production(version: ModelVersion) -> bool:
    return version.current_stage == PRODUCTION


def _dotted(key: str) -> str:
    return re.sub("^aheadscore_", "aheadscore.", key)
