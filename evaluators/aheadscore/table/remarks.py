"""What a report must say beyond its counts. Remarks from several batches or days add up, as sums do."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from aheadscore.errors import EXAMPLES, plural

REISSUED = "Forecast again for the same step from another moment, and scored each time: {count}."
REVISED = "The two tables differ on {count}; the table of actuals was used."
ADDED_LINES = "Rows of the actuals were combined with another of the same series and time: {count}."


@dataclass(frozen=True)
class Remark:
    sentence: str
    """With a `noun`, "{count}" in it becomes "3 rows", and "{examples}" the first few examples."""
    count: int = 0
    noun: str = ""
    examples: tuple[str, ...] = ()
    counted: str = ""
    """For rows that were set aside, their place in the report's counts, such as "outOfSample.clockChange"."""

    def __str__(self) -> str:
        if not self.noun:
            return self.sentence
        counted = f"{self.count:,} series" if self.noun == "series" else plural(self.count, self.noun)
        examples = ", ".join(self.examples) + (" and others" if self.count > len(self.examples) else "")
        return self.sentence.replace("{count}", counted).replace("{examples}", examples)


class Reason(IntEnum):
    """Why a forecast is set aside."""

    CLOCK_CHANGE = 1
    INCOMPLETE_PERIOD = 2
    REPEAT = 3

    def remark(self, count: int, in_sample: bool) -> Remark:
        key, sentence = _SET_ASIDE[self]
        sample, words = ("inSample", "in-sample") if in_sample else ("outOfSample", "out-of-sample")
        return Remark(sentence, count, f"{words} row", counted=f"{sample}.{key}")


_SET_ASIDE = {
    Reason.CLOCK_CHANGE: (
        "clockChange",
        "In an hour that a clock change skips, or repeats with nothing to tell its two moments apart, so not scored: "
        "{count}. Times with UTC offsets leave no such doubt.",
    ),
    Reason.INCOMPLETE_PERIOD: (
        "incompletePeriod",
        "For an incomplete period, which its forecast covers only in part, so not scored: {count}.",
    ),
    Reason.REPEAT: ("duplicates", "Exact repeats of another row, not scored again: {count}."),
}


def merge_remarks(remarks: Iterable[Remark]) -> tuple[Remark, ...]:
    """One for each sentence, whose examples do not depend on the order of the remarks."""
    alike: dict[tuple[str, str, str], list[Remark]] = {}
    for remark in remarks:
        alike.setdefault((remark.sentence, remark.noun, remark.counted), []).append(remark)
    merged = []
    for (sentence, noun, counted), several in alike.items():
        examples = sorted({example for remark in several for example in remark.examples})[:EXAMPLES]
        merged.append(Remark(sentence, sum(remark.count for remark in several), noun, tuple(examples), counted))
    return tuple(merged)
