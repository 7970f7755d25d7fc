"""A forecaster against the naive forecast, or against the baseline that the user named."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite

import numpy as np

from aheadscore.metrics import SKILL
from aheadscore.pages.findings import LEVEL, NOTABLE_MISSING, weak_bins
from aheadscore.pages.rendering import Assessment, Finding, Tile
from aheadscore.pages.view import View
from aheadscore.pages.words import against, error_change, figure, ranges, sentence
from aheadscore.results.figures import percent
from aheadscore.results.lead_times import lead_time

CLEAN_CUT = 0.8
"""A model is good up to a step if it wins this share of the steps before it, and loses as many after it."""


def against_naive(view: View) -> Assessment:
    skill, naive = view.value(SKILL), f"the {view.naive}"
    if not isfinite(skill):
        return without_baseline(view)
    findings, tiles = [], [Tile(sentence(SKILL.label), figure(skill), f"0 is {naive}, 1 is perfect")]
    for text, reach in _reach(view):
        findings.append(Finding(text))
        tiles.append(Tile(f"Beats {naive}", reach, f"the horizon is {view.distance(view.horizon)}"))
    if (paired := view.paired_share) <= 1 - NOTABLE_MISSING:
        text = f"The {view.naive} has a forecast for {percent(paired)} of the rows, and only those are compared."
        findings.append(Finding(text, "few rows could be compared" * (paired < 0.5)))
    findings += _losing_series(view)
    if abs(skill) < LEVEL:
        return Assessment("mixed", f"About level with {naive}", findings, tiles)
    if skill > 0:
        bins = view.side("bin").sums
        findings += weak_bins(view, bins["pairedAbsError"] > bins["naiveAbsError"], f"more error than {naive}")
        findings += _weak_half(view)
    return Assessment("good" if skill > 0 else "bad", against(skill, view.naive), findings, tiles)


def _weak_half(view: View) -> Iterator[Finding]:
    """A horizon that is one bin has no weak bin to show, so its halves are looked at."""
    if len(view.lead_times) != 1 or view.horizon < 2:
        return
    sums, middle = view.side("samplesAhead").sums, view.horizon // 2
    for first, last in ((1, middle), (middle + 1, view.horizon)):
        own = (view.steps >= first) & (view.steps <= last)
        skill = float(SKILL.evaluate({term: values[own].sum() for term, values in sums.items()})[SKILL.name])
        if skill <= -LEVEL:
            ahead = lead_time(first, last, view.report.settings["freq"])
            yield Finding(f"{against(skill, view.naive)}, {ahead}.", f"weak {ahead}")


def _losing_series(view: View) -> Iterator[Finding]:
    losing, compared = len(view.losing_series), view.compared_series
    if losing and compared > 1:
        worst = view.names(view.losing_series.head(1))[0]
        named = f"“{worst}”" if losing == 1 else f"{percent(losing / compared)}, and worst is “{worst}”"
        text = f"{losing:,} of {compared:,} series lose{'s' * (losing == 1)} to the {view.naive}: that is {named}."
        yield Finding(text, f"most series lose to the {view.naive}" * (losing > compared / 2))


def without_baseline(view: View) -> Assessment:
    if view.total("naiveAbsError:rows") > 0 and view.total("naiveAbsError") == 0:
        error = view.mean("pairedAbsError")
        finding = f"On the rows where it has a forecast, the model's mean absolute error is {figure(error)}."
        return Assessment("bad" if error else "neutral", f"The {view.naive} makes no error here", [Finding(finding)])
    if view.classifies:
        reason = "The chosen metrics have no baseline to be judged against."
    elif view.report.settings["columns"]["forecast"] is None:
        reason = f"There is no point forecast to compare with the {view.naive}."
    elif view.baseline_col and SKILL.name in view.report.settings["metrics"]:
        reason = f"The column {view.baseline_col!r} has no forecast for these rows."
    elif SKILL.name in view.report.settings["metrics"]:
        reason = f"The {view.naive} has no forecast for these rows: it needs their origins, and actuals before them."
    else:
        reason = f"There is no comparison with the {view.naive}, because {SKILL.label} is not among the metrics."
    loss = view.mean(view.report.sum_tables.loss)
    headline = f"The {view.loss} is {figure(loss)}" if isfinite(loss) else "No baseline to judge by"
    return Assessment("neutral", headline, [Finding(reason)])


def _reach(view: View) -> Iterator[tuple[str, str]]:
    """How far ahead the model beats the naive: a sentence, and a few words for a tile."""
    sums = view.side("samplesAhead").sums
    paired = sums["naiveAbsError:rows"] > 0
    steps, naive, model = view.steps[paired], sums["naiveAbsError"][paired], sums["pairedAbsError"][paired]
    if len(steps) < 2:
        return
    wins = model < naive
    # The lead is greatest here, so the later steps, taken together, add nothing to it.
    cut = int((naive - model).cumsum().argmax()) + 1
    if wins.all():
        far = view.distance(steps[-1])
        which = "every step" if len(steps) == np.count_nonzero(sums["rows"]) else "every step compared"
        yield f"The model beats the {view.naive} at {which}, up to {far} ahead.", f"Up to {far}"
    elif not wins.any():
        yield f"The model beats the {view.naive} at none of the {len(steps):,} steps.", "At no step"
    elif wins[0] and naive[cut:].sum() > 0 and min(wins[:cut].mean(), 1 - wins[cut:].mean()) >= CLEAN_CUT:
        near, beyond = (
            error_change(model[part].sum() / naive[part].sum() - 1) for part in (slice(cut), slice(cut, None))
        )
        far = view.distance(steps[cut - 1])
        yield f"Against the {view.naive}, the model has {near} up to {far} ahead, and {beyond} beyond.", f"Up to {far}"
    else:
        share, lost = f"{wins.sum():,} of {len(steps):,} steps", steps[~wins]
        yield (
            f"The model beats the {view.naive} at {share}, but not at step{'s' * (len(lost) > 1)} {ranges(lost)}.",
            share,
        )
