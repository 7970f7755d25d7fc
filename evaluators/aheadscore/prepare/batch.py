"""A batch: whole series of a call's tables, as arrays. Cells are checked here, and trusted from here on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.errors import EXAMPLES, BadRows, Check
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.remarks import Reason, Remark
from aheadscore.prepare.series import encode
from aheadscore.prepare.times import Times

NO_STEP = np.iinfo(np.int32).min
MOST_EXAMINED = 50_000
_OF_ONE_MODEL = ("forecast", "quantiles", "draws", "draw_spread", "labelled")


@dataclass(frozen=True)
class Observations:
    """Rows of series, time and actual."""

    series: Array
    time: Times
    actual: Array | None
    _: KW_ONLY
    columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    """The user's own: segments, weights, a baseline and what their metrics read, by the names in the options."""
    event: Array | None = None
    """Codes of the events' ids, which all tables share."""
    vintage: Array | None = None
    """A later revision of an actual has a higher number."""
    filled: Array | None = None
    """Which rows are zeros that stand for absent ones."""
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
    timed_by_steps: bool = False
    """The table has no time column. Until the batch is arranged, `time` holds the origins."""
    origin_implied: bool = False
    """The origins follow from `steps`, so a message does not show them."""
    fold: Array | None = None
    lag: Array | None = None
    """The samples since the last known actual, where that is not the step. Both are then final."""
    label: Array | None = None
    """An event's label, from whichever table has it."""
    set_aside: Array | None = None
    """0, or the `Reason` why a row is counted and not scored."""

    def versions(self, column: str | None) -> Array | None:
        """Codes of the extra column that tells a registered model's versions apart, if the table has it."""
        return encode(self.extra[column])[0] if column in self.extra else None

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
    _: KW_ONLY
    classes: Mapping[Any, int] = field(default_factory=dict)
    """A few of the values that a classifier's actuals hold, and how often."""
    without_actuals: Remark | None = None
    """The series that the table of actuals does not have."""
    actuals_end: Times | None = None
    """With absent="zero", the last time of the actuals, those of other series included."""
    labels_have_series: bool = True
    """False if labels are joined by id alone."""
    arranged: list[SeriesBatch] = field(default_factory=list, init=False, repr=False)
    """What `arrange` has made of it."""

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

    def with_tables(self, changes: Sequence[Mapping[str, Any]]) -> SeriesBatch:
        """With new values for some fields of each of the first `tables`. Models side by side go on sharing them."""
        forecasts, tables, actuals = list(self.forecasts), self.side_by_side, self.actuals
        for models, changed in zip(tables, changes, strict=False):
            for model in models if changed else ():
                forecasts[model] = replace(forecasts[model], **changed)
        if actuals is not None and len(changes) > len(tables) and changes[-1]:
            actuals = replace(actuals, **changes[-1])
        return replace(self, forecasts=tuple(forecasts), actuals=actuals)

    def with_shared(self, change: Callable[[Forecasts], Mapping[str, Any]]) -> SeriesBatch:
        """`with_tables`, for a change that is worked out in the same way for each table of forecasts."""
        return self.with_tables([change(self.forecasts[models[0]]) for models in self.side_by_side])

    def without_set_aside(self) -> SeriesBatch:
        """The rows that can be scored, and remarks that count the others."""
        forecasts, counts = list(self.forecasts), Counter[tuple[int, bool]]()
        for models in self.side_by_side:
            table = forecasts[models[0]]
            if table.set_aside is None or not len(rows := np.flatnonzero(table.set_aside)):
                continue
            in_sample = np.zeros(len(rows), bool) if table.in_sample is None else table.in_sample[rows]
            counts |= Counter(zip(table.set_aside[rows].tolist(), in_sample.tolist(), strict=True))
            kept = np.flatnonzero(table.set_aside == 0)
            shared = table.take(kept)
            for model in models:
                own = {name: _take(getattr(forecasts[model], name), kept) for name in _OF_ONE_MODEL}
                forecasts[model] = replace(shared, **own)
        remarks = (Reason(reason).remark(count, in_sample) for (reason, in_sample), count in sorted(counts.items()))
        return replace(self, forecasts=tuple(forecasts), remarks=(*self.remarks, *remarks))

    def refuse(
        self, check: Check, table: Observations, rows: Array, cause: str, fix: str, by_origin: bool = True
    ) -> BadRows:
        """The error for some rows of a table. Its examples are the same whatever the order of the rows."""
        origin = table.origin if by_origin and isinstance(table, Forecasts) and not table.origin_implied else None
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
