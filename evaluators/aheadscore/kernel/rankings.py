"""Putting a classifier's scores in order within each group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aheadscore.blocks import Array, in_parallel, spread
from aheadscore.metrics import Ranking, Scores


class ScoreBlock(NamedTuple):
    keys: Array
    """Twice the group's number, and one more for the positive class."""
    scores: Array
    weights: Array | None


def rank_groups(blocks: Sequence[ScoreBlock]) -> dict[int, Ranking]:
    """Each group's ordered scores, by its number."""
    weighted = blocks[0].weights is not None

    def split(share: Sequence[ScoreBlock]) -> dict[int, tuple[Array, ...]]:
        keys, *columns = (np.concatenate(column) for column in zip(*share, strict=True) if column[0] is not None)
        counts, order = np.bincount(keys), keys.argsort(kind="stable")
        used = np.flatnonzero(counts)
        by_key = (np.split(column.take(order), counts[used].cumsum()[:-1]) for column in columns)
        return dict(zip(used.tolist(), zip(*by_key, strict=True), strict=True))

    def gathered(key: int, column: int) -> Array:
        return np.concatenate([np.empty(0), *(share[key][column] for share in shares if key in share)])

    def ordered(key: int) -> Scores:
        scores = gathered(key, 0)
        if weighted:
            weights = gathered(key, 1)
            order = scores.argsort()
            order = order[weights[order] > 0]
            return Scores.of_sorted(scores[order], weights[order])
        scores.sort()
        return Scores.of_sorted(scores)

    shares = spread(blocks, split)
    numbers = sorted({key // 2 for share in shares for key in share})
    rankings = in_parallel(numbers, lambda number: Ranking(ordered(2 * number), ordered(2 * number + 1)))
    return dict(zip(numbers, rankings, strict=True))
