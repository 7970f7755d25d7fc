"""When the DAG runs, and which days a run scores."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import Param
from airflow.sdk.timezone import make_naive

from aheadscore.daily.days import last_complete_day, refuse_future, timezone_of
from aheadscore.errors import InputError
from aheadscore_airflow import CONFIG_VARIABLE

LAST_DAY_VARIABLE = "AHEADSCORE_LAST_DAY"
"""For data that has an end, as the demo's has: a run that names no day scores none after this one."""

DAY_PARAMS = {
    "day": Param(
        None, type=["null", "string"], format="date", description="The day to score. Empty: the last complete one."
    ),
    "last_day": Param(
        None, type=["null", "string"], format="date", description="To score a range, its last day. `day` is its first."
    ),
    "force": Param(False, type="boolean", description="Drop the rows that the sources no longer hold."),
    "accept_changes": Param(False, type="boolean", description="Take forecasts that changed after they were scored."),
}


def config_path(config: str | Path | None = None) -> Path:
    path = config or os.environ.get(CONFIG_VARIABLE)
    if not path:
        raise InputError(f"{CONFIG_VARIABLE} is not set. Set it to the path of the daily job's YAML file.")
    return Path(path)


def config_timezone(config: str | Path | None = None) -> str:
    """The zone to schedule in. An unreadable config gives UTC, so that the DAG stays and its run says what is wrong."""
    try:
        return timezone_of(config_path(config))
    except InputError as error:
        logging.getLogger(__name__).warning("Scheduling in UTC. %s", error)
        return "UTC"


def run_options(dag_run: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """What the run was triggered with. A DAG that declares no params takes them too."""
    return {**params, **(dag_run.conf or {})}


def days_of(dag_run: Any, params: Mapping[str, Any], timezone: str) -> tuple[date, date]:
    """The first and last day to score."""
    given = run_options(dag_run, params)
    first, last = _day(given, "day"), _day(given, "last_day")
    if last and not (first and first <= last):
        raise InputError(f"last_day is {last}, so day must be the first day of the range: {last} or earlier.")
    first = first or min(_day_before(dag_run, timezone), _day(os.environ, LAST_DAY_VARIABLE) or date.max)
    refuse_future(last or first, timezone, datetime.now(UTC))
    return first, last or first


def _day_before(dag_run: Any, timezone: str) -> date:
    """A manual run goes by its logical date, since Airflow's command gives it the interval of the present moment."""
    if dag_run.run_type != "manual" or dag_run.logical_date is None:
        return last_complete_day(dag_run.data_interval_end or dag_run.run_after, timezone)
    # A date typed without a time arrives as midnight in Airflow's own zone. West of it, that is still the day before.
    typed = make_naive(dag_run.logical_date)
    if typed.time() == time():
        return typed.date() - timedelta(days=1)
    return last_complete_day(dag_run.logical_date, timezone)


def _day(given: Mapping[str, Any], name: str) -> date | None:
    try:
        return date.fromisoformat(str(given[name])) if given.get(name) else None
    except ValueError:
        raise InputError(f"{name} is {given[name]!r}, which is not a date. Write it as YYYY-MM-DD.") from None
