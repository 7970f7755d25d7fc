"""Each row's step and lag: from its origin, from the step column, or by its place among the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aheadscore.blocks import Array, extremes, fill, holds
from aheadscore.options import MAX_HORIZON
from aheadscore.table import checks
from aheadscore.table.rows import NO_STEP, Rows, as_steps
from aheadscore.table.settings import Settings
from aheadscore.times.times import DAY, NULL, Times


def with_steps(tables: Sequence[Rows], settings: Settings) -> list[Rows]:
    """The tables with their final steps and lags.

    Rows with neither origin nor step start where the first such row of any table does, so that no model gains by
    leaving out its first rows.
    """
    grid, found = settings.grid, [rows if rows.counted else _with_stated_steps(rows, settings) for rows in tables]
    lacking = {place: rows for place, rows in enumerate(found) if _step(rows).min(initial=1) == NO_STEP}
    firsts = []
    for rows in lacking.values():
        unknown = rows.step == NO_STEP
        firsts.append(extremes(rows.series[unknown], grid.positions(rows.time[unknown]), rows.series_count)[0])
    for place, rows in lacking.items():
        since = (grid.positions(rows.time) - np.minimum.reduce(firsts)[rows.series]) // grid.width + 1
        ahead = (1 if rows.roles.steps == "one-ahead" else since) + (settings.options.gap or 0)
        lag = np.where(rows.step == NO_STEP, ahead, np.asarray(rows.lag))
        step = np.where(rows.step == NO_STEP, lag if rows.roles.steps else 0, _step(rows))
        found[place] = replace(rows, step=step, lag=lag)
    for rows in found:
        checks.steps_are_within_limit(rows, _step(rows))
    return found


def _step(rows: Rows) -> Array:
    assert rows.step is not None
    return rows.step


def _with_stated_steps(rows: Rows, settings: Settings) -> Rows:
    """Rows that have neither an origin nor a step get NO_STEP."""
    given, named, counted = rows.step, settings.options.step_col, None
    if rows.origin and rows.lag is None and settings.grid.unit != "unknown":
        counted = _since_origin(rows, rows.origin, settings)
    if counted is None:
        step = np.full(len(rows), NO_STEP, np.int32) if given is None else given
    elif given is None or holds(len(rows), lambda block: np.array_equal(given[block], counted[block])):
        step = counted
    elif named:
        step = np.where(given == NO_STEP, counted, given)
    else:
        checks.steps_agree(rows, counted, settings.grid)
        step = np.where(counted == NO_STEP, given, counted)
    if rows.in_sample is not None:
        step = np.where(rows.in_sample & (step < 1), 1, step)
    checks.steps_are_positive(rows, step)
    lag = step if rows.lag is None else np.maximum(rows.lag, step)
    if named and counted is not None and step is not counted:
        lag = np.where(counted >= 1, counted, step)
    return replace(rows, step=step, lag=lag, counted=True)


def _since_origin(rows: Rows, origin: Times, settings: Settings) -> Array:
    def count(block: slice) -> Array:
        samples = settings.grid.samples_between(origin[block], rows.time[block])
        usual = origin.values[block].min() != NULL and samples.view(np.uint64).max() <= MAX_HORIZON
        return samples if usual else as_steps(samples, origin.values[block] != NULL)

    return fill(len(rows), np.int32, count)


def days_ahead(rows: Rows, lag: Array, settings: Settings) -> Array:
    """The local dates from each row's origin to its time."""

    def count(block: slice) -> Array:
        time = rows.time[block].wall(settings.zone)
        origin = rows.origin[block].wall(settings.zone) if rows.origin else np.full(len(time), NULL)
        if (unusable := (origin == NULL) | (origin >= time)).any():
            origin = np.where(unusable, settings.grid.earlier(rows.time[block], lag[block]).wall(settings.zone), origin)
        return np.maximum(time // DAY - origin // DAY, 0)

    return fill(len(rows), np.int32, count)
