"""The steps of the daily job as operators. The job is imported when a task runs, so that parsing a DAG stays fast."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.sdk import Asset, AssetAlias, BaseOperator, Context, TriggerRule
from airflow.sdk.configuration import conf
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from aheadscore.errors import InputError, describe, plural, worth_retrying
from aheadscore.scrubbing import printable
from aheadscore_airflow.databases import database_of
from aheadscore_airflow.days import config_path, days_of, run_options
from aheadscore_airflow.hooks import MlflowHook
from aheadscore_airflow.links import AlertLink, FleetLink, RunLink

if TYPE_CHECKING:
    from aheadscore.daily.config import Config
    from aheadscore.daily.deployed import Item

PLAN, OUTCOMES, ALERTS = "aheadscore_plan", "aheadscore_outcomes", "aheadscore_alerts"
LABEL_LENGTH = 250  # The width of the column in which Airflow keeps it.
NO_OUTCOME = "Its task ended without a result, as after a timeout. See the task's log in Airflow."
NO_ALERTS = {"label": "none", "items": []}

Json = dict[str, Any]


_FLAGS = ("force", "accept_changes")


class _JobOperator(BaseOperator):
    """A step that reads the config (default: AHEADSCORE_CONFIG) and talks to MLflow."""

    template_fields = ("config", "mlflow_conn_id")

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

        with ExitStack() as connection:  # open until the error is described, which hides the password in use
            try:
                config = load_config(config_path(self.config))
                connection.enter_context(MlflowHook(self.mlflow_conn_id).connected())
                yield config
            except Exception as error:
                raise _failure(self._describe(error), worth_retrying(error)) from None

    def _describe(self, error: Exception) -> str:
        """The message without secrets. Of the error itself only the frames are logged, as its text may hold one."""
        if not isinstance(error, InputError):
            self.log.error("%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        return describe(error)


class DiscoverOperator(_JobOperator):
    """Fixes the days to score and lists the deployed models. Map a ScoreOperator over its output."""

    def execute(self, context: Context) -> list[Json]:
        from aheadscore.daily.job import discover

        with self._job() as config:
            first, last = days_of(context["dag_run"], context["params"], config.timezone)
            found = discover(config)
        days = {"first": first.isoformat(), "last": last.isoformat()}
        models = [item["model"] for item in found["items"]]
        self.log.info("Scoring %s from %s to %s.", plural(len(models), "model"), first, last)
        context["ti"].xcom_push(PLAN, {**days, "models": models, "unconfigured": found["unconfigured"]})
        options = run_options(context["dag_run"], context["params"])
        flags = {name: options.get(name) is True for name in _FLAGS}
        return [{**days, **flags, **batch} for batch in batches(found["items"], _most_tasks())]


class ScoreOperator(_JobOperator):
    """Scores one batch: a single model, unless there are more models than Airflow can map over."""

    operator_extra_links = (RunLink(),)

    def __init__(self, *, batch: Json, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.batch = batch

    def execute(self, context: Context) -> None:
        with self._job() as config:
            outcomes = [self._score(config, item, _lineage(context)) for item in self.batch["items"]]
        failed = [outcome for outcome in outcomes if outcome["failure"]]
        self.url = next((outcome["url"] for outcome in (*failed, *outcomes) if outcome["url"]), "")
        context["ti"].xcom_push(OUTCOMES, outcomes)  # A return value would be lost when the task fails.
        context["ti"].xcom_push(ALERTS, _to_notify([outcome["result"] for outcome in outcomes if "result" in outcome]))
        if failed:
            message = "\n".join(f"{printable(outcome['model'])}: {outcome['failure']}" for outcome in failed)
            raise _failure(message, any(outcome.get("may_pass") for outcome in failed))

    def _score(self, config: Config, item: Item, tags: dict[str, str]) -> Json:
        """What became of one model. With no run to show, its link opens the registry, which says that it failed."""
        from aheadscore.daily.job import score_model
        from aheadscore.tracking.server import reach
        from aheadscore_airflow.receivers import receiver_of

        first, last = date.fromisoformat(self.batch["first"]), date.fromisoformat(self.batch["last"])
        model, champion = item["model"], next((one["version"] for one in item["versions"]), None)
        with reach(config.browser_url) as server:
            self.url = in_registry = server.model_link(model, champion)  # set now, in case the task times out
        try:
            flags = {name: self.batch.get(name, False) for name in _FLAGS}
            result = score_model(
                config, item, first, last, resolve=database_of, receiver=receiver_of, tags=tags, **flags
            )
        except Exception as error:
            failure = self._describe(error)
            return {"model": model, "url": in_registry, "failure": failure, "may_pass": worth_retrying(error)}
        self.log.info("Scored %r: %s", model, result["url"] or "nothing is due")
        return {"model": model, "url": result["url"] or in_registry, "failure": result["failure"], "result": result}


class SummaryOperator(_JobOperator):
    """Logs the fleet page, failed models included. Put it directly after a DiscoverOperator and its ScoreOperator.

    An asset among its outlets gets the summary. An alias gets an event on the `alert_asset` of each model that alerts.
    """

    operator_extra_links = (FleetLink(),)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "trigger_rule": TriggerRule.ALL_DONE})

    def execute(self, context: Context) -> Json:
        from aheadscore.daily.job import summarise
        from aheadscore_airflow.receivers import receiver_of

        plans = _from_upstream(context, PLAN)
        if len(plans) != 1:
            raise AirflowFailException("There is nothing to sum up: one DiscoverOperator must succeed just before.")
        plan = plans[0]
        outcomes = {outcome["model"]: outcome for batch in _from_upstream(context, OUTCOMES) for outcome in batch}
        ordered = [outcomes.get(model, {"model": model, "failure": NO_OUTCOME}) for model in plan["models"]]
        results = [outcome["result"] for outcome in ordered if "result" in outcome]
        failures = {outcome["model"]: outcome["failure"] for outcome in ordered if "result" not in outcome}
        context["ti"].xcom_push(ALERTS, _to_notify(results))  # first, so that no fault below can hide them
        with self._job() as config:
            day = date.fromisoformat(plan["last"])
            summary = summarise(config, day, results, failures, plan["unconfigured"], receiver_of)
        for note in (*summary["notes"], *summary["undelivered"]):
            self.log.warning("%s", note)
        self.url = summary["url"] or ""
        digest = {
            "day": summary["day"],
            "url": summary["url"],
            "newest_url": summary["newest_url"],
            "scored": [result["model"] for result in results],
            "failed": list(summary["failures"]),
            "unconfigured": summary["unconfigured"],
            "alerts": summary["alerts"],
            "states": summary["states"],
        }
        self.log.info("Summary: %s", digest)
        for outlet in self.outlets:
            if isinstance(outlet, AssetAlias):
                for model, alerts in _newly_alerting(results).items():
                    extra: Json = {"model": model, "day": summary["day"], "alerts": alerts}
                    context["outlet_events"][outlet].add(alert_asset(model), extra)
            else:
                context["outlet_events"][outlet].extra = digest
        return digest


class FindAlertsOperator(BaseOperator):
    """Lists the models with an alert to deliver. Put it where a SummaryOperator goes, and map an AlertOperator over it.

    It needs neither MLflow nor the fleet page, so no fault of theirs holds an alert back.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "trigger_rule": TriggerRule.ALL_DONE})

    def execute(self, context: Context) -> list[Json]:
        if not _from_upstream(context, PLAN):
            raise AirflowSkipException("No DiscoverOperator succeeded just before, so nothing was scored.")
        alerting = [item for items in _from_upstream(context, ALERTS) for item in items]
        return batches(alerting, _most_tasks()) or [NO_ALERTS]  # Airflow would skip a task that is mapped over nothing


