"""A forecaster against the naive forecast, or against the baseline that the user named."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite

import numpy as np

from aheadscore.metrics import SKILL
from aheadscore.results.figures import percent
from aheadscore.results.findings.finding import LEVEL_WITH, NOTABLE_MISSING, NOTABLE_SHARE, Assessment, Finding, Tile
from aheadscore.results.findings.of_report import weak_bins
from aheadscore.results.lead_times import lead_time
from aheadscore.results.view import ERROR_SHARE, WEIGHT_SHARE, ReportView
from aheadscore.results.words import against, clip, error_change, few_names, figure, ranges, sentence


def against_naive(view: ReportView) -> Assessment:
    skill, naive = view.value(SKILL), f"the {view.naive}"
    if not isfinite(skill):
        return without_baseline(view)
    findings, tiles = [], [Tile(sentence(SKILL.label), figure(skill), f"0 is {naive}, 1 is perfect")]
    for text, reach in _reach(view):
        findings.append(Finding(text, kind="reach"))
        tiles.append(Tile(f"Beats {naive}", reach, f"the horizon is {view.distance(view.horizon)}"))
    if (paired := view.paired_share) <= 1 - NOTABLE_MISSING:
        text = f"The {view.naive} has a forecast for {percent(paired)} of the rows, and only those are compared."
        findings.append(Finding(text, "few rows could be compared" * (paired < 0.5), "few-compared"))
    findings += [*_losing_series(view), *_losing_segments(view), *_losing_levels(view)]
    if skill < LEVEL_WITH:
        words = against(skill, view.naive)
        findings.insert(0, Finding(f"{words}, over all rows.", words.lower(), "naive"))
    if abs(skill) < LEVEL_WITH:
        return Assessment("mixed", f"About level with {naive}", findings, tiles)
    if skill > 0:
        bins = view.side("bin").sums
        findings += weak_bins(view, bins["pairedAbsError"] > bins["naiveAbsError"], f"more error than {naive}")
        findings += _weak_half(view)
    return Assessment("good" if skill > 0 else "bad", against(skill, view.naive), findings, tiles)


def _weak_half(view: ReportView) -> Iterator[Finding]:
    """A horizon that is one bin has no weak bin to show, so its halves are looked at."""
    if len(view.lead_times) != 1 or view.horizon < 2:
        return
    sums, middle = view.side("samplesAhead").sums, view.horizon // 2
    for first, last in ((1, middle), (middle + 1, view.horizon)):
        own = (view.steps >= first) & (view.steps <= last)
        skill = float(SKILL.evaluate({term: values[own].sum() for term, values in sums.items()})[SKILL.name])
        if skill <= -LEVEL_WITH:
            ahead = lead_time(first, last, view.report.settings["freq"])
            yield Finding(f"{against(skill, view.naive)}, {ahead}.", f"weak {ahead}", "bin")


def _losing_series(view: ReportView) -> Iterator[Finding]:
    """How many series lose. On a short record the losers are mostly unlucky, so only a clear one is named."""
    losing, clear, compared = len(view.losing_series), view.clear_losers, view.compared_series
    if losing and compared > 1:
        text = f"{losing:,} of {compared:,} series lose{'s' * (losing == 1)} to the {view.naive}"
        if not len(clear):
            yield Finding(f"{text}, but none is shown to lose by more than chance.", kind="series")
            return
        text += f", {len(clear):,} by more than chance; the worst is “{view.names(clear.head(1))[0]}”."
        yield Finding(text, f"most series lose to the {view.naive}" * (len(clear) > compared / 2), "losing-series")


def _losing_segments(view: ReportView) -> Iterator[Finding]:
    """The segments that lose to the naive, those with the most error first."""
    for key, frame in view.segments.items():
        weak = frame[frame[SKILL.name] <= -LEVEL_WITH].sort_values(ERROR_SHARE, ascending=False)
        if len(weak) and len(frame) > 1:  # a lone segment is all rows
            where = f"{len(weak):,} of {len(frame):,} segments by {clip(key, 40)}"
            weight, error = weak[WEIGHT_SHARE].sum(), weak[ERROR_SHARE].sum()
            text = f"The model has more error than the {view.naive} in {where}: {few_names(weak.iloc[:, 0])}. "
            text += f"That is {percent(weight)} of the weight and {percent(error)} of the error."
            yield Finding(text, f"loses in {where}" * bool(max(weight, error) >= NOTABLE_SHARE), "segment")


def _losing_levels(view: ReportView) -> Iterator[Finding]:
    for name, level in view.report.sum_tables.levels.items():
        totals = view.own(level.cells).sum()
        if "naiveAbsError" in totals and (skill := float(SKILL.evaluate(totals)[SKILL.name])) <= -LEVEL_WITH:
            where = f"at the level {clip(name, 40)}"
            yield Finding(f"{against(skill, view.naive)}, {where}.", f"loses to the {view.naive} {where}", "segment")


def without_baseline(view: ReportView) -> Assessment:
    if view.total("naiveAbsError:rows") > 0 and view.total("naiveAbsError") == 0:
        error = view.mean("pairedAbsError")
        finding = f"On the rows where it has a forecast, the model's mean absolute error is {figure(error)}."
        return Assessment(
            "bad" if error else "neutral",
            f"The {view.naive} makes no error here",
            [Finding(finding, "the naive is flawless" * bool(error), "naive")],
        )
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
    return Assessment("neutral", headline, [Finding(reason, kind="no-baseline")])


def _reach(view: ReportView) -> Iterator[tuple[str, str]]:
    """How far ahead the model beats the naive: a sentence, and a few words for a tile.

    A limit is named only where the likely range of skill goes from above 0 to below it.
    """
    sums = view.side("samplesAhead").sums
    paired = sums["naiveAbsError:rows"] > 0
    steps, naive, model = view.steps[paired], sums["naiveAbsError"][paired], sums["pairedAbsError"][paired]
    if len(steps) < 2:
        return
    wins = model < naive
    if wins.all():
        far = view.distance(steps[-1])
        which = "every step" if len(steps) == np.count_nonzero(sums["rows"]) else "every step compared"
        yield f"The model beats the {view.naive} at {which}, up to {far} ahead.", f"Up to {far}"
        return
    if not wins.any():
        yield f"The model beats the {view.naive} at none of the {len(steps):,} steps.", "At no step"
        return
    low, high = (ends[paired] for ends in view.skill_band)
    clear_lead, clear_losses = int(np.logical_and.accumulate(low > 0).sum()), high < 0
    if clear_lead and clear_losses.any() and not (low[(turn := int(clear_losses.argmax())) :] > 0).any():
        near, beyond = (
            error_change(model[part].sum() / naive[part].sum() - 1) for part in (slice(clear_lead), slice(turn, None))
        )
        far, lost = view.distance(steps[clear_lead - 1]), view.distance(steps[turn])
        yield (
            f"Against the {view.naive}, the model has {near} up to {far} ahead, and {beyond} from {lost} on.",
            f"Up to {far}",
        )
    else:
        share, lost_steps = f"{wins.sum():,} of {len(steps):,} steps", steps[clear_losses]
        rest = "At the others it is not shown to lose by more than chance."
        if len(lost_steps):
            rest = f"It clearly loses at step{'s' * (len(lost_steps) > 1)} {ranges(lost_steps)}."
        yield f"The model beats the {view.naive} at {share}. {rest}", share
