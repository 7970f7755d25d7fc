"""What was chosen in reading a table, in one line for every output to show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from aheadscore.errors import listing

_PARTS = (
    "series",
    "id",
    "time",
    "calendar",
    "hour",
    "origin",
    "step",
    "fold",
    "actual",
    "vintage",
    "forecast",
    "model",
    "draws",
)
_ALWAYS = ("series", "time", "origin")
_STEPS = {
    "one-ahead": "Each row is one step ahead.",
    "from-start": "Steps count from each forecast's first row.",
    "day-ahead": "Steps count from the start of each day.",
}


def what_was_chosen(settings: Mapping[str, Any], counts: Mapping[str, Mapping[str, int]] | None = None) -> str:
    """The columns that played each part, and the rows taken as out-of-sample, from a report's settings and counts."""
    sentences = [f"Columns: {_parts(settings['columns'], _ALWAYS)}."]
    if actuals := settings.get("actuals_columns"):
        sentences.append(f"In the actuals: {_parts(actuals, ())}.")
    if settings.get("steps") and not (settings["columns"].get("origin") or settings["columns"].get("step")):
        sentences.append(_STEPS[settings["steps"]])
    if weight := settings.get("weight_col"):
        sentences.append(f"Rows are weighted by {weight!r}.")
    if where := settings.get("where"):
        sentences.append(
            f"Only rows where {' and '.join(f'{name!r} is {listing(own)}' for name, own in where.items())}."
        )
    return " ".join([*sentences, f"Out-of-sample: {_out_of_sample(settings, counts)}."])


def with_models(settings: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """The first model's settings, naming all the models if they are a table's columns or rows, and not tables."""
    columns = settings["columns"]
    named = {part: names for part in ("forecast", "model") if columns.get(part) == names[0]}
    return {**settings, "columns": {**columns, **named}}


def _parts(columns: Mapping[str, Any], always: tuple[str, ...]) -> str:
    parts = []
    for part in _PARTS:
        if names := columns.get(part):
            parts.append(f"{part} {' + '.join(map(repr, [names] if isinstance(names, str) else names))}")
        elif part in always:
            parts.append(f"no {part}")
    if quantiles := columns.get("quantiles"):
        parts.append(f"quantiles {listing(quantiles.values(), most=4)}")
    return ", ".join(parts)


def _out_of_sample(settings: Mapping[str, Any], counts: Mapping[str, Mapping[str, int]] | None) -> str:
    sample, train_end = settings["columns"].get("sample"), settings.get("train_end")
    if counts is not None and not any(counts["outOfSample"].values()):
        return "no rows"
    if counts is not None and not any(counts["inSample"].values()):
        return "all rows"
    if sample and train_end is None:
        return f"as {sample!r} says"
    if train_end is not None:
        return f"rows after {train_end}"
    return "all rows" if counts is None else "rows after the model's training"
