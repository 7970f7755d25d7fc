"""The Airflow provider of aheadscore. This module imports without Airflow."""

from pathlib import Path
from typing import Any

CONFIG_VARIABLE = "AHEADSCORE_CONFIG"
CONNECTION_TYPE = "aheadscore_mlflow"


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "aheadscore",
        "name": "aheadscore",
        "description": "Daily forecast accuracy in MLflow.",
        "connection-types": [
            {
                "connection-type": CONNECTION_TYPE,
                "hook-class-name": "aheadscore_airflow.hooks.MlflowHook",
                "hook-name": "MLflow (aheadscore)",
                "ui-field-behaviour": {
                    "hidden-fields": ["schema", "port"],
                    "relabeling": {"host": "Tracking URI", "login": "User name", "password": "Password or token"},
                    "placeholders": {"host": "https://mlflow.example.com", "login": "Leave empty to use a token"},
                },
                "conn-fields": {
                    "registry_uri": {"label": "Registry URI, if it differs", "schema": {"type": ["string", "null"]}},
                    "workspace": {"label": "MLflow workspace", "schema": {"type": ["string", "null"]}},
                },
            }
        ],
        "extra-links": [f"aheadscore_airflow.links.{link}" for link in ("RunLink", "FleetLink", "AlertLink")],
    }


def dag_file() -> Path:
    """The shipped DAG: inside the package when installed from a wheel, under dags/ in a checkout."""
    package, path = Path(__file__).parent, "dags/aheadscore_daily.py"
    return package / path if (package / path).exists() else package.parents[1] / path
