"""A user's own DAG, which records what a notifier would deliver. It has one task for all alerts, as 0.1.0's DAG has."""

import json
import os
import signal
from datetime import timedelta
from pathlib import Path

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseNotifier
from mlflow import MlflowClient

from aheadscore_airflow.operators import AlertOperator, DiscoverOperator, ScoreOperator, SummaryOperator

FOLDER = Path(os.environ["OWN_FOLDER"])


class Outbox(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, text):
        super().__init__()
        self.text = text

    def notify(self, context):
        ti = context["ti"]
        with (FOLDER / "outbox.jsonl").open("a") as outbox:
            print(json.dumps([ti.rendered_map_index or ti.task_id, ti.try_number, self.text]), file=outbox)


def time_runs_out_while_writing(context):
    """Rings Airflow's own alarm when the model "slow" has a run that is half written."""
    log_batch = MlflowClient.log_batch

    def ring(client, run_id, *arguments, **options):
        if client.get_run(run_id).data.tags.get("aheadscore.model") == "slow":
            MlflowClient.log_batch = log_batch
            signal.raise_signal(signal.SIGALRM)
        return log_batch(client, run_id, *arguments, **options)

    if context["task"].batch["label"] == "slow":
        MlflowClient.log_batch = ring


with DAG(
    "own",
    params={"last_day": "2024-03-05", "name": "config"},
    default_args={
        "config": str(FOLDER / "{{ params.name }}.yaml"),
        "mlflow_conn_id": "tracking",
        "retries": 1,
        "retry_delay": timedelta(0),
        "execution_timeout": timedelta(hours=1),
        # A notifier is rendered in place, and here all tasks share one process.
        "on_failure_callback": lambda context: Outbox("{{ exception | default('') }}")(context),
    },
):
    discover = DiscoverOperator(task_id="find")
    score = ScoreOperator.partial(
        task_id="each", map_index_template="{{ task.batch.label }}", pre_execute=time_runs_out_while_writing
    ).expand(batch=discover.output)
    [discover, score] >> SummaryOperator(task_id="page") >> AlertOperator(task_id="alarm")
    score >> EmptyOperator(task_id="done")
