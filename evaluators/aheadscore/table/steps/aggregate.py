"""Combining a table's finer values into periods."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.errors import Check
from aheadscore.read.cells import as_numbers, is_numeric
from aheadscore.table import checks
from aheadscore.table.draws import with_draws
from aheadscore.table.numbering import count_of, disagreeing, encode, number_rows
from aheadscore.table.phases import checked_positions, positions_of
from aheadscore.table.remarks import ADDED_LINES, Reason, Remark
from aheadscore.table.rows import NO_STEP, Batch, Model, Rows, as_steps
from aheadscore.table.settings import Settings
from aheadscore.times.grid import Grid
from aheadscore.times.periods import Periods
from aheadscore.times.times import DAY, NULL, Times


def with_lines_added(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """One actual for each series and sample, from order lines, customers' rows or readings between the samples."""
    fine = settings.grid_of(rows)
    if rows.models or fine.unit == "unknown" or not len(rows):
        return rows
    positions = positions_of(rows, fine)
    if settings.periods and fine.length <= DAY and (past := (positions - fine.phase) % fine.width).any():
        positions = (
            positions - past + (past > 0) * fine.width * (settings.options.stamp == "end" and fine.unit == "elapsed")
        )
        rows = replace(rows, time=fine.moments(positions))
    same_series = rows.series[1:] == rows.series[:-1]
    if (np.where(same_series, positions[1:] > positions[:-1], rows.series[1:] > rows.series[:-1])).all():
        return rows
    sample = number_rows(rows.series, positions, sort=True)
    if not (added := len(rows) - count_of(sample)):
        return rows
    members = np.lexsort((np.asarray(rows.actual), sample))
    starts = np.flatnonzero(np.diff(sample[members], prepend=-1))
    return replace(_combined(rows, members, starts, settings), remarks=(Remark(ADDED_LINES, added, "row"),))


