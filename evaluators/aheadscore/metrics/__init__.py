"""The metrics: one record each, of terms that add up over rows and a formula over their sums."""

from aheadscore.metrics.catalog import AUC, BIAS, BUILT_IN, CONFUSION_MATRIX, SKILL, interval_metrics
from aheadscore.metrics.choosing import Offer, choose_metrics, known
from aheadscore.metrics.metric import Metric, Rows, Sums, Term
from aheadscore.metrics.ranking import Ranking, Scores

__all__ = [
    "AUC",
    "BIAS",
    "BUILT_IN",
    "CONFUSION_MATRIX",
    "SKILL",
    "Metric",
    "Offer",
    "Ranking",
    "Rows",
    "Scores",
    "Sums",
    "Term",
    "choose_metrics",
    "interval_metrics",
    "known",
]
