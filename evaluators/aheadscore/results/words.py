"""Numbers, times and names as findings and pages print them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.results.figures import UNDEFINED, column, percent
from aheadscore.times.times import DAY, SECOND


def figures(values: Iterable[float | None], unit: str = "", digits: int = 3) -> list[str]:
    """A column of a metric's values."""
    texts = column(values, digits=1 if unit == "rows" else digits, least_decimals=int(unit == "percent"))
    return [text.replace("-", "−") + "%" * (unit == "percent" and text != UNDEFINED) for text in texts]


def figure(value: float | None, unit: str = "") -> str:
    return figures([value], unit)[0]


def error_change(change: float) -> str:
    """A relative change in error: -0.2 is "20% less error"."""
    if change == np.inf:
        return "far more error"
    if change >= 1:
        return f"{figure(1 + change)} times the error"
    return f"{percent(abs(change))} {'more' if change > 0 else 'less'} error" if change else "the same error"


def against(skill: float, baseline: str) -> str:
    """A skill in words: 0.2 is "20% less error than the naive"."""
    link = "of" if skill <= -1 else "than" if skill else "as"
    return f"{sentence(error_change(-skill))} {link} the {baseline}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def clip(text: object, most: int = 80) -> str:
    """Text without its middle if it is long, since names often differ only at the end."""
    whole = str(text).encode(errors="replace").decode()
    return whole if len(whole) <= most else f"{whole[: most * 2 // 3]}…{whole[-(most // 3) :]}"


def model_name(name: str) -> str:
    """A model's name, whole unless it is absurdly long, since two may differ anywhere."""
    return clip(name, 160)


def segment_name(value: object, most: int | None = 60) -> str:
    return "(empty)" if pd.isna(value) or value == "" else clip(value, most) if most else str(value)


def quoted(value: object) -> str:
    return f"“{segment_name(value)}”"


def few_names(values: Iterable[object], most: int = 3, name: Callable[[object], str] = quoted) -> str:
    names = list(map(name, values))
    *first, last = names[:most] + ([f"{len(names) - most:,} more"] if names[most:] else [])
    return f"{', '.join(first)} and {last}" if first else last


def as_datetime(microseconds: float) -> datetime:
    return datetime(1970, 1, 1) + timedelta(microseconds=int(microseconds))


def day_name(day: date) -> str:
    return f"{day.day} {day:%b} {day.year}"


def moment(time: int, dated: bool) -> str:
    """A time of the sums, as precisely as it needs."""
    if not dated:
        return f"time {time:,}"
    when = as_datetime(time)
    clock = when.time().isoformat("auto" if time % (60 * SECOND) else "minutes")
    return f"{day_name(when)} {clock}" if time % DAY else day_name(when)


def ranges(numbers: Array, most: int = 4) -> str:
    """Rising integers as their first few runs of consecutive ones."""
    starts = np.flatnonzero(np.diff(numbers, prepend=numbers[0]) != 1)
    runs = np.split(numbers, starts[1 : most + 1])
    names = [f"{run[0]:,}" if len(run) == 1 else f"{run[0]:,}–{run[-1]:,}" for run in runs[:most]]
    *first, last = names + [f"{len(run):,} more" for run in runs[most:]]
    return f"{', '.join(first)} and {last}" if first else last
