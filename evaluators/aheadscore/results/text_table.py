"""A small table of text, laid out for a terminal or a notebook. Its users' names stay text in both."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import zip_longest
from unicodedata import combining, east_asian_width

from aheadscore.scrubbing import printable


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """A row may be shorter than the header."""
    above: Sequence[str] = ()
    """Lines that introduce the table."""
    notes: Sequence[str] = ()
    left: int = 1
    """How many of the first columns hold names, which are set to the left. The others are set to the right."""
    below: Sequence[str] = ()
    """Lines between the table and its notes."""

    def as_text(self) -> str:
        lines = [[printable(cell).replace("\n", r"\n") for cell in line] for line in (self.header, *self.rows)]
        widths = [max(map(_width, cells)) for cells in zip_longest(*lines, fillvalue="")]

        def padded(place: int, cell: str) -> str:
            room = " " * (widths[place] - _width(cell))
            return cell + room if place < self.left else room + cell

        table = ["  ".join(padded(*each) for each in enumerate(line)).rstrip() for line in lines]
        below = [*self.below, *(f"Note: {note}" for note in self.notes)]
        return "\n".join([*map(printable, self.above), *table, *map(printable, below)])

    def as_html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            names = (f'<th style="text-align:left;white-space:pre">{escape(cell)}</th>' for cell in cells[: self.left])
            values = (f"<{tag}>{escape(cell)}</{tag}>" for cell in cells[self.left :])
            return "".join(["<tr>", *names, *values, "</tr>"])

        above = "".join(f"<p>{escape(line)}</p>" for line in self.above)
        body = "".join(row(cells, "td") for cells in self.rows)
        notes = "".join(f"<li>{escape(note)}</li>" for note in (*self.below, *self.notes))
        table = f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"
        return f'{above}<div style="overflow-x:auto">{table}</div><ul>{notes}</ul>'


def _width(text: str) -> int:
    """In a terminal's cells, of which a Chinese or Japanese character takes two."""
    return sum(0 if combining(mark) else 2 if east_asian_width(mark) in "WF" else 1 for mark in text)
