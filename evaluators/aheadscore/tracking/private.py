"""Every use of what MLflow does not document.

Each import is made only when it is needed, so a release of MLflow that moves one name breaks one feature at most.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from aheadscore.tracking.patience import patient

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.data.evaluation_dataset import EvaluationDataset
    from mlflow.entities import Run
    from mlflow.metrics import MetricValue


def databricks_host(tracking_uri: str) -> str:
    """The address of the Databricks workspace that a URI such as `databricks://profile` stands for."""
    from mlflow.utils.databricks_utils import get_databricks_host_creds

    return get_databricks_host_creds(tracking_uri).host


def databricks_user(tracking_uri: str) -> str:
    """The name of the user or service principal that is logged in to a Databricks workspace."""
    from mlflow.utils.databricks_utils import get_databricks_host_creds
    from mlflow.utils.rest_utils import http_request_safe

    answer = http_request_safe(get_databricks_host_creds(tracking_uri), "/api/2.0/preview/scim/v2/Me", "GET")
    return answer.json()["userName"]


def registry(client: MlflowClient) -> Any:
    """The registry's own client. The public one fetches the model before each call, to see that it is no prompt."""
    return patient(client._get_registry_client())


def artifact_store(client: MlflowClient, run: Run) -> Any:
    """The repository of a run's files. Unlike the client it can delete them, and it does not fetch the run again."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return patient(get_artifact_repository(run.info.artifact_uri, client.tracking_uri))


def model_environment(path: str, env_manager: str) -> Any:
    """Build a saved model's own environment, or find it again. Its `execute` runs a command there."""
    from mlflow.models.flavor_backend_registry import get_flavor_backend

    return get_flavor_backend(path, env_manager=env_manager).prepare_env(path, capture_output=True)


def is_served(model: Any) -> bool:
    """Whether this is the stand-in that `evaluate(env_manager=...)` makes for a model behind a scoring server."""
    return type(model).__name__ == "_ServedPyFuncModel"


def invoke_served(model: Any, inputs: Any, params: Mapping[str, Any] | None = None) -> Any:
    """All that a served model returns. Its own `predict` keeps only the first column."""
    return model._model_impl.invoke(inputs, params=params)["predictions"]


def wrapped_function(model: Any) -> Callable[..., Any] | None:
    """The plain function that was passed to `evaluate`, whose wrapper can call it with one argument only."""
    wrapper = type(getattr(model, "python_model", None))
    if wrapper.__name__ != "ModelFromFunction":
        return None
    return inspect.getclosurevars(inspect.unwrap(vars(wrapper)["predict"])).nonlocals["fn"]


def describe_dataset(
    dataset: EvaluationDataset, name: str, digest: str, path: str | None, targets: str | None, predictions: str | None
) -> None:
    """Give a dataset what its constructor would, without the constructor's passes over the rows."""
    dataset._user_specified_name, dataset._path, dataset._hash, dataset._digest = name, path, digest, digest
    dataset._targets_name, dataset._has_targets = targets, targets is not None
    dataset._predictions_name, dataset._has_predictions = predictions, predictions is not None


def evaluation_artifact(uri: str, content: Any) -> Any:
    """One of an evaluation's files, in the class that can save and load its format."""
    from mlflow.models.evaluation import artifacts

    kinds = {"json": artifacts.JsonEvaluationArtifact, "parquet": artifacts.ParquetEvaluationArtifact}
    return kinds.get(uri.rpartition(".")[2], artifacts.TextEvaluationArtifact)(uri, content)


def run_extras(given: Mapping[str, MetricValue], **arguments: Any) -> tuple[dict[str, float], dict[str, Any]]:
    """Run `extra_metrics` and `custom_artifacts` by the code that runs them for MLflow's own evaluators.

    They may read the `given` metrics. The artifacts are logged; the metrics are left for the caller to log.
    """
    from mlflow.models.evaluation.default_evaluator import BuiltInEvaluator

    class Extras(BuiltInEvaluator):
        @classmethod
        def can_evaluate(cls, **kwargs: Any) -> bool:
            return False

        def _evaluate(self, model: Any, extra_metrics: Any, custom_artifacts: Any = None, **kwargs: Any) -> Any:
            columns = {"prediction": self.dataset.predictions_data, "target": self.dataset.labels_data}
            self.metrics_values = dict(given)
            if extra_metrics:
                self.evaluate_metrics(extra_metrics, **columns)
            self.evaluate_and_log_custom_artifacts(custom_artifacts, **columns)
            self.metrics_values = {
                name: value for name, value in self.metrics_values.items() if value is not given.get(name)
            }
            self.log_eval_table(self.dataset.predictions_data)
            self._update_aggregate_metrics()

    extras = Extras()
    extras.evaluate(**arguments)
    return extras.aggregate_metrics, extras.artifacts
