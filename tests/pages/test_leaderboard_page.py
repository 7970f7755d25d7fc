import numpy as np
import pytest

import aheadscore
from tests.support.pages import HOSTILE, drawn, ramp, table


def board_of(errors, origins=60, **options):
    """Each model's error is the same at both steps, but differs between the brands `big` and `small`."""
    rows, actuals = ramp([0, 0], series="abcd", origins=origins)
    rows["brand"] = np.where(rows["series"] == "d", "small", "big")
    exact, rng = rows.pop("forecast"), np.random.default_rng(0)
    for model, (big, small) in errors.items():
        size = np.where(rows["brand"] == "big", big, small) * rng.uniform(0.95, 1.05, len(rows))
        rows[model] = exact + size * rng.choice([-1, 1], len(rows))
    return aheadscore.rank(rows, actuals, forecast_col=list(errors), season=1, **options)


def verdict(page):
    return page.locator("#verdict").get_attribute("class").split()[1], page.locator("#verdict h2").inner_text()


def test_the_ranking_the_curves_and_a_clear_winner(show):
    errors = {"worst": (3, 3), HOSTILE[0]: (0.5, 0.5), "middle": (1, 1)}
    page = show(aheadscore.to_html(board_of(errors, baseline="middle")))
    assert page.locator("h1").inner_text() == "3 models by MAE"
    assert verdict(page) == ("good", f"The best model is {HOSTILE[0]}")
    rows = table(page.locator("#ranking table"))
    assert [(name, row["Rank"], row["Against the best"]) for name, row in rows.items()] == [
        (HOSTILE[0], "1", "best"),
        ("middle", "2", "worse"),
        ("worst", "3", "worse"),
    ]
    skills = [float(row["Skill"].replace("−", "-")) for row in rows.values()]
    assert skills == pytest.approx([0.5, 0, -2], abs=0.02)
    assert drawn(page.locator("#steps figure"), "line third") == pytest.approx([3, 3], abs=0.03)


def test_a_winner_that_loses_a_segment_is_amber(show):
    page = show(aheadscore.to_html(board_of({"gbm": (0.2, 0.9), "ets": (0.8, 0.3)}, by="brand")))
    assert verdict(page) == ("mixed", "By brand, others win 1 of 2; otherwise the best model is gbm")
    brands = table(page.locator(".slices table"))
    assert {name: row["Winner"] for name, row in brands.items()} == {"big": "gbm", "small": "ets"}
    assert float(brands["small"]["gbm"]) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    ("errors", "origins", "tone", "words"),
    [
        ({"one": (1, 1), "other": (1, 1)}, 60, "neutral", "cannot be told from"),
        ({"one": (1, 1), "other": (2, 2)}, 1, "mixed", "few rows); otherwise the pick is one, with no test possible"),
        ({"one": (3, 3), "other": (9, 9)}, 60, "mixed", "the error of the naive"),
    ],
    ids=["tied", "one origin", "the best of a bad lot"],
)
def test_no_tick_without_a_clear_and_good_winner(show, errors, origins, tone, words):
    found = verdict(show(aheadscore.to_html(board_of(errors, origins))))
    assert found[0] == tone and words in found[1]


def test_long_names_that_differ_in_the_middle_are_told_apart(show):
    names = [
        f"production_demand_forecasting_lightgbm_tweedie_lags{lags}_promotions_2024-11-03_v12" for lags in (28, 56)
    ]
    page = show(aheadscore.to_html(board_of(dict(zip(names, [(0.5, 0.5), (1, 1)], strict=True)))))
    assert list(table(page.locator("#ranking table"))) == names and names[0] in verdict(page)[1]


def test_many_models_and_levels(show):
    errors = {f"model number {number}": (number / 10, number / 10) for number in range(1, 41)}
    page = show(aheadscore.to_html(board_of(errors, hierarchy=[[]], baseline="model number 40", metric="mse")))
    assert len(table(page.locator("#ranking table"))) == 40
    levels = table(page.locator(".slices table"))
    assert list(levels) == ["total", "series"] and "model number 40" in levels["total"]
