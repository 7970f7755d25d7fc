"""`Rows`: a table of whole series as arrays, with its models as columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.columns import Columns
from aheadscore.errors import BadRows
from aheadscore.options import MAX_HORIZON
from aheadscore.table.remarks import Remark
from aheadscore.times.grid import Grid
from aheadscore.times.times import Times

NO_STEP = np.iinfo(np.int32).min
LINE = "aheadscore_line"
"""A column that numbers a stored table's rows, where bad ones are to be set aside."""


@dataclass(frozen=True)
class Model:
    """One model's forecasts, by row. NaN stands where it has none."""

    point: Array | None = None
    quantiles: Mapping[float, Array] = field(default_factory=dict)
    draws: Array | None = None
    """With one more axis, padded with NaN."""
    draw_spread: Array | None = None
    has: Array | None = None
    """After a join, the rows that were in the model's own table."""

    def map(self, change: Callable[[Array], Array]) -> Model:
        """The model with each of its arrays changed."""
        changed = {name: change(values) for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        return replace(self, **changed, quantiles={level: change(own) for level, own in self.quantiles.items()})


@dataclass(frozen=True)
class Rows:
    """A table of forecasts or, with no models, of actuals. None stands for a column that it does not have.

    A row of forecasts is identified by its series, time, origin and sample.
    """

    ids: pa.Table
    """The series' ids by code, in columns id0, id1 and so on. It has no column if there is one nameless series."""
    series: Array
    time: Times
    """In a table with no time column, the origins until a step has worked the times out."""
    actual: Array | None = None
    origin: Times | None = None
    step: Array | None = None
    lag: Array | None = None
    """The samples since the last known actual, where that need not be the step."""
    day: Array | None = None
    """The local dates since the origin, for calendar bins."""
    in_sample: Array | None = None
    fold: Array | None = None
    event: Array | None = None
    """Codes of the events' ids, which all tables share."""
    vintage: Array | None = None
    """A later revision of an actual has a higher number."""
    models: tuple[Model, ...] = ()
    columns: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    """The user's own: segments, weights, a baseline and what their metrics read, by the names in the options."""
    extra: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    """Columns that are only carried along, such as a registered model's version."""

    naive: Array | None = None
    scale: Array | None = None
    squared_scale: Array | None = None
    """Rows that were scored before bring these three. For others, the kernel finds them in the history."""

    filled: Array | None = None
    """Which actuals are zeros that stand for absent rows."""
    label: Array | None = None
    """An event's label, from whichever table has it."""
    line: Array | None = None
    set_aside: Array | None = None
    """0, or the `Reason` why a row is counted and not scored."""
    repeats: Array | None = None
    """After a join, the rows that repeat an earlier one."""
    counted: bool = False
    """Whether `step` and `lag` are final. A step that is not known is then 0."""

    roles: Columns = field(default_factory=Columns)
    """The stored columns that it was read from."""
    number: int = 0
    """Its place among the call's tables."""
    of_classes: bool = False
    remarks: tuple[Remark, ...] = ()
    runs: dict[Grid, Array | None] = field(default_factory=dict, init=False, repr=False)
    """What the survey's `run_edges` has found."""

    def __len__(self) -> int:
        return len(self.series)

    @property
    def series_count(self) -> int:
        return self.ids.num_rows if self.ids.num_columns else 1

    def take(self, which: Array) -> Rows:
        """The rows at some positions, or under a mask."""
        rows = np.flatnonzero(which) if which.dtype == bool else which
        arrays = {name: values[rows] for name, values in vars(self).items() if isinstance(values, np.ndarray | Times)}
        return replace(
            self,
            **arrays,  # type: ignore[arg-type]
            models=tuple(model.map(lambda values: values[rows]) for model in self.models),
            columns={name: column.take(rows) for name, column in self.columns.items()},
            extra={name: column.take(rows) for name, column in self.extra.items()},
        )


@dataclass(frozen=True)
class Batch:
    """Some whole series of each of a call's tables."""

    forecasts: tuple[Rows, ...]
    actuals: Rows | None = None
    """Only of series that have forecasts."""
    faults: tuple[BadRows, ...] = ()
    """Of the rows that were set aside, and are not here."""

    @property
    def tables(self) -> tuple[Rows, ...]:
        return self.forecasts if self.actuals is None else (*self.forecasts, self.actuals)

    @property
    def has_forecasts(self) -> bool:
        return any(map(len, self.forecasts))

    def with_each(self, change: Callable[[Rows], Rows]) -> Batch:
        return Batch(tuple(map(change, self.forecasts)), None if self.actuals is None else change(self.actuals))

    def with_forecasts(self, change: Callable[[Rows], Rows]) -> Batch:
        return replace(self, forecasts=tuple(map(change, self.forecasts)))


def as_steps(samples: Array, known: Any = True) -> Array:
    """Steps as they are held: NO_STEP where not `known`, and just past the limit where they are beyond it."""
    return np.where(known, samples.clip(-MAX_HORIZON, MAX_HORIZON + 1), NO_STEP).astype(np.int32)
