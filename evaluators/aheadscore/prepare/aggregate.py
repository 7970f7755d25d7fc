"""Combining a table's finer values into periods."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.options import MAX_HORIZON, Options
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import NO_STEP, Forecasts, Observations, SeriesBatch
from aheadscore.prepare.decode import as_numbers
from aheadscore.prepare.draws import summarise
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.horizons import origins_from_steps
from aheadscore.prepare.numbering import number_rows
from aheadscore.prepare.periods import Periods
from aheadscore.prepare.phases import checked_positions
from aheadscore.prepare.remarks import Reason, Remark
from aheadscore.prepare.series import encode
from aheadscore.prepare.times import DAY, NULL, Times
from aheadscore.read.base import is_numeric

AnyRows = TypeVar("AnyRows", bound=Observations)
_REPEATS = Remark(
    "Rows of the actuals with the same series, time and value counted once. If each is a sale of its own, add them "
    "up first, to one row for each series and time."
)


@dataclass(frozen=True)
class _Members:
    """A table's rows by issue and time, without repeats, in a stretch for each issue's every period."""

    rows: Array
    starts: Array
    period: Array
    complete: Array
    repeats: Array
    repeated: Array
    """The row that each of the `repeats` follows."""

    @property
    def firsts(self) -> Array:
        return self.rows[self.starts]

    def combined(self, values: Array, how: Literal["sum", "mean"] | None) -> Array:
        """NaN in any member makes NaN. Members are added in time order, so equal periods get equal totals."""
        totals = np.add.reduceat(values[self.rows], self.starts)
        return totals if how == "sum" else (totals.T / np.diff(self.starts, append=len(self.rows))).T

    def differing(self, values: Array) -> Array:
        own, other = values[self.repeats], values[self.repeated]
        differ = (own != other) & ((own == own) | (other == other))
        return np.union1d(self.repeats[differ], self.repeated[differ])


@dataclass(frozen=True)
class Aggregation:
    """Of one table of a batch, whose own grid is `fine`."""

    batch: SeriesBatch
    fine: Grid
    periods: Periods
    options: Options

    def with_actuals_combined(self) -> SeriesBatch:
        """Only the complete periods. The forecasts for any other are then counted as having no actual."""
        table = self.batch.actuals
        assert table is not None and table.actual is not None
        table = table.take(~np.isnan(table.actual) & (self.fine.unit != "unknown"))
        members = self._members(table, table.series)
        combined = self._combined(table, members)
        if table.filled is not None:
            combined = replace(combined, filled=members.combined(table.filled.astype(np.int64), "mean") == 1)
        remarks = (_REPEATS,) if len(members.repeats) else ()
        return replace(self.batch, actuals=combined.take(members.complete), remarks=(*self.batch.remarks, *remarks))

    def of_forecasts(self, models: list[Forecasts], version_col: str | None, fitted: bool) -> list[Forecasts]:
        """Models that stand side by side. Periods that a forecast covers only in part are set aside."""
        table = replace(models[0], origin=origins_from_steps(models[0], self.fine))
        origins = None if table.origin is None else self.fine.positions(table.origin)
        members = self._members(table, number_rows(table.series, origins, table.in_sample, table.versions(version_col)))
        shared, usable = self._combined(table, members), members.complete
        if shared.origin is not None:
            step, lag = self._steps(shared.origin, members.period, self.fine.positions(table.time[members.firsts]))
            in_sample = fitted or (False if shared.in_sample is None else shared.in_sample)
            usable = usable & ((step > 0) | (step == NO_STEP) | in_sample)
            shared = replace(shared, step=step, lag=lag)
        hashes = {
            name: pa.chunked_array([members.combined(column.to_numpy(), "sum")])
            for name, column in table.extra.items()
            if name != version_col and pa.types.is_integer(column.type)
        }
        shared = replace(shared, set_aside=~usable * np.int8(Reason.INCOMPLETE_PERIOD), extra=shared.extra | hashes)
        return [self._with_model(shared, model, members) for model in models]

    def steps_of_whole(self, table: Forecasts) -> dict[str, object]:
        """For forecasts that are of whole periods already, where `fine` is the grid of the actuals.

        An origin of 10 March does not know March. One that is a period's own stamp, such as 1 March, does.
        """
        stamps = self.periods.stamps
        if table.origin is None or table.lag is not None or self.fine.unit == "unknown":
            return {}
        origins, times = stamps.positions(table.origin), stamps.positions(table.time)
        counted = -((origins - times) // stamps.width)
        inside = (origins != NULL) & ((origins - times) % stamps.width != 0)
        if not inside.any():
            return {}
        period = (times - self.periods.offset - self.periods.starts.phase) // stamps.width
        step, lag = self._steps(table.origin, period, np.full(len(table), self.fine.phase))
        as_stamped = np.where(origins == NULL, NO_STEP, counted.clip(-MAX_HORIZON, MAX_HORIZON + 1))
        step, lag = np.where(inside, step, as_stamped), np.where(inside, lag, as_stamped)
        if self.options.first_step == 0:  # its origins were moved a period back
            lag = step
        if table.step is not None:
            step = np.where(table.step == NO_STEP, step, table.step)
        return {"step": step.astype(np.int32), "lag": lag.astype(np.int32)}

    def _members(self, table: Observations, issue: Array) -> _Members:
        positions = checked_positions(self.batch, table, self.fine)
        codes, distinct = pd.factorize(positions, sort=True)
        times = self.fine.moments(distinct)
        usable = np.ones(len(table), bool)
        if self.periods.starts.unit == "business":
            usable = np.is_busday((times.wall(self.periods.starts.zone) // DAY).astype("datetime64[D]"))[codes]
        if isinstance(table, Forecasts) and table.set_aside is not None:
            usable &= table.set_aside == 0
        keys, rows = issue.astype(np.int64) * len(distinct) + codes, np.flatnonzero(usable)
        rows = rows[np.argsort(keys[rows], kind="stable")]
        again = np.flatnonzero(np.diff(keys[rows]) == 0)
        repeats, repeated, rows = rows[again + 1], rows[again], np.delete(rows, again + 1)

        period, issues = self.periods.of(times)[codes[rows]], issue[rows]
        starts = np.flatnonzero((np.diff(issues, prepend=-1) != 0) | (np.diff(period, prepend=period[:1]) != 0))
        expected = self.periods.samples_in(period[starts], self.fine, positions[rows[starts]] % self.fine.width)
        return _Members(rows, starts, period[starts], np.diff(starts, append=len(rows)) == expected, repeats, repeated)

    def _combined(self, table: AnyRows, members: _Members) -> AnyRows:
        actual = None
        if table.actual is not None:
            row_checks.actuals_agree_within_table(self.batch, table, members.differing(table.actual))
            actual = members.combined(table.actual, self.options.aggregate)
        columns = {name: self._own_column(table, name, members) for name in table.columns}
        firsts = replace(table, columns={}).take(members.firsts)
        return replace(firsts, time=self.periods.stamp(members.period), actual=actual, columns=columns)

    def _own_column(self, table: Observations, name: str, members: _Members) -> pa.ChunkedArray:
        """A baseline is combined as a forecast is, and other numbers by their mean. A segment must hold throughout."""
        column = table.columns[name]
        if is_numeric(column.type) and name not in (self.options.by or ()):
            values = as_numbers(column)
            if name == self.options.baseline_col:
                return pa.chunked_array([members.combined(values, self.options.aggregate)])
            if name == self.options.weight_col:
                row_checks.weights_are_not_negative(self.batch, table, values, name)
            known = members.combined(np.isfinite(values).astype(np.float64), "sum")
            totals = members.combined(np.nan_to_num(values), "sum")
            return pa.chunked_array([totals / np.where(known > 0, known, np.nan)])
        changes = np.diff(encode(column)[0][members.rows], prepend=0) != 0
        changes[members.starts] = False
        row_checks.segments_hold_for_periods(self.batch, table, members.rows[changes], name)
        return column.take(members.firsts)

    def _steps(self, origins: Times, period: Array, on_grid: Array) -> tuple[Array, Array]:
        """Step 1 is the first period wholly after the origin, and the history ends with the last one wholly before."""
        fine, positions = self.fine, self.fine.positions(origins)
        unknown = positions == NULL
        last_known = np.where(unknown, on_grid, positions - (positions - on_grid) % fine.width)
        of_last_known, of_next = (self.periods.of(fine.moments(last_known + ahead)) for ahead in (0, fine.width))
        lag = period - of_next + 1
        step = lag - (of_last_known == of_next)
        step, lag = (np.where(unknown, NO_STEP, ahead.clip(-MAX_HORIZON, MAX_HORIZON + 1)) for ahead in (step, lag))
        return step.astype(np.int32), lag.astype(np.int32)

    def _with_model(self, shared: Forecasts, model: Forecasts, members: _Members) -> Forecasts:
        """Draws are paths, so they add. Their median does not, and is taken again."""
        assert model.forecast is not None
        row_checks.repeats_agree(self.batch, model, members.differing(model.forecast))
        forecast = members.combined(model.forecast, self.options.aggregate)
        if model.draws is None:
            return replace(shared, forecast=forecast, draws=None, draw_spread=None)
        draws = members.combined(model.draws, self.options.aggregate)
        median, spread = summarise(draws)
        is_median = np.array_equal(model.forecast, summarise(model.draws).median, equal_nan=True)
        return replace(shared, forecast=median if is_median else forecast, draws=draws, draw_spread=spread)
