"""Put back together a table that MLflow has taken apart, and refuse one that lost something on the way."""

from __future__ import annotations

import json
from typing import Any

import pandas as pd
from mlflow.data.evaluation_dataset import EvaluationDataset
from mlflow.entities import Run

from aheadscore.columns import find_columns, key_columns
from aheadscore.errors import InputError, listing
from aheadscore.options import Options
from aheadscore.read import open_source
from aheadscore.tracking.datasets import WholeTable

_ADVICE = "Pass data=aheadscore.dataset(table, targets=..., predictions=...), which keeps the whole table."
_UTC = {"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"}


def named_columns(dataset: EvaluationDataset) -> dict[str, Any]:
    """The options that `targets=` and `predictions=` stand for."""
    return {
        "actual_col": (dataset.targets_name or "target") if dataset.has_targets else None,
        "forecast_col": dataset.predictions_name,
    }


def chosen_features(dataset: EvaluationDataset) -> list[str] | None:
    """The `feature_names` that are still to be applied. From other tables MLflow has dropped the rest already."""
    return dataset.chosen_features if isinstance(dataset, WholeTable) else None


def table_of(dataset: EvaluationDataset, run: Run, options: Options, static: bool) -> Any:
    """`static` says that the forecasts are in the table."""
    if isinstance(dataset, WholeTable):
        return dataset.table
    features = dataset.features_data
    is_frame = isinstance(features, pd.DataFrame)
    frame = features.copy(deep=False) if is_frame else pd.DataFrame(features, columns=dataset.feature_names)
    for name, values in zip(
        named_columns(dataset).values(), (dataset.labels_data, dataset.predictions_data), strict=True
    ):
        if name is not None:
            if values.size != len(frame):
                raise InputError("There are several targets for each row. Stack them, with a column of series ids.")
            frame[name] = values.ravel()
    # What MLflow noted about the table before it took it apart is the only trace of what it dropped.
    for logged in run.inputs.dataset_inputs if is_frame and run.inputs else ():
        if (logged.dataset.name, logged.dataset.digest) == (dataset.name, dataset.digest):
            profile = json.loads(logged.dataset.profile or "{}")
            if profile is None or "approx_count" in profile:
                _check_spark(frame, options)
            specs = (json.loads(logged.dataset.schema or "{}") or {}).get("mlflow_colspec", [])
            _check_dropped(frame, [spec["name"] for spec in specs if "name" in spec], options, static)
    return frame


def _check_spark(frame: pd.DataFrame, options: Options) -> None:
    from pyspark.sql import SparkSession

    if len(frame) >= EvaluationDataset.SPARK_DATAFRAME_LIMIT:
        raise InputError(f"MLflow passes on only the first {len(frame):,} rows of a Spark frame. {_ADVICE}")
    session = SparkSession.getActiveSession()
    zones = {session and session.conf.get("spark.sql.session.timeZone"), options.timezone or "UTC"}
    if any(dtype.kind == "M" for dtype in frame.dtypes) and not zones <= _UTC:
        raise InputError(f"MLflow drops the time zone of a Spark frame's timestamps. {_ADVICE}")


def _check_dropped(frame: pd.DataFrame, columns: list[Any], options: Options, static: bool) -> None:
    """Without its series or origin column a table would still be scored, but wrongly."""
    dropped = {str(column) for column in columns} - {str(column) for column in frame.columns}
    if not dropped:
        return
    source = open_source(frame[:0].assign(**dict.fromkeys(dropped, 0.0)), options)
    roles = (find_columns if static else key_columns)(source, options, actuals=True)
    if lost := sorted(dropped & roles.wanted(source, options).keys()):
        raise InputError(f"feature_names leaves out {listing(lost)}, so MLflow dropped what scoring needs. {_ADVICE}")
