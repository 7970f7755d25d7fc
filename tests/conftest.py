import os
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["DO_NOT_TRACK"] = "true"


@pytest.fixture(scope="session")
def reference():
    """The folder of published data sets, which are not part of this repository."""
    folder = os.environ.get("AHEADSCORE_REFERENCE_DATA")
    if not folder:
        pytest.skip("AHEADSCORE_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder)
