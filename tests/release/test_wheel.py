"""The package as a stranger gets it: a wheel built from the source archive, in a clean environment."""

import shutil
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import aheadscore
from tests.support.environments import PINS, ROOT, new_environment, run, uv

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def name_of(requirement):
    return canonicalize_name(Requirement(requirement).name)


def pins(text):
    """The versions for this Python, by name."""
    requirements = [Requirement(line) for line in text.splitlines() if "==" in line]
    here = [one for one in requirements if one.marker is None or one.marker.evaluate()]
    return {name_of(one.name): Version(next(iter(one.specifier)).version) for one in here}


def take_journey(python, folder):
    run(python, Path(__file__).with_name("journey.py"), cwd=folder, MLFLOW_TRACKING_URI=f"sqlite:///{folder}/mlflow.db")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder)
    (wheel,) = folder.glob("*.whl")
    return wheel


def test_the_wheel_has_the_version_that_the_package_reports(wheel):
    assert wheel.name == f"aheadscore-{aheadscore.__version__}-py3-none-any.whl"


def test_the_wheel_holds_every_file_of_the_two_packages_and_the_dag_and_no_other(wheel):
    expected = {"aheadscore_airflow/dags/aheadscore_daily.py"}
    for package in (ROOT / "evaluators/aheadscore", ROOT / "plugins/aheadscore_airflow"):
        files = (path for path in package.rglob("*.*") if "__pycache__" not in path.parts)
        expected |= {path.relative_to(package.parent).as_posix() for path in files}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("libraries", ["pinned", pytest.param("newest", marks=pytest.mark.platforms)])
def test_the_wheel_works_on_the_newest_python(wheel, tmp_path, libraries):
    take_journey(new_environment(tmp_path, wheel, python="3.13", prefer_pins=libraries == "pinned"), tmp_path)


def test_the_wheel_works_on_the_oldest_python_with_the_oldest_declared_libraries(wheel, tmp_path):
    oldest = [line.replace(">=", "==") for line in PROJECT["dependencies"]]
    assert all("==" in line for line in oldest)
    take_journey(new_environment(tmp_path, wheel, *oldest, python="3.11"), tmp_path)


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="this is not a git clone")
@pytest.mark.slow
def test_a_git_url_works(tmp_path):
    commit = run("git", "rev-parse", "HEAD").strip()
    take_journey(new_environment(tmp_path, f"aheadscore @ git+{ROOT.as_uri()}@{commit}"), tmp_path)


def test_the_pins_meet_the_requirements_of_every_extra():
    pinned = pins(PINS.read_text())
    for lines in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()):
        for line in lines:
            assert pinned[name_of(line)] in Requirement(line).specifier
