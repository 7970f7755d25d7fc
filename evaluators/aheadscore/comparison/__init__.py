"""Whether a challenger is better than a champion."""

from aheadscore.comparison.comparison import Comparison, default_metric, loss_for
from aheadscore.comparison.difference import Difference

__all__ = ["Comparison", "Difference", "default_metric", "loss_for"]
