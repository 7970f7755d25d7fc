"""One bin's sums as series over days."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aheadscore.blocks import Array
from aheadscore.daily.alerts.day_summary import Day


@dataclass(frozen=True)
class Track:
    """One bin over the days that hold a given term."""

    bin: str
    days: list[Day]

    @classmethod
    def of(cls, days: Sequence[Day], name: str, term: str) -> Track:
        held = [day for day in days if name in day.digest.cells and term in day.digest.cells[name].sums]
        if name == "all" and held:  # days that reach different distances ahead differ for that reason alone
            held = [day for day in held if day.digest.cells.keys() == held[-1].digest.cells.keys()]
        return cls(name, held)

    def series(self, term: str) -> Daily:
        total, rows = np.array([day.digest.cells[self.bin].sums[term] for day in self.days]).T
        return Daily(total / rows, rows)


@dataclass(frozen=True)
class Daily:
    """A term's mean and row count on each day."""

    means: Array
    rows: Array

    def pooled(self, first: int | None, last: int | None = None) -> float:
        return float(np.average(self.means[first:last], weights=self.rows[first:last]))

    def noise(self, window: int) -> float:
        """The spread of a day's mean, if rows were independent and each had a spread of 1."""
        return float(np.mean(1 / self.rows[-window:]) ** 0.5)
