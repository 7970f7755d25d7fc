"""An Airflow connection, turned into a database that SQLAlchemy reaches. All that differs between providers is here."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseHook, Connection
from airflow.sdk.exceptions import AirflowException, AirflowNotFoundException

from aheadscore.errors import InputError, TemporaryError, describe
from aheadscore.scrubbing import scrub

if TYPE_CHECKING:
    from airflow.providers.common.sql.hooks.sql import DbApiHook
    from sqlalchemy import URL, Engine

_GOOGLE = ("gcpbigquery", "google_cloud_platform")
# BigQuery's engine takes a key, and otherwise silently acts as the worker.
_IGNORED_BY_BIGQUERY = ("impersonation_chain", "key_secret_name", "credential_config_file", "idp_issuer_url")
# Redshift's provider uses these to get a password, and then hands them to PostgreSQL's driver, which refuses them.
_REDSHIFT_IAM = ("iam", "cluster_identifier", "region", "profile", "db_user", "is_serverless", "serverless_")


def database_of(conn_id: str) -> Engine | URL:
    """The engine that a connection's provider makes, keys and TLS included. Without a provider, a URL of its fields."""
    from sqlalchemy.exc import NoSuchModuleError

    from aheadscore.read.database import also_for_redshift

    try:
        connection = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise InputError(f"The config names the connection {conn_id!r}, which Airflow does not have. Add it.") from None
    try:
        hook = _sql_hook(connection)
        return also_for_redshift(_engine(hook, connection)) if hook else url_from_fields(connection)
    except InputError:
        raise
    except (ImportError, NoSuchModuleError) as error:
        raise InputError(
            f"The connection {conn_id!r} needs a package that the worker lacks ({error}). "
            f"Install Airflow's provider for {connection.conn_type}, and its SQLAlchemy dialect."
        ) from None
    except Exception as error:  # a provider may have asked a server for a token
        fault = InputError if isinstance(error, ValueError | TypeError) else TemporaryError
        cause = scrub(describe(error), connection.password)
        raise fault(f"The connection {conn_id!r} cannot be opened: {cause}") from None


def url_from_fields(connection: Connection) -> URL:
    from sqlalchemy import URL

    if connection.conn_type == "sqlite":
        return URL.create("sqlite", database=connection.host or connection.schema)
    return URL.create(
        "postgresql+psycopg" if connection.conn_type == "postgres" else str(connection.conn_type),
        username=connection.login or None,
        password=connection.password or None,
        host=connection.host or None,
        port=connection.port,
        database=connection.schema or None,
        query={key: str(value) for key, value in connection.extra_dejson.items()},
    )


def _sql_hook(connection: Connection) -> DbApiHook | None:
    """None if the type has no provider. The hooks that Airflow gives for Databricks and Google do not run SQL."""
    from airflow.providers.common.sql.hooks.sql import DbApiHook

    extras = connection.extra_dejson
    if connection.conn_type == "databricks":
        hook = import_module("airflow.providers.databricks.hooks.databricks_sql").DatabricksSqlHook
        return hook(connection.conn_id, catalog=extras.get("catalog"), schema=extras.get("schema") or connection.schema)
    if connection.conn_type in _GOOGLE:
        if ignored := [key for key, value in extras.items() if value and key.endswith(_IGNORED_BY_BIGQUERY)]:
            raise InputError(
                f"BigQuery's SQLAlchemy engine would ignore {ignored[0]} in the connection {connection.conn_id!r}. "
                "Use a connection with key_path or keyfile_dict, or with neither to act as the worker."
            )
        hook = import_module("airflow.providers.google.cloud.hooks.bigquery").BigQueryHook
        return hook(gcp_conn_id=connection.conn_id)
    try:
        hook = connection.get_hook()
    except AirflowException:
        if connection.conn_type:
            return None
        hook = None
    if not isinstance(hook, DbApiHook):
        raise InputError(
            f"The connection {connection.conn_id!r} is not to a database. Give it a type such as postgres."
        )
    return hook


def _engine(hook: DbApiHook, connection: Connection) -> Engine:
    from sqlalchemy import event

    if connection.conn_type == "postgres":
        # This provider uses sslmode and its kin when it connects by itself, but leaves them out of its engine.
        tls = {key: value for key, value in connection.extra_dejson.items() if key.startswith("ssl")}
        return hook.get_sqlalchemy_engine({"connect_args": tls})
    engine = hook.get_sqlalchemy_engine()
    if connection.conn_type == "redshift":
        event.listen(engine, "do_connect", _as_postgres_takes_them, named=True)
    return engine


def _as_postgres_takes_them(cparams: dict[str, Any], **_: Any) -> None:
    """Edit a Redshift connection's extras just before PostgreSQL's driver gets them."""
    cparams.setdefault("client_encoding", "utf8")
    for key in [key for key in cparams if key.startswith(_REDSHIFT_IAM)]:
        del cparams[key]
    if str(cparams.pop("ssl", False)).lower() == "true":
        cparams.setdefault("sslmode", "require")
