"""A comparison in words, and as a compact table for a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from aheadscore.errors import plural
from aheadscore.results.difference import Difference
from aheadscore.results.figures import change, number, p_value, percent
from aheadscore.results.text_table import TextTable

MOST_BINS = 20


def summary(overall: Difference, metric: str, names: tuple[str, str], skipped_rows: int, skipped: float) -> str:
    champion, challenger = names
    if overall.reason:
        text = f"Undecided between {challenger} and {champion}: {overall.reason}"
    else:
        text = f"Verdict: {challenger} is {overall.verdict} than {champion}"
    if overall.rows:
        facts = [f"{metric} {number(overall.challenger)} against {number(overall.champion)}"]
        if overall.relative is not None:
            facts.append(change(overall.relative))
        if overall.p_value is not None:
            facts.append(f"p = {p_value(overall.p_value)}".replace("= <", "<"))
        text += f" ({', '.join(facts)}, on {plural(overall.rows, 'shared row')})"
    if skipped_rows:
        text += f"; {challenger} has no forecast for {skipped_rows:,} of {champion}'s rows ({percent(skipped, 1)})"
    return f"{text}."


def comparison_table(
    entries: Sequence[Difference], metric: str, names: tuple[str, str], lead_times: Mapping[str, str]
) -> TextTable:
    """`entries` are all rows, and then the bins."""
    rows = []
    for entry in entries[: 1 + MOST_BINS]:
        words = lead_times.get(entry.name)
        values = map(number, (entry.champion, entry.challenger, entry.difference))
        interval = number(None) if entry.low is None else f"{number(entry.low)} to {number(entry.high)}"
        name = f"{entry.name} ({words})" if words else entry.name
        rows.append(
            [name, f"{entry.rows:,}", f"{entry.origins:,}", *values, interval, p_value(entry.p_value), entry.verdict]
        )
    if more := entries[1 + MOST_BINS :]:
        rows.append([f"{len(more):,} more"])
    header = [metric, "rows", "origins", *names, "difference", "95% interval", "p", "verdict"]
    return TextTable(header, rows)
