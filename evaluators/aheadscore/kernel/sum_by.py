"""`sum_by`: add up terms over the rows of a table, by any keys.

Sums by step, series, period, segment, level and origin are all calls to it. Keys are packed into one number here,
and weights are applied here, and nowhere else.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, Groups, blocks, fill, has_nan, spread, zeroed
from aheadscore.kernel.rankings import ScoreBlock, rank_groups
from aheadscore.metrics import Ranking

DIRECT_KEYS = 1 << 16
"""Up to this many possible keys, or as many as there are rows, each has its place whether or not it occurs."""
_ROWS, _WEIGHT, _TOTAL, _LACKING, _PRESENT = range(5)


class Summable(Protocol):
    """A table whose blocks of rows have a length, a `weight` (an array or None) and `left_out()`: masks by reason."""

    def __len__(self) -> int: ...

    def rows(self, which: Any) -> Any: ...


class Key(NamedTuple):
    """An integer of each row, between `first` and `last`."""

    name: str
    first: int
    last: int
    of: Callable[[Any], Array]
    grouped: Callable[[Any], Groups] | None = None
    """The same, if the rows have it as `Groups` anyway."""


class Grouping(NamedTuple):
    keys: Sequence[Key]
    period: Callable[[Any], int] = lambda rows: 0
    """A guess at the number of rows after which the keys repeat."""


class Addend(NamedTuple):
    """A number for each row of a block. NaN leaves a row out."""

    name: Hashable
    values: Array
    into: Sequence[str]
    """The groupings that want it."""
    weighted: bool = True
    labels: Array | None = None
    """Given these, the values are a classifier's scores, and are put in order rather than added."""


@dataclass
class GroupSums:
    """Arrays with an element for each group that has any rows, in the order of the keys."""

    keys: dict[str, Array]
    rows: Array
    """How many rows were not left out."""
    weight: Array
    _totals: Mapping[tuple[int, Hashable], Array]
    rankings: dict[Hashable, list[Ranking | None]] = field(default_factory=dict)

    def total(self, name: Hashable) -> Array:
        """An addend's sum, or the count of the rows left out for a reason."""
        found = self._totals.get((_TOTAL, name))
        return np.zeros(len(self.rows)) if found is None else found

    def count(self, name: Hashable) -> Array:
        """How many rows have an addend or, if it is weighted, their weight."""
        if (_PRESENT, name) in self._totals:
            return self._totals[_PRESENT, name]
        lacking = self._totals.get((_LACKING, name))
        return self.rows if lacking is None else self.rows - lacking


def sum_by(
    table: Summable, groupings: Mapping[str, Grouping], terms: Callable[[Any], Iterable[Addend]]
) -> dict[str, GroupSums]:
    """Several groupings share one pass over the rows, so each term is worked out once."""
    packings = {name: _Packing(table, grouping) for name, grouping in groupings.items()}

    def add(share: Sequence[slice]) -> dict[str, _Totals]:
        totals = {name: _Totals(packing) for name, packing in packings.items()}
        for block in share:
            rows = table.rows(block)
            if left_out := rows.left_out():
                for own in totals.values():
                    own.start(rows)
                    for reason, mask in left_out.items():
                        own.add_left_out(reason, mask)
                rows = table.rows(block.start + np.flatnonzero(~np.logical_or.reduce(list(left_out.values()))))
            if len(rows):
                _add_block(rows, totals, terms(rows))
        return totals

    first, *others = spread(blocks(len(table)), add)
    return {name: totals.finish([other[name] for other in others]) for name, totals in first.items()}


