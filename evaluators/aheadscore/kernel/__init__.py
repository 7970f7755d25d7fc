"""The kernel: whole series in, addable sums out.

align      makes one table of the forecasts, and places every row on one timeline
sum_by     adds up terms over that table, by any keys
scoring    the calls that put the two together for a report or a comparison
"""

from aheadscore.kernel.pairs import Pairs
from aheadscore.kernel.sum_tables import SumTables

__all__ = ["Pairs", "SumTables"]
