"""Real MLflow stores and servers for tests."""

import functools
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import mlflow
import requests

STORE_FILES = {}
"""The SQLite file behind each server's address."""


@functools.cache
def _migrated():
    """The bytes of an empty store. Migrating one takes seconds, so a process does it once."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        path = Path(folder, "mlflow.db")
        client = mlflow.MlflowClient(f"sqlite:///{path}", f"sqlite:///{path}")
        client.search_registered_models()
        with closing(sqlite3.connect(path)) as database:
            return database.serialize()


def fresh_store(folder):
    """The URI of a new, empty SQLite store in the folder.

    MLflow keeps the artifacts of new experiments under ./mlruns, so work inside the folder, as `using_store` does.
    """
    path = Path(folder, "mlflow.db").resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_migrated())
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("update experiments set artifact_location = ?", [str(path.parent / "mlruns" / "0")])
    return f"sqlite:///{path}"


@contextmanager
def using_store(folder, uri=None):
    """Work inside the folder, with MLflow and child processes pointed at `uri` or a fresh store. Gives a client."""
    uri = uri or fresh_store(folder)
    with chdir(folder), mock.patch.dict(os.environ), mock.patch("mlflow.tracking.fluent._active_experiment_id", None):
        mlflow.set_tracking_uri(uri)
        os.environ["MLFLOW_TRACKING_URI"] = uri
        try:
            yield mlflow.MlflowClient()
        finally:
            while mlflow.active_run():
                mlflow.end_run()
            mlflow.clear_active_model()
            mlflow.set_tracking_uri(None)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@dataclass
class Server:
    url: str
    port: int
    process: subprocess.Popen

    def stop(self):
        """End the server and its workers at once."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@contextmanager
def mlflow_server(folder, backend_uri=None, *, port=None, flags=(), env=None):
    """A real MLflow server on loopback, on `backend_uri` or a fresh store, with its artifacts and log in the folder."""
    folder, port = Path(folder).resolve(), port or free_port()
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    backend_uri = backend_uri or fresh_store(folder)
    command += ["--backend-store-uri", backend_uri]
    command += ["--artifacts-destination", str(folder / "artifacts"), *flags]
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    log = folder / "mlflow-server.log"
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | quiet | (env or {}),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    server = Server(f"http://127.0.0.1:{port}", port, process)
    STORE_FILES[server.url] = backend_uri.removeprefix("sqlite:///")
    try:
        deadline = time.monotonic() + 240
        while not _healthy(server.url):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield server
    finally:
        server.stop()


def _healthy(url):
    try:
        return requests.get(f"{url}/health", timeout=5).ok
    except requests.RequestException:
        return False
