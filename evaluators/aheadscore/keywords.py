"""The options as keyword arguments, so that editors complete them and notebooks list them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta, tzinfo
from typing import Any, Literal, TypedDict, TypeVar

from aheadscore.options import Options, options_by_purpose

Function = TypeVar("Function", bound=Callable[..., Any])


class OptionKeywords(TypedDict, total=False):
    """What a caller may pass for each field of `Options`. Editors read this, as they cannot run `shows_options`."""

    series_col: str | Sequence[str] | None
    time_col: str | Sequence[str] | None
    origin_col: str | None
    step_col: str | None
    actual_col: str | None
    forecast_col: str | Sequence[str] | None
    id_col: str | None
    ignore_cols: str | Sequence[str] | None
    model_col: str | None
    quantile_cols: Mapping[float, str] | None
    quantile_col: str | None
    level: float | None
    draw_col: str | None
    step_cols: str | None
    freq: int | str | timedelta | Any
    timezone: str | tzinfo | None
    steps: Literal["one-ahead", "from-start", "day-ahead"] | None
    first_step: int | None
    gap: int | None
    aggregate: Literal["sum", "mean"] | None
    stamp: Literal["start", "end"] | None
    where: Mapping[str, Any] | None
    train_end: Any
    sample_col: str | None
    sample_values: Mapping[Any, Literal["inSample", "outOfSample"]] | None
    absent: Literal["zero"] | None
    totals: Literal["drop", "keep"] | None
    vintage_col: str | None
    metrics: Any
    season: int | None
    scale: Literal["history", "window", "first-sale"] | None
    bins: int | Sequence[int] | Literal["calendar"] | None
    baseline_col: str | None
    by: str | Sequence[str] | None
    weight_col: str | None
    hierarchy: Sequence[Sequence[str]] | None
    task: Literal["forecasting", "classification"] | None
    positive: Any
    threshold: float | None
    date_format: str | None
    decimal: Literal[".", ","] | None
    missing_values: str | Sequence[str] | None
    encoding: str | None
    sheet: str | None


def shows_options(function: Function) -> Function:
    """Spell out a function's `**options` in its signature and its docstring, for `help` and notebooks."""
    signature = inspect.signature(function)
    own = {name: each for name, each in signature.parameters.items() if each.kind != each.VAR_KEYWORD}
    options = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
        for name, field in Options.model_fields.items()
        if name not in own
    ]
    function.__signature__ = signature.replace(parameters=[*own.values(), *options])  # type: ignore[attr-defined]
    sections = [
        "\n".join([f"{purpose}:", *(f"    {name}: {Options.model_fields[name].description}" for name in names)])
        for purpose, names in options_by_purpose().items()
    ]
    function.__doc__ = "\n\n".join([inspect.cleandoc(function.__doc__ or ""), *sections])
    return function
