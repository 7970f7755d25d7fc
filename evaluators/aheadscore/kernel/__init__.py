"""The kernel: whole series in, addable sums out."""

from aheadscore.kernel.pairs import Pairs, pair_batch
from aheadscore.kernel.sum_tables import SumTables
from aheadscore.kernel.summing import sum_batch

__all__ = ["Pairs", "SumTables", "pair_batch", "sum_batch"]
