"""From a schedule to the positions of its origins in a history."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.backtesting.history import History
from aheadscore.backtesting.schedule import Covering, Schedule
from aheadscore.blocks import Array
from aheadscore.errors import InputError, NoForecasts, plural
from aheadscore.times.times import DAY

USUAL_COUNT = 30


def planned_origins(history: History, schedule: Schedule, covering: Covering | None) -> Array:
    """Rising, and on the grid, though maybe in a gap of the actuals."""
    if covering:
        return _covering(history, schedule, covering)
    return _listed(history, schedule) if isinstance(schedule.origins, tuple) else _counted(history, schedule)


def covered_span(history: History, covering: Covering) -> tuple[int, int]:
    """The positions at which the first day begins and the last day ends."""
    days = pd.to_datetime([covering.first, covering.last + timedelta(days=1)])
    if history.clock.zone:
        days = days.tz_localize(covering.timezone, ambiguous=np.ones(2, bool), nonexistent="shift_forward")
    start, stop = history.clock.positions(days, "the days to score")
    return int(start), int(stop)


def _counted(history: History, schedule: Schedule) -> Array:
    """Back from the origin that leaves one horizon of actuals. By default, those in the later half of the history."""
    width, horizon, stride = history.clock.width, schedule.horizon, schedule.stride or schedule.horizon
    samples = (history.end - history.start) // width + 1
    fitting = (samples - schedule.last_step - 1) // stride + 1
    count = schedule.origins or int(np.clip((samples // 2 - schedule.last_step) // stride + 1, 1, USUAL_COUNT))
    if count > fitting:
        needed = 1 + (count - 1) * stride + schedule.last_step
        gap = f", gap={schedule.gap}" if schedule.gap else ""
        fix = f"Use origins={fitting} or fewer" if fitting > 0 else "Use a shorter horizon"
        raise InputError(
            f"The history is too short: {plural(count, 'origin')} with {horizon=}{gap} and {stride=} "
            f"need{'s' if count == 1 else ''} {needed:,} samples, and it has {samples:,}, from "
            f"{history.clock.text(history.start)} to {history.clock.text(history.end)}. {fix}, or a longer history."
        )
    return history.end - width * (schedule.last_step + stride * np.arange(count)[::-1])


def _listed(history: History, schedule: Schedule) -> Array:
    if schedule.stride:
        raise InputError("stride spaces a count of origins, and these are listed by their times. Leave it out.")
    clock = history.clock
    origins = np.unique(_last_ended(history, list(schedule.origins)))
    if len(outside := origins[(origins < history.start) | (origins > history.end)]):
        raise InputError(
            f"The origin {clock.text(outside[0])} is outside the history, whose actuals run from "
            f"{clock.text(history.start)} to {clock.text(history.end)}."
        )
    return origins


def _last_ended(history: History, times: list[Any]) -> Array:
    """For a time on the grid, its sample. For any other, the last that had ended by then: on 15 June, May."""
    clock = history.clock
    positions = clock.positions(times, "origins")
    floors = history.floor(positions)
    if clock.grid.unit == "integer" or history.marks_ends:
        return floors
    moments = clock.read(times, "origins")
    is_day = (moments.wall(clock.zone) % DAY == 0) & (clock.grid.unit != "elapsed")  # which lasts until midnight
    ends = np.where(is_day, clock.grid.positions(replace(moments, values=moments.values + DAY)), positions)
    on_grid = np.isin(positions % clock.width, history.phases)
    return np.where(on_grid, floors, history.floor(ends) - clock.width)


def _covering(history: History, schedule: Schedule, covering: Covering) -> Array:
    """By default at the end of each local day, or as often as it takes to forecast every sample.

    With a number for `refit`, they begin at one of those that the calendar sets apart for fitting.
    """
    clock, width = history.clock, history.clock.width
    start, stop = covered_span(history, covering)
    earliest = max(history.start, start - schedule.reach * width)
    origins = np.arange(history.floor(earliest + width - 1), min(stop - width, history.end + 1), width)
    first_forecasts, usual_stride = origins + width, 1
    if clock.grid.unit == "elapsed":
        first_forecasts = clock.grid.moments(first_forecasts).wall(covering.timezone)
        usual_stride = min(schedule.horizon, max(DAY // width, 1))
    numbers, off_stride = np.divmod(first_forecasts // width, schedule.stride or usual_stride)
    origins, numbers = origins[off_stride == 0], numbers[off_stride == 0]
    needed = origins >= start - schedule.last_step * width
    turns = numbers // (schedule.refit or 1)
    origins = origins[np.isin(turns, turns[needed])]
    if not len(origins):
        raise NoForecasts(
            f"No forecast reaches the days from {covering.first} to {covering.last}: the actuals run from "
            f"{clock.text(history.start)} to {clock.text(history.end)}."
        )
    return origins
