"""Scored rows in memory, and those of them that an address's filters keep."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property, reduce

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.errors import InputError
from aheadscore.explaining.keys import as_written
from aheadscore.options import Options
from aheadscore.pages.trend import times_of
from aheadscore.read.cells import as_numbers, carried_by
from aheadscore.table.carried import ROWS
from aheadscore.table.counting import days_ahead
from aheadscore.table.kept.storing import carrying
from aheadscore.table.numbering import encode
from aheadscore.table.rows import Rows
from aheadscore.table.settings import Settings
from aheadscore.times.grid import Grid
from aheadscore.times.periods import WEEKDAYS
from aheadscore.times.times import DAY, HOUR, Times
from aheadscore.ui.address import BAND, COLUMN, EMPTY, as_day, as_integer

BIN = re.compile(r"S\+(\d+):S\+(\d+)|D\+(\d+)", re.ASCII)


def text_of(value: object) -> str:
    """A cell as an address spells it."""
    if isinstance(value, str):
        return value
    return EMPTY if pd.isna(value) else str(value).removesuffix(" 00:00:00")


class HeldRows:
    def __init__(self, table: pa.Table) -> None:
        self.table, self.carried = table, carried_by(table.schema)[ROWS]
        self.key = object()
        self.models = {model["name"]: model for model in self.carried["models"]}
        self.time = Times.of(table["time"], "time")
        self.dated = self.time.kind != "integer"
        self.settings = self.carried["models"][0]["settings"]
        self.zone = self.settings["timezone"] or self.time.zone
        self._coded: dict[str, tuple[Array, pd.Index]] = {}

    @cached_property
    def clock(self) -> Array:
        """Each row's time as the charts have it."""
        return self.time.wall(self.zone)

    def coded(self, column: str) -> tuple[Array, pd.Index]:
        """Each row's code, and the text of each code."""
        if column not in self._coded:
            codes, values = encode(self.table[column])
            if self.time.kind == "zoned" and column == "origin":
                values = values.cast(pa.timestamp("us", self.zone))
            self._coded[column] = codes, pd.Index(list(map(text_of, values.to_pylist())), object)
        return self._coded[column]

    def columns(self) -> list[str]:
        """Those that a filter may name."""
        return [*self.carried["series"], *self.carried["own"].values()]

    def mask(self, filters: Mapping[str, str]) -> Array:
        return reduce(np.logical_and, map(self._mask, filters, filters.values()), np.ones(len(self.table), bool))

    def narrowed(self, filters: Mapping[str, str]) -> pa.Table:
        if (mask := self.mask(filters)).all():
            return self.table
        if not mask.any():
            raise InputError("No rows are left by these filters. Take one of them off.")
        # What is true of the whole table alone is dropped, which spares the check whether this is the whole.
        return carrying(self.table.filter(mask), self.carried | {"remarks": [], "levels": None})

    def _mask(self, key: str, text: str) -> Array:
        if key in ("from", "to"):
            first = int(times_of([as_day(text)])[0]) if self.dated else as_integer(text)
            return self.clock >= first if key == "from" else self.clock < first + (DAY if self.dated else 1)
        if key == "weekday" and self.dated and text in WEEKDAYS:
            return self.clock // DAY % 7 == WEEKDAYS.index(text)
        if key == "hours" and self.dated:
            return _within(self.clock // HOUR % 24, text)
        if key.startswith(BAND) and (column := key.removeprefix(BAND)) in self.columns():
            codes, values = encode(self.table[column])
            return _within(as_written(values, column, Options(decimal=self.settings["decimal"])), text)[codes]
        if key == "bin" and (found := BIN.fullmatch(text)):
            steps = as_numbers(self.table["step"])
            if found[3] is None:
                return (steps >= float(found[1])) & (steps <= float(found[2]))
            if self.dated:
                return (steps > 0) & (self._days_ahead(steps) == float(found[3]))
        if key in ("origin", "step") or (key.startswith(COLUMN) and key.removeprefix(COLUMN) in self.columns()):
            codes, texts = self.coded(key.removeprefix(COLUMN))
            return (texts == text)[codes]
        raise InputError(f"These rows cannot be narrowed to {key.removeprefix(COLUMN)} {text!r}.")

    def _days_ahead(self, steps: Array) -> Array:
        lag = np.nan_to_num(steps, nan=1).astype(np.int32)
        rows = Rows(pa.table({}), lag, self.time, origin=Times.of(self.table["origin"], "origin"))
        return days_ahead(rows, lag, Settings(Options(), (), zone=self.zone, grid=Grid(**self.carried["grid"])))


def _within(numbers: Array, band: str) -> Array:
    try:
        low, high = map(float, band.split(".."))
    except ValueError:
        raise InputError(f"{band!r} is not a range of numbers, such as 5..10.") from None
    return (numbers >= low) & (numbers < high)
