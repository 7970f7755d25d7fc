"""Which column plays which part. A named option wins, and a guess is made only when nothing else could be meant."""

from aheadscore.columns.actuals import find_actual_columns
from aheadscore.columns.forecasts import find_columns, find_models
from aheadscore.columns.header import NAMES
from aheadscore.columns.keys import key_columns
from aheadscore.columns.parts import Columns, TimeRange

__all__ = ["NAMES", "Columns", "TimeRange", "find_actual_columns", "find_columns", "find_models", "key_columns"]
