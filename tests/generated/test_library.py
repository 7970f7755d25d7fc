"""`score`, `rank` and `compare` give the oracle's figures, whatever the shape of the tables.

To search further, run these with AHEADSCORE_CASES=1000. A failure prints its case and shape.
"""

import pytest

import aheadscore
from tests.generated import cases, checks, shapes

pytestmark = pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")


@pytest.mark.parametrize("seed", cases.seeds(120, slow=100))
def test_score(seed, shaped, tmp_path):
    case = cases.case(seed)
    call = shapes.for_score(case, shaped(case), case.model, tmp_path)
    checks.assert_score(aheadscore.score(call.forecasts, call.actuals, **call.options), case)


@pytest.mark.parametrize("seed", cases.seeds(35, slow=60))
def test_rank(seed, shaped, tmp_path):
    case = cases.case_where(cases.has_rivals, seed)
    call = shapes.for_rank(case, shaped(case, 1), tmp_path)
    checks.assert_leaderboard(aheadscore.rank(call.forecasts, call.actuals, case.metric, **call.options), case)


@pytest.mark.parametrize("seed", cases.seeds(25, slow=50))
def test_compare(seed, shaped, tmp_path):
    case = cases.case_where(cases.has_rivals, seed)
    result = aheadscore.compare(metric=case.metric, **shapes.for_compare(case, shaped(case, 2), tmp_path))
    checks.assert_comparison(result.to_dict(), case)


@pytest.mark.parametrize("seed", cases.seeds(0, slow=2))
def test_score_on_spark(seed, shaped, tmp_path, spark):
    case = cases.case(seed)
    call = shapes.for_score(case, shaped(case, 3, ["spark"]), case.model, tmp_path, spark)
    checks.assert_score(aheadscore.score(call.forecasts, call.actuals, **call.options), case)


@pytest.mark.parametrize("seed", cases.seeds(0, slow=1))
def test_rank_on_spark(seed, shaped, tmp_path, spark):
    case = cases.case_where(cases.has_rivals, seed)
    call = shapes.for_rank(case, shaped(case, 4, ["spark"]), tmp_path, spark)
    checks.assert_leaderboard(aheadscore.rank(call.forecasts, call.actuals, case.metric, **call.options), case)
