"""A report as a compact table, for a terminal or a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING

from aheadscore.results.figures import column
from aheadscore.results.figures import number as number
from aheadscore.results.lead_times import bin_lead_times
from aheadscore.results.notes import SAMPLE_WORDS
from aheadscore.results.text_table import TextTable

if TYPE_CHECKING:
    from aheadscore.results.report import Report

MOST_BINS = 8
MOST_METRICS = 7
FIRST_SHOWN = ("mae", "mape", "rmse", "mase", "skill", "bias", "accuracy", "AUC", "precision", "recall", "brier")
INTERMITTENT = 0.1
"""With a larger share of zero actuals, mape leaves out too many rows to lead."""


def headline_metrics(report: Report) -> list[str]:
    """The few metrics that fit in a line: the caller's own, then the best known."""
    single = [metric for metric in report.metrics if metric.direction is not None or not metric.needs]
    zeros, scored = (sum(counts[name] for counts in report.counts.values()) for name in ("zeroActual", "scored"))
    first = {*FIRST_SHOWN, "wape", "rmsse"} - {"mape"} if zeros > INTERMITTENT * scored else {*FIRST_SHOWN}
    ranked = sorted(single, key=lambda m: (m.needs is not None, m.name not in first, m.direction != "target"))
    return [metric.name for metric in single if metric in ranked[:MOST_METRICS]]


def lead_times(report: Report) -> dict[str, str]:
    """Each bin in words, by its name."""
    cells = report.sum_tables.cells
    horizon = cells["step"].to_numpy()[cells["rows"].to_numpy() > 0].max(initial=0)
    return bin_lead_times(report.bins, int(horizon), report.settings["freq"])


def _table(report: Report) -> TextTable:
    settings, metrics, ahead = report.settings, headline_metrics(report), lead_times(report)
    shown = ("freq", "season", "scale") if settings["task"] == "forecasting" else ("freq", "positive", "threshold")
    named = (f"{name} {settings[name]}" for name in (*shown, "timezone") if settings[name] is not None)
    rows, numbers = list[list[str]](), {}
    for sample, words in SAMPLE_WORDS.items():
        for section in ("all", "bin"):
            side = report.side(section, sample)
            entries = [i for i, scored in enumerate(side.sums["rows"]) if scored]
            for i in entries[:MOST_BINS]:
                numbers[len(rows)] = [next(iter(side.values[name].values()))[i] for name in metrics]
                name = words if section == "all" else f"  {side.names[i]} ({ahead[side.names[i]]})"
                rows.append([name, f"{side.sums['rows'][i]:,.0f}"])
            if len(entries) > MOST_BINS:
                rows.append([f"  {len(entries) - MOST_BINS:,} more"])
    for values in zip(*numbers.values(), strict=True):
        for row, text in zip(numbers, column(values), strict=True):
            rows[row].append(text)
    return TextTable(["", "rows", *metrics], rows, [", ".join([settings["task"], *named])], report.notes)


def as_text(report: Report) -> str:
    return _table(report).as_text()


def as_html(report: Report) -> str:
    return _table(report).as_html()
