"""The grid that each table of a call shows by itself."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from aheadscore.prepare.columns import Columns
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.frequency import Spacing, UnknownFrequency, settle_grid
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.profile import Survey, merge_spacing, spacing_by_table

EVERYDAY = {"15min", "30min", "h", "D", "B", "W"}
"""Spacings that two times are enough to show, as are months, quarters and years."""


def grid_if_any(spacing: Spacing, freq: int | str | None, zone: str | None) -> Grid | None:
    if len(spacing.times):
        with suppress(UnknownFrequency):
            return settle_grid(spacing, freq, zone)
    return None


@dataclass(frozen=True)
class OwnGrid:
    spacing: Spacing
    grid: Grid | None
    """None if the times are irregular, or no series has two."""

    @property
    def length(self) -> int:
        return self.grid.length if self.grid else 0

    @property
    def freq(self) -> int | str | None:
        return self.grid.freq if self.grid else None

    @property
    def is_irregular(self) -> bool:
        return self.grid is None and len(self.spacing.later) > 0

    def is_evident(self, fewest_gaps: int) -> bool:
        """An odd spacing between a few times may be that of the rows that happen to be there."""
        if self.grid is None:
            return False
        everyday = self.freq in EVERYDAY or (self.grid.unit == "month" and self.grid.count in (1, 3, 12))
        return everyday or len(self.spacing.later) >= fewest_gaps

    def is_finer_than(self, length: int) -> bool:
        """A few integers are given a stride of 1 in any case, so they must show it."""
        gaps = self.spacing.later.values - self.spacing.earlier.values
        return 0 < self.length < length and (self.spacing.times.kind != "integer" or bool((gaps < length).any()))


@dataclass(frozen=True)
class OwnGrids:
    all: list[OwnGrid]
    forecasts: OwnGrid
    """The finest of the tables of forecasts."""
    actuals: OwnGrid | None
    """None also if that table has no rows."""
    zone: str | None

    @classmethod
    def of(cls, survey: Survey, reading: Reading, zone: str | None) -> OwnGrids:
        spacings = map(merge_spacing, zip(*survey(lambda batch: spacing_by_table(batch, zone)), strict=True))
        tables = [OwnGrid(one, grid_if_any(one, None, zone) if len(one.later) else None) for one in spacings]
        tables = [_as_named(table, roles, tables, zone) for table, roles in zip(tables, reading.roles, strict=True)]
        forecasts = tables if reading.actuals is None else tables[:-1]
        finest = min(forecasts, key=lambda table: (table.length or np.inf, not len(table.spacing.times)))
        actuals = tables[-1] if reading.actuals is not None and len(tables[-1].spacing.times) else None
        return cls(tables, finest, actuals, zone)


def _as_named(table: OwnGrid, roles: Columns, tables: Sequence[OwnGrid], zone: str | None) -> OwnGrid:
    """One time shows no spacing, but 2024-04 beside a table of days is a month all the same."""
    spacing = table.spacing
    if roles.named_period is None or len(spacing.later) or not len(spacing.times) or spacing.times.kind == "integer":
        return table
    named = OwnGrid(spacing, grid_if_any(spacing, roles.named_period, zone))
    return named if any(other.is_finer_than(named.length) for other in tables) else table
