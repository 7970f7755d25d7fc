"""`sum_by`: add up terms over the rows of a table, by any keys.

Sums by step, series, period, segment, level and origin are all calls to it. Weights are applied here and nowhere else.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from math import lcm, prod
from typing import Any, NamedTuple

import numpy as np

from aheadscore.blocks import Array, Groups, blocks, fill, has_nan, spread, widened, zeroed
from aheadscore.kernel.rankings import ScoreBlock, rank_groups
from aheadscore.metrics import Ranking
from aheadscore.table.numbering import first_rows, number_rows

DIRECT_KEYS = 1 << 16
"""Up to this many possible keys, or as many as there are rows, each has its place whether or not it occurs."""
ROWS, WEIGHT = "all rows", "their weight"
LEFT_OUT = ("missingActual", "missingForecast", "duplicates")
"""The masks of rows that are not scored. A group that has only such rows is still listed."""


class Key(NamedTuple):
    """An integer between `first` and `last` for each row of a block."""

    first: int
    last: int
    of: Callable[[Any], Array]
    grouped: Callable[[Any], Groups] | None = None
    """The same, if the block has it as `Groups` anyway."""
    period: Callable[[Any], int] | None = None
    """A guess at the number of rows after which it repeats."""
    sure_period: int = 0
    """That number, where it is known to hold for all rows."""


def sum_by(
    size: int,
    block_of: Callable[[Any], Any],
    groupings: Mapping[str, Mapping[str, Key]],
    add: Callable[[Tally, slice], None],
) -> dict[str, GroupSums]:
    """The sums of each grouping. They share one pass, in which `add` puts each slice of the rows into a tally."""
    sums = {name: GroupSums(keys, size, block_of) for name, keys in groupings.items()}

    def tally(share: Sequence[slice]) -> Tally:
        found = Tally(sums, block_of)
        for block in share:
            add(found, block)
        return found

    tallies = spread(blocks(size), tally)
    for name, own in sums.items():
        own.collect([one.totals[name] for one in tallies], [one.scores[name] for one in tallies])
    return sums


class Tally:
    """What one thread has added up. Within a block: `start`, then any of `mark`, `add` and `rank`, then `count`."""

    def __init__(self, groupings: Mapping[str, GroupSums], block_of: Callable[[Any], Any]) -> None:
        self._groupings, self._block_of = groupings, block_of
        self.totals: dict[str, dict[Hashable, Array]] = {name: {} for name in groupings}
        self.scores: dict[str, dict[Hashable, list[ScoreBlock]]] = {name: defaultdict(list) for name in groupings}

    def start(self, which: Any) -> Any:
        """The block of some rows, by slice or by position, which the next calls are about."""
        self._which, self._block = which, self._block_of(which)
        self._groups = {name: own.groups(self._block, which) for name, own in self._groupings.items()}
        self._alike: dict[Hashable, tuple[Array | None, set[Hashable], set[str]]] = {}
        return self._block

    def mark(
        self, name: Hashable, values: Array | None, into: Iterable[str] = (), condensed: Array | None = None
    ) -> None:
        """Add values that have no NaN, such as a mask, to some groupings or to all. None is 1 for each row."""
        for grouping in into or self._groups:
            totals, groups = self.totals[grouping], self._groups[grouping]
            if name not in totals:
                totals[name] = np.zeros(self._groupings[grouping].size)
            groups.add(totals[name], groups.condense(values) if condensed is None else condensed)
            condensed = None

    def add(self, name: Hashable, values: Array, into: Sequence[str], weight: Array | None = None) -> None:
        """Add a term. NaN leaves a row out of it."""
        values = values if weight is None else values * weight
        condensed, lacking = self._groups[into[0]].condense(values), None
        if condensed is not None and has_nan(condensed):
            lacking = np.isnan(values)
            values, condensed = zeroed(values, lacking), None
        self.mark(name, values, into, condensed)
        self._note(name, into, lacking, weight)

    def _note(self, name: Hashable, into: Iterable[str], lacking: Array | None, weight: Array | None) -> None:
        """Most terms lack no rows, or the same as others. Terms that are alike in that are counted together."""
        likeness = weight is None, None if lacking is None else np.packbits(lacking).tobytes()
        if likeness not in self._alike:
            present = weight if lacking is None else ~lacking if weight is None else zeroed(weight, lacking)
            self._alike[likeness] = present, set(), set()
        self._alike[likeness][1].add(name)
        self._alike[likeness][2].update(into)

    def rank(self, name: Hashable, scores: Array, labels: Array, into: str, weight: Array | None) -> None:
        """Keep a classifier's scores, which are put in order rather than added."""
        grouping = self._groupings[into]
        keys = 2 * grouping.numbers(self._block, self._which).astype(np.min_scalar_type(2 * grouping.size)) + labels
        self.scores[into][name].append(ScoreBlock(keys, scores, weight))

    def count(self, weight: Array | None = None) -> None:
        """Count the block's rows and their weight, and those that each term has."""
        self._note(ROWS, self._groups, None, None)
        self._note(WEIGHT, self._groups, None, weight)
        for present, names, into in self._alike.values():
            self.mark(frozenset(names), present, into)


