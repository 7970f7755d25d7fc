"""The steps of the daily job as operators. The job is imported when a task runs, so that parsing a DAG stays fast."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context, TriggerRule
from airflow.sdk.configuration import conf
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from aheadscore.errors import InputError, plural
from aheadscore_airflow.days import config_path, days_of
from aheadscore_airflow.hooks import MlflowHook, database_url
from aheadscore_airflow.links import FleetLink, RunLink

if TYPE_CHECKING:
    from aheadscore.daily.config import Config

PLAN, OUTCOMES, ALERTS = "aheadscore_plan", "aheadscore_outcomes", "aheadscore_alerts"
LABEL_LENGTH = 250  # The width of the column in which Airflow keeps it.
NO_OUTCOME = "Its task ended without a result, as after a timeout. See the task's log in Airflow."


class _JobOperator(BaseOperator):
    """A step that reads the config (default: AHEADSCORE_CONFIG) and talks to MLflow."""

    def __init__(
        self, *, config: str | Path | None = None, mlflow_conn_id: str = MlflowHook.default_conn_name, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.mlflow_conn_id = mlflow_conn_id
        self.url = ""

    @contextmanager
    def _job(self) -> Iterator[Config]:
        from aheadscore.daily.config import load_config

        try:
            config = load_config(config_path(self.config))
            with MlflowHook(self.mlflow_conn_id).connected():
                yield config
        except Exception as error:
            raise _failure([error], self._describe(error)) from None

    def _describe(self, error: Exception) -> str:
        """The message without passwords. Of the error itself only the frames are logged, as its text may hold one."""
        from aheadscore.daily.job import describe_failure

        if not isinstance(error, InputError):
            self.log.error("%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        return describe_failure(error)


class DiscoverOperator(_JobOperator):
    """Fixes the days to score and lists the deployed models. Map a ScoreOperator over its output."""

    def execute(self, context: Context) -> list[dict[str, Any]]:
        from aheadscore.daily.job import discover

        with self._job() as config:
            first, last = days_of(context["dag_run"], context["params"], config.timezone)
            found = discover(config)
        days = {"first": first.isoformat(), "last": last.isoformat()}
        models = [item["model"] for item in found["items"]]
        self.log.info("Scoring %s from %s to %s.", plural(len(models), "model"), first, last)
        context["ti"].xcom_push(PLAN, {**days, "models": models, "unconfigured": found["unconfigured"]})
        return [{**days, **batch} for batch in batches(found["items"], conf.getint("core", "max_map_length"))]


class ScoreOperator(_JobOperator):
    """Scores one batch: a single model, unless there are more models than Airflow can map over."""

    operator_extra_links = (RunLink(),)

    def __init__(self, *, batch: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.batch = batch

    def execute(self, context: Context) -> None:
        from aheadscore.daily.job import score_model

        first, last = date.fromisoformat(self.batch["first"]), date.fromisoformat(self.batch["last"])
        outcomes, errors = [], []
        with self._job() as config:
            for item in self.batch["items"]:
                try:
                    result = score_model(config, item, first, last, resolve=database_url)
                except Exception as error:
                    errors.append(error)
                    outcomes.append({"model": item["model"], "failure": self._describe(error)})
                else:
                    self.url = self.url or result["url"] or ""
                    self.log.info("Scored %r: %s", item["model"], result["url"] or "nothing is due")
                    outcomes.append({"model": item["model"], "result": result})
        context["ti"].xcom_push(OUTCOMES, outcomes)  # A return value would be lost when the task fails.
        if errors:
            raise _failure(errors, "\n".join(f"{o['model']}: {o['failure']}" for o in outcomes if "failure" in o))


class SummaryOperator(_JobOperator):
    """Logs the fleet page, failed models included. Put it directly after a DiscoverOperator and its ScoreOperator."""

    operator_extra_links = (FleetLink(),)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "trigger_rule": TriggerRule.ALL_DONE})

    def execute(self, context: Context) -> dict[str, Any]:
        from aheadscore.daily.job import summarise

        plans = _from_upstream(context, PLAN)
        if len(plans) != 1:
            raise AirflowFailException("There is nothing to sum up: one DiscoverOperator must succeed just before.")
        settings = plans[0]
        outcomes = {outcome["model"]: outcome for batch in _from_upstream(context, OUTCOMES) for outcome in batch}
        ordered = [outcomes.get(model, {"model": model, "failure": NO_OUTCOME}) for model in settings["models"]]
        results = [outcome["result"] for outcome in ordered if "result" in outcome]
        failures = {outcome["model"]: outcome["failure"] for outcome in ordered if "failure" in outcome}
        with self._job() as config:
            summary = summarise(
                config, date.fromisoformat(settings["last"]), results, failures, settings["unconfigured"]
            )
        self.url = summary["url"]
        digest = {
            "day": summary["day"],
            "url": summary["url"],
            "scored": [result["model"] for result in results],
            "failed": list(failures),
            "unconfigured": summary["unconfigured"],
            "alerts": summary["alerts"],
        }
        self.log.info("Summary: %s", digest)
        context["ti"].xcom_push(ALERTS, summary["alerts"])
        for outlet in self.outlets:
            context["outlet_events"][outlet].extra = digest
        return digest


class AlertOperator(BaseOperator):
    """Fails, with the alerts as its message, if the SummaryOperator just before it found any. It never retries."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "retries": 0})

    def execute(self, context: Context) -> None:
        summaries = _from_upstream(context, ALERTS)
        if not summaries:
            raise AirflowFailException("There are no alerts to read: a SummaryOperator must succeed just before.")
        if alerts := [alert for summary in summaries for alert in summary]:
            raise AirflowFailException("\n".join(alerts))


def batches(items: list[Any], most: int) -> list[dict[str, Any]]:
    """Deal the models into at most `most` labelled batches: one each where that fits."""
    groups = [items[start::most] for start in range(min(most, len(items)))]
    return [{"label": ", ".join(item["model"] for item in group)[:LABEL_LENGTH], "items": group} for group in groups]


def _failure(errors: list[Exception], message: str) -> AirflowException:
    """Bad input would fail again, so Airflow retries only if some fault may pass."""
    lasting = all(isinstance(error, InputError) and not isinstance(error, ConnectionError) for error in errors)
    return AirflowFailException(message) if lasting else AirflowException(message)


def _from_upstream(context: Context, key: str) -> list[Any]:
    values = context["ti"].xcom_pull(task_ids=sorted(context["task"].upstream_task_ids), key=key)
    return [value for value in values if value is not None]
