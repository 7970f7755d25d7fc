"""A job: tables opened, their engine chosen and their plan made."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from aheadscore.engines.batches import Batches, Input
from aheadscore.engines.disk import load
from aheadscore.errors import BadRows, Check
from aheadscore.options import Options
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.columns import Columns, find_actual_columns, find_columns
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.frequency import UnknownFrequency
from aheadscore.prepare.profile import profile_batch
from aheadscore.prepare.settings import Settings, settle
from aheadscore.read import open_source
from aheadscore.read.base import Kind, Source, Window
from aheadscore.read.spark import SparkSource

T = TypeVar("T")
TimeRange = tuple[datetime | None, datetime | None]


class Job:
    """The plan comes from a glance at each part. If that leaves doubt, or proves wrong, it is made from every row."""

    def __init__(self, batches: Batches, reading: Reading, awaiting_actuals: bool) -> None:
        self._batches, self._reading, self._awaiting_actuals = batches, reading, awaiting_actuals
        try:
            self._settle(thorough=False)
        except UnknownFrequency:
            if not self._partial:
                raise
            self._settle(thorough=True)

    def _settle(self, thorough: bool) -> None:
        reading = self._reading
        profiles = self._batches.map(lambda batch: profile_batch(batch, reading, thorough))
        self._partial = any(profile.partial for profile in profiles)
        self.settings: Settings = settle(profiles, reading, self._awaiting_actuals)

    def map(self, work: Callable[[SeriesBatch, Settings], T]) -> list[T]:
        """The work's result for each part that has forecasts. Read `plan` afterwards: it may have been made anew."""
        settings = self.settings
        try:
            found = self._batches.map(lambda batch: [work(batch, settings)] if any(map(len, batch.forecasts)) else [])
            return [result for results in found for result in results]
        except BadRows as fault:
            if fault.check != Check.GRID or not self._partial:
                raise
        self._settle(thorough=True)
        return self.map(work)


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
    """Open tables of forecasts, each with its own forecast column if given, and a table of actuals or None.

    `extra` columns are carried along where a table has them. The windows narrow what is read, loosely.
    With `awaiting_actuals`, a table of actuals that is empty or of other series is no error.
    """
    opened = {id(table): open_source(table, options) for table in {id(table): table for table in forecasts}.values()}
    inputs: list[Input] = []
    roles: list[Columns] = []
    for table, column in zip(forecasts, forecast_cols or [None] * len(forecasts), strict=True):
        source = opened[id(table)]
        own = options if column is None else options.model_copy(update={"forecast_col": column})
        found = find_columns(source, own, actuals is not None, extra)
        same_ids = roles and set(found.series) == set(roles[0].series)
        roles.append(replace(found, series=roles[0].series) if same_ids else found)
        inputs.append(_input(source, roles[-1], options, window, extra))
    actual_roles = None
    if actuals is not None:
        source = open_source(actuals, options, "actuals")
        actual_roles = find_actual_columns(source, options, roles[0])
        inputs.append(_input(source, actual_roles, options, actuals_window, ()))
    reading = Reading(options, tuple(roles), actual_roles, tuple(extra))
    with ExitStack() as cleanup:
        yield Job(_engine(inputs)(inputs, reading, cleanup), reading, awaiting_actuals)


def _engine(inputs: Sequence[Input]) -> Callable[[Sequence[Input], Reading, ExitStack], Batches]:
    if not any(isinstance(table.source, SparkSource) for table in inputs):
        return load
    from aheadscore.engines.spark import OnSpark

    return OnSpark


def _input(source: Source, roles: Columns, options: Options, span: TimeRange | None, extra: Sequence[str]) -> Input:
    wanted = {name: Kind.ID for name in extra if name in source.columns} | roles.wanted(source, options)
    return Input(source, wanted, Window(roles.time, *span) if span and roles.time else None, roles.series)