class GroupSums:
    """The sums of one grouping. In the end its arrays have an element for each group with rows, by the keys' order."""

    def __init__(self, keys: Mapping[str, Key], rows: int, block_of: Callable[[Any], Any]) -> None:
        self._keys, self._varying = keys, [key for key in keys.values() if key.last > key.first]
        self._period = next((key.period for key in keys.values() if key.period), None)
        self._block_of, self._sure_period = block_of, widened(lcm(*(key.sure_period for key in self._varying)))
        self._numbers: Array | None = None
        self.size = prod(key.last - key.first + 1 for key in self._varying)
        if self.size > max(DIRECT_KEYS, rows):  # only the combinations that occur get a place
            columns = [fill(rows, np.int64, lambda block: key.of(block_of(block))) for key in self._varying]  # noqa: B023
            self._numbers = number_rows(*columns, sort=True)
            self._occurring = [column[first_rows(self._numbers)] for column in columns]
            self.size = len(self._occurring[0])

    def numbers(self, block: Any, which: Any) -> Array:
        if self._numbers is not None:
            return self._numbers[which]
        packed = None
        for key in self._varying:
            own = key.of(block) - np.int64(key.first) if key.first else key.of(block)
            packed = own if packed is None else packed * np.int64(key.last - key.first + 1) + own
        if packed is None:
            return np.zeros(which.stop - which.start if isinstance(which, slice) else len(which), np.int8)
        return packed.view(np.int8) if packed.dtype == bool else packed

    def groups(self, block: Any, which: Any) -> Groups:
        if self._numbers is None and len(self._varying) == 1 and self._varying[0].grouped:
            return self._varying[0].grouped(block)
        if isinstance(which, slice) and 0 < 3 * self._sure_period <= (size := which.stop - which.start):
            first = slice(which.start, which.start + self._sure_period)
            return Groups.of_period(self.numbers(self._block_of(first), first), size)
        return Groups(self.numbers(block, which), self._period(block) if self._period else 0)

    def collect(
        self, totals: Sequence[dict[Hashable, Array]], scores: Sequence[Mapping[Hashable, list[ScoreBlock]]]
    ) -> None:
        """Put together what the threads have added up."""
        self._totals, *others = totals
        for name, values in (item for other in others for item in other.items()):
            self._totals[name] = np.add(self._totals[name], values, out=values) if name in self._totals else values
        self._length = self.size
        used = np.flatnonzero(sum(map(self.total, LEFT_OUT), self.count(ROWS)))
        if len(used) < self.size:
            self._totals, self._length = {name: values[used] for name, values in self._totals.items()}, len(used)
        self.rows, self.weight = self.count(ROWS), self.count(WEIGHT)
        """How many rows were not left out, and their weight."""

        if self._numbers is not None:
            varying = iter([column[used] for column in self._occurring])
        else:
            places = np.unravel_index(used, [key.last - key.first + 1 for key in self._varying] or [1])
            varying = (place + key.first for place, key in zip(places, self._varying, strict=False))
        self.keys = {
            name: next(varying) if key.last > key.first else np.full(len(used), key.first)
            for name, key in self._keys.items()
        }
        self.rankings: dict[Hashable, list[Ranking | None]] = {
            name: list(map(rank_groups([one for own in scores for one in own.get(name, ())]).get, used.tolist()))
            for name in {name for own in scores for name in own}
        }

    def total(self, name: Hashable) -> Array:
        """The sum of a term or a mask."""
        return self._totals[name] if name in self._totals else np.zeros(self._length)

    def count(self, name: Hashable) -> Array:
        """How many rows have a term or, if it is weighted, their weight."""
        counts = [values for names, values in self._totals.items() if isinstance(names, frozenset) and name in names]
        return reduce(np.add, counts) if counts else np.zeros(self._length)


def sum_arrays(keys: Mapping[str, Array], columns: Mapping[str, Array]) -> dict[str, Array]:
    """`sum_by` for sums that are added up again: the distinct integer keys, in order, and each column's totals."""
    if not (size := len(next(iter(keys.values())))):
        return {**keys, **columns}

    def add(tally: Tally, block: slice) -> None:
        tally.start(block)
        for name, values in columns.items():
            tally.mark(name, values[block])
        tally.count()

    ranged = {name: Key(int(values.min()), int(values.max()), values.__getitem__) for name, values in keys.items()}
    (found,) = sum_by(size, lambda block: block, {"": ranged}, add).values()
    distinct = {name: found.keys[name].astype(values.dtype, copy=False) for name, values in keys.items()}
    return distinct | {name: found.total(name) for name in columns}
