"""A comparison in words, and as a compact table for a terminal or a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING

from aheadscore.errors import plural
from aheadscore.results.chosen import what_was_chosen
from aheadscore.results.figures import change, number, p_value, percent
from aheadscore.results.text_table import TextTable

if TYPE_CHECKING:
    from aheadscore.results.comparison import Comparison

MOST_BINS = 20


def summary(comparison: Comparison) -> str:
    overall, (champion, challenger) = comparison.overall, comparison.names
    if overall.reason:
        text = f"Undecided between {challenger} and {champion}: {overall.reason}"
    else:
        text = f"Verdict: {challenger} is {overall.verdict} than {champion}"
    if overall.rows:
        facts = [f"{comparison.metric} {number(overall.challenger)} against {number(overall.champion)}"]
        if overall.relative is not None:
            facts.append(change(overall.relative))
        if overall.p_value is not None:
            facts.append(f"p = {p_value(overall.p_value)}".replace("= <", "<"))
        text += f" ({', '.join(facts)}, on {plural(overall.rows, 'shared row')})"
    if skipped := comparison.counts["championOnly"]:
        text += (
            f"; {challenger} has no forecast for {skipped:,} of {champion}'s rows ({percent(comparison.skipped, 1)})"
        )
    return f"{text}."


def chosen(comparison: Comparison) -> str:
    """Which columns were taken, in words."""
    if not comparison.settings:
        return ""
    columns = comparison.settings["columns"]
    if columns["forecast"] == comparison.names[0]:  # the models are named after their columns
        columns = {**columns, "forecast": comparison.names}
    return what_was_chosen({**comparison.settings, "columns": columns})


def _table(comparison: Comparison) -> TextTable:
    rows = []
    for entry in (comparison.overall, *comparison.bins[:MOST_BINS]):
        words = comparison.lead_times.get(entry.name)
        values = map(number, (entry.champion, entry.challenger, entry.difference))
        interval = number(None) if entry.low is None else f"{number(entry.low)} to {number(entry.high)}"
        name = f"{entry.name} ({words})" if words else entry.name
        rows.append(
            [name, f"{entry.rows:,}", f"{entry.origins:,}", *values, interval, p_value(entry.p_value), entry.verdict]
        )
    if more := comparison.bins[MOST_BINS:]:
        rows.append([f"{len(more):,} more"])
    header = [comparison.metric, "rows", "origins", *comparison.names, "difference", "95% interval", "p", "verdict"]
    return TextTable(header, rows, [*filter(None, [comparison.summary, chosen(comparison)])], comparison.notes)


def as_text(comparison: Comparison) -> str:
    return _table(comparison).as_text()


def as_html(comparison: Comparison) -> str:
    return _table(comparison).as_html()
