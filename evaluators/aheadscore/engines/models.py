"""Which models some input holds: the columns or the rows of one table, or a dict of tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.prepare.columns import find_models
from aheadscore.read import open_source

MAX_MODELS = 500


class Models(NamedTuple):
    """For each model: its name, and its `forecasts` and `forecast_cols` for `open_job`."""

    names: list[str]
    tables: list[Any]
    columns: list[str | None]
    actuals: Any
    """For `open_job` too, since a stream can be opened only once."""


def list_models(
    forecasts: Any, actuals: Any, options: Options, baseline: str | None = None, every: bool = False
) -> Models:
    """A `baseline` that is a column is one of the models, whether or not `forecast_col` names it.

    With `every`, a column with a usual name such as `forecast` is one model among others, and not the only one.
    """
    if isinstance(forecasts, Mapping):
        found = Models(list(map(str, forecasts)), list(forecasts.values()), [None] * len(forecasts), actuals)
    else:
        source = open_source(forecasts, options)
        actuals = None if actuals is None else open_source(actuals, options, "actuals")
        models = find_models(source, options, actuals or False, taking="all" if every else "several")
        names = [model.name or "forecast" for model in models]
        if baseline in source.columns and baseline not in names and not models[0].model:
            names.append(baseline)
        columns: list[str | None] = [*names] if len(names) > 1 else [None]
        found = Models(names, [source] * len(names), columns, actuals)
    if not 0 < len(found.names) <= MAX_MODELS:
        raise InputError(
            f"There are {len(found.names):,} models, and from 1 to the limit of {MAX_MODELS} can be scored at once. "
            "Name those that you want: forecast_col=[...]."
        )
    return found
