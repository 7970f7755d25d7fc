"""Tables and queries in any database that SQLAlchemy reaches."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read import query_text
from aheadscore.read.base import SAMPLE_ROWS, Kind
from aheadscore.read.cells import from_values
from aheadscore.read.database import SqlTable, parse_url
from aheadscore.read.pieces import Piece
from aheadscore.read.stored import StoredSource, check_unique, numeric_columns
from aheadscore.read.text import Parser
from aheadscore.read.values import spellings
from aheadscore.read.where import Where
from aheadscore.read.window import Days

if TYPE_CHECKING:
    import sqlalchemy as sa

BATCH_ROWS = 50_000
_MOST_BOUND_VALUES = 500  # databases limit them, some to 999
_KEEP_INNER_ORDER = ("postgresql", "sqlite", "duckdb")


def sql(
    database: str | sa.URL | sa.Engine,
    table: str | None = None,
    query: str | None = None,
    params: Mapping[str, Any] | None = None,
) -> SqlTable:
    """A database table (`name`, `schema.name` or `catalog.schema.name`) or a query, to pass wherever a table is taken.

    `database` is an SQLAlchemy URL or engine. `params` are bound to the query's `:name` marks.
    """
    import sqlalchemy as sa

    if bool(table) == bool(query):
        raise InputError("Give either a table or a query.")
    if table and "://" in table:  # the database would repeat parts of it, which may be a password
        raise InputError("A URL stands where a table's name belongs. Give the URL as the database, or the connection.")
    place = database if isinstance(database, sa.Engine) else parse_url(database)
    return SqlTable(place, table, query, dict(params or {}))


class SqlSource(StoredSource):
    def __init__(self, table: SqlTable, options: Options) -> None:
        self._table, self.options, self.name = table, options, repr(table)
        self.ordered = query_text.is_ordered(table.query or "")
        self._as_given: dict[str, str] = {}
        with table.connect() as connection:
            self.sample = self._read_sample(connection)
        self.columns = self.sample.column_names
        self.numeric = numeric_columns(self.sample, options)
        self.where = Where(options, self.columns)

    def _read_sample(self, connection: sa.Connection) -> pa.Table:
        import sqlalchemy as sa

        if not nests(self._table, connection.dialect):
            with closing(connection.execution_options(stream_results=True).execute(_text(self._table))) as result:
                return as_table(result.fetchmany(SAMPLE_ROWS), list(result.keys()), {})
        first = sa.select().select_from(relation(self._table, connection.dialect)).limit(SAMPLE_ROWS)
        result = connection.execute(first.add_columns(sa.text("*")))
        names = list(result.keys())
        # Snowflake's Y and "y" both arrive as y. Only these objects know which needs quotes: Arrow's names do not.
        self._as_given = {name: name for name in names}
        with suppress(sa.exc.DataError):
            return as_table(result.all(), names, {})

        def column(name: str) -> pa.Array:
            """A time that Python cannot hold, such as 'infinity', is a fault only in a row and column that is used."""
            cells = connection.execute(first.add_columns(self._column(name)))
            with suppress(sa.exc.DataError):
                return from_values(cells.scalars().all())
            return pa.nulls(0, pa.timestamp("us"))

        columns = list(map(column, names))
        size = max(map(len, columns))
        return pa.table([cells if len(cells) == size else pa.nulls(size, cells.type) for cells in columns], names=names)

    def _column(self, name: str) -> sa.ColumnClause[Any]:
        import sqlalchemy as sa

        return sa.column(self._as_given.get(name, name))

    def pieces(self, wanted: Mapping[str, Kind], days: Days | None) -> Iterator[Piece]:
        import sqlalchemy as sa

        check_unique(wanted, self.columns, self.name)
        start = 0
        with self._table.connect() as connection:
            statement = self._statement(wanted, days, connection.dialect)
            with closing(connection.execution_options(yield_per=BATCH_ROWS).execute(statement)) as result:
                names = self.columns if isinstance(statement, sa.TextClause) else list(wanted)
                for rows in result.partitions(BATCH_ROWS):
                    yield Piece(as_table(rows, names, wanted), partial(_place, self.name, start))
                    start += len(rows)
        if not start:
            yield Piece(self.sample.select(list(wanted))[:0])

    def _statement(self, wanted: Mapping[str, Kind], days: Days | None, dialect: sa.Dialect) -> sa.Executable:
        order_is_time = self.ordered and Kind.TIME not in wanted.values()
        if not nests(self._table, dialect) or (order_is_time and dialect.name not in _KEEP_INNER_ORDER):
            return _text(self._table)
        return self._select(wanted, days, dialect)

    def _select(self, names: Iterable[str], days: Days | None, dialect: sa.Dialect) -> sa.Select[Any]:
        import sqlalchemy as sa

        times = inside(days, self._column(days.column), self.sample[days.column].type, self.options) if days else ()
        rows = sa.select(*map(self._column, names)).select_from(relation(self._table, dialect))
        return rows.where(*times, *self._asked())

    def _asked(self) -> Iterator[sa.ColumnElement[bool]]:
        """Those conditions of `where` that every database reads alike. All are applied again to what arrives."""
        import sqlalchemy as sa

        for name, values in self.where.values.items():
            stored, texts = self.sample[name].type, spellings(values)
            plain = all(type(value) in (str, int) and str(value).lower() not in ("true", "false") for value in values)
            if plain and stored in (pa.string(), pa.int64()) and "" not in texts and len(texts) <= _MOST_BOUND_VALUES:
                yield sa.func.trim(_as_text(self._column(name)), type_=sa.Unicode).in_(texts)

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


def nests(table: SqlTable, dialect: sa.Dialect) -> bool:
    """Whether it can be selected from. SQL Server takes neither WITH nor ORDER BY in a subquery."""
    query = table.query or ""
    return dialect.name != "mssql" or not (query_text.starts_with_cte(query) or query_text.is_ordered(query))


def relation(table: SqlTable, dialect: sa.Dialect) -> sa.FromClause:
    import sqlalchemy as sa

    if not table.table:
        return _text(table).columns().subquery("given")
    *above, name = (sa.quoted_name(part, quoted or None) for part, quoted in query_text.name_parts(table.table))
    if len(above) > 1:  # SQLAlchemy would put one pair of quotes around both
        return sa.table(name, schema=sa.quoted_name(".".join(map(dialect.identifier_preparer.quote, above)), False))
    return sa.table(name, schema=above[0] if above else None)


def _text(table: SqlTable) -> sa.TextClause:
    import sqlalchemy as sa

    text = sa.text(query_text.prepared(str(table.query), table.params) + "\n")  # which ends a comment of MySQL's
    return text.bindparams(**{name: value for name, value in table.params.items() if name in text.compile().params})


def inside(
    days: Days, column: sa.ColumnClause[Any], stored: pa.DataType, options: Options
) -> list[sa.ColumnElement[bool]]:
    """Conditions that keep the days. The ends have the column's own type, without which BigQuery will not compare."""
    import sqlalchemy as sa

    def bound(day: date) -> sa.BindParameter[Any]:
        if pa.types.is_date(stored):
            return sa.literal(day)
        zoned = sa.TIMESTAMP(timezone=True) if stored.tz else None
        return sa.literal(datetime.combine(day, time(), UTC if zoned else None), zoned or sa.DateTime())

    if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
        after = [column >= bound(days.first)] if days.first > date.min else []
        return [*after, column < bound(days.stop)] if days.stop < date.max else after
    if pa.types.is_string(stored) and not options.date_format:  # only ISO dates sort as text
        text = _as_text(column)
        undated = sa.and_(text.not_like("____-__-__%"), text.not_like("%infinity"))
        return [sa.or_(undated, text.between(str(days.first), str(days.stop)))]
    return []


def _as_text(column: sa.ColumnClause[Any]) -> sa.ColumnElement[str]:
    import sqlalchemy as sa

    return sa.cast(column, sa.String().with_variant(sa.Unicode(), "mssql").with_variant(sa.String(4000), "oracle"))


def _place(name: str, start: int, index: int) -> str:
    return f"row {start + index + 1} read from {name}"


def as_table(rows: Sequence[Sequence[Any]], names: list[str], wanted: Mapping[str, Kind]) -> pa.Table:
    """The wanted columns, or all of them if none is."""
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    kept = [(name, values) for name, values in zip(names, columns, strict=True) if name in wanted or not wanted]
    return pa.table([_cells(values, wanted.get(name)) for name, values in kept], names=[name for name, _ in kept])


def _cells(values: Sequence[Any], kind: Kind | None) -> pa.Array:
    if kind is not Kind.ID and isinstance(next((value for value in values if value is not None), None), Decimal):
        values = [None if value is None else float(value) for value in values]
    return from_values(values)
