"""What aheadscore raises and warns with."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum, auto
from typing import Any, SupportsInt

from aheadscore.scrubbing import scrub

EXAMPLES = 3

Answer = dict[str, Any]
"""Some options that may settle a doubt."""


class InputError(ValueError):
    """The tables or options cannot be scored. The message gives the cause and the fix, and never a secret."""

    proposal: Answer | None = None
    """Options that were tried on the tables and work, to add to those given."""

    def __init__(self, message: object = "") -> None:
        super().__init__(scrub(message))


class Doubt(InputError):
    """An open point. The caller tries its `answers`, likeliest first, and proposes the first that works.

    The `fix` is for a caller that cannot try them. `as_read` is the answer that leaves the reading as it is.
    """

    def __init__(
        self, finding: str = "", fix: str = "", answers: Iterable[Answer] = (), as_read: Answer | None = None
    ) -> None:
        self.finding, self.fix, self.answers, self.as_read = finding, fix, list(answers), as_read
        super().__init__(f"{finding} {fix}".strip())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).__new__, (type(self), *self.args), vars(self)


def as_keywords(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


class Question(InputError):
    """All open points of a call. `proposal` holds the options that settle them, if any were found to work."""

    def __init__(
        self, findings: Sequence[str], shown: str = "", proposal: Answer | None = None, other: Answer | None = None
    ) -> None:
        self.findings, self.shown, self.proposal, self.other = list(findings), shown, proposal, other
        super().__init__(self.text(as_keywords))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.findings, self.shown, self.proposal, self.other)

    def without_values(self) -> Question:
        """The question without the table of sample values, for a message that is stored."""
        return Question(self.findings, "", self.proposal)

    def text(self, spell: Callable[[Answer], str]) -> str:
        """The question, with options written as a keyword or as a flag."""
        lines = [*self.findings]
        if self.shown:
            lines.append(f"This reading is proposed:\n{self.shown}")
        if self.proposal is not None:
            lines.append(f"{'If that is right, add' if self.shown else 'These options work'}:  {spell(self.proposal)}")
        if self.other is not None:
            lines.append(f"Another reading that works:  {spell(self.other)}")
        return "\n".join(lines)


class TemporaryError(ConnectionError):
    """A fault that may pass, such as a timeout, a locked database or a file that is still being written."""

    def __init__(self, message: object = "") -> None:
        super().__init__(scrub(message))


def worth_retrying(error: BaseException) -> bool:
    """Whether the same call may work later. Only bad input is known to fail again."""
    return isinstance(error, ConnectionError) or not isinstance(error, InputError)


def describe(error: BaseException) -> str:
    """One safe message for any error. Ours speak for themselves; of the others, the type is named too."""
    text = " ".join([str(error), *getattr(error, "__notes__", ())])
    return scrub(text if isinstance(error, InputError | TemporaryError) else f"{type(error).__name__}: {text}")


class NoForecasts(InputError):
    """The table of forecasts has no rows."""


class MissingForecastWarning(UserWarning):
    """Some rows hold no forecast, so the report does not cover them."""


class Check(IntEnum):
    """The checks on rows, in the order in which they run."""

    CELLS = auto()
    EMPTY_SERIES = auto()
    LOOKALIKE_IDS = auto()
    SAMPLES = auto()
    EMPTY_TIME = auto()
    INFINITE = auto()
    UNMET = auto()
    LABELS_UNCLEAR = auto()
    GRID = auto()
    STEP_AGREES = auto()
    STEP_POSITIVE = auto()
    HORIZON = auto()
    SPAN = auto()
    FORECASTS_DIFFER = auto()
    OWN_ACTUALS_DIFFER = auto()
    ACTUALS_DIFFER = auto()
    SEGMENTS = auto()
    WEIGHTS = auto()
    COLUMNS_DIFFER = auto()


class BadRows(Doubt):
    """Rows that fail a check. Faults found in separate batches merge into the message of the whole.

    `cause` follows the count, with singular and plural forms in brackets: "[has|have] no time".
    `examples` are texts, shown in their own order or, given a mapping, in the order of its keys.
    """

    rows: Any = None
    """The bad `Rows`, if each knows its line of the stored table, by which it can be set aside."""

    def __init__(
        self,
        check: Check,
        cause: str,
        count: SupportsInt,
        examples: Iterable[Any],
        fix: str,
        answers: Iterable[Answer] = (),
        as_read: Answer | None = None,
    ) -> None:
        self.check, self.cause, self.count = check, cause, int(count)
        keyed = examples if isinstance(examples, Mapping) else {text: text for text in examples}
        self.examples = dict(sorted(keyed.items())[:EXAMPLES])
        said = re.sub(r"\[(\w+)\|(\w+)\]", r"\1" if count == 1 else r"\2", cause, count=1)
        shown = f", for example {', '.join(self.examples.values())}" if self.examples else ""
        super().__init__(f"{plural(self.count, 'row')} {said}{shown}.", fix, answers, as_read)


def first_fault(faults: Sequence[InputError]) -> InputError:
    """The error that the whole table would raise, given those that its batches raised."""
    rows = [fault for fault in faults if isinstance(fault, BadRows)]
    if len(rows) < len(faults):
        return next(fault for fault in faults if not isinstance(fault, BadRows))
    first = min(rows, key=lambda fault: (fault.check, fault.cause))
    same = [fault for fault in rows if (fault.check, fault.cause) == (first.check, first.cause)]
    examples = {key: text for fault in same for key, text in fault.examples.items()}
    count, answers = sum(fault.count for fault in same), (answer for fault in same for answer in fault.answers)
    return BadRows(first.check, first.cause, count, examples, first.fix, answers, first.as_read)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message: quoted, and cut short when there are many."""
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def did_you_mean(name: object, choices: Iterable[str]) -> str:
    """The sentence " Did you mean 'season'?" if the name is plainly a slip for one of the choices, else nothing."""
    typed, known = _letters(name), {_letters(choice): choice for choice in choices}
    swaps = (typed[:at] + typed[at + 1] + typed[at] + typed[at + 2 :] for at in range(len(typed) - 1))
    slips = [
        *(spelling for spelling in (typed, f"{typed}col", *swaps) if spelling in known),
        *difflib.get_close_matches(typed, known, n=1, cutoff=0.8),
    ]
    if not slips and str(name).isalpha():  # a word in full or cut short: `frequency` for `freq`
        stems = [word for word in known if _starts_alike(word, typed)]
        slips = stems if len(stems) == 1 else []
    return f" Did you mean {known[slips[0]]!r}?" if slips else ""


def _starts_alike(word: str, typed: str) -> bool:
    if len(word) <= 4 and abs(len(word) - len(typed)) <= 1:  # too short for a share of its letters to tell
        return word[:2] == typed[:2]
    return min(len(word), len(typed)) > 3 and word[: len(typed)] == typed[: len(word)]


def _letters(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())
