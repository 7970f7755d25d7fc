"""Where a click on a bin, a segment, a series or a stretch of time leads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.explaining.keys import Band
from aheadscore.pages.charts import Chart, Zone
from aheadscore.ui.address import BAND, COLUMN, Address, as_day, as_integer
from aheadscore.ui.narrowing import BIN, HeldRows, text_of

MOST_ZONES = {"D": 14, "W": 60, "M": 60, "Y": np.inf}
"""A chart is cut into days, weeks, months or years: the first of which there are no more than so many."""


@dataclass(frozen=True)
class Links:
    """Each gives None where a click would narrow nothing. Stored sums have no `rows`, and cannot be narrowed."""

    address: Address
    rows: HeldRows | None

    def to_bin(self, name: str) -> str | None:
        return self._to({"bin": name}) if BIN.fullmatch(name) else None

    def to_series(self, ids: Iterable[object]) -> str | None:
        return self._to_values(zip(self.rows.carried["series"], ids, strict=True)) if self.rows else None

    def within(self, column: str) -> Callable[[object], str | None]:
        """The links to the values of a column of `by`."""
        return lambda value: self._to_values([(self.rows.carried["own"][column], value)]) if self.rows else None

    def to_explained(self, key: str, value: object) -> str | None:
        """For a value in an explanation, where a column of the user's wins over our key of the same name."""
        assert self.rows is not None
        band = f"{value.low}..{value.high}" if isinstance(value, Band) else None
        if key in (self.rows.settings.get("by") or ()):
            return self._to({BAND + self.rows.carried["own"][key]: band}) if band else self.within(key)(value)
        if key == "series":
            return self.to_series(value if isinstance(value, tuple) else [value])
        filters = {key: str(band if key == "hours" else value)}  # only the span before may have such rows
        return self._to(filters) if value is not None and self.rows.mask(filters).any() else None

    def to_list(self, column: str | None = None) -> str:
        return self.address.to({"list": COLUMN + column if column else "series"})

    def _to_values(self, cells: Iterable[tuple[str, object]]) -> str | None:
        texts = {column: text_of(value) for column, value in cells}
        known = self.rows and all(text in self.rows.coded(column)[1] for column, text in texts.items())
        return self._to({COLUMN + column: text for column, text in texts.items()}) if known else None

    def _to(self, filters: dict[str, str]) -> str | None:
        narrows = self.rows and not filters.items() <= self.address.values.items()
        return self.address.to({**filters}) if narrows else None

    def with_zones(self, chart: Chart, width: int, dated: bool) -> Chart:
        """The chart with a link on each stretch of its times, which stand for periods of some width."""
        times = np.unique(np.concatenate([line.x for line in chart.lines]))
        stretches = _calendar_stretches(times) if dated else _round_stretches(times, width, chart)
        read = as_day if dated else as_integer
        low, high = (self.address[end] and read(self.address[end]) for end in ("from", "to"))
        places = chart.x.place(times)
        edges, start, zones = np.concatenate(([0], (places[1:] + places[:-1]) / 2, [100])), 0, []
        for (first, last), group in groupby(stretches):
            end = start + len(list(group))
            first, last = first if low == "" else max(first, low), last if high == "" else min(last, high)
            label = str(first) if first == last else f"{first} to {last}"
            zones.append(Zone(edges[start], edges[end], label, self.address.to({"from": first, "to": last})))
            start = end
        if len(zones) < 2:
            return chart
        return replace(chart, zones=zones, caption=f"{chart.caption} Click a stretch to narrow the view to it.")


def _calendar_stretches(times: Array) -> Iterator[tuple]:
    """For each time, the first and last day of its stretch."""
    days = pd.DatetimeIndex(times.astype("M8[us]"))
    periods = next(own for unit, most in MOST_ZONES.items() if (own := days.to_period(unit)).nunique() <= most)
    return zip(periods.start_time.date, periods.end_time.date, strict=True)


def _round_stretches(times: Array, width: int, chart: Chart) -> Iterator[tuple]:
    """For each integer time, the ends of its stretch between the chart's ticks."""
    edges = np.unique([times[0], *(tick for tick, _ in chart.x.ticks), times[-1] + width])
    after = edges.searchsorted(times, "right")
    return zip(edges[after - 1].tolist(), (edges[after] - 1).tolist(), strict=True)
