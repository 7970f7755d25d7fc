import numpy as np
import pandas as pd
import pytest

from tests.support.stores import using_store


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with using_store(tmp_path_factory.mktemp("store")) as client:
        yield client


@pytest.fixture
def backtest():
    """Two series, two origins and three steps. The error is the step in `a` and minus three times the step in `b`."""
    rows = [(series, origin, origin + step) for series in "ab" for origin in (10, 11) for step in (1, 2, 3)]
    table = pd.DataFrame(rows, columns=["series", "origin", "time"])
    y = 2.0 * table.time
    return table.assign(y=y, yhat=y + (table.time - table.origin) * np.where(table.series == "a", 1, -3))


@pytest.fixture
def history():
    """Each series rises by 2 a step, which is its scale."""
    return pd.DataFrame([(series, t, 2.0 * t) for series in "ab" for t in range(11)], columns=["series", "time", "y"])
