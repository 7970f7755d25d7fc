"""Several models' losses over the out-of-sample rows that all of them forecast: what a paired test starts from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, each_block
from aheadscore.kernel.aligned import AlignedTable
from aheadscore.kernel.frames import as_frame
from aheadscore.kernel.keys import Keys
from aheadscore.kernel.sum_by import Grouping, GroupSums, sum_by
from aheadscore.kernel.sum_tables import add_up, label_columns
from aheadscore.metrics import Metric
from aheadscore.prepare.remarks import Remark, merge_remarks

NO_LOSS = "noLoss"


@dataclass(frozen=True)
class Pairs:
    """In both frames, `2:absError` and `2:absError:rows` are the third model's sum of a term, and its count."""

    loss_term: str | None
    """The metric itself is not kept: its functions could not travel back from Spark."""
    sums: pd.DataFrame
    """By origin (a tick), step, day and segment: `rows`, their `weight`, and each model's terms over all series.
    Rows whose step is not known have step 0 and their time as origin."""
    series: pd.DataFrame
    """Each model's terms by series and segment."""
    counts: dict[str, int]
    """Rows: `forecast` by any model, and of those forecast by all: `shared` (summed), `missingActual`, `noLoss`."""
    issued: tuple[int, ...]
    """How many rows each model forecast."""
    most_origins: int | None
    """If times are integers, the most origins that one series has."""
    remarks: tuple[Remark, ...]

    @classmethod
    def merge(cls, several: Sequence[Pairs]) -> Pairs:
        first = several[0]
        if len(several) == 1:
            return first
        counts: Counter[str] = Counter()
        for pairs in several:
            counts.update(pairs.counts)
        return cls(
            first.loss_term,
            add_up([pairs.sums for pairs in several], label_columns(first.sums)),
            add_up([pairs.series for pairs in several], label_columns(first.series)),
            dict(counts),
            tuple(map(sum, zip(*(pairs.issued for pairs in several), strict=True))),
            None if first.most_origins is None else max(pairs.most_origins or 0 for pairs in several),
            merge_remarks(remark for pairs in several for remark in pairs.remarks),
        )

    def losses(self) -> pd.DataFrame:
        """For two models and a built-in metric: origin, step, day, rows, weight and each model's total loss."""
        totals = {name: self.sums[f"{model}:{self.loss_term}"] for model, name in enumerate(("champion", "challenger"))}
        return self.sums[["origin", "step", "day", "rows", "weight"]].assign(**totals)


def collect_pairs(
    table: AlignedTable, keys: Keys, loss: Metric, sums: Mapping[str, GroupSums], labels: Mapping[str, dict[str, Any]]
) -> Pairs:
    names = list(loss.stored_terms(table.settings.options.weight_col is not None))

    def frame(grouping: str, rows: Array, **more: Array) -> pd.DataFrame:
        found, columns = sums[grouping], labels[grouping] | {"rows": rows.astype(np.int64)} | more
        for model in range(len(table.models)):
            for name in names:
                columns[f"{model}:{name}"] = found.total((model, name))
                columns[f"{model}:{name}:rows"] = found.count((model, name))
        kept = (columns.pop("sample") == 0) & (rows > 0)
        whole = as_frame(columns)
        return whole if kept.all() else whole[kept].reset_index(drop=True)

    origins = sums["origins"]
    weight = origins.weight if loss.loss is None else origins.count((0, loss.prefix + loss.loss))
    by_origin = frame("origins", origins.rows - origins.total(NO_LOSS), weight=weight)
    out_of_sample = origins.keys["sample"] == 0
    counts = {name: int(origins.total(name)[out_of_sample].sum()) for name in ("missingActual", NO_LOSS)}
    counts["shared"] = int(by_origin["rows"].sum())
    forecast, *issued = [sum(counts.values())] * (len(table.models) + 1)
    if origins.total("missingForecast").any():
        forecast, *issued = _count_forecasts(table)
    most_origins = _most_origins(table, keys) if table.settings.grid.unit == "integer" else None
    by_series = frame("series", sums["series"].rows)
    return Pairs(
        loss.loss, by_origin, by_series, counts | {"forecast": forecast}, tuple(issued), most_origins, table.remarks
    )


def _count_forecasts(table: AlignedTable) -> list[int]:
    """The out-of-sample rows that any model forecast, then those that each did."""

    def count(block: slice) -> Array:
        counted = np.ones(block.stop - block.start, bool)
        for mask in (table.in_sample, table.repeats):
            counted = counted if mask is None else counted & ~mask[block]
        own = [counted if (absent := model.absent(block)) is None else counted & ~absent for model in table.models]
        return np.array([np.count_nonzero(mask) for mask in (np.logical_or.reduce(own), *own)])

    return np.sum(each_block(len(table), count), axis=0).tolist()


def _most_origins(table: AlignedTable, keys: Keys) -> int:
    found = sum_by(table, {"": Grouping([keys.sample, keys.series, keys.origin])}, lambda rows: ())[""]
    return int(np.bincount(found.keys["series"][(found.keys["sample"] == 0) & (found.rows > 0)]).max(initial=0))
