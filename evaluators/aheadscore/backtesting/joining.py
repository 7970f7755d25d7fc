"""The tables of several models as one, with the models in columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from aheadscore.columns import find_models
from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read import open_source


def side_by_side(
    tables: Mapping[str, pd.DataFrame], options: Options, keys: Sequence[str], sample: str
) -> pd.DataFrame:
    """A row for each of the `keys`, which include the actual. A row is in-sample if it is so for any of the models."""
    own = [_under_name(name, table.drop(columns=sample, errors="ignore"), options) for name, table in tables.items()]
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
    return joined


def _under_name(name: str, table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The point forecast as `name`, and each quantile as `name-q-10`. Of several models, each is `name/model`."""
    models = find_models(open_source(table, options, f"forecasts of {name!r}"), options, taking="all")
    columns: dict[str, str] = {}
    for model in models:
        if model.draws or model.in_rows or model.model:
            raise InputError(f"The forecasts of {name!r} do not fit in one column. Backtest that model by itself.")
        own = name if len(models) == 1 else f"{name}/{model.name}"
        columns |= {own: model.forecast} if model.forecast else {}
        for probability, column in model.quantiles.items():
            columns[f"{own}-q-{probability if probability < 0.01 else 100 * probability:g}"] = column
    return pd.DataFrame({new: table[old].to_numpy() for new, old in columns.items()})
