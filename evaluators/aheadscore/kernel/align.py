"""From a batch to one aligned table: place each table's rows on the timeline, check them, and join the tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aheadscore.blocks import Array, each_block, fill, find, has_nan, lazy
from aheadscore.kernel.actuals import place_actuals
from aheadscore.kernel.aligned import AlignedTable, ModelForecasts, Outcomes
from aheadscore.kernel.counted_out import PerRow
from aheadscore.kernel.events import chart_grid, place_events, with_own_labels
from aheadscore.kernel.joining import join_tables
from aheadscore.kernel.own_columns import ActualsLookUp, Coded, coded, coded_ids, numbers
from aheadscore.kernel.placing import Places, one_model_a_table, place
from aheadscore.kernel.repeats import find_repeats
from aheadscore.kernel.scales import scales_at_origins
from aheadscore.kernel.steps import days_ahead
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import Forecasts, Observations, SeriesBatch
from aheadscore.prepare.numbering import varies
from aheadscore.prepare.settings import Settings, TableSettings
from aheadscore.read.base import is_numeric


def align(batch: SeriesBatch, settings: Settings) -> AlignedTable:
    """All models of a batch, on every row that any of them has."""
    tables = align_each_table(batch, settings)
    return tables[0] if len(tables) == 1 else join_tables(tables, tables[0].batch)


def align_each_table(batch: SeriesBatch, settings: Settings) -> list[AlignedTable]:
    """The batch's tables of forecasts, which share one history."""
    batch = with_own_labels(batch) if settings.events else batch.without_set_aside()
    rows, of_rows = one_model_a_table(batch, settings)
    placing, remarks = place_events(rows, of_rows) if settings.events else (place(rows, of_rows), [])
    timeline, stretches, all_places, given_slots = placing
    if settings.events:
        settings = replace(settings, grid=chart_grid(settings), bins=None)
    own = _OwnColumns(rows, settings, given_slots, timeline.size)
    checked = []
    for table, places, numbered in zip(rows.forecasts, all_places, batch.side_by_side, strict=True):
        models = tuple(_model(batch.forecasts[i], settings.tables[i], settings.threshold) for i in numbered)
        columns, segments = own.values(table, places), own.segments(table, places)
        forecasts = [values for model in models for values in _compared(model)]
        compared = {name: column.codes for name, column in segments.items()} | columns
        repeats = find_repeats(rows, table, places, len(stretches), forecasts, compared)
        checked.append((table, places, models, columns, segments, repeats))

    slots = [places.slot for places in all_places]
    actuals, revised = place_actuals(rows, timeline.size, slots, given_slots)
    scales = np.empty(0), np.empty(0)
    if settings.task == "forecasting":
        scaling = _at_slots(actuals, slots) if settings.scale == "window" and given_slots is not None else actuals
        scales = scales_at_origins(scaling, timeline, stretches, settings)
    history = Outcomes(timeline, actuals, scales, given_slots, revised or 0)

    tables = []
    for table, places, models, columns, segments, repeats in checked:
        day = days_ahead(table, places.lag, timeline.ticker) if settings.bins == "calendar" else None
        actual = table.actual if revised is None else None
        keys = {"in_sample": table.in_sample, "day": day, "repeats": repeats, "actual": actual}
        aligned = AlignedTable(batch, settings, history, table.series, places, models, **keys)  # type: ignore[arg-type]
        tables.append(replace(aligned, columns=columns, by=segments, remarks=(*batch.remarks, *remarks)))
        _check_weights(tables[-1], table)
    return tables


def _model(table: Forecasts, how: TableSettings, threshold: float) -> ModelForecasts:
    point = table.forecast
    if how.positive_number is not None and point is not None:
        point = np.where(np.isnan(point), np.nan, point == how.positive_number)
    quantiles = {level: table.quantiles[level] for level in how.roles.quantiles}
    return ModelForecasts(
        point, quantiles, table.draws, table.draw_spread, 0.5 if how.scores == "labels" else threshold
    )


