"""The one pass over a part's rows that adds their terms up by cell, by series and by time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, Groups, blocks, has_nan, in_parallel, spread
from aheadscore.errors import InputError
from aheadscore.kernel.extracts import extract, over_time
from aheadscore.kernel.grouping import Numbering, Totals
from aheadscore.kernel.panel import Panel, PanelRows, align
from aheadscore.kernel.sum_tables import FLAGGED, LEFT_OUT, SumTables
from aheadscore.metrics import Ranking, Scores, Term
from aheadscore.metrics.catalog import ABS_ERROR, PINBALL, WRONG
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.settings import Settings

Labelled = tuple[Array, Array]
"""A block of a classifier's rows: twice the cell's number plus the label, and the score."""


class _Sums(NamedTuple):
    """What one thread has added up."""

    cells: Totals
    series: Totals
    times: Totals
    scores: list[Labelled]


def sum_batch(batch: SeriesBatch, settings: Settings) -> SumTables:
    """Score the first table of forecasts in a part."""
    panel = align(batch, settings)
    adder = _Adder(panel)
    by_cell, by_series, by_time, scores = zip(*spread(blocks(len(batch.forecasts[0])), adder.add), strict=True)

    cell_numbers, sums = adder.finish(Totals.merge(by_cell))
    sample, numbers = adder.without_sample(cell_numbers)
    step, day = np.divmod(adder.cells.keys(numbers), panel.days)
    cells = pd.DataFrame({"sample": sample, "step": step, "day": day} | sums, copy=False)
    ranked = _rank([block for share in scores for block in share])
    keys = zip(sample.tolist(), step.tolist(), day.tolist(), strict=True)
    rankings = {
        key: ranked[number] for number, key in zip(cell_numbers.tolist(), keys, strict=True) if number in ranked
    }

    numbers, sums = adder.finish(Totals.merge(by_series))
    sample, codes = adder.without_sample(numbers)
    series = pd.DataFrame({"sample": sample} | batch.ids_of(codes) | sums, copy=False)

    times = Totals.merge(by_time)
    used = np.flatnonzero(times["rows"])
    sample, numbers = adder.without_sample(used)
    sums = {name: times[name][used] for name in ("rows", "loss", "error")}
    periods, width, week = over_time(panel, sample, adder.times.keys(numbers), sums)

    extracts = extract(panel, series, codes, adder.loss)
    return SumTables(
        cells, series, periods, width, settings.grid.unit != "integer", week, extracts, rankings, panel.actuals.revised
    )


class _Adder:
    """If there are in-sample rows, every group is two, and the lowest bit of its number is the sample."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._aligned = panel, panel.tables[0]
        settings, table, timeline = panel.settings, self._aligned.table, panel.timeline
        loss = WRONG if settings.task == "classification" else PINBALL if table.forecast is None else ABS_ERROR
        (self.loss,) = loss
        self._terms = loss | {name: term for metric in settings.metrics for name, term in metric.stored_terms.items()}
        self._ranked = any(metric.ranked for metric in settings.metrics)
        self._samples = 1 if table.in_sample is None else 2
        self.cells = Numbering.of(0, panel.cells - 1, len(table), lambda block: panel.rows(block).cell)
        self.times = Numbering.of(timeline.first_tick, timeline.last_tick, len(table), lambda b: panel.rows(b).tick)

    def without_sample(self, numbers: Array) -> tuple[Array, Array]:
        return (numbers % self._samples).astype(np.int8), numbers // self._samples

    def add(self, share: Sequence[slice]) -> _Sums:
        sizes = self.cells.size, self._panel.batch.series_count, self.times.size
        cells, series, times = (Totals(self._samples * size) for size in sizes)
        sums = _Sums(cells, series, times, [])
        for block in share:
            rows = self._panel.rows(block)
            if left_out := dict(self._left_out(rows)):
                add = self._adding(rows, sums)
                for name, mask in left_out.items():
                    add(name, mask)
                rows = self._panel.rows(block.start + np.flatnonzero(~np.logical_or.reduce(list(left_out.values()))))
            if len(rows):
                self._add_scored(rows, sums)
        return sums

    def _adding(self, rows: PanelRows, sums: _Sums) -> Callable[[str, Array | None], None]:
        cells = Groups(_with_sample(self.cells.numbers(rows.cell), rows), rows.issue.run_length)
        series = rows.series if rows.in_sample is None else Groups(_with_sample(rows.codes, rows))

        def add(name: str, values: Array | None) -> None:
            cells.add(sums.cells[name], values)
            series.add(sums.series[name], values)

        return add

    def _add_scored(self, rows: PanelRows, sums: _Sums) -> None:
        add = self._adding(rows, sums)
        times = Groups(_with_sample(self.times.numbers(rows.tick), rows), rows.series.run_length)
        add("rows", None)
        times.add(sums.times["rows"])
        for name, mask in self._flagged(rows):
            if mask.any():
                add(name, mask)
        for name, term in self._terms.items():
            values = _evaluate(name, term, rows)
            if has_nan(values):
                add(f"{name}:skipped", skipped := np.isnan(values))
                values = np.where(skipped, 0, values)
            add(name, values)
            if name == self.loss:
                times.add(sums.times["loss"], values)
        if self._aligned.table.forecast is not None:
            times.add(sums.times["error"], rows.error)
        if self._ranked:
            labelled = 2 * _with_sample(self.cells.numbers(rows.cell), rows) + (rows.actual > 0)
            sums.scores.append((labelled.astype(np.min_scalar_type(4 * self.cells.size)), rows.forecast))

    def _left_out(self, rows: PanelRows) -> Iterator[tuple[str, Array]]:
        """Each row that is not scored, under one reason."""
        repeats, taken = self._aligned.repeats, None
        if repeats is None and not has_nan(rows.error):
            return
        reasons = {"missingForecast": rows.no_forecast, "missingActual": np.isnan(rows.actual)}
        for name, mask in (reasons if repeats is None else {"duplicates": repeats[rows.which], **reasons}).items():
            if mask.any():
                yield name, mask if taken is None else mask & ~taken
                taken = mask if taken is None else mask | taken

    def _flagged(self, rows: PanelRows) -> Iterator[tuple[str, Array]]:
        if self._panel.settings.task == "forecasting":
            if not rows.abs_actual.min():
                yield "zeroActual", rows.actual == 0
            if has_nan(rows.scale):
                yield "noScale", np.isnan(rows.scale)
        if quantiles := list(rows.quantiles.values()):
            yield "missingQuantile", (missing := np.isnan(rows.pinball))
            highest = np.fmax.accumulate(quantiles) if missing.any() else quantiles
            yield (
                "crossedQuantiles",
                np.logical_or.reduce([low > high for low, high in zip(highest, quantiles[1:], strict=False)]),
            )

    def finish(self, totals: Totals) -> tuple[Array, dict[str, Array]]:
        """The numbers of the groups that have any rows, and their sums."""
        used = np.flatnonzero(sum((totals[name] for name in LEFT_OUT if name in totals), totals["rows"]))
        nothing, everything = np.zeros(len(used)), len(used) == len(totals["rows"])
        found = {name: sums if everything else sums[used] for name, sums in totals.items()}
        sums = {name: found.get(name, nothing) for name in ("rows", *LEFT_OUT, *FLAGGED)}
        for name in self._terms:
            skipped = found.get(f"{name}:skipped")
            sums[name] = found.get(name, nothing)
            sums[f"{name}:rows"] = sums["rows"] if skipped is None else sums["rows"] - skipped
        return used, sums


