"""Which models some input holds: the columns of one table, or a dict of tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.prepare.columns import model_columns
from aheadscore.read import open_source

MAX_MODELS = 500


class Models(NamedTuple):
    """For each model: its name, and its `forecasts` and `forecast_cols` for `open_job`."""

    names: list[str]
    tables: list[Any]
    columns: list[str | None]


def list_models(forecasts: Any, has_actuals: bool, options: Options, baseline: str | None = None) -> Models:
    """A `baseline` that is a column is one of the models, whether or not `forecast_col` names it."""
    if isinstance(forecasts, Mapping):
        found = Models(list(map(str, forecasts)), list(forecasts.values()), [None] * len(forecasts))
    else:
        source = open_source(forecasts, options)
        names = list(dict.fromkeys(options.forecast_cols)) or model_columns(source, options, has_actuals)
        if baseline in source.columns and baseline not in names:
            names.append(baseline)
        single = len(names) < 2 or options.quantile_cols  # named quantiles belong to one model, so reading asks which
        found = (
            Models(names[:1] or ["forecast"], [source], [None])
            if single
            else Models(names, [source] * len(names), [*names])
        )
    if not 0 < len(found.names) <= MAX_MODELS:
        raise InputError(
            f"There are {len(found.names):,} models, and from 1 to the limit of {MAX_MODELS} can be scored at once. "
            "Name those that you want: forecast_col=[...]."
        )
    return found
