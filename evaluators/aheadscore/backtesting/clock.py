"""Between a history's times, in whatever type they come, and their positions on its grid."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read import Kind, open_source
from aheadscore.times.grid import Grid
from aheadscore.times.times import NULL, Times


def read_times(values: Any, name: str, date_format: str | None = None) -> Times:
    """Dates, periods, integers or text."""
    if getattr(values, "dtype", np.dtype(object)).kind == "M":
        return Times.of(pa.chunked_array([pa.array(values)]), name)
    source = open_source(pd.DataFrame({name: values}), Options(date_format=date_format), "times")
    return Times.of(source.read({name: Kind.TIME})[name], name)


@dataclass(frozen=True)
class Clock:
    grid: Grid
    dtype: Any
    """The pandas type of the history's times."""
    date_format: str | None

    @property
    def width(self) -> int:
        return self.grid.width

    @property
    def zone(self) -> str | None:
        return self.grid.zone

    def read(self, values: Any, name: str) -> Times:
        """Other times, which must be of the history's kind: dates or integers."""
        times = read_times(values, name, self.date_format)
        if (times.kind == "integer") != (self.grid.unit == "integer"):
            held = "integers" if self.grid.unit == "integer" else "dates"
            raise InputError(f"The history's times are {held}, unlike {times.text(0)} in {name}.")
        if (times.values == NULL).any():
            raise InputError(f"A time is missing in {name}.")
        return times

    def positions(self, values: Any, name: str) -> Array:
        """Times with no zone are local. In an hour that the clocks repeat, that is the later moment."""
        times = self.read(values, name)
        if times.kind == "naive" and self.zone:
            local = pd.DatetimeIndex(times.values.view("datetime64[us]"))
            times = read_times(self._localized(local, earlier=False), name)
        return self.grid.positions(times)

    def times(self, positions: Array) -> pd.Index:
        """The times of positions on the grid, in the history's own type."""
        codes, distinct = pd.factorize(np.asarray(positions))
        moments = self.grid.moments(distinct)
        if moments.kind == "integer":
            return pd.Index(positions)
        times = pd.DatetimeIndex(moments.values.view("datetime64[us]"))
        if isinstance(self.dtype, pd.PeriodDtype):
            return times.to_period(self.dtype.freq).take(codes)
        if self.zone:
            times = times.tz_localize("UTC") if moments.kind == "zoned" else self._localized(times, earlier=True)
            times = times.tz_convert(self.dtype.tz)
        return times.astype(self.dtype).take(codes)

    def time(self, position: int) -> Any:
        return self.times(np.array([position])).tolist()[0]

    def text(self, position: int) -> str:
        time = self.time(position)
        return str(time).removesuffix(" 00:00:00") if self.grid.unit != "elapsed" else str(time)

    def _localized(self, times: pd.DatetimeIndex, earlier: bool) -> pd.DatetimeIndex:
        return times.tz_localize(self.zone, ambiguous=np.full(len(times), earlier), nonexistent="shift_forward")
