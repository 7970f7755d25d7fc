"""The comparison page."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aheadscore.pages.axes import Axis, count_axis, value_axis
from aheadscore.pages.charts import Band, Chart, Line, first_and_worst
from aheadscore.pages.rendering import Tile, render
from aheadscore.pages.slices import MOST_SEGMENTS
from aheadscore.results.comparison import TONES, Comparison
from aheadscore.results.difference import Difference
from aheadscore.results.figures import p_value
from aheadscore.results.words import figures, model_name

MOST_BINS = 30
ROLES = ("champion", "challenger")
LONGEST_TITLE = 120


def comparison_page(comparison: Comparison, title: str | None) -> str:
    champion, challenger = map(model_name, comparison.names)
    by_name = f"{challenger} against {champion}"
    metric = comparison.label
    overall, bins = comparison.overall, comparison.bins
    difference, low, high = (
        np.array([getattr(one, name) for one in bins], float) for name in ("difference", "low", "high")
    )
    shown = [overall, *(bins[i] for i in first_and_worst(np.abs(difference), MOST_BINS))]
    values = figures([overall.champion, overall.challenger])
    changes = figures([overall.difference, overall.low, overall.high])

    chart = None
    if len(bins) > MOST_BINS:
        places = np.arange(1, len(bins) + 1)
        axes = count_axis(1, len(bins), "bin"), value_axis(0, difference, low, high)
        band = Band("95% interval", places, low, high)
        chart = Chart(f"Difference in {metric}", *axes, [Line("difference", places, difference)], band)
    interval = "no interval" if overall.low is None else f"95% interval {changes[1]} to {changes[2]}"
    tiles = [
        Tile(f"Champion's {metric}", values[0], champion),
        Tile(f"Challenger's {metric}", values[1], challenger),
        Tile("Difference", changes[0], interval),
        Tile("p-value", p_value(overall.p_value), "paired test over the origins"),
    ]
    return render(
        "comparison.html",
        title=title
        or ("Two models compared" if comparison.names == ROLES or len(by_name) > LONGEST_TITLE else by_name),
        comparison=comparison,
        metric=metric,
        champion=champion,
        challenger=challenger,
        tones=TONES,
        verdict=replace(comparison.assessment, tiles=tiles),
        chosen=comparison.chosen,
        bins=_forest(shown),
        segments=[
            (key, _forest(own[:MOST_SEGMENTS]), len(own[MOST_SEGMENTS:])) for key, own in comparison.segments.items()
        ],
        chart=chart,
    )


def _forest(entries: Sequence[Difference]) -> tuple[Axis, list[tuple[Difference, list[str], list[str], str]]]:
    """The intervals' axis, and for each entry: both models' values, the difference with its ends, and p."""
    ends = np.array([(one.difference, one.low, one.high) for one in entries], float)
    values, changes = (
        figures(value for one in entries for value in (one.champion, one.challenger)),
        figures(ends.ravel()),
    )
    rows = [
        (one, values[2 * i : 2 * i + 2], changes[3 * i : 3 * i + 3], p_value(one.p_value))
        for i, one in enumerate(entries)
    ]
    return value_axis(0, ends), rows
