"""A comparison in words, and as a compact table for a terminal or a notebook."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from aheadscore.errors import plural
from aheadscore.results.difference import Difference
from aheadscore.results.report_text import number

if TYPE_CHECKING:
    from aheadscore.results.comparison import Comparison

MOST_ROWS = 20


def summary(comparison: Comparison) -> str:
    overall, (champion, challenger) = comparison.overall, comparison.names
    if overall.reason:
        text = f"Undecided between {challenger} and {champion}: {overall.reason}"
    else:
        text = f"Verdict: {challenger} is {overall.verdict} than {champion}"
    if overall.rows:
        change = "" if overall.relative is None else f", {overall.relative:+.1%}"
        p_value = "" if overall.p_value is None else f", p {_p_value(overall, '= ')}"
        values = f"{comparison.metric} {number(overall.challenger)} against {number(overall.champion)}"
        text += f" ({values}{change}{p_value}, on {plural(overall.rows, 'shared row')})"
    if skipped := comparison.counts["championOnly"]:
        text += f"; {challenger} has no forecast for {skipped:,} of {champion}'s rows ({comparison.skipped:.1%})"
    return f"{text}."


def _p_value(entry: Difference, equals: str = "") -> str:
    if entry.p_value is None:
        return number(None)
    return "< 0.001" if entry.p_value < 0.001 else f"{equals}{entry.p_value:.3f}"


def _table(comparison: Comparison) -> pd.DataFrame:
    lines = {}
    for entry in (comparison.overall, *comparison.bins):
        values = map(number, (entry.champion, entry.challenger, entry.difference))
        interval = number(None) if entry.low is None else f"{number(entry.low)} to {number(entry.high)}"
        lines[entry.name] = [f"{entry.rows:,}", f"{entry.origins:,}", *values, interval, _p_value(entry), entry.verdict]
    columns = ["rows", "origins", *comparison.names, "difference", "95% interval", "p", "verdict"]
    return pd.DataFrame(lines.values(), list(lines), pd.Index(columns, name=comparison.metric))


def as_text(comparison: Comparison) -> str:
    notes = (f"Note: {note}" for note in comparison.notes)
    return "\n".join([comparison.summary, _table(comparison).to_string(max_rows=MOST_ROWS), *notes])


def as_html(comparison: Comparison) -> str:
    notes = "".join(f"<li>{escape(note)}</li>" for note in comparison.notes)
    return f"<p>{escape(comparison.summary)}</p>{_table(comparison).to_html(max_rows=MOST_ROWS)}<ul>{notes}</ul>"
