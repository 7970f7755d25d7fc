"""What the model registry says is deployed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TypedDict

from mlflow import MlflowClient

PRODUCTION = "Production"
TRAIN_END_TAG = "aheadscore.train_end"
_PAGE = 1000


class Version(TypedDict):
    """One version of a registered model, as JSON."""

    version: str
    aliases: list[str]  # the Production stage counts as an alias
    created: int  # milliseconds since the epoch
    train_end: str | None


def registered_versions(client: MlflowClient) -> dict[str, list[Version]]:
    """Every version of every model, oldest first.

    Only a model knows its aliases, and it lists just one version a stage, so both listings are needed. Neither is
    filtered by name, because MLflow's filters cannot quote every name.
    """
    aliases: dict[tuple[str, str], list[str]] = defaultdict(list)
    for model in pages(client.search_registered_models):
        for alias, number in model.aliases.items():
            aliases[model.name, str(number)].append(alias)
    models: dict[str, list[Version]] = defaultdict(list)
    for found in pages(client.search_model_versions, order_by=["name", "version_number"]):
        stage = [PRODUCTION] if found.current_stage == PRODUCTION else []
        models[found.name].append(
            Version(
                version=str(found.version),
                aliases=sorted(aliases[found.name, str(found.version)]) + stage,
                created=found.creation_timestamp,
                train_end=found.tags.get(TRAIN_END_TAG),
            )
        )
    return dict(models)


def pages(search: Callable[..., Any], *args: Any, **kwargs: Any) -> Iterator[Any]:
    """All results of one of the client's searches."""
    token = None
    while True:
        page = search(*args, max_results=_PAGE, page_token=token, **kwargs)
        yield from page
        if not (token := page.token):
            return
