import numpy as np
import pandas as pd
import pytest


def panel(seed, series=5, origins=4, horizon=6, history=30, gaps=0.0):
    """A seeded backtest on integer time, and its actuals. Series differ in size and in when they start."""
    rng = np.random.default_rng(seed)
    forecasts, actuals = [], []
    for number in range(series):
        start = int(rng.integers(0, 10))
        times = np.arange(start, history + 2 * origins + horizon)
        values = (rng.normal(size=len(times)).cumsum() + 5 * np.sin(times)) * 10.0 ** rng.integers(-2, 4)
        actuals.append(pd.DataFrame({"series": f"s{number}", "time": times, "actual": values}))
        for origin in range(history, history + 2 * origins, 2):
            ahead = np.arange(origin + 1, origin + horizon + 1)
            noise = rng.normal(size=horizon) * np.abs(values).mean() / 3
            columns = {"origin": origin, "time": ahead, "forecast": values[ahead - start] + noise}
            forecasts.append(pd.DataFrame({"series": f"s{number}", **columns}))
    return tuple(
        pd.concat(frames, ignore_index=True).loc[lambda t: rng.random(len(t)) >= gaps]
        for frames in (forecasts, actuals)
    )


def assert_same_report(first, second, rel=1e-9):
    left, right = first.to_frame(), second.to_frame()
    pd.testing.assert_frame_equal(left.drop(columns="value"), right.drop(columns="value"))
    assert left["value"].tolist() == pytest.approx(right["value"].tolist(), rel=rel, abs=1e-12, nan_ok=True)
    assert first.counts == second.counts


def out(report):
    return report.to_dict()["all"]["outOfSample"]


def names(report, section="samplesAhead"):
    return [entry["name"] for entry in report.to_dict()[section]]
