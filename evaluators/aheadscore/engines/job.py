"""A job: tables opened, their engine chosen and their settings settled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from aheadscore.engines.batches import Batches, Input
from aheadscore.engines.disk import load
from aheadscore.kernel.placing import horizon_of
from aheadscore.options import Options
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.columns import Columns, find_actual_columns, find_columns
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.own_columns import find_own_columns, kind_of
from aheadscore.prepare.profile import profile_batch
from aheadscore.prepare.settings import Settings, settle
from aheadscore.read import open_source
from aheadscore.read.base import Kind, Source, Window
from aheadscore.read.spark import SparkSource

T = TypeVar("T")
TimeRange = tuple[datetime | None, datetime | None]


class Job:
    """Batches of whole series, and the settings that a first look at all of them has settled."""

    def __init__(self, batches: Batches, reading: Reading, awaiting_actuals: bool) -> None:
        self._batches = batches
        profiles = batches.map(lambda batch: profile_batch(batch, reading))
        self.settings = settle(profiles, reading, awaiting_actuals)
        if reading.options.hierarchy is not None and len(profiles) > 1:
            self.settings = replace(self.settings, horizon=max(self.map(horizon_of)))

    def map(self, work: Callable[[SeriesBatch, Settings], T]) -> list[T]:
        """The work's result for each batch that has forecasts."""
        settings = self.settings
        found = self._batches.map(lambda batch: [work(batch, settings)] if any(map(len, batch.forecasts)) else [])
        return [result for results in found for result in results]


@contextmanager
def open_job(
    forecasts: Sequence[Any],
    actuals: Any,
    options: Options,
    *,
    forecast_cols: Sequence[str | None] | None = None,
    extra: Sequence[str] = (),
    window: TimeRange | None = None,
    actuals_window: TimeRange | None = None,
    awaiting_actuals: bool = False,
) -> Iterator[Job]:
    """Open each model's table of forecasts, with its own forecast column if given, and a table of actuals or None.

    Models that follow each other in one table are read together.
    `extra` columns are carried along where a table has them. The windows narrow what is read, loosely.
    With `awaiting_actuals`, a table of actuals that is empty or of other series is no error.
    """
    sources: list[Source] = []
    table_of: list[int] = []
    roles: list[Columns] = []
    for model, (table, column) in enumerate(zip(forecasts, forecast_cols or [None] * len(forecasts), strict=True)):
        same_table = model > 0 and table is forecasts[model - 1]
        source = sources[-1] if same_table else open_source(table, options)
        own = options if column is None else options.model_copy(update={"forecast_col": column})
        found = find_columns(source, own, actuals is not None, extra)
        same_ids = roles and set(found.series) == set(roles[0].series)
        roles.append(replace(found, series=roles[0].series) if same_ids else found)
        if not (same_table and _keys(roles[-1]) == _keys(roles[-2])):
            sources.append(source)
        table_of.append(len(sources) - 1)
    held = [[roles[model] for model in range(len(roles)) if table_of[model] == table] for table in range(len(sources))]
    windows = [window] * len(sources)
    actual_roles = None
    if actuals is not None:
        sources.append(open_source(actuals, options, "actuals"))
        actual_roles = find_actual_columns(sources[-1], options, roles[0])
        held.append([actual_roles])
        windows.append(actuals_window)
    own_columns = find_own_columns(sources, actuals is not None, options)
    inputs = [
        _input(source, models, own, options, span, () if models[0] is actual_roles else extra)
        for source, models, own, span in zip(sources, held, own_columns, windows, strict=True)
    ]
    reading = Reading(options, tuple(roles), actual_roles, tuple(table_of), own_columns, tuple(extra))
    with ExitStack() as cleanup:
        yield Job(_engine(inputs)(inputs, reading, cleanup), reading, awaiting_actuals)


def _engine(inputs: Sequence[Input]) -> Callable[[Sequence[Input], Reading, ExitStack], Batches]:
    if not any(isinstance(table.source, SparkSource) for table in inputs):
        return load
    from aheadscore.engines.spark import OnSpark

    return OnSpark


def _keys(roles: Columns) -> Columns:
    return replace(roles, forecast=None, quantiles={}, draws=None)


def _input(
    source: Source,
    models: Sequence[Columns],
    own: Mapping[str, str],
    options: Options,
    span: TimeRange | None,
    extra: Sequence[str],
) -> Input:
    wanted = {name: Kind.ID for name in extra if name in source.columns}
    wanted |= {spelled: kind_of(name, options) for name, spelled in own.items()}
    for roles in models:
        wanted |= roles.wanted(source, options)
    time = models[0].time
    return Input(source, wanted, Window(time, *span) if span and time else None, models[0].series)
