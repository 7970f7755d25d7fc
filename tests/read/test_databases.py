"""One set of queries on real databases, and what is sent to those that do not run here."""

import sqlite3
from contextlib import closing
from datetime import date, datetime

import pyarrow as pa
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import mssql, mysql, oracle

import aheadscore
from aheadscore import InputError
from aheadscore.errors import TemporaryError, worth_retrying
from aheadscore.options import Options, parse_options
from aheadscore.read import Kind, Window, open_source, query_text
from aheadscore.read.sql import inside, nests, relation
from aheadscore.read.window import Days
from tests.support.mariadb import mariadb
from tests.support.postgres import postgres

FEBRUARY = Window("t", datetime(2024, 2, 1), datetime(2024, 2, 29))
TABLE = (
    "CREATE TABLE issued (model varchar(9), t timestamp, d date, y decimal(6, 2), store int)",
    """INSERT INTO issued VALUES ('a', '2024-02-02 06:00:00', '2024-02-02', 2, 6),
       ('b', '2024-02-03', '2024-02-03', 3, 7), ('a', '2024-01-01', '2024-01-01', 1.5, 7)""",
)


def fill(url):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in TABLE:
            connection.exec_driver_sql(statement)
    return url


@pytest.fixture(scope="module")
def psycopg():
    with postgres() as server:
        yield fill(server.url())


@pytest.fixture(scope="module")
def pg8000(psycopg):
    return psycopg.replace("psycopg", "pg8000")


@pytest.fixture(scope="module")
def maria():
    with mariadb() as url:
        yield fill(url)


@pytest.fixture(scope="module")
def duck(tmp_path_factory):
    return fill(f"duckdb:///{tmp_path_factory.mktemp('duckdb')}/plant.db")


@pytest.fixture(params=["psycopg", "pg8000", "maria", "duck"])
def url(request):
    return request.getfixturevalue(request.param)


def values(url, window=None, options=None, **table):
    source = open_source(aheadscore.sql(url, **table), parse_options(options or {}))
    wanted = {"y": Kind.NUMBER} | ({window.column: Kind.TIME} if window else {})
    return source.read(wanted, window)["y"].to_pylist()


def test_a_range_of_days(url):
    for column in "td":
        assert sorted(values(url, Window(column, FEBRUARY.start, FEBRUARY.end), table="issued")) == [2, 3]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM issued WHERE model = :model; -- the champion's; really\n",
        "WITH own AS (SELECT * FROM issued WHERE model = :model) SELECT * FROM own ORDER BY t /* :model */ ;",
        "SELECT * FROM issued WHERE model = :model AND model NOT LIKE '% :model; --'",
    ],
)
def test_queries_as_people_write_them(url, query):
    assert values(url, FEBRUARY, query=query, params={"model": "a"}) == [2]


@pytest.mark.parametrize("name", ["psycopg", "pg8000", "duck"])
def test_a_cast_mark_and_a_name_of_three_parts(request, name):
    url = request.getfixturevalue(name)
    assert values(url, query="SELECT * FROM issued WHERE model = :model::text", params={"model": "b"}) == [3]
    assert len(values(url, table="plant.main.issued" if name == "duck" else 'postgres."public".issued')) == 3


def test_rows_have_an_order_only_if_the_query_gives_one(url):
    assert values(url, query="SELECT * FROM issued ORDER BY y DESC") == [3, 2, 1.5]
    tables = [{"table": "issued"}, {"query": "SELECT y, rank() OVER (ORDER BY y) AS r FROM issued -- ORDER BY y"}]
    tables.append({"query": "SELECT y FROM issued order\nby 1"})
    assert [open_source(aheadscore.sql(url, **table), Options()).ordered for table in tables] == [False, False, True]


def test_where_is_applied_in_the_database(url):
    engine, sent = sa.create_engine(url, poolclass=sa.NullPool), []
    sa.event.listen(engine, "before_cursor_execute", lambda _, cursor, text, *__: sent.append(text))
    assert values(engine, options={"where": {"model": "a", "store": "7", "y": [1.5, 3]}}, table="issued") == [1.5]
    assert sent[-1].count(" IN ") == 2


