"""Two models' losses over the rows that both forecast, summed by origin and step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, each_block, fill
from aheadscore.errors import InputError
from aheadscore.metrics import BUILT_IN, Term
from aheadscore.scoring.panel import Panel, align
from aheadscore.scoring.plan import Plan
from aheadscore.scoring.tally import add_up, sum_by
from aheadscore.tables.part import Part

LOSSES = {"mae": "mae", "mse": "rmse", "mase": "mase", "pinball": "pinball", "brier": "brier", "errorRate": "accuracy"}
"""Each loss is the single term of a metric."""
STEP_BITS = 21


@dataclass(frozen=True)
class Pairs:
    sums: pd.DataFrame
    """By origin (a tick), step and day: rows, and the champion's and challenger's total loss over all series.
    Rows whose step is not known have step 0 and their time as origin."""
    counts: dict[str, int]
    """Out-of-sample rows: shared (and summed), championOnly, challengerOnly, missingActual, noLoss."""

    @classmethod
    def merge(cls, several: Sequence[Pairs]) -> Pairs:
        if len(several) == 1:
            return several[0]
        counts: Counter[str] = Counter()
        for pairs in several:
            counts.update(pairs.counts)
        return cls(add_up([pairs.sums for pairs in several], ["origin", "step", "day"]), dict(counts))

    def __add__(self, other: Pairs) -> Pairs:
        return self.merge([self, other])


def loss_term(plan: Plan, loss: str) -> Term:
    """The loss of a row, if both models' columns allow it."""
    metric = next(metric for metric in BUILT_IN if metric.name == LOSSES[loss])
    task = "forecasting" if metric.needs in ("point", "quantiles") else "classification"
    first, second = (table.roles for table in plan.tables)
    if task != plan.task:
        fitting = "'mae'" if plan.task == "forecasting" else "'brier' or 'errorRate'"
        raise InputError(
            f"The loss {loss!r} is not one for task={plan.task!r}. Use metric={fitting}, or task={task!r}."
        )
    if metric.needs == "point" and not (first.forecast and second.forecast):
        raise InputError(f"The loss {loss!r} needs a point forecast from both models. Use metric='pinball'.")
    if metric.needs == "quantiles" and not first.quantiles.keys() & second.quantiles.keys():
        raise InputError("The pinball loss needs quantiles that both models forecast. Name them with quantile_cols=...")
    if metric.needs == "probabilities" and any(table.scores != "probabilities" for table in plan.tables):
        raise InputError("The Brier score needs probabilities from both models. Use metric='errorRate'.")
    return next(iter(metric.terms.values()))


def pair_part(part: Part, plan: Plan, loss: str) -> Pairs:
    """Match the rows of a part's two tables of forecasts: the champion's, then the challenger's."""
    term = loss_term(plan, loss)
    shared = part.forecasts[0].quantiles.keys() & part.forecasts[1].quantiles.keys()
    tables = [replace(table, quantiles={q: table.quantiles[q] for q in sorted(shared)}) for table in part.forecasts]
    panel = align(replace(part, forecasts=tuple(tables)), plan)
    (ours, our_keys), (theirs, their_keys) = (_issued(panel, table, loss == "pinball") for table in (0, 1))
    issued = len(ours), len(theirs)
    if not np.array_equal(our_keys, their_keys) or _several_per_tick(panel):
        left, right = _match(panel, (ours, theirs), (our_keys, their_keys))
        ours, theirs = ours[left], theirs[right]
    day = panel.tables[0].day

    def losses(block: slice) -> tuple[pd.DataFrame, int]:
        champion, challenger = panel.rows(ours[block], 0), panel.rows(theirs[block], 1)
        sums = {"champion": term(champion).astype(np.float64), "challenger": term(challenger).astype(np.float64)}
        missing = np.isnan(champion.actual)
        kept = ~missing & np.isfinite(sums["champion"]) & np.isfinite(sums["challenger"])
        days = np.zeros(len(kept), np.int64) if day is None else day[champion.which]
        keys = {"origin": champion.tick - champion.step, "step": champion.step, "day": days}
        sums = {"rows": np.ones(len(kept))} | sums
        return sum_by(*({n: v[kept] for n, v in columns.items()} for columns in (keys, sums))), int(missing.sum())

    found = each_block(len(ours), losses) or [losses(slice(0))]
    sums = add_up([frame for frame, _ in found], ["origin", "step", "day"]).astype({"rows": np.int64})
    summed, missing = int(sums["rows"].sum()), sum(count for _, count in found)
    counts = {
        "shared": summed,
        "championOnly": issued[0] - len(ours),
        "challengerOnly": issued[1] - len(ours),
        "missingActual": missing,
        "noLoss": len(ours) - summed - missing,
    }
    return Pairs(sums, counts)


def _issued(panel: Panel, table: int, by_quantiles: bool) -> tuple[Array, Array]:
    """The out-of-sample rows that hold a forecast, and a key of series, time and step for each."""
    aligned = panel.tables[table]
    needed = list(aligned.table.quantiles.values()) if by_quantiles else [aligned.table.forecast]
    absent = [np.isnan(values) for values in needed if values is not None]
    masks = [mask for mask in (*absent, aligned.table.in_sample, aligned.repeats) if mask is not None]
    rows = np.flatnonzero(~np.logical_or.reduce(masks))
    return rows, fill(
        len(rows), np.int64, lambda b: (aligned.placed.slot[rows[b]] << STEP_BITS) + aligned.placed.step[rows[b]]
    )


def _several_per_tick(panel: Panel) -> bool:
    """Whether rows with equal keys, position by position, may still come from different origins."""
    first, second = (aligned.table.origin for aligned in panel.tables)
    return bool(first and second) and not np.array_equal(first.values, second.values)  # type: ignore[union-attr]


def _match(panel: Panel, rows: Sequence[Array], keys: Sequence[Array]) -> tuple[Array, Array]:
    """The positions of the keys that both sides have. Forecasts issued between the same two samples match in order."""
    indexes = [pd.Index(side) for side in keys]
    if not all(index.is_unique for index in indexes):
        indexes = []
        for aligned, which, side in zip(panel.tables, rows, keys, strict=True):
            origin = aligned.table.origin
            turn = (
                pd.Series(which if origin is None else origin.values[which])
                .groupby(side)
                .rank("first", ascending=False)
            )
            indexes.append(pd.MultiIndex.from_arrays([side, turn]))
    found = indexes[1].get_indexer(indexes[0])
    return np.flatnonzero(found >= 0), found[found >= 0]
