"""Actuals that were revised in new rows, as they stood at an origin."""

from __future__ import annotations

import numpy as np
import pandas as pd

from aheadscore.backtesting.clock import Clock
from aheadscore.blocks import Array
from aheadscore.columns import Columns
from aheadscore.errors import Doubt, InputError
from aheadscore.options import Options
from aheadscore.read import Kind, Source
from aheadscore.table.decode import last_moment
from aheadscore.table.labels import rank_vintages
from aheadscore.times.grid import MONTH
from aheadscore.times.times import DAY, NULL, Times


def read_vintages(source: Source, columns: Columns, options: Options, clock: Clock) -> tuple[Array, Array | None]:
    """Each row's place among the revisions and, if the vintages are dates, the moment by which it was published."""
    name = str(columns.vintage)
    labels = source.read({name: columns.wanted(source, options)[name]})[name]
    ranks = rank_vintages(labels, name)
    if name in source.numeric or clock.grid.unit == "integer":
        return ranks, None
    try:
        times = Times.of(source.read({name: Kind.TIME})[name], name)
    except Doubt:
        raise
    except InputError:  # such as v1 and v2
        return ranks, None
    if times.kind == "integer":
        return ranks, None
    dated = times.values != NULL
    if times.kind == "naive" and not (times.values[dated] % DAY).any():  # a day or a month lasts until its end
        _, firsts, places = np.unique(times.values[dated], return_index=True, return_inverse=True)
        ends = [last_moment(label, options, name).values[0] for label in labels.filter(dated).take(firsts).to_pylist()]
        values = times.values.copy()
        values[dated] = np.array(ends, np.int64)[places]
        times = Times(values, "naive")
    zone = clock.zone or options.timezone
    return ranks, np.where(
        dated, times.instants(clock.zone) if clock.grid.unit == "elapsed" else times.wall(zone), NULL
    )


class Revisions:
    """Every version of every row. `moments` is None if the vintages do not say when they were published."""

    def __init__(
        self, frame: pd.DataFrame, codes: Array, positions: Array, ranks: Array, moments: Array | None
    ) -> None:
        self._frame, self.codes, self.positions, self._ranks = frame, codes, positions, ranks
        self.moments = moments

    def latest(self) -> Array:
        """By row: whether it is the last version."""
        ranks = pd.Series(self._ranks)
        return (ranks == ranks.groupby([self.codes, self.positions]).transform("max")).to_numpy()

    def as_of(self, frame: pd.DataFrame, rows: Array, moment: int) -> tuple[pd.DataFrame, Array]:
        """The frame's rows, each in its last version by the moment or else its first, and whether each had one.

        `rows` has the frame's row for each version.
        """
        count = len(frame)
        if self.moments is None:
            out = np.ones(len(rows), bool)
            preference = -self._ranks
        else:
            out = self.moments <= moment
            preference = np.where(out, self._ranks + 1, -self._ranks - 2)
        order = np.lexsort((preference, rows))
        best = order[np.append(np.diff(rows[order]) != 0, True)]
        chosen, published = np.arange(count), np.ones(count, bool)
        chosen[rows[best]], published[rows[best]] = count + best, out[best]
        return pd.concat([frame, self._frame]).take(chosen).reset_index(drop=True), published


def end_of(origin: int, clock: Clock, marks_ends: bool) -> int:
    """The last moment that counts as the origin: the end of its day or, if it starts months, the end of those."""
    grid = clock.grid
    if grid.unit == "elapsed":
        return origin
    if grid.unit == "month" and origin % MONTH == DAY and not marks_ends:
        return int(grid.moments(np.array([origin + grid.width])).values[0]) - 1
    return int(grid.moments(np.array([origin])).values[0]) // DAY * DAY + DAY - 1
