"""Getting the provider and the DAG into an Airflow installation."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from aheadscore.cli import main
from tests.support.docs import blocks

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "dags/aheadscore_daily.py"

PARSE = """
import json, os, sys
from airflow import plugins_manager
from airflow.dag_processing.dagbag import DagBag
from airflow.providers_manager import ProvidersManager

def parse():
    bag = DagBag(sys.argv[1])
    return bag.import_errors or str(bag.dags["aheadscore_daily"].timetable.timezone)

found = {"configured": parse()}
del os.environ["AHEADSCORE_CONFIG"]
found["unconfigured"] = parse()
found["connection"] = ProvidersManager().hooks["aheadscore_mlflow"].hook_class_name
found["plugin errors"] = plugins_manager.get_import_errors()
found["modules"] = sorted({"mlflow", "pandas", "hooks", "days", "operators"} & set(sys.modules))
print(json.dumps(found))
"""


def python(code, *arguments, **variables):
    variables["AIRFLOW__CORE__LOAD_EXAMPLES"] = "false"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_airflow_loads_the_checkouts_folders_without_mlflow_pandas_or_a_config(tmp_path):
    (tmp_path / "config.yaml").write_text("timezone: Asia/Kolkata\n")
    found = python(
        PARSE,
        SHIPPED,
        AIRFLOW_HOME=str(tmp_path),
        AIRFLOW__CORE__PLUGINS_FOLDER=str(ROOT / "plugins"),
        AHEADSCORE_CONFIG=str(tmp_path / "config.yaml"),
    )
    assert json.loads(found) == {
        "configured": "Asia/Kolkata",
        "unconfigured": "UTC",
        "connection": "aheadscore_airflow.hooks.MlflowHook",
        "plugin errors": {},
        "modules": [],
    }


def test_the_dag_in_the_docs_loads(tmp_path):
    (tmp_path / "example.py").write_text(blocks(ROOT / "docs/airflow.md", "py")[0][1])
    code = "import sys; from airflow.dag_processing.dagbag import DagBag; print(DagBag(sys.argv[1]).dag_ids)"
    assert python(code, tmp_path / "example.py", AIRFLOW_HOME=str(tmp_path)) == "['load_accuracy']"


def test_the_provider_info_needs_no_airflow():
    code = "import sys; sys.modules['airflow'] = None; import aheadscore_airflow as a; print(a.get_provider_info())"
    assert "aheadscore_mlflow" in python(code)


def copy_dag(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["dag", *map(str, arguments)])
    return stop.value.code


def test_the_command_copies_the_dag_and_keeps_an_edited_one(tmp_path, capsys):
    folder = tmp_path / "airflow/dags"
    target = folder / SHIPPED.name
    assert copy_dag(folder) == copy_dag(folder) == 0
    assert list(folder.iterdir()) == [target] and target.read_text() == SHIPPED.read_text()

    target.write_text("# edited")
    assert copy_dag(folder) == 2
    assert target.read_text() == "# edited" and "--force" in capsys.readouterr().err
    assert copy_dag(folder, "--force") == 0
    assert target.read_text() == SHIPPED.read_text()


def test_the_command_needs_a_folder(tmp_path, capsys):
    (tmp_path / "dags").write_text("a file")
    assert copy_dag(tmp_path / "dags") == 2
    assert "dags" in capsys.readouterr().err and (tmp_path / "dags").read_text() == "a file"
