import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import aheadscore


def backtest(seed, series, origins, horizon, apart, ratio=1.0):
    """Two models whose errors are the shocks since the origin, fading, and partly common to all series."""
    rng = np.random.default_rng(seed)
    code, origin, step = np.indices((series, origins, horizon))
    shocks = rng.normal(size=(2, series, origins * apart + horizon)) + rng.normal(
        size=(2, 1, origins * apart + horizon)
    )
    a, b = signal.lfilter([1], [1, -0.7], shocks[:, code, origin * apart + step]).reshape(2, -1)
    keys = {"series": code, "origin": origin * apart, "time": origin * apart + step + 1}
    return pd.DataFrame({name: values.ravel() for name, values in keys.items()}).assign(y=0.0, a=a, b=ratio * b)


def compared(table, **options):
    return aheadscore.compare(table, champion_col="a", challenger_col="b", freq=1, metric="mae", **options)


@pytest.mark.parametrize(
    ("origins", "horizon", "apart", "terms"), [(30, 6, 1, 3), (12, 6, 6, 3), (3, 6, 6, 2), (200, 1, 1, 23)]
)
def test_the_statistic_is_the_cosine_t(origins, horizon, apart, terms):
    table = backtest(0, 4, origins, horizon, apart)
    means = (table["b"].abs() - table["a"].abs()).groupby(table["origin"]).mean().to_numpy()
    waves = np.cos(np.pi * np.outer(np.arange(1, terms + 1), np.arange(origins) + 0.5) / origins) * (2 / origins) ** 0.5
    t = means.mean() / np.sqrt(np.mean((waves @ means) ** 2) / origins)
    found = compared(table)
    assert (found.statistic, found.p_value) == pytest.approx((t, 2 * stats.t.sf(abs(t), terms)))


def test_three_origins_are_students_t_test():
    table = backtest(1, 50, 3, 6, 6)
    means = table[["a", "b"]].abs().groupby(table["origin"]).mean()
    expected, found = stats.ttest_rel(means["b"], means["a"]), compared(table)
    assert (found.p_value, *found.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_equal_models_are_seldom_called_different():
    different = sum(compared(backtest(seed, 5, 30, 6, 1)).verdict != "undecided" for seed in range(200))
    assert different <= 0.07 * 200


def test_one_window_is_only_described():
    table = backtest(0, 40, 1, 12, 1, ratio=0.3)
    wins = table[["a", "b"]].abs().groupby(table["series"]).sum().eval("b < a").sum()
    found = compared(table)
    assert (found.verdict, found.p_value) == ("undecided", None)
    assert f"less error on {wins} of 40 series in this window" in found.summary


@pytest.mark.parametrize("columns", [[], ["origin"]])
def test_integer_times_that_share_no_clock_are_one_origin(columns):
    table = backtest(0, 40, 1, 12, 1, ratio=0.3)
    table[["origin", "time"]] = table[["origin", "time"]].add(20 * table["series"], axis=0)
    found = compared(table.drop(columns=columns))
    assert (found.overall.origins, found.p_value) == (1, None)


def test_origins_that_overlap_almost_wholly_give_no_test():
    found = compared(backtest(0, 3, 30, 48, 1, ratio=0.5))
    assert found.p_value is None and "overlap so much" in found.reason
