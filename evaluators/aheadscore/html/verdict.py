"""What a report comes to, in plain words. Each sentence states the figures that it rests on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import isfinite

import numpy as np

from aheadscore.errors import plural
from aheadscore.html.rendering import Tile, Tone
from aheadscore.html.view import View
from aheadscore.html.words import error_change, figure, moment, percent, ranges
from aheadscore.report.notes import SAMPLE_WORDS

LEVEL = 0.02
"""A skill this near 0, or an AUC this near 0.5, is no lead."""
FEW_ROWS = 30
NOTABLE_BIAS = 0.25
"""As a share of the mean absolute error."""
COVERAGE_SLACK = 0.05
NOTABLE_RATIO = 2
"""A series or period is named if its error is this many times its due."""
MOST_TILES = 4


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    findings: list[str] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)


def judge(view: View) -> Verdict:
    if not view.samples:
        return Verdict("neutral", "Nothing was scored", ["No row has both a forecast and an actual.", *_gaps(view)])
    verdict = _classifier(view) if view.classifies else _forecaster(view)
    doubts = [*_doubts(view), *_miscoverage(view)]
    findings = [*verdict.findings, *_growth(view), *doubts, *_bias(view), *_culprits(view), *_gaps(view)]
    tiles = [*_lead_tile(view), *verdict.tiles, *_more_tiles(view)][:MOST_TILES]
    tone = "mixed" if verdict.tone == "good" and doubts else verdict.tone
    headline = verdict.headline + (", in-sample" if view.sample == "inSample" else "")
    return replace(verdict, tone=tone, headline=headline, findings=findings, tiles=tiles)


def _forecaster(view: View) -> Verdict:
    skill, naive = view.value("skill"), f"the {view.naive}"
    if not isfinite(skill):
        return _without_baseline(view)
    season = view.distance(view.report.settings["season"])
    repeats = "the last known actual" if view.naive == "naive" else f"the last known {season}"
    findings = [f"The baseline is {naive}, which repeats {repeats}."]
    tone: Tone = "good" if skill >= LEVEL else "bad" if skill <= -LEVEL else "mixed"
    headline = f"{error_change(-skill).capitalize()} {'of' if skill <= -1 else 'than'} {naive}"
    if tone == "mixed":
        headline = f"About level with {naive}"
    if (paired := view.total("naiveAbsError:rows") / view.rows) < 1:
        findings[0] += f" It has a forecast for {percent(paired)} of the rows, and only those are compared."
    if tone == "good" and (paired < 0.5 or (view.side("bin").values["skill"]["skill"] <= 0).any()):
        tone, headline = "mixed", headline + (", on a minority of rows" if paired < 0.5 else ", but not in every bin")
    tiles = [Tile("Skill", figure(skill), f"0 is {naive}, 1 is perfect")]
    for sentence, reach in _reach(view):
        findings.insert(0, sentence)
        tiles.append(Tile("Beats the baseline", reach, f"of a horizon of {view.distance(view.steps[-1])}"))
    return Verdict(tone, headline, findings, tiles)


def _without_baseline(view: View) -> Verdict:
    if view.total("naiveAbsError:rows") > 0 and view.total("naiveAbsError") == 0:
        error = view.total("pairedAbsError") / view.total("pairedAbsError:rows")
        finding = f"On the rows where it has a forecast, the model's mean absolute error is {figure(error)}."
        return Verdict("bad" if error else "neutral", f"The {view.naive} makes no error here", [finding])
    if view.classifies:
        reason = "The chosen metrics have no baseline to be judged against."
    elif view.report.settings["columns"]["forecast"] is None:
        reason = f"There is no point forecast to compare with the {view.naive}."
    elif "skill" in view.report.settings["metrics"]:
        reason = f"The {view.naive} has no forecast for these rows: it needs their origins, and actuals before them."
    else:
        reason = f"There is no comparison with the {view.naive}, because skill is not among the metrics."
    loss = view.total(view.report.tally.loss) / (view.total(f"{view.report.tally.loss}:rows") or np.nan)
    headline = f"The {view.loss} is {figure(loss)}" if isfinite(loss) else "No baseline to judge by"
    return Verdict("neutral", headline, [reason])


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
        yield f"The model beats the baseline at {which}, up to {far} ahead.", f"Up to {far}"
    elif not wins.any():
        yield f"The model beats the baseline at none of the {len(steps):,} steps.", "At no step"
    elif wins[0] and wins[:cut].mean() >= 0.8 and naive[cut:].sum() > 0:
        near, beyond = (
            error_change(model[part].sum() / naive[part].sum() - 1) for part in (slice(cut), slice(cut, None))
        )
        far = view.distance(steps[cut - 1])
        yield f"Against the baseline, the model has {near} up to {far} ahead, and {beyond} beyond.", f"Up to {far}"
    else:
        share, lost = f"{wins.sum():,} of {len(steps):,} steps", steps[~wins]
        yield f"The model beats the baseline at {share}, but not at step{'s' * (len(lost) > 1)} {ranges(lost)}.", share


def _classifier(view: View) -> Verdict:
    auc, accuracy = view.value("AUC"), 1 - view.total("wrong") / view.rows
    found, missed, false = map(view.total, ("truePositive", "falseNegative", "falsePositive"))
    positives = found + missed
    findings, beats_guess = [], None
    if 0 < positives < view.rows:
        guess = max(positives, view.rows - positives) / view.rows
        beats_guess = view.total("wrong") < min(positives, view.rows - positives)
        common = "positive" if 2 * positives > view.rows else "negative"
        findings = [
            f"The model is right on {percent(accuracy, 1)} of rows; always answering {common} would be right on "
            f"{percent(guess, 1)}.",
            f"It finds {found:,.0f} of {plural(int(positives), 'positive')} ({percent(found / positives)}), with "
            f"{plural(int(false), 'false alarm')}.",
        ]
    tiles = [Tile("Positive rows", percent(positives / view.rows, 1), "the base rate")] if isfinite(positives) else []
    if isfinite(auc):
        findings.insert(0, f"A positive row outscores a negative one {percent(auc)} of the time; chance is 50%.")
        if auc < 0.5 + LEVEL:
            return Verdict("bad", "No better than chance at ranking the classes", findings, tiles)
        if beats_guess is False:
            headline = "Ranks better than chance, but at this threshold does not beat the commoner class"
            return Verdict("mixed", headline, findings, tiles)
        return Verdict("good", "Tells the classes apart better than chance", findings, tiles)
    if beats_guess is not None:
        headline = f"{'More' if beats_guess else 'No more'} accurate than always answering the commoner class"
        return Verdict("good" if beats_guess else "bad", headline, findings, tiles)
    if isfinite(positives):
        finding = f"Every actual is {'positive' if positives else 'negative'}, so the classes cannot be told apart."
        return Verdict("neutral", f"Right on {percent(accuracy, 1)} of rows", [finding], tiles)
    return _without_baseline(view)


def _growth(view: View) -> Iterator[str]:
    for lead in view.defined[:1]:
        values = lead.of(view.side("samplesAhead"))
        if len(known := np.flatnonzero(np.isfinite(values))) > 1:
            near, far = (
                f"{figure(values[i], lead.metric.unit)} at {view.distance(view.steps[i])}" for i in known[[0, -1]]
            )
            yield f"Its {lead.name} is {near} ahead and {far}."


def _doubts(view: View) -> Iterator[str]:
    if view.sample == "inSample":
        yield "Only in-sample rows were scored. The model has seen them, so expect it to do worse on new ones."
    if view.rows < FEW_ROWS:
        yield f"This rests on only {plural(view.rows, 'row')}."
    if missing := view.report.counts[view.sample]["missingForecast"]:
        yield f"The model gave no forecast for {plural(missing, 'row')}."


def _miscoverage(view: View) -> Iterator[str]:
    misses = [(view.value(one.name) - target, target) for one in view.coverages if (target := one.metric.target)]
    miss, target = max(misses, key=lambda pair: abs(pair[0]), default=(0, 0))
    if abs(miss) > COVERAGE_SLACK:
        fault = "narrow" if miss < 0 else "wide"
        yield f"The {100 * target:g}% interval is too {fault}: it holds {percent(target + miss)} of the actuals."


def _bias(view: View) -> Iterator[str]:
    if abs(bias := view.value("bias")) > NOTABLE_BIAS * view.total("absError") / view.rows:
        yield f"The forecasts run {'high' if bias > 0 else 'low'}, by {figure(abs(bias))} on average."


def _culprits(view: View) -> Iterator[str]:
    tally = view.report.tally
    if not 0 < (total := view.total(tally.loss)) < np.inf:
        return
    few = view.worst_series.head(max(1, len(view.series) // 10))
    share = few[tally.loss].sum() / total
    if share >= NOTABLE_RATIO * len(few) / len(view.series):
        name = f"“{view.names(few)[0]}”"
        subject = f"The series {name} carries" if len(few) == 1 else f"The worst {len(few)}, led by {name}, carry"
        yield f"{subject} {percent(share)} of the error of {len(view.series):,} series."
    periods = view.own(tally.periods)
    ratios = periods["loss"].to_numpy() / periods["rows"].to_numpy() / (total / view.rows)
    if not view.classifies and ratios.max() >= NOTABLE_RATIO:
        when = moment(int(periods["time"].iloc[ratios.argmax()]), tally.dated)
        yield f"The error peaks around {when}, at {ratios.max():,.1f} times its mean."


def _gaps(view: View) -> Iterator[str]:
    for sample, words in SAMPLE_WORDS.items():
        counts = view.report.counts[sample]
        if waiting := counts["missingActual"]:
            yield f"Waiting for an actual: {plural(waiting, f'{words} row')} ({percent(waiting / counts['rows'])})."


def _lead_tile(view: View) -> Iterator[Tile]:
    for lead in view.defined[:1]:
        value = figure(lead.of(view.side("all"))[0], lead.metric.unit)
        yield Tile(lead.name, value, f"over {plural(view.rows, f'{SAMPLE_WORDS[view.sample]} row')}")


def _more_tiles(view: View) -> Iterator[Tile]:
    """The caller's own metrics come first."""
    notes = {one.name: f"should be {one.metric.target:g}" for one in view.coverages[-1:]}
    notes |= {"mase": "error over the series' scale", "bias": "forecast minus actual"}
    notes |= {"accuracy": "share classified correctly", "recall": "share of positives found"}
    others = {one.name: one for one in view.defined[1:]}
    for one in [*(one for one in others.values() if not one.metric.needs), *(others[n] for n in notes if n in others)]:
        value = figure(one.of(view.side("all"))[0], one.metric.unit)
        yield Tile(one.name, value, notes.get(one.name, one.metric.description))
