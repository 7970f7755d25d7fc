"""What differs between Spark and memory: ids, zones, versions and the ways in which Spark is reached."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import aheadscore
from aheadscore import InputError
from aheadscore.options import Options
from aheadscore.read import Kind, Window, open_source
from tests.support.needs import need

TIMES = pd.date_range("2024-03-01", periods=10, freq="h", tz="UTC")
ACTUALS = pd.DataFrame({"series": np.arange(20).repeat(10), "time": list(TIMES) * 20, "actual": np.arange(200.0)})
FORECASTS = ACTUALS[["series", "time"]].assign(forecast=ACTUALS["actual"] + ACTUALS["series"])


def outcome(*tables, **options):
    report = aheadscore.score(*tables, **options)
    return report.to_dict()["all"]["outOfSample"]["mae"], len(report.by_series())


@pytest.fixture
def session_zone(spark):
    before = spark.conf.get("spark.sql.session.timeZone")
    yield lambda zone: spark.conf.set("spark.sql.session.timeZone", zone)
    spark.conf.set("spark.sql.session.timeZone", before)


def test_ids_of_two_types_in_an_offset_zone_with_no_cache(spark, session_zone, monkeypatch):
    from pyspark.errors import AnalysisException

    def refuse(*_):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

    session_zone("GMT+08:00")
    forecasts, actuals = spark.createDataFrame(FORECASTS), spark.createDataFrame(ACTUALS.astype({"series": float}))
    monkeypatch.setattr(type(forecasts), "persist", refuse)
    assert outcome(forecasts, actuals) == (9.5, 20)


@pytest.mark.parametrize(("zone", "hour"), [("UTC-3", 21), ("+05:30", 5), ("Z", 0), ("PST", None)])
def test_java_s_names_for_zones(spark, session_zone, zone, hour):
    session_zone(zone)
    source = open_source(spark.sql("SELECT timestamp'2024-03-01 00:00:00Z' AS time"), Options())
    if hour is None:
        with pytest.raises(InputError, match="spark.sql.session.timeZone"):
            source.read({"time": Kind.TIME})
    else:
        assert source.read({"time": Kind.TIME})["time"][0].as_py().hour == hour


def test_spark_s_own_parquet_holds_instants(spark, tmp_path):
    spark.createDataFrame(FORECASTS).write.parquet(str(tmp_path / "f"))
    local = ACTUALS.assign(time=ACTUALS["time"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None))
    assert outcome(tmp_path / "f", local, timezone="Europe/Berlin") == (9.5, 20)


def test_an_older_spark_is_refused(spark, monkeypatch):
    monkeypatch.setattr(spark, "version", "3.5.1")
    with pytest.raises(InputError, match=r"needs Spark 4 or later, and this is 3\.5\.1"):
        aheadscore.score(spark.range(1))


def test_peeks_draws_and_bad_cells_outside_the_days(spark):
    rows = [("a", "2019-03-13", "#DIV/0!", [1.0]), ("a", "2024-03-13", "1", [2.0]), ("b", "2024-03-13", "1", None)]
    source = open_source(spark.createDataFrame(rows, "id string, time string, y string, d array<double>"), Options())
    wanted, window = {"time": Kind.TIME, "y": Kind.NUMBER}, Window("time", datetime(2024, 3, 1, tzinfo=UTC))
    assert (source.lists, source.holds("time") == "dates", source.holds("id") == "dates") == ({"d"}, True, False)
    assert source.distinct(wanted, window).to_pylist() == [{"time": datetime(2024, 3, 13), "y": 1}]
    assert source.thinned(["id"], {"id": Kind.ID, "d": Kind.DRAWS}).num_rows == 3


CONNECT = """
import sys, pandas as pd, aheadscore
from pyspark.sql import SparkSession
from aheadscore.daily.opener import _spark_table
from tests.read.test_spark import ACTUALS, FORECASTS, outcome

builder = SparkSession.builder.remote("local[1]").config(map={
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2", "spark.sql.warehouse.dir": sys.argv[1]})
spark = builder.getOrCreate()
try:
    spark.conf.set("spark.sql.session.timeZone", "GMT+08:00")
    spark.createDataFrame(FORECASTS).createTempView("issued")
    forecasts = _spark_table("issued")
    assert "connect" in type(forecasts).__module__
    assert outcome(forecasts, spark.createDataFrame(ACTUALS.astype({"series": float}))) == (9.5, 20)
    assert outcome(forecasts, ACTUALS, where={"series": ["1", 2]}) == (1.5, 2)
    try:
        _spark_table("absent")
    except aheadscore.InputError as error:
        print(error)
finally:
    spark.stop()
"""


@pytest.mark.platforms
def test_spark_connect(tmp_path, request):
    """In a process of its own, since one process cannot hold both kinds of session."""
    need(shutil.which("java"), "needs Java")
    variables = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    variables["SPARK_TESTING"] = "1"  # which gives the server a free port, and tells the client
    command = [sys.executable, "-c", CONNECT, str(tmp_path)]
    done = subprocess.run(command, cwd=request.config.rootpath, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "Spark cannot read the table absent" in done.stdout
