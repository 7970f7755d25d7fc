"""Columns of a few distinct labels: classes, which sample a row is in, and which revision."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array, fill
from aheadscore.errors import Answer, BadRows, Check, Doubt, InputError, listing, plural
from aheadscore.options import Options
from aheadscore.read.base import Source
from aheadscore.read.cells import label_text
from aheadscore.table.numbering import encode

SAMPLES = {
    "insample": True,
    "train": True,
    "training": True,
    "outofsample": False,
    "test": False,
    "testing": False,
    "production": False,
}
_DAY_OR_MONTH = re.compile(r"(?<!\d)\d\d?[-/.]\d\d?[-/.](19|20)\d\d(?!\d)")
"""A date within other text, whose day may come first or second."""
NO_CLASS = ("pending", "unknown", "open", "draw", "tie")
MOST_SPELLINGS = 24
MOST_LABELS = 4  # enough to show that there are too many


def _encoded(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    return encode(column.cast(pa.int8()) if pa.types.is_boolean(column.type) else column)


def _distinct(column: pa.ChunkedArray) -> tuple[Array, list[str | None]]:
    codes, values = _encoded(column)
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


def count_classes(column: pa.ChunkedArray) -> Counter[Any]:
    """How often each value occurs, if there are few enough to be spellings of three classes."""
    codes, values = _encoded(column)
    counts = zip(values.to_pylist(), np.bincount(codes).tolist(), strict=True) if len(values) <= MOST_SPELLINGS else ()
    return Counter(
        {value: count for value, count in counts if value is not None and value == value and label_text(value)}
    )


def refuse_a_third_class(classes: Mapping[Any, int], source: Source, column: str, positive: object) -> None:
    """Refuse one odd label beside two classes, such as a drawn game, and show the way to leave it out."""
    counts: Counter[str] = Counter()
    for value, count in classes.items():
        counts[label_text(value)] += count
    if len(counts) != 3:
        return
    usual = {"0", "1"} if positive is None else {label_text(positive)}
    odd = min(counts, key=lambda label: (label in usual, label not in NO_CLASS, counts[label], label))
    other = max(counts, key=lambda label: (label not in usual and label != odd, counts[label], label))
    place = source.place_of(column, lambda cells: _has_label(cells, odd))

    def without(label: str) -> Answer:
        kept = sorted((_as_typed(value) for value in classes if label_text(value) != label), key=str)
        return {"where": {**(source.options.where or {}), column: kept}}

    # The rarest need not be the odd one: most labels may still be pending.
    raise Doubt(
        f"Classification is of two classes, but {plural(counts[odd], 'row')} of {column!r} "
        f"{'has' if counts[odd] == 1 else 'have'} a third label, {odd!r}{f', first in {place}' if place else ''}.",
        "Leave such rows out with the option where, or give them one of the two classes.",
        [without(label) for label in (odd, other) if label not in usual],
    )


def _has_label(column: pa.ChunkedArray, label: str) -> pa.Array:
    codes, labels = _distinct(column)
    return pa.array(np.array([own == label for own in labels], bool)[codes])


def _as_typed(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def check_classes(labels: frozenset[str], positive: object, classes: Mapping[Any, int] | None = None) -> None:
    """The counts of the `classes` tell which to propose as positive: the rarer, unless one is a yes."""
    shown = listing(sorted(labels)[:MOST_LABELS])
    if len(labels) > 2:
        raise InputError(
            f"Classification is of two classes, but the labels include {shown}. "
            "Merge them into two, or use task='forecasting' for numbers."
        )
    if positive is None and not (labels <= {"0", "1"} or labels <= {"-1", "1"}):
        counts = {label_text(value): count for value, count in (classes or {}).items()}
        likeliest = sorted(
            labels, key=lambda label: (label not in ("yes", "y", "positive"), counts.get(label, 0), label)
        )
        finding = f"The labels are {shown}, and it is not known which the scores are for."
        raise Doubt(finding, "Name it with positive=...", [{"positive": label} for label in likeliest])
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
        are_numbers = all(map(str.isdigit, filter(None, labels)))
        raise BadRows(
            Check.SAMPLES,
            f"[has|have] a value in {name!r} that is neither inSample nor outOfSample",
            np.count_nonzero(unknown[codes]),
            (repr(label or "") for label, bad in zip(labels, unknown, strict=True) if bad),
            "Say what each means with sample_values=...",
            [*([{"draw_col": name}] if are_numbers else []), *([options.ignoring(name)] if unknown.all() else [])],
        )
    return np.array([known[_plain(label or "")] for label in labels], bool)[codes], frozenset()


def _plain(label: str) -> str:
    return re.sub(r"(?<=[a-z])[ _-]", "", label_text(label))


def rank_vintages(column: pa.ChunkedArray, name: str) -> Array:
    """Each row's place among the revisions. An empty cell is before them all."""
    codes, distinct = encode(column)
    values = distinct.to_pylist()
    given = [code for code, value in enumerate(values) if value is not None and value == value]
    if texts := sorted(value for value in values if isinstance(value, str)):
        orders = [[order(value or "") for value in values] for order in _orders_of(texts)]
        if len({tuple(sorted(given, key=own.__getitem__)) for own in orders}) != 1:
            raise InputError(
                f"The vintages in {name!r} have {'two possible orders' if orders else 'no order'}: they include "
                f"{listing(texts, 4)}. Write them as dates or as whole numbers."
            )
        values = orders[0]
    ranks = np.full(len(values), -1)
    ranks[sorted(given, key=values.__getitem__)] = np.arange(len(given))
    return ranks[codes]


def _orders_of(texts: list[str]) -> list[Callable[[str], Any]]:
    """The ways in which names that differ only in their numbers may be meant to rise. v10 is after v9."""

    def forwards(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)]

    def backwards(text: str) -> list[int]:
        return forwards(text)[::-1]

    def all_like(pattern: str) -> bool:
        return all(re.fullmatch(pattern, text, re.IGNORECASE) for text in texts)

    def as_number(text: str) -> float:
        return float(text.replace(",", ".") or "nan")

    if all_like(r"-?\d+([.,]\d+)?"):  # 1.10 is a version, as no program would write that number beside 1.9
        decimals = {len(re.split("[.,]", f"{text}.")[1]) for text in texts} - {0}
        is_version = any(re.search(r"\.\d+0$", text) for text in texts)
        return [as_number] if len(decimals) < 2 else [forwards] if is_version else [as_number, forwards]
    if len({re.sub(r"\d+", "", text).casefold() for text in texts}) > 1 or any(map(_DAY_OR_MONTH.search, texts)):
        return []
    if all_like(r"\D*\d\d?\D+(19|20)\d\d\D*|(.*\W)?[qh]\d\D+\d\d"):  # 01/2024, or Q1 24
        return [backwards]
    return [forwards, backwards] if all_like(r"\D*\d\d?[-/ ]\D*\d\d") else [forwards]
