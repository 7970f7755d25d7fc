import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """Three series, 30 daily origins, 48 hours ahead. The model `good` has half the error of `poor`."""
    rng = np.random.default_rng(1)
    series, origin, step = np.indices((3, 30, 48)).reshape(3, -1)
    hour = origin * 24 + step + 1
    actual = rng.normal(20, 5, (3, hour.max() + 1))[series, hour]
    start = pd.Timestamp("2024-01-01")
    return pd.DataFrame(
        {
            "series": np.array(["a", "b", "c"])[series],
            "origin": start + pd.to_timedelta(origin, "D"),
            "time": start + pd.to_timedelta(hour, "h"),
            "actual": actual,
            "poor": actual + rng.normal(0, 2, len(actual)),
            "good": actual + rng.normal(0, 1, len(actual)),
        }
    )


@pytest.fixture
def model(table):
    """One model's own table."""
    return lambda name: table[["series", "origin", "time", "actual"]].assign(forecast=table[name])
