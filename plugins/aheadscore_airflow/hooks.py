"""An Airflow connection, turned into the variables that MLflow reads."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from airflow.sdk import BaseHook, Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from aheadscore.errors import InputError, describe
from aheadscore_airflow import CONNECTION_TYPE
from aheadscore_airflow.databases import url_from_fields

if TYPE_CHECKING:
    from mlflow import MlflowClient

Variables = dict[str, str | None]
_WEB = ("http", "https")
_DATABASES = ("postgres", "mysql", "mssql", "sqlite")
_IN_TURN = threading.RLock()
"""The variables are the whole process's, and Airflow's API server tests connections while it serves our pages."""


class MlflowHook(BaseHook):
    """Points MLflow at a connection's server: basic auth if it has a login, else its password as a token.

    Without an id it uses the connection `aheadscore_mlflow`, and if there is none, MLflow's own variables.
    """

    conn_name_attr = "mlflow_conn_id"
    default_conn_name = CONNECTION_TYPE
    conn_type = CONNECTION_TYPE
    hook_name = "MLflow (aheadscore)"

    def __init__(self, mlflow_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.mlflow_conn_id = mlflow_conn_id

    @contextmanager
    def connected(self) -> Iterator[MlflowClient]:
        """Inside the block every MLflow call goes to this server. MLflow reads credentials anew on each request."""
        from aheadscore.tracking.server import reach

        with _IN_TURN, self._settings(), reach() as server:
            yield server.client

    def test_connection(self) -> tuple[bool, str]:
        try:
            with self.connected() as client:
                client.search_registered_models(max_results=1)
        except Exception as error:
            return False, describe(error)
        return True, "MLflow answered."

    def _settings(self) -> AbstractContextManager[None]:
        import mlflow

        try:
            return _pointed_at(self.get_connection(self.mlflow_conn_id))
        except AirflowNotFoundException:
            if mlflow.is_tracking_uri_set() and self.mlflow_conn_id == self.default_conn_name:
                return nullcontext()
        raise InputError(
            f"Airflow has no connection {self.mlflow_conn_id!r} that says where MLflow is. Add one of the type "
            f"{CONNECTION_TYPE}, or name no connection and set MLFLOW_TRACKING_URI on the workers."
        )


@contextmanager
def _pointed_at(connection: Connection) -> Iterator[None]:
    """The connection replaces the worker's own registry and workspace too, or its password would be sent there."""
    import mlflow

    uri, extras = _tracking_uri(connection), connection.extra_dejson
    if extras.get("workspace") and not hasattr(mlflow, "set_workspace"):
        raise InputError(
            f"{connection.conn_id!r} names a workspace, but MLflow {mlflow.__version__} has none. Upgrade."
        )
    credentials = _databricks_credentials(connection) if uri.startswith("databricks") else _credentials(connection, uri)
    places = {
        "MLFLOW_TRACKING_URI": uri,
        "MLFLOW_REGISTRY_URI": extras.get("registry_uri"),
        "MLFLOW_WORKSPACE": extras.get("workspace"),
    }
    before = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    with _variables(places | credentials):
        mlflow.set_tracking_uri(uri)
        mlflow.set_registry_uri(None)  # type: ignore[arg-type]  # the variable decides, here and after the block
        try:
            yield
        finally:
            mlflow.set_tracking_uri(before)  # type: ignore[arg-type]


def _tracking_uri(connection: Connection) -> str:
    """The URI that was given. Of one that is given whole, Airflow makes the scheme the type and the path the schema."""
    host, kind, schema = connection.host, connection.conn_type, connection.schema
    if kind in _DATABASES:
        return url_from_fields(connection).render_as_string(hide_password=False)
    if kind == "databricks":
        return f"databricks://{host}" if host and not _databricks_host(connection) else "databricks"
    if not host:
        raise InputError(f"The connection {connection.conn_id!r} has no host. Put MLflow's tracking URI there.")
    if host == "databricks" or host.startswith("arn:"):
        return host
    if "://" not in host:
        plain = kind == "http" and connection.port != 443
        host = f"{schema if schema in _WEB else 'http' if plain else 'https'}://{host}"
    parts = urlsplit(host)
    if parts.scheme not in _WEB:
        return host
    if connection.port and not parts.port:
        parts = parts._replace(netloc=f"{parts.netloc}:{connection.port}")
    if schema and schema not in _WEB and not parts.path:
        parts = parts._replace(path=schema)
    return parts.geturl()


def _credentials(connection: Connection, uri: str) -> Variables:
    """All three variables, since a worker's own would be sent to this server, and basic auth beats a token."""
    login, password = (connection.login, connection.password) if uri.startswith(_WEB) else (None, None)
    token = None if login else password
    if token and Path("~/.mlflow/credentials").expanduser().exists():
        raise InputError(
            f"MLflow would send the login in the worker's ~/.mlflow/credentials in place of the token of "
            f"{connection.conn_id!r}. Remove that file, or give the connection a login."
        )
    return {
        "MLFLOW_TRACKING_USERNAME": login,
        "MLFLOW_TRACKING_PASSWORD": password if login else None,
        "MLFLOW_TRACKING_TOKEN": token,
    }


def _databricks_credentials(connection: Connection) -> Variables:
    """A token, or a service principal's id and secret. With neither, the worker's own way of logging in applies."""
    host, secret = _databricks_host(connection), connection.password or connection.extra_dejson.get("token")
    variables: Variables = {"DATABRICKS_HOST": host, "DATABRICKS_CONFIG_PROFILE": None} if host else {}
    if secret:
        principal = connection.login if connection.login != "token" else None
        variables |= {
            "DATABRICKS_TOKEN": None if principal else secret,
            "DATABRICKS_CLIENT_ID": principal,
            "DATABRICKS_CLIENT_SECRET": secret if principal else None,
        }
    return variables


def _databricks_host(connection: Connection) -> str | None:
    """The address in a connection of the type databricks. A host with no dot is a profile's name."""
    host = connection.host or ""
    if connection.conn_type != "databricks" or "." not in host:
        return None
    return host if "://" in host else f"https://{host}"


@contextmanager
def _variables(values: Variables) -> Iterator[None]:
    before = {name: os.environ.pop(name, None) for name in values}
    os.environ.update({name: value for name, value in values.items() if value})
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update({name: value for name, value in before.items() if value is not None})
