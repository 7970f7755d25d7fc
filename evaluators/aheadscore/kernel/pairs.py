"""Several models' losses over the out-of-sample rows that all of them forecast: what a paired test starts from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, each_block
from aheadscore.kernel.aligned import Aligned
from aheadscore.kernel.sum_by import GroupSums, sum_arrays
from aheadscore.kernel.sum_tables import add_up, as_frame, label_columns
from aheadscore.table.remarks import Remark, merge_remarks

NO_LOSS, DEMAND = "noLoss", "demand"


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
    coverage: tuple[pd.DataFrame, ...]
    """For each model, by origin: `rows`, and the terms of its leading intervals' coverage with their counts."""
    demand: dict[str, float]
    """The rows with `zeros`, the total `actual` and `absActual`, and each model's total forecast.
    For two models with weights, also the `weight` of the first one's rows, and how much of it the second `skipped`."""

    @property
    def zero_share(self) -> float:
        """The share of the scored rows whose actual is 0."""
        return self.demand.get("zeros", 0) / max(self.counts["shared"] + self.counts[NO_LOSS], 1)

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
            tuple(add_up(own, ["origin"]) for own in zip(*(pairs.coverage for pairs in several), strict=True)),
            {name: sum(pairs.demand[name] for pairs in several) for name in first.demand},
        )

    def losses(self) -> pd.DataFrame:
        """For two models and a built-in metric: origin, step, day, rows, weight and each model's total loss."""
        totals = {name: self.sums[f"{model}:{self.loss_term}"] for model, name in enumerate(("champion", "challenger"))}
        return self.sums[["origin", "step", "day", "rows", "weight"]].assign(**totals)


def collect_pairs(
    table: Aligned,
    sums: Mapping[str, GroupSums],
    labels: Mapping[str, dict[str, Any]],
    covered: Sequence[Sequence[str]],
) -> Pairs:
    """The sums of the groupings as `Pairs`. `covered` names each model's terms of coverage."""
    loss, models, origins = table.loss, range(len(table.rows.models)), sums["origins"]
    assert loss is not None
    names = list(loss.stored_terms(table.settings.options.weight_col is not None))

    def frame(grouping: str, rows: Array, **more: Array) -> pd.DataFrame:
        found, columns = sums[grouping], labels[grouping] | {"rows": rows.astype(np.int64)} | more
        for model, name in product(models, names):
            columns[f"{model}:{name}"] = found.total((model, name))
            columns[f"{model}:{name}:rows"] = found.count((model, name))
        kept = (columns.pop("sample") == 0) & (rows > 0)
        return as_frame(columns) if kept.all() else as_frame(columns)[kept].reset_index(drop=True)

    weight = origins.weight if loss.loss is None else origins.count((0, loss.prefix + loss.loss))
    by_origin = frame("origins", origins.rows - origins.total(NO_LOSS), weight=weight)
    counts = {name: int(origins.total(name)[origins.keys["sample"] == 0].sum()) for name in ("missingActual", NO_LOSS)}
    counts["shared"] = int(by_origin["rows"].sum())
    forecast, *issued = [sum(counts.values())] * (len(models) + 1)
    if origins.total("missingForecast").any():
        forecast, *issued = _count_forecasts(table)
    most_origins = None
    if issues := sums.get("issues"):
        most_origins = int(
            np.bincount(issues.keys["series"], (issues.keys["sample"] == 0) & (issues.rows > 0)).max(initial=0)
        )
    by_series = frame("series", sums["series"].rows)
    coverage = tuple(_coverage(origins, model, names) for model, names in enumerate(covered))
    counts["forecast"], demand = forecast, _demand(table, sums["samples"]) | _skipped_weight(table)
    return Pairs(loss.loss, by_origin, by_series, counts, tuple(issued), most_origins, table.remarks, coverage, demand)


def _coverage(origins: GroupSums, model: int, names: Sequence[str]) -> pd.DataFrame:
    kept = np.flatnonzero((origins.keys["sample"] == 0) & (origins.rows > 0)) if names else slice(0)
    columns = {"rows": origins.rows[kept]}
    for name in names:
        columns[name], columns[f"{name}:rows"] = origins.total((model, name))[kept], origins.count((model, name))[kept]
    return as_frame(sum_arrays({"origin": origins.keys["origin"][kept]}, columns))


def _demand(table: Aligned, samples: GroupSums) -> dict[str, float]:
    points = (str(number) for number, model in enumerate(table.rows.models) if model.point is not None)
    names = ("zeros", "actual", "absActual", *points)
    return {name: float(samples.total((DEMAND, name))[samples.keys["sample"] == 0].sum()) for name in names}


def _count_forecasts(table: Aligned) -> list[int]:
    """The out-of-sample rows that any model forecast, then those that each did."""

    def count(block: slice) -> list[int]:
        own = _forecast_rows(table, block)
        return list(map(np.count_nonzero, (np.logical_or.reduce(own), *own)))

    return np.sum(each_block(len(table), count), axis=0).tolist()


def _skipped_weight(table: Aligned) -> dict[str, float]:
    def weigh(block: slice) -> list[float]:
        (first, second), weight = _forecast_rows(table, block), table.columns[str(column)][block]
        return [np.nansum(weight[first]), np.nansum(weight[first & ~second])]

    if (column := table.settings.options.weight_col) is None or len(table.rows.models) != 2:
        return {}
    weight, skipped = np.reshape(each_block(len(table), weigh), (-1, 2)).sum(axis=0).tolist()
    return {"weight": weight, "skipped": skipped}


def _forecast_rows(table: Aligned, block: slice) -> list[Array]:
    """For each model, the out-of-sample rows that it forecast."""
    counted = np.ones(block.stop - block.start, bool)
    for mask in (table.rows.in_sample, table.rows.repeats):
        counted = counted if mask is None else counted & ~mask[block]
    absent = map(table.block(block).absent, table.rows.models)
    return [counted if mask is None else counted & ~mask for mask in absent]
