"""A table of actuals on its grid, and what a model may see of it at an origin."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.backtesting.clock import Clock, read_times
from aheadscore.blocks import Array
from aheadscore.errors import InputError, did_you_mean, listing, plural
from aheadscore.options import Options
from aheadscore.prepare.batch import Observations
from aheadscore.prepare.columns import Columns
from aheadscore.prepare.frequency import settle_grid
from aheadscore.prepare.profile import spacing_of
from aheadscore.prepare.series import encode_series
from aheadscore.prepare.times import NULL, Times
from aheadscore.read import Kind, Source, open_source


class History:
    """The rows of `frame` are in the user's order if each series' times rise, and else sorted by series and time."""

    def __init__(
        self, table: pd.DataFrame | pd.Series, columns: Columns, options: Options, known: Sequence[str]
    ) -> None:
        source = open_source(table, options, "history")
        self.series, self.known = list(columns.series), list(known)
        self.time = columns.time or "time"
        self.actual = columns.actual or _only_value_column(source, {*self.series, self.time, *known})
        self._check_known(source)
        self._given, self._timed = table, columns.time is not None
        self._levels = list(source.index) if {*self.series, self.time} & {*source.index} else []

        frame = pd.DataFrame(table).set_axis([name for name in source.columns if name not in source.index], axis=1)
        frame = frame.rename_axis(self._levels).reset_index() if self._levels else frame.reset_index(drop=True)
        if options.task == "forecasting" and self.actual not in source.numeric:
            frame[self.actual] = source.read({self.actual: Kind.NUMBER})[self.actual].to_pandas()
        codes = self._series_codes(source, len(frame))
        if not self._timed:
            frame[self.time] = pd.Series(codes).groupby(codes).cumcount() + 1
        frame, codes, times = self._settle_clock(frame, codes, options, columns.period)
        self._index_rows(frame, codes, self.clock.grid.positions(times))

    def floor(self, positions: Any) -> Any:
        """The latest position on the grid at or before each."""
        return positions - (positions - self.end) % self.clock.width

    def latest_actual(self, positions: Array) -> Array:
        """The last position with an actual in any series, at or before each."""
        return self._observed[self._observed.searchsorted(positions, "right") - 1]

    def rows_at(self, codes: Array, positions: Array) -> Array:
        """The row of each series and position, or -1."""
        rows = self._latest_rows(codes, positions)
        return np.where(self.positions[rows] == positions, rows, -1)

    def column(self, name: str, rows: Array) -> Any:
        """A column's values, missing where the row is -1."""
        values = self.frame[name]
        return pd.api.extensions.take(
            values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array, rows, allow_fill=True
        )

    def ids(self, codes: Array) -> dict[str, Any]:
        return {name: self._ids[name].array.take(codes) for name in self.series}

    def label(self, code: int) -> str:
        """For a message: " of 'north'", or nothing if there is no series column."""
        return f" of {listing(map(str, self._ids.iloc[code]))}" if self.series else ""

    def cut(self, origin: int, horizon: int, memory: int | None = None) -> Cut:
        """`memory` limits the model to so many samples before the origin."""
        width, every = self.clock.width, np.arange(self.count)
        since = None if memory is None else origin - (memory - 1) * width
        first_steps = origin - (origin - self.phases) % width + width
        positions = (first_steps[:, None] + width * np.arange(horizon)).ravel()
        seen = self._rows_until(every, origin) - (0 if since is None else self._rows_until(every, since - 1))
        last_seen = np.where(seen > 0, self.positions[self._latest_rows(every, origin)], NULL)
        rows = self.rows_at(every.repeat(horizon), positions)
        return Cut(self, origin, horizon, since, positions, rows, seen, last_seen)

    def as_given(self, frame: pd.DataFrame) -> pd.DataFrame | pd.Series:
        """Rows in the form that the user's table had, with its index and its kind of times."""
        if not self._timed:
            frame = frame.drop(columns=self.time)
        elif self._wall_clock:
            frame = frame.assign(**{self.time: frame[self.time].dt.tz_localize(None)})
        if self._levels:
            frame = frame.set_index(self._levels).rename_axis(self._given.index.names)
            if isinstance(self._given.index, pd.DatetimeIndex):
                with suppress(ValueError):  # a gap
                    frame.index.freq = self._given.index.freq
        return frame[self.actual].rename(self._given.name) if isinstance(self._given, pd.Series) else frame

    def codes_of(self, ids: pd.DataFrame) -> Array:
        """Each row's series, or -1. Ids are matched as text, since a model may hand back the number 6 as "6"."""
        own, places = self._id_texts, []
        for level, (_, values) in zip(own.levels, ids.items(), strict=True):
            rows, distinct = pd.factorize(values, use_na_sentinel=False)
            places.append(level.get_indexer(distinct.astype(str))[rows] + 1)
        shape = [len(level) + 1 for level in own.levels]
        own_keys = np.ravel_multi_index([codes.astype(np.int64) + 1 for codes in own.codes], shape)
        return pd.Index(own_keys).get_indexer(np.ravel_multi_index(places, shape))

    @cached_property
    def _id_texts(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(self._ids.astype(str))

    def _check_known(self, source: Source) -> None:
        for name in self.known:
            if name == self.actual:
                raise InputError(f"known names {name!r}, the actuals, which would show the model its answers.")
            if name not in source.columns:
                raise InputError(
                    f"known names {name!r}, but the columns of the history are {listing(source.columns)}."
                    f"{did_you_mean(name, source.columns)}"
                )

    def _series_codes(self, source: Source, rows: int) -> Array:
        if not self.series:
            return np.zeros(rows, np.int32)
        ids = source.read(dict.fromkeys(self.series, Kind.ID))
        return encode_series([[ids[name] for name in self.series]], self.series)[0][0]

    def _settle_clock(
        self, frame: pd.DataFrame, codes: Array, options: Options, period: str | None
    ) -> tuple[pd.DataFrame, Array, Times]:
        times = read_times(frame[self.time], self.time, options.date_format)
        if empty := np.count_nonzero(times.values == NULL):
            raise InputError(f"The history has no time in {self.time!r} on {plural(empty, 'row')}. Fill or drop them.")
        zone = options.timezone or times.zone if times.kind == "zoned" else None
        grid = settle_grid(spacing_of([Observations(codes, times, None)], zone), options.freq or period, zone, False)
        if grid.unit == "unknown":
            raise InputError(
                "The history is too short: a backtest needs a series with 2 times or more, and each has 1."
            )
        if not isinstance(frame[self.time].dtype, pd.PeriodDtype | pd.DatetimeTZDtype):
            frame[self.time] = _parsed(frame[self.time], times)
        self._wall_clock = times.kind == "naive" and grid.unit == "elapsed" and options.timezone is not None
        if self._wall_clock:
            # Of two rows in the hour that the clocks repeat, the first is the earlier. A skipped hour never happened.
            earlier = ~frame.duplicated([*self.series, self.time]).to_numpy()
            frame[self.time] = frame[self.time].dt.tz_localize(options.timezone, ambiguous=earlier, nonexistent="NaT")
            real = frame[self.time].notna().to_numpy()
            frame, codes, grid = frame[real], codes[real], replace(grid, zone=options.timezone)
            times = read_times(frame[self.time], self.time)
        self.clock = Clock(grid, frame[self.time].dtype, options.date_format)
        return frame, codes, times

    def _index_rows(self, frame: pd.DataFrame, codes: Array, positions: Array) -> None:
        """Make rows findable by series and position, once each."""
        ranks, self._distinct = pd.factorize(positions, sort=True)
        keys = codes.astype(np.int64) * len(self._distinct) + ranks
        order = keys.argsort(kind="stable")
        same_series, repeated = np.diff(codes[order]) == 0, np.diff(keys[order]) == 0
        if repeated.any() or (np.diff(order)[same_series] < 0).any():
            self._check_repeats(frame, order[:-1][repeated], order[1:][repeated])
            order = order[np.append(True, ~repeated)]
            frame, codes, positions, keys = frame.take(order), codes[order], positions[order], keys[order]
            order = np.arange(len(order))
        self.frame, self.codes, self.positions = frame.reset_index(drop=True), codes, positions
        self._order, self._keys, self.count = order, keys[order], int(codes.max()) + 1
        self._starts = self._keys.searchsorted(np.arange(self.count) * len(self._distinct))
        firsts = order[self._starts]
        self._ids, self.phases = self.frame[self.series].take(firsts), positions[firsts] % self.clock.width
        if len(off := np.flatnonzero(positions % self.clock.width != self.phases[codes])):
            raise InputError(
                f"The history's time {self.frame[self.time][off[0]]}{self.label(codes[off[0]])} is off the grid of "
                f"freq={self.clock.grid.freq!r}. Correct it, or name a frequency that all times lie on with freq=..."
            )
        self.has_actual = self.frame[self.actual].notna().to_numpy()
        self._observed = np.sort(pd.unique(positions[self.has_actual]))
        if not len(self._observed):
            raise InputError(f"The history has no actuals: {self.actual!r} is empty.")
        self.start, self.end = int(self._observed[0]), int(self._observed[-1])

    def _check_repeats(self, frame: pd.DataFrame, firsts: Array, seconds: Array) -> None:
        one, other = (frame.take(rows).reset_index(drop=True).astype(str).fillna("") for rows in (firsts, seconds))
        if (differ := one != other).any(axis=None):
            raise InputError(
                f"The history has several rows for {one[self.time][differ.any(axis=1)].iloc[0]}, which differ in "
                f"{listing(differ.columns[differ.any()])}. If it holds several series, name the columns that tell "
                "them apart with series_col=... If the clocks went back, name the zone with timezone=..."
            )

    def _rows_until(self, codes: Array, positions: Any) -> Array:
        """How many rows each series has at or before the position."""
        keys = codes.astype(np.int64) * len(self._distinct) + self._distinct.searchsorted(positions, "right")
        return self._keys.searchsorted(keys) - self._starts[codes]

    def _latest_rows(self, codes: Array, positions: Any) -> Array:
        """Each series' last row at or before the position, or its first row if there is none."""
        return self._order[self._starts[codes] + np.maximum(self._rows_until(codes, positions) - 1, 0)]


@dataclass(frozen=True)
class Cut:
    """A history at one origin. A slot is a series and a step: the series' code times the horizon, plus the step - 1."""

    history: History
    origin: int
    horizon: int
    since: int | None
    positions: Array
    rows: Array
    """By slot: its position, and its row in the history or -1."""
    seen: Array
    last_seen: Array
    """By series: how many rows the model sees, and the position of the last."""

    @cached_property
    def past(self) -> Array:
        until = self.history.positions <= self.origin
        return until if self.since is None else until & (self.history.positions >= self.since)

    @cached_property
    def future(self) -> Array:
        """The slots for which known columns are shown. A series that has ended or not begun has none."""
        goes_on = (self.rows >= 0).reshape(-1, self.horizon).any(axis=1) | (self.origin >= self.history.end)
        return np.flatnonzero((goes_on & (self.seen > 0) & bool(self.history.known)).repeat(self.horizon))

    def keys(self, slots: Array) -> dict[str, Any]:
        history = self.history
        return history.ids(slots // self.horizon) | {history.time: history.clock.times(self.positions[slots])}

    def shown(self) -> pd.DataFrame | pd.Series:
        """A new copy of all that the model may see. Masks keep this quick, as most of their rows come in runs."""
        history = self.history
        frame = pd.DataFrame({name: values.array[self.past] for name, values in history.frame.items()}, copy=False)
        if len(self.future):
            known = {name: history.column(name, self.rows[self.future]) for name in history.known}
            frame = pd.concat([frame, pd.DataFrame(known | self.keys(self.future))], ignore_index=True)
        return history.as_given(frame)


def _only_value_column(source: Source, used: set[str]) -> str:
    others = [name for name in source.columns if name not in used and name not in source.index]
    values = [name for name in others if name in source.numeric] or others
    if len(values) != 1:
        raise InputError(
            f"It is not clear which column of the history holds the actuals: its columns are "
            f"{listing(source.columns)}. Name it with actual_col=..."
        )
    return values[0]


def _parsed(given: pd.Series, times: Times) -> Any:
    """Times that came as text or as objects get the type that a model can do arithmetic with."""
    if isinstance(given.dtype, np.dtype) and given.dtype.kind in "Mi":
        return given
    if times.kind == "integer":
        return times.values
    moments = pd.DatetimeIndex(times.values.view("datetime64[us]"))
    return moments.tz_localize("UTC").tz_convert(times.zone) if times.kind == "zoned" else moments
