"""Globs, matched a folder at a time, so that the folders that cannot match are never listed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

WILDCARD = re.compile(r"[*?[]")
LITTER = re.compile(r"\.|~\$|_[^=]*$")  # what tools leave: _SUCCESS, _temporary/, .crc files and Excel's lock files


@dataclass(frozen=True)
class Pattern:
    """What is left of a glob at some file or folder. It is false if nothing there or below can match."""

    rests: frozenset[tuple[str, ...]]
    """After `**` there are several."""
    in_folder: bool = False
    """Whether a folder above has matched, which takes all that it holds."""

    @classmethod
    def of(cls, parts: Sequence[str]) -> Pattern:
        return cls(frozenset(_skipping(tuple(parts))))

    def __bool__(self) -> bool:
        return bool(self.rests) or self.in_folder

    @property
    def named(self) -> bool:
        """Whether the glob matches this very file or folder."""
        return () in self.rests

    @property
    def matches(self) -> bool:
        return self.named or self.in_folder

    def below(self, name: str) -> Pattern:
        litter = bool(LITTER.match(name))
        rests = [
            rest if rest[0] == "**" else rest[1:]
            for rest in self.rests
            if rest not in ((), ("**",)) and fnmatchcase(name, rest[0]) and (not litter or name == rest[0])
        ]
        return Pattern(frozenset(form for rest in rests for form in _skipping(rest)), self.matches and not litter)


def _skipping(parts: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """`**` may also stand for no folder at all."""
    yield parts
    if parts[:1] == ("**",):
        yield from _skipping(parts[1:])
