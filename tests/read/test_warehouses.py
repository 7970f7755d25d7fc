"""What Redshift, BigQuery and Snowflake refuse, on stand-ins."""

from datetime import date, datetime

import pandas as pd
import pytest
import sqlalchemy as sa

import aheadscore
from aheadscore import InputError
from aheadscore.options import Options, parse_options
from aheadscore.read import Kind, Window, open_source
from tests.support.warehouses import BigQuery, as_redshift, encoding_of, snowflake

ROWS = pd.DataFrame({"series": "é", "time": pd.date_range("2024-01-01", periods=90), "actual": range(90)})
ROWS["forecast"] = ROWS["actual"] + 2.0
FEBRUARY = Window("time", datetime(2024, 2, 1), datetime(2024, 2, 29))
AROUND_FEBRUARY = list(range(30, 61))


@pytest.fixture(scope="module")
def redshift():
    with as_redshift() as server:
        server.execute("""
            CREATE TABLE t AS SELECT 'é' AS series, date '2024-01-01' + n AS time, n AS actual, n + 2 AS forecast
            FROM generate_series(0, 89) n
        """)
        yield server


def in_february(table, **options):
    source = open_source(table, parse_options(options))
    return source.read({"time": Kind.TIME, "actual": Kind.NUMBER}, FEBRUARY)["actual"].to_pylist()


def test_redshift_refuses_a_plain_engine(redshift):
    with pytest.raises(sa.exc.ProgrammingError, match="unrecognized configuration parameter"):
        sa.create_engine(redshift.url()).connect()


def test_redshift_is_asked_for_utf8(redshift):
    assert encoding_of(aheadscore.sql(redshift.url(), "t")) == b"UTF8"


@pytest.mark.parametrize("driver", ["postgresql", "postgresql+pg8000"])
def test_redshift_is_read_through_a_url(redshift, driver):
    table = aheadscore.sql(redshift.url(driver=driver), "t")
    assert aheadscore.score(table)["mae"] == 2
    assert in_february(table, where={"series": "é"}) == AROUND_FEBRUARY


@pytest.mark.parametrize("table", [{"table": "t"}, {"query": "SELECT * FROM t"}])
def test_bigquery_bills_a_windowed_read_for_its_window_alone(tmp_path, table):
    bigquery = BigQuery(tmp_path / "db", t=ROWS)
    assert in_february(aheadscore.sql(bigquery.engine, **table), where={"series": "é"}) == AROUND_FEBRUARY
    assert bigquery.billed == [("t", date(2024, 1, 31), date(2024, 3, 2))]


def test_bigquery_gives_a_whole_table_only_to_a_query_with_a_filter(tmp_path):
    engine = BigQuery(tmp_path / "db", t=ROWS).engine
    with pytest.raises(InputError, match="without a filter over column"):
        aheadscore.score(aheadscore.sql(engine, "t"))
    march = aheadscore.sql(engine, query="SELECT * FROM t WHERE time >= :first", params={"first": "2024-03-01"})
    report = aheadscore.score(march)
    assert (report["mae"], report.counts["outOfSample"]["rows"]) == (2, 30)


@pytest.mark.parametrize("upper", [[], ["series", "actual"], list(ROWS)])
def test_snowflake_is_asked_for_columns_as_it_stores_them(tmp_path, upper):
    table = aheadscore.sql(snowflake(tmp_path / "db", ROWS.rename(columns={name: name.upper() for name in upper})), "t")
    assert open_source(table, Options()).columns == list(ROWS)
    assert aheadscore.score(table)["mae"] == 2
    assert in_february(table, where={"series": "é"}) == AROUND_FEBRUARY


def test_snowflake_s_error_keeps_its_cause_and_loses_the_password(tmp_path):
    engine = snowflake(tmp_path / "db", ROWS, "snowflake+standin://me:HUNTER2@account")
    with pytest.raises(InputError, match="compilation error: Object 'ABSENT' does not exist or not authorized"):
        aheadscore.score(aheadscore.sql(engine, "absent"))
    with pytest.raises(InputError, match=r"Object '\*\*\*' does not exist"):
        aheadscore.score(aheadscore.sql(engine, query="SELECT * FROM hunter2"))


def test_postgresql_s_error_does_not_repeat_the_query(redshift):
    with pytest.raises(InputError, match='"absent" does not exist$'):
        aheadscore.score(aheadscore.sql(redshift.url(), query="SELECT 'hunter2' FROM absent"))
