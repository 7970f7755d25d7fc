"""The generator reaches what it claims to, the oracle agrees with the docs' examples, and the checks can fail."""

from dataclasses import replace

import pandas as pd
import pytest
from pytest import approx

import aheadscore
from tests.generated import cases, checks, oracle, shapes


@pytest.fixture
def shop():
    """The backtest of docs/segments.md."""
    sales = pd.DataFrame({"item": list("AAAAAABBBBBB"), "time": [1, 2, 3, 4, 5, 6] * 2})
    sales["actual"] = [1.0, 3, 2, 4, 3, 5, 10, 8, 12, 10, 11, 9]
    sales["price"] = sales["item"].map({"A": 5.0, "B": 1.0})
    backtest = pd.DataFrame({"item": list("AABB"), "origin": 4, "time": [5, 6, 5, 6], "forecast": [4.0, 4, 9, 12]})
    backtest = backtest.assign(model="ets", sample="outOfSample", copies=1)
    options = {"weight_col": "price", "hierarchy": [[]]}
    return cases.Case(0, "integers", ["item"], ["ets"], backtest, sales, options, horizon="origin")


def test_the_oracle_gives_the_figures_in_the_docs(shop):
    rows = oracle.scored_rows(shop)
    assert oracle.figures(shop, rows)["mae"] == 1.25
    levels = oracle.wrmsse(shop, {"item": rows, "total": oracle.scored_rows(oracle.summed(shop, []))})
    assert sum(levels.values()) / 2 == approx(0.814, abs=5e-4)
    assert oracle.crps([1, 2, 4, 7], 3) == 0.75


def test_a_subset_keeps_each_rows_scale_and_naive(shop):
    rows = oracle.scored_rows(shop)
    found = oracle.figures(shop, rows[(rows["item"] == "B") & (rows["step"] == 2)])
    assert (found["rows"], found["mae"], found["mase"], found["skill"]) == approx((1, 3, 3 / (8 / 3), 1 - 3 / 1))


@pytest.mark.parametrize(
    "change",
    [{"season": 2}, {"scale": "window"}, {"bins": 1}, {"weight_col": None}, {"train_end": 8}],
    ids=lambda change: next(iter(change)),
)
def test_a_report_with_other_settings_fails_the_checks(shop, change):
    call = shapes.for_score(shop, shapes.Shape(), "ets")
    checks.assert_score(aheadscore.score(call.forecasts, call.actuals, **call.options), shop)
    report = aheadscore.score(call.forecasts, call.actuals, **call.options | change)
    with pytest.raises(AssertionError):
        checks.assert_score(report, shop)


def test_a_seed_always_gives_one_case():
    one, other = cases.case(5), cases.case(5)
    pd.testing.assert_frame_equal(one.forecasts, other.forecasts)
    assert replace(one, forecasts=None, actuals=None) == replace(other, forecasts=None, actuals=None)
    assert shapes.shape(one) == shapes.shape(other)


def test_the_quick_seeds_of_score_reach_every_kind_of_time_and_every_option():
    reached = set()
    for case in map(cases.case, range(120)):
        shape = shapes.shape(case, 0, shapes.CONTAINERS)
        reached |= {
            case.kind,
            case.horizon,
            shape.container,
            shape.models,
            shape.order,
            *shapes.options_of(case, shape),
        }
    options = """absent aggregate baseline_col bins by draw_col first_step freq hierarchy id_col metrics positive
        quantile_col sample_values scale season stamp step_cols steps threshold timezone train_end vintage_col
        weight_col where"""
    expected = {*cases.CLOCKS, "events", *cases.HORIZONS, *cases.STEP_RULES, *shapes.CONTAINERS, *options.split()}
    assert expected | {"tables", "rows", "columns", "sorted", "by origin", "shuffled"} <= reached
