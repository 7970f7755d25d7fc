"""Ordered scores: what AUC and average precision need in place of sums. They merge exactly, as sums do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aheadscore.blocks import Array


@dataclass(frozen=True)
class Scores:
    """Rising scores, with how often each occurs, or its total weight. `counts` is None if each entry is one row."""

    values: Array
    counts: Array | None = None

    @classmethod
    def of_sorted(cls, values: Array, counts: Array | None = None) -> Scores:
        """Fold repeats into counts, where that saves memory."""
        changes = values[1:] != values[:-1]
        if not len(values) or (counts is None and 2 * (np.count_nonzero(changes) + 1) > len(values)):
            return cls(values)
        starts = np.concatenate(([0], np.flatnonzero(changes) + 1))
        folded = np.diff(starts, append=len(values)) if counts is None else np.add.reduceat(counts, starts)
        return cls(values[starts], folded)

    @classmethod
    def merge(cls, several: Sequence[Scores]) -> Scores:
        if len(several) == 1:
            return several[0]
        values = np.concatenate([scores.values for scores in several])
        if all(scores.counts is None for scores in several):
            values.sort(kind="stable")  # merges the ordered runs
            return cls.of_sorted(values)
        order = values.argsort(kind="stable")
        return cls.of_sorted(values[order], np.concatenate([scores.weights for scores in several])[order])

    @property
    def weights(self) -> Array:
        return np.broadcast_to(np.int64(1), len(self.values)) if self.counts is None else self.counts

    @property
    def rows(self) -> float:
        return len(self.values) if self.counts is None else self.counts.sum().item()

    def rows_before(self, positions: Array) -> Array:
        return positions if self.counts is None else np.concatenate(([0], self.counts.cumsum()))[positions]

    def below(self, scores: Array) -> Array:
        """How many rows score less than each of the given scores."""
        return self.rows_before(self.values.searchsorted(scores))


@dataclass(frozen=True)
class Ranking:
    """The scores of one cell's negative and positive rows."""

    negatives: Scores
    positives: Scores

    @classmethod
    def merge(cls, several: Sequence[Ranking]) -> Ranking:
        return cls(Scores.merge([one.negatives for one in several]), Scores.merge([one.positives for one in several]))

    @cached_property
    def _places(self) -> Array:
        return self.negatives.values.searchsorted(self.positives.values)

    def auc(self) -> float:
        negatives, positives = self.negatives, self.positives
        if not negatives.rows or not positives.rows:
            return np.nan
        through = self._places.copy()
        tied = np.flatnonzero(negatives.values.take(through, mode="clip") == positives.values)
        through[tied] = negatives.values.searchsorted(positives.values[tied], "right")
        doubled_wins = negatives.rows_before(self._places) + negatives.rows_before(through)
        return float((doubled_wins * positives.weights).sum(dtype=np.float64) / (2 * negatives.rows * positives.rows))

    def average_precision(self) -> float:
        positives = self.positives
        if not positives.rows:
            return np.nan
        first_of_tie = np.arange(len(positives.values))
        first_of_tie[1:][positives.values[1:] == positives.values[:-1]] = 0
        found = positives.rows - positives.rows_before(np.maximum.accumulate(first_of_tie))
        false = self.negatives.rows - self.negatives.rows_before(self._places)
        return float((found / (found + false) * positives.weights).sum() / positives.rows)
