"""Buttons on a task's page in Airflow. They are made after the task ends, also when it fails."""

from typing import Any

from airflow.sdk import BaseOperatorLink


class RunLink(BaseOperatorLink):
    name = "MLflow run"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return operator.url


class FleetLink(RunLink):
    name = "Fleet page"


class AlertLink(RunLink):
    name = "Open the alert"
