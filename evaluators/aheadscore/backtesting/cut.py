"""What a model may see of a history at one origin, and what it is asked for."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.backtesting.history import History
from aheadscore.blocks import Array


class Cut:
    """A slot is a series and a step. Its number is the series' code times the horizon, plus the step less 1."""

    def __init__(
        self, history: History, issued: int, horizon: int, memory: int | None = None, gap: int = 0, fit: bool = False
    ) -> None:
        """`memory` limits the model to so many samples up to the origin, and `fit` asks for a copy to be fitted."""
        history = history.as_of(issued)
        width, every = history.clock.width, np.arange(history.count)
        self.delay = int(issued - history.latest_actual(np.array(issued))) // width if history.revisions else 0
        """How many of the last samples had yet to be published. The model forecasts across them, as across a gap."""
        self.history, self.issued, self.memory, self.fit = history, issued, memory, fit
        self.origin, self.horizon = issued - self.delay * width, self.delay + gap + horizon
        self.skipped = self.delay + gap
        """How many of the first steps are not kept."""
        self.starts = self.origin - (self.origin - history.phases) % width
        """By series: the position from which its steps count. Weekly series may end on different weekdays."""
        self.positions = (self.starts[:, None] + width * np.arange(1, self.horizon + 1)).ravel()
        self.rows = history.rows_at(every.repeat(self.horizon), self.positions)
        """By slot: its row in the history, or -1."""
        self.seen = history.rows_until(every, self.origin)
        """By series: how many rows the model sees."""
        if history.hidden is not None:
            self.seen = np.bincount(history.codes[self.past], minlength=history.count)
        elif memory:
            self.seen -= history.rows_until(every, self.origin - memory * width)

    @cached_property
    def past(self) -> Array:
        """By row: whether the model sees it."""
        history = self.history
        past = history.positions <= self.origin
        if self.memory:
            past &= history.positions > self.origin - self.memory * history.clock.width
        return past if history.hidden is None else past & ~history.hidden

    def last_seen(self) -> Array:
        """By series: the position of the last row that the model sees."""
        history = self.history
        if history.hidden is None:
            return history.positions[history.latest_rows(np.arange(history.count), self.origin)]
        last = np.full(history.count, history.start)
        np.maximum.at(last, history.codes[self.past], history.positions[self.past])
        return last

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
