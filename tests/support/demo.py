"""One run of `aheadscore demo`, shared by every test that reads its results."""

import os
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.needs import need


@dataclass(frozen=True)
class Demo:
    folder: Path
    home: Path
    output: str

    @property
    def tracking_uri(self):
        return f"sqlite:///{self.folder / 'mlflow.db'}"


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Run where an earlier demo left its folder, by a user whose environment names another MLflow store."""
    need(find_spec("airflow"), "needs the airflow extra")
    work, home = tmp_path_factory.mktemp("demo"), tmp_path_factory.mktemp("home")
    folder = work / "aheadscore-demo"
    folder.mkdir()
    for name in (".aheadscore-demo", "mlflow.db", "notes.txt"):
        (folder / name).write_text("from before")
    theirs = f"sqlite:///{home / 'theirs.db'}"
    env = os.environ | {"HOME": str(home), "MLFLOW_TRACKING_URI": theirs, "MLFLOW_REGISTRY_URI": theirs}
    env["AHEADSCORE_MLFLOW_URL"] = "http://127.0.0.1:5055"
    done = subprocess.run(
        [sys.executable, "-m", "aheadscore", "demo"], cwd=work, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return Demo(folder, home, done.stdout)
