"""An Airflow connection, turned into the Apprise URL that it holds."""

from __future__ import annotations

import json
from contextlib import suppress
from urllib.parse import quote

from airflow.sdk import BaseHook, Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from aheadscore.daily.opener import from_environment
from aheadscore.errors import InputError


def receiver_of(name: str) -> str:
    """The URL in the connection of this name, or else in the worker's variable."""
    with suppress(AirflowNotFoundException):
        return _url_in(BaseHook.get_connection(name))
    with suppress(InputError):
        return from_environment(name)
    raise InputError(f"Airflow has no connection {name!r}. Add one, with the Apprise URL as its password.")


def _url_in(connection: Connection) -> str:
    """A URL may stand whole in a field, or as Apprise's provider keeps it, or be the connection's own URI."""
    if whole := next((field for field in (connection.password, connection.host) if "://" in (field or "")), None):
        return whole
    if config := connection.extra_dejson.get("config"):
        config = json.loads(config) if isinstance(config, str) else config
        return " ".join(one["path"] for one in (config if isinstance(config, list) else [config]))
    path = connection.schema or ""
    return connection.get_uri().replace(f"/{quote(path, safe='')}", f"/{quote(path)}")  # Airflow quotes the slashes
