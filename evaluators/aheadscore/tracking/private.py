"""Every use of what MLflow does not document. Each import is made only when it is needed."""

from __future__ import annotations


def databricks_host(tracking_uri: str) -> str:
    """The address of the Databricks workspace that a URI such as `databricks://profile` stands for."""
    from mlflow.utils.databricks_utils import get_databricks_host_creds

    return get_databricks_host_creds(tracking_uri).host
