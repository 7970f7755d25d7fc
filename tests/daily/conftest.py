import sqlite3
from contextlib import closing

import pytest

from aheadscore.cli import main
from tests.support.stores import STORE_FILES, fresh_store, mlflow_server, using_store


@pytest.fixture
def client(tmp_path):
    with using_store(tmp_path) as client:
        yield client


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(params=["sqlite", "server"])
def store(request, tmp_path):
    """A client of an empty store: SQLite itself, and then a real server."""
    uri = None
    if request.param == "server":
        uri = request.getfixturevalue("shared_server").url
        empty = fresh_store(tmp_path / "empty").removeprefix("sqlite:///")
        with closing(sqlite3.connect(empty)) as source, closing(sqlite3.connect(STORE_FILES[uri])) as served:
            source.backup(served)
    with using_store(tmp_path, uri) as client:
        yield client


@pytest.fixture
def command(capsys):
    """Runs the command, and gives its exit code and what it printed to each stream."""

    def call(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return stopped.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def daily(command):
    """Runs the job for a day, and gives its exit code and all that it printed."""

    def call(path, day, *flags):
        code, out, err = command("daily", "--config", path, "--day", day, *flags)
        return code, out + err

    return call
