"""The metrics: one record each, of terms that add up over rows and a formula over their sums."""

from aheadscore.metrics.catalog import BUILT_IN, choose_metrics, interval_metrics
from aheadscore.metrics.metric import Metric, Rows, Sums, Term
from aheadscore.metrics.ranking import Ranking, Scores

__all__ = ["BUILT_IN", "Metric", "Ranking", "Rows", "Scores", "Sums", "Term", "choose_metrics", "interval_metrics"]