def _add_block(rows: Any, totals: Mapping[str, _Totals], addends: Iterable[Addend]) -> None:
    for own in totals.values():
        own.start(rows)
        own.add_rows()
    known_gaps = None  # several models' terms usually lack the same rows, which are then counted once
    for name, values, into, weighted, labels in addends:
        weight = rows.weight if weighted else None
        if labels is not None:
            for grouping in into:
                totals[grouping].keep_scores(name, values, labels, weight)
            continue
        if weight is not None:
            values = values * weight
        condensed = totals[into[0]].groups.condense(values)
        lacking = None
        if condensed is not None and has_nan(condensed):
            lacking = np.isnan(values)
            lacking = known_gaps if known_gaps is not None and np.array_equal(lacking, known_gaps) else lacking
            values, condensed, known_gaps = zeroed(values, lacking), None, lacking
        for grouping in into:
            totals[grouping].add(name, values, condensed, lacking, weight)
            condensed = None
    for own in totals.values():
        own.add_weight(rows.weight)


class _Packing:
    """Numbers the combinations of some keys from 0: all that there can be or, if those are many, those that occur."""

    def __init__(self, table: Summable, grouping: Grouping) -> None:
        self.keys, self._period = grouping.keys, grouping.period
        self._varying = [key for key in self.keys if key.last > key.first]
        self._thinned: dict[str, pd.Index] = {}
        self._occurring: pd.Index | None = None
        for key in sorted(self._varying, key=lambda key: key.first - key.last):
            if self._combinations() >= 1 << 62:
                self._thinned[key.name] = _distinct(table, key.of)
        self.size = self._combinations()
        if self.size > max(DIRECT_KEYS, len(table)):
            self._occurring = _distinct(table, self.numbers)
            self.size = len(self._occurring)

    def _width(self, key: Key) -> int:
        return len(self._thinned[key.name]) if key.name in self._thinned else key.last - key.first + 1

    def _combinations(self) -> int:
        return prod(map(self._width, self._varying))

    def numbers(self, rows: Any) -> Array:
        packed = None
        for key in self._varying:
            own = key.of(rows)
            if key.name in self._thinned:
                own = self._thinned[key.name].get_indexer(own)
            elif key.first:
                own = own - np.int64(key.first)
            packed = own if packed is None else packed * np.int64(self._width(key)) + own
        if packed is None:
            return np.zeros(len(rows), np.int8)
        packed = packed.view(np.int8) if packed.dtype == bool else packed
        return packed if self._occurring is None else self._occurring.get_indexer(packed)

    def groups(self, rows: Any) -> Groups:
        if len(self._varying) == 1 and self._occurring is None:
            (key,) = self._varying
            if key.grouped is not None and not key.first:
                return key.grouped(rows)
        return Groups(self.numbers(rows), self._period(rows))

    def unpack(self, numbers: Array) -> dict[str, Array]:
        packed = numbers if self._occurring is None else self._occurring.to_numpy()[numbers]
        found = {}
        for position, key in reversed(list(enumerate(self._varying))):
            own = packed
            if position:
                packed = packed // self._width(key)
                own = own - packed * self._width(key)
            found[key.name] = self._thinned[key.name].to_numpy()[own] if key.name in self._thinned else own + key.first
        return {
            key.name: found[key.name] if key.name in found else np.full(len(numbers), key.first) for key in self.keys
        }


def _distinct(table: Summable, values: Callable[[Any], Array]) -> pd.Index:
    index = pd.Index(np.sort(pd.unique(fill(len(table), np.int64, lambda block: values(table.rows(block))))))
    index.get_indexer(index[:1])  # builds its hash table before several threads ask for it
    return index


