"""The keys under which a report's numbers stand in MLflow, and their values."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.errors import InputError
from aheadscore.kernel.sum_tables import SAMPLES
from aheadscore.results import Report

MOST_POINTS = 1_000
MOST_SEGMENTS = 30
LONGEST_KEY = 250
NAME = re.compile(r"[\w\-][\w.\- ]{0,99}")
SLICE_KEY = "mlflow_key"
_LONGEST_PART = 50
_DIGEST = 8


def joined(*parts: str | None) -> str:
    return "/".join(filter(None, parts))


def checked_prefix(prefix: object) -> str | None:
    if prefix is None or prefix == "":
        return None
    if not isinstance(prefix, str) or not all(map(NAME.fullmatch, prefix.removesuffix("/").split("/"))):
        raise InputError(f"prefix={prefix!r} is not valid: use up to 100 letters, digits, spaces and the marks _ - .")
    return prefix.removesuffix("/")


def overall_values(report: Report, overall: Mapping[str, Any], prefix: str | None) -> dict[str, float]:
    """The `all` entry, and the counts that show a gate how much of the table it stands for."""
    counts = {
        joined(prefix, sample, "all", key): counts[name]
        for sample, counts in report.counts.items()
        for key, name in (("rows", "scored"), ("missingForecast", "missingForecast"))
        if counts["rows"]
    }
    return counts | _entry_values(overall, "all", prefix)


def curve_values(report: Report, accuracy: Mapping[str, Any], prefix: str | None) -> Iterator[tuple[dict, int]]:
    """The values of each bin and of each step ahead, with the step at which they are drawn."""
    last_steps = {one.name: one.last for one in report.bins}
    for entry in _thinned(accuracy["bin"]):
        yield _entry_values(entry, "bin", prefix), last_steps[entry["name"]]
    for entry in _thinned(accuracy["samplesAhead"]):
        yield _entry_values(entry, "samplesAhead", prefix), int(entry["name"])


def keyed_slices(report: Report, prefix: str | None) -> pd.DataFrame:
    """Every segment and level, with the start of its keys. Of each column, only the largest segments have keys."""
    slices = report.slices()
    if slices.empty:
        return slices
    keys = pd.Series(None, slices.index, object)
    segments, levels = slices[slices["kind"] == "by"], slices[slices["kind"] == "level"]
    columns = key_parts(segments["column"].unique())
    for column, rows in segments.groupby("column", sort=False):
        largest = rows.sort_values("rows", ascending=False, kind="stable").groupby("sample").head(MOST_SEGMENTS)
        values = [None if pd.isna(value) else value for value in largest["value"]]
        parts = key_parts(values)
        keys[largest.index] = [joined("by", columns[column], parts[value]) for value in values]
    for row, name in levels["value"].items():
        keys[row] = joined("level", *(key_parts([part])[part] for part in name.split("/")))
    starts = [
        key and joined(prefix, sample, key) for sample, key in zip(slices["sample"], keys.fillna(""), strict=True)
    ]
    return slices.assign(**{SLICE_KEY: [start or None for start in starts]})


def slice_values(report: Report, slices: pd.DataFrame) -> dict[str, float]:
    """The leading metrics of the slices that have keys."""
    if slices.empty:
        return {}
    leading = [metric.name for metric in report.metrics if metric.headline or metric in report.headline]
    names = [name for name in ("rows", *leading) if name in slices]
    keyed = slices.dropna(subset=SLICE_KEY).set_index(SLICE_KEY)[names]
    values = {joined(start, name): float(value) for name in names for start, value in keyed[name].items()}
    return {key: value for key, value in values.items() if np.isfinite(value) and len(key) <= LONGEST_KEY}


def key_parts(texts: Iterable[str | None]) -> dict[str | None, str]:
    """A different part of a key for each of a user's texts.

    Plain words stand as they are. Any other text keeps what it can and gains a digest: `R&D` is `R_D.` and 8 digits.
    So do texts that differ only in case or accents, which MySQL takes for one key.
    """
    distinct = list(dict.fromkeys(texts))
    alike = Counter(_folded(text) for text in distinct if text)
    return {text: text if text and _is_plain(text) and alike[_folded(text)] == 1 else _coded(text) for text in distinct}


def _is_plain(text: str) -> bool:
    looks_coded = re.search(rf"\.[0-9a-f]{{{_DIGEST}}}$", text, re.IGNORECASE)
    return bool(NAME.fullmatch(text)) and len(text) <= _LONGEST_PART and text == text.strip() and not looks_coded


def _coded(text: str | None) -> str:
    readable = re.sub(r"[^\w-]+", "_", text or "empty")[: _LONGEST_PART - _DIGEST - 1]
    return f"{readable}.{hashlib.sha256(ascii(text).encode()).hexdigest()[:_DIGEST]}"


def _folded(text: str) -> str:
    return "".join(
        letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter)
    ).casefold()


def _entry_values(entry: Mapping[str, Any], section: str, prefix: str | None) -> dict[str, float]:
    """An entry's defined values. The confusion matrix gives a key for each count."""
    return {
        joined(prefix, sample, section, key): number
        for sample in SAMPLES
        for name, value in (entry[sample] or {}).items()
        for key, number in (value if isinstance(value, dict) else {name: value}).items()
        if number is not None
    }


def _thinned(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = np.linspace(0, len(entries) - 1, min(len(entries), MOST_POINTS)).round().astype(int)
    return [entries[index] for index in kept]
