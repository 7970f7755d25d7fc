"""What a report comes to, in plain words. Each sentence states the figures that it rests on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isfinite, sqrt

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import plural
from aheadscore.pages.rendering import Finding, Tile, Tone
from aheadscore.pages.view import Measure, View
from aheadscore.pages.words import error_change, figure, moment, ranges, sentence
from aheadscore.results.figures import percent
from aheadscore.results.notes import SAMPLE_WORDS

LEVEL = 0.02
"""A skill this near 0, or an AUC this near 0.5, is no lead."""
FEW_ROWS = 30
CLEAN_CUT = 0.8
"""A model is good up to a step if it wins this share of the steps before it, and loses as many after it."""
NOTABLE_BIAS = 0.25
"""As a share of the mean absolute error."""
COVERAGE_SLACK = 0.05
NOTABLE_RATIO = 2
"""A series or period is named if its error is this many times the usual."""
NOTABLE_MISSING = 0.01
"""A smaller share of rows without a forecast, an actual or a naive does not qualify the verdict."""
FAIR_AUC = 0.7
AUC_WORDS: tuple[tuple[float, Tone, str], ...] = (
    (0.8, "good", "Tells the classes apart well"),
    (FAIR_AUC, "good", "Tells the classes apart fairly well"),
    (0.5 + LEVEL, "mixed", "Tells the classes apart only weakly"),
    (0.5 - LEVEL, "bad", "About level with chance"),
    (0, "bad", "Worse than chance: check which class is positive"),
)
MOST_TILES = 4
TILE_NOTES = {
    "mase": "error over the series' own scale",
    "bias": "forecast minus actual",
    "accuracy": "share classified correctly",
    "recall": "share of positives found",
}


@dataclass(frozen=True)
class Assessment:
    tone: Tone
    headline: str
    findings: Sequence[Finding] = ()
    tiles: Sequence[Tile] = ()


def judge(view: View) -> Assessment:
    """The model against its baseline, then whatever qualifies that, then where the error lies."""
    if not view.samples:
        return Assessment(
            "neutral", "Nothing was scored", [Finding("No row has both a forecast and an actual."), *_gaps(view)]
        )
    verdict = _classifier(view) if view.classifies else _forecaster(view)
    checks = (_growth, _evidence, _miscoverage, _bias, _culprits, _gaps)
    findings = [*verdict.findings, *(finding for check in checks for finding in check(view))]
    findings.sort(key=lambda finding: not finding.caveat)
    tiles = [*_lead_tile(view), *verdict.tiles, *_more_tiles(view)][:MOST_TILES]
    caveat = next((finding.caveat for finding in findings if finding.caveat), "")
    if verdict.tone == "good" and caveat:
        return Assessment("mixed", f"{verdict.headline}, but {caveat}", findings, tiles)
    return replace(verdict, findings=findings, tiles=tiles)


def _forecaster(view: View) -> Assessment:
    skill, naive = view.value("skill"), f"the {view.naive}"
    if not isfinite(skill):
        return _without_baseline(view)
    findings, tiles = [], [Tile("Skill", figure(skill), "0 is the naive, 1 is perfect")]
    for text, reach in _reach(view):
        findings.append(Finding(text))
        tiles.append(Tile("Beats the naive", reach, f"the horizon is {view.distance(view.horizon)}"))
    if (paired := view.total("naiveAbsError:rows") / view.rows) <= 1 - NOTABLE_MISSING:
        text = f"The {view.naive} has a forecast for {percent(paired)} of the rows, and only those are compared."
        findings.append(Finding(text, "few rows could be compared" * (paired < 0.5)))
    if abs(skill) < LEVEL:
        return Assessment("mixed", f"About level with {naive}", findings, tiles)
    if skill > 0:
        bins = view.side("bin").sums
        findings += _weak_bins(view, bins["pairedAbsError"] > bins["naiveAbsError"], f"more error than {naive}")
    headline = f"{sentence(error_change(-skill))} {'of' if skill <= -1 else 'than'} {naive}"
    return Assessment("good" if skill > 0 else "bad", headline, findings, tiles)


def _weak_bins(view: View, weak: Array, fault: str) -> Iterator[Finding]:
    if names := [view.side("bin").names[i] for i in np.flatnonzero(weak)]:
        where = names[0] if len(names) == 1 else f"{len(names):,} bins, the first being {names[0]}"
        yield Finding(f"The model has {fault} in {where}.", "not in every bin")


def _without_baseline(view: View) -> Assessment:
    if view.total("naiveAbsError:rows") > 0 and view.total("naiveAbsError") == 0:
        error = view.total("pairedAbsError") / view.total("pairedAbsError:rows")
        finding = f"On the rows where it has a forecast, the model's mean absolute error is {figure(error)}."
        return Assessment("bad" if error else "neutral", f"The {view.naive} makes no error here", [Finding(finding)])
    if view.classifies:
        reason = "The chosen metrics have no baseline to be judged against."
    elif view.report.settings["columns"]["forecast"] is None:
        reason = f"There is no point forecast to compare with the {view.naive}."
    elif "skill" in view.report.settings["metrics"]:
        reason = f"The {view.naive} has no forecast for these rows: it needs their origins, and actuals before them."
    else:
        reason = f"There is no comparison with the {view.naive}, because skill is not among the metrics."
    loss = view.total(view.report.sum_tables.loss) / (view.total(f"{view.report.sum_tables.loss}:rows") or np.nan)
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


def _classifier(view: View) -> Assessment:
    auc, wrong = view.value("AUC"), view.total("wrong")
    found, missed, false = map(view.total, ("truePositive", "falseNegative", "falsePositive"))
    positives, right = found + missed, percent(1 - wrong / view.rows, 1)
    tiles = [Tile("Positive rows", percent(positives / view.rows, 1), "the base rate")] if isfinite(positives) else []
    if positives in (0, view.rows):
        text = f"Every actual is {'positive' if positives else 'negative'}, so the classes cannot be told apart."
        return Assessment("neutral", f"Right on {right} of rows", [Finding(text)], tiles)
    rare = min(positives, view.rows - positives)
    guess = f"always answering {'negative' if rare == positives else 'positive'}"
    findings = []
    if isfinite(positives):
        accuracy = (
            f"The model is right on {right} of rows; {guess} would be right on {percent(1 - rare / view.rows, 1)}."
        )
        recall = (
            f"It finds {found:,.0f} of {plural(int(positives), 'positive')}, with {plural(int(false), 'false alarm')}."
        )
        futile = wrong >= rare and not _pays(view, found, missed, false)
        findings = [Finding(accuracy, f"is no more accurate than {guess}" * futile), Finding(recall)]
    if not isfinite(auc):
        if not findings:
            return _without_baseline(view)
        headline = f"{'More' if wrong < rare else 'No more'} accurate than {guess}"
        return Assessment("good" if wrong < rare else "bad", headline, findings, tiles)
    findings.insert(0, Finding(f"A positive row outscores a negative one {percent(auc)} of the time; chance is 50%."))
    tone, headline = next((tone, headline) for least, tone, headline in AUC_WORDS if auc >= least)
    if tone == "good":
        findings += _weak_bins(view, view.side("bin").values["AUC"]["AUC"] < 0.5 + LEVEL, "an AUC near or below chance")
        tiles = [*_ranking_reach(view), *tiles]
    return Assessment(tone, headline, findings, tiles)


def _pays(view: View, found: float, missed: float, false: float) -> bool:
    """Whether the model beats both constant answers at the costs that its threshold implies.

    To act on a probability of 0.1 is to say that a miss costs nine false alarms, which accuracy counts as equal.
    """
    if view.report.settings["scores"] != "probabilities":
        return False
    alarm, positives = view.report.settings["threshold"], found + missed
    return alarm * false + (1 - alarm) * missed < min((1 - alarm) * positives, alarm * (view.rows - positives))


def _ranking_reach(view: View) -> Iterator[Tile]:
    auc = view.side("samplesAhead").values["AUC"]["AUC"]
    steps, fair = view.steps[np.isfinite(auc)], auc[np.isfinite(auc)] >= FAIR_AUC
    if len(steps) > 1 and fair[0]:
        far = view.distance(steps[np.logical_and.accumulate(fair)][-1])
        yield Tile(f"AUC of {FAIR_AUC} or more", f"Up to {far}", f"the horizon is {view.distance(view.horizon)}")


def _growth(view: View) -> Iterator[Finding]:
    for lead in view.defined[:1]:
        values = lead.of(view.side("samplesAhead"))
        if len(known := np.flatnonzero(np.isfinite(values))) > 1:
            ends = np.unique(known[[values[known].argmin(), values[known].argmax()]])
            texts = [f"{figure(values[i], lead.metric.unit)} at {view.distance(view.steps[i])}" for i in ends]
            if len(texts) > 1:
                yield Finding(f"Its {lead.label} ranges from {texts[0]} ahead to {texts[1]}.")


def _evidence(view: View) -> Iterator[Finding]:
    if view.sample == "inSample":
        text = "Only in-sample rows were scored. The model has seen them, so expect it to do worse on new ones."
        yield Finding(text, "only in-sample")
    if view.rows < FEW_ROWS:
        yield Finding(f"This rests on only {plural(view.rows, 'row')}.", "on few rows")
    counts = view.report.counts[view.sample]
    if missing := counts["missingForecast"]:
        text = f"The model gave no forecast for {plural(missing, 'row')} ({percent(missing / counts['rows'])})."
        yield Finding(text, "forecasts are missing" * (missing >= NOTABLE_MISSING * counts["rows"]))


def _miscoverage(view: View) -> Iterator[Finding]:
    """The interval that is furthest from its level, if that is more than a little and more than chance explains."""
    misses = []
    for name, target in ((one.name, one.metric.target) for one in view.coverages if one.metric.target):
        slack = max(min(COVERAGE_SLACK, (1 - target) / 2), 2 * sqrt(target * (1 - target) / view.rows))
        misses.append((abs(view.value(name) - target) / slack, view.value(name), target))
    excess, held, target = max(misses, default=(0, 0, 0))
    if excess > 1:
        fault = f"{100 * target:g}% interval is too {'narrow' if held < target else 'wide'}"
        yield Finding(f"The {fault}: it holds {percent(held)} of the actuals.", f"the {fault}")
    if crossed := view.report.counts[view.sample]["crossedQuantiles"]:
        yield Finding(f"The quantiles are out of order in {plural(crossed, 'row')} ({percent(crossed / view.rows)}).")


def _bias(view: View) -> Iterator[Finding]:
    if abs(bias := view.value("bias")) > NOTABLE_BIAS * view.total("absError") / view.rows:
        yield Finding(f"The forecasts run {'high' if bias > 0 else 'low'}, by {figure(abs(bias))} on average.")


def _culprits(view: View) -> Iterator[Finding]:
    sum_tables = view.report.sum_tables
    if not 0 < (total := view.total(sum_tables.loss)) < np.inf:
        return
    few = view.worst_series.head(max(1, len(view.series) // 10))
    share = few[sum_tables.loss].sum() / total
    if (others := len(view.series) - len(few)) and share / len(few) >= NOTABLE_RATIO * (1 - share) / others:
        name = f"“{view.names(few)[0]}”"
        subject = f"{name} carries" if len(few) == 1 else f"the worst {len(few)}, led by {name}, carry"
        yield Finding(f"Of {len(view.series):,} series, {subject} {percent(share)} of the error.")
    periods = view.own(sum_tables.periods)
    periods = periods[periods["rows"] >= periods["rows"].median() / 2]  # a thin period holds only some of the series
    ratios = periods["loss"].to_numpy() / periods["rows"].to_numpy() / (total / view.rows)
    if not view.classifies and ratios.max() >= NOTABLE_RATIO:
        when = moment(int(periods["time"].iloc[ratios.argmax()]), sum_tables.dated)
        yield Finding(f"The error peaks around {when}, at {ratios.max():,.1f} times its mean.")


def _gaps(view: View) -> Iterator[Finding]:
    counts = view.report.counts[view.sample]
    if (waiting := counts["missingActual"]) and waiting >= NOTABLE_MISSING * counts["rows"]:
        yield Finding(f"No actual yet for {plural(waiting, 'row')} ({percent(waiting / counts['rows'])}).")


def _lead_tile(view: View) -> Iterator[Tile]:
    for lead in view.defined[:1]:
        yield _tile(view, lead, f"over {plural(view.rows, f'{SAMPLE_WORDS[view.sample]} row')}")


def _more_tiles(view: View) -> Iterator[Tile]:
    """The caller's own metrics come first."""
    others = {one.name: one for one in view.defined[1:]}
    notes = {name: one.metric.description for name, one in others.items() if not one.metric.needs}
    notes |= {one.name: f"should be {one.metric.target:g}" for one in view.coverages[-1:]} | TILE_NOTES
    yield from (_tile(view, others[name], note) for name, note in notes.items() if name in others)


def _tile(view: View, measure: Measure, note: str) -> Tile:
    return Tile(measure.heading, figure(measure.of(view.side("all"))[0], measure.metric.unit), note)
