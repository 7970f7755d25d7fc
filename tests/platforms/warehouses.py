"""Checks that test_warehouses.py runs in an environment that has the real providers.

All keys are made up. The engines of the cloud warehouses are stopped at the moment when they would connect.
"""

import json

import pytest
import sqlalchemy as sa
from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric import rsa

import aheadscore
from aheadscore_airflow.databases import database_of
from tests.support.warehouses import as_redshift

KEY = rsa.generate_private_key(65537, 2048)
PEM = KEY.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption()).decode()
ACCOUNT = {
    "type": "service_account",
    "project_id": "made-up",
    "client_email": "job@made-up.invalid",
    "token_uri": "http://127.0.0.1:1/token",
    "private_key": PEM,
}


@pytest.fixture
def database(monkeypatch):
    def define(conn_type, **fields):
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", json.dumps({"conn_type": conn_type, **fields}))
        return database_of("warehouse")

    return define


@pytest.fixture(scope="module")
def server():
    with as_redshift() as server:
        server.execute(
            "CREATE TABLE t AS SELECT n AS time, n AS actual, n + 2 AS forecast FROM generate_series(1, 9) n"
        )
        yield {"host": server.host, "port": server.port, "login": server.user, "password": server.password}


def given_to_the_driver(engine):
    class Stop(Exception):
        pass

    @sa.event.listens_for(engine, "do_connect")
    def stop(dialect, record, arguments, options):
        raise Stop(arguments, options)

    with pytest.raises(Stop) as stopped:
        engine.connect()
    return stopped.value.args


def test_snowflake_gets_its_private_key(database):
    extra = {"account": "made-up", "host": "127.0.0.1", "warehouse": "small", "private_key_content": PEM}
    _, options = given_to_the_driver(
        database("snowflake", login="job", schema="public", extra=extra | {"database": "d"})
    )
    key = keys.load_der_private_key(options["private_key"], None)
    assert key.private_numbers() == KEY.private_numbers() and options["warehouse"] == "small"


@pytest.mark.parametrize("conn_type", ["gcpbigquery", "google_cloud_platform"])
def test_bigquery_acts_as_the_connections_account(database, conn_type):
    arguments, options = given_to_the_driver(database(conn_type, extra={"keyfile_dict": json.dumps(ACCOUNT)}))
    client = options.get("client") or arguments[0]
    assert (client.project, client._credentials.service_account_email) == ("made-up", ACCOUNT["client_email"])


def test_databricks_gets_its_token_warehouse_and_catalog(database):
    extra = {"http_path": "/sql/1.0/warehouses/1", "catalog": "main"}
    _, options = given_to_the_driver(database("databricks", host="127.0.0.1", password="dapi-made-up", extra=extra))
    wanted = extra | {"server_hostname": "127.0.0.1", "access_token": "dapi-made-up"}
    assert {key: options[key] for key in wanted} == wanted


@pytest.mark.parametrize(
    ("conn_type", "extra"),
    [("postgres", {"cursor": "dictcursor"}), ("redshift", {"region": "eu-west-1", "iam": False, "ssl": False})],
)
def test_a_real_database_is_read_through_the_providers_engine(database, server, conn_type, extra):
    engine = database(conn_type, schema="postgres", extra=extra, **server)
    assert aheadscore.score(aheadscore.sql(engine, "t"))["mae"] == 2


@pytest.mark.parametrize(
    ("conn_type", "extra"),
    [("postgres", {"sslmode": "require"}), ("redshift", {"sslmode": "require"}), ("redshift", {"ssl": True})],
)
def test_a_demand_for_tls_is_kept(database, server, conn_type, extra):
    with pytest.raises(sa.exc.OperationalError, match="SSL was required"):
        database(conn_type, schema="postgres", extra=extra, **server).connect()
