"""A classifier's ROC and reliability charts."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import plural
from aheadscore.metrics import Ranking, Scores
from aheadscore.pages.axes import share_log_axis, value_axis
from aheadscore.pages.charts import Chart, Line, diagonal
from aheadscore.pages.view import View
from aheadscore.results.figures import percent

ROC_POINTS = 150
GROUPS = 10
LEAST_ROWS = 10
CROWDED = 0.8


def class_charts(view: View) -> list[Chart]:
    ranking, kind = view.report.ranking(view.sample), view.report.settings["scores"]
    if ranking is None or kind == "labels" or not ranking.negatives.rows + ranking.positives.rows:
        return []
    charts = [roc(ranking)] if ranking.negatives.rows and ranking.positives.rows else []
    return [*charts, reliability(ranking, view.rows)] if kind == "probabilities" else charts


def roc(ranking: Ranking) -> Chart:
    """Exact points of the curve, at thresholds spread evenly over each class."""
    spread = np.concatenate([_spread(ranking.negatives), _spread(ranking.positives)])
    thresholds = np.unique([spread, np.nextafter(spread, np.inf)])[::-1]  # both ends of each tie
    false, true = (1 - scores.below(thresholds) / scores.rows for scores in (ranking.negatives, ranking.positives))
    x = value_axis(0, 1, title="negatives flagged", shares=True)
    return Chart(
        "ROC",
        x,
        value_axis(0, 1, shares=True),
        [Line("", false, true), diagonal("chance", x)],
        caption="The share of positives found, as the threshold falls. The nearer the top left, the better.",
        gaps=False,
    )


def reliability(ranking: Ranking, scored: int) -> Chart:
    """Rows grouped by score, in equal stretches up to the highest.

    Where nearly all rows would fall in the first, as for rare events, both axes are logarithmic instead.
    With weights, a group counts as its weight's share of the `scored` rows.
    """
    classes = (ranking.negatives, ranking.positives)
    row = sum(one.rows for one in classes) / scored  # the mean weight
    top = max(scores.values[-1] for scores in classes if len(scores.values))
    edges = np.append(np.linspace(0, top, GROUPS + 1)[:-1], np.inf)
    crowded = sum(scores.below(edges[1:2])[0] for scores in classes) > CROWDED * scored * row
    if crowded:
        edges = _rising_edges(classes, top, row)
    negatives, positives = (np.diff(scores.below(edges)) for scores in classes)
    sizes = negatives + positives
    used = sizes >= min(LEAST_ROWS * row, sizes.max())
    rows = sizes[used]
    forecast, observed = (_totals(classes[0], edges) + _totals(classes[1], edges))[used] / rows, positives[used] / rows
    tips = [
        (mean, f"Forecast {percent(mean, 1)}, happened {percent(share, 1)}: {plural(round(count / row), 'row')}")
        for mean, share, count in zip(forecast, observed, rows, strict=True)
    ]
    caption = "How often the positive class came. Below the diagonal, the probabilities are too high."
    if hidden := round(sizes[~used].sum() / row):
        caption += f" Not drawn: {plural(hidden, 'row')} in groups of under {LEAST_ROWS}."
    if crowded and (forecast > 0).any():
        x = y = share_log_axis(np.concatenate([forecast, observed]), "forecast probability")
        caption += " Both scales are logarithmic, and a group with no positive lies on the floor."
        forecast, observed = (np.log10(np.maximum(shares, 10.0**x.low)) for shares in (forecast, observed))
        tips = list(zip(forecast, (text for _, text in tips), strict=True))
    else:
        x = value_axis(0, top, title="forecast probability", shares=True)
        y = value_axis(0, x.high, observed, shares=True)
    return Chart(
        "Reliability",
        x,
        y,
        [Line("", forecast, observed), diagonal("perfect", x)],
        tips=tips,
        caption=caption,
        gaps=False,
    )


def _rising_edges(classes: Sequence[Scores], top: float, row: float) -> Array:
    """Three groups to a power of ten. The lowest are joined while they expect hardly a positive and hold few rows."""
    inner = top * np.geomspace(1e-5, 1, 16)[:-1]
    expected = sum(_totals(scores, np.append(0, inner)) for scores in classes)
    rows = sum(scores.below(inner) for scores in classes) / sum(scores.rows for scores in classes)
    return np.concatenate([[0], inner[(np.cumsum(expected) >= 5 * row) | (rows > 0.2)], [np.inf]])


def _spread(scores: Scores) -> Array:
    """The scores at evenly spaced ranks."""
    ranks = np.linspace(0, scores.rows, ROC_POINTS, endpoint=False)
    places = ranks.astype(np.int64) if scores.counts is None else scores.counts.cumsum().searchsorted(ranks, "right")
    return scores.values[np.append(places, -1)]


def _totals(scores: Scores, edges: Array) -> Array:
    weighted = scores.values if scores.counts is None else scores.values * scores.counts
    return np.array([weighted[start:end].sum() for start, end in pairwise(scores.values.searchsorted(edges))])
