"""Axes: a range, and round ticks within it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aheadscore.blocks import Array
from aheadscore.results.words import as_datetime
from aheadscore.times.times import DAY

MOST_TICKS = 6
MOST_TIME_TICKS = 7
LONGEST_LABEL = 8
"""An axis with longer labels has room for them only at its ends."""
SUFFIXES = {"B": 1e9, "M": 1e6, "k": 1e3}
# NumPy's units of time, with the counts of them that make round ticks.
TIME_STRIDES = {
    "ms": (1, 10, 50, 200),
    "s": (1, 5, 15, 30),
    "m": (1, 5, 15, 30),
    "h": (1, 2, 4, 6, 12),
    "D": (1, 2, 3, 7, 14),
    "M": (1, 2, 3, 6),
    "Y": (1, 2, 5, 10, 20, 50, 100, 500, 2_000),
}
FIRST_MONDAY = 4


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()
    title: str = ""

    def tick_classes(self, index: int) -> str:
        """Every other long label gives way on a narrow chart, and very long ones at the ends turn inwards."""
        value, label = self.ticks[index]
        place, minor = self.place(value), index % 2 and len(self.ticks) > 4 and len(label) > 4
        turn = "" if len(label) <= LONGEST_LABEL else "first" if place < 10 else "last" if place > 90 else ""
        return f"{turn} {'minor' if minor else ''}".strip()

    def place(self, values: Any) -> Any:
        """How far along the axis values lie, from 0 to 100. An axis of one value has it in the middle."""
        return (values - self.low) / (self.high - self.low) * 100 if self.high > self.low else values * 0 + 50


def value_axis(*columns: Any, title: str = "", shares: bool = False) -> Axis:
    """An axis with round ends that holds all finite values. Pass 0 among them for one that starts there."""
    values = np.concatenate([np.ravel(column) for column in columns]).astype(float)
    values = values[np.abs(values) < 1e300]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if high - low <= max(1e-9 * abs(high), 1e-300):
        low, high = (low - abs(low) / 10, high + abs(high) / 10) if abs(high) > 1e-290 else (0.0, 1.0)
    stride = _round_up((high - low) / (MOST_TICKS - 1))
    ticks = np.arange(math.floor(low / stride + 1e-9), math.ceil(high / stride - 1e-9) + 1) * stride
    labels = [f"{label}%" for label in _labels(100 * ticks, 100 * stride)] if shares else _labels(ticks, stride)
    return Axis(ticks[0], ticks[-1], list(zip(ticks, labels, strict=True)), title)


def share_log_axis(shares: Array, title: str) -> Axis:
    """An axis of the logarithms of shares, which holds those above 0 over at most six powers of ten."""
    powers = np.log10(shares[shares > 0])
    high = math.ceil(powers.max())
    low = max(min(math.floor(powers.min()), high - 1), high - MOST_TICKS)
    return Axis(low, high, [(power, f"{10.0 ** (power + 2):g}%") for power in range(low, high + 1)], title)


def count_axis(first: int, last: int, title: str = "", cycle: int = 1) -> Axis:
    """An axis of whole numbers, whose ticks divide a cycle or are round multiples of it."""
    if len(f"{max(-first, last):,}") > LONGEST_LABEL:
        return Axis(first, last, [(tick, f"{tick:,}") for tick in sorted({first, last})], title)
    least = max((last - first) / MOST_TICKS, 1)
    parts = (cycle // part for part in (24, 12, 8, 6, 4, 3, 2, 1) if cycle % part == 0)
    stride = next((part for part in parts if least <= part <= 3 * least), 0)
    stride = stride or int(cycle * _round_up(least / cycle) if least > cycle else _round_up(least))
    ticks = list(range(-(-first // stride) * stride, last + 1, stride))
    if first == 1 and (not ticks or ticks[0] >= 3):
        ticks.insert(0, 1)
    return Axis(first - 0.5, last + 0.5, [(tick, f"{tick:,}") for tick in ticks], title)


def time_axis(first: int, last: int, dated: bool, finest: str = "ms") -> Axis:
    """An axis of the sums' times: microseconds on the local clock, or plain integers."""
    if not dated:
        return count_axis(first, last)
    ends = np.array([first, last], "M8[us]")
    units = list(TIME_STRIDES)
    for unit in units[units.index(finest) :]:
        low, high = ends.astype(f"M8[{unit}]").astype(np.int64).tolist()
        if stride := next((stride for stride in TIME_STRIDES[unit] if high - low <= stride * MOST_TIME_TICKS), 0):
            break
    start = low + ((FIRST_MONDAY if unit == "D" else 0) - low) % stride
    ticks = np.arange(start, high + 1, stride).astype(f"M8[{unit}]").astype("M8[us]").astype(np.int64).tolist()
    return Axis(first, last, [(tick, _time_label(tick, unit)) for tick in ticks if tick >= first])


def _round_up(size: float) -> float:
    power = 10.0 ** math.floor(math.log10(size))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= size * (1 - 1e-9))


def _labels(ticks: Array, stride: float) -> list[str]:
    largest = np.abs(ticks).max()
    if largest >= 1e12 or stride < 1e-5:
        digits = math.floor(math.log10(largest / stride)) + 2
        return [f"{tick:.{digits}g}".replace("-", "−") for tick in ticks]
    suffix = next((mark for mark, size in SUFFIXES.items() if largest >= max(size, 1e4) and stride >= size / 10), "")
    size = SUFFIXES.get(suffix, 1)
    decimals = max(0, -math.floor(math.log10(stride / size) + 1e-9))
    return [f"{tick / size:,.{decimals}f}{suffix}".replace("-", "−") if tick else "0" for tick in ticks]


def _time_label(time: int, unit: str) -> str:
    when = as_datetime(time)
    if unit in ("Y", "M"):
        return str(when.year) if unit == "Y" else f"{when:%b} {when.year}"
    if time % DAY == 0:
        return f"{when.day} {when:%b}"
    return when.time().isoformat("milliseconds" if when.microsecond else "seconds" if when.second else "minutes")
