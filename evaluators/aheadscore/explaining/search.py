"""The search for the slice in which a rise in error is concentrated, beyond what chance could give.

A slice is a value of one key, or of each of two. In each block of time, its error per weight is set against the rest's.
A slice that is rare or absent in a block counts there as partly or wholly like the rest. So hard rows that become
common stand out, as in a heatwave, and ordinary rows that come or go do not.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from aheadscore.blocks import Array
from aheadscore.explaining.sums import Cells, Sums
from aheadscore.table.numbering import first_rows, number_rows

LEAST_BLOCKS = (8, 4)
"""Before and after."""
LEAST_GROWTH = 1.5
LEAST_EXCESS = 0.1
LEAST_SHARE = 0.05
"""A slice that never has this share of a block's error cannot carry a rise. Leaving it out keeps the pairs few."""
MOST_WEIGHT = 0.9
"""A slice with more of the new weight leaves no rest to stand out from."""
MOST_SLICES = 200
SHUFFLES, LEVEL = 199, 0.05
FLOOR = 0.01
"""So much of the usual is mixed into every rate, which keeps it finite and above 0."""


class Slices(NamedTuple):
    """Of one key or pair: those slices with the greatest share of any block's error, as shares of the whole."""

    codes: dict[int, Array]
    loss: Array
    weight: Array
    """Both with a row for each slice and a column for each block."""
    large: Array


def find_cause(sums: Sums, is_new: Array) -> dict[int, int]:
    """The slice to name, as a code for each of its keys. It is empty if there is none."""
    loss, weight = sums.by_block["loss"], sums.by_block["weight"]
    enough = (np.bincount(is_new) >= LEAST_BLOCKS).all() and sums.by_key and 0 < loss.sum() < np.inf
    if not enough or any(own["loss"].min() < 0 for own in sums.by_key):
        return {}
    found = list(_slices(sums))
    rng = np.random.default_rng(0)
    splits = np.array([is_new, *(rng.permutation(is_new) for _ in range(SHUFFLES))], float).T
    with np.errstate(all="ignore"):
        tests = [_tests(slices, loss, weight, splits) for slices in found]
    by_chance = np.max([t[:, 1:].max(axis=0, initial=0) for t, _ in tests], axis=0)
    to_beat = np.sort(by_chance)[-int(LEVEL * (SHUFFLES + 1))] * (1 + 1e-9)
    best, cause = 0.0, {}
    for slices, (t, likelihood) in zip(found, tests, strict=True):
        for place in np.flatnonzero(t[:, 0] > to_beat):
            if likelihood[place] > best * (1 + 1e-9):  # of two that hold the same rows, the first is named
                best, cause = likelihood[place], {key: int(codes[place]) for key, codes in slices.codes.items()}
    return cause


def _slices(sums: Sums) -> Iterator[Slices]:
    """Each key's slices, and then each pair's among the values that are large."""
    large, loss = {}, sums.by_block["loss"]
    for key, own in enumerate(sums.by_key):
        yield (slices := _largest(own, [key], loss))
        if len(slices.large) > 1 and slices.large.any():
            large[key] = slices.codes[key][slices.large]
    for pair in combinations(large, 2):
        if len((own := sums.by(pair, [large[key] for key in pair]))["block"]):
            yield _largest(own, pair, loss)


def _largest(sums: Cells, keys: Sequence[int], loss: Array) -> Slices:
    numbers, block = number_rows(*(sums[key] for key in keys), sort=True), sums["block"]
    peak = np.zeros(numbers.max() + 1)
    np.maximum.at(peak, numbers, sums["loss"] / np.where(loss > 0, loss, 1)[block])
    chosen = np.sort(np.argsort(-peak.round(9), kind="stable")[:MOST_SLICES])
    cells = np.isin(numbers, chosen)
    dense = np.zeros((2, len(chosen), len(loss)))
    dense[:, chosen.searchsorted(numbers[cells]), block[cells]] = sums["loss"][cells], sums["weight"][cells]
    codes = {key: sums[key][first_rows(numbers)[chosen]] for key in keys}
    return Slices(codes, dense[0], dense[1], peak[chosen] >= LEAST_SHARE)


def _tests(slices: Slices, loss: Array, weight: Array, splits: Array) -> tuple[Array, Array]:
    """Each slice's t statistic under each split of the blocks, and its likelihood ratio under the first, the true one.

    The statistic is 0 where the slice's rise is too small to name.
    """
    own, rest, _ = _rates(slices.loss, slices.weight, loss, weight)
    t = _t_statistics(np.log(own / rest), splits)

    def by_side(values: Array) -> Array:
        return np.stack([values @ (1 - splits), values @ splits], axis=-1)

    own_loss, own_weight, all_loss, all_weight = map(by_side, (slices.loss, slices.weight, loss, weight))
    own, rest, share = _rates(own_loss, own_weight, all_loss, all_weight)
    old, new = np.moveaxis(own * share, -1, 0)
    old_rest, new_rest = np.moveaxis(rest * (1 - share), -1, 0)
    expected = old * new_rest / old_rest
    notable = (
        (new >= LEAST_GROWTH * expected)
        & (new - expected >= LEAST_EXCESS * (old + old_rest))
        & (np.diff(own_loss / all_weight)[..., 0] > 0)
        & (own_weight[..., 1] <= MOST_WEIGHT * all_weight[..., 1])
        & slices.large[:, None]
    )
    growth = (new + new_rest) / (old + old_rest)
    likelihood = new * np.log(new / old / growth) + new_rest * np.log(new_rest / old_rest / growth)  # Kulldorff's
    notable[:, 1:] = slices.large[:, None]
    return np.where(notable, t, 0), likelihood[:, 0]


def _rates(own_loss: Array, own_weight: Array, loss: Array, weight: Array) -> tuple[Array, Array, Array]:
    """The slices' and their rests' error per weight in each period, which is the last axis, and their usual share."""

    def in_all(values: Array) -> Array:
        return values.sum(axis=-1, keepdims=True)

    usual, share = in_all(loss) / in_all(weight), own_weight / weight
    usual_share = in_all(share**2) / in_all(share)
    rest = (loss - own_loss + FLOOR * weight * usual) / (weight - own_weight + FLOOR * weight)
    lacking = np.maximum(usual_share * weight - own_weight, 0) + FLOOR * usual_share * weight
    return (own_loss + lacking * rest) / (own_weight + lacking), rest, usual_share


def _t_statistics(values: Array, splits: Array) -> Array:
    """For each row of values and each split: new against old, with half its own variance and half the median one."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    values -= values.mean(axis=1, keepdims=True)
    blocks, new = len(splits), splits[:, 0].sum()
    spread = 1 / new + 1 / (blocks - new)
    difference = values @ splits * spread
    variance = ((values**2).sum(axis=1, keepdims=True) - difference**2 / spread) / (blocks - 2)
    return difference / np.sqrt(spread * ((variance + np.median(variance, axis=0)) / 2).clip(1e-6))
