"""What goes into a pyfunc, and what comes out."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

UNNAMED = "output "  # followed by its position, the name of an output column that has none


class Unfit(ValueError):
    """The table and the model do not fit together."""


def predict(model: Any, inputs: pd.DataFrame, **params: Any) -> Any:
    from mlflow.exceptions import MlflowException

    try:
        return model.predict(inputs, params=params) if params else model.predict(inputs)
    except MlflowException as error:
        if not error.message.startswith("Failed to enforce schema"):
            raise
        raise Unfit(
            f"The features do not fit the model's signature. {error.message.rpartition('Error: ')[2]}"
        ) from None


def as_table(output: Any) -> pd.DataFrame:
    """Any output as a frame whose columns are named by text."""
    output = output.to_pandas() if hasattr(output, "to_pandas") else output
    try:
        frame = pd.DataFrame([output] if np.isscalar(output) else output)
    except (TypeError, ValueError):
        frame = pd.DataFrame()
    if frame.columns.empty or not frame.columns.is_unique:
        raise Unfit(f"Expected a table or a sequence of forecasts, but the model returned {repr(output)[:200]}.")
    unnamed = list(frame.columns) == list(range(frame.shape[1]))
    return frame.set_axis([f"{UNNAMED}{name}" if unnamed else str(name) for name in frame.columns], axis=1)


def is_unnamed(output: pd.DataFrame) -> bool:
    return all(name.startswith(UNNAMED) for name in output.columns)


def raw_model(model: Any) -> Any:
    """The library's own object, whose pyfunc wrapper knows neither its columns nor its probabilities."""
    try:
        return model.get_raw_model()
    except (AttributeError, NotImplementedError):
        return None


def wrapped_objects(model: Any) -> list[Any]:
    """What may be the library's own object in a pyfunc. The wrappers of sktime and MLForecast do not hand it out."""
    return [raw_model(model), *getattr(getattr(model, "_model_impl", None), "__dict__", {}).values()]


def input_schema(model: Any) -> Any:
    return model.metadata.get_input_schema() if hasattr(model, "metadata") else None


def expected_inputs(model: Any, table: pd.DataFrame, keys: Sequence[str] = ()) -> pd.DataFrame:
    """The columns of the model's signature, else those that it was fitted on, else all. `keys` identify a row."""
    schema, estimator = input_schema(model), raw_model(model)
    if schema and schema.has_input_names():
        given = {*table.columns, *table.index.names}
        specs = [spec for spec in schema.inputs if spec.name in given or getattr(spec, "required", True)]
        inputs = named(table, [spec.name for spec in specs])
        return inputs.assign(**{spec.name: _as_declared(inputs[spec.name], spec.type) for spec in specs})
    if (names := getattr(estimator, "feature_names_in_", None)) is not None:
        return named(table, list(names))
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


def _as_declared(values: pd.Series, declared: Any) -> pd.Series:
    """MLflow insists on the signature's types, and a file does not say which types it holds."""
    name = getattr(declared, "name", None)
    if name == "string" and (isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind == "M"):
        return values.astype(str).where(values.notna())
    if name in ("float", "double", "integer", "long"):
        with suppress(TypeError, ValueError):
            numbers, kind = pd.to_numeric(values), declared.to_numpy()
            if kind.kind == "f" or (numbers.astype(kind) == numbers).all():
                return numbers.astype(kind)
    return values


def named(table: pd.DataFrame, names: list[Any]) -> pd.DataFrame:
    """The columns that a model expects."""
    levels = [name for name in names if name in table.index.names and name not in table.columns]
    table = table.reset_index(levels) if levels else table
    if missing := [name for name in names if name not in table.columns]:
        raise Unfit(
            f"The model expects the columns {missing}, which are not among the features {list(table.columns)}. "
            "Add them to the table. A model is shown the actuals only in a backtest, which horizon=... asks for."
        )
    return table[names]
