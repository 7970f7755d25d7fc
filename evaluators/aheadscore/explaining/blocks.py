"""The stretches of time that the search takes as its observations. They count from 0 at `since`."""

from __future__ import annotations

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import InputError
from aheadscore.results.words import moment
from aheadscore.table.decode import first_moment
from aheadscore.table.settings import Settings
from aheadscore.times.times import DAY

WEEK = 7 * DAY
MOST_PERIODS = 100


def split_time(since: object, wall: Array, dated: bool, settings: Settings) -> int:
    """`since` as a local time, which must fall among some rising local times."""
    columns = settings.to_dict()["columns"]
    if not (columns["time"] or columns["origin"]):
        raise InputError("since needs the time of each row, and the table has none. Name it with time_col=...")
    start = first_moment(since, settings.options, "since")
    if start.kind == "zoned" and dated and settings.zone is None:
        raise InputError("since has a time zone but the times have none. Say which they are in with timezone=...")
    split = int(start.wall(settings.zone)[0])
    if (start.kind != "integer") != dated or not wall[0] < split <= wall[-1]:
        raise InputError(
            f"since={since!r} must have scored out-of-sample rows on both sides, and they run from "
            f"{moment(wall[0], dated)} to {moment(wall[-1], dated)}."
        )
    return split


def weeks(offsets: Array) -> Array:
    """The week of each of some rising times from the split. Under half a week at either end joins the next one."""
    first, last = (offsets[0] + WEEK // 2) // WEEK, (offsets[-1] - 3 * DAY) // WEEK
    return (offsets // WEEK).clip(min(first, -1), max(last, 0))


def periods(offsets: Array, origins: Array) -> Array:
    """The period of each of some rising times from the split. There is about one for each distinct origin.

    Forecasts from one origin err together, and so do those for one time. Such a period keeps both together.
    """
    count = min(int(np.count_nonzero(np.bincount(origins - origins.min()))), MOST_PERIODS)
    return (np.arange(len(offsets)) - offsets.searchsorted(0)) // max(len(offsets) // count, 1)
