"""The kernel: whole series in, addable sums out.

align      places every row on one timeline, checks it, and joins the models into one table
sum_by     adds up terms over that table, by any keys
scoring    the calls that put the two together for a report or a comparison
"""

from aheadscore.kernel.pairs import Pairs
from aheadscore.kernel.scoring import (
    merge_batches,
    pair_batch,
    sum_batch,
    sum_each_model,
    sum_shared_rows,
)
from aheadscore.kernel.sum_tables import SumTables

__all__ = [
    "Pairs",
    "SumTables",
    "merge_batches",
    "pair_batch",
    "sum_batch",
    "sum_each_model",
    "sum_shared_rows",
]
