"""What a day's digest keeps of its series: their names, and those that add most to each kind of error."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

BLAMED = 10  # series kept for each topic
MOST_LISTED = 50


def rank_series(
    series: pd.DataFrame, ids: Sequence[str], losses: Mapping[str, str], intervals: Mapping[str, float]
) -> dict[str, dict[str, float]]:
    """From sums by series: for each topic, the few series that add most to it, and how much.

    `losses` has each loss's term by its name, and `intervals` each interval's nominal coverage by its term.
    """
    if not ids:
        return {}
    sums = {name: series[name].to_numpy() for name in series.columns if name not in ids}
    topics = {name: sums[term] for name, term in losses.items()}
    topics |= {name: sums[name] for name in ("missingActual", "missingForecast")}
    if "error" in sums:
        topics |= {"high": sums["error"], "low": -sums["error"]}
    if "naiveAbsError" in sums:
        topics["naive"] = sums["pairedAbsError"] - sums["naiveAbsError"]
    for term, nominal in intervals.items():
        shortfall = nominal * sums[f"{term}:rows"] - sums[term]
        topics["uncovered"] = topics.get("uncovered", 0) + shortfall
    labels, ranked = series[list(ids)].to_numpy(object), {}
    for topic, amounts in topics.items():
        worst = np.argsort(-amounts, kind="stable")[:BLAMED]
        ranked[topic] = {series_name(labels[i]): float(f"{amounts[i]:.4g}") for i in worst if amounts[i] > 0}
    return {topic: named for topic, named in ranked.items() if named}


def list_series(series: pd.DataFrame, ids: Sequence[str]) -> tuple[str, ...] | None:
    return tuple(map(series_name, series[list(ids)].to_numpy(object))) if ids and len(series) <= MOST_LISTED else None


def series_name(labels: Sequence[object]) -> str:
    return "/".join(map(str, labels))
