"""What must hold for every metric, and for a user's own."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

from aheadscore import InputError, Metric, Report, score
from aheadscore.metrics import BUILT_IN, interval_metrics
from aheadscore.metrics.choosing import CLASS_NEEDS
from aheadscore.metrics.reference import reference
from tests.support.tables import assert_same_report, out, panel

EVERY = (*BUILT_IN, *interval_metrics(0.1, 0.9))


def scored(metric, noise, size=1.0, **options):
    """A model with the given amount of noise and bias, on actuals of the given size."""
    forecasts, actuals = panel(0, series=30)
    if metric.needs == "hierarchy":  # series are weighed by what they sold
        actuals["actual"] = actuals["actual"].abs()
    table = forecasts.merge(actuals)
    wobble = noise * (np.random.default_rng(1).normal(size=len(table)) + 0.5)
    if metric.needs not in CLASS_NEEDS:
        spread = noise * table.groupby("series")["actual"].transform("std")
        point = table["actual"] + wobble / noise * spread
        columns = {"forecast": point, "0.1": point - spread, "0.5": point, "0.9": point + spread}
        table = table.assign(**{name: size * values for name, values in columns.items()}).drop(columns="actual")
        if metric.needs == "draws":
            table = pa.Table.from_pandas(table.assign(draws=list(table[list(columns)].to_numpy())))
        options |= {"hierarchy": [[]]} if metric.needs == "hierarchy" else {}
        return score(table, actuals.assign(actual=size * actuals["actual"]), **options)
    wet = table["actual"] > 0
    return score(
        table.assign(actual=wet, forecast=1 / (1 + np.exp(1 - 2 * wet - wobble))), task="classification", **options
    )


@pytest.mark.parametrize("metric", EVERY, ids=lambda metric: metric.name)
def test_checklist(metric):
    alone, default = scored(metric, 1, metrics=[metric.name]), scored(metric, 1)
    value = out(alone)[metric.name]
    parts = [other.name for other in EVERY if other.part_of == metric.name]
    assert out(alone) == {name: out(default)[name] for name in (metric.name, *parts)}
    assert value is not None and metric.description.endswith(".") and metric.unit
    json.dumps([alone.to_dict(), alone.settings, alone.counts], allow_nan=False)
    assert_same_report(Report.from_bytes(alone.to_bytes()), alone)
    assert set(value if isinstance(value, dict) else [metric.name, *parts]) == set(alone.to_frame()["metric"])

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


def test_a_users_term_cannot_spoil_other_metrics():
    def in_place(rows):
        rows.error[rows.error > 0] = 0
        return rows.error

    table = pd.DataFrame({"y": [1.0, 2], "yhat": [2.0, 5]})
    with pytest.raises(InputError, match="'under/x' writes into its rows"):
        score(table, metrics=[Metric("under", {"x": in_place})])
    report = score(table, metrics=[Metric("double", {"absError": lambda rows: 2 * rows.abs_error}, needs="point")])
    assert (report["mae"], report["double"]) == (2, 4)


def test_a_users_metric_may_have_the_name_of_one_that_does_not_apply():
    own = Metric("crps", {"crps": shortfall})
    report = score(pd.DataFrame({"y": [5, 9], "yhat": [3, 5]}), metrics=[own])
    assert report["crps"] == Report.from_bytes(report.to_bytes(), [own])["crps"] == 3
    assert "crps" not in Report.from_bytes(report.to_bytes())


def test_a_sum_that_overflows_is_null():
    report = score(pd.DataFrame({"y": [1e200, 0], "yhat": [0, 0]}))
    assert (out(report)["mae"], out(report)["rmse"]) == (5e199, None)
