"""Tables and queries in any database that SQLAlchemy reaches."""

from __future__ import annotations

import pickle
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read.base import SAMPLE_ROWS, Kind
from aheadscore.read.cells import from_values
from aheadscore.read.pieces import Piece
from aheadscore.read.stored import StoredSource, Unreachable, check_unique, numeric_columns
from aheadscore.read.text import Parser
from aheadscore.read.where import Where
from aheadscore.read.window import Days

if TYPE_CHECKING:
    import sqlalchemy as sa

BATCH_ROWS = 50_000


@dataclass(frozen=True, repr=False)
class SqlTable:
    """A table or query that has not been run yet."""

    database: sa.URL | sa.Engine
    table: str | None = None
    query: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)

    @property
    def url(self) -> sa.URL:
        return getattr(self.database, "url", self.database)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        url = self.url
        place = f"{url.get_backend_name()}://{url.host or ''}{f':{url.port}' if url.port else ''}/{url.database or ''}"
        return f"{f'table {self.table!r}' if self.table else 'the query'} in {place}"

    def without_secrets(self, message: str) -> str:
        url = self.url
        secrets = [value for key, values in url.normalized_query.items() if _SECRET.search(key) for value in values]
        for secret in filter(None, [url.password, *secrets]):
            message = message.replace(str(secret), "***")
        return message


_SECRET = re.compile("pass|pwd|secret|token|key|connect", re.IGNORECASE)


def sql(
    database: str | sa.URL | sa.Engine,
    table: str | None = None,
    query: str | None = None,
    params: Mapping[str, Any] | None = None,
) -> SqlTable:
    """A database table (`name` or `schema.name`) or a query, to pass wherever a table is taken.

    `database` is an SQLAlchemy URL or engine. `params` are bound to the query's `:name` marks.
    """
    import sqlalchemy as sa

    if bool(table) == bool(query):
        raise InputError("Give either a table or a query.")
    return SqlTable(database if isinstance(database, sa.Engine) else _url(database), table, query, dict(params or {}))


def _url(given: str | sa.URL) -> sa.URL:
    import sqlalchemy as sa

    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(given)
        # After a bare @ in a password, the rest of it would be taken for the host, and shown in messages.
        if not re.search(r"://[^:/]*:[^@]*@.*@", str(given)):
            bare = url.drivername in ("postgres", "postgresql")
            return url.set(drivername="postgresql+psycopg") if bare and find_spec("psycopg") else url
    raise InputError(
        "The database URL cannot be read. Write it as postgresql://user:password@host/database or "
        "sqlite:///file.db, with special characters in the password percent-encoded (%40 for @)."
    )


class SqlSource(StoredSource):
    def __init__(self, table: SqlTable, options: Options) -> None:
        import sqlalchemy as sa

        self._table, self.options, self.name = table, options, repr(table)
        with self._connect() as connection:
            result = connection.execute(sa.select(sa.text("*")).select_from(self._relation()).limit(SAMPLE_ROWS))
            self.columns = list(result.keys())
            self.sample = _table(result.all(), self.columns, {})
        self.numeric = numeric_columns(self.sample, options)
        self.where = Where(options, self.columns)
        self.ordered = bool(re.search(r"(?i)order\s+by", table.query or ""))

    def _relation(self) -> sa.FromClause:
        import sqlalchemy as sa

        if self._table.table:
            schema, _, name = self._table.table.rpartition(".")
            return sa.table(name, schema=schema or None)
        given, query = self._table.params, str(self._table.query).strip().rstrip(";")
        query = re.sub(r"(?<![:\w\\]):(\w+)", lambda mark: mark[0] if mark[1] in given else f"\\{mark[0]}", query)
        text = sa.text(f"{query}\n")  # the line break ends a closing comment
        used = {name: value for name, value in given.items() if name in text.compile().params}
        return text.bindparams(**used).columns().subquery("given")

    def _engine(self) -> sa.Engine:
        import sqlalchemy as sa

        url = self._table.url
        if isinstance(self._table.database, sa.Engine):
            return self._table.database
        if url.get_backend_name() == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
            raise InputError(f"There is no SQLite file {url.database!r}.")  # connecting would create it
        patience = url.get_backend_name() == "postgresql" and "connect_timeout" not in url.query
        try:
            return sa.create_engine(
                url, poolclass=sa.NullPool, connect_args={"connect_timeout": 20} if patience else {}
            )
        except (ImportError, sa.exc.ArgumentError) as error:
            raise InputError(
                f"There is no driver for {self.name}: {error}. Install it; for PostgreSQL, aheadscore[postgres]."
            ) from None

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        """A connection whose transaction is never committed."""
        import sqlalchemy as sa

        connection = None
        try:
            with self._engine().connect() as connection:
                yield connection
            return
        except sa.exc.SQLAlchemyError as error:
            reason = self._table.without_secrets(str(getattr(error, "orig", error))).strip().partition("\n")[0]
            lost = connection is None or getattr(error, "connection_invalidated", False)
        # Raised out here, so that the driver's error, which may hold the password, is not attached to it.
        raise (
            Unreachable(f"Cannot reach {self.name}: {reason}")
            if lost
            else InputError(f"Cannot read {self.name}: {reason}")
        )

    def _inside(self, days: Days) -> sa.ColumnElement[bool]:
        import sqlalchemy as sa

        column: sa.ColumnClause[Any] = sa.column(days.column)
        stored = self.sample[days.column]
        if pa.types.is_timestamp(stored.type) or pa.types.is_date(stored.type):
            ends = [column >= days.first] * (days.first > date.min) + [column < days.stop] * (days.stop < date.max)
            return sa.and_(*ends)
        if pa.types.is_string(stored.type) and not self.options.date_format:  # only ISO dates sort as text
            text = sa.cast(column, sa.String)
            return sa.or_(text.not_like("____-__-__%"), text.between(str(days.first), str(days.stop)))
        return sa.true()

    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        import sqlalchemy as sa

        check_unique(wanted, self.columns, self.name)
        columns: list[sa.ColumnClause[Any]] = [sa.column(name) for name in wanted]
        statement = sa.select(*columns).select_from(self._relation())
        start = 0
        with self._connect() as connection:
            statement = statement.where(self._inside(days)) if days else statement
            for rows in connection.execution_options(yield_per=BATCH_ROWS).execute(statement).partitions():
                yield Piece(_table(rows, list(wanted), wanted), partial(_place, self.name, start))
                start += len(rows)
        if not start:
            yield Piece(self.sample.select(list(wanted))[:0])

    @contextmanager
    def profile(self, parser: Parser, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Iterator[Piece]]:
        """The rows wait in a nameless temporary file: a second query would be slow, and might give other rows."""
        with tempfile.TemporaryFile() as spool:
            pieces = 0
            for piece in parser.look(self.kept(wanted, days)):
                pickle.dump(piece, spool)
                pieces += 1
            spool.seek(0)
            yield (pickle.load(spool) for _ in range(pieces))


def _place(name: str, start: int, index: int) -> str:
    return f"row {start + index + 1} read from {name}"


def _table(rows: Sequence[Sequence[Any]], names: list[str], kinds: Mapping[str, Kind]) -> pa.Table:
    arrays = []
    for name, values in zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True):
        if kinds.get(name) is not Kind.ID and isinstance(next((v for v in values if v is not None), None), Decimal):
            values = tuple(None if value is None else float(value) for value in values)
        arrays.append(from_values(values))
    return pa.table(arrays, names=names)
