import base64
import os
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import mlflow
import pytest
from airflow.sdk import BaseHook

from aheadscore import InputError
from aheadscore_airflow.hooks import MlflowHook
from aheadscore_airflow.receivers import receiver_of
from tests.support.stores import free_port, using_store

KEPT = ["databricks", "databricks://prod", "arn:aws:sagemaker:eu-west-1:000000000000:mlflow-tracking-server/ours"]


@pytest.fixture
def gateway():
    """Stands where an authenticating proxy would, and keeps the Authorization header of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.headers["Authorization"])
            server.workspaces.append(self.headers["X-MLflow-Workspace"])
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(b'{"workspaces_enabled": true}' if server.status == 200 else b"Not authenticated")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.workspaces = [], []
        server.status, server.url = 200, f"http://127.0.0.1:{server.server_port}"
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


@pytest.mark.parametrize(
    ("given", "uri"),
    [
        ("http://mlflow:5000", "http://mlflow:5000"),
        ("https://ada:secret@mlflow.invalid/team/mlflow", "https://mlflow.invalid/team/mlflow"),
        ("aheadscore-mlflow://http://mlflow:5000/mlflow", "http://mlflow:5000/mlflow"),
        ('{"conn_type": "http", "host": "mlflow", "schema": "https"}', "https://mlflow"),
        ('{"conn_type": "http", "host": "mlflow", "port": 443}', "https://mlflow:443"),
        ("databricks://", "databricks"),
        ("databricks://prod", "databricks://prod"),
        *[(f'{{"conn_type": "aheadscore_mlflow", "host": "{uri}"}}', uri) for uri in KEPT],
        ("sqlite:////data/mlflow.db", "sqlite:////data/mlflow.db"),
    ],
)
def test_the_tracking_uri_is_the_one_that_was_given(connect, monkeypatch, given, uri):
    """No client is made, since these stores do not exist, and SageMaker's needs a plugin."""
    monkeypatch.setattr("aheadscore.tracking.server.reach", lambda: nullcontext(SimpleNamespace(client=None)))
    monkeypatch.setenv("AIRFLOW_CONN_GIVEN", given)
    with MlflowHook("given").connected():
        assert mlflow.get_tracking_uri() == uri


@pytest.mark.parametrize("workers_own", ["variable", "call"])
def test_the_workers_registry_never_gets_the_connections_token(connect, gateway, monkeypatch, workers_own):
    elsewhere = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", elsewhere)
    monkeypatch.setenv("MLFLOW_WORKSPACE", "theirs")
    if workers_own == "call":
        mlflow.set_registry_uri(elsewhere)
    connect(host=gateway.url, password="a-token")
    assert MlflowHook().test_connection() == (True, "MLflow answered.")
    assert (set(gateway.seen), set(gateway.workspaces)) == ({"Bearer a-token"}, {None})
    assert mlflow.get_registry_uri() == elsewhere


def test_the_connection_can_name_a_registry_and_a_workspace(connect, gateway):
    connect(host=f"http://127.0.0.1:{free_port()}", extra={"registry_uri": gateway.url, "workspace": "team-a"})
    assert MlflowHook().test_connection() == (True, "MLflow answered.")
    assert gateway.workspaces[-1] == "team-a"


@pytest.mark.parametrize(
    ("login", "expected"), [(None, ["secret", None, None]), ("principal", [None, "principal", "secret"])]
)
def test_a_databricks_connection_replaces_the_workers_login(connect, gateway, monkeypatch, login, expected):
    names = [f"DATABRICKS_{name}" for name in ("HOST", "TOKEN", "CLIENT_ID", "CLIENT_SECRET")]
    for name in names:
        monkeypatch.setenv(name, "the worker's own")
    connect(conn_type="databricks", host=gateway.url, login=login, password="secret")
    with MlflowHook().connected():
        assert (mlflow.get_tracking_uri(), mlflow.get_registry_uri()) == ("databricks", "databricks-uc")
        assert [os.environ.get(name) for name in names] == [gateway.url, *expected]


@pytest.mark.parametrize(
    "fields",
    [
        {"password": "slack://TokA/TokB/TokC"},
        {"host": "slack://TokA/TokB/TokC"},
        {"conn_type": "apprise", "extra": {"config": {"path": "slack://TokA/TokB/TokC", "tag": "alert"}}},
        {"conn_type": "slack", "host": "TokA", "schema": "TokB/TokC"},
    ],
)
def test_a_connection_holds_a_receivers_url(connect, fields):
    connect("team", **{"conn_type": "generic", **fields})
    assert receiver_of("team") == "slack://TokA/TokB/TokC"
    with pytest.raises(InputError, match="no connection 'nobody'"):
        receiver_of("nobody")
