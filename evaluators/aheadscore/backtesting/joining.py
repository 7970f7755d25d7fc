"""The tables of several models as one, with the models in columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from aheadscore.columns import find_models
from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read import open_source
from aheadscore.table import carried


def side_by_side(
    tables: Mapping[str, pd.DataFrame], options: Options, keys: Sequence[str], sample: str
) -> tuple[pd.DataFrame, set[str]]:
    """A row for each of the `keys`, which include the actual, and the names of the models.

    A row is in-sample if it is so for any of the models.
    """
    named = [_under_name(name, table.drop(columns=sample, errors="ignore"), options) for name, table in tables.items()]
    own, names = zip(*named, strict=True)
    rows = pd.concat([table[list(keys)] for table in tables.values()], ignore_index=True)
    numbers = rows.groupby(list(keys), sort=False, dropna=False, observed=True).ngroup().to_numpy()
    joined = rows.take(np.unique(numbers, return_index=True)[1]).reset_index(drop=True)
    places = np.split(numbers, np.cumsum([len(table) for table in tables.values()])[:-1])
    trained = [
        at[table[sample] == "inSample"] for at, table in zip(places, tables.values(), strict=True) if sample in table
    ]
    if trained:
        later = ~np.isin(joined.index, np.concatenate(trained))
        joined.insert(len(keys) - 1, sample, pd.Categorical.from_codes(later * 1, ["inSample", "outOfSample"]))
    joined = pd.concat([joined, *(values.set_axis(at) for at, values in zip(places, own, strict=True))], axis=1)
    if len(repeated := joined.columns[joined.columns.duplicated()]):
        raise InputError(f"A model is named {repeated[0]!r}, as another column of the table is. Rename it.")
    return joined, set().union(*names)


def names_in(table: pd.DataFrame, history: pd.DataFrame) -> set[str | None]:
    """The models that `rank` would find in a joined table."""
    source = open_source(table, Options(), "forecasts")
    options, actuals = carried.with_options(source, history, Options(), partial(open_source, role="actuals"))
    options = options.model_copy(update={"task": "forecasting", "baseline_col": None})  # so that only names count
    return {model.name for model in find_models(source, options, actuals or False, taking="all")}


def _under_name(name: str, table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, list[str]]:
    """The point forecast as `name`, and each quantile as `name-q-10`. Of several models, each is `name/model`."""
    models = find_models(open_source(table, options, f"forecasts of {name!r}"), options, taking="all")
    columns: dict[str, str] = {}
    names = [name] if len(models) == 1 else [f"{name}/{model.name}" for model in models]
    for own, model in zip(names, models, strict=True):
        if model.draws or model.in_rows or model.model:
            raise InputError(f"The forecasts of {name!r} do not fit in one column. Backtest that model by itself.")
        columns |= {own: model.forecast} if model.forecast else {}
        for probability, column in model.quantiles.items():
            columns[f"{own}-q-{probability if probability < 0.01 else 100 * probability:g}"] = column
    return pd.DataFrame({new: table[old].to_numpy() for new, old in columns.items()}), names