def _compared(model: ModelForecasts) -> list[Array]:
    """What two rows must agree in to be repeats."""
    return [values for values in (model.point, model.draw_spread, *model.quantiles.values()) if values is not None]


def _at_slots(actuals: Array, slots: Sequence[PerRow]) -> Array:
    """The actuals at some slots alone."""
    inside = np.zeros(len(actuals), bool)

    def mark(slot: PerRow) -> None:
        each_block(len(slot), lambda block: inside.__setitem__(slot[block], True))

    for slot in slots:
        mark(slot)
    return fill(len(actuals), np.float64, lambda block: np.where(inside[block], actuals[block], np.nan))


def _check_weights(aligned: AlignedTable, table: Forecasts) -> None:
    column = aligned.settings.options.weight_col
    weights = aligned.columns.get(column or "")
    if column is None or weights is None or not len(weights) or not has_nan(weights):
        return
    lacking = find(len(weights), lambda block: np.isnan(weights[block]))
    absent = [model.absent(lacking) for model in aligned.models]
    forecast = np.logical_or.reduce([np.ones(len(lacking), bool) if mask is None else ~mask for mask in absent])
    row_checks.weights_are_given(
        aligned.batch, table, lacking[forecast & ~np.isnan(aligned.rows(lacking).actual)], column
    )


class _OwnColumns:
    """Reads the user's columns from a table of forecasts or, if no such table has them, from the actuals."""

    def __init__(self, batch: SeriesBatch, settings: Settings, given_slots: PerRow | None, size: int) -> None:
        self._batch, self._settings, self._given_slots, self._size = batch, settings, given_slots, size

    @lazy
    def _look_up(self) -> ActualsLookUp:
        assert self._given_slots is not None
        return ActualsLookUp(self._batch, self._given_slots, self._size)

    def values(self, table: Forecasts, places: Places) -> dict[str, Array]:
        options = self._settings.options
        numeric = [name for name in (options.weight_col, options.baseline_col) if name is not None]
        declared = [name for metric in options.metrics or () for name in getattr(metric, "columns", ())]
        found = {}
        for name in dict.fromkeys([*numeric, *declared]):
            holder = table if name in table.columns else self._actuals_holding(name)
            if holder is None:
                continue
            if name in numeric or is_numeric(holder.columns[name].type):
                values = numbers(self._batch, holder, name, is_weight=name == options.weight_col)
                found[name] = values if holder is table else self._look_up.at(places.slot, table.series, values, name)
            elif column := self._coded(table, places, name):
                found[name] = column.by_row()
        return found

    def segments(self, table: Forecasts, places: Places) -> dict[str, Coded]:
        by = self._settings.options.by or ()
        return {name: column for name in by if (column := self._coded(table, places, name))}

    def _coded(self, table: Forecasts, places: Places, name: str) -> Coded | None:
        if name in (ids := self._settings.series_columns) and self._batch.ids.num_columns:
            return coded_ids(self._batch, ids.index(name), table.series)
        if name in table.columns:
            return coded(table.columns[name])
        if (actuals := self._actuals_holding(name)) is None:
            return None
        codes, values = coded(actuals.columns[name])
        if actuals.filled is not None and name in (self._settings.options.by or ()):
            unknown = actuals.filled & varies(actuals.series, codes, self._batch.series_count)[actuals.series]
            meets_unknown = np.append(unknown, False)[self._look_up.rows_at(places.slot[:])]
            row_checks.segments_are_known(self._batch, table, np.flatnonzero(meets_unknown), name)
        return Coded(self._look_up.at(places.slot, table.series, codes, name), values)

    def _actuals_holding(self, name: str) -> Observations | None:
        actuals = self._batch.actuals
        in_forecasts = any(name in table.columns for table in self._batch.forecasts)
        return actuals if actuals is not None and name in actuals.columns and not in_forecasts else None
