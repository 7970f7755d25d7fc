"""Naming a table in a database, and connecting to it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aheadscore.errors import InputError, TemporaryError
from aheadscore.read.stored import Unreachable
from aheadscore.scrubbing import SECRET_NAME, scrub

if TYPE_CHECKING:
    import sqlalchemy as sa

_IN_ONE_FILE = {"sqlite": "SQLite", "duckdb": "DuckDB"}
# Without these it waits forever, and its older releases do not know Redshift's name for UTF-8.
_PSYCOPG_DEFAULTS = {"connect_timeout": "20", "client_encoding": "utf8"}
_PASSING_STATES = ("08", "40", "53", "55P03", "57", "HYT")  # SQLSTATE: connection, rollback, resources, locks, time
_PASSING_WORDS = re.compile(
    r"(?i)timed out|(statement|lock|wait|query|warehouse|request) time.?out|timeout expired|is locked|deadlock"
    r"|could not set lock|interrupted|too many connections|rate limit"
)


@dataclass(frozen=True, repr=False)
class SqlTable:
    """A table or query that has not been run yet."""

    database: sa.URL | sa.Engine
    table: str | None = None
    query: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    recent: tuple[datetime, datetime | None] | None = None
    """Some of the times that will be read. Where rows cost money, the first look is at these."""

    @property
    def url(self) -> sa.URL:
        return getattr(self.database, "url", self.database)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        url = self.url
        place = f"{url.get_backend_name()}://{url.host or ''}{f':{url.port}' if url.port else ''}/{url.database or ''}"
        return scrub(f"{f'table {self.table!r}' if self.table else 'the query'} in {place}")

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """A connection whose transaction is never committed."""
        import sqlalchemy as sa

        connection = None
        try:
            with self._engine().connect() as connection:
                yield connection
            return
        except sa.exc.SQLAlchemyError as error:
            fault = self._fault(error, connected=connection is not None)
        raise fault  # out here, so that the driver's error, which may hold the password, is not attached to it

    def _fault(self, error: Exception, connected: bool) -> Exception:
        cause, url = getattr(error, "orig", None) or error, self.url
        fields = cause.args[0] if cause.args and isinstance(cause.args[0], dict) else {}  # as pg8000 gives them
        secrets = [value for key in url.query if re.search(SECRET_NAME, key) for value in url.normalized_query[key]]
        lines = scrub(fields.get("M", cause), url.password, *secrets).strip().split("\n")
        # Snowflake gives the cause in its second line. Other databases repeat the query there, which may hold a secret.
        reason = " ".join(lines[: 2 if url.get_backend_name() == "snowflake" else 1])
        if not connected or getattr(error, "connection_invalidated", False):
            return Unreachable(f"Cannot reach {self}: {reason}")
        state = str(fields.get("C") or getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", ""))
        passing = state.startswith(_PASSING_STATES) or _PASSING_WORDS.search(reason)
        return (TemporaryError if passing else InputError)(f"Cannot read {self}: {reason}")

    def _engine(self) -> sa.Engine:
        import sqlalchemy as sa

        if isinstance(self.database, sa.Engine):
            return self.database
        url, backend = self.url, self.url.get_backend_name()
        file = url.database or ""
        if backend in _IN_ONE_FILE and "uri" not in url.query and not _is_there(file, backend):
            raise InputError(f"There is no {_IN_ONE_FILE[backend]} file {file!r}.")  # connecting would create it
        try:
            if url.get_driver_name().startswith("psycopg"):
                url = url.set(query={**_PSYCOPG_DEFAULTS, **url.query})
            return also_for_redshift(sa.create_engine(url, poolclass=sa.NullPool))
        except (ImportError, sa.exc.ArgumentError) as error:
            raise InputError(
                f"There is no driver for {self}: {error}. Install it; for PostgreSQL, aheadscore[postgres]."
            ) from None


def also_for_redshift(engine: sa.Engine) -> sa.Engine:
    """The engine. One for PostgreSQL no longer asks, as it connects, for what Redshift refuses and we do not need."""
    dialect: Any = engine.dialect
    if dialect.name == "postgresql":
        dialect._set_backslash_escapes = lambda _: None  # SQLAlchemy's hook for this. All our values are bound.
        dialect.use_native_hstore = False
    return engine


def _is_there(file: str, backend: str) -> bool:
    """DuckDB also queries files from `:memory:`, and a service from `md:`."""
    return Path(file).is_file() or (backend == "duckdb" and (not file or bool(re.match(r":memory:|\w\w+:", file))))


def parse_url(given: str | sa.URL) -> sa.URL:
    import sqlalchemy as sa

    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(given)
        # After a bare @ in a password, the rest of it would be taken for the host, and shown in messages.
        if not re.search(r"://[^:/]*:[^@]*@.*@", str(given)):
            bare = url.drivername in ("postgres", "postgresql")
            return url.set(drivername="postgresql+psycopg") if bare and find_spec("psycopg") else url
    raise InputError(
        "The database URL cannot be read. Write it as postgresql://host/database or sqlite:///file.db. A user and "
        "password go before the host, with special characters percent-encoded (%40 for @)."
    )
