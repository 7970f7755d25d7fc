"""Stand-ins for three warehouses. Each is a real database that refuses what the service is known to refuse."""

import re
import socket
import socketserver
import sqlite3
import struct
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

from tests.support.postgres import postgres

REDSHIFT_VERSION = b"'PostgreSQL 8.0.2 on i686-pc-linux-gnu, compiled by GCC gcc (GCC) 3.4.2, Redshift 1.0.47357'"
# What Redshift lacks is renamed, so that PostgreSQL refuses it in the same words.
NOT_IN_REDSHIFT = {
    b"show standard_conforming_strings": b"show standard_conforming_strings_",
    b"typarray": b"typarray_",
    b"pg_catalog.version()": REDSHIFT_VERSION,
}
ENCRYPTION_REQUESTS = (80877103, 80877104)


def _messages(stream):
    while len(head := stream.read(5)) == 5:
        yield head[:1], stream.read(int.from_bytes(head[1:]) - 4)


def _message(kind, body):
    return kind + struct.pack("!I", len(body) + 4) + body


class _Redshift(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        while int.from_bytes((start := self._start())[:4]) in ENCRYPTION_REQUESTS:
            self.wfile.write(b"N")
        with suppress(OSError), socket.create_connection(self.server.behind) as behind:
            behind.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            behind.sendall(_message(b"", start))
            threading.Thread(target=self._answer, args=(behind, b"client_encoding" in start), daemon=True).start()
            for kind, body in _messages(self.rfile):
                for asked, instead in NOT_IN_REDSHIFT.items() if kind in b"QP" else ():
                    body = body.replace(asked, instead)
                behind.sendall(_message(kind, body))

    def _start(self):
        return self.rfile.read(max(int.from_bytes(self.rfile.read(4)) - 4, 0))

    def _answer(self, behind, encoding_is_named):
        reported = {b"server_version": b"8.0.2"} | ({} if encoding_is_named else {b"client_encoding": b"UNICODE"})
        with suppress(OSError, ValueError), behind.makefile("rb") as answers:
            for kind, body in _messages(answers):
                if kind == b"S" and (name := body.partition(b"\0")[0]) in reported:
                    body = b"%s\0%s\0" % (name, reported[name])
                self.wfile.write(_message(kind, body))


@contextmanager
def as_redshift():
    """A PostgreSQL server behind a proxy that gives Redshift's version and its name for UTF-8."""
    with postgres() as server, socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Redshift) as proxy:
        proxy.behind, proxy.daemon_threads = (server.host, server.port), True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield replace(server, port=proxy.server_address[1])
        finally:
            proxy.shutdown()


def encoding_of(table):
    """As the server names it to psycopg, whose older releases fail on UNICODE."""
    with table.connect() as connection:
        return connection.connection.dbapi_connection.pgconn.parameter_status(b"client_encoding")


class _Dialect(SQLiteDialect_pysqlite):
    supports_native_boolean = True

    def create_connect_args(self, url):
        return [], {}


class BigQueryDialect(_Dialect):
    name = "bigquery"
    supports_statement_cache = False


class SnowflakeDialect(_Dialect):
    name = "snowflake"
    supports_statement_cache = False
    requires_name_normalize = True


sa.dialects.registry.register("bigquery.standin", __name__, "BigQueryDialect")
sa.dialects.registry.register("snowflake.standin", __name__, "SnowflakeDialect")


def _engine(url, path, cursor_class):
    class Connection(sqlite3.Connection):
        def cursor(self):
            return super().cursor(cursor_class)

    def connect():
        return sqlite3.connect(path, factory=Connection)

    return sa.create_engine(url, creator=connect, poolclass=sa.NullPool, paramstyle="named")


class BigQuery:
    """Tables that require a filter on `time`. `billed` has the table, first day and stop of each reading of rows."""

    def __init__(self, path, **frames):
        self.billed = billed = []
        kinds = {"M": "DATETIME", "f": "FLOAT", "i": "INTEGER", "O": "STRING"}
        types = {name: kinds[own.dtype.kind] for frame in frames.values() for name, own in frame.items()}
        with sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool).begin() as connection:
            for name, frame in frames.items():
                frame.to_sql(name, connection, index=False)

        class Cursor(sqlite3.Cursor):
            def execute(self, statement, params=()):
                table = re.search(rf"FROM ({'|'.join(frames)})\b", statement)
                if table and not re.search(r"LIMIT 0\b", statement):
                    if not (first := re.search(r"(?:WHERE|AND) time >= :(\w+)", statement)):
                        raise sqlite3.DatabaseError(
                            f"400 Cannot query over table '{table[1]}' without a filter over column(s) 'time' that "
                            "can be used for partition elimination"
                        )
                    stop = re.search(r"AND time < :(\w+)", statement)
                    ends = (date.fromisoformat(params[end[1]][:10]) if end else date.max for end in (first, stop))
                    billed.append((table[1], *ends))
                self.row_factory = _with_times
                return super().execute(statement, params)

            @property
            def description(self):
                return [(name, types.get(name), *rest) for name, _, *rest in super().description or ()] or None

        def _with_times(cursor, row):
            cells = zip(row, cursor.description, strict=True)
            return tuple(datetime.fromisoformat(cell) if own[1] == "DATETIME" else cell for cell, own in cells)

        self.engine = _engine("bigquery+standin://project", path, Cursor)


def snowflake(path, frame, url="snowflake+standin://account"):
    """An engine with the table T, in which a column's name without quotes means its upper case."""
    with sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool).begin() as connection:
        frame.to_sql("T", connection, index=False)
    known = {name.upper() for name in frame.columns}

    class Cursor(sqlite3.Cursor):
        def execute(self, statement, params=()):
            for word in re.findall(r'"[^"]+"|\w+', statement):
                name = word.strip('"') if word.startswith('"') else word.upper()
                if name.upper() in known and name not in frame.columns:
                    where = "000904 (42000): SQL compilation error: error line 1 at position 7"
                    raise sqlite3.ProgrammingError(f"{where}\ninvalid identifier {name!r}")
            try:
                return super().execute(statement, params)
            except sqlite3.OperationalError as error:
                name = str(error).rpartition(" ")[2].strip('"').upper()
                cause = f"Object {name!r} does not exist or not authorized."
                raise sqlite3.ProgrammingError(f"002003 (42S02): SQL compilation error:\n{cause}") from None

    return _engine(url, path, Cursor)
