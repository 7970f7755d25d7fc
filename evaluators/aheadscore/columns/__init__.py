"""Which column plays which part. It takes one only by the rules in `rules.py`. A guess is proposed, never acted on."""

from aheadscore.columns.actuals import find_actual_columns
from aheadscore.columns.forecasts import find_columns, find_models
from aheadscore.columns.keys import key_columns
from aheadscore.columns.parts import Columns, TimeRange
from aheadscore.columns.rules import NAMES

__all__ = ["NAMES", "Columns", "TimeRange", "find_actual_columns", "find_columns", "find_models", "key_columns"]
