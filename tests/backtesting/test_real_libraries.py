"""Runs `in_own_environment.py` where the forecasting libraries are installed, since some need an older pandas."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.environments import new_environment, run, this_clone
from tests.support.needs import need

LIBRARIES = ["statsforecast==2.1.1", "mlforecast==1.1.0", "neuralforecast==3.3.0", "sktime==1.3.0", "darts==0.48.1"]
LIBRARIES += ["skforecast==0.26.0", "chronos-forecasting==3.0.0", "lightgbm==4.7.0", "pytest"]


@pytest.mark.platforms
def test_each_library_agrees_with_its_own_cross_validation(tmp_path):
    need(os.environ.get("AHEADSCORE_REFERENCE_DATA"), "AHEADSCORE_REFERENCE_DATA is not set")
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", tmp_path, "torch==2.13.0+cpu"]
    need(subprocess.run(download, capture_output=True).returncode == 0, "pip cannot find PyTorch's CPU build")
    (torch,) = tmp_path.glob("torch-*.whl")
    python = new_environment(tmp_path, f"torch @ {torch.as_uri()}", *LIBRARIES, this_clone("postgres"))
    checks = Path(__file__).with_name("in_own_environment.py")
    printed = run(python, "-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", checks, cwd=tmp_path)
    assert " passed" in printed and " skipped" not in printed
