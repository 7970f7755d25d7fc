"""A job: tables opened, their engine chosen and their settings settled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from aheadscore.engines.batches import Batches, Decoder, Input
from aheadscore.engines.disk import load
from aheadscore.engines.repeated_rows import naming_what_differs, notes_on_repeats
from aheadscore.engines.tables import Tables
from aheadscore.kernel.placing import horizon_of
from aheadscore.options import Options
from aheadscore.prepare.arrange import arrange
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.columns import TimeRange
from aheadscore.prepare.doubts import refuse_doubtful
from aheadscore.prepare.labels import has_label
from aheadscore.prepare.profile import BatchProfile, profile_batch
from aheadscore.prepare.settings import Settings
from aheadscore.prepare.settling import settle
from aheadscore.read.spark import SparkSource

__all__ = ["Job", "TimeRange", "open_job"]

T = TypeVar("T")


class Job:
    """Batches of whole series, and the settings that a first look at all of them has settled."""

    def __init__(self, tables: Tables, cleanup: ExitStack, awaiting_actuals: bool) -> None:
        reading = tables.decoder.reading

        def first_look(batch: SeriesBatch) -> BatchProfile:
            refuse_doubtful(batch, reading, by_day=awaiting_actuals)
            return profile_batch(batch, reading)

        self._tables = tables
        with naming_what_differs(tables):
            self._batches = _engine(tables.inputs)(tables.inputs, tables.decoder, cleanup)
            profiles = self._batches.map(first_look)
            self.settings = settle(profiles, self._batches.map, reading, awaiting_actuals, self._place_of_label)
        if reading.options.hierarchy is not None and len(profiles) > 1:
            self.settings = replace(self.settings, horizon=max(self.map(horizon_of)))

    def map(self, work: Callable[[SeriesBatch, Settings], T]) -> list[T]:
        """The work's result for each batch that has forecasts, as `arrange` gives it."""
        settings = self.settings

        def on_batch(batch: SeriesBatch) -> list[T]:
            return [work(arrange(batch, settings), settings)] if any(map(len, batch.forecasts)) else []

        with naming_what_differs(self._tables):
            found = self._batches.map(on_batch)
        return [result for results in found for result in results]

    def _place_of_label(self, label: str) -> str | None:
        table = self._tables.actuals or self._tables.forecasts[-1]
        return table.source.place_of(str(table.models[0].actual), lambda column: has_label(column, label))

    @cached_property
    def notes_on_repeats(self) -> list[str]:
        """For a caller whose report counts repeated rows: the unread column in which they differ, if there is one."""
        return notes_on_repeats(self._tables)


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
    """Open each model's table of forecasts, and a table of actuals or None.

    `forecast_cols` names each model where its table holds several, in columns or in rows.
    `extra` columns are carried along where a table has them. The windows narrow what is read, loosely.
    With `awaiting_actuals`, a table of actuals that is empty or of other series is no error.
    """
    models = list(zip(forecasts, forecast_cols or [None] * len(forecasts), strict=True))
    tables = Tables(models, actuals, options, extra, (window, actuals_window))
    with ExitStack() as cleanup:
        yield Job(tables, cleanup, awaiting_actuals)


def _engine(inputs: Sequence[Input]) -> Callable[[Sequence[Input], Decoder, ExitStack], Batches]:
    if not any(isinstance(table.source, SparkSource) for table in inputs):
        return load
    from aheadscore.engines.spark import OnSpark

    return OnSpark
