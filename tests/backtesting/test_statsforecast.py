"""The docs' function for statsforecast, in an environment of its own, since that library needs an older pandas."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import aheadscore
from tests.support.docs import ROOT, blocks
from tests.support.needs import need

PANEL = """
import numpy as np, pandas as pd, aheadscore
days, random = pd.date_range("2024-01-01", periods=90), np.random.default_rng(0)
sales = {name: 50 + 9 * (days.day_of_week > 4) + random.normal(size=90) for name in "abc"}
panel = pd.concat(pd.DataFrame({"unique_id": name, "ds": days, "y": y}) for name, y in sales.items())[20:]
"""
CHECK = """
models = StatsForecast([AutoETS(season_length=7), SeasonalNaive(season_length=7)], freq="D")
theirs = models.cross_validation(df=panel, h=7, n_windows=4, step_size=7, level=[80])
ours = table.rename(columns={"origin": "cutoff"}).sort_values(["unique_id", "ds"], ignore_index=True)
pd.testing.assert_frame_equal(ours[theirs.columns], theirs, check_dtype=False, rtol=1e-5)
assert board.models == ["AutoETS", "SeasonalNaive"] and board["AutoETS"]["coverage80"] > 0.6
"""


@pytest.mark.platforms
def test_the_backtest_equals_statsforecasts_own_cross_validation(tmp_path):
    uv = need(shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv"), "uv is not installed")
    ((_, example),) = blocks(ROOT / "docs" / "backtest.md", "py")
    command = [uv, "run", "--isolated", "--no-project", "--python", sys.executable]
    command += ["--with", "statsforecast,pyarrow,pydantic,sqlalchemy", "python", "-c", PANEL + example + CHECK]
    env = os.environ | {"PYTHONPATH": str(Path(aheadscore.__file__).parents[1])}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
