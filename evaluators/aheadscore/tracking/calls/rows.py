"""Models that give one forecast for each row of features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from .forecasters import needs_horizon
from .pyfunc import Unfit, as_table, expected_inputs, predict, raw_model


def predict_rows(model: Any, table: pd.DataFrame, keys: Sequence[str], probabilities: bool) -> pd.DataFrame:
    """The model's output, a row for each row of the table. A classifier's probabilities are named after its classes.

    `keys` are the table's columns that identify a row.
    """
    if needs_horizon(model):
        raise Unfit("This model forecasts from a history, not row by row. Backtest it by giving a horizon: horizon=48.")
    estimator, inputs = raw_model(model), expected_inputs(model, table, keys)
    if probabilities and hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_"):
        return pd.DataFrame(estimator.predict_proba(inputs), columns=[str(label) for label in estimator.classes_])
    output = predict(model, inputs.copy())
    frame, rows = as_table(output), inputs.index
    if len(frame) != len(rows):
        raise Unfit(
            f"The model returned {len(frame):,} rows for {len(rows):,}. It must return one forecast for each row. "
            f"If it forecasts from a history, backtest it by giving a horizon: horizon=..."
        )
    labelled = isinstance(output, (pd.Series, pd.DataFrame)) and frame.index.names == rows.names
    if labelled and rows.is_unique and rows.isin(frame.index).all():
        frame = frame.reindex(rows)
    indexed_keys = [name for name in keys if name in frame.index.names and name not in frame.columns]
    return (frame.reset_index(indexed_keys) if indexed_keys else frame).reset_index(drop=True)
