"""What a column holds. Its type tells or, for text, cells from all over the table do."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pyarrow as pa

from aheadscore.options import Options
from aheadscore.read.cells import Cells, count, is_number_list, is_numeric, is_text, matches, plain, plain_type, tidy
from aheadscore.read.number_text import looks_numeric
from aheadscore.read.time_text import looks_dated
from aheadscore.read.values import without_missing

Contents = Literal["numbers", "flags", "dates", "text", "lists", "other"]
MOST_EXAMPLES = 2_000


def contents_of_type(kind: pa.DataType) -> Contents | None:
    """None where only the cells can tell."""
    kind = plain_type(kind)
    if is_text(kind) or pa.types.is_null(kind):
        return None
    if is_numeric(kind):
        return "flags" if pa.types.is_boolean(kind) else "numbers"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "dates"
    return "lists" if is_number_list(kind) else "other"


def contents_of(examples: Cells, options: Options) -> Contents:
    """What most of the different values are, so that a placeholder counts once. An empty column counts as numbers."""
    if not len(examples) or not is_text(examples.type):
        return contents_of_type(examples.type) or "numbers"
    examples = examples.unique()
    if 2 * count(matches(examples, "true|false")) > len(examples):
        return "flags"
    return "numbers" if looks_numeric(examples) else "dates" if looks_dated(examples, options) else "text"


def examples_among(cells: Cells, options: Options) -> Cells:
    """Some of the filled cells, from first to last. They are drawn by lot, so that no rhythm of the rows hides any."""

    def filled(some: Cells) -> Cells:
        some = plain(some)
        return (without_missing(tidy(some), options.missing_values) if is_text(some.type) else some).drop_null()

    def drawn(some: Cells) -> Cells:
        if len(some) <= MOST_EXAMPLES:
            return some
        return some.take(np.sort(np.random.default_rng(0).integers(0, len(some), MOST_EXAMPLES)))

    found = filled(drawn(cells))
    return found if 2 * len(found) > min(len(cells), MOST_EXAMPLES) else drawn(filled(cells))