def in_periods(rows: Rows, batch: Batch, settings: Settings) -> Rows:
    """A row for each period: only complete ones of actuals, and incomplete ones of forecasts set aside."""
    fine, periods = settings.grid_of(rows), settings.periods
    assert periods is not None
    if fine == settings.grid:
        return _with_steps_of_whole(rows, periods, settings)
    if not rows.models:
        assert rows.actual is not None
        rows = rows.take(~np.isnan(rows.actual) & (fine.unit != "unknown"))
    elif rows.origin is None and rows.step is not None:
        stepped = rows.step != NO_STEP
        rows = replace(rows, origin=fine.earlier(rows.time, np.where(stepped, rows.step, 0)).only(stepped))

    origins = fine.positions(rows.origin) if rows.origin else None
    issue = number_rows(rows.series, origins, rows.in_sample, rows.extra.get(settings.version_col or ""))
    positions = checked_positions(rows, fine)
    codes, distinct = pd.factorize(positions, sort=True)
    times = fine.moments(distinct)
    usable = np.ones(len(rows), bool) if rows.set_aside is None else rows.set_aside == 0
    if periods.starts.unit == "business":
        usable &= np.is_busday((times.wall(periods.starts.zone) // DAY).astype("datetime64[D]"))[codes]
    members = _in_order_once(rows, issue * len(distinct) + codes, np.flatnonzero(usable))

    period = periods.of(times)[codes[members]]
    starts = np.flatnonzero((np.diff(issue[members], prepend=-1) != 0) | (np.diff(period, prepend=period[:1]) != 0))
    period, first_positions = period[starts], positions[members[starts]]
    complete = np.diff(starts, append=len(members)) == periods.samples_in(period, fine, first_positions % fine.width)
    found = replace(_combined(rows, members, starts, settings), time=periods.stamp(period))
    if not rows.models:
        return found.take(complete)
    if found.origin is not None:
        step, lag = _steps(found.origin, period, first_positions, fine, periods)
        in_sample = rows.number in settings.fitted or (False if found.in_sample is None else found.in_sample)
        complete &= (step > 0) | (step == NO_STEP) | in_sample
        found = replace(found, step=step, lag=lag)
    return replace(found, set_aside=np.where(complete, 0, np.int8(Reason.INCOMPLETE_PERIOD)))


def _in_order_once(rows: Rows, keys: Array, usable: Array) -> Array:
    """The usable rows by their keys and without repeats, which must agree."""
    ordered = usable[np.argsort(keys[usable], kind="stable")]
    is_new = np.diff(keys[ordered], prepend=-1) != 0
    if is_new.all():
        return ordered
    alike, own = is_new.cumsum(), rows.take(ordered)
    if own.actual is not None:
        checks.actuals_agree(own, disagreeing(alike, own.actual))
    for model in own.models:
        checks.forecasts_agree(own, disagreeing(alike, model.point))
    return ordered[is_new]


def _combined(rows: Rows, members: Array, starts: Array, settings: Settings) -> Rows:
    """The first row of each stretch of `members`, with the stretch's values combined. NaN in any member makes NaN."""
    options, sizes = settings.options, np.diff(starts, append=len(members))

    def total(values: Array) -> Array:
        return np.add.reduceat(values[members], starts)  # in time order, so equal periods get equal totals

    def combine(values: Array) -> Array:
        return total(values) if options.aggregate == "sum" else (total(values).T / sizes).T

    def combine_model(model: Model) -> Model:
        """Draws are paths, so they add. Their median does not, and is taken again."""
        assert model.point is not None
        if model.draws is None:
            return Model(combine(model.point))
        found = with_draws(Model(), combine(model.draws))
        is_median = np.array_equal(model.point, with_draws(model, model.draws).point, equal_nan=True)  # type: ignore[arg-type]
        return found if is_median else replace(found, point=combine(model.point))

    def combine_column(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """A baseline is combined as a forecast is, and other numbers by their mean. A segment must hold throughout."""
        if is_numeric(column.type) and name not in (options.by or ()):
            values = as_numbers(column)
            known = total(np.isfinite(values).astype(np.float64))
            mean = total(np.nan_to_num(values)) / np.where(known > 0, known, np.nan)
            return pa.chunked_array([combine(values) if name == options.baseline_col else mean])
        changes = np.diff(encode(column)[0][members], prepend=0) != 0
        changes[starts] = False
        cause = f"[has|have] another value in {name!r} than the row before, within a period that is combined"
        checks.refuse(rows, members[changes], Check.COLUMNS_DIFFER, cause, "Leave that column out of the option by.")
        return column.take(members[starts])

    firsts = replace(rows, columns={}, models=()).take(members[starts])
    hashes = (
        name for name, own in rows.extra.items() if name != settings.version_col and pa.types.is_integer(own.type)
    )
    return replace(
        firsts,
        actual=None if rows.actual is None else combine(rows.actual),
        filled=None if rows.filled is None else total(rows.filled.astype(np.int64)) == sizes,
        models=tuple(map(combine_model, rows.models)),
        columns={name: combine_column(name, column) for name, column in rows.columns.items()},
        extra={**firsts.extra, **{name: pa.chunked_array([total(rows.extra[name].to_numpy())]) for name in hashes}},
    )


def _with_steps_of_whole(rows: Rows, periods: Periods, settings: Settings) -> Rows:
    """Forecasts that are of whole periods already, with steps from origins that lie within a period of the actuals.

    An origin of 10 March does not know March. One that is a period's own stamp, such as 1 March, does.
    """
    fine, stamps = settings.own_grids[-1], periods.stamps
    if rows.origin is None or rows.lag is not None or not settings.actuals or fine == stamps or fine.unit == "unknown":
        return rows
    origins, times = stamps.positions(rows.origin), stamps.positions(rows.time)
    inside = (origins != NULL) & ((origins - times) % stamps.width != 0)
    if not inside.any():
        return rows
    period = (times - periods.offset - periods.starts.phase) // stamps.width
    as_stamped = as_steps(stamps.samples_between(rows.origin, rows.time), origins != NULL)
    step, lag = (np.where(inside, own, as_stamped) for own in _steps(rows.origin, period, fine.phase, fine, periods))
    if settings.options.first_number < 1:  # its origins were moved a period back
        lag = step
    return replace(rows, step=step if rows.step is None else np.where(rows.step == NO_STEP, step, rows.step), lag=lag)


def _steps(origins: Times, period: Array, on_grid: Array | int, fine: Grid, periods: Periods) -> tuple[Array, Array]:
    """Steps and lags. Step 1 is the first period wholly after the origin; the history ends with the last before it."""
    positions = fine.positions(origins)
    known = positions != NULL
    last_known = np.where(known, positions - (positions - on_grid) % fine.width, on_grid)
    of_last_known, of_next = (periods.of(fine.moments(last_known + ahead)) for ahead in (0, fine.width))
    lag = period - of_next + 1
    return as_steps(lag - (of_last_known == of_next), known), as_steps(lag, known)
