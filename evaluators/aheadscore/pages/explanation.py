"""The page of an explanation, and its body for other pages to embed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from markupsafe import Markup

from aheadscore.explaining.explanation import Explanation, value_name
from aheadscore.pages.axes import value_axis
from aheadscore.pages.rendering import render

MOST_VALUES = 12
Link = Callable[[str, Any], str | None]


def explanation_page(explanation: Explanation, title: str | None) -> str:
    title = title or f"Where the error {'changed' if explanation.since else 'lies'}"
    return render("explanation.html", title=title, why=explanation, body=section(explanation))


def section(explanation: Explanation, link: Link | None = None) -> Markup:
    """The summary and a table for each key. `link(key, value)` may give an address for a value's name.

    A value is as in `to_frame`: None for an empty cell, a tuple for a series of several columns, and a `Band` for a
    bin, for hours and for numbers that were cut.
    """
    cause, tables = explanation.cause or {}, []
    for key in explanation.varied:
        shown = explanation.largest(key, MOST_VALUES)
        shown = shown.sort_index() if key in explanation.ordered else shown
        cells = explanation.cells(shown)
        rows = [
            (value_name(value), link and link(key, value), key in cause and cause[key] == value, bar, own)
            for value, bar, *own in zip(shown.value, shown.part.fillna(0), *cells.values(), strict=True)
        ]
        tables.append((key, list(cells), rows, len(explanation.frames[key]) - len(rows)))
    axis = value_axis(0, np.array([row[3] for _, _, rows, _ in tables for row in rows]))
    return Markup(render("explanation_body.html", why=explanation, tables=tables, axis=axis))
