"""Scores each deployed model's forecasts of the last complete day and logs the reports to MLflow.

`AHEADSCORE_CONFIG` names the config file. To score other days, trigger the DAG with `day`, or `day` and `last_day`.
"""

from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, AssetAlias, CronTriggerTimetable

from aheadscore_airflow.days import DAY_PARAMS, config_timezone
from aheadscore_airflow.operators import (
    AlertOperator,
    DiscoverOperator,
    FindAlertsOperator,
    ScoreOperator,
    SummaryOperator,
)

LABEL = "{{ task.batch.label }}"  # the model's name, which Airflow shows in place of a number

with DAG(
    "aheadscore_daily",
    doc_md=__doc__,
    schedule=CronTriggerTimetable("0 6 * * *", timezone=config_timezone(), run_immediately=True),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=4,  # each model makes dozens of requests, and MLflow may limit their rate
    dagrun_timeout=timedelta(hours=12),  # or a stuck run would hold back all later ones, unseen
    params=DAY_PARAMS,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=1), "execution_timeout": timedelta(hours=1)},
    tags={"aheadscore"},
) as dag:
    discover = DiscoverOperator(task_id="discover")
    score = ScoreOperator.partial(task_id="score", map_index_template=LABEL).expand(batch=discover.output)
    summary = SummaryOperator(task_id="summary", outlets=[Asset("aheadscore_daily"), AssetAlias("aheadscore_alerts")])
    find_alerts = FindAlertsOperator(task_id="find_alerts")
    AlertOperator.partial(task_id="alerts", map_index_template=LABEL).expand(batch=find_alerts.output)

    [discover, score] >> summary
    [discover, score] >> find_alerts
    # Only the last tasks decide a run's state, and the summary succeeds even when a model fails.
    score >> EmptyOperator(task_id="all_scored")