class _Totals:
    """What one thread has added up for one grouping."""

    def __init__(self, packing: _Packing) -> None:
        self._packing = packing
        self._sums: dict[tuple[int, Hashable], Array] = defaultdict(lambda: np.zeros(packing.size))
        self._scores: dict[Hashable, list[ScoreBlock]] = defaultdict(list)
        self._reasons: set[Hashable] = set()
        self._weighted: set[Hashable] = set()
        self._gaps: tuple[Array | None, Array | None] = None, None

    def start(self, rows: Any) -> None:
        self._rows, self.groups = rows, self._packing.groups(rows)

    def _add(self, kind: int, name: Hashable, values: Array | None) -> None:
        self.groups.add(self._sums[kind, name], self.groups.condense(values))

    def add_left_out(self, reason: str, mask: Array) -> None:
        self._reasons.add(reason)
        self._add(_TOTAL, reason, mask)

    def add_rows(self) -> None:
        self._add(_ROWS, None, None)

    def add_weight(self, weight: Array | None) -> None:
        """Last in a block, so that `add` finds the weight of the blocks before."""
        if weight is not None:
            self._add(_WEIGHT, None, weight)

    def add(
        self, name: Hashable, values: Array, condensed: Array | None, lacking: Array | None, weight: Array | None
    ) -> None:
        self.groups.add(self._sums[_TOTAL, name], self.groups.condense(values) if condensed is None else condensed)
        if weight is not None:
            self._add_present(name, weight, lacking)
        elif lacking is not None:
            if self._gaps[0] is not lacking:
                self._gaps = lacking, self.groups.condense(lacking)
            self.groups.add(self._sums[_LACKING, name], self._gaps[1])

    def _add_present(self, name: Hashable, weight: Array, lacking: Array | None) -> None:
        """Weights are added, not subtracted as counts are, since rounding would leave a little where there is none."""
        self._weighted.add(name)
        if lacking is not None and (_PRESENT, name) not in self._sums:
            self._sums[_PRESENT, name] = self._sums[_WEIGHT, None].copy()  # so far, every row had the addend
        if (_PRESENT, name) in self._sums:
            self._add(_PRESENT, name, weight if lacking is None else zeroed(weight, lacking))

    def keep_scores(self, name: Hashable, scores: Array, labels: Array, weight: Array | None) -> None:
        keys = 2 * self._packing.numbers(self._rows).astype(np.min_scalar_type(2 * self._packing.size)) + labels
        self._scores[name].append(ScoreBlock(keys, scores, weight))

    def finish(self, others: Sequence[_Totals]) -> GroupSums:
        for own in (self, *others):
            for name in (name for name in own._weighted if (_PRESENT, name) not in own._sums):
                own._sums[_PRESENT, name] = own._sums[_WEIGHT, None].copy()
        for other in others:
            self._reasons |= other._reasons
            for name, scores in other._scores.items():
                self._scores[name] += scores
            for kind_and_name, sums in other._sums.items():
                self._sums[kind_and_name] += sums
        any_rows = sum((self._sums[_TOTAL, reason] for reason in self._reasons), self._sums[_ROWS, None])
        used = np.flatnonzero(any_rows)
        kept = {name: sums if len(used) == len(sums) else sums[used] for name, sums in self._sums.items()}
        found = GroupSums(
            self._packing.unpack(used), kept[_ROWS, None], kept.get((_WEIGHT, None), kept[_ROWS, None]), kept
        )
        for name, scores in self._scores.items():
            found.rankings[name] = list(map(rank_groups(scores).get, used.tolist()))
        return found


class _Arrays(dict[str, Array]):
    """Plain columns as a table, or as a block of its rows."""

    weight = None

    def __len__(self) -> int:
        return len(next(iter(self.values())))

    def rows(self, which: Any) -> _Arrays:
        return _Arrays({name: values[which] for name, values in self.items()})

    def left_out(self) -> dict[str, Array]:
        return {}


def sum_arrays(keys: Mapping[str, Array], columns: Mapping[str, Array]) -> dict[str, Array]:
    """`sum_by` for sums that are added up again: the distinct integer keys, in order, and each column's totals."""
    table = _Arrays({**keys, **columns})
    if not len(table):
        return dict(table)
    ranged = [Key(name, int(values.min()), int(values.max()), itemgetter(name)) for name, values in keys.items()]
    found = sum_by(table, {"": Grouping(ranged)}, lambda rows: (Addend(name, rows[name], [""]) for name in columns))[""]
    distinct = {name: found.keys[name].astype(values.dtype, copy=False) for name, values in keys.items()}
    return distinct | {name: found.total(name) for name in columns}
