"""The one pass over an aligned table that gives each model's sums for a report, and the sums for a paired test."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, has_nan
from aheadscore.kernel.aligned import Aligned, Block, ModelBlock
from aheadscore.kernel.extracts import over_time, worst_extracts
from aheadscore.kernel.pairs import DEMAND, NO_LOSS, Pairs, collect_pairs
from aheadscore.kernel.segments import segment_keys
from aheadscore.kernel.shortcuts import same_from_every_origin
from aheadscore.kernel.sum_by import LEFT_OUT, GroupSums, Key, Tally, sum_by
from aheadscore.kernel.sum_tables import (
    CELL_KEYS,
    FLAGGED,
    OriginSums,
    Segments,
    SumTables,
    add_up,
    add_up_ranked,
    as_frame,
)
from aheadscore.metrics import SKILL, Metric, Offer
from aheadscore.metrics.catalog import coverage_terms, leading_loss
from aheadscore.metrics.choosing import leading_coverages
from aheadscore.metrics.stand_ins import values_of_own

SIGNED_ERROR, SCORES = "signed error", "scores"
REPORTED = ("series", "cells")


def keys_of(table: Aligned) -> dict[str, Key]:
    """What the rows of an aligned table can be summed by."""
    rows, timeline, pooled = table.rows, table.timeline, table.timeline.pooled
    days = np.empty(0, np.int32) if rows.day is None else rows.day

    def rows_of_a_series(block: Block) -> int:
        return block.series.run_length

    def origin(block: Block) -> Array:
        """A row whose step is not known has its time as origin, and an event has its day."""
        return block.tick - block.step if pooled == 1 else block.tick // pooled

    first_origin = (timeline.first_tick - table.horizon) // pooled
    keys = {
        "sample": Key(0, int(rows.in_sample is not None), lambda block: block.in_sample),
        "step": Key(0, table.horizon, lambda block: block.step, period=lambda block: block.issue.run_length),
        "day": Key(0, int(days.max(initial=0)), lambda block: days[block.which]),
        "series": Key(0, rows.series_count - 1, lambda block: block.codes, grouped=lambda block: block.series),
        "tick": Key(timeline.first_tick, timeline.last_tick, lambda block: block.tick, period=rows_of_a_series),
        "origin": Key(first_origin, timeline.last_tick // pooled, origin, period=rows_of_a_series),
    }
    return keys | {name: keys[name]._replace(sure_period=period) for name, period in table.periods.items()}


def sum_table(table: Aligned, metrics: Sequence[Sequence[Metric]]) -> tuple[list[SumTables], Pairs | None]:
    """Sums over the rows that every model forecast: for reports, given each one's metrics, and for the loss's test."""
    keys, settings = keys_of(table), table.settings
    by_segment, name_segments = segment_keys(table) if settings.options.by else ({}, None)
    keys |= by_segment
    cells = [*by_segment, *CELL_KEYS]
    groupings = {"series": ["sample", "series", *(name for name in by_segment if name != "fixed")]}
    if metrics:
        groupings |= {"cells": cells, "times": ["sample", "tick"]}
    if table.loss is not None:
        groupings["origins"] = ["origin", *cells]
        if table.timeline.grid.unit == "integer":
            groupings["issues"] = ["sample", "series", "origin"]
    models = [_ModelSums(table, number, metrics[number] if metrics else None) for number in range(len(settings.models))]
    if any(model.scattered for model in models):
        groupings["scatter"] = ["sample", "origin", "step"]
    counts_demand, by_flags = table.loss is not None, settings.offer().scores in ("labels", "scores")
    if counts_demand or any(model.calibrated for model in models):
        groupings["samples"] = ["sample"]

    def add(tally: Tally, which: slice) -> None:
        block = tally.start(which)
        if left_out := block.left_out():
            for reason, mask in left_out.items():
                tally.mark(reason, mask)
            if not len(kept := np.flatnonzero(~np.logical_or.reduce(list(left_out.values())))):
                return
            block = tally.start(which.start + kept)
        if metrics and settings.task == "forecasting":
            if block.has_zero_actual:
                tally.mark("zeroActual", block.actual == 0, REPORTED)
            if has_nan(block.scale):
                tally.mark("noScale", np.isnan(block.scale), REPORTED)
        if counts_demand:
            _add_demand(tally, block, by_flags)
        for model in models:
            model.add(tally, block.of(model.number))
        tally.count(block.weight)

    def labels_of(found: GroupSums) -> dict[str, Any]:
        """The groups' keys as the columns of a stored table: a series as its ids, and a segment as its values."""
        labels = {name: own for name, own in found.keys.items() if name not in ("series", *by_segment)}
        labels["sample"] = labels["sample"].astype(np.int8)
        if "series" in found.keys:
            labels |= {name: table.rows.ids[name].take(found.keys["series"]) for name in table.rows.ids.column_names}
        return labels | name_segments(found.keys) if name_segments else labels

    sums = sum_by(
        len(table), table.block, {name: {key: keys[key] for key in own} for name, own in groupings.items()}, add
    )
    labels = {name: labels_of(found) for name, found in sums.items() if name in (*REPORTED, "origins")}
    reports = [model.sum_tables(sums, labels) for model in models] if metrics else []
    covered = [list(model.covered) for model in models]
    return reports, None if table.loss is None else collect_pairs(table, sums, labels, covered)


