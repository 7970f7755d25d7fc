"""What an address shows of some rows: their report, a list of their series or segments, or a file to save."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
from fastapi import Response

from aheadscore.api import explain, score
from aheadscore.errors import InputError, MissingForecastWarning
from aheadscore.pages.explanation import section
from aheadscore.pages.report import report_page, report_parts
from aheadscore.pages.slices import slices_table
from aheadscore.pages.tables import listed_series
from aheadscore.pages.view import View
from aheadscore.results import Report
from aheadscore.results.series_file import series_file
from aheadscore.results.view import ERROR_SHARE
from aheadscore.table.kept.storing import as_frame
from aheadscore.ui.address import COLUMN, Address, as_integer
from aheadscore.ui.cache import Cache
from aheadscore.ui.links import Links
from aheadscore.ui.narrowing import HeldRows
from aheadscore.ui.one_series import CHOICES, series_parts
from aheadscore.ui.page import page

PER_PAGE = 100
EXPLAINED_UNASKED = 500_000


@dataclass(frozen=True)
class Selection:
    """Some rows under their filters. With no filter, the stored sums may stand for the rows."""

    rows: HeldRows | None
    sums: Report | None
    filters: Mapping[str, str]
    cache: Cache
    forecast: str = ""
    """Which of several models. By default the first."""
    notes: Sequence[str] = ()

    @property
    def model(self) -> str:
        return self.forecast or next(iter(self.rows.models if self.rows else ()), "")

    @cached_property
    def table(self) -> pa.Table:
        if self.rows is None:
            raise InputError("This view comes from stored sums, so it has no rows.")
        return self.rows.narrowed(self.filters)

    @cached_property
    def view(self) -> View:
        if self.sums and not self.filters:
            return View(self.sums)
        if self.rows is None:
            raise InputError("Stored sums cannot be narrowed. Take the filters off.")
        return self.cache.get((self.rows.key, self.model, frozenset(self.filters.items())), self._scored)

    def _scored(self) -> View:
        if self.rows and self.model not in self.rows.models:
            raise InputError(f"These rows have no model {self.model!r}.")
        with warnings.catch_warnings(action="ignore", category=MissingForecastWarning):
            return View(score(self.table, forecast_col=self.model))


class Before(NamedTuple):
    """The span before a selection, against which its error is explained."""

    selection: Selection
    until: date
    both: Callable[[], pa.Table]
    """It gives the rows of the two spans."""


def show(title: str, address: Address, selection: Selection, before: Before | None = None, **parts: Any) -> Response:
    """A fault in the filters is shown under them, so that they can be taken off."""
    links = Links(address, selection.rows)
    parts |= {"links": links, "rows": selection.rows, "chosen_model": selection.model, "notes": selection.notes}
    try:
        if address["save"]:
            return _saved(title, address, selection)
        if address["list"]:
            parts |= _listed(selection.view, address, links)
        else:
            parts |= _report(selection, links) | (_explained(selection, before, links) if selection.rows else {})
    except InputError as error:
        return page(title, address, error, **parts)
    return page(title, address, **parts)


def _report(selection: Selection, links: Links) -> dict[str, Any]:
    view, rows = selection.view, selection.rows
    parts, sums = report_parts(view), view.report.sum_tables
    if parts["over_time"] and (rows or links.address["model"]):
        parts["over_time"] = links.with_zones(parts["over_time"], sums.period_width, sums.dated)
    ids = sums.series[sums.id_columns].head(3)  # one series has a row for each of two samples
    if rows and not view.events and (ids.nunique(dropna=False) == 1).all():
        parts |= series_parts(view, rows, selection.filters, selection.model)
        parts["unnamed"] = links.address.kept(*CHOICES, *(COLUMN + name for name in rows.carried["series"]))
    return parts


def _explained(now: Selection, before: Before | None, links: Links) -> dict[str, Any]:
    """Where the error changed or, with no time to split at, where it lies. Of many rows, only when asked."""
    since = links.address["since"] or (before and before.until)
    rows = now.view.rows + (before.selection.view.rows if before else 0)
    if rows > EXPLAINED_UNASKED and not links.address["explain"]:
        return {"explainable": True}
    try:
        found = explain(before.both() if before else now.table, since=since or None, forecast_col=now.model)
    except InputError as error:
        return {"not_explained": str(error)}
    return {"explained": section(found, links.to_explained), "why": found.sentences}


def _listed(view: View, address: Address, links: Links) -> dict[str, Any]:
    """One page of the series, or of a column's values, whose names hold every word of the search.

    Names that are those very words come first, and then those with the most error.
    """
    column = address["list"].removeprefix(COLUMN)
    if of_series := address["list"] == "series":
        frame, names, loss = view.series, view.report.sum_tables.id_columns, view.report.sum_tables.loss
    elif column in view.segments:
        frame, names, loss = view.segments[column], view.segments[column].columns[:1], ERROR_SHARE
    else:
        raise InputError(f"These rows have no segments by {column!r}.")
    texts = [frame[name].astype(str).str.casefold() for name in names]
    found, search = pd.Series(True, frame.index), address["q"].strip().casefold()
    for word in (words := search.replace("/", " ").split()):
        found &= sum(text.str.contains(word, regex=False) for text in texts) > 0
    exact = sum(text.isin([search, *words] if words else []) for text in texts)
    order = pd.DataFrame({"exact": exact, "loss": frame[loss]})[found].sort_values(["exact", "loss"], ascending=False)
    frame = frame.loc[order.index]
    start = PER_PAGE * max(as_integer(address["page"] or "1") - 1, 0)
    shown = frame[start : start + PER_PAGE]
    return {
        "listed": (listed_series if of_series else slices_table)(view, shown) if len(shown) else None,
        "list_of": column,
        "list_link": links.to_series if of_series else links.within(column),
        "naive": view.naive,
        "found": len(frame),
        "start": start,
        "per_page": PER_PAGE,
    }


def _saved(title: str, address: Address, selection: Selection) -> Response:
    several = [selection.model] if selection.rows and len(selection.rows.models) > 1 else []
    title, name = ", ".join([title, *several, *address.in_words().values()]), Path(address["save"])
    match address["save"]:
        case "report.html":
            content = report_page(selection.view.report, title).encode()
        case "series.xlsx" | "series.csv":
            content = series_file(selection.view.report.by_series(), name)
        case "rows.parquet" | "rows.csv":
            content = series_file(as_frame(selection.table), name)
        case other:
            raise InputError(f"A view cannot be saved as {other!r}.")
    stem = re.sub(r"[^\w-]+", "_", title, flags=re.ASCII)[:80]
    headers = {"Content-Disposition": f'attachment; filename="{stem}-{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")
