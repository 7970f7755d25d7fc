import gc
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.needs import need

pytest_plugins = [
    "tests.support.commands",
    "tests.support.demo",
    "tests.support.engines",
    "tests.support.slow",
    "tests.support.two_models",
]

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["DO_NOT_TRACK"] = "true"


def pytest_collection_finish():
    """Spares the garbage collector from searching the imported modules again and again."""
    gc.freeze()


@pytest.fixture(scope="session")
def reference():
    """The folder of published data sets, which are not part of this repository."""
    folder = os.environ.get("AHEADSCORE_REFERENCE_DATA")
    if not folder:
        pytest.skip("AHEADSCORE_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Local Spark on loopback, in a session zone that is not UTC."""
    need(find_spec("pyspark") and shutil.which("java"), "needs PySpark and Java")
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Australia/Melbourne",
        "spark.sql.execution.arrow.pyspark.enabled": "true",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()
