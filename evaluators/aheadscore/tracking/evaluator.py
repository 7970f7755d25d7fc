"""The evaluator that MLflow finds by entry point.

MLflow imports this file for everybody's evaluations, so the rest of aheadscore loads only when it has work.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mlflow.models.evaluation.base import EvaluationResult, ModelEvaluator

from aheadscore.tracking.evaluator_config import JOINED, OWNED, asks_for_us, needs_new_run, unwrapped


class AheadscoreEvaluator(ModelEvaluator):
    """Scores forecasts overall, by bin and by step ahead."""

    def __init__(self) -> None:
        self._new_run = needs_new_run()  # `evaluate` makes its evaluators before it starts a run

    @classmethod
    def can_evaluate(cls, *, model_type: str, evaluator_config: Mapping[str, Any] | None, **kwargs: Any) -> bool:
        return model_type in OWNED or (model_type in JOINED and asks_for_us(unwrapped(evaluator_config)))

    def evaluate(self, **arguments: Any) -> EvaluationResult | None:
        from aheadscore.tracking.evaluation import evaluate

        return evaluate(**arguments, new_run=self._new_run)
