"""A call's tables, opened: which columns to read of each, and how they become each model's table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from aheadscore.engines.batches import Decoder, Input
from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.options import Options
from aheadscore.prepare.columns import Columns, TimeRange, find_actual_columns, find_models
from aheadscore.prepare.columns.header import match
from aheadscore.prepare.columns.unread import refuse_totals, refuse_unnamed_id, with_series_matched
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.own_columns import find_own_columns, kind_of
from aheadscore.read import open_source
from aheadscore.read.base import Kind, Source


@dataclass(frozen=True)
class Opened:
    """A table that is read once, and the columns of each model in it, or of the actuals."""

    source: Source
    models: Sequence[Columns]
    span: TimeRange | None
    extra: Sequence[str] = ()

    def to_read(self, own_columns: Mapping[str, str], options: Options) -> Input:
        wanted = {name: Kind.ID for name in self.extra if name in self.source.columns}
        wanted |= {spelled: kind_of(name, options) for name, spelled in own_columns.items()}
        for columns in self.models:
            wanted |= columns.wanted(self.source, options)
        return Input(self.source, wanted, self.models[0].window(self.span), self.models[0].series)


class Tables:
    """Models that follow each other in one table are read together."""

    def __init__(
        self,
        forecasts: Sequence[tuple[Any, str | None]],
        actuals: Any,
        options: Options,
        extra: Sequence[str],
        spans: tuple[TimeRange | None, TimeRange | None],
    ) -> None:
        """`forecasts` gives each model's table and, where that holds others too, its name."""
        self.options, self._extra, self._spans = options, tuple(extra), spans
        groups = [list(models) for _, models in groupby(forecasts, key=lambda model: id(model[0]))]
        sources = [open_source(models[0][0], options) for models in groups]
        self._given = None if actuals is None else open_source(actuals, options, "actuals")
        self.forecasts: list[Opened] = []
        for source, models in zip(sources, groups, strict=True):
            self.forecasts.append(self._open(source, [name for _, name in models]))
        self.actuals = self._open_actuals()
        stored = [*self.forecasts, *filter(None, [self.actuals])]
        _check_where([table.source for table in stored], options)
        own_columns = find_own_columns([table.source for table in stored], self.actuals is not None, options)
        self.inputs = [table.to_read(own, options) for table, own in zip(stored, own_columns, strict=True)]
        self.decoder = self._decoder(stored, own_columns)

    def _open(self, source: Source, names: Sequence[str | None]) -> Opened:
        def find(names: Sequence[str]) -> list[Columns]:
            return find_models(
                source, self.options, self._given or False, self._extra, names=names, span=self._spans[0]
            )

        named = list(dict.fromkeys(filter(None, names)))
        by_name: dict[str | None, Columns] = dict(zip(named, find(named), strict=True)) if named else {}
        if None in names:
            (by_name[None],) = find([])
        models = [by_name[name] for name in names]
        ids = self.forecasts[0].models[0].series if self.forecasts else ()
        models = [replace(model, series=ids) if set(model.series) == set(ids) else model for model in models]
        if self._spans[0]:
            models = [_in_a_stretch(model) for model in models]
        refuse_totals(source, models[0], self.options)
        return Opened(source, models, self._spans[0], self._extra)

    def _open_actuals(self) -> Opened | None:
        first, model = self.forecasts[0], self.forecasts[0].models[0]
        # A row's actual belongs to its origin plus its step, so such a table cannot serve as the table of actuals.
        dated_by_origin = self._given is first.source and model.origin and not model.time
        if self._given is not None and not dated_by_origin:
            columns = find_actual_columns(self._given, self.options, model)
            refuse_unnamed_id((first.source, self._given), (model, columns), self.options)
            columns = with_series_matched((first.source, self._given), (model, columns), self.options, self._spans)
            return Opened(self._given, [columns], None if columns.id else self._spans[1])  # labels come any time later
        if model.actual_at_origin:
            own = Columns(model.series, model.origin, model.origin_clock, actual=model.actual_at_origin)
            return Opened(first.source, [replace(own, period=model.period)], self._spans[1])
        return None

    def _decoder(self, stored: Sequence[Opened], own_columns: Sequence[Mapping[str, str]]) -> Decoder:
        """Models that differ only in the columns of their values share one table, and so its keys."""
        source_of: list[int] = []
        table_of: list[int] = []
        for number, table in enumerate(self.forecasts):
            for _, sharing in groupby(table.models, key=_rows_and_keys):
                table_of += [len(source_of) for _ in sharing]
                source_of.append(number)
        source_of += [len(self.forecasts)] * (self.actuals is not None)
        reading = Reading(
            self.options,
            tuple(model for table in self.forecasts for model in table.models),
            self.actuals.models[0] if self.actuals else None,
            tuple(table_of),
            tuple(own_columns[number] for number in source_of),
            self._extra,
        )
        return Decoder(reading, tuple(table.models[0] for table in stored), tuple(source_of))


def _in_a_stretch(columns: Columns) -> Columns:
    """A stretch of a longer record does not start where a forecast does, whatever its producer's output did."""
    return replace(columns, layouts=tuple(replace(layout, steps=None) for layout in columns.layouts))


def _check_where(sources: Sequence[Source], options: Options) -> None:
    for name in options.where or ():
        if not any(match(source.columns, name) for source in sources):
            columns = list(dict.fromkeys(column for source in sources for column in source.columns))
            raise InputError(
                f"where names {name!r}, but the columns are {listing(columns)}.{did_you_mean(name, columns)}"
            )


def _rows_and_keys(columns: Columns) -> tuple[object, ...]:
    return columns.keys, columns.actual, columns.model and columns.name, columns.in_rows, columns.in_columns
