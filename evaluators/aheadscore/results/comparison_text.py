"""A comparison in words, and as a compact table for a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from aheadscore.errors import plural
from aheadscore.results.difference import Difference
from aheadscore.results.figures import change, number, p_value, percent
from aheadscore.results.text_table import TextTable
from aheadscore.results.words import error_change

MOST_BINS = 20
MOST_SEGMENTS = 5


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


def gap(test: Difference) -> str:
    """The challenger's extra error, with its interval and the origins that it won."""
    facts = []
    if test.excess is not None and test.excess_margin is not None:
        facts.append(f"95% interval {excess_interval(test)}")
    if test.origins_won is not None:
        facts.append(f"it won {test.origins_won:,} of {plural(test.origins, 'origin')}")
    return error_change(test.behind) + (f" ({'; '.join(facts)})" if facts else "")


def excess_interval(test: Difference) -> str:
    if test.excess is None or test.excess_margin is None:
        return number(None)
    return f"{change(test.excess - test.excess_margin)} to {change(test.excess + test.excess_margin)}"


def closeness(test: Difference, margin: float) -> str:
    """What a gap that the test cannot tell from 0 comes to. `margin` is a percentage."""
    if test.excess is None or test.excess_margin is None or abs(test.excess) + test.excess_margin > margin / 100:
        return "too little evidence"
    return f"within {margin:g}%"


def comparison_table(
    entries: Sequence[Difference],
    segments: Mapping[str, Sequence[Difference]],
    metric: str,
    names: tuple[str, str],
    lead_times: Mapping[str, str],
) -> TextTable:
    """`entries` are all rows, and then the bins."""
    rows = _rows(entries, 1 + MOST_BINS, lambda name: f"{name} ({lead_times[name]})" if lead_times.get(name) else name)
    for key, own in segments.items():
        rows += _rows(own, MOST_SEGMENTS, partial("{}: {}".format, key))
    header = [metric, "rows", "origins", *names, "difference", "95% interval", "p", "verdict"]
    return TextTable(header, rows)


def _rows(entries: Sequence[Difference], most: int, label: Callable[[str], str]) -> list[list[str]]:
    rows = []
    for entry in entries[:most]:
        values = map(number, (entry.champion, entry.challenger, entry.difference))
        interval = number(None) if entry.low is None else f"{number(entry.low)} to {number(entry.high)}"
        sizes = f"{entry.rows:,}", f"{entry.origins:,}"
        rows.append([label(entry.name), *sizes, *values, interval, p_value(entry.p_value), entry.verdict])
    return rows + ([[f"{len(entries) - most:,} more"]] if entries[most:] else [])
