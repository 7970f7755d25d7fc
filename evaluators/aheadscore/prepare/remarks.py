"""What a report must say beyond its counts. Remarks from several batches or days add up, as sums do."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from aheadscore.errors import EXAMPLES, plural


@dataclass(frozen=True)
class Remark:
    sentence: str
    """With a `noun`, "{count}" in it becomes "3 rows", and "{examples}" the first few examples."""
    count: int = 0
    noun: str = ""
    examples: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.noun:
            return self.sentence
        counted = f"{self.count:,} series" if self.noun == "series" else plural(self.count, self.noun)
        examples = ", ".join(self.examples) + (" and others" if self.count > len(self.examples) else "")
        return self.sentence.replace("{count}", counted).replace("{examples}", examples)


def merge_remarks(remarks: Iterable[Remark]) -> tuple[Remark, ...]:
    """One for each sentence, whose examples do not depend on the order of the remarks."""
    alike: dict[tuple[str, str], list[Remark]] = {}
    for remark in remarks:
        alike.setdefault((remark.sentence, remark.noun), []).append(remark)
    merged = []
    for (sentence, noun), several in alike.items():
        examples = sorted({example for remark in several for example in remark.examples})[:EXAMPLES]
        merged.append(Remark(sentence, sum(remark.count for remark in several), noun, tuple(examples)))
    return tuple(merged)