def _with_sample(numbers: Array, rows: PanelRows) -> Array:
    return numbers if rows.in_sample is None else 2 * numbers + rows.in_sample


def _evaluate(name: str, term: Term, rows: PanelRows) -> Array:
    values = np.asarray(term(rows))
    if values.shape != (len(rows),) or values.dtype.kind not in "biuf":
        raise InputError(
            f"The term {name!r} must give one number for each row, and gave shape {values.shape} of {values.dtype}."
        )
    return values


def _rank(scored: list[Labelled]) -> dict[int, Ranking]:
    """Each cell's ordered scores, by its number."""

    def split(share: Sequence[Labelled]) -> dict[int, Array]:
        keys, scores = (np.concatenate(column) for column in zip(*share, strict=True))
        counts = np.bincount(keys)
        used = np.flatnonzero(counts)
        by_key = np.split(scores.take(keys.argsort(kind="stable")), counts[used].cumsum()[:-1])
        return dict(zip(used.tolist(), by_key, strict=True))

    def ordered(key: int) -> Scores:
        values = np.concatenate([np.empty(0), *(share[key] for share in shares if key in share)])
        values.sort()
        return Scores.of_sorted(values)

    shares = spread(scored, split) if scored else []
    numbers = sorted({key // 2 for share in shares for key in share})
    rankings = in_parallel(numbers, lambda number: Ranking(ordered(2 * number), ordered(2 * number + 1)))
    return dict(zip(numbers, rankings, strict=True))