class AlertOperator(BaseOperator):
    """Fails, with alerts as its message, so that a notifier delivers them. It does not retry an alert.

    Mapped over a FindAlertsOperator, it is one task for each model that alerts. Without a `batch` it goes directly
    after a SummaryOperator, and delivers the alerts of all models in one message.
    """

    operator_extra_links = (AlertLink(),)

    def __init__(self, *, batch: Json | None = None, **kwargs: Any) -> None:
        if batch is None:
            kwargs |= {"trigger_rule": TriggerRule.ALL_DONE, "map_index_template": "{{ task.models }}"}
        super().__init__(**{**kwargs, "retries": 0})
        self.batch = batch
        self.models = self.url = ""

    def execute(self, context: Context) -> None:
        items = self.batch["items"] if self.batch else [one for each in _from_upstream(context, ALERTS) for one in each]
        if items:
            self.models, self.url = _label(items), items[0]["url"] or ""
            raise AirflowFailException("\n".join(printable(text) for item in items for text in item["texts"]))
        if not self.batch and not _from_upstream(context, "return_value"):  # or the run would pass for a healthy one
            raise AirflowFailException("There are no alerts to read: a SummaryOperator must succeed just before.")


def alert_asset(model: str) -> Asset:
    """The asset that gets an event when a model's alert opens, and at each reminder. Schedule its retraining on it."""
    return Asset(f"aheadscore_alert/{quote(model, safe='')}")


def batches(items: list[Any], most: int) -> list[Json]:
    """Deal the models into at most `most` labelled batches: one each where that fits."""
    groups = [items[start::most] for start in range(min(most, len(items)))]
    return [{"label": _label(group), "items": group} for group in groups]


def _label(items: list[Json]) -> str:
    return printable(", ".join(item["model"] for item in items))[:LABEL_LENGTH]


def _most_tasks() -> int:
    return conf.getint("core", "max_map_length")


def _to_notify(results: list[Json]) -> list[Json]:
    """For each model with an alert that notifies, or a receiver that cannot be told: the sentences, and a page."""
    return [
        {"model": result["model"], "texts": texts, "url": result["url"]}
        for result in results
        if (texts := [*(alert["text"] for alert in result["alerts"] if alert["notify"]), *result["undelivered"]])
    ]


def _newly_alerting(results: list[Json]) -> dict[str, list[Json]]:
    due = {
        one["model"]: [alert for alert in one["alerts"] if alert["notify"] and not alert["ended"]] for one in results
    }
    return {model: alerts for model, alerts in due.items() if alerts}


def _lineage(context: Context) -> dict[str, str]:
    """The tags that lead from a day's run in MLflow to the run in Airflow that wrote it."""
    dag, run = context["ti"].dag_id, context["ti"].run_id
    site = conf.get("api", "base_url", fallback="").rstrip("/")
    link = {"airflow_url": f"{site}/dags/{quote(dag, safe='')}/runs/{quote(run, safe='')}"} if "://" in site else {}
    return {"mlflow.source.name": f"Airflow: {dag}", "airflow_dag": dag, "airflow_run": run, **link}


def _failure(message: str, may_pass: bool) -> AirflowException:
    """Bad input would fail again, so Airflow retries only a fault that may pass."""
    return AirflowException(message) if may_pass else AirflowFailException(message)


def _from_upstream(context: Context, key: str) -> list[Any]:
    values = context["ti"].xcom_pull(task_ids=sorted(context["task"].upstream_task_ids), key=key)
    return [value for value in values if value is not None]
