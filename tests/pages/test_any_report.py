"""A page is rendered for every run that is logged, so no report may break it."""

import re
import warnings

import numpy as np
import pytest

import aheadscore
from tests.support.pages import ramp

PAIR = aheadscore.Metric("pair", {"e": lambda rows: rows.error}, lambda s: {"avg": s.mean("e"), "sum": s.total("e")})


def random_report(seed):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def holes(column, *shares):
        return column.mask(rng.random(len(column)) < one_of(0, 0, 0, *shares))

    freq = one_of("s", "15min", "h", "7h", "D", "B", "W", "MS", "QE")
    forecasts, actuals = ramp([0] * one_of(1, 1, 2, 30), one_of("a", "ab", "abc"), one_of(1, 9, 60, 60), freq)
    rows, options = len(forecasts), {"season": one_of(None, 1, 1, 3), "bins": one_of(None, 1, [1, 6], "calendar")}
    forecasts["sample"] = one_of("test", "test", "train", rng.choice(["train", "test"], rows))
    if rng.random() < 0.3:
        wet = rng.random(len(actuals) + 50) < one_of(0, 0.05, 0.5, 1)
        outcome = wet[forecasts["forecast"].astype(int)]
        score = (rng.random(rows) + one_of(0, 0.5, 2) * outcome) / 3
        actuals["actual"] = wet[actuals["actual"].astype(int)].astype(float)
        forecasts["forecast"] = one_of(score, score.round(), score.round(1), score / 1e7)
        del options["season"]
        options |= {"task": "classification", "metrics": one_of(None, None, ["AUC"], ["confusionMatrix"], [PAIR])}
    else:
        size = one_of(1, 1, 1, 0, 1e-9, 1e9, 1e200)
        noise = one_of(rng.normal(size=rows), rng.choice([-1, 1], rows)) * one_of(0, 0.5, 0.5, 50)
        forecasts["forecast"], actuals["actual"] = (forecasts["forecast"] + noise) * size, actuals["actual"] * size
        for level in one_of([], [], [0.1, 0.9], [0.9], [0.1, 0.5, 0.7]):
            forecasts[str(level)] = holes(forecasts["forecast"] + level - 0.5, 0.5, 1)
        options["totals"], options["freq"] = "keep", freq
        options["metrics"] = one_of(None, None, None, ["skill"], ["bias"], ["mape", PAIR])
    forecasts["forecast"], actuals["actual"] = holes(forecasts["forecast"], 0.4, 1), holes(actuals["actual"], 0.4, 0.95)
    forecasts["brand"], forecasts["price"] = (
        rng.choice(["x", "y", None], rows),
        rng.choice(one_of([0, 2], [0], [1e-3]), rows),
    )
    more = [{"by": "brand"}, {"weight_col": "price"}]
    if "task" not in options:
        more += [{"hierarchy": [[]]}, {"baseline_col": "price"}]
    for option in more:
        options |= option if rng.random() < 0.3 else {}
    with warnings.catch_warnings(action="ignore"):
        return aheadscore.score(forecasts, actuals, forecast_col="forecast", **options)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(60))
def test_a_random_report_has_a_page_whose_verdict_agrees_with_its_skill(seed):
    report = random_report(seed)
    page = aheadscore.to_html(report) + report._repr_html_()
    assert not re.search(r"\b(nan|inf|None)\b", page)
    overall = report.to_dict()["all"]
    skill = (overall["outOfSample"] or overall["inSample"] or {}).get("skill")
    if skill is not None:
        tone = re.search(r'class="verdict (\w+)"', page)[1]
        assert tone in (("bad",) if skill <= -0.02 else ("mixed",) if skill < 0.02 else ("good", "mixed"))
