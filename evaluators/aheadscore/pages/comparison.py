"""The comparison page."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from aheadscore.pages.axes import count_axis, value_axis
from aheadscore.pages.charts import Band, Chart, Line, first_and_worst
from aheadscore.pages.findings import NOTABLE_MISSING, NOTABLE_SHARE
from aheadscore.pages.rendering import Assessment, Finding, Tile, Tone, render
from aheadscore.pages.words import clip, figures
from aheadscore.results.comparison import Comparison
from aheadscore.results.difference import Difference
from aheadscore.results.figures import p_value, percent

MOST_BINS = 30
ROLES = ("champion", "challenger")
MUCH_WORSE = 0.1
"""Bins where the challenger is this much worse can qualify a win."""
TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "undecided": "neutral"}
HEADLINES = {
    "better": "The challenger is better than the champion",
    "worse": "The challenger is worse than the champion",
    "undecided": "Undecided: neither model is shown to be better",
}


def comparison_page(comparison: Comparison, title: str | None) -> str:
    champion, challenger = (clip(name, 60) for name in comparison.names)
    metric = comparison.label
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
    tiles = [
        Tile(f"Champion's {metric}", values[0], champion),
        Tile(f"Challenger's {metric}", values[1], challenger),
        Tile("Difference", changes[0], interval),
        Tile("p-value", p_value(overall.p_value), "paired test over the origins"),
    ]
    findings = [Finding(comparison.summary), *_skipped(comparison), *_exceptions(comparison)]
    verdict = Assessment(TONES[comparison.verdict], HEADLINES[comparison.verdict], findings, tiles).qualified()
    return render(
        "comparison.html",
        title=title or ("Two models compared" if comparison.names == ROLES else f"{challenger} against {champion}"),
        comparison=comparison,
        metric=metric,
        champion=champion,
        challenger=challenger,
        tones=TONES,
        verdict=verdict,
        chosen=comparison.chosen,
        rows=[
            (one, values[2 * i : 2 * i + 2], changes[3 * i : 3 * i + 3], p_value(one.p_value))
            for i, one in enumerate(shown)
        ],
        axis=value_axis(0, ends),
        chart=chart,
    )


def _skipped(comparison: Comparison) -> Iterator[Finding]:
    if comparison.skipped >= NOTABLE_MISSING:
        lacks = f"lacks {percent(comparison.skipped)} of the champion's rows"
        yield Finding(f"The challenger {lacks}, and they may be the hard ones.", f"the challenger {lacks}")


def _exceptions(comparison: Comparison) -> Iterator[Finding]:
    """The bins that go against the overall verdict."""
    for verdict in ("worse", "better"):
        bins = [one for one in _stretches(comparison) if one.verdict == verdict != comparison.verdict]
        if verdict == "worse" and comparison.verdict == "better":
            bins = bins or _much_worse(comparison)
        if bins:
            names = [f"{one.name} ({comparison.lead_times[one.name]})" for one in bins[:3]]
            more = f" and {len(bins) - 3:,} more bins" * (len(bins) > 3)
            most = max(bins, key=lambda one: abs(one.relative or 0))
            size = f"{percent(abs(most.relative))} " if most.relative else ""
            caveat = f"the challenger is {size}worse {comparison.lead_times[most.name]}" * (verdict == "worse")
            yield Finding(f"Taken alone, the challenger is {verdict} in {', '.join(names)}{more}.", caveat)


def _stretches(comparison: Comparison) -> tuple[Difference, ...]:
    """The bins, or the halves of a horizon that is one bin."""
    return comparison.halves or comparison.bins


def _much_worse(comparison: Comparison) -> list[Difference]:
    """For a winner: the bins where it is far behind, though too noisy to be sure of."""
    winning = np.sign(comparison.overall.difference or 0)
    bins = [
        one
        for one in _stretches(comparison)
        if winning * (one.difference or 0) < 0 and abs(one.relative or 0) >= MUCH_WORSE
    ]
    return bins if sum(one.rows for one in bins) >= NOTABLE_SHARE * comparison.rows else []
