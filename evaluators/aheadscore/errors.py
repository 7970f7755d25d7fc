"""What aheadscore raises and warns with."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum, auto
from typing import Any, SupportsInt

from aheadscore.scrubbing import scrub

EXAMPLES = 3


class InputError(ValueError):
    """The tables or options cannot be scored. The message gives the cause and the fix, and never a secret."""

    def __init__(self, message: object = "") -> None:
        super().__init__(scrub(message))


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


class BadRows(InputError):
    """Rows that fail a check. Faults found in separate batches merge into the message of the whole.

    `cause` follows the count, with singular and plural forms in brackets: "[has|have] no time".
    `examples` are texts, shown in their own order or, given a mapping, in the order of its keys.
    The `hint`, which ends in a space, stays when the `fix` gives way to one that is made for these tables.
    """

    def __init__(
        self, check: Check, cause: str, count: SupportsInt, examples: Iterable[Any], fix: str, hint: str = ""
    ) -> None:
        self.check, self.cause, self.count, self.fix, self.hint = check, cause, int(count), fix, hint
        keyed = examples if isinstance(examples, Mapping) else {text: text for text in examples}
        self.examples = dict(sorted(keyed.items())[:EXAMPLES])
        said = re.sub(r"\[(\w+)\|(\w+)\]", r"\1" if count == 1 else r"\2", cause, count=1)
        shown = f", for example {', '.join(self.examples.values())}" if self.examples else ""
        super().__init__(f"{plural(self.count, 'row')} {said}{shown}. {hint}{fix}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.check, self.cause, self.count, self.examples, self.fix, self.hint)


def first_fault(faults: Sequence[InputError]) -> InputError:
    """The error that the whole table would raise, given those that its batches raised."""
    rows = [fault for fault in faults if isinstance(fault, BadRows)]
    if len(rows) < len(faults):
        return next(fault for fault in faults if not isinstance(fault, BadRows))
    first = min(rows, key=lambda fault: (fault.check, fault.cause))
    same = [fault for fault in rows if (fault.check, fault.cause) == (first.check, first.cause)]
    examples = {key: text for fault in same for key, text in fault.examples.items()}
    return type(first)(first.check, first.cause, sum(fault.count for fault in same), examples, first.fix, first.hint)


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
