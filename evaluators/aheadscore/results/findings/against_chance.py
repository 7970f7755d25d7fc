"""A classifier against chance, and against always giving the commoner answer."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite

import numpy as np

from aheadscore.errors import plural
from aheadscore.metrics import AUC
from aheadscore.results.figures import percent
from aheadscore.results.findings.against_naive import without_baseline
from aheadscore.results.findings.finding import LEVEL_WITH, Assessment, Finding, Tile, Tone
from aheadscore.results.findings.of_report import weak_bins
from aheadscore.results.view import Confusion, ReportView

FEW_FOUND = 0.25
"""A classifier that gets a smaller share of the rarer class right is of little use at its threshold."""
FAIR_AUC = 0.7
AUC_WORDS: tuple[tuple[float, Tone, str], ...] = (
    (0.8, "good", "Tells the classes apart well"),
    (FAIR_AUC, "good", "Tells the classes apart fairly well"),
    (0.5 + LEVEL_WITH, "mixed", "Tells the classes apart only weakly"),
    (0.5 - LEVEL_WITH, "bad", "About level with chance"),
    (0, "bad", "Worse than chance: check which class is positive"),
)


def against_chance(view: ReportView) -> Assessment:
    auc, counts = view.value(AUC), view.confusion
    findings, tiles = list[Finding](), list[Tile]()
    if counts:
        tiles.append(Tile("Positive rows", percent(counts.positives / view.rows, 1), "the base rate"))
        if not counts.rare:
            text = f"Every actual is {counts.common_class}, so the classes cannot be told apart."
            right = percent(1 - counts.wrong / view.rows, 1)
            return Assessment("neutral", f"Right on {right} of rows", [Finding(text, kind="one-class")], tiles)
        findings += _at_the_threshold(view, counts)
    if not isfinite(auc):
        if not counts:
            return without_baseline(view)
        wins = counts.wrong < counts.rare
        headline = f"{'More' if wins else 'No more'} accurate than always answering {counts.common_class}"
        return Assessment("good" if wins else "bad", headline, findings, tiles)
    tone, headline = next((tone, headline) for least, tone, headline in AUC_WORDS if auc >= least)
    text = f"A positive row outscores a negative one {percent(auc)} of the time; chance is 50%."
    findings.insert(0, Finding(text, headline.lower() * (tone != "good"), "chance"))
    if tone == "good":
        weak = view.values(AUC, "bin") < 0.5 + LEVEL_WITH
        findings += weak_bins(view, weak, f"an {AUC.label} near or below chance")
        tiles = [*_ranking_reach(view), *tiles]
    return Assessment(tone, headline, findings, tiles)


def _at_the_threshold(view: ReportView, counts: Confusion) -> Iterator[Finding]:
    positives, alarms = plural(counts.positives, "positive"), plural(counts.false_alarms, "false alarm")
    found, rare = (
        (counts.found, "positive") if counts.common_class == "negative" else (counts.rightly_negative, "negative")
    )
    few = f"finds {f'only {found:,}' if found else 'none'} of {plural(counts.rare, rare)}"
    yield Finding(
        f"It finds {counts.found:,} of {positives}, with {alarms}.",
        few * (found < FEW_FOUND * counts.rare),
        "threshold",
    )

    guess = f"always answering {counts.common_class}"
    right, guessed = _told_apart(1 - counts.wrong / view.rows, 1 - counts.rare / view.rows)
    futile = counts.wrong >= counts.rare and not _pays(view, counts)
    text = f"The model is right on {right} of rows; {guess} would be right on {guessed}."
    yield Finding(text, f"no more accurate than {guess}" * futile, "accuracy")


def _told_apart(share: float, other: float) -> tuple[str, str]:
    """Two shares, with as many decimals as show that they differ."""
    pairs = [(percent(share, decimals), percent(other, decimals)) for decimals in range(1, 7)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def _pays(view: ReportView, counts: Confusion) -> bool:
    """Whether the model beats both constant answers at the costs that its threshold implies.

    To act on a probability of 0.1 is to say that a miss costs nine false alarms, which accuracy counts as equal.
    """
    if view.report.settings["scores"] != "probabilities":
        return False
    alarm = view.report.settings["threshold"]
    cost = alarm * counts.false_alarms + (1 - alarm) * counts.missed
    return cost < min((1 - alarm) * counts.positives, alarm * counts.negatives)


def _ranking_reach(view: ReportView) -> Iterator[Tile]:
    auc = view.values(AUC, "samplesAhead")
    steps, fair = view.steps[np.isfinite(auc)], auc[np.isfinite(auc)] >= FAIR_AUC
    if len(steps) > 1 and fair[0]:
        far = view.distance(steps[np.logical_and.accumulate(fair)][-1])
        yield Tile(
            f"{AUC.label} of {FAIR_AUC} or more", f"Up to {far}", f"the horizon is {view.distance(view.horizon)}"
        )
