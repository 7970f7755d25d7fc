"""Darts' TimeSeries, and lists of them, as pandas frames."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import pandas as pd


def is_darts(table: Any) -> bool:
    while isinstance(table, list | tuple) and table:
        table = table[0]
    return type(table).__name__ == "TimeSeries" and type(table).__module__.startswith("darts")


def darts_frame(table: Any, are_forecasts: bool) -> pd.DataFrame:
    """The rows of all. Series are numbered by their place in the list, and a listed forecast follows its origin.

    A flat list of forecasts that start ever later is of one series, as `historical_forecasts` returns it.
    """
    if not isinstance(table, list | tuple):
        return _rows(table, are_forecasts)
    is_nested = isinstance(table[0], list | tuple)
    if not is_nested and are_forecasts and all(one.start_time() < other.start_time() for one, other in pairwise(table)):
        table, is_nested = [table], True
    frames = []
    for number, own in enumerate(table):
        for one in own if is_nested else [own]:
            keys = {"series": number} if len(table) > 1 else {}
            keys |= {"origin": one.start_time() - one.freq} if are_forecasts else {}
            frames.append(_rows(one, are_forecasts).assign(**keys))
    return pd.concat(frames, ignore_index=True)


def _rows(series: Any, are_forecasts: bool) -> pd.DataFrame:
    """One component is the forecast, its draws or the actual. Several, such as quantiles, keep their names."""
    if series.n_components > 1:
        return series.to_dataframe().rename_axis(index="time", columns=None).reset_index()
    values = series.all_values(copy=False)[:, 0]
    if series.n_samples > 1:
        return pd.DataFrame({"time": series.time_index, "draws": list(values)})
    return pd.DataFrame({"time": series.time_index, "forecast" if are_forecasts else "actual": values[:, 0]})
