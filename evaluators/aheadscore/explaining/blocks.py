"""The stretches of time that the search takes as its observations, counted from the time at which a change is split."""

from __future__ import annotations

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import InputError
from aheadscore.results.words import moment
from aheadscore.table.decode import first_moment
from aheadscore.table.settings import Settings
from aheadscore.times.times import DAY

WEEK = 7 * DAY
MOST_BLOCKS = 100
"""Times that are not counted in weeks are pooled into at most about so many blocks."""


def split_time(since: object, wall: Array, dated: bool, settings: Settings) -> int:
    """`since` as a local time, which must have some of the local times before it and some that are not."""
    roles = settings.to_dict()["columns"]
    if not (roles["time"] or roles["origin"]):
        raise InputError("since needs the time of each row, and the table has none. Name it with time_col=...")
    start = first_moment(since, settings.options, "since")
    if (start.kind != "integer") != dated:
        raise InputError(f"since={since!r} does not fit times that are {'dates' if dated else 'integers'}.")
    if start.kind == "zoned" and settings.zone is None:
        raise InputError("since has a time zone but the times have none. Say which they are in with timezone=...")
    split = int(start.wall(settings.zone)[0])
    if not wall.min() < split <= wall.max():
        raise InputError(
            f"since={since!r} leaves no rows {'before' if split <= wall.min() else 'after'} it. The scored "
            f"out-of-sample rows run from {moment(wall.min(), dated)} to {moment(wall.max(), dated)}."
        )
    return split


def weeks(wall: Array, split: int) -> Array:
    """The week of each time, from 0 at the split. Less than half a week at either end joins the week beside it."""
    first, last = (wall.min() - split + WEEK // 2) // WEEK, (wall.max() - split - 3 * DAY) // WEEK
    return ((wall - split) // WEEK).clip(min(first, -1), max(last, 0))


def stretches(wall: Array, split: int, moments: Array, steps: Array) -> Array:
    """The block of each of some rising times, from 0 at the split: as many times as lie between two origins.

    Forecasts from one origin err together, and so do those of one time. Such a block keeps both together.
    """
    origins = np.flatnonzero(np.bincount(moments - steps + steps.max()))
    stride = int(np.median(np.diff(origins))) if len(origins) > 1 else len(wall)
    return (np.arange(len(wall)) - wall.searchsorted(split)) // max(stride, len(wall) // MOST_BLOCKS)
