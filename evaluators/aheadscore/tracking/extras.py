"""`extra_metrics` and `custom_artifacts`, run by the code that runs them for MLflow's own evaluators."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
from mlflow.data.evaluation_dataset import EvaluationDataset
from mlflow.metrics import MetricValue
from mlflow.models.evaluation.base import EvaluationResult
from mlflow.models.evaluation.default_evaluator import BuiltInEvaluator

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.tracking.predicting import as_frame


def rows_for_extras(
    table: Any,
    forecasts: Any,
    options: Options,
    columns: Mapping[str, Any],
    predict: Callable[[Any, Options], tuple[pd.DataFrame, Options]] | None,
) -> EvaluationDataset:
    """The table beside the model's output, if there is a model. `columns` are those that were scored."""
    if columns["forecast"] is None:
        raise InputError("extra_metrics and custom_artifacts need a point forecast, and there are only quantiles.")
    frame = as_frame(table, options)[0]
    if predict:
        if options.task == "classification":
            # MLflow hands extras what a classifier's `predict` returns, unless that is several probabilities.
            with suppress(InputError):
                labels, scoring = predict(frame, options.model_copy(update={"task": "forecasting"}))
                forecasts = labels if scoring.forecast_col == columns["forecast"] else forecasts
        frame = frame.assign(**{name: values.array for name, values in forecasts.items()})
    return EvaluationDataset(frame, targets=columns["actual"], predictions=columns["forecast"])


class Extras(BuiltInEvaluator):
    """Logs the artifacts and returns the metrics, which it leaves for the caller to log."""

    def __init__(self, overall: Mapping[str, Any]) -> None:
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

    @classmethod
    def can_evaluate(cls, **kwargs: Any) -> bool:
        return False

    def _evaluate(self, model: Any, extra_metrics: Any, custom_artifacts: Any = None, **kwargs: Any) -> Any:
        columns = {"prediction": self.dataset.predictions_data, "target": self.dataset.labels_data}
        self.metrics_values = dict(self._ours)
        if extra_metrics:
            self.evaluate_metrics(extra_metrics, **columns)
        self.evaluate_and_log_custom_artifacts(custom_artifacts, **columns)
        self.metrics_values = {
            name: value for name, value in self.metrics_values.items() if value is not self._ours.get(name)
        }
        self.log_eval_table(self.dataset.predictions_data)
        self._update_aggregate_metrics()
        defined = {name: value for name, value in self.aggregate_metrics.items() if math.isfinite(value)}
        return EvaluationResult(defined, self.artifacts, self.run_id)
