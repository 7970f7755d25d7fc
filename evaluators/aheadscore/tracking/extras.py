"""`extra_metrics` and `custom_artifacts`, run by the code that runs them for MLflow's own evaluators."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
from mlflow.data.evaluation_dataset import EvaluationDataset
from mlflow.metrics import MetricValue

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.tracking import private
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


def evaluate_extras(overall: Mapping[str, Any], **arguments: Any) -> tuple[dict[str, float], dict[str, Any]]:
    """The defined metrics, and the artifacts.

    The extras may read `overall`, the report's `all` entry. Its out-of-sample metrics also go by their own names.
    """
    sides = {
        sample: {name: value for name, value in values.items() if isinstance(value, (int, float))}
        for sample, values in overall.items()
        if isinstance(values, dict)
    }
    ours = {f"{sample}/all": values for sample, values in sides.items()}
    ours |= {name: {name: value} for name, value in sides.get("outOfSample", {}).items()}
    given = {name: MetricValue(aggregate_results=values) for name, values in ours.items()}
    metrics, artifacts = private.run_extras(given, **arguments)
    return {name: value for name, value in metrics.items() if math.isfinite(value)}, artifacts
