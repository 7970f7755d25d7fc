import numpy as np
import pytest

import aheadscore
from tests.support.pages import HOSTILE, drawn, ramp, table


def two_models(champion, challenger, origins=200):
    """One table with both models' forecasts, which share some noise, and the actuals."""
    (first, actuals), (second, _) = ramp(champion, origins=origins), ramp(challenger, origins=origins)
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, (2, len(first)))
    return first.assign(old=first["forecast"] + noise[0], new=second["forecast"] + noise[1]), actuals


def compared(rows, actuals, names=("old", "new"), **options):
    rows = rows.drop(columns="forecast").rename(columns=dict(zip(("old", "new"), names, strict=True)))
    return aheadscore.compare(rows, actuals=actuals, champion_col=names[0], challenger_col=names[1], **options)


def test_each_bin_has_its_difference_interval_and_verdict(show):
    page = show(aheadscore.to_html(compared(*two_models([5, 5, 2, 2], [1, 1, 3, 3]), HOSTILE[:2], bins=2)))
    assert page.locator("h1").inner_text() == f"{HOSTILE[1]} against {HOSTILE[0]}"
    assert (
        page.locator("#verdict h2")
        .inner_text()
        .startswith("The challenger has 50% more error 3 to 4 hours ahead; otherwise")
    )
    assert page.locator("#verdict").get_attribute("class") == "verdict mixed"
    assert "(50% of the weight)" in page.locator("#verdict").inner_text()
    rows = table(page.locator("#bins table"))
    assert [row["Challenger is"] for row in rows.values()] == ["better", "better", "worse"]
    differences = [float(row["Difference"].replace("−", "-")) for row in rows.values()]
    assert differences == pytest.approx([-1.5, -4, 1], abs=0.02)

    def places(selector, attribute):
        return page.locator(selector).evaluate_all(
            f"all => all.map(one => parseFloat(one.getAttribute('{attribute}')))"
        )

    zero = places(".forest .zero", "x1")[0]
    assert [place < zero for place in places(".forest circle", "cx")] == [True, True, False]
    assert np.all(np.array(places(".interval", "x1")) < places(".forest circle", "cx"))


@pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
@pytest.mark.parametrize(
    ("lacking", "tone", "headline"),
    [(0, "good", "The challenger is better"), (86, "mixed", "The challenger lacks 43% of the champion's rows")],
)
def test_a_challenger_that_skips_rows_is_not_green(show, lacking, tone, headline):
    rows, actuals = two_models([5], [1])
    page = show(aheadscore.to_html(compared(rows.assign(new=rows["new"].mask(rows.index < lacking)), actuals)))
    assert page.locator("#verdict").get_attribute("class") == f"verdict {tone}"
    assert page.locator("#verdict h2").inner_text().startswith(headline)


def test_a_challenger_that_is_worse_over_half_of_a_single_bin_is_not_green(show):
    page = show(aheadscore.to_html(compared(*two_models([5, 5, 2, 2], [1, 1, 2.48, 2.48]), bins=4)))
    assert page.locator("#verdict h2").inner_text().startswith("The challenger has 24% more error 3 to 4 hours ahead")


def test_8760_bins_keep_the_one_that_differs(show):
    challenger = np.where(np.arange(1, 8_761) == 7_000, 90.0, 1.0)
    page = show(aheadscore.to_html(compared(*two_models(np.ones(8_760), challenger, origins=1), bins=1)))
    assert "S+7000:S+7000" in table(page.locator("#bins table"))
    assert drawn(page.locator("#bins figure")).max() == pytest.approx(89, abs=0.5)


@pytest.mark.parametrize("known", [1, 0], ids=["one row", "no row"])
def test_too_little_to_test(show, known):
    rows, actuals = two_models([1], [2], origins=1)
    page = show(aheadscore.to_html(compared(rows, actuals.head(10 + known))))
    assert page.locator("#verdict h2").inner_text().startswith("Undecided")
    assert page.locator(".interval").count() == 0
