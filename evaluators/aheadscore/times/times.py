"""Columns of times as int64, and their conversion between instants and wall clocks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array, as_array, fill
from aheadscore.errors import InputError

NULL = np.iinfo(np.int64).min
SECOND = 1_000_000
HOUR = 3_600 * SECOND
DAY = 24 * HOUR
SATURDAY, MONDAY = 2, 4
"""What is left of the days since 1970 after whole weeks."""
PER_UNIT = {"s": SECOND, "ms": 1_000, "us": 1}
EARLIEST, LATEST = (int(np.datetime64(day, "us").astype(np.int64)) for day in ("0001-01-03", "9999-12-29"))


@dataclass(frozen=True)
class Times:
    """Integers as they are, or microseconds since 1970: on a wall clock if naive, in UTC if zoned. NULL is no time."""

    values: Array
    kind: Literal["integer", "naive", "zoned"]
    zone: str | None = None
    """The zone that the column carried."""
    second: Array | None = None
    """Which naive times are the second moment of an hour that a clock change repeats."""

    @classmethod
    def of(cls, column: pa.ChunkedArray, name: str) -> Times:
        kind = column.type
        if pa.types.is_date(kind):
            column = column.cast(kind := pa.timestamp("us"))
        try:
            integers = column.cast(pa.int64())
        except pa.ArrowInvalid:
            raise InputError(f"The column {name!r} holds neither dates nor whole numbers.") from None
        values = as_array(integers.fill_null(NULL) if integers.null_count else integers)
        if not pa.types.is_timestamp(kind):
            return cls(values, "integer")
        if kind.unit != "us":
            raw = values
            values = fill(
                len(raw), np.int64, lambda b: raw[b] // 1000 if kind.unit == "ns" else raw[b] * PER_UNIT[kind.unit]
            )
            if integers.null_count:
                values[raw == NULL] = NULL
        return cls(values, "zoned" if kind.tz else "naive", kind.tz)

    def to_arrow(self) -> pa.Array:
        kind = pa.int64() if self.kind == "integer" else pa.timestamp("us", self.zone if self.kind == "zoned" else None)
        return pa.array(self.values, kind, mask=self.values == NULL)

    def __len__(self) -> int:
        return len(self.values)

    def ends(self) -> Times:
        """The first and the last time."""
        known = self[self.values != NULL]
        return known[[known.values.argmin(), known.values.argmax()] if len(known) else []]

    def zoned(self, zone: str | None) -> Times:
        """The same moments, if naive times are in the zone."""
        return Times(self.instants(zone), "zoned", zone)

    def only(self, known: Array) -> Times:
        """The times under a mask, and no time elsewhere."""
        return replace(self, values=np.where(known, self.values, NULL))

    def __getitem__(self, rows: Any) -> Times:
        return Times(self.values[rows], self.kind, self.zone, None if self.second is None else self.second[rows])

    def instants(self, zone: str | None) -> Array:
        """Elapsed time. A naive time that a clock change skips is read as if the clocks had not changed yet."""
        if self.kind != "naive" or zone is None:
            return self.values
        instants = _convert(self.values, zone, _first_instants)
        if self.second is not None and self.second.any():
            instants[self.second] = _localize(self.values[self.second], zone, first=False)
        return instants

    def unclear(self, zone: str) -> Array:
        """Which naive times a clock change in the zone skips or repeats."""
        low, high = int(self.values.min(initial=LATEST)), int(self.values.max(initial=EARLIEST))
        if EARLIEST <= low <= high <= LATEST and (high - low) // DAY < len(self):
            midnights = np.arange(low // DAY, high // DAY + 2) * DAY
            if (np.diff(_clear_instants(midnights, zone)) == DAY).all():
                return np.zeros(len(self), bool)
        return (_convert(self.values, zone, _clear_instants) == NULL) & (self.values != NULL)

    def wall(self, zone: str | None) -> Array:
        """What a clock in the zone shows."""
        if self.kind != "zoned" or zone is None:
            return self.values
        return _convert(self.values, zone, _exact_wall)

    def text(self, row: int, zone: str | None = None) -> str:
        """One time, for a message."""
        value = int(self.values[row])
        if value == NULL or self.kind == "integer":
            return "none" if value == NULL else str(value)
        moment = pd.Timestamp(np.datetime64(value, "us"))
        if self.kind == "zoned":
            moment = moment.tz_localize("UTC").tz_convert(zone or self.zone)
        return str(moment.isoformat(" ", "auto" if value % (60 * SECOND) else "minutes"))


def _convert(values: Array, zone: str, exact: Any) -> Array:
    """Apply an exact conversion once a day, and row by row only around the days on which the clocks change."""
    if zone == "UTC" or not len(values):
        return values
    low, high = int(values.min()), int(values.max())
    if low < EARLIEST or high > LATEST:
        usable = (values >= EARLIEST) & (values <= LATEST)
        converted = values.copy()
        converted[usable] = _convert(values[usable], zone, exact)
        return converted
    first, last = low // DAY, high // DAY
    if last - first > len(values) // 4:
        return exact(values, zone)
    midnights = np.arange(first, last + 2) * DAY
    offsets = exact(midnights, zone) - midnights
    days = values // DAY - first
    converted = values + offsets.take(days)
    changing = offsets[1:] != offsets[:-1]
    if changing.any():
        near = np.flatnonzero(changing.take(days))
        converted[near] = exact(values[near], zone)
    return converted


def _index(values: Array) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(values.view("datetime64[us]"))


def _exact_wall(values: Array, zone: str) -> Array:
    return _index(values).tz_localize("UTC").tz_convert(zone).tz_localize(None).asi8


def _clear_instants(values: Array, zone: str) -> Array:
    return _index(values).tz_localize(zone, ambiguous="NaT", nonexistent="NaT").asi8


def _localize(values: Array, zone: str, first: bool) -> Array:
    """A repeated time's first or second moment. Which of them is summer time differs between zones."""
    both = [
        _index(values).tz_localize(zone, ambiguous=np.full(len(values), summer), nonexistent="NaT").asi8
        for summer in (True, False)
    ]
    return np.minimum(*both) if first else np.maximum(*both)


def _first_instants(values: Array, zone: str) -> Array:
    instants = _clear_instants(values, zone)
    if len(unclear := np.flatnonzero(instants == NULL)):
        instants, moments = instants.copy(), _localize(values[unclear], zone, first=True)
        as_the_day_before = _localize(values[unclear] - DAY, zone, first=True) + DAY
        instants[unclear] = np.where(moments == NULL, as_the_day_before, moments)
    return instants
