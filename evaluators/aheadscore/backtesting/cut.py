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

    def __init__(self, history: History, origin: int, horizon: int, memory: int | None = None) -> None:
        """`memory` limits the model to so many samples up to the origin."""
        self.history, self.origin, self.horizon = history, origin, horizon
        width, every = history.clock.width, np.arange(history.count)
        self.starts = origin - (origin - history.phases) % width
        """By series: the position from which its steps count. Weekly series may end on different weekdays."""
        self.positions = (self.starts[:, None] + width * np.arange(1, horizon + 1)).ravel()
        self.rows = history.rows_at(every.repeat(horizon), self.positions)
        """By slot: its row in the history, or -1."""
        self.past = history.positions <= origin
        """By row: whether the model sees it."""
        self.seen = history.rows_until(every, origin)
        """By series: how many rows the model sees."""
        if memory:
            self.past &= history.positions > origin - memory * width
            self.seen -= history.rows_until(every, origin - memory * width)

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
