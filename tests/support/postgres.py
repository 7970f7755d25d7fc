"""A throw-away PostgreSQL server on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import need


@dataclass(frozen=True)
class Postgres:
    port: int
    password: str
    user: str = "tester"
    host: str = "127.0.0.1"

    def url(self, database="postgres", driver="postgresql+psycopg"):
        return f"{driver}://{self.user}:{self.password}@{self.host}:{self.port}/{database}"

    def execute(self, statements, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database, "postgresql"), autocommit=True) as connection:
            connection.execute(statements)

    def create_database(self, name):
        """Create an empty database and return its SQLAlchemy URL."""
        self.execute(f'CREATE DATABASE "{name}"')
        return self.url(name)


@contextmanager
def postgres():
    """Start a server that asks for a password, and remove it afterwards."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(need(debian[-1] if debian else shutil.which("initdb"), "PostgreSQL is not installed")).parent
    owner = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        server = Postgres(probe.getsockname()[1], f"pw{secrets.token_hex(8)}")

    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        password = Path(folder, "password")
        password.write_text(server.password)
        if owner:
            shutil.chown(folder, owner)
            shutil.chown(password, owner)
        run("initdb", "-U", server.user, "--pwfile=password", "--auth=scram-sha-256", "-EUTF8", "--no-locale", "-N")
        settings = f"-h {server.host} -p {server.port} -k '' -c fsync=off -c timezone=UTC"
        run("pg_ctl", "-w", "-l", "log", "-o", settings, "start")
        try:
            yield server
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
