"""Forecasts that a model hands over as arrays, as a table."""

from __future__ import annotations

from numbers import Integral

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from aheadscore.blocks import Array
from aheadscore.errors import InputError

_SHAPE = "(series, origins, steps)"


def from_arrays(
    actual: ArrayLike, forecast: ArrayLike | None = None, draws: ArrayLike | None = None, stride: int = 1
) -> pd.DataFrame:
    """A table for `score` from arrays of shape (series, origins, steps). Leading axes of length 1 may be left out.

    `draws` are simulated outcomes, with one more axis at the end; with no `forecast`, their median is the forecast.
    `stride` is the number of samples from one origin to the next. Contiguous arrays of floats are not copied.
    """
    if forecast is None and draws is None:
        raise InputError("There is nothing to score. Pass forecast=..., draws=... or both.")
    if isinstance(stride, bool) or not isinstance(stride, Integral) or stride < 1:
        raise InputError(f"stride={stride!r} is not valid: give the samples from one origin to the next, 1 or more.")
    outcomes = _with_all_axes(actual, "actual", 3)
    values: dict[str, object] = {"actual": outcomes.ravel()}
    if forecast is not None:
        values["forecast"] = _like(outcomes, forecast, "forecast", 3).ravel()
    if draws is not None:
        paths = _like(outcomes, draws, "draws", 4)
        values["draws"] = pd.arrays.ArrowExtensionArray(
            pa.FixedSizeListArray.from_arrays(paths.ravel(), paths.shape[3])
        )
    _check_overlaps(outcomes, int(stride))

    series, origins, steps = outcomes.shape
    origin = np.tile(np.arange(origins).repeat(steps) * stride, series)
    time = origin + np.tile(np.arange(1, steps + 1), series * origins)
    keys = {"series": np.arange(series).repeat(origins * steps), "origin": origin, "time": time}
    return pd.DataFrame(keys | values, copy=False)


def _with_all_axes(values: ArrayLike, name: str, axes: int) -> Array:
    try:
        masked = isinstance(values, np.ma.MaskedArray)
        array = np.ma.filled(np.ma.asarray(values, np.float64), np.nan) if masked else np.asarray(values)
        array = array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, in rows of one length.") from None
    if not 1 <= array.ndim <= axes or not array.size:
        shape = _SHAPE if axes == 3 else "(series, origins, steps, draws)"
        raise InputError(f"{name} has shape {array.shape}. It needs shape {shape}, and at least one value.")
    return array.reshape((1,) * (axes - array.ndim) + array.shape)


def _like(actual: Array, values: ArrayLike, name: str, axes: int) -> Array:
    array = _with_all_axes(values, name, axes)
    if array.shape[:3] != actual.shape:
        needed = "that shape" if axes == 3 else "that shape with one more axis at the end"
        raise InputError(f"As {_SHAPE}, actual has shape {actual.shape}. {name} needs {needed}, not {array.shape}.")
    return array


def _check_overlaps(actual: Array, stride: int) -> None:
    """Where two origins' horizons overlap, both hold the same actuals. Otherwise the stride is not the right one."""

    def fits(stride: int) -> bool:
        earlier, later = actual[:, :-1, stride:], actual[:, 1:, :-stride]
        return not ((earlier < later) | (earlier > later)).any()

    if not fits(stride):
        steps = actual.shape[2]
        fitting = next(other for other in range(1, steps + 1) if fits(other))
        raise InputError(
            f"With stride={stride}, neighbouring origins forecast some of the same times, but their actuals differ "
            f"there. Pass the number of samples between origins; these actuals fit stride={fitting}."
        )
