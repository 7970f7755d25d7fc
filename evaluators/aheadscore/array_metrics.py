"""`mase` on bare arrays, by the same code as a report's."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from aheadscore.api import score
from aheadscore.blocks import Array
from aheadscore.errors import InputError, plural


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
