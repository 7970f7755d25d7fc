"""A job: a call's input, the engine that hands over its batches, and the settings that a survey of them settles."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any, TypeVar

import pyarrow as pa

from aheadscore.engines.disk import load
from aheadscore.engines.setting_aside import setting_aside
from aheadscore.engines.streamed import Streamed
from aheadscore.errors import BadRows, InputError, first_fault
from aheadscore.kernel.align import align
from aheadscore.read.spark import SparkSource
from aheadscore.table import matching, totals
from aheadscore.table.decode import decode
from aheadscore.table.facts import Facts
from aheadscore.table.input import Input
from aheadscore.table.kept import reading as kept
from aheadscore.table.rows import Batch
from aheadscore.table.settings import Settings
from aheadscore.table.settling import settle
from aheadscore.table.steps import apply_steps
from aheadscore.table.survey import survey
from aheadscore.table.unread import with_answers
from aheadscore.times.grid import Grid

T = TypeVar("T")
Work = Callable[[Batch, Settings], T]


class Job:
    def __init__(self, input: Input, cleanup: ExitStack) -> None:
        self.input, self._portable = input, replace(input, sources=())
        self._settings: Settings | None = None
        self._engine: Any
        self.total: tuple[Any, ...] | None = None
        """With totals="drop", the ids of a series that adds up the others. A new job must leave it out."""
        self._held: Batch | None = None
        """The one batch of input that fits in memory, after the steps."""
        self.on_spark = any(isinstance(source, SparkSource) for source in input.sources)
        if self.on_spark:
            from aheadscore.engines.spark import OnSpark

            self._engine = OnSpark(input, cleanup)
        else:
            self._engine = load(input, cleanup)
        needs_settings_first = input.options.hierarchy or input.options.totals or input.models[0].kept
        if isinstance(self._engine, list):
            (batch, facts, settings), faults = setting_aside(partial(_prepared, input), self._engine, input)
            self._engine, self._held = None, replace(batch, faults=faults)
            self._finish(settings, [facts])
        elif not isinstance(self._engine, Streamed) or needs_settings_first:
            self._settings = self.settings

    @property
    def settings(self) -> Settings:
        """For a streamed file, asking before `map` costs one more reading of it."""
        if self._settings is None:
            facts = self._each(partial(_facts, self._portable))
            return self._finish(settle(reduce(add, facts), self.input), facts)
        return self._settings

    def _finish(self, settings: Settings, facts: Sequence[Facts]) -> Settings:
        """The settings, after the questions that only batches which have been through the steps can answer."""
        self._settings, options = settings, settings.options
        whole = reduce(add, facts)
        suspect = None if options.totals == "keep" or whole.dropped_totals else totals.suspect(whole.sizes)
        if suspect and totals.adds_up(self.map(partial(totals.sums_by_time, suspect))):
            if options.totals is None:
                raise totals.doubt(f"The series {'/'.join(map(str, suspect))!r} is the sum of the others")
            self.total = suspect
        glances = set(whole.meeting)
        if glances == {False} and not (self.input.by_day or options.aggregate or options.absent):
            met = self.map(
                lambda batch, own: matching.meeting(batch, Grid("unknown", zone=own.zone) if own.events else own.grid)
            )
            if True not in met and (faults := [fault for fault in met if isinstance(fault, BadRows)]):
                raise first_fault(faults)
        if options.hierarchy is not None and settings.kept_levels is None and len(facts) > 1:
            self._settings = replace(settings, horizon=max(self.map(lambda batch, own: align(batch, own).horizon)))
        return self._settings

    def map(self, work: Work[T]) -> list[T]:
        """The work's result for each batch that has forecasts, after the steps."""
        if self._held is not None:
            return [work(self._held, self.settings)]
        found = self._in_one_reading(work) if self._settings is None else None
        if found is None:
            outcomes = self._each(partial(_work_on_stored, work, self._portable, self.settings))
            found = [results for results, _ in outcomes]
            if not any(faulty for _, faulty in outcomes):  # no row needs to be vetted again
                self._portable = replace(self._portable, vet=None)
        return [result for results in found for result in results]

    def _in_one_reading(self, work: Work[T]) -> list[list[T]] | None:
        """Each batch is scored by the settings that it shows alone. That counts if the whole file settles the same."""

        def survey_and_work(stored: Sequence[pa.Table]) -> tuple[Facts, list[Settings | None], list[T]]:
            batch, facts = _surveyed(stored, self.input)
            if not batch.has_forecasts:
                return facts, [], []
            try:
                own = settle(facts, self.input)
                return facts, [own], [work(apply_steps(batch, own), own)]
            except InputError:  # only the whole file can tell whether this is a fault
                return facts, [None], []

        facts, used, found = zip(*self._each(survey_and_work), strict=True)
        settings = self._finish(settle(reduce(add, facts), self.input), facts)
        return list(found) if all(own == settings for some in used for own in some) else None

    def _each(self, work: Callable[[Sequence[pa.Table]], T]) -> list[T]:
        """The work's result for each batch of stored rows. Bad input raises what it would if all batches were one."""
        outcomes = self._engine.map(partial(attempt, work))
        if faults := [outcome for outcome in outcomes if isinstance(outcome, InputError)]:
            raise first_fault(faults)
        return outcomes


def attempt(work: Callable[[Sequence[pa.Table]], T], read: Callable[[], Sequence[pa.Table]]) -> T | InputError:
    try:
        return work(read())
    except InputError as fault:
        return fault.with_traceback(None)


def _surveyed(stored: Sequence[pa.Table], input: Input) -> tuple[Batch, Facts]:
    batch, facts = decode(stored, input)
    return batch, kept.survey(batch) if input.models[0].kept else survey(batch, facts, input)


def _prepared(input: Input, stored: Sequence[pa.Table]) -> tuple[Batch, Facts, Settings]:
    """The only batch after the steps, with its facts and the settings that they give."""
    batch, facts = _surveyed(stored, input)
    settings = settle(facts, input)
    return _stepped(batch, input, settings), facts, settings


def _stepped(batch: Batch, input: Input, settings: Settings) -> Batch:
    if batch.has_forecasts:
        batch = apply_steps(batch, settings)
        if input.vet:
            input.vet(batch, settings)
    return batch


def _facts(input: Input, stored: Sequence[pa.Table]) -> Facts:
    return setting_aside(lambda tables: _surveyed(tables, input)[1], stored, input)[0]


def _work_on_stored(
    work: Work[T], input: Input, settings: Settings, stored: Sequence[pa.Table]
) -> tuple[list[T], bool]:
    """The work's result if the batch has forecasts, and whether any of its rows were set aside."""
    batch, faults = setting_aside(lambda tables: _stepped(decode(tables, input)[0], input, settings), stored, input)
    return [work(replace(batch, faults=faults), settings)] if batch.has_forecasts else [], bool(faults)


@contextmanager
def open_job(input: Input) -> Iterator[Job]:
    """A job on the input. Within it, rows that contradict each other are refused with answers that fit them."""
    with ExitStack() as cleanup:
        try:
            job = Job(input, cleanup)
            yield job if job.total is None else Job(replace(input, total=job.total), cleanup)
        except BadRows as fault:
            raise with_answers(fault, input) from None
