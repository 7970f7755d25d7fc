"""The keys that rows are grouped by: series, bin, weekday, hours, and the columns in `by`."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array
from aheadscore.errors import InputError
from aheadscore.explaining.losses import Losses
from aheadscore.kernel.segments import by_series, coded
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.cells import as_numbers
from aheadscore.read.text import conform
from aheadscore.table.settings import Settings
from aheadscore.times.bins import assign_bins
from aheadscore.times.periods import WEEKDAYS
from aheadscore.times.times import DAY, HOUR, MONDAY

MOST_NUMBERS = 12
"""A column with more distinct numbers is cut into bands, at the `CUTS` among them."""
CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)
HOURS_IN_A_BAND = 3


class Band(str):
    """The name of the numbers, hours or steps from `low` up to, but not including, `high`."""

    low: float
    high: float

    @classmethod
    def of(cls, name: str, low: float, high: float) -> Band:
        band = cls(name)
        band.low, band.high = low, high
        return band


class Key(NamedTuple):
    codes: Array
    """Each row's place among the values."""
    values: list[Any]
    """In order. None stands for an empty cell."""
    ordered: bool = True
    """Whether that order means something to a reader."""


def keys_of(losses: Losses, settings: Settings, wall: Array, moments: Array) -> dict[str, Key]:
    """The keys that apply, given the distinct local times and each row's place among them.

    A column of the user's wins over our key of the same name.
    """
    keys = {name: _column(losses, name, settings) for name in losses.columns.column_names}
    if ids := [values.take(codes) for codes, values in map(coded, losses.ids.columns)]:
        keys.setdefault("series", _sorted(losses.places["series"], pa.table(ids, losses.ids.column_names)))
    if losses.places["step"].any():
        keys.setdefault("bin", _bins(losses, settings))
    if losses.dated and settings.grid.length < 7 * DAY:
        weekdays = (wall // DAY - MONDAY) % 7
        keys.setdefault("weekday", _looked_up(weekdays, moments, [*WEEKDAYS[MONDAY:], *WEEKDAYS[:MONDAY]]))
        if settings.grid.length < DAY and np.ptp(hours := wall // HOUR % 24):
            edges = pairwise(range(0, 25, HOURS_IN_A_BAND))
            bands = [Band.of(f"{low:02}:00–{high:02}:00", low, high) for low, high in edges]
            keys.setdefault("hours", _looked_up(hours // HOURS_IN_A_BAND, moments, bands))
    return keys


def _looked_up(places: Array, codes: Array, values: list[Any], ordered: bool = True) -> Key:
    """The key of rows whose codes each have a place among the values."""
    return Key(places.astype(np.int32).take(codes), values, ordered)


def _sorted(codes: Array, values: pa.Table) -> Key:
    """The key whose values are the rows of a table: plain ones for a single column, and otherwise tuples."""
    order = pc.sort_indices(values, [(name, "ascending") for name in values.column_names])
    columns = [column.to_pylist() for column in values.take(order).columns]
    listed = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    return _looked_up(np.argsort(order), codes, listed, ordered=False)


def _bins(losses: Losses, settings: Settings) -> Key:
    """A row whose step is not known has no bin."""
    steps = losses.places["step"]
    ahead = np.where(steps > 0, losses.places["day"] + 1, 0) if "day" in losses.places else steps
    known = np.arange(1, ahead.max() + 1)
    bins, places = assign_bins(settings.bins, known, known - 1)
    return _looked_up(
        np.append(len(bins), places), ahead, [*(Band.of(n, low, last + 1) for n, low, last in bins), None]
    )


def _column(losses: Losses, name: str, settings: Settings) -> Key:
    """A column of `by`. Whole numbers that never change within a series are codes, and are not cut into bands."""
    codes, values = coded(losses.columns[name])
    if len(values) > MOST_NUMBERS and (numbers := _as_numbers(values, name, settings)) is not None:
        finite = np.unique(numbers[np.isfinite(numbers)])
        are_codes = (
            not (finite % 1).any() and by_series(losses.places["series"], codes, len(losses.ids) or 1) is not None
        )
        if len(finite) > MOST_NUMBERS and not are_codes:
            return _bands(codes, numbers, np.quantile(finite, CUTS))
    return _sorted(codes, pa.table({name: values}))


def _as_numbers(values: pa.Array, name: str, settings: Settings) -> Array | None:
    """The values as numbers if all of them are, as in a CSV, whose segments are read as text."""
    try:
        return as_written(values, name, settings.options)
    except InputError:
        return None


def as_written(values: pa.Array, name: str, options: Options) -> Array:
    """The numbers that a column's values print as, so that a float32 0.7 is not under 0.7."""
    values = values.cast(pa.string()).cast(pa.float64()) if values.type == pa.float32() else values
    return as_numbers(conform(pa.chunked_array([values]), Kind.NUMBER, name, options))


def _bands(codes: Array, numbers: Array, cuts: Array) -> Key:
    """The key of coded numbers, cut at round numbers near the cuts."""
    decimals = -int(np.floor(np.log10(np.diff(cuts).min())))
    edges = sorted({round(cut, decimals) for cut in cuts.tolist()})
    texts = [f"{edge:z,.{max(decimals, 0)}f}" for edge in edges]
    names = [f"under {texts[0]}", *map(" to ".join, pairwise(texts)), f"{texts[-1]} or more"]
    bands = list(map(Band.of, names, [-np.inf, *edges], [*edges, np.inf]))
    places = np.where(np.isnan(numbers), len(bands), np.searchsorted(edges, numbers, "right"))
    return _looked_up(places, codes, [*bands, None])
