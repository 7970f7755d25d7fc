"""The search for the slice in which a rise in error is concentrated, beyond what chance could give.

A slice is a value of one key, or of each of two. In each block of time, its error per weight is set against the rest's.
A slice that is rare or absent in a block counts there as partly or wholly like the rest. So hard rows that become
common stand out, as in a heatwave, and ordinary rows that come or go do not.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from aheadscore.blocks import Array
from aheadscore.explaining.sums import Cells, Sums
from aheadscore.table.numbering import first_rows, number_rows

LEAST_BLOCKS = (8, 4)
"""Before and after."""
LEAST_GROWTH, OWN_GROWTH, LEAST_EXCESS = 1.5, 1.25, 0.1
"""A slice's error must grow so much beside the rest's, and by itself, and its excess be this share of the old total."""
LEAST_SHARE = 0.05
"""A slice that never has this share of a block's error cannot carry a rise. Leaving it out keeps the pairs few."""
MOST_WEIGHT = 0.9
"""A slice with more of the new weight leaves no rest to stand out from."""
PAIR_DISCOUNT = 0.8
"""A pair is named only if it tells clearly more than one key does."""
MOST_SLICES = 200
SHUFFLES, PERCENTILE = 199, 97
FLOOR = 0.01
"""So much of the usual is mixed into every rate, which keeps it finite and above 0."""
CALM = 0.5
"""So much of the usual is added to both sides of a ratio, lest blocks with next to no error decide the test."""
ROUNDING = 1 + 1e-9


def find_cause(sums: Sums) -> dict[int, int]:
    """The slice to name, as a code for each of its keys. It is empty if there is none."""
    if (np.bincount(sums.is_new) < LEAST_BLOCKS).any() or any(own["loss"].min() < 0 for own in sums.by_key):
        return {}
    rng = np.random.default_rng(0)
    splits = np.array([sums.is_new, *(rng.permutation(sums.is_new) for _ in range(SHUFFLES))], float).T.copy()
    tested = [(slices, *slices.tests(splits)) for slices in _slices(sums)]
    largest = np.max([np.zeros(SHUFFLES + 1), *(t.max(axis=0) for _, t, _ in tested)], axis=0)
    by_chance = np.percentile(largest[1:], PERCENTILE, method="higher")
    best, cause = 0.0, {}
    for slices, t, likelihood in tested:
        for place in np.flatnonzero(t[:, 0] > by_chance * ROUNDING):
            if likelihood[place] > best * ROUNDING:  # of two that hold the same rows, the first is named
                best, cause = likelihood[place], {key: codes[place] for key, codes in slices.codes.items()}
    return cause


def _slices(sums: Sums) -> Iterator[Slices]:
    """Each key's slices, and then each pair's among the values that are large."""
    large = {}
    for key, own in enumerate(sums.by_key):
        slices = Slices(own, [key], sums.by_block)
        if len(slices.large) > 1 and slices.large.any():
            large[key] = slices.codes[key][slices.large]
            yield slices
    for pair in combinations(large, 2):
        if len((own := sums.by(pair, [large[key] for key in pair]))["block"]):
            yield Slices(own, pair, sums.by_block)


class Slices:
    """Of one key or pair, the slices with the greatest share of any block's error: a row each, and a column a block."""

    def __init__(self, cells: Cells, keys: Sequence[int], whole: Cells) -> None:
        numbers, block = number_rows(*(cells[key] for key in keys), sort=True), cells["block"]
        peak = np.zeros(numbers.max() + 1)
        np.fmax.at(peak, numbers, cells["loss"] / whole["loss"][block])
        chosen = np.sort(np.argsort(-peak.round(9), kind="stable")[:MOST_SLICES])
        self.codes = {key: cells[key][first_rows(numbers)[chosen]] for key in keys}
        self.large = peak[chosen] >= LEAST_SHARE
        kept, own = np.isin(numbers, chosen), np.zeros((2, len(chosen), len(whole["loss"])))
        own[:, chosen.searchsorted(numbers[kept]), block[kept]] = cells["loss"][kept], cells["weight"][kept]
        self._sums = *own, whole["loss"][None], whole["weight"][None]

    def _t_statistics(self, splits: Array) -> Array:
        """Those of log(slice / rest), new blocks against old. Half of the variance is the median of all slices'."""
        _, _, loss, weight = by_block = [sums.T for sums in self._sums]
        own, rest, _ = _rates(*by_block)
        calm = CALM * loss.sum() / weight.sum()
        values = np.nan_to_num(np.log((own + calm) / (rest + calm))).T
        values -= values.mean(axis=1, keepdims=True)
        blocks, new = len(splits), splits[:, 0].sum()
        spread = 1 / new + 1 / (blocks - new)
        difference = _added(values, splits) * spread
        variance = ((values**2).sum(axis=1, keepdims=True) - difference**2 / spread) / (blocks - 2)
        variance = (variance + np.median(variance, axis=0)) / 2
        return difference / np.sqrt(spread * variance.clip(1e-6))

    def tests(self, splits: Array) -> tuple[Array, Array]:
        """Each slice's t under each split of the blocks, and its Kulldorff likelihood ratio under the true, first one.

        The t is 0 where the rise is too small to name.
        """
        by_side = [_added(sums, np.stack([1 - splits, splits])) for sums in self._sums]
        own_loss, own_weight, _, weight = by_side
        own, rest, share = _rates(*by_side)
        (old, new), (old_rest, new_rest) = own * share, rest * (1 - share)
        expected, growth = old * new_rest / old_rest, (new + new_rest) / (old + old_rest)
        stands_out = (new >= LEAST_GROWTH * expected) & (new - expected >= LEAST_EXCESS * (old + old_rest))
        rose = (new >= OWN_GROWTH * old) & np.less(*own_loss / weight)  # and not only beside a rest that fell
        notable = stands_out & rose & (own_weight[1] <= MOST_WEIGHT * weight[1]) & self.large[:, None]
        likelihood = new * np.log(new / old / growth) + new_rest * np.log(new_rest / old_rest / growth)
        discount = PAIR_DISCOUNT if len(self.codes) > 1 else 1
        return np.where(notable, self._t_statistics(splits), 0), likelihood[:, 0] * discount


def _added(values: Array, masks: Array) -> Array:
    """`values @ masks` without BLAS, whose threads take ten times as long on a busy machine."""
    return np.einsum("ij,...jk->...ik", values, masks)


def _rates(own_loss: Array, own_weight: Array, loss: Array, weight: Array) -> tuple[Array, Array, Array]:
    """The slices' and their rests' error per weight, and their usual share of the weight. The first axis is time."""
    share = np.nan_to_num(own_weight / weight)
    usual = (share**2).sum(axis=0) / share.sum(axis=0)
    overall = loss.sum(axis=0) / weight.sum(axis=0)
    rest = (loss - own_loss + FLOOR * weight * overall) / (weight - own_weight + FLOOR * weight)
    lacking = weight * (np.maximum(usual - share, 0) + FLOOR * usual)
    return (own_loss + lacking * rest) / (own_weight + lacking), rest, usual
