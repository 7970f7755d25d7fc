"""Be sure, or ask once: a call's doubts become one question, with a reading that was tried on the tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from aheadscore.engines import Job, open_job
from aheadscore.errors import Answer, BadRows, Doubt, InputError, Question
from aheadscore.options import Options, parse_options
from aheadscore.reading import Reading, reading_of
from aheadscore.table.input import Input
from aheadscore.table.settling import LIKE_A_CLASSIFIER

T = TypeVar("T")

MOST_TRIES = 16
GROWING = ("series_col", "time_col", "ignore_cols", "missing_values", "where")
"""An answer may add to these options. Any other that the caller gave stays as it is."""
EITHER_WAY = {
    "date_format",
    "decimal",
    "sheet",
    "stamp",
    "aggregate",
    "totals",
    "positive",
    "step_col",
    "origin_col",
    "vintage_col",
    "train_end",
}
"""The data says little about these, so a second reading is offered."""


@dataclass(frozen=True)
class Call(Generic[T]):
    """How a call opens its tables under some options, and what it then does with them."""

    open: Callable[[Options], Input]
    work: Callable[[Job], T]
    given: Mapping[str, Any]

    def run(self) -> T:
        """The work's result, or else a `Question`."""
        try:
            with open_job(self.open(parse_options(self.given))) as job:
                return self.work(job)
        except Doubt as doubt:
            if not doubt.answers:
                raise
            first = doubt
        raise self.question(first)

    def question(self, doubt: Doubt) -> Question:
        return _Search(self).question(doubt)

    def reading(self, more: Answer) -> Reading:
        with open_job(self.open(parse_options({**self.given, **more}))) as job:
            self.work(job)
            return reading_of(job)


@dataclass(frozen=True)
class _Working:
    findings: list[str]
    options: Answer
    reading: Reading


class _Search:
    """Tries each doubt's answers in turn, and the answers to any further doubt that they lead to."""

    def __init__(self, call: Call[Any]) -> None:
        self._call, self._tried = call, list[Answer]()
        self._given = {name for name, value in call.given.items() if value is not None and name not in GROWING}
        self._failure: list[str] = []
        """How the likeliest reading failed."""

    def question(self, doubt: Doubt) -> Question:
        by_answer = (next(self._working(answer, [doubt.finding], {}), None) for answer in doubt.answers)
        working = filter(None, by_answer)
        if (found := next(working, None)) is None:
            return Question(self._failure or [_as_it_stands(doubt)])
        if LIKE_A_CLASSIFIER in found.reading.notes:
            found = next(self._working({"task": "classification"}, found.findings, found.options), found)
        other = next(working, None) if len(found.findings) == 1 and EITHER_WAY & found.options.keys() else None
        return Question(found.findings, found.reading.text, found.options, other.options if other else None)

    def _working(self, answer: Answer, findings: list[str], so_far: Answer) -> Iterator[_Working]:
        options = so_far | answer
        if options in self._tried or self._given & answer.keys() or len(self._tried) >= MOST_TRIES:
            return
        self._tried.append(options)
        try:
            reading = self._call.reading(options)
            if reading.row is None:
                raise InputError("No forecast meets an actual.")
        except InputError as fault:
            for more in fault.answers if isinstance(fault, Doubt) else ():
                yield from self._working(more, [*findings, getattr(fault, "finding", "")], options)
            self._failure = self._failure or [
                *findings,
                f"No reading works. With the likeliest: {_as_it_stands(fault)}",
            ]
        else:
            yield _Working(list(dict.fromkeys(findings)), options, reading)


def _as_it_stands(fault: InputError) -> str:
    """A fault without the advice to name an option, where that has been tried. Bad rows can still be corrected."""
    return (
        fault.finding if isinstance(fault, Doubt) and fault.answers and not isinstance(fault, BadRows) else str(fault)
    )
