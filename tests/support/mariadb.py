"""A throw-away MariaDB server on loopback."""

import getpass
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress

from tests.support.needs import need


@contextmanager
def mariadb():
    """Start a server with one empty database, give that database's URL, and remove it afterwards."""
    import pymysql

    program = need(shutil.which("mariadbd") or shutil.which("/usr/sbin/mariadbd"), "MariaDB is not installed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="mariadb-") as folder:
        settings = [f"--datadir={folder}", f"--socket={folder}/socket", f"--user={getpass.getuser()}", f"--port={port}"]
        settings += ["--bind-address=127.0.0.1", "--skip-grant-tables", "--innodb-log-file-size=8M"]
        server = subprocess.Popen([program, "--no-defaults", *settings], stderr=subprocess.DEVNULL)
        try:
            while server.poll() is None:
                with suppress(pymysql.OperationalError), pymysql.connect(host="127.0.0.1", port=port) as connection:
                    connection.cursor().execute("CREATE DATABASE plant")
                    break
                time.sleep(0.2)
            assert server.poll() is None, "MariaDB did not start"
            yield f"mysql+pymysql://tester@127.0.0.1:{port}/plant"
        finally:
            server.kill()
            server.wait()
