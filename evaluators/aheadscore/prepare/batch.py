"""A batch: whole series of a call's tables, as arrays. Cells are checked here, and trusted from here on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.errors import EXAMPLES, BadRows, Check
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.remarks import Remark
from aheadscore.prepare.times import Times

NO_STEP = np.iinfo(np.int32).min
MOST_EXAMINED = 50_000


@dataclass(frozen=True)
class Observations:
    """Rows of series, time and actual."""

    series: Array
    time: Times
    actual: Array | None
    _: KW_ONLY
    columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    """The user's own: segments, weights, a baseline and what their metrics read, by the names in the options."""
    runs: dict[Grid, Array | None] = field(default_factory=dict, init=False, repr=False)
    """What `run_edges` has found."""

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: Array) -> Self:
        """The rows at some positions, or under a mask."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, **{one.name: _take(getattr(self, one.name), rows) for one in fields(self) if one.init})


@dataclass(frozen=True)
class Forecasts(Observations):
    """One model's rows of forecasts. None stands for a column that the table does not have."""

    origin: Times | None = None
    step: Array | None = None
    forecast: Array | None = None
    quantiles: dict[float, Array] = field(default_factory=dict)
    draws: Array | None = None
    """With one more axis, padded with NaN."""
    draw_spread: Array | None = None
    in_sample: Array | None = None
    extra: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    sample_codes: frozenset[str] = frozenset()
    labelled: bool = False
    """The forecasts were class names, and are now 1 and 0."""

    def has_rows_of(self, other: Forecasts) -> bool:
        """Whether the two are models side by side in one table, which share all but their forecasts."""
        shared = ("series", "time", "actual", "origin", "step", "in_sample", "columns")
        return all(getattr(self, name) is getattr(other, name) for name in shared)


def as_pandas(column: pa.ChunkedArray) -> Any:
    """Integers stay integers beside an empty cell."""
    return column.to_pandas(integer_object_nulls=True)


def _take(value: Any, rows: Array) -> Any:
    if isinstance(value, dict):
        return {key: _take(column, rows) for key, column in value.items()}
    if isinstance(value, pa.ChunkedArray):
        return value.take(rows)
    return value[rows] if isinstance(value, np.ndarray | Times) else value


@dataclass(frozen=True)
class SeriesBatch:
    ids: pa.Table
    """The series' ids by code, in columns id0, id1 and so on; no column if the tables hold one nameless series."""
    forecasts: tuple[Forecasts, ...]
    """One for each model."""
    actuals: Observations | None
    """Only of series that have forecasts."""
    labels: frozenset[str] = frozenset()
    actuals_given: int = 0
    """The rows of the actuals table, those of other series included."""
    remarks: tuple[Remark, ...] = ()

    @property
    def series_count(self) -> int:
        return self.ids.num_rows if self.ids.num_columns else 1

    @property
    def side_by_side(self) -> list[list[int]]:
        """The models' numbers, in a list for each table."""
        tables: list[list[int]] = []
        for model, table in enumerate(self.forecasts):
            if not (model and table.has_rows_of(self.forecasts[model - 1])):
                tables.append([])
            tables[-1].append(model)
        return tables

    @property
    def tables(self) -> tuple[Observations, ...]:
        """Each table's rows once: those of forecasts, then that of actuals."""
        forecasts = tuple(self.forecasts[models[0]] for models in self.side_by_side)
        return forecasts if self.actuals is None else (*forecasts, self.actuals)

    def ids_of(self, codes: Array) -> dict[str, Any]:
        """Some series' ids, as pandas columns."""
        return {name: as_pandas(self.ids[name].take(codes)) for name in self.ids.column_names}

    def select(self, forecasts: Sequence[Array], actuals: Array | None = None) -> SeriesBatch:
        """Some rows of each table of forecasts and, optionally, of the actuals, by position or mask."""
        kept = tuple(table.take(rows) for table, rows in zip(self.forecasts, forecasts, strict=True))
        history = self.actuals if actuals is None or self.actuals is None else self.actuals.take(actuals)
        return replace(self, forecasts=kept, actuals=history)

    def refuse(
        self, check: Check, table: Observations, rows: Array, cause: str, fix: str, by_origin: bool = True
    ) -> BadRows:
        """The error for some rows of a table. Its examples are the same whatever the order of the rows."""
        origin = table.origin if by_origin and isinstance(table, Forecasts) else None
        times = [table.time] if origin is None else [origin, table.time]
        earliest = rows
        if len(rows) > MOST_EXAMINED:
            earliest = rows[
                table.time.values[rows] <= np.partition(table.time.values[rows], MOST_EXAMINED)[MOST_EXAMINED]
            ]
        keys = {"time": table.time.values[earliest], "origin": times[0].values[earliest]}
        keys |= {name: self.ids[name].take(table.series[earliest]) for name in self.ids.column_names}
        first = pa.table({**keys, "row": earliest}).group_by(list(keys)).aggregate([("row", "min")])
        examples = {}
        for found in first.sort_by([(key, "ascending") for key in keys]).slice(0, EXAMPLES).to_pylist():
            shown = [*(str(found[name]) for name in self.ids.column_names), *(t.text(found["row_min"]) for t in times)]
            examples[tuple(found[key] for key in keys)] = shown[0] if len(shown) == 1 else f"({', '.join(shown)})"
        return BadRows(check, cause, len(rows), examples, fix)
