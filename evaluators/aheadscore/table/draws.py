"""A column of simulated outcomes as a matrix, and what follows from the draws alone."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, blocks, in_parallel, ranges
from aheadscore.errors import InputError
from aheadscore.table.rows import Model

SORTED_AT_ONCE = 1 << 17
MOST_PADDING, FREE_CELLS = 20, 10_000_000


def as_matrix(column: pa.ChunkedArray) -> Array:
    """A row of draws for each cell, padded with NaN. Lists of one length in one chunk are not copied."""
    lists = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    values = lists.flatten().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    width = int(lengths.max(initial=1))
    if len(values) == len(lists) * width:
        return values.reshape(-1, width)
    check_room(len(lists), width, len(values), f"the one in row {lengths.argmax() + 1:,}")
    matrix = np.full((len(lists), width), np.nan)
    matrix.ravel()[ranges(np.arange(len(lists)) * width, lengths)] = values
    return matrix


def check_room(forecasts: int, width: int, draws: int, which: str) -> None:
    """Every forecast gets room for as many draws as the largest has."""
    if forecasts * width > max(MOST_PADDING * draws, FREE_CELLS):
        raise InputError(
            f"One forecast, {which}, has {width:,} draws, and the others have {draws / forecasts:,.0f} on average. "
            "Correct or drop it."
        )


def with_draws(model: Model, draws: Array) -> Model:
    """The model with the draws, their median as its forecast, and their spread. A row with no draws has NaN.

    The spread is the mean distance between two draws, over all ordered pairs. It is infinite if a draw is.
    """
    median, spread = np.full((2, len(draws)), np.nan)
    width = draws.shape[1]

    def work(block: slice) -> None:
        ordered = np.sort(draws[block], axis=1)  # NaN goes last
        if not np.isnan(ordered[:, -1]).any():
            median[block], spread[block] = _of_ordered(ordered)
            return
        counts = width - np.isnan(ordered).sum(axis=1)
        for count in np.unique(counts[counts > 0]).tolist():
            rows = np.flatnonzero(counts == count)
            median[block][rows], spread[block][rows] = _of_ordered(ordered[rows, :count])

    in_parallel(blocks(len(draws), max(1, SORTED_AT_ONCE // width)), work)
    return replace(model, point=median, draws=draws, draw_spread=spread)


def _of_ordered(ordered: Array) -> tuple[Array, Array]:
    """In the distances between all pairs, a draw counts once for each lower draw, and against for each higher one."""
    count = ordered.shape[1]
    median = (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2
    lower_less_higher = 2.0 * np.arange(count) - (count - 1)
    spread = np.einsum("ij,j->i", ordered, lower_less_higher) * (2 / count**2)
    return median, np.where(np.isinf(ordered[:, 0]) | np.isinf(ordered[:, -1]), np.inf, np.maximum(spread, 0))
