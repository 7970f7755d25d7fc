"""Which registered version a model is, and so when its training ended."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from aheadscore.tracking.backtests import logged_model
from aheadscore.tracking.registry import TRAIN_END_TAG, in_unity_catalog, pages, version_tags

_NAMED = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>.+)|/(?P<number>\d+))")


def registered_times(model: Any, about: Any) -> tuple[str | None, datetime | None]:
    """The end of training that a version of the model is tagged with, and when the first was created."""
    versions = _versions_of(model, about)
    tags = (version_tags(version).get(TRAIN_END_TAG) for version in reversed(versions))
    created = datetime.fromtimestamp(versions[0].creation_timestamp / 1000, UTC) if versions else None
    return next(filter(None, tags), None), created


def _versions_of(model: Any, about: Any) -> list[ModelVersion]:
    """The version that a URI names, or else all that were made of the model, oldest first. `about` is its metadata.

    An evaluator is never told the URI.
    """
    if isinstance(model, str) and (uri := _NAMED.fullmatch(model)):
        client = MlflowClient()
        number = uri["number"] or client.get_model_version_by_alias(uri["name"], uri["alias"]).version
        return [client.get_model_version(uri["name"], number)]
    if not (about.model_id or about.run_id):
        return []
    client, found = MlflowClient(), []
    logged = logged_model(client, about.model_id)
    for name, number in {*_registrations(logged), *_made_from_run(client, about, logged)}:
        with suppress(MlflowException):  # deleted since, or not for this user to see
            found.append(client.get_model_version(name, number))
    return sorted(found, key=lambda version: version.creation_timestamp)


def _registrations(model: LoggedModel | None) -> list[tuple[str, str]]:
    """The name and number of each version that MLflow has noted on a logged model."""
    noted = json.loads(model.tags.get("mlflow.modelVersions", "[]")) if model else []
    return [(one["name"], str(one["version"])) for one in noted]


def subject_of(model: LoggedModel | None) -> str | None:
    """What to call a model in a run's name and a page's title."""
    if versions := _registrations(model):
        return "{} v{}".format(*versions[-1])
    return model.name if model else None


def _made_from_run(client: MlflowClient, about: Any, logged: LoggedModel | None) -> list[tuple[str, str]]:
    """A version that was created from a path is not noted on its model."""
    if in_unity_catalog() or not re.fullmatch(r"\w+", about.run_id or ""):
        return []
    folder = logged.name if logged else about.artifact_path
    endings = (f"{about.run_id}/{folder}", f"{about.run_id}/artifacts/{folder}")
    return [
        (version.name, str(version.version))
        for version in pages(client.search_model_versions, f"run_id = '{about.run_id}'")
        if version.source.endswith(endings) or (about.model_id and about.model_id in version.source)
    ]