@pytest.mark.parametrize("name", ["psycopg", "pg8000", "duck"])
def test_an_endless_time_that_is_not_used_is_no_fault(request, name):
    url = request.getfixturevalue(name)
    query = "SELECT t, y, timestamp 'infinity' AS valid_to FROM issued UNION ALL SELECT 'infinity', 9, NULL"
    assert sorted(values(url, FEBRUARY, query=query)) == [2, 3]


@pytest.mark.parametrize("name", ["psycopg", "pg8000", "maria"])
def test_a_statement_timeout_is_worth_a_retry(request, name):
    engine = sa.create_engine(request.getfixturevalue(name), poolclass=sa.NullPool)
    limit = "SET max_statement_time = 0.2" if name == "maria" else "SET statement_timeout = 200"
    sa.event.listen(engine, "begin", lambda connection: connection.connection.cursor().execute(limit))
    slow = "SELECT y FROM issued WHERE sleep(5) = 0" if name == "maria" else "SELECT 1 AS y FROM pg_sleep(5)"
    with pytest.raises(TemporaryError, match="timeout|max_statement_time") as caught:
        values(engine, query=slow)
    assert not isinstance(caught.value, InputError)


def test_a_mistake_is_not(url):
    with pytest.raises(InputError, match="timeout") as caught:
        values(url, query="SELECT timeout FROM issued")
    assert not worth_retrying(caught.value)


def test_a_locked_database_is_worth_a_retry(tmp_path):
    url = fill(f"sqlite:///{tmp_path}/t.db?timeout=0.01")
    with closing(sqlite3.connect(tmp_path / "t.db")) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(TemporaryError, match="database is locked"):
            values(url, table="issued")
    assert len(values(url, table="issued")) == 3


def test_a_missing_duckdb_file_is_not_created(tmp_path):
    with pytest.raises(InputError, match="no DuckDB file"):
        values(f"duckdb:///{tmp_path}/missing.db", table="t")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("dialect", "name", "written"),
    [
        (mssql, "main.sales.t", "main.sales.t"),
        (mssql, "[my.db].dbo.my table", "[my.db].dbo.[my table]"),
        (mysql, "my-project.sales.t", "`my-project`.sales.t"),
        (oracle, 'main."sales".t', 'main."sales".t'),
    ],
)
def test_each_part_of_a_name_is_quoted_alone(dialect, name, written):
    statement = sa.select(sa.column("y")).select_from(relation(aheadscore.sql("sqlite://", name), dialect.dialect()))
    assert str(statement.compile(dialect=dialect.dialect())).endswith(f"FROM {written}")


@pytest.mark.parametrize(
    ("query", "nested"),
    [
        ("/* daily */ WITH a AS (SELECT * FROM issued) SELECT * FROM a", False),
        ("SELECT * FROM issued ORDER BY t;", False),
        ("SELECT y, t, rank() OVER (ORDER BY t) AS r, 'with' AS w FROM issued", True),
    ],
)
def test_sql_server_gets_no_with_or_order_in_a_subquery(tmp_path, query, nested):
    assert nests(aheadscore.sql("sqlite://", query=query), mssql.dialect()) == nested
    engine, sent = sa.create_engine(fill(f"sqlite:///{tmp_path}/t.db"), poolclass=sa.NullPool), []
    engine.dialect.name = "mssql"
    sa.event.listen(engine, "before_cursor_execute", lambda _, cursor, text, *__: sent.append(text.strip()))
    assert values(engine, FEBRUARY, query=query) == [2, 3]
    assert (set(sent) == {query.rstrip(";")}) != nested


@pytest.mark.parametrize(
    ("stored", "first", "type_"),
    [
        (pa.date32(), date(2024, 1, 31), sa.Date),
        (pa.timestamp("us"), datetime(2024, 1, 31), sa.DateTime),
        (pa.timestamp("us", "UTC"), datetime.fromisoformat("2024-01-31T00:00Z"), sa.TIMESTAMP),
    ],
)
def test_the_ends_of_a_range_have_the_column_s_type(stored, first, type_):
    bound = inside(Days.around(FEBRUARY), sa.column("t"), stored, Options())[0].right
    assert (bound.value, type(bound.type)) == (first, type_)


def test_a_dollar_quoted_text_is_not_code():
    assert query_text.prepared("SELECT $a$ :x; $a$, :x; -- end", ["x"]) == "SELECT $a$ \\:x; $a$, :x"
