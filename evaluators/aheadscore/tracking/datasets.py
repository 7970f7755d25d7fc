"""Tables on their way through `mlflow.models.evaluate`, which is slow on large ones and cuts Spark frames short."""

from __future__ import annotations

import hashlib
import json
import os
import warnings
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
from mlflow.data.code_dataset_source import CodeDatasetSource
from mlflow.data.dataset import Dataset
from mlflow.data.evaluation_dataset import EvaluationDataset
from mlflow.data.pandas_dataset import PandasDataset
from mlflow.data.pyfunc_dataset_mixin import PyFuncConvertibleDatasetMixin, PyFuncInputsOutputs

from aheadscore.options import Options
from aheadscore.read import is_spark, open_source
from aheadscore.scrubbing import scrub
from aheadscore.tracking import private
from aheadscore.tracking.predicting import as_frame

_SAMPLE_ROWS = 200


def dataset(table: Any, targets: str | None = None, predictions: str | None = None, name: str | None = None) -> Dataset:
    """A `data=` for `mlflow.models.evaluate` that hands any table that `score` takes to the evaluator, whole."""
    return TableDataset(table, targets, predictions, name)


class TableDataset(Dataset, PyFuncConvertibleDatasetMixin):
    """Describes a table to MLflow by its first and last rows. Files and queries stay unread until they are scored."""

    def __init__(self, table: Any, targets: str | None, predictions: str | None, name: str | None) -> None:
        self.targets, self.predictions = targets, predictions
        self._rows: int | None = None
        self._ends: pd.DataFrame | None = None
        if is_spark(table):
            identity = str(table.semanticHash())
        elif isinstance(table, pd.DataFrame) or hasattr(table, "__arrow_c_stream__"):
            table = table if isinstance(table, pd.DataFrame) else pa.table(table)  # a stream can be read only once
            self._rows = len(table)
            ends = table[:_SAMPLE_ROWS], table[-_SAMPLE_ROWS:]
            self._ends = pd.concat(end.to_pandas() if isinstance(end, pa.Table) else end for end in ends)
            identity = f"{self._rows} {self._ends.to_csv()}"
        elif isinstance(table, (str, os.PathLike)):
            identity = scrub(os.fspath(table))
            name = name or identity.rstrip("/").rpartition("/")[2]
        else:
            identity = open_source(table, Options()).name
        self.table = table
        self._identity = identity
        super().__init__(CodeDatasetSource(tags={}), name)

    def _compute_digest(self) -> str:
        return hashlib.sha256(self._identity.encode(errors="replace")).hexdigest()[:8]

    @property
    def profile(self) -> dict[str, int]:
        return {} if self._rows is None else {"num_rows": self._rows}

    @cached_property
    def schema(self) -> Any:
        with warnings.catch_warnings(action="ignore"):  # its hints are about the signatures of models
            return None if self._ends is None else PandasDataset(self._ends, self.source, digest=self.digest).schema

    def to_dict(self) -> dict[str, Any]:
        schema = json.dumps({"mlflow_colspec": self.schema.to_dict()}) if self.schema else None
        return super().to_dict() | {"schema": schema, "profile": json.dumps(self.profile)}

    def to_evaluation_dataset(self, path: str | None = None, feature_names: Any = None) -> WholeTable:
        return WholeTable(self, path, feature_names)

    def to_pyfunc(self) -> PyFuncInputsOutputs:
        whole = self.to_evaluation_dataset()
        return PyFuncInputsOutputs(whole.features_data, whole.labels_data)


class WholeTable(EvaluationDataset):
    """Carries the table untouched. It becomes a pandas frame only if another evaluator asks for its columns."""

    def __init__(self, data: TableDataset, path: str | None, feature_names: Any) -> None:
        self.table, self.chosen_features = data.table, feature_names
        private.describe_dataset(self, data.name, data.digest, path, data.targets, data.predictions)

    @cached_property
    def _in_memory(self) -> EvaluationDataset:
        frame = self.table if isinstance(self.table, pd.DataFrame) else as_frame(self.table, Options())[0]
        return EvaluationDataset(
            frame, targets=self.targets_name, predictions=self.predictions_name, feature_names=self.chosen_features
        )

    feature_names = property(lambda self: self._in_memory.feature_names)
    features_data = property(lambda self: self._in_memory.features_data)
    labels_data = property(lambda self: self._in_memory.labels_data)
    predictions_data = property(lambda self: self._in_memory.predictions_data)
