"""Columns of a few distinct labels: classes, and which sample a row is in."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array, fill
from aheadscore.errors import BadRows, Check, InputError, listing, plural
from aheadscore.options import Options
from aheadscore.prepare.series import encode

SAMPLES = {
    "insample": True,
    "train": True,
    "training": True,
    "outofsample": False,
    "test": False,
    "testing": False,
    "production": False,
}
MOST_SPELLINGS = 24
MOST_LABELS = 4  # enough to show that there are too many


def label_text(value: object) -> str:
    """One spelling for a label, so that True, 1, 1.0 and "1" are the same class, as are "OK" and "ok"."""
    text = str(value).strip().casefold()
    return {"true": "1", "false": "0"}.get(text) or re.sub(r"^(-?\d+)\.0*$", r"\1", text)


def _distinct(column: pa.ChunkedArray) -> tuple[Array, list[str | None]]:
    codes, values = encode(column.cast(pa.int8()) if pa.types.is_boolean(column.type) else column)
    return codes, [
        None if value is None or value != value else label_text(value) or None for value in values.to_pylist()
    ]


def decode_classes(column: pa.ChunkedArray, positive: object) -> tuple[Array, frozenset[str]]:
    """1 for the positive class, 0 for any other and NaN for none, and a few of the labels met."""
    codes, labels = _distinct(column)
    wanted = "1" if positive is None else label_text(positive)
    table = np.array([np.nan if label is None else label == wanted for label in labels], np.float64)
    met = sorted({label for label in labels if label is not None})[:MOST_LABELS]
    return fill(len(codes), np.float64, lambda block: table.take(codes[block])), frozenset(met)


def count_classes(column: pa.ChunkedArray) -> dict[Any, int]:
    """How often each value occurs, if there are few enough to be spellings of three classes."""
    codes, values = encode(column.cast(pa.int8()) if pa.types.is_boolean(column.type) else column)
    counts = zip(values.to_pylist(), np.bincount(codes).tolist(), strict=True) if len(values) <= MOST_SPELLINGS else ()
    return {value: count for value, count in counts if value is not None and value == value and label_text(value)}


def refuse_a_third_class(
    classes: Mapping[Any, int], column: str, positive: object, place_of: Callable[[str], str | None]
) -> None:
    """One odd label beside two classes, such as a drawn game, is shown with the way to leave it out."""
    counts: Counter[str] = Counter()
    for value, count in classes.items():
        counts[label_text(value)] += count
    if len(counts) != 3:
        return
    usual = {"0", "1"} if positive is None else {label_text(positive)}
    odd = min(counts, key=lambda label: (label in usual, counts[label], label))
    other = max(counts, key=lambda label: (label not in usual and label != odd, counts[label], label))
    place = place_of(odd)

    def without(label: str) -> str:
        kept = sorted((_as_typed(value) for value in classes if label_text(value) != label), key=str)
        return f"where={ {column: kept}!r}"

    # The rarest need not be the odd one: most labels may still be pending.
    instead = "" if other in usual else f" If it is {other!r} that is no class, use {without(other)}."
    raise InputError(
        f"Classification is of two classes, but {plural(counts[odd], 'row')} of {column!r} "
        f"{'has' if counts[odd] == 1 else 'have'} a third label, {odd!r}{f', first in {place}' if place else ''}. "
        f"Leave such rows out with {without(odd)}, or give them one of the two classes.{instead}"
    )


def has_label(column: pa.ChunkedArray, label: str) -> pa.Array:
    codes, labels = _distinct(column)
    return pa.array(np.array([own == label for own in labels], bool)[codes])


def _as_typed(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def check_classes(labels: frozenset[str], positive: object) -> None:
    shown = listing(sorted(labels)[:MOST_LABELS])
    if len(labels) > 2:
        raise InputError(
            f"Classification is of two classes, but the labels include {shown}. "
            "Merge them into two, or use task='forecasting' for numbers."
        )
    if positive is None and not (labels <= {"0", "1"} or labels <= {"-1", "1"}):
        raise InputError(f"The labels are {shown}. Say which class the scores are for with positive=...")
    if positive is not None and len(labels) == 2 and label_text(positive) not in labels:
        raise InputError(f"positive={positive!r} is not one of the labels, which are {shown}.")


def decode_samples(
    column: pa.ChunkedArray, name: str, options: Options, coded: bool
) -> tuple[Array | None, frozenset[str]]:
    """Whether each row is in-sample. A column of `coded` integers says nothing, and its codes are returned."""
    codes, labels = _distinct(column)
    if coded and not options.sample_values and all(label and label.isdigit() for label in labels):
        return None, frozenset(filter(None, labels))
    known = SAMPLES | {_plain(label): side == "inSample" for label, side in (options.sample_values or {}).items()}
    unknown = np.array([_plain(label or "") not in known for label in labels], bool)
    if unknown.any():
        raise BadRows(
            Check.SAMPLES,
            f"[has|have] a value in {name!r} that is neither inSample nor outOfSample",
            np.count_nonzero(unknown[codes]),
            (repr(label or "") for label, bad in zip(labels, unknown, strict=True) if bad),
            "Say what each means: sample_values={'...': 'inSample', ...}."
            + (f" If it numbers draws, pass draw_col={name!r}." if all(map(str.isdigit, filter(None, labels))) else ""),
        )
    return np.array([known[_plain(label or "")] for label in labels], bool)[codes], frozenset()


def _plain(label: str) -> str:
    return re.sub(r"(?<=[a-z])[ _-]", "", label_text(label))
