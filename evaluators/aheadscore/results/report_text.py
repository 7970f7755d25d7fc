"""A report as a compact table, for a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from aheadscore.results.chosen import what_was_chosen
from aheadscore.results.figures import column
from aheadscore.results.notes import SAMPLE_WORDS
from aheadscore.results.sections import Sections
from aheadscore.results.text_table import TextTable

MOST_BINS = 8


def mistaken_task(settings: Mapping[str, Any], notes: Sequence[str]) -> list[str]:
    """The note that suggests another task, if there is one. It belongs before the numbers, which it puts in doubt."""
    return [note for note in notes if settings["task"] == "forecasting" and 'task="classification"' in note]


def report_table(
    sections: Sections,
    metrics: Sequence[str],
    ahead: Mapping[str, str],
    settings: Mapping[str, Any],
    counts: Mapping[str, Mapping[str, int]],
    notes: Sequence[str],
) -> TextTable:
    """`ahead` is each bin in words."""
    shown = ("freq", "season", "scale") if settings["task"] == "forecasting" else ("freq", "positive", "threshold")
    named = (f"{name} {settings[name]}" for name in (*shown, "timezone") if settings[name] is not None)
    rows, numbers = list[list[str]](), {}
    for sample, words in SAMPLE_WORDS.items():
        for section in ("all", "bin"):
            side = sections[section, sample]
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
    above = [", ".join([settings["task"], *named]), what_was_chosen(settings, counts)]
    first = mistaken_task(settings, notes)
    notes = [note for note in notes if note not in first]
    return TextTable(["", "rows", *metrics], rows, [*above, *(f"Note: {note}" for note in first)], notes)
