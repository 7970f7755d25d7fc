"""`extra_metrics` and `custom_artifacts`, run by the code that runs them for MLflow's own evaluators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd
from mlflow.metrics import MetricValue
from mlflow.models.evaluation.base import EvaluationResult
from mlflow.models.evaluation.default_evaluator import BuiltInEvaluator


class Extras(BuiltInEvaluator):
    """Logs the artifacts and returns the metrics, which it leaves for the caller to log."""

    def __init__(self, overall: Mapping[str, Any], outputs: pd.DataFrame) -> None:
        """`overall` is the report's `all` entry. Its out-of-sample metrics also go by their own names."""
        super().__init__()
        sides = {
            sample: {name: value for name, value in values.items() if isinstance(value, (int, float))}
            for sample, values in overall.items()
            if isinstance(values, dict)
        }
        plain = sides.get("outOfSample", {})
        self._ours = {f"{sample}/all": MetricValue(aggregate_results=values) for sample, values in sides.items()}
        self._ours |= {name: MetricValue(aggregate_results={name: value}) for name, value in plain.items()}
        self._outputs = outputs

    @classmethod
    def can_evaluate(cls, **kwargs: Any) -> bool:  # type: ignore[override]
        return False

    def _evaluate(self, model: Any, extra_metrics: Any, custom_artifacts: Any = None, **kwargs: Any) -> Any:
        columns = {"prediction": self.dataset.predictions_data, "target": self.dataset.labels_data}
        self.metrics_values = dict(self._ours)
        if extra_metrics:
            self.evaluate_metrics(extra_metrics, **columns, other_output_df=self._outputs)
        self.evaluate_and_log_custom_artifacts(custom_artifacts, **columns)
        self.metrics_values = {
            name: value for name, value in self.metrics_values.items() if value is not self._ours.get(name)
        }
        self.log_eval_table(self.dataset.predictions_data)
        self._update_aggregate_metrics()
        return EvaluationResult(self.aggregate_metrics, self.artifacts, self.run_id)