def _add_demand(tally: Tally, block: Block, by_flags: bool) -> None:
    """Add the totals that show whether the actuals are sparse, and whether a model forecasts next to nothing."""
    if block.has_zero_actual:
        tally.mark((DEMAND, "zeros"), block.actual == 0, ["samples"])
    models = {str(n): block.of(n) for n, own in enumerate(block.table.rows.models) if own.point is not None}
    points = {name: own.predicted if by_flags else own.forecast for name, own in models.items()}
    for name, values in {"actual": block.actual, "absActual": block.abs_actual, **points}.items():
        tally.mark((DEMAND, name), values if block.weight is None else values * block.weight, ["samples"])


class _ModelSums:
    """What is added up for one model, under the names (its number, term), and how that becomes its tables."""

    def __init__(self, table: Aligned, number: int, metrics: Sequence[Metric] | None) -> None:
        self._table, self.number, self._model = table, number, table.rows.models[number]
        options, loss = table.settings.options, table.loss

        def terms_of(metrics: Sequence[Metric]) -> dict[str, tuple[Metric, Any]]:
            weights = options.weight_col is not None
            return {name: (metric, term) for metric in metrics for name, term in metric.stored_terms(weights).items()}

        leading = leading_loss(options.task, point=self._model.point is not None)
        self._leading, self._reported = leading.loss, {} if metrics is None else terms_of([leading, *metrics])
        tested = terms_of([loss]) if loss else {}
        offered = Offer(quantiles=list(self._model.quantiles)).applicable() if loss else metrics or ()
        coverages = leading_coverages([metric for metric in offered if metric.built_in])
        self.covered = {name: (one, term) for one in coverages for name, term in coverage_terms(one).items()}
        self._terms = self._reported | tested | self.covered
        self.scattered = [name for name in SKILL.terms if name in self._reported]
        self.scattered += self.covered if self._reported else []
        wanted = {
            "series": self._reported | tested,
            "cells": self._reported,
            "times": [leading.loss] if self._reported else [],
            "origins": tested | self.covered if loss else {},
            "scatter": self.scattered,
        }
        self._into = {name: [grouping for grouping, names in wanted.items() if name in names] for name in self._terms}
        self._counted_loss = loss.prefix + loss.loss if loss and loss.loss and number == 0 else None
        self._ranked = any(metric.ranked for metric in metrics or ())
        self.calibrated = metrics is not None and bool(self._model.quantiles) and not options.narrowed

    def add(self, tally: Tally, rows: ModelBlock) -> None:
        model = self.number
        for name, (metric, term) in self._terms.items():
            values = term(rows) if metric.built_in else values_of_own(term, name, rows, metric.columns)
            tally.add((model, name), values, self._into[name], rows.weight if metric.weighted else None)
            if name == self._counted_loss and has_nan(values):
                tally.mark(NO_LOSS, np.isnan(values), ["origins"])
        if not self._reported:
            return
        for name, mask in _quantile_flags(rows):
            if mask.any():
                tally.mark((model, name), mask, REPORTED)
        if self._model.point is not None:
            tally.add((model, SIGNED_ERROR), rows.error, ["times"], rows.weight)
        if self._ranked:
            tally.rank((model, SCORES), rows.forecast, rows.actual > 0, "cells", rows.weight)
        for level, values in rows.quantiles.items() if self.calibrated else ():
            below = (
                np.where(np.isnan(values), np.nan, rows.actual <= values) if has_nan(values) else rows.actual <= values
            )
            tally.add((model, level), below, ["samples"], rows.weight)

    def sum_tables(self, sums: Mapping[str, GroupSums], labels: Mapping[str, dict[str, Any]]) -> SumTables:
        table, model, times = self._table, self.number, sums["times"]
        cells, series = (labels[name] | self._columns(sums[name]) for name in ("cells", "series"))
        rankings = sums["cells"].rankings.get((model, SCORES))
        codes, segments = sums["series"].keys["series"], None
        if table.settings.options.by:
            segments = Segments(as_frame(cells), as_frame(series), rankings)
            cells, rankings = add_up_ranked([segments.cells], [rankings], CELL_KEYS)
            series = add_up([segments.series.assign(code=codes)], ["sample", "code", *table.rows.ids.column_names])
            codes = series.pop("code").to_numpy()

        used = np.flatnonzero(times.weight)
        by_time = {
            "rows": times.weight,
            "loss": times.total((model, self._leading)),
            "error": times.total((model, SIGNED_ERROR)),
        }
        by_time = {name: values[used] for name, values in by_time.items()}
        periods, width, week = over_time(
            table, times.keys["sample"][used].astype(np.int8), times.keys["tick"][used], by_time
        )
        return SumTables(
            cells,
            series,
            periods,
            width,
            table.timeline.grid.unit != "integer",
            week,
            worst_extracts(table, model, series, codes, str(self._leading)),
            rankings,
            table.revised,
            same_from_every_origin(table, model),
            table.remarks,
            self._calibration(sums["samples"]) if self.calibrated else None,
            segments,
            origins=self._by_origin(sums["scatter"]) if self.scattered else None,
        )

    def _by_origin(self, sums: GroupSums) -> OriginSums:
        columns = sums.keys | {"rows": sums.rows} | {name: sums.total((self.number, name)) for name in self.scattered}
        columns |= {f"{name}:rows": sums.count((self.number, name)) for name in self.scattered if name in self.covered}
        return OriginSums.pooled([OriginSums({name: values[sums.rows > 0] for name, values in columns.items()})])

    def _columns(self, sums: GroupSums) -> dict[str, Array]:
        columns = {"rows": sums.rows} | {name: sums.total(name) for name in LEFT_OUT}
        columns |= {name: sums.total(name) + sums.total((self.number, name)) for name in FLAGGED}
        for name in self._reported:
            columns[name], columns[f"{name}:rows"] = sums.total((self.number, name)), sums.count((self.number, name))
        return columns

    def _calibration(self, sums: GroupSums) -> pd.DataFrame:
        names = [(self.number, level) for level in self._model.quantiles]
        return pd.DataFrame(
            {
                "sample": np.tile(sums.keys["sample"].astype(np.int8), len(names)),
                "quantile": np.repeat(list(self._model.quantiles), len(sums.rows)),
                "atOrBelow": np.concatenate(list(map(sums.total, names))),
                "rows": np.concatenate(list(map(sums.count, names))),
            }
        )


def _quantile_flags(rows: ModelBlock) -> Iterator[tuple[str, Array]]:
    if quantiles := list(rows.quantiles.values()):
        yield "missingQuantile", (missing := np.isnan(rows.pinball))
        highest = np.fmax.accumulate(quantiles) if missing.any() else quantiles
        yield (
            "crossedQuantiles",
            np.logical_or.reduce([low > high for low, high in zip(highest, quantiles[1:], strict=False)]),
        )
