"""Two models' losses over the rows that both forecast, summed by origin and step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, Groups, blocks, each_block, fill, spread
from aheadscore.errors import InputError
from aheadscore.kernel.grouping import Numbering, Totals
from aheadscore.kernel.panel import Panel, PanelRows, align
from aheadscore.kernel.sum_tables import add_up
from aheadscore.metrics import BUILT_IN, Term
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.settings import Settings

LOSSES = {
    "mae": "mae",
    "mse": "rmse",
    "mase": "mase",
    "msse": "rmsse",
    "pinball": "pinball",
    "brier": "brier",
    "errorRate": "accuracy",
}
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


def loss_term(settings: Settings, loss: str) -> Term:
    """The loss of a row, if both models' columns allow it."""
    metric = next(metric for metric in BUILT_IN if metric.name == LOSSES[loss])
    task = "forecasting" if metric.needs in ("point", "quantiles") else "classification"
    first, second = (table.roles for table in settings.tables)
    if task != settings.task:
        fitting = "'mae'" if settings.task == "forecasting" else "'brier' or 'errorRate'"
        raise InputError(
            f"The loss {loss!r} is not one for task={settings.task!r}. Use metric={fitting}, or task={task!r}."
        )
    if metric.needs == "point" and not (first.forecast and second.forecast):
        raise InputError(f"The loss {loss!r} needs a point forecast from both models. Use metric='pinball'.")
    if metric.needs == "quantiles" and not first.quantiles.keys() & second.quantiles.keys():
        raise InputError("The pinball loss needs quantiles that both models forecast. Name them with quantile_cols=...")
    if metric.needs == "probabilities" and any(table.scores != "probabilities" for table in settings.tables):
        raise InputError("The Brier score needs probabilities from both models. Use metric='errorRate'.")
    return next(iter(metric.terms.values()))


def pair_batch(batch: SeriesBatch, settings: Settings, loss: str) -> Pairs:
    """Match the rows of a part's two tables of forecasts: the champion's, then the challenger's."""
    term = loss_term(settings, loss)
    shared = batch.forecasts[0].quantiles.keys() & batch.forecasts[1].quantiles.keys()
    tables = [replace(table, quantiles={q: table.quantiles[q] for q in sorted(shared)}) for table in batch.forecasts]
    panel = align(replace(batch, forecasts=tuple(tables)), settings)
    issued = [_issued(panel, table, loss == "pinball") for table in (0, 1)]
    champion, challenger = _match(*issued)
    totals, missing, keys = _add_losses(panel, champion, challenger, term)

    used = np.flatnonzero(totals["rows"])
    origin, cell = np.divmod(keys.keys(used), panel.cells)
    step, day = np.divmod(cell, panel.days)
    found = {"origin": origin + panel.timeline.first_tick, "step": step, "day": day}
    sums = pd.DataFrame(found | {name: totals[name][used] for name in ("rows", "champion", "challenger")})
    summed = int(sums["rows"].sum())
    counts = {
        "shared": summed,
        "championOnly": len(issued[0]) - len(champion),
        "challengerOnly": len(issued[1]) - len(champion),
        "missingActual": missing,
        "noLoss": len(champion) - summed - missing,
    }
    return Pairs(sums.astype({"rows": np.int64}), counts)


@dataclass(frozen=True)
class _Some:
    """Some rows of one table, by position; None stands for all."""

    panel: Panel
    table: int
    positions: Array | None

    def __len__(self) -> int:
        return len(self.panel.tables[self.table].table if self.positions is None else self.positions)

    def rows(self, block: slice) -> PanelRows:
        return self.panel.rows(block if self.positions is None else self.positions[block], self.table)

    def identity(self, block: slice) -> Array:
        """Series, time and step as one number."""
        rows = self.rows(block)
        return (rows.slot << STEP_BITS) + rows.step

    def take(self, chosen: Array) -> _Some:
        return replace(self, positions=chosen if self.positions is None else self.positions[chosen])


def _issued(panel: Panel, table: int, by_quantiles: bool) -> _Some:
    """The out-of-sample rows that hold a forecast."""
    aligned = panel.tables[table]
    needed = list(aligned.table.quantiles.values()) if by_quantiles else [aligned.table.forecast]
    absent = [np.isnan(values) for values in needed if values is not None]
    unfit = np.logical_or.reduce([m for m in (*absent, aligned.table.in_sample, aligned.repeats) if m is not None])
    return _Some(panel, table, np.flatnonzero(~unfit) if unfit.any() else None)


def _match(champion: _Some, challenger: _Some) -> tuple[_Some, _Some]:
    """The rows that both have, side by side. Forecasts issued between the same two samples match latest first."""

    def alike(block: slice) -> bool:
        return np.array_equal(champion.identity(block), challenger.identity(block))

    if len(champion) == len(challenger) and all(each_block(len(champion), alike)):
        return champion, challenger
    indexes = [pd.Index(fill(len(side), np.int64, side.identity)) for side in (champion, challenger)]
    if not all(index.is_unique for index in indexes):
        indexes = [_with_turns(*each) for each in zip((champion, challenger), indexes, strict=True)]
    found = indexes[1].get_indexer(indexes[0])
    return champion.take(np.flatnonzero(found >= 0)), challenger.take(found[found >= 0])


def _with_turns(side: _Some, identity: pd.Index) -> pd.Index:
    origin = side.panel.tables[side.table].table.origin
    issued = np.zeros(len(side)) if origin is None else origin.values[side.rows(slice(None)).which]
    return pd.MultiIndex.from_arrays([identity, pd.Series(issued).groupby(identity).rank("first", ascending=False)])


def _add_losses(panel: Panel, champion: _Some, challenger: _Some, term: Term) -> tuple[Totals, int, Numbering]:
    """The sums by origin and cell, the count of rows with no actual, and the numbering of the sums."""
    first, horizon = panel.timeline.first_tick, len(panel.naive_lags)

    def key(rows: PanelRows) -> Array:
        return (rows.tick - first - rows.step) * panel.cells + rows.cell

    last = (panel.timeline.last_tick - first + 1) * panel.cells
    keys = Numbering.of(-horizon * panel.cells, last, len(champion), lambda block: key(champion.rows(block)))

    def add(share: Sequence[slice]) -> tuple[Totals, int]:
        totals, missing = Totals(keys.size), 0
        for block in share:
            rows = champion.rows(block)
            losses = {"champion": term(rows), "challenger": term(challenger.rows(block))}
            absent = np.isnan(rows.actual)
            kept = ~absent & np.isfinite(losses["champion"]) & np.isfinite(losses["challenger"])
            groups, whole = Groups(keys.numbers(key(rows)), rows.series.run_length), kept.all()
            for name, values in {"rows": kept, **losses}.items():
                groups.add(totals[name], values if whole else np.where(kept, values, 0))
            missing += int(np.count_nonzero(absent))
        return totals, missing

    totals, missing = zip(*spread(blocks(len(champion)), add), strict=True)
    return Totals.merge(totals), sum(missing), keys
