"""The evaluator that MLflow finds by entry point.

MLflow imports this file for everybody's evaluations, so the rest of aheadscore loads only when it has work.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mlflow.models.evaluation.base import EvaluationResult, ModelEvaluator

OWNED = {"forecaster": "forecasting", "binary-classifier": "classification"}
JOINED = {"regressor": "forecasting", "classifier": "classification"}
OWN_KEYS = ("actuals", "prefix", "html")


class AheadscoreEvaluator(ModelEvaluator):
    """Scores forecasts overall, by bin and by step ahead."""

    @classmethod
    def can_evaluate(cls, *, model_type: str, evaluator_config: Mapping[str, Any] | None, **kwargs: Any) -> bool:
        return model_type in OWNED or (model_type in JOINED and asks_for_us(unwrapped(evaluator_config)))

    def evaluate(self, **arguments: Any) -> EvaluationResult | None:
        from aheadscore.tracking.evaluation import evaluate

        return evaluate(**arguments)


def unwrapped(config: Mapping[str, Any] | None) -> dict[str, Any]:
    """Our part of the config. MLflow leaves it nested when the evaluator is named by a string."""
    return dict((config or {}).get("aheadscore", config or {}))


def asks_for_us(config: Mapping[str, Any]) -> bool:
    if not config:
        return False
    from aheadscore.options import Options

    return any(key in OWN_KEYS or key in Options.model_fields for key in config)
