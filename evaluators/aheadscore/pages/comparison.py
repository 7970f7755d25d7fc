"""The comparison page."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from aheadscore.pages.axes import count_axis, value_axis
from aheadscore.pages.charts import Band, Chart, Line, first_and_worst
from aheadscore.pages.rendering import Finding, Tile, Tone, render
from aheadscore.pages.words import clip, figure, figures, metric_label
from aheadscore.results.comparison import Comparison

MOST_BINS = 30
TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "undecided": "neutral"}
HEADLINES = {
    "better": "The challenger is better than the champion",
    "worse": "The challenger is worse than the champion",
    "undecided": "Undecided: neither model is shown to be better",
}


def comparison_page(comparison: Comparison, title: str | None) -> str:
    champion, challenger = (clip(name, 60) for name in comparison.names)
    metric = metric_label(comparison.metric)
    overall, bins = comparison.overall, comparison.bins
    difference, low, high = (
        np.array([getattr(one, name) for one in bins], float) for name in ("difference", "low", "high")
    )
    shown = [overall, *(bins[i] for i in first_and_worst(np.abs(difference), MOST_BINS))]
    ends = np.array([(one.difference, one.low, one.high) for one in shown], float)
    values = figures(value for one in shown for value in (one.champion, one.challenger))
    changes = figures(ends.ravel())

    chart = None
    if len(bins) > MOST_BINS:
        places = np.arange(1, len(bins) + 1)
        axes = count_axis(1, len(bins), "bin"), value_axis(0, difference, low, high)
        band = Band("95% interval", places, low, high)
        chart = Chart(f"Difference in {metric}", *axes, [Line("difference", places, difference)], band)
    interval = "no interval" if overall.low is None else f"95% interval {changes[1]} to {changes[2]}"
    return render(
        "comparison.html",
        title=title or f"{challenger} against {champion}",
        comparison=comparison,
        metric=metric,
        champion=champion,
        challenger=challenger,
        tones=TONES,
        headline=HEADLINES[comparison.verdict],
        findings=[Finding(comparison.summary), *_exceptions(comparison)],
        tiles=[
            Tile(f"Champion's {metric}", values[0], champion),
            Tile(f"Challenger's {metric}", values[1], challenger),
            Tile("Difference", changes[0], interval),
            Tile("p-value", _p_value(overall.p_value), "Diebold–Mariano test"),
        ],
        rows=[
            (one, values[2 * i : 2 * i + 2], changes[3 * i : 3 * i + 3], _p_value(one.p_value))
            for i, one in enumerate(shown)
        ],
        axis=value_axis(0, ends),
        chart=chart,
    )


def _exceptions(comparison: Comparison) -> Iterator[Finding]:
    """The bins whose verdict is not the overall one."""
    for verdict in ("worse", "better"):
        names = [one.name for one in comparison.bins if one.verdict == verdict != comparison.verdict]
        if names:
            more = f" and {len(names) - 3:,} more bins" * (len(names) > 3)
            yield Finding(f"Taken alone, the challenger is {verdict} in {', '.join(names[:3])}{more}.")


def _p_value(p: float | None) -> str:
    return figure(None) if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
