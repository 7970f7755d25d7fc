"""A leaderboard in words, and as a compact table for a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pandas as pd

from aheadscore.results.comparison_text import excess_interval
from aheadscore.results.difference import Difference
from aheadscore.results.figures import UNDEFINED, change, column, number, p_value, percent
from aheadscore.results.report import Report
from aheadscore.results.text_table import TextTable

MOST_NAMED = 5
MOST_OTHER_METRICS = 3


def rivals_in_words(tied: Sequence[str] | None, no_test: str | None) -> str:
    """`tied` starts with the best model."""
    if tied is None:
        return f"It is the pick, but there is no test: {no_test}."
    if rivals := tied[1:]:
        more = f" and {len(rivals) - MOST_NAMED} more" * (len(rivals) > MOST_NAMED)
        return f"It is the pick, but the test cannot tell it from {', '.join(rivals[:MOST_NAMED])}{more}."
    return "Every other model is worse by more than chance could give."


def gap_columns(models: Sequence[str], gaps: Mapping[str, Difference]) -> dict[str, list[str]]:
    """Each model's extra error over the best, the interval of that, and the origins in which it beat the best."""

    def cells(test: Difference | None) -> tuple[str, str, str]:
        if test is None or test.excess is None:
            return UNDEFINED, UNDEFINED, UNDEFINED
        won = UNDEFINED if test.origins_won is None else f"{test.origins_won:,} of {test.origins:,}"
        return change(test.excess), excess_interval(test), won

    columns = zip(*(cells(gaps.get(model)) for model in models), strict=True)
    return dict(zip(("gap", "95% interval", "origins won"), map(list, columns), strict=True)) if gaps else {}


def leaderboard_table(
    ranking: pd.DataFrame,
    metric: str,
    baseline: str | None,
    reports: Mapping[str, Report],
    missing: Mapping[str, float],
    gaps: Mapping[str, Difference],
) -> TextTable:
    def shares(values: list[float]) -> list[str]:
        return [number(None) if share != share else percent(share) for share in values]

    models = ranking["model"].tolist()
    columns = {
        "model": models,
        "rank": [str(rank) for rank in ranking["rank"]],
        metric: column(ranking["value"]),
        **gap_columns(models, gaps),
        "tied": [{True: "yes", False: "no", None: number(None)}[tied] for tied in ranking["tied"].tolist()],
        "p": [number(None) if value != value else p_value(value) for value in ranking["p_value"]],
        "series won": shares(ranking["win_share"].tolist()),
        f"skill against {baseline}" if baseline else "skill" if metric == "mae" else "skill by MAE": column(
            ranking["skill"]
        ),
        "missing": shares([missing[model] for model in models]),
    }
    others = [one.name for one in reports[models[0]].headline if one.name not in (metric, *ranking.columns)]
    for name in others[:MOST_OTHER_METRICS]:
        values = (reports[model].get(name) for model in models)
        columns[name] = column(None if isinstance(value, dict) else value for value in values)
    return TextTable(list(columns), list(zip(*columns.values(), strict=True)))
