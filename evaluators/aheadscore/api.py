"""The library's calls. None of them imports MLflow."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from aheadscore.blocks import Array
from aheadscore.engines import open_job
from aheadscore.errors import InputError, MissingForecastWarning, plural
from aheadscore.kernel import Pairs, pair_batch, sum_batch
from aheadscore.options import parse_options
from aheadscore.results import Report

if TYPE_CHECKING:
    from aheadscore.results.comparison import Comparison


def score(forecasts: Any, actuals: Any = None, **options: Any) -> Report:
    """Report how accurate forecasts are: overall, by bin and by step ahead.

    A table is a pandas frame, an Arrow-stream object (Polars, PyArrow, DuckDB), a Spark frame, `aheadscore.sql(...)`,
    or a path, glob or URL. `actuals` holds series, time and actual: history, the outcomes, or both.
    The options are those of `aheadscore.options.Options`. Bad input raises `InputError`.
    """
    with open_job([forecasts], actuals, parse_options(options)) as job:
        summed = job.map(sum_batch)
        report = Report.of(summed, job.settings)
    if missing := sum(counts["missingForecast"] for counts in report.counts.values()):
        message = f"Missing forecasts were not scored: {plural(missing, 'row')}."
        warnings.warn(message, MissingForecastWarning, stacklevel=2)
    return report


def compare(
    champion: Any,
    challenger: Any = None,
    actuals: Any = None,
    metric: str | None = None,
    *,
    champion_col: str | None = None,
    challenger_col: str | None = None,
    **options: Any,
) -> Comparison:
    """Test whether a challenger beats a champion on the out-of-sample rows that both forecast.

    Pass two tables, or one table with `champion_col` and `challenger_col`. `metric` is the loss: mae (the default),
    mse, mase or pinball; for classifiers brier (the default) or errorRate. The options are those of `score`.
    """
    from aheadscore.results.comparison import (  # brings SciPy, which `score` can spare
        Comparison,
        default_metric,
        loss_for,
    )

    if challenger is None and not (champion_col and challenger_col):
        raise InputError("Pass the challenger's table, or name two columns: champion_col=..., challenger_col=...")
    parsed = parse_options(options)
    tables = [champion, champion if challenger is None else challenger]
    with open_job(tables, actuals, parsed, forecast_cols=[champion_col, challenger_col]) as job:
        metric = metric or default_metric(job.settings)
        loss = loss_for(metric)
        pairs = Pairs.merge(job.map(lambda batch, settings: pair_batch(batch, settings, loss)))
    first, second = (table.roles.forecast for table in job.settings.tables)
    names = (first, second) if first and second and first != second else ("champion", "challenger")
    return Comparison.of(pairs, job.settings, metric, names)


def mase(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    m: int = 1,
    y_train: ArrayLike | None = None,
    multi_output: str | ArrayLike = "raw_values",
) -> float | Array:
    """The mean absolute scaled error of arrays, with season `m`; NaN where it is undefined.

    The scale comes from `y_train` if given, else from `y_true`. Arrays of two dimensions give a value for each
    column, or their mean with `multi_output="mean"`, or a weighted mean if `multi_output` is weights.
    """
    actual, forecast = _array(y_true, "y_true"), _array(y_pred, "y_pred")
    one_output = actual.ndim == 1
    actual, forecast = actual.reshape(len(actual), -1), forecast.reshape(len(forecast), -1)
    if actual.shape != forecast.shape:
        raise InputError(f"y_true has shape {np.shape(y_true)} but y_pred has {np.shape(y_pred)}. They must match.")
    history = None
    if y_train is not None:
        train = _array(y_train, "y_train")
        if train.size != len(train) * actual.shape[1]:
            raise InputError(
                f"y_train has shape {train.shape}, but needs y_true's {plural(actual.shape[1], 'column')}."
            )
        history = _long(actual=train.reshape(len(train), -1))
    report = score(_long(actual=actual, forecast=forecast), history, season=m, metrics=["mase"])
    values = report.by_series()["mase"].to_numpy(copy=True)
    if not isinstance(multi_output, str):
        weights = _array(multi_output, "multi_output")
        if weights.shape != values.shape or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
            raise InputError(f"multi_output needs {plural(len(values), 'weight')}, none below 0 and not all 0.")
        return float(np.average(values[weights > 0], weights=weights[weights > 0]))
    if multi_output not in ("raw_values", "mean"):
        raise InputError(f"multi_output={multi_output!r} is not valid: use 'raw_values', 'mean' or a list of weights.")
    return values if multi_output == "raw_values" and not one_output else float(values.mean())


def _array(values: ArrayLike, name: str) -> Array:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, in rows of one length.") from None
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"{name} has shape {array.shape}. It needs one or two dimensions, and at least one value.")
    return array


def _long(**columns: Array) -> pa.Table:
    """Arrays of one shape as a table in row order, with a series for each of their columns."""
    rows, outputs = columns["actual"].shape
    return pa.table({"series": np.arange(outputs).repeat(rows)} | {name: v.ravel("F") for name, v in columns.items()})
