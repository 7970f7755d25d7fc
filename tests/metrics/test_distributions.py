"""WIS, CRPS and calibration."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

from aheadscore import InputError, score

LEVELS = ["0.1", "0.25", "0.5", "0.75", "0.9"]


@pytest.mark.parametrize(
    ("actual", "parts"), [(13, (5.32, 0.72, 4.6, 0)), (-1, (5.32, 0.72, 0, 4.6)), (6, (0.72, 0.72, 0, 0))]
)
def test_wis_and_its_parts(actual, parts):
    report = score(pd.DataFrame([[actual, 2, 4, 6, 8, 10]], columns=["y", *LEVELS]), metrics="wis")
    assert [report[name] for name in ("wis", "dispersion", "underprediction", "overprediction")] == approx(parts)


def test_the_parts_add_up_for_crossed_and_missing_quantiles_too():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 6)), columns=["y", *LEVELS])
    table.loc[:9, "0.9"] = np.nan
    report = score(table)
    assert report["dispersion"] + report["underprediction"] + report["overprediction"] == approx(report["wis"])
    expected = [(table["y"] <= table[level])[table[level].notna()].mean() for level in LEVELS]
    assert report.calibration()["share"].tolist() == approx(expected)


def test_wis_needs_a_median_between_central_intervals():
    table = pd.DataFrame([[13, 2, 4, 6, 8, 10]], columns=["y", *LEVELS])
    assert "wis" not in score(table.drop(columns="0.5")) and "wis" not in score(table.drop(columns="0.9"))


def with_draws(actual, draws):
    return pa.table({"time": range(len(actual)), "y": actual, "draws": draws})


def test_crps_of_four_draws():
    report = score(with_draws([3], [[1, 2, 4, 7]]))
    assert (report["crps"], report["mae"]) == (0.75, 0)


@pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
def test_crps_matches_scoringrules_also_with_uneven_draws(kernel):
    import scoringrules

    rng = np.random.default_rng(0)
    actual, draws = rng.normal(size=60), [rng.normal(size=size).tolist() for size in rng.choice([1, 7, 20], 60)]
    expected = [
        scoringrules.crps_ensemble(y, np.array(x), estimator="nrg", backend="numpy")
        for y, x in zip(actual, draws, strict=True)
    ]
    report = score(with_draws([*actual, 0], [*draws, []]))
    assert report["crps"] == approx(np.mean(expected))
    assert report["mae"] == approx(np.abs(actual - list(map(np.median, draws))).mean())
    assert report.counts["outOfSample"]["missingForecast"] == 1


def test_an_infinite_draw_is_refused():
    with pytest.raises(InputError, match="infinite value in 'draws'"):
        score(with_draws([3, 3], [[1, 2], [1, -np.inf]]))


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_curve_by_step_that_is_not_real_is_named(shuffled, kernel):
    series, origin, step = np.indices((3, 40, 12)).reshape(3, -1)
    time = origin + step + 1
    table = pd.DataFrame({"series": series, "origin": origin, "time": time, "y": time % 5, "yhat": np.sin(time)})
    table = table.sample(frac=1, random_state=0) if shuffled else table

    def is_named(rows):
        return any("not a real one" in note for note in score(rows).notes)

    assert is_named(table)
    assert not is_named(table.assign(yhat=table["yhat"] + (table["series"] == 2) * table["origin"]))
    assert not is_named(table[table["origin"] % 12 == 0])
