"""A leaderboard in words, and as a compact table for a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from aheadscore.results.figures import column, number, p_value, percent
from aheadscore.results.report import Report
from aheadscore.results.text_table import TextTable

MOST_NAMED = 5
MOST_OTHER_METRICS = 3


def rivals_in_words(tied: Sequence[str] | None, no_test: str | None) -> str:
    """`tied` starts with the best model."""
    if tied is None:
        return f"There is no test: {no_test}."
    if rivals := tied[1:]:
        more = f" and {len(rivals) - MOST_NAMED} more" * (len(rivals) > MOST_NAMED)
        return f"The test cannot tell it from {', '.join(rivals[:MOST_NAMED])}{more}."
    return "Every other model is worse by more than chance could give."


def other_winners(key: str, winners: Mapping[Any, str], best: str) -> str | None:
    """Where the overall best is not the best."""
    if not (lost := {value: model for value, model in winners.items() if model != best}):
        return None
    named = ", ".join(f"{value} ({model})" for value, model in list(lost.items())[:MOST_NAMED])
    more = " and others" * (len(lost) > MOST_NAMED)
    return f"By {key}, another model is best in {len(lost):,} of {len(winners):,}: {named}{more}."


def leaderboard_table(
    ranking: pd.DataFrame,
    metric: str,
    baseline: str | None,
    reports: Mapping[str, Report],
    missing: Mapping[str, float],
) -> TextTable:
    def shares(values: list[float]) -> list[str]:
        return [number(None) if share != share else percent(share) for share in values]

    models = ranking["model"].tolist()
    columns = {
        "model": models,
        "rank": [str(rank) for rank in ranking["rank"]],
        metric: column(ranking["value"]),
        "tied": [{True: "yes", False: "no", None: number(None)}[tied] for tied in ranking["tied"].tolist()],
        "p": [number(None) if value != value else p_value(value) for value in ranking["p_value"]],
        "series won": shares(ranking["win_share"].tolist()),
        f"skill against {baseline}" if baseline else "skill": column(ranking["skill"]),
        "missing": shares([missing[model] for model in models]),
    }
    others = [one.name for one in reports[models[0]].headline if one.name not in (metric, *ranking.columns)]
    for name in others[:MOST_OTHER_METRICS]:
        values = (reports[model].get(name) for model in models)
        columns[name] = column(None if isinstance(value, dict) else value for value in values)
    return TextTable(list(columns), list(zip(*columns.values(), strict=True)))
