"""Airflow connections, turned into what MLflow and SQLAlchemy read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from airflow.sdk import BaseHook, Connection
from airflow.sdk.exceptions import AirflowException, AirflowNotFoundException

from aheadscore.errors import InputError
from aheadscore_airflow import CONNECTION_TYPE

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from sqlalchemy import URL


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
        import mlflow

        from aheadscore.tracking.server import reach

        before = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
        try:
            connection = self.get_connection(self.mlflow_conn_id)
        except AirflowNotFoundException:
            connection = None
        if connection:
            uri, credentials = _tracking_uri(connection), _credentials(connection)
        elif before and self.mlflow_conn_id == self.default_conn_name:
            uri, credentials = before, {}
        else:
            raise InputError(
                f"Airflow has no connection {self.mlflow_conn_id!r} that says where MLflow is. Add one of the type "
                f"{CONNECTION_TYPE}, or name no connection and set MLFLOW_TRACKING_URI on the workers."
            )
        with _variables(credentials):
            mlflow.set_tracking_uri(uri)
            try:
                with reach() as server:
                    yield server.client
            finally:
                mlflow.set_tracking_uri(before)  # type: ignore[arg-type]

    def test_connection(self) -> tuple[bool, str]:
        from aheadscore.daily.job import describe_failure

        try:
            with self.connected() as client:
                client.search_registered_models(max_results=1)
        except Exception as error:
            return False, describe_failure(error)
        return True, "MLflow answered."


def database_url(conn_id: str) -> URL:
    """The SQLAlchemy URL of a connection: its provider's own if that is installed, else built from its fields."""
    from airflow.providers.common.sql.hooks.sql import DbApiHook
    from sqlalchemy import URL, make_url

    try:
        connection = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise InputError(f"The config names the connection {conn_id!r}, which Airflow does not have. Add it.") from None
    try:
        hook = connection.get_hook()
    except AirflowException:
        hook = None
    extras = {key: str(value) for key, value in connection.extra_dejson.items()}
    if isinstance(hook, DbApiHook):
        # The postgres provider uses sslmode and its kin when it connects, but leaves them out of its URL.
        tls = {key: extras[key] for key in extras if key.startswith("ssl") and connection.conn_type == "postgres"}
        return make_url(hook.get_uri()).update_query_dict(tls)
    if hook or not connection.conn_type:
        raise InputError(f"The connection {conn_id!r} is not to a database. Give it a type such as postgres.")
    if connection.conn_type == "sqlite":
        return URL.create("sqlite", database=connection.host or connection.schema)
    return URL.create(
        "postgresql+psycopg" if connection.conn_type == "postgres" else connection.conn_type,
        username=connection.login or None,
        password=connection.password or None,
        host=connection.host or None,
        port=connection.port,
        database=connection.schema or None,
        query=extras,
    )


def _tracking_uri(connection: Connection) -> str:
    host = connection.host
    if not host:
        raise InputError(f"The connection {connection.conn_id!r} has no host. Put MLflow's tracking URI there.")
    uri = host if "://" in host else f"{connection.schema or 'https'}://{host}"
    parts = urlsplit(uri)
    if connection.port and not parts.port:
        return parts._replace(netloc=f"{parts.netloc}:{connection.port}").geturl()
    return uri


def _credentials(connection: Connection) -> dict[str, str | None]:
    """All three variables, since a worker's own would be sent to this server, and basic auth beats a token."""
    token = None if connection.login else connection.password
    if token and Path("~/.mlflow/credentials").expanduser().exists():
        raise InputError(
            f"MLflow would send the login in the worker's ~/.mlflow/credentials in place of the token of "
            f"{connection.conn_id!r}. Remove that file, or give the connection a login."
        )
    return {
        "MLFLOW_TRACKING_USERNAME": connection.login,
        "MLFLOW_TRACKING_PASSWORD": connection.password if connection.login else None,
        "MLFLOW_TRACKING_TOKEN": token,
    }


@contextmanager
def _variables(values: dict[str, str | None]) -> Iterator[None]:
    before = {name: os.environ.pop(name, None) for name in values}
    os.environ.update({name: value for name, value in values.items() if value})
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update({name: value for name, value in before.items() if value is not None})
