"""The one pass over a part's rows that adds their terms up by cell, by series and by time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, Groups, blocks, fill, in_parallel, spread
from aheadscore.errors import InputError
from aheadscore.metrics import Ranking, Scores, Term
from aheadscore.metrics.catalog import ABS_ERROR, PINBALL, WRONG
from aheadscore.scoring.extracts import extract, over_time
from aheadscore.scoring.panel import Panel, PanelRows, align
from aheadscore.scoring.plan import Plan
from aheadscore.scoring.tally import FLAGGED, LEFT_OUT, Cell, Tally
from aheadscore.tables.part import Part

DIRECT_KEYS = 1 << 16


@dataclass(frozen=True)
class Grouping:
    """Numbers the groups that rows fall in: by some integer of theirs and, as the lowest digit, by sample."""

    size: int
    sides: int
    keys: Callable[[PanelRows], Array]
    values: Callable[[Array], Array]
    """The integers that group numbers, less their last digit, stand for."""

    @classmethod
    def by(cls, panel: Panel, key: Callable[[PanelRows], Array], first: int, last: int) -> Grouping:
        """Number integers from `first` to `last` directly or, if they are few and far apart, as they occur."""
        table = panel.tables[0].table
        sides = 1 if table.in_sample is None else 2
        if last - first < max(DIRECT_KEYS, min(len(table), 4 * panel.timeline.size)):
            shifted = key if first == 0 else lambda rows: key(rows) - first
            return cls((last - first + 1) * sides, sides, shifted, lambda numbers: numbers + first)
        codes, distinct = pd.factorize(fill(len(table), np.int64, lambda block: key(panel.rows(block))), sort=True)
        return cls(len(distinct) * sides, sides, lambda rows: codes[rows.which], distinct.take)

    def numbers(self, rows: PanelRows) -> Array:
        return self.keys(rows) if rows.in_sample is None else 2 * self.keys(rows) + rows.in_sample

    def decode(self, numbers: Array) -> tuple[Array, Array]:
        """The sample and the integer of groups."""
        return (numbers % self.sides).astype(np.int8), self.values(numbers // self.sides)


class Totals(defaultdict[str, Array]):
    """Sums by group, under names."""

    def __init__(self, size: int) -> None:
        super().__init__(lambda: np.zeros(size))

    def absorb(self, other: Totals) -> None:
        for name, sums in other.items():
            self[name] += sums


def tally_part(part: Part, plan: Plan) -> Tally:
    """Score the first table of forecasts in a part."""
    panel = align(part, plan)
    aligned, timeline = panel.tables[0], panel.timeline
    loss = WRONG if plan.task == "classification" else PINBALL if aligned.table.forecast is None else ABS_ERROR
    terms = loss | {name: term for metric in plan.metrics for name, term in metric.stored_terms.items()}
    day, days = aligned.day, 1 if aligned.day is None else int(aligned.day.max(initial=0)) + 1

    def cell(rows: PanelRows) -> Array:
        return rows.step if day is None else rows.step * np.int64(days) + day[rows.which]

    cells = Grouping.by(panel, cell, 0, len(panel.naive_lags) * days - 1)
    times = Grouping.by(panel, lambda rows: rows.tick, timeline.first_tick, timeline.last_tick)
    series = Grouping(
        cells.sides * part.series_count, cells.sides, lambda rows: aligned.table.series[rows.which], np.asarray
    )
    adder = _Adder(panel, terms, cells, series, times, ranked=any(metric.ranked for metric in plan.metrics))
    (by_cell, by_series, by_time, scores), *others = spread(blocks(len(aligned.table)), adder.add)
    for other in others:
        for totals, more in zip((by_cell, by_series, by_time), other[:3], strict=True):
            totals.absorb(more)
        scores += other[3]

    used, sums = _finish(by_cell, terms)
    sample, keys = cells.decode(used)
    cell_frame = pd.DataFrame({"sample": sample, "step": keys // days, "day": keys % days} | sums, copy=False)
    names = dict(
        zip(
            used.tolist(),
            zip(sample.tolist(), *map(np.ndarray.tolist, np.divmod(keys, days)), strict=True),
            strict=True,
        )
    )
    used, sums = _finish(by_series, terms)
    sample, codes = series.decode(used)
    ids = {name: part.ids[name].take(codes).to_pandas() for name in part.ids.column_names}
    series_frame = pd.DataFrame({"sample": sample} | ids | sums, copy=False)
    used = np.flatnonzero(by_time["rows"])
    periods, width, week = over_time(
        panel, *times.decode(used), {name: by_time[name][used] for name in ("rows", "loss", "error")}
    )
    return Tally(
        cell_frame,
        series_frame,
        periods,
        width,
        plan.grid.unit != "integer",
        week,
        extract(panel, series_frame, codes, next(iter(loss))),
        _rank(scores, names),
        panel.revised,
    )


@dataclass(frozen=True)
class _Adder:
    panel: Panel
    terms: Mapping[str, Term]
    """The loss comes first."""
    cells: Grouping
    series: Grouping
    times: Grouping
    ranked: bool

    def add(self, share: Sequence[slice]) -> tuple[Totals, Totals, Totals, list[tuple[Array, Array]]]:
        by_cell, by_series, by_time = Totals(self.cells.size), Totals(self.series.size), Totals(self.times.size)
        scores = []

        def adding(rows: PanelRows) -> Callable[[str, Array | None], None]:
            cells = Groups(self.cells.numbers(rows), rows.issue.run_length)
            series = rows.series if rows.in_sample is None else Groups(self.series.numbers(rows))

            def add(name: str, values: Array | None) -> None:
                cells.add(by_cell[name], values)
                series.add(by_series[name], values)

            return add

        for block in share:
            rows = self.panel.rows(block)
            if left_out := dict(self._left_out(rows)):
                add = adding(rows)
                for name, mask in left_out.items():
                    add(name, mask)
                rows = self.panel.rows(block.start + np.flatnonzero(~np.logical_or.reduce(list(left_out.values()))))
                if not len(rows):
                    continue
            add, times = adding(rows), Groups(self.times.numbers(rows), rows.series.run_length)
            add("rows", None)
            times.add(by_time["rows"])
            for name, mask in self._flagged(rows):
                if mask.any():
                    add(name, mask)
            for number, (name, term) in enumerate(self.terms.items()):
                values = _evaluate(name, term, rows)
                if values.dtype != bool and (skipped := np.isnan(values)).any():
                    add(f"{name}:skipped", skipped)
                    values = np.where(skipped, 0, values)
                add(name, values)
                if number == 0:
                    times.add(by_time["loss"], values)
            if self.panel.tables[0].table.forecast is not None:
                times.add(by_time["error"], rows.error)
            if self.ranked:
                labelled = 2 * self.cells.numbers(rows) + (rows.actual > 0)
                scores.append((labelled.astype(np.min_scalar_type(2 * self.cells.size)), rows.forecast))
        return by_cell, by_series, by_time, scores

    def _left_out(self, rows: PanelRows) -> Iterator[tuple[str, Array]]:
        """Each row that is not scored, under one reason."""
        repeats, taken = self.panel.tables[0].repeats, None
        reasons = {"missingForecast": rows.no_forecast, "missingActual": np.isnan(rows.actual)}
        for name, mask in (reasons if repeats is None else {"duplicates": repeats[rows.which], **reasons}).items():
            if mask.any():
                yield name, mask if taken is None else mask & ~taken
                taken = mask if taken is None else mask | taken

    def _flagged(self, rows: PanelRows) -> Iterator[tuple[str, Array]]:
        if self.panel.plan.task == "forecasting":
            yield "zeroActual", rows.actual == 0
            yield "noScale", np.isnan(rows.scale)
        if quantiles := list(rows.quantiles.values()):
            yield "missingQuantile", np.isnan(rows.pinball)
            yield "crossedQuantiles", np.logical_or.reduce([low > high for low, high in pairwise(quantiles)])


def _evaluate(name: str, term: Term, rows: PanelRows) -> Array:
    values = np.asarray(term(rows))
    if values.shape != (len(rows),) or values.dtype.kind not in "biuf":
        raise InputError(
            f"The term {name!r} must give one number for each row, and gave shape {values.shape} of {values.dtype}."
        )
    return values


def _finish(totals: Totals, terms: Mapping[str, Term]) -> tuple[Array, dict[str, Array]]:
    """The groups that have any rows, and their sums."""
    used = np.flatnonzero(sum((totals[name] for name in LEFT_OUT if name in totals), totals["rows"]))
    nothing, everything = np.zeros(len(used)), len(used) == len(totals["rows"])
    found = {name: sums if everything else sums[used] for name, sums in totals.items()}
    sums = {name: found.get(name, nothing) for name in ("rows", *LEFT_OUT, *FLAGGED)}
    for name in terms:
        skipped = found.get(f"{name}:skipped")
        sums |= {
            name: found.get(name, nothing),
            f"{name}:rows": sums["rows"] if skipped is None else sums["rows"] - skipped,
        }
    return used, sums


def _rank(scored: list[tuple[Array, Array]], cells: Mapping[int, Cell]) -> dict[Cell, Ranking]:
    """Each cell's ordered scores, from blocks of (twice the cell's number plus the label, score)."""

    def split(share: Sequence[tuple[Array, Array]]) -> dict[int, Array]:
        keys, scores = (np.concatenate(column) for column in zip(*share, strict=True))
        counts = np.bincount(keys)
        used = np.flatnonzero(counts)
        return dict(
            zip(used.tolist(), np.split(scores.take(keys.argsort(kind="stable")), counts[used].cumsum()), strict=False)
        )

    def ordered(key: int) -> Scores:
        values = np.concatenate([np.empty(0), *(share[key] for share in shares if key in share)])
        values.sort()
        return Scores.of_sorted(values)

    shares = spread(scored, split) if scored else []
    numbers = sorted({key // 2 for share in shares for key in share})
    rankings = in_parallel(numbers, lambda number: Ranking(ordered(2 * number), ordered(2 * number + 1)))
    return {cells[number]: ranking for number, ranking in zip(numbers, rankings, strict=True)}
