"""A table of actuals on its grid, with its rows findable by series and position."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.backtesting.clock import Clock, read_times
from aheadscore.backtesting.reading import flat_rows, time_name, with_actual
from aheadscore.backtesting.revisions import Revisions, end_of, read_vintages
from aheadscore.blocks import Array, ranges
from aheadscore.columns import Columns
from aheadscore.errors import InputError, listing, plural
from aheadscore.options import Options
from aheadscore.read import Kind, open_source
from aheadscore.table.labels import decode_samples
from aheadscore.table.numbering import varies
from aheadscore.times.frequency import Spacing, UnknownFrequency, settle_grid
from aheadscore.times.grid import MONTH
from aheadscore.times.periods import LATE_DAY
from aheadscore.times.times import DAY, NULL, Times

_ADD_UP = "If the rows are order lines, add them up first: a backtest needs one row for each series and sample."


class History:
    """The rows of `frame` are in the user's order if each series' times rise, and else sorted by series and time."""

    def __init__(
        self, table: pd.DataFrame | pd.Series, columns: Columns, options: Options, known: Sequence[str]
    ) -> None:
        source = open_source(table, options, "history")
        columns = with_actual(source, columns, options, known)
        self.series, self.known = list(columns.series), list(known)
        self.time, self.actual = time_name(source, columns), str(columns.actual)
        self.hour = None if columns.calendar else columns.hour
        self._given, self._timed = table, columns.time is not None
        self._levels = list(source.index) if {*self.series, columns.time} & {*source.index} else []

        frame, codes = flat_rows(table, source, columns, options, self._levels, known)
        if not self._timed:
            frame[self.time] = pd.Series(codes).groupby(codes).cumcount() + 1
        self._vintage = [columns.vintage] if columns.vintage and columns.time else []
        frame, codes, times = self._settle_clock(frame, codes, options, columns.period)
        positions, unit = self.clock.grid.positions(times), self.clock.grid.unit
        self.marks_ends = options.stamp == "end" or (unit == "month" and positions[0] % MONTH // DAY >= LATE_DAY)
        """Whether a time stands at the end of its period."""
        self.revisions: Revisions | None = None
        self.hidden: Array | None = None
        """By row: whether it had yet to be published. Only `as_of` hides any."""
        if self._vintage:
            ranks, moments = read_vintages(source, columns, options, self.clock)
            own = frame.index.to_numpy()
            self.revisions = Revisions(frame, codes, positions, ranks[own], None if moments is None else moments[own])
            latest = self.revisions.latest()
            frame, codes, positions = frame[latest], codes[latest], positions[latest]
        self._index_rows(frame, codes, positions)
        self._absent_is_zero = options.absent == "zero"
        if self._absent_is_zero:
            self._fill_absent_rows([*known, *(options.by or ())])
        self._sample, self._options = columns.sample, options

    def trained_until(self) -> Array | None:
        """By series: its last position that the history's own sample column marks as in-sample, if there is one."""
        if not self._sample:
            return None
        rows = np.flatnonzero(self.frame[self._sample].notna())
        labels = open_source(self.frame[[self._sample]].take(rows), self._options, "history")
        marks, _ = decode_samples(
            labels.read({self._sample: Kind.LABEL})[self._sample], self._sample, self._options, False
        )
        ends = np.full(self.count, self.start - self.clock.width)
        np.maximum.at(ends, self.codes[rows[marks]], self.positions[rows[marks]])
        return ends

    def as_of(self, origin: int) -> History:
        """The history with each row as it stood at the origin. Its rows keep their numbers."""
        if self.revisions is None:
            return self
        then = copy(self)
        rows = self.rows_at(self.revisions.codes, self.revisions.positions)
        then.frame, published = self.revisions.as_of(self.frame, rows, end_of(origin, self.clock, self.marks_ends))
        late = ~published & (self.positions <= origin)
        if late.any():
            unknown = then.frame.columns.difference([*self.series, self.time, *self.known])
            then.frame = then.frame.assign(**{name: then.frame[name].mask(late) for name in unknown})
            if self._absent_is_zero:
                then.frame[self.actual] = then.frame[self.actual].mask(late, 0)
            else:
                then.hidden = late
        then.has_actual = np.where(self.positions <= origin, then.frame[self.actual].notna(), self.has_actual)
        then._observed = np.sort(pd.unique(self.positions[then.has_actual]))
        if not (then._observed <= origin).any():
            raise InputError(
                f"No actual had been published by the origin {self.clock.text(origin)}. Use later origins."
            )
        return then

    def last_sample(self, times: pd.Series) -> int | None:
        """The position of the last sample that a model's training times reach, or None if they cannot be placed."""
        if times.empty or (times.dtype.kind in "iu") != (self.clock.grid.unit == "integer"):
            return None
        last = self.clock.positions(pd.Series([times.max()]), "the model's training data")[0]
        if self.clock.grid.unit == "month" and last % MONTH // DAY < LATE_DAY:  # a month's start may stand for its end
            last += self.clock.width - 1
        return int(self.floor(last))

    def lacks_rows(self) -> bool:
        """Whether some series has no row for a time between its first and the end of the table."""
        firsts = self.positions[self._order[self._starts]]
        return bool(
            ((self.end - firsts) // self.clock.width + 1 > self.rows_until(np.arange(self.count), self.end)).any()
        )

    @property
    def in_series_order(self) -> Array:
        """The rows, sorted by series and time."""
        return self._order

    def floor(self, positions: Any) -> Any:
        """The latest position on the grid at or before each."""
        return positions - (positions - self.end) % self.clock.width

    def latest_actual(self, positions: Array) -> Array:
        """The last position with an actual in any series, at or before each."""
        return self._observed[self._observed.searchsorted(positions, "right") - 1]

    def rows_at(self, codes: Array, positions: Array) -> Array:
        """The row of each series and position, or -1."""
        rows = self.latest_rows(codes, positions)
        return np.where(self.positions[rows] == positions, rows, -1)

    def rows_until(self, codes: Array, positions: Any) -> Array:
        """How many rows each series has at or before the position."""
        keys = codes.astype(np.int64) * len(self._distinct) + self._distinct.searchsorted(positions, "right")
        return self._keys.searchsorted(keys) - self._starts[codes]

    def latest_rows(self, codes: Array, positions: Any) -> Array:
        """Each series' last row at or before the position, or its first row if there is none."""
        return self._order[self._starts[codes] + np.maximum(self.rows_until(codes, positions) - 1, 0)]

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

    def _settle_clock(
        self, frame: pd.DataFrame, codes: Array, options: Options, period: str | None
    ) -> tuple[pd.DataFrame, Array, Times]:
        times = read_times(frame[self.time], self.time, options.date_format)
        if empty := int(np.count_nonzero(times.values == NULL)):
            raise InputError(f"The history has no time in {self.time!r} on {plural(empty, 'row')}. Fill or drop them.")
        zone = (options.timezone or times.zone) if times.kind == "zoned" else None
        freq = period if options.aggregate else options.freq or period  # with aggregate, freq is that of the report
        try:
            grid = settle_grid(Spacing.of([(codes, times, None)], zone), freq, zone, partial=False)
        except UnknownFrequency:
            if options.aggregate:
                raise InputError(f"The history's times are irregular. {_ADD_UP}") from None
            raise
        if grid.unit == "unknown":
            raise InputError(
                "The history is too short: a backtest needs a series with 2 times or more, and each has 1."
            )
        if not isinstance(frame[self.time].dtype, pd.PeriodDtype | pd.DatetimeTZDtype):
            frame[self.time] = _parsed(frame[self.time], times)
        self._wall_clock = times.kind == "naive" and grid.unit == "elapsed" and options.timezone is not None
        if self._wall_clock:
            # Of two rows in the hour that the clocks repeat, the first is the earlier. A skipped hour never happened.
            earlier = ~frame.duplicated([*self.series, self.time, *self._vintage]).to_numpy()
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

    def _fill_absent_rows(self, needed: Sequence[str]) -> None:
        """Give each series a 0 for every time with no row, from its first row to the end of the table."""
        width, firsts = self.clock.width, self.positions[self._order[self._starts]]
        lengths = np.maximum(self.end - firsts, -1) // width + 1
        codes = np.arange(self.count).repeat(lengths)
        positions = firsts[codes] + width * ranges(np.zeros_like(lengths), lengths)
        absent = self.rows_at(codes, positions) < 0
        codes, positions = codes[absent], positions[absent]
        constants = self._constants(codes, needed)
        zeros = pd.DataFrame(constants | self.ids(codes) | {self.time: self.clock.times(positions), self.actual: 0})
        frame = pd.concat([self.frame, zeros], ignore_index=True)
        self._index_rows(frame, np.append(self.codes, codes), np.append(self.positions, positions))

    def _constants(self, codes: Array, needed: Sequence[str]) -> dict[str, Any]:
        """For new rows of these series, the other columns. One that changes within a series is left empty there."""
        found, firsts = {}, self._order[self._starts]
        for name in self.frame.columns.difference([*self.series, self.time, self.actual], sort=False):
            values = self.frame[name]
            value_codes = pd.factorize(values.astype(str) if values.dtype == object else values)[0]
            changes = varies(self.codes, value_codes, self.count)[codes]
            if name in needed and changes.any():
                raise InputError(
                    f"The history has no {name!r} for the times with no row, which absent='zero' takes as 0. Left "
                    "empty, it would tell the zeros from the other actuals. Give those times rows of their own."
                )
            found[name] = self.column(name, np.where(changes, -1, firsts[codes]))
        return found

    def _check_repeats(self, frame: pd.DataFrame, firsts: Array, seconds: Array) -> None:
        one, other = (frame.take(rows).reset_index(drop=True).astype(str).fillna("") for rows in (firsts, seconds))
        if (differ := one != other).any(axis=None):
            raise InputError(
                f"The history has several rows for {one[self.time][differ.any(axis=1)].iloc[0]}, which differ in "
                f"{listing(differ.columns[differ.any()])}. If it holds several series, name the columns that tell "
                "them apart with series_col=... If the clocks went back, name the zone with timezone=... " + _ADD_UP
            )


def _parsed(given: pd.Series, times: Times) -> Any:
    """Times that came as text or as objects get the type that a model can do arithmetic with."""
    if isinstance(given.dtype, np.dtype) and given.dtype.kind == ("i" if times.kind == "integer" else "M"):
        return given
    if times.kind == "integer":
        return times.values
    moments = pd.DatetimeIndex(times.values.view("datetime64[us]"))
    return moments.tz_localize("UTC").tz_convert(times.zone) if times.kind == "zoned" else moments
