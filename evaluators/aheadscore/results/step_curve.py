"""A report's curve by step, as a small drawing for a notebook. It takes the notebook's own text colour."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

import numpy as np

from aheadscore.blocks import Array
from aheadscore.kernel.sum_tables import SAMPLES
from aheadscore.metrics import AUC, Metric
from aheadscore.results.figures import number
from aheadscore.results.lead_times import distance
from aheadscore.results.sections import Sections

LEFT, RIGHT, TOP, BOTTOM = 70, 510, 26, 146
MOST_POINTS = 720


def lead_order(metric: Metric) -> tuple[bool, bool, float, bool]:
    """A classifier's ranking and probabilities come before its accuracy, which rare events flatter."""
    return metric is not AUC, metric.needs != "probabilities", metric.headline or np.inf, not metric.comparable


def thin(values: Array) -> Array:
    """The positions worth drawing: both ends, and the lowest and highest of each stretch, so that spikes stay."""
    if len(values) <= MOST_POINTS:
        return np.arange(len(values))
    width = -(-len(values) // (MOST_POINTS // 2))
    stretches = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    starts = np.arange(0, len(values), width)
    return np.unique([0, len(values) - 1, *(starts + stretches.argmin(1)), *(starts + stretches.argmax(1))])


def step_curve(sections: Sections, metrics: Sequence[Metric], freq: int | str | None) -> str:
    """The SVG of the leading metric, or nothing if no metric has a value at two steps."""
    for sample in SAMPLES:
        side = sections["samplesAhead", sample]
        for metric in sorted(metrics, key=lead_order):
            values = side.values[metric.name].get(metric.name, np.empty(0))
            if len(known := np.flatnonzero(np.isfinite(values))) > 1:
                known = known[thin(values[known])]
                title = f"{metric.label} by step ahead{', in-sample' * (sample != SAMPLES[0])}"
                return _drawing(title, np.array(side.names, np.int64)[known], values[known], freq)
    return ""


def _drawing(title: str, steps: Array, values: Array, freq: int | str | None) -> str:
    low, high = min(0, values.min()), max(0, values.max())
    high += high == low
    x, y = np.interp(steps, steps[[0, -1]], (LEFT, RIGHT)), np.interp(values, (low, high), (BOTTOM, TOP))
    points = " ".join(f"{left:.1f},{top:.1f}" for left, top in zip(x, y, strict=True))
    labels = (
        (LEFT, TOP - 12, "start", title),
        (LEFT - 6, TOP + 4, "end", number(high)),
        (LEFT - 6, BOTTOM + 4, "end", number(low)),
        (LEFT, BOTTOM + 17, "start", distance(int(steps[0]), freq)),
        (RIGHT, BOTTOM + 17, "end", distance(int(steps[-1]), freq)),
    )
    texts = (f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>' for x, y, anchor, text in labels)
    return (
        f'<svg role="img" aria-label="{escape(title)}" viewBox="0 0 520 170" width="520" style="max-width:100%" '
        f'font-size="12" fill="currentColor">{"".join(texts)}'
        f'<path d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}" fill="none" stroke="currentColor" opacity=".35"/>'
        f'<polyline points="{points}" fill="none" stroke="#3b82e6" stroke-width="2"/></svg>'
    )
