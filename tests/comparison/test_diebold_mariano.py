import numpy as np
import pandas as pd
import pytest
from scipy import linalg, signal
from statsmodels.tsa.stattools import diebold_mariano_test

import aheadscore
from aheadscore.results.paired_test import _understatement, diebold_mariano


def one_series(count, horizon, seed):
    """Forecasts of a single distance ahead, from every origin."""
    rng = np.random.default_rng(seed)
    time = np.arange(count) + 100
    actual = rng.normal(size=count)
    champion, challenger = actual + signal.lfilter(np.ones(horizon), 1, rng.normal(size=(2, count))) * [[1], [0.9]]
    return pd.DataFrame({"origin": time - horizon, "time": time, "y": actual, "a": champion, "b": challenger})


@pytest.mark.parametrize(("metric", "criterion"), [("mae", "mad"), ("mse", "mse")])
@pytest.mark.parametrize(("count", "horizon"), [(30, 1), (200, 1), (1000, 1), (300, 12)])
def test_statistic_equals_statsmodels(metric, criterion, count, horizon):
    table = one_series(count, horizon, seed=count)
    ours = aheadscore.compare(table, metric=metric, champion_col="a", challenger_col="b")
    theirs = diebold_mariano_test(table.y, table.b, table.a, criterion=criterion, horizon=horizon)
    assert ours.statistic == pytest.approx(theirs.statistic, rel=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_p_value_is_close_to_statsmodels_on_a_long_one_step_series(seed):
    table = one_series(300, 1, seed)
    ours = aheadscore.compare(table, champion_col="a", challenger_col="b")
    theirs = diebold_mariano_test(table.y, table.b, table.a, criterion="mad", harvey_adj=True)
    assert ours.p_value == pytest.approx(theirs.pvalue, abs=0.03)


def test_small_sample_correction_equals_its_matrix_form():
    weight = np.random.default_rng(0).dirichlet(np.ones(12))
    bartlett = np.array([1, 0.75, 0.5, 0.25])
    covariance = linalg.toeplitz(0.6 ** np.arange(12))
    to_residuals = np.diag(weight) @ (np.eye(12) - weight)
    found = np.trace(linalg.toeplitz(np.pad(bartlett, (0, 8))) @ to_residuals @ covariance @ to_residuals.T)
    assert _understatement(weight, bartlett, 0.6) == pytest.approx(weight @ covariance @ weight / found)


@pytest.mark.parametrize(
    ("origins", "spacing", "uneven"), [(30, 24, False), (30, 1, False), (100, 6, False), (30, 24, True)]
)
def test_equal_models_are_seldom_called_different(origins, spacing, uneven):
    rng = np.random.default_rng(origins + spacing)
    origin, step = np.arange(origins).repeat(48) * spacing, np.tile(np.arange(1, 49), origins)
    trials, different = 400, 0
    for _ in range(trials):
        shocks = rng.normal(size=(2, origin[-1] + 49))[:, origin + step]
        errors = signal.lfilter([1], [1, -0.95], shocks.reshape(2, origins, 48)).reshape(2, -1)
        rows = np.ceil(rng.lognormal(1, 1, origins)).repeat(48) if uneven else np.ones(len(step))
        different += diebold_mariano(origin, step, rows, rows * (abs(errors[0]) - abs(errors[1]))).p_value < 0.05
    assert different / trials <= 0.06
