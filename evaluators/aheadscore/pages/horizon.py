"""Charts by step ahead."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aheadscore.metrics import AUC, BIAS, SKILL, Metric
from aheadscore.pages.axes import Axis, count_axis, value_axis
from aheadscore.pages.charts import MOST_TIPS, Band, Chart, Line, Span, level
from aheadscore.pages.view import View
from aheadscore.results.notes import SAMPLE_WORDS
from aheadscore.results.view import Measure
from aheadscore.results.words import figures

MOST_SPANS = 60
MOST_OWN = 6
GUIDES = {SKILL: ("baseline", 0.0), AUC: ("chance", 0.5)}


def by_step(view: View) -> list[Chart]:
    """The lead measure, then a few that say something else."""
    if not view.defined or not view.horizon:
        return []
    lead, *others = view.defined
    own = [one for one in others if not one.metric.built_in][:MOST_OWN]
    more = [one for one in others if _says_more(view, one) and np.isfinite(one.of(view.side("samplesAhead"))).any()]
    more += [one for one in view.coverages if one is not lead]
    spans = _bin_spans(view)
    return [_chart(view, one, spans, one is lead) for one in (lead, *more, *own)]


def _says_more(view: View, measure: Measure) -> bool:
    """Most measures of a point forecast rise and fall with the lead, so their curves would only repeat it."""
    metric = measure.metric
    if metric.needs == "point" or not metric.headline:
        return metric in (SKILL, BIAS)
    return metric.built_in and metric.comparable


def step_axis(view: View) -> Axis:
    length = view.distance(1)
    title = "steps ahead" if length == "1 step" else f"steps ahead ({length} each)"
    return count_axis(int(view.steps[0]), int(view.steps[-1]), title, view.report.settings["season"] or 1)


def _chart(view: View, measure: Measure, spans: Sequence[Span], leads: bool) -> Chart:
    steps, metric = view.steps, measure.metric
    x = step_axis(view)
    lines = [
        Line(SAMPLE_WORDS[sample], steps, measure.of(view.report.side("samplesAhead", sample)), style)
        for sample, style in zip(view.samples, ("main", "second") if leads else ("main",), strict=False)
    ]
    sums, caption = view.side("samplesAhead").sums, measure.description
    if _is_mean_error(metric) and view.total("naiveAbsError:rows") > 0:
        paired = sums["naiveAbsError:rows"]
        lines.append(Line(view.naive, steps, sums["naiveAbsError"] / np.where(paired > 0, paired, np.nan), "naive"))
        if view.paired_share < 1 - 1e-9:
            caption += f" The {view.naive} covers fewer rows than the model; {SKILL.label} compares the same rows."
    lines = [line for line in lines if len(line.known)]

    tips = []
    if len(steps) <= MOST_TIPS:
        columns = [[f"{line.label}: {text}" for text in figures(line.y, metric.unit)] for line in lines]
        tips = [
            (step, "\n".join([_step_words(view, step), *texts])) for step, *texts in zip(steps, *columns, strict=True)
        ]
    band = None
    if metric is SKILL:
        band = Band("likely range", steps, *view.skill_band) if np.isfinite(view.skill_band[0]).any() else None
        caption = f"The share of the {view.naive}'s absolute error that the model avoids."
    if metric.target is not None:
        lines.append(level("nominal" if metric.built_in else "target", x, metric.target))
    elif metric in GUIDES:
        lines.append(level(GUIDES[metric][0], x, GUIDES[metric][1]))
    if not leads:
        lines = [line._replace(label="") if line.style == "main" else line for line in lines]
    y = value_axis(_anchors(metric), *(line.y for line in lines), *(np.clip(view.skill_band, -1, 1) if band else ()))
    spans = spans if leads else [span._replace(label="") for span in spans]
    return Chart(measure.heading, x, y, lines, band, spans=spans, tips=tips, caption=caption, gaps=False)


def _is_mean_error(metric: Metric) -> bool:
    return metric.built_in and metric.formula is None and metric.loss == "absError"


def _step_words(view: View, step: int) -> str:
    far = view.distance(step)
    return f"Step {step}" if far.endswith(("step", "steps")) else f"Step {step}, {far} ahead"


def _anchors(metric: Metric) -> list[float]:
    """Values that an axis must hold, so that a small wobble looks small."""
    if metric.unit != "fraction" or metric.direction == "lower":
        return [0]
    return [1] if metric.target is None else [max(0, metric.target - 0.1), min(1, metric.target + 0.1)]


def _bin_spans(view: View) -> list[Span]:
    """The steps of each bin. Calendar bins have none of their own if origins differ in their time of day."""
    bins = view.report.bins
    if len(bins) > MOST_SPANS:
        return []
    ends = np.array([(one.first, one.last) for one in bins])
    if view.report.settings["bins"] == "calendar":
        cells = view.report.sum_tables.cells
        ends = cells[(cells["rows"] > 0) & (cells["step"] > 0)].groupby("day")["step"].agg(["min", "max"]).to_numpy()
        if (ends[1:, 0] <= ends[:-1, 1]).any():
            return []
    ends = ends.clip(view.steps[0], view.steps[-1])
    labels = [f"{one.name}, {view.lead_times[one.name]}" if len(bins) <= 2 else one.name for one in bins]
    return [Span(labels[i], first - 0.5, last + 0.5, i % 2 == 1) for i, (first, last) in enumerate(ends)]
