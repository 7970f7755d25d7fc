"""When the DAG runs, and which days a run scores."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

from airflow.sdk import Param

from aheadscore.daily.days import last_complete_day, timezone_of
from aheadscore.errors import InputError
from aheadscore_airflow import CONFIG_VARIABLE

DAY_PARAMS = {
    "day": Param(
        None, type=["null", "string"], format="date", description="The day to score. Empty: the last complete one."
    ),
    "last_day": Param(
        None, type=["null", "string"], format="date", description="To score a range, its last day. `day` is its first."
    ),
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


def days_of(dag_run: Any, params: Mapping[str, Any], timezone: str) -> tuple[date, date]:
    """The first and last day to score. Manual and asset-triggered runs have no interval and no logical date."""
    given = {**params, **(dag_run.conf or {})}
    first, last = _day(given, "day"), _day(given, "last_day")
    if last and not (first and first <= last):
        raise InputError(f"last_day is {last}, so day must be the first day of the range: {last} or earlier.")
    first = first or last_complete_day(dag_run.data_interval_end or dag_run.run_after, timezone)
    return first, last or first


def _day(given: Mapping[str, Any], name: str) -> date | None:
    try:
        return date.fromisoformat(str(given[name])) if given.get(name) else None
    except ValueError:
        raise InputError(f"{name} is {given[name]!r}, which is not a date. Write it as YYYY-MM-DD.") from None
