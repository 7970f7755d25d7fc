"""Database connections without their providers. tests/platforms/warehouses.py has the real ones."""

import pytest
import sqlalchemy as sa
from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import Connection

import aheadscore
from aheadscore.errors import InputError, TemporaryError
from aheadscore_airflow.databases import database_of
from tests.support.warehouses import as_redshift, encoding_of


def test_without_a_provider_the_fields_become_a_url(connect):
    fields = {"host": "db", "port": 6543, "login": "a@b", "password": "p@ss/w%rd", "schema": "sales"}
    connect("warehouse", "postgres", extra={"sslmode": "require"}, **fields)
    url = database_of("warehouse")
    assert url.get_backend_name() == "postgresql" and url.query == {"sslmode": "require"}
    assert [url.host, url.port, url.username, url.password, url.database] == list(fields.values())
    connect("local", "sqlite", host="/data/sales.db")
    assert str(database_of("local")) == "sqlite:////data/sales.db"


def test_a_provider_that_cannot_log_in_is_tried_again_and_shows_no_password(connect, monkeypatch):
    class ProviderHook(DbApiHook):
        conn_name_attr = "conn_id"

        def get_uri(self):
            raise OSError(f"No token was issued for {self.connection.password}.")

    monkeypatch.setattr(Connection, "get_hook", lambda connection: ProviderHook(connection.conn_id))
    connect("warehouse", "snowflake", password="s3cret")
    with pytest.raises(TemporaryError, match=r"No token was issued for \*\*\*"):
        database_of("warehouse")


@pytest.mark.slow
def test_redshift_is_read_through_an_engine_for_postgresql(connect, monkeypatch):
    class ProviderHook(DbApiHook):
        conn_name_attr = "conn_id"

        def get_sqlalchemy_engine(self):
            return sa.create_engine(server.url(), poolclass=sa.NullPool, connect_args=self.connection.extra_dejson)

    monkeypatch.setattr(Connection, "get_hook", lambda connection: ProviderHook(connection.conn_id))
    connect("warehouse", "redshift", extra={"region": "eu-west-1"})
    with as_redshift() as server:
        table = aheadscore.sql(database_of("warehouse"), query="SELECT 1 AS actual, 3 AS forecast")
        assert (aheadscore.score(table)["mae"], encoding_of(table)) == (2, b"UTF8")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent", "does not have"),
        ("aheadscore_mlflow", "not to a database"),
        ("lakehouse", "Install Airflow's provider for databricks"),
        ("someone_else", "would ignore impersonation_chain"),
    ],
)
def test_a_connection_that_cannot_serve_is_refused(connect, name, message):
    connect(host="http://127.0.0.1")
    connect("lakehouse", "databricks", host="127.0.0.1")
    connect("someone_else", "gcpbigquery", extra={"impersonation_chain": "job@made-up.invalid"})
    with pytest.raises(InputError, match=message):
        database_of(name)
