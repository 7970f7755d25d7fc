import sqlite3
import traceback
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest
import sqlalchemy as sa

import aheadscore
from aheadscore import InputError
from aheadscore.options import Options
from aheadscore.read import Kind, Window, open_source, sql
from tests.support.postgres import postgres

WANTED = {"id": Kind.ID, "time": Kind.TIME, "y": Kind.NUMBER}
FEBRUARY = Window("time", datetime(2024, 2, 1, tzinfo=UTC), datetime(2024, 2, 29, tzinfo=UTC))


def read(table, wanted=WANTED, window=None):
    return open_source(table, Options()).read(wanted, window).to_pylist()


@pytest.fixture
def sqlite(tmp_path):
    def create(rows):
        with closing(sqlite3.connect(tmp_path / "t.db")) as database, database:
            database.execute("CREATE TABLE t (id, time, y)")
            database.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        return f"sqlite:///{tmp_path}/t.db"

    return create


@pytest.fixture(scope="module")
def server():
    with postgres() as running:
        running.execute("""
            CREATE SCHEMA "Plant";
            CREATE TABLE "Plant"."meter; readings" (
                id numeric(20), time timestamptz, y numeric(10, 3), "Order ""%"" :x" boolean, day date, key uuid);
            INSERT INTO "Plant"."meter; readings" VALUES
                (12345678901234567891, '2024-01-01 00:00+01', 0.125, true, '2024-01-01', gen_random_uuid()),
                (6, '2024-02-01 05:30+05:30', 1234.5, false, '2024-02-01', gen_random_uuid()),
                (6, '2024-02-29 00:00Z', NULL, NULL, '2024-02-29', NULL)
        """)
        yield running


def test_batches_have_one_schema_whatever_each_holds(sqlite, monkeypatch):
    monkeypatch.setattr(sql, "BATCH_ROWS", 1)
    url = sqlite([(6, "01/02/2024", None), ("06", "01/02/2024", 1), ("06", "13/02/2024", 0.5), ("06", None, "1.5")])
    batches = list(open_source(aheadscore.sql(url, table="t"), Options()).batches(WANTED))
    assert len({batch.schema for batch in batches}) == 1
    assert [tuple(batch.to_pylist()[0].values()) for batch in batches] == [
        ("6", datetime(2024, 2, 1), None),
        ("06", datetime(2024, 2, 1), 1),
        ("06", datetime(2024, 2, 13), 0.5),
        ("06", None, 1.5),
    ]


def test_a_window_on_text_is_applied_in_the_database(sqlite):
    url = sqlite([("a", "2024-01-01", "never read"), ("a", "2024-02-29T00:00:00", 2), ("a", "13.02.2024", 3)])
    assert [row["y"] for row in read(aheadscore.sql(url, table="t"), window=FEBRUARY)] == [2, 3]
    assert read(aheadscore.sql(url, table="t"), window=Window("time", start=datetime(2030, 1, 1))) == []


def test_parameters_are_bound_and_other_colons_are_text(sqlite):
    engine = sa.create_engine(sqlite([("o'hare", 1, 1), (" :b", 2, 2), ("c", 3, 3)]))
    query = "SELECT * FROM t WHERE id IN (:model, ' :b') -- two of them"
    table = aheadscore.sql(engine, query=query, params={"model": "o'hare", "unused": 1})
    assert [row["y"] for row in read(table)] == [1, 2]
    engine.dispose()


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    with pytest.raises(InputError, match="no SQLite file"):
        read(aheadscore.sql(f"sqlite:///{tmp_path}/missing.db", table="t"))
    assert not list(tmp_path.iterdir())


def test_a_bad_cell_is_named(sqlite):
    with pytest.raises(InputError, match=r"'oops' \(row 2 read from table 't'"):
        read(aheadscore.sql(sqlite([("a", 1, 1.5), ("a", 2, "oops")]), table="t"))


def test_postgres_types_and_odd_names(server):
    table = aheadscore.sql(server.url(driver="postgresql"), table="Plant.meter; readings")
    odd = 'Order "%" :x'
    assert open_source(table, Options()).numeric == {"id", "y", odd}
    assert read(table, WANTED | {odd: Kind.LABEL, "day": Kind.TIME})[0] == {
        "id": "12345678901234567891",
        "time": datetime(2023, 12, 31, 23, tzinfo=UTC),
        "y": 0.125,
        odd: True,
        "day": date(2024, 1, 1),
    }
    assert len(read(table, {"key": Kind.ID})[0]["key"]) == 36
    for column in ("time", "day"):
        rows = read(table, {column: Kind.TIME, "y": Kind.NUMBER}, replace(FEBRUARY, column=column))
        assert [row["y"] for row in rows] == [1234.5, None]


def test_postgres_streams_only_what_is_wanted(server, monkeypatch):
    monkeypatch.setattr(sql, "BATCH_ROWS", 100)
    engine, sent = sa.create_engine(server.url()), []
    sa.event.listen(engine, "before_cursor_execute", lambda _, cursor, text, *__: sent.append((cursor, text)))
    query = (
        "SELECT n::int AS y, 'a' AS id, date '2024-01-01' + n AS time FROM generate_series(0, 999) n WHERE n % 1 = 0;"
    )
    source = open_source(aheadscore.sql(engine, query=query), Options())
    assert [len(batch) for batch in source.batches({"y": Kind.NUMBER})] == [100] * 10
    cursor, text = sent[-1]
    assert cursor.name  # a server-side cursor
    assert text.split()[:3] == ["SELECT", "y", "FROM"]
    assert len(source.read({"y": Kind.NUMBER}, FEBRUARY)) == 31
    engine.dispose()


@pytest.mark.parametrize(
    ("change", "table", "message", "passing"),
    [
        ({}, "absent", "does not exist", False),
        ({"password": "hunter2"}, "t", "Cannot reach .* password authentication failed", True),
        ({"password": "x@hunter2"}, "t", "percent-encoded", False),
        ({"port": "hunter2"}, "t", "cannot be read", False),
    ],
)
def test_no_message_holds_the_password(server, change, table, message, passing):
    url = replace(server, **change).url()
    with pytest.raises(InputError, match=message) as caught:
        read(aheadscore.sql(url, table=table))
    shown = "".join(traceback.format_exception(caught.value))
    assert server.password not in shown
    assert "hunter2" not in shown
    assert isinstance(caught.value, ConnectionError) == passing


def test_the_repr_holds_no_secret():
    table = aheadscore.sql("postgresql://me:hunter2@localhost:5/db?sslpassword=hunter2", query="SELECT 'hunter2'")
    assert repr(table) == "the query in postgresql://localhost:5/db"
