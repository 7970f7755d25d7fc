"""What must hold for every metric, and for a user's own."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from aheadscore import InputError, Metric, Report, score
from aheadscore.metrics import BUILT_IN, interval_metrics
from aheadscore.metrics.reference import reference
from tests.support.tables import assert_same_report, out, panel

EVERY = (*BUILT_IN, *interval_metrics(0.1, 0.9))


def scored(metric, noise, size=1.0, **options):
    """A model with the given amount of noise and bias, on actuals of the given size."""
    forecasts, actuals = panel(0, series=30)
    table = forecasts.merge(actuals)
    wobble = noise * (np.random.default_rng(1).normal(size=len(table)) + 0.5)
    if metric.needs in ("point", "quantiles"):
        spread = table.groupby("series")["actual"].transform("std")
        point = table["actual"] + wobble * spread
        columns = {"forecast": point, "0.1": point - noise * spread, "0.9": point + noise * spread}
        table = table.assign(**{name: size * values for name, values in columns.items()}).drop(columns="actual")
        return score(table, actuals.assign(actual=size * actuals["actual"]), **options)
    wet = table["actual"] > 0
    return score(
        table.assign(actual=wet, forecast=1 / (1 + np.exp(1 - 2 * wet - wobble))), task="classification", **options
    )


@pytest.mark.parametrize("metric", EVERY, ids=lambda metric: metric.name)
def test_checklist(metric):
    alone, default = scored(metric, 1, metrics=[metric.name]), scored(metric, 1)
    value = out(alone)[metric.name]
    assert out(alone) == {metric.name: out(default)[metric.name]}
    assert value is not None and metric.description.endswith(".") and metric.unit
    json.dumps([alone.to_dict(), alone.settings, alone.counts], allow_nan=False)
    assert_same_report(Report.from_bytes(alone.to_bytes()), alone)
    assert set(value if isinstance(value, dict) else [metric.name]) == set(alone.to_frame()["metric"])

    better = out(scored(metric, 0.1))[metric.name]
    if metric.direction in ("lower", "higher", "zero"):
        assert better > value if metric.direction == "higher" else abs(better) < abs(value)
    larger = out(scored(metric, 1, size=8))[metric.name]
    assert larger == (approx(8 * value) if metric.unit == "unit of the actuals" else approx(value))


def test_the_reference_page_is_current():
    assert reference() in (Path(__file__).parents[2] / "docs" / "metrics.md").read_text(encoding="utf-8")


def shortfall(rows):
    return np.where(rows.error < 0, -rows.error, np.nan)


def test_a_users_metric_appears_wherever_the_others_do():
    own = Metric("shortfall", {"absError": shortfall})
    report = score(pd.DataFrame({"step": [1, 1, 2], "y": [5, 9, 1], "yhat": [3, 5, 2]}), metrics=[own])
    assert (out(report)["shortfall"], out(report)["mae"]) == (3, approx(7 / 3))
    assert [entry["outOfSample"]["shortfall"] for entry in report.to_dict()["samplesAhead"]] == [3, None]
    assert report.by_series()["shortfall"].tolist() == [3]
    assert "shortfall" in str(report) and "shortfall" in report._repr_html_()
    assert out(Report.from_bytes(report.to_bytes(), [own])) == out(pickle.loads(pickle.dumps(report))) == out(report)
    assert "shortfall" not in out(Report.from_bytes(report.to_bytes()))


def test_names_narrow_and_a_family_name_takes_every_interval():
    own = Metric(
        "ratio",
        {"f": lambda rows: rows.forecast, "y": lambda rows: rows.actual},
        lambda sums: sums.total("f") / sums.total("y"),
    )
    table = pd.DataFrame({"y": [4], "M": [5], "M-lo-80": [1], "M-hi-80": [6], "M-lo-99.5": [0], "M-hi-99.5": [3]})
    assert out(score(table, metrics=["MAE", "coverage", own])) == {
        "mae": 1,
        "coverage80": 1,
        "coverage99.5": 0,
        "ratio": 1.25,
    }


@pytest.mark.parametrize(
    "make",
    [
        lambda: Metric("a/b", {"x": shortfall}),
        lambda: Metric("mae", {"x": shortfall}),
        lambda: Metric("two", {"x": shortfall, "y": shortfall}),
        lambda: Metric("whole", {"x": lambda rows: rows.error.sum()}),
    ],
)
def test_a_faulty_metric_is_refused(make):
    with pytest.raises(InputError):
        score(pd.DataFrame({"y": [1, 2], "yhat": [2, 2]}), metrics=[make()])


def test_a_sum_that_overflows_is_null():
    report = score(pd.DataFrame({"y": [1e200, 0], "yhat": [0, 0]}))
    assert (out(report)["mae"], out(report)["rmse"]) == (5e199, None)
