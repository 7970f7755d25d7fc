"""The one pass over an aligned table that gives each model's sums for a report, and the sums for a paired test."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.kernel.aligned import AlignedRows, AlignedTable, ModelRows
from aheadscore.kernel.extracts import over_time, worst_extracts
from aheadscore.kernel.frames import FrameOrColumns, as_frame
from aheadscore.kernel.keys import Keys, rows_of_a_forecast, rows_of_a_series
from aheadscore.kernel.pairs import NO_LOSS, Pairs, collect_pairs
from aheadscore.kernel.repeated_times import same_from_every_origin
from aheadscore.kernel.sum_by import Addend, Grouping, GroupSums, sum_by
from aheadscore.kernel.sum_tables import CELL_KEYS, FLAGGED, LEFT_OUT, Segments, SumTables, add_up, add_up_ranked
from aheadscore.kernel.terms import MetricTerm, at_or_below, quantile_flags, row_flags, terms_of
from aheadscore.metrics import Metric
from aheadscore.metrics.catalog import leading_loss

SIGNED_ERROR, SCORES = "signed error", "scores"


class ModelSums(NamedTuple):
    reports: list[SumTables]
    pairs: Pairs | None


def sum_table(table: AlignedTable, metrics: Sequence[Sequence[Metric]], loss: Metric | None = None) -> ModelSums:
    """Sum the rows that every model forecast: for reports, given each model's `metrics`, and for a test by `loss`."""
    keys, weights = Keys(table), table.settings.options.weight_col is not None
    cells = [keys.fixed, keys.varying, keys.sample, keys.step, keys.day]
    groupings = {"series": Grouping([keys.sample, keys.series, keys.varying])}
    if metrics:
        groupings["cells"] = Grouping(cells, rows_of_a_forecast)
        groupings["times"] = Grouping([keys.sample, keys.tick], rows_of_a_series)
    if loss is not None:
        groupings["origins"] = Grouping([keys.origin, *cells], rows_of_a_series)
    models = [
        _ModelTerms(table, number, metrics[number] if metrics else None, loss, weights)
        for number in range(len(table.models))
    ]
    if any(model.calibrated for model in models):
        groupings["samples"] = Grouping([keys.sample])

    def terms(rows: AlignedRows) -> Iterator[Addend]:
        if metrics:
            yield from (Addend(name, mask, ("series", "cells"), weighted=False) for name, mask in row_flags(rows))
        for model in models:
            yield from model.addends(rows.of(model.number))

    sums = sum_by(table, groupings, terms)
    labels = {name: keys.labels(found) for name, found in sums.items()}
    reports = [model.sum_tables(sums, labels, keys.segmented) for model in models] if metrics else []
    return ModelSums(reports, None if loss is None else collect_pairs(table, keys, loss, sums, labels))


class _ModelTerms:
    """What is added up for one model, under the names (its number, term), and how that becomes its tables."""

    def __init__(
        self, table: AlignedTable, number: int, metrics: Sequence[Metric] | None, loss: Metric | None, weights: bool
    ) -> None:
        self._table, self.number, self._model = table, number, table.models[number]
        self._reported: dict[str, MetricTerm] = {}
        self._leading = None
        if metrics is not None:
            leading = leading_loss(table.settings.task, point=self._model.point is not None)
            self._leading, self._reported = leading.loss, terms_of([leading, *metrics], weights)
        tested = terms_of([loss], weights) if loss else {}
        self._terms = self._reported | tested
        self._into = {
            name: ["series"]
            + ["cells"] * (name in self._reported)
            + ["times"] * (name == self._leading)
            + ["origins"] * (name in tested)
            for name in self._terms
        }
        self._counted_loss = loss.prefix + loss.loss if loss and loss.loss and number == 0 else None
        self._ranked = any(metric.ranked for metric in metrics or ())
        narrowed = any(isinstance(asked, str) for asked in table.settings.options.metrics or ())
        self.calibrated = metrics is not None and bool(self._model.quantiles) and not narrowed

    def addends(self, rows: ModelRows) -> Iterator[Addend]:
        model = self.number
        for name, term in self._terms.items():
            values = term.of(rows, name)
            yield Addend((model, name), values, self._into[name], term.metric.weighted)
            if name == self._counted_loss and values.dtype.kind == "f" and (undefined := np.isnan(values)).any():
                yield Addend(NO_LOSS, undefined, ["origins"], weighted=False)
        if not self._reported:
            return
        for name, mask in quantile_flags(rows):
            yield Addend((model, name), mask, ("series", "cells"), weighted=False)
        if self._model.point is not None:
            yield Addend((model, SIGNED_ERROR), rows.error, ["times"])
        if self._ranked:
            yield Addend((model, SCORES), rows.forecast, ["cells"], labels=rows.actual > 0)
        if self.calibrated:
            yield from (Addend((model, level), below, ["samples"]) for level, below in at_or_below(rows).items())

    def sum_tables(self, sums: dict[str, GroupSums], labels: dict[str, dict[str, Any]], segmented: bool) -> SumTables:
        table, model, times = self._table, self.number, sums["times"]
        cells, series = (self._columns(sums[name], labels[name]) for name in ("cells", "series"))
        rankings = sums["cells"].rankings.get((model, SCORES))
        codes, segments = sums["series"].keys["series"], None
        if segmented:
            segments = Segments(as_frame(cells), as_frame(series), rankings)
            cells, rankings = add_up_ranked([segments.cells], [rankings], CELL_KEYS)
            series = add_up([segments.series.assign(code=codes)], ["sample", "code", *table.batch.ids.column_names])
            codes = series.pop("code").to_numpy()

        used = np.flatnonzero(times.weight)
        by_time = {
            "rows": times.weight[used],
            "loss": times.total((model, self._leading))[used],
            "error": times.total((model, SIGNED_ERROR))[used],
        }
        periods, width, week = over_time(table, labels["times"]["sample"][used], times.keys["tick"][used], by_time)
        return SumTables(
            cells,
            series,
            periods,
            width,
            table.settings.grid.unit != "integer",
            week,
            worst_extracts(table, model, series, codes, str(self._leading)),
            rankings,
            table.history.revised,
            same_from_every_origin(table, model),
            table.remarks,
            self._calibration(sums["samples"]) if self.calibrated else None,
            segments,
        )

    def _columns(self, sums: GroupSums, labels: dict[str, Any]) -> FrameOrColumns:
        columns: dict[str, Array] = {"rows": sums.rows} | {name: sums.total(name) for name in LEFT_OUT}
        columns |= {name: sums.total(name) + sums.total((self.number, name)) for name in FLAGGED}
        for name in self._reported:
            columns[name], columns[f"{name}:rows"] = sums.total((self.number, name)), sums.count((self.number, name))
        return labels | columns

    def _calibration(self, sums: GroupSums) -> pd.DataFrame:
        names = [(self.number, level) for level in self._model.quantiles]
        return pd.DataFrame(
            {
                "sample": np.tile(sums.keys["sample"].astype(np.int8), len(names)),
                "quantile": np.repeat(list(self._model.quantiles), len(sums.rows)),
                "atOrBelow": np.concatenate([sums.total(name) for name in names]),
                "rows": np.concatenate([sums.count(name) for name in names]),
            }
        )
