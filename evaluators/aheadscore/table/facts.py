"""What the settings need to know of the rows. The facts of several batches add up to those of all their rows."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from aheadscore.table.remarks import Remark
from aheadscore.table.totals import Sizes
from aheadscore.times.frequency import Spacing
from aheadscore.times.times import Times


@dataclass(frozen=True)
class Facts:
    """Each field is a count, or a tuple that may hold an element more than once. Tables and models go by number."""

    actuals_given: int = 0
    """The rows of the table of actuals, those of series with no forecasts included."""
    actuals_kept: int = 0
    actuals_ends: tuple[Times, ...] = ()
    """With absent="zero", the first and the last time among the given rows."""
    without_actuals: tuple[Remark, ...] = ()
    """On the series that the table of actuals does not have."""
    labels: tuple[str, ...] = ()
    """A few of a classifier's labels."""
    classes: Counter[Any] = field(default_factory=Counter)
    """How often the values of its actuals occur, if they are few."""
    sample_codes: tuple[tuple[int, str], ...] = ()
    """A table, and a code in its sample column whose meaning is not known."""

    with_rows: tuple[int, ...] = ()
    before_origin: tuple[int, ...] = ()
    after_origin: tuple[int, ...] = ()
    """The tables that have such rows. The last two are noted only where the producer may give fitted values."""
    in_sample: int = 0
    """Not 0 if a table marks any row so."""
    scores: tuple[tuple[int, float], ...] = ()
    """A classifier, and one of its forecasts: the least, the greatest or one of the first three."""
    like_a_classifier: tuple[bool, ...] = ()
    """Whether actuals of 0 and 1 have forecasts between them, from each batch that says so or rules it out."""
    totals: tuple[str, ...] = ()
    """The ids that mark or name a series as a total."""
    series: int = 0
    dropped_totals: int = 0
    """With totals="drop", how many rows of forecasts were such."""
    sizes: tuple[Sizes, ...] = ()
    forecast_sizes: tuple[Sizes, ...] = ()
    """For each batch, of the actuals, and of the forecasts if the two may be spaced differently."""
    zones: tuple[str, ...] = ()
    spacings: tuple[tuple[Spacing, ...] | None, ...] = ()
    """For each batch: that of all tables together, then each table's own. None for events stamped to the second."""
    longest_steps: tuple[int, ...] = ()
    """Where steps give the times."""
    fine_steps: int = 0
    fine_actuals: int = 0
    """Where tables differ in spacing: how many more steps, and own actuals, fit the finer grid than do not."""
    meeting: tuple[bool, ...] = ()
    """Where forecasts need the table of actuals, whether a glance shows that they meet it."""

    digests: tuple[tuple[int, int], ...] = ()
    """In a table of scored rows, a model and the summed hashes of its rows."""

    def __add__(self, other: Facts) -> Facts:
        return Facts(**{name: own + getattr(other, name) for name, own in vars(self).items()})
