"""Call a loaded model with the columns that it expects.

This file also runs as a script inside a model's own environment, so it imports nothing from aheadscore.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

UNNAMED = "output "  # followed by its position, the name of an output column that has none


class Unfit(ValueError):
    """The table and the model do not fit together."""


def call(model: Any, table: pd.DataFrame, keys: Sequence[str], probabilities: bool) -> pd.DataFrame:
    """The model's output, a row for each row of the table. A classifier's probabilities are named after its classes.

    `keys` are the table's columns that identify a row.
    """
    estimator = _estimator(model)
    inputs = _inputs(model, estimator, table, keys)
    if probabilities and hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_"):
        return pd.DataFrame(estimator.predict_proba(inputs), columns=[str(label) for label in estimator.classes_])
    try:
        return _as_frame(model.predict(inputs.copy()), inputs.index)
    except MlflowException as error:
        if not error.message.startswith("Failed to enforce schema"):
            raise
        raise Unfit(
            f"The features do not fit the model's signature. {error.message.rpartition('Error: ')[2]}"
        ) from None


def _estimator(model: Any) -> Any:
    """The library's own object, whose pyfunc wrapper knows neither its columns nor its probabilities."""
    try:
        return model.get_raw_model()
    except (AttributeError, NotImplementedError):
        return None


def _inputs(model: Any, estimator: Any, table: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    schema = model.metadata.get_input_schema() if hasattr(model, "metadata") else None
    if schema and schema.has_input_names():
        given = {*table.columns, *table.index.names}
        specs = [spec for spec in schema.inputs if spec.name in given or getattr(spec, "required", True)]
        inputs = _named(table, [spec.name for spec in specs])
        numbers = [spec for spec in specs if spec.type.name in ("float", "double", "integer", "long")]
        return inputs.assign(**{spec.name: _as_declared(inputs[spec.name], spec.type.to_numpy()) for spec in numbers})
    if (names := getattr(estimator, "feature_names_in_", None)) is not None:
        return _named(table, list(names))
    width = getattr(estimator, "n_features_in_", None)
    if schema and schema.is_tensor_spec() and len(shape := schema.inputs[0].shape) == 2 and shape[1] > 0:
        width = shape[1]
    if width is None or width == table.shape[1]:
        return table
    others = table.drop(columns=list(keys), errors="ignore")
    if width != others.shape[1]:
        raise Unfit(
            f"The model takes {width} unnamed columns and the table has {others.shape[1]}: {list(others.columns)}. "
            "Log the model with a signature that names its columns."
        )
    return others


def _as_declared(values: pd.Series, kind: np.dtype) -> pd.Series:
    """MLflow insists on the signature's type of number, and a file does not say which type it holds."""
    with suppress(TypeError, ValueError):
        numbers = pd.to_numeric(values)
        if kind.kind == "f" or (numbers.astype(kind) == numbers).all():
            return numbers.astype(kind)
    return values


def _named(table: pd.DataFrame, names: list[Any]) -> pd.DataFrame:
    levels = [name for name in names if name in table.index.names and name not in table.columns]
    table = table.reset_index(levels) if levels else table
    if missing := [name for name in names if name not in table.columns]:
        raise Unfit(
            f"The model expects the columns {missing}, which are not among the features {list(table.columns)}. "
            "Add them to the table. The column of actuals is never shown to a model."
        )
    return table[names]


def _as_frame(output: Any, rows: pd.Index) -> pd.DataFrame:
    frame = pd.DataFrame([output] if np.isscalar(output) else output)
    if len(frame) != len(rows):
        raise Unfit(
            f"The model returned {len(frame):,} rows for {len(rows):,}. It must return one forecast for each row. "
            "Otherwise run it yourself and score its table of forecasts."
        )
    labelled = isinstance(output, (pd.Series, pd.DataFrame)) and frame.index.names == rows.names
    if labelled and rows.is_unique and rows.isin(frame.index).all():
        frame = frame.reindex(rows)
    unnamed = list(frame.columns) == list(range(frame.shape[1]))
    frame.columns = [f"{UNNAMED}{name}" if unnamed else str(name) for name in frame.columns]
    return frame.reset_index(drop=True)


def _serve(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text(encoding="utf-8"))
    model = mlflow.pyfunc.load_model(request.pop("model"))
    try:
        call(model, pd.read_parquet(folder / "table.parquet"), **request).to_parquet(folder / "output.parquet")
    except Unfit as fault:
        (folder / "unfit.txt").write_text(str(fault), encoding="utf-8")


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
