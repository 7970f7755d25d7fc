"""The package as a stranger gets it: a wheel built from the source archive, in a clean environment."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import aheadscore
from tests.support.needs import need

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# Without bytecode, each process in a new environment would compile MLflow and pandas again.
UNSET = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")


def run(*command, cwd=ROOT, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in UNSET} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments)


def pins(text):
    requirements = [Requirement(line) for line in text.splitlines() if "==" in line]
    return {canonicalize_name(one.name): Version(next(iter(one.specifier)).version) for one in requirements}


def install(folder, version, *arguments):
    """A new environment on this version of Python. Returns its interpreter."""
    program = shutil.which(f"python{version}")
    works = program and subprocess.run([program, "--version"], capture_output=True).returncode == 0
    need(works, f"python{version} is not on PATH")
    uv("venv", "--python", program, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", *arguments)
    return folder / "venv/bin/python"


def take_journey(python, folder):
    run(python, Path(__file__).with_name("journey.py"), cwd=folder, MLFLOW_TRACKING_URI=f"sqlite:///{folder}/mlflow.db")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder)
    return folder / f"aheadscore-{aheadscore.__version__}-py3-none-any.whl"


def test_the_wheel_holds_every_file_of_the_two_packages_and_the_dag_and_no_other(wheel):
    expected = {"aheadscore_airflow/dags/aheadscore_daily.py"}
    for package in (ROOT / "evaluators/aheadscore", ROOT / "plugins/aheadscore_airflow"):
        files = (path for path in package.rglob("*.*") if "__pycache__" not in path.parts)
        expected |= {path.relative_to(package.parent).as_posix() for path in files}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_wheel_works_on_the_newest_python_with_current_libraries(wheel, tmp_path):
    take_journey(install(tmp_path, "3.13", wheel), tmp_path)


def test_the_wheel_works_on_the_oldest_python_with_the_oldest_declared_libraries(wheel, tmp_path):
    python = install(tmp_path, "3.11", "--resolution", "lowest-direct", "--requirement", "pyproject.toml", wheel)
    installed = pins(uv("pip", "freeze", "--python", python))
    for requirement in map(Requirement, PROJECT["dependencies"]):
        [floor] = (one.version for one in requirement.specifier if one.operator == ">=")
        assert installed[requirement.name] == Version(floor), requirement
    take_journey(python, tmp_path)


def test_the_pins_meet_the_requirements_of_every_extra():
    pinned = pins((ROOT / "constraints.txt").read_text())
    for lines in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()):
        for requirement in map(Requirement, lines):
            assert pinned[canonicalize_name(requirement.name)] in requirement.specifier
