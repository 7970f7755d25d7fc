"""Scored rows give the report that their tables gave, and any of them give the oracle's figures for those."""

import numpy as np
import pandas as pd
import pytest

import aheadscore
from tests.generated import cases, checks, oracle, shapes
from tests.support.tables import assert_same_report

pytestmark = pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")


@pytest.mark.parametrize("seed", cases.seeds(40, slow=120))
def test_rows_score_as_their_tables(seed, shaped, tmp_path):
    case = cases.case(seed)
    call = shapes.for_score(case, shaped(case), case.model, tmp_path)
    report = aheadscore.score(call.forecasts, call.actuals, **call.options)
    rows = aheadscore.rows(call.forecasts, call.actuals, **call.options)
    rows.to_parquet(file := tmp_path / "rows.parquet")
    for table in (rows.sample(frac=1, random_state=seed), file, pd.read_parquet(file)):
        again = aheadscore.score(table)
        assert_same_report(again, report)
        assert again.settings == report.settings
        assert sorted(again.notes) == sorted(report.notes)
    checks.assert_score(again, case)


@pytest.mark.parametrize("seed", cases.seeds(30, slow=100))
def test_some_rows_give_the_oracles_figures(seed, shaped, tmp_path):
    case = cases.case(seed)
    call = shapes.for_score(case, shaped(case), case.model, tmp_path)
    rows, expected = (
        aheadscore.rows(call.forecasts, call.actuals, **call.options),
        oracle.scored_rows(case, [case.model]),
    )
    if seed % 2 and case.horizon != "time alone":
        step = rows["step"].max()
        rows, expected = rows[rows["step"] == step], expected[expected["step"] == step]
    else:
        cut = np.quantile(oracle.scored(expected)["actual"], 0.4, method="lower") - 1e-6
        rows, expected = rows[rows["actual"] > cut], expected[expected["actual"] > cut]
    checks.assert_report(aheadscore.score(rows), case, expected)


@pytest.mark.parametrize("seed", cases.seeds(15, slow=60))
def test_rows_rank_as_their_tables(seed, shaped, tmp_path):
    case = cases.case_where(cases.has_rivals, seed)
    call = shapes.for_rank(case, shaped(case, 1), tmp_path)
    board = aheadscore.rank(call.forecasts, call.actuals, case.metric, **call.options)
    again = aheadscore.rank(aheadscore.rows(call.forecasts, call.actuals, **call.options), metric=case.metric)
    pd.testing.assert_frame_equal(again.to_frame(), board.to_frame())
    checks.assert_leaderboard(again, case)
