"""How well a forecast's quantiles or draws describe what may happen."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from aheadscore.pages.axes import value_axis
from aheadscore.pages.charts import MOST_TIPS, STYLES, Chart, Line, diagonal
from aheadscore.pages.horizon import step_axis
from aheadscore.pages.view import View
from aheadscore.results.figures import percent
from aheadscore.results.words import figure


def spread_charts(view: View) -> list[Chart]:
    return [*_calibration(view), *_parts(view)]


def _calibration(view: View) -> Iterator[Chart]:
    table = view.report.calibration()
    table = table[table["sample"] == view.sample]
    if not len(table):
        return
    quantiles, shares = table["quantile"].to_numpy(float), table["share"].to_numpy(float)
    tips = [
        (quantile, f"{percent(share, 1)} of the actuals are at or below the {100 * quantile:g}% quantile")
        for quantile, share in zip(quantiles, shares, strict=True)
    ]
    x = value_axis(0, 1, title="quantile", shares=True)
    yield Chart(
        "Calibration",
        x,
        value_axis(0, 1, shares=True),
        [Line("", quantiles, shares), diagonal("perfect", x)],
        tips=tips if len(tips) <= MOST_TIPS else [],
        caption="The share of actuals at or below each quantile. Above the diagonal, a quantile is too high, or many "
        "actuals equal it, as zeros do. A line flatter than the diagonal means intervals that are too narrow.",
        gaps=False,
    )


def _parts(view: View) -> Iterator[Chart]:
    """For a score that is a sum, such as WIS: its parts by step."""
    for whole in view.defined if view.horizon else ():
        parts = [one for one in view.measures if one.metric.part_of == whole.name]
        lines = [
            Line(one.label, view.steps, one.of(view.side("samplesAhead")), style)
            for one, style in zip(parts, STYLES, strict=False)
        ]
        if lines and all(np.isfinite(line.y).any() for line in lines):
            shares = ", ".join(f"{one.label} {figure(view.value(one.metric))}" for one in parts)
            yield Chart(
                f"The parts of {whole.label}",
                step_axis(view),
                value_axis(0, *(line.y for line in lines)),
                lines,
                caption=f"Over all steps, {whole.label} is {figure(view.value(whole.metric))}: {shares}.",
                gaps=False,
            )
