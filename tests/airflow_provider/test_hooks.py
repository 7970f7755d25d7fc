import base64
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import mlflow
import pytest
from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import BaseHook, Connection

from aheadscore import InputError
from aheadscore_airflow.hooks import MlflowHook, database_url
from tests.support.stores import free_port, using_store


@pytest.fixture
def connect(monkeypatch, tmp_path):
    """Defines an Airflow connection, on a worker that has no MLflow settings."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", "")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)

    def define(conn_id="aheadscore_mlflow", conn_type="aheadscore_mlflow", **fields):
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps({"conn_type": conn_type, **fields}))

    return define


@pytest.fixture
def gateway():
    """Stands where an authenticating proxy would, and keeps the Authorization header of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.headers["Authorization"])
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(b"{}" if server.status == 200 else b"Not authenticated")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("fields", "header"),
    [
        ({"password": "a-token"}, "Bearer a-token"),
        ({"login": "ada", "password": "p@ss:/word"}, "Basic " + base64.b64encode(b"ada:p@ss:/word").decode()),
        ({}, None),
    ],
)
def test_only_the_connections_credentials_are_sent(connect, gateway, monkeypatch, fields, header):
    for name in ("USERNAME", "PASSWORD", "TOKEN"):
        monkeypatch.setenv(f"MLFLOW_TRACKING_{name}", "the worker's own")
    connect(host=gateway.url, **fields)
    before = dict(os.environ)
    assert BaseHook.get_hook("aheadscore_mlflow").test_connection() == (True, "MLflow answered.")
    assert set(gateway.seen) == {header}
    assert dict(os.environ) == before


def test_a_credentials_file_does_not_silently_replace_the_token(connect, gateway, tmp_path):
    (tmp_path / ".mlflow").mkdir()
    (tmp_path / ".mlflow/credentials").write_text("[mlflow]\nmlflow_tracking_username=a\nmlflow_tracking_password=b\n")
    connect(host=gateway.url, password="a-token")
    passed, message = MlflowHook().test_connection()
    assert not passed and "~/.mlflow/credentials" in message and not gateway.seen


def test_a_refusal_is_reported_without_the_password(connect, gateway):
    gateway.status = 401
    connect(host=gateway.url, login="ada", password="wrong-password")
    passed, message = MlflowHook().test_connection()
    assert not passed and "refused access" in message and "wrong-password" not in message


@pytest.mark.parametrize(
    ("fields", "uri"),
    [
        ({"host": "127.0.0.1"}, "https://127.0.0.1:{}"),
        ({"host": "127.0.0.1", "schema": "http"}, "http://127.0.0.1:{}"),
        ({"host": "http://127.0.0.1/mlflow"}, "http://127.0.0.1:{}/mlflow"),
    ],
)
def test_the_connection_wins_over_the_workers_uri_inside_the_block(connect, tmp_path, fields, uri):
    port = free_port()
    connect("other", port=port, **fields)
    with using_store(tmp_path) as client:
        with MlflowHook("other").connected():
            assert mlflow.get_tracking_uri() == uri.format(port)
        assert mlflow.get_tracking_uri() == client.tracking_uri


def test_only_the_default_connection_may_be_absent(connect, tmp_path):
    with using_store(tmp_path) as client:
        with MlflowHook().connected() as ours:
            assert ours.tracking_uri == client.tracking_uri
        with pytest.raises(InputError, match="no connection 'mistyped'"), MlflowHook("mistyped").connected():
            pass


@pytest.mark.parametrize("fields", [None, {}, {"host": "sqlite:///mistyped.db"}])
def test_a_worker_with_no_store_fails_and_creates_none(connect, tmp_path, fields):
    if fields is not None:
        connect(**fields)
    with pytest.raises(InputError, match="MLflow"), MlflowHook().connected():
        pass
    assert not list(tmp_path.iterdir())


def test_a_database_connection_becomes_a_url(connect):
    fields = {"host": "db", "port": 6543, "login": "a@b", "password": "p@ss/w%rd", "schema": "sales"}
    connect("warehouse", "postgres", extra={"sslmode": "require"}, **fields)
    url = database_url("warehouse")
    assert url.get_backend_name() == "postgresql" and url.query == {"sslmode": "require"}
    assert [url.host, url.port, url.username, url.password, url.database] == list(fields.values())
    connect("local", "sqlite", host="/data/sales.db")
    assert str(database_url("local")) == "sqlite:////data/sales.db"


def test_a_providers_url_is_used_and_keeps_the_demand_for_tls(connect, monkeypatch):
    class ProviderHook(DbApiHook):
        conn_name_attr = "conn_id"

        def get_uri(self):
            return "postgresql+psycopg2://db/sales"

    monkeypatch.setattr(Connection, "get_hook", lambda connection: ProviderHook(connection.conn_id))
    connect("warehouse", "postgres", extra={"sslmode": "require", "cursor": "dictcursor"})
    assert str(database_url("warehouse")) == "postgresql+psycopg2://db/sales?sslmode=require"


@pytest.mark.parametrize(("name", "message"), [("absent", "does not have"), ("aheadscore_mlflow", "not to a database")])
def test_a_source_needs_a_database_connection(connect, name, message):
    connect(host="http://127.0.0.1")
    with pytest.raises(InputError, match=message):
        database_url(name)
