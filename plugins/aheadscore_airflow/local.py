"""Runs a DAG with real Airflow but no servers, in a process and a folder of its own. Imports without Airflow."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TextIO

from aheadscore_airflow import CONFIG_VARIABLE, dag_file


@dataclass(frozen=True)
class DayRun:
    """How a DAG run ended. `tasks` maps "discover", "score[MODEL]", "summary", ... to Airflow's state names."""

    day: str
    state: str
    tasks: dict[str, str]

    @property
    def alerted(self) -> bool:
        return any(state == "failed" for task, state in self.tasks.items() if task.partition("[")[0] == "alerts")


def run_days(
    home: Path, config: Path, days: Iterable[date], *, env: Mapping[str, str] | None = None, dag: Path | None = None
) -> Iterator[DayRun]:
    """Run the shipped DAG, or the one in the file `dag`, once a day, and yield each run as it ends.

    Airflow writes under `home` only, its output in airflow.log. It sees none of the caller's own AIRFLOW variables,
    which could name a real deployment's database; `env` adds variables, such as MLFLOW_TRACKING_URI.
    """
    home, dag = home.resolve(), (dag or dag_file()).resolve()
    (home / "dags").mkdir(parents=True, exist_ok=True)
    (home / "dags" / dag.name).write_bytes(dag.read_bytes())
    variables = {
        **{name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "false",
        CONFIG_VARIABLE: str(config.resolve()),
        **(env or {}),
    }
    reader, writer = os.pipe()
    command = [sys.executable, "-m", __name__, str(writer), str(home / "dags" / dag.name), *map(str, days)]
    with (home / "airflow.log").open("a") as log, os.fdopen(reader) as runs:
        process = subprocess.Popen(command, env=variables, cwd=home, stdout=log, stderr=log, pass_fds=[writer])
        os.close(writer)
        try:
            yield from (DayRun(**json.loads(line)) for line in runs)
            process.wait()
        finally:
            process.kill()
    if process.returncode:
        raise RuntimeError(f"Airflow stopped with exit code {process.returncode}. See {log.name}.")


def _run_here(out: TextIO, path: str, days: list[str]) -> None:
    from airflow.dag_processing.dagbag import DagBag
    from airflow.sdk import DAG
    from airflow.utils.db import upgradedb

    upgradedb()
    bag = DagBag(path)
    dag = next(iter(bag.dags.values()), None)
    if not isinstance(dag, DAG):
        sys.exit(f"{path} holds no DAG. {bag.import_errors}")
    for day in days:
        run = dag.test(logical_date=None, run_conf={"day": day})
        tasks = {
            f"{task.task_id}[{task.rendered_map_index}]" if task.rendered_map_index else task.task_id: task.state
            for task in run.get_task_instances()
        }
        print(json.dumps({"day": day, "state": run.state, "tasks": tasks}), file=out, flush=True)


if __name__ == "__main__":
    _run_here(os.fdopen(int(sys.argv[1]), "w"), sys.argv[2], sys.argv[3:])
