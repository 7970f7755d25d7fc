"""A job: tables opened, their engine chosen and their settings settled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

from aheadscore.engines.batches import Batches, Decoder, Input
from aheadscore.engines.disk import load
from aheadscore.engines.repeated_rows import naming_what_differs, notes_on_repeats
from aheadscore.engines.streamed import Streamed
from aheadscore.engines.tables import Tables
from aheadscore.errors import InputError
from aheadscore.kernel.placing import horizon_of
from aheadscore.options import Options
from aheadscore.prepare.arrange import arrange
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.columns import TimeRange
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.doubts import refuse_doubtful
from aheadscore.prepare.labels import has_label
from aheadscore.prepare.profile import BatchProfile, profile_batch
from aheadscore.prepare.settings import Settings
from aheadscore.prepare.settling import settle
from aheadscore.read.spark import SparkSource

__all__ = ["Job", "TimeRange", "open_job"]

T = TypeVar("T")


class Job:
    """Batches of whole series, and the settings that a first look at all of them settles."""

    def __init__(self, tables: Tables, cleanup: ExitStack, awaiting_actuals: bool) -> None:
        self._tables, self._reading, self._awaiting_actuals = tables, tables.decoder.reading, awaiting_actuals
        self._first_look = partial(_first_look, self._reading, awaiting_actuals)
        self._settings: Settings | None = None
        with naming_what_differs(tables):
            self._batches = _engine(tables.inputs)(tables.inputs, tables.decoder, cleanup)
        if not isinstance(self._batches, Streamed) or tables.options.hierarchy is not None:
            self._settle(self._on_batches(self._first_look))

    @property
    def settings(self) -> Settings:
        """For a streamed file, asking before `map` costs one more reading of it."""
        return self._settings or self._settle(self._on_batches(self._first_look))

    def _settle(self, profiles: Sequence[BatchProfile]) -> Settings:
        with naming_what_differs(self._tables):
            found = settle(profiles, self._batches.map, self._reading, self._awaiting_actuals, self._place_of_label)
        self._settings = found
        if found.options.hierarchy is not None and len(profiles) > 1:
            self._settings = replace(found, horizon=max(self.map(horizon_of)))
        return self._settings

    def _on_batches(self, work: Callable[[SeriesBatch], T]) -> list[T]:
        with naming_what_differs(self._tables):
            return self._batches.map(work)

    def map(self, work: Callable[[SeriesBatch, Settings], T]) -> list[T]:
        """The work's result for each batch that has forecasts, as `arrange` gives it."""
        found = self._in_one_reading(work) if self._settings is None else None
        if found is None:
            found = self._on_batches(partial(_work_on, work, self.settings))
        return [result for results in found for result in results]

    def _in_one_reading(self, work: Callable[[SeriesBatch, Settings], T]) -> list[list[T]] | None:
        """Each batch is scored by the settings that it shows alone. That counts if the whole file settles the same."""

        def look_and_work(batch: SeriesBatch) -> tuple[BatchProfile, str | None, list[T]]:
            profile = self._first_look(batch)
            if not _has_forecasts(batch):
                return profile, None, []
            try:
                own = settle([profile], lambda look: [look(batch)], self._reading, self._awaiting_actuals, str)
                return profile, _choices(own), _work_on(work, own, batch)
            except InputError:  # only the whole file can tell whether this is a fault
                return profile, "", []

        profiles, choices, found = zip(*self._on_batches(look_and_work), strict=True)
        return list(found) if set(choices) <= {None, _choices(self._settle(profiles))} else None

    def _place_of_label(self, label: str) -> str | None:
        table = self._tables.actuals or self._tables.forecasts[-1]
        return table.source.place_of(str(table.models[0].actual), lambda column: has_label(column, label))

    @cached_property
    def notes_on_repeats(self) -> list[str]:
        """For a caller whose report counts repeated rows: the unread column in which they differ, if there is one."""
        return notes_on_repeats(self._tables)


def _first_look(reading: Reading, by_day: bool, batch: SeriesBatch) -> BatchProfile:
    refuse_doubtful(batch, reading, by_day=by_day)
    return profile_batch(batch, reading)


def _has_forecasts(batch: SeriesBatch) -> bool:
    return any(map(len, batch.forecasts))


def _work_on(work: Callable[[SeriesBatch, Settings], T], settings: Settings, batch: SeriesBatch) -> list[T]:
    return [work(arrange(batch, settings), settings)] if _has_forecasts(batch) else []


def _choices(settings: Settings) -> str:
    """All that a batch's sums depend on, beyond the options."""
    return repr(replace(settings, metrics=(), notes=()))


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
