"""A report as a compact table, for a terminal or a notebook."""

from __future__ import annotations

import math
from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

from aheadscore.results.notes import SAMPLE_WORDS

if TYPE_CHECKING:
    from aheadscore.results.report import Report

MOST_BINS = 8
MOST_METRICS = 7
FIRST_SHOWN = ("mae", "mape", "rmse", "mase", "skill", "bias", "accuracy", "AUC", "precision", "recall", "brier")
INTERMITTENT = 0.1
"""With a larger share of zero actuals, mape leaves out too many rows to lead."""


def number(value: float | None) -> str:
    """About four significant digits."""
    if value is None or value != value:
        return "–"
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e12 else f"{value:.4g}"


def column(values: Iterable[float | None], digits: int = 4, least_decimals: int = 0) -> list[str]:
    """Numbers with the same decimals, enough for some significant digits in a typical one, so that they line up."""
    numbers = [math.nan if value is None else float(value) for value in values]
    sizes = sorted(abs(value) for value in numbers if value and math.isfinite(value)) or [1.0]
    sizes = [size for size in sizes if size >= 1e-9 * sizes[-1]]  # the others are a rounding error away from 0
    decimals = max(least_decimals, digits - 1 - math.floor(math.log10(sizes[(len(sizes) - 1) * 3 // 4])))
    form = f"z,.{decimals}f" if decimals <= digits + 3 and sizes[-1] < 1e12 else f".{digits}g"
    return [format(value, form) if math.isfinite(value) else number(None) for value in numbers]


def headline_metrics(report: Report) -> list[str]:
    """The few metrics that fit in a line: the caller's own, then the best known."""
    single = [metric for metric in report.metrics if metric.direction is not None or not metric.needs]
    zeros, scored = (sum(counts[name] for counts in report.counts.values()) for name in ("zeroActual", "scored"))
    first = {*FIRST_SHOWN, "wape", "rmsse"} - {"mape"} if zeros > INTERMITTENT * scored else {*FIRST_SHOWN}
    ranked = sorted(single, key=lambda m: (m.needs is not None, m.name not in first, m.direction != "target"))
    return [metric.name for metric in single if metric in ranked[:MOST_METRICS]]


def _table(report: Report) -> tuple[str, list[list[str]]]:
    settings, metrics = report.settings, headline_metrics(report)
    shown = ("freq", "season", "scale") if settings["task"] == "forecasting" else ("freq", "positive", "threshold")
    named = (f"{name} {settings[name]}" for name in (*shown, "timezone") if settings[name] is not None)
    title = ", ".join([settings["task"], *named])
    lines, numbers = [["", "rows", *metrics]], {}
    for sample, words in SAMPLE_WORDS.items():
        for section in ("all", "bin"):
            side = report.side(section, sample)
            entries = [i for i, rows in enumerate(side.sums["rows"]) if rows]
            for i in entries[:MOST_BINS]:
                numbers[len(lines)] = [next(iter(side.values[name].values()))[i] for name in metrics]
                lines.append([words if section == "all" else f"  {side.names[i]}", f"{side.sums['rows'][i]:,.0f}"])
            if len(entries) > MOST_BINS:
                lines.append([f"  {len(entries) - MOST_BINS:,} more", *[""] * (len(metrics) + 1)])
    for values in zip(*numbers.values(), strict=True):
        for line, text in zip(numbers, column(values), strict=True):
            lines[line].append(text)
    return title, lines


def as_text(report: Report) -> str:
    title, lines = _table(report)
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    rows = ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in lines]
    return "\n".join([title, *rows, *(f"Note: {note}" for note in report.notes)])


def as_html(report: Report) -> str:
    title, (header, *lines) = _table(report)
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    row = '<tr><th style="text-align:left;white-space:pre">{}</th><td>{}</td></tr>'
    body = "".join(row.format(escape(name), "</td><td>".join(cells)) for name, *cells in lines)
    notes = "".join(f"<li>{escape(note)}</li>" for note in report.notes)
    table = f"<caption>{escape(title)}</caption><thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
    return f"<table>{table}</table><ul>{notes}</ul>"
