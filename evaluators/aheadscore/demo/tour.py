"""The demo from start to finish."""

from __future__ import annotations

import logging
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import chdir
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import mlflow
import pandas as pd
from mlflow import MlflowClient
from rich.console import Console
from rich.table import Table

import aheadscore
from aheadscore import progress
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.demo.folder import CONFIG, STORE
from aheadscore.demo.seed import EXPERIMENT, FAULT, FAULT_FROM, seed
from aheadscore.demo.weather import ZONE
from aheadscore.results import Report
from aheadscore.scrubbing import scrub
from aheadscore.tracking.backtests import find_backtest
from aheadscore.tracking.logging import read_report
from aheadscore.tracking.server import Server, reach
from aheadscore_airflow.local import run_days

DAYS = [date(2013, 11, day) for day in (9, 10, 11, 12)]
_ALIASES = ("champion", "challenger")
_USUAL_PORT = 5000
_HEADLINES = {"temperature": ("mae", "skill", "coverage80"), "rain": ("AUC", "brier")}


def tour(folder: Path, tracking_uri: str | None, seed_only: bool) -> bool:
    """Run the demo in a folder that it has claimed. Returns whether every model was scored."""
    uri = tracking_uri or f"sqlite:///{folder / STORE}"
    console = Console(markup=False, highlight=False)
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    for name in [name for name in os.environ if name.startswith(("MLFLOW_EXPERIMENT_", "MLFLOW_RUN_ID"))]:
        del os.environ[name]
    mlflow.set_tracking_uri(uri)
    mlflow.set_registry_uri(uri)  # or MLFLOW_REGISTRY_URI could lead the demo's models into a real registry
    with chdir(folder), reach(create=tracking_uri is None) as server:  # a SQLite store's artifacts go in the folder
        _seed(console, server.client, folder)
        if seed_only:
            console.print(f"The config is {folder / CONFIG}. Score a day up to {DAYS[-1]} with it.", soft_wrap=True)
            return True
        if not _run_dag(console, folder, uri):
            return False
        fleet = _show_results(console, server.client, folder)
        _show_links(console, server, uri, fleet)
    console.print("\nTo click through the models, the alerts and each airport's forecasts:", style="bold")
    console.print(
        f"  {shlex.join([sys.executable, '-m', 'aheadscore', 'ui', '--tracking-uri', scrub(uri)])}", soft_wrap=True
    )
    return True


def _show_links(console: Console, server: Server, uri: str, fleet: str) -> None:
    """Every link, here and in the alerts, starts with the server's one address."""
    if not uri.startswith("http"):
        address = urlsplit(server.url)
        port = ["--port", str(address.port)] if address.port not in (None, _USUAL_PORT) else []
        command = [sys.executable, "-m", "mlflow", "ui", "--backend-store-uri", scrub(uri), *port]
        console.print("\nTo open the links, start MLflow's UI:", style="bold")
        console.print(f"  {shlex.join(command)}", soft_wrap=True)
    links = {
        f"The fleet page of {DAYS[-1]}, with every model's health and its alerts": fleet,
        "The backtests, each with its report in aheadscore/report.html": server.experiment_link(
            server.ensure_experiment(EXPERIMENT)
        ),
        "The two temperature backtests by hour ahead": _overlay_link(server),
    }
    for heading, link in links.items():
        console.print(f"\n{heading}:", style="bold")
        console.print(f"  {link}", soft_wrap=True)


def _seed(console: Console, client: MlflowClient, folder: Path) -> None:
    console.print("Training on the 2013 weather at New York's airports, and backtesting in MLflow", style="bold")
    with progress.track("Backtesting", 3) as advance:
        for alias, version in seed(client, folder):
            console.print(f"  registered {version.name} v{version.version} as @{alias}")
            advance()
    console.print(f"\nThe demo injected a fault: {FAULT}.\n", style="yellow", soft_wrap=True)


def _run_dag(console: Console, folder: Path, uri: str) -> bool:
    console.print("Running the DAG aheadscore_daily in Airflow", style="bold")
    stores = {"MLFLOW_TRACKING_URI": uri, "MLFLOW_REGISTRY_URI": uri}
    quiet = "no alert"
    with progress.track("Scoring", len(DAYS)) as advance:
        for run in run_days(folder / "airflow", folder / CONFIG, DAYS, env=stores):
            if not run.tasks["all_scored"] == run.tasks["summary"] == "success":
                console.print(f"  {run.day}: scoring failed. See {folder / 'airflow' / 'airflow.log'}.", soft_wrap=True)
                return False
            console.print(f"  {run.day}: scored, {'ALERT' if run.alerted else quiet}")
            if run.alerted:
                quiet = "no new alert (one that stays open does not notify again)"
            advance()
    return True


def _show_results(console: Console, client: MlflowClient, folder: Path) -> str:
    """Returns the link to the last day's fleet page."""
    # Repeating a day adds no run, and returns what the DAG recorded.
    summary = job.run(load_config(folder / CONFIG), DAYS[-1])
    console.print("", _accuracy(client, summary["models"]))
    findings = {
        "Verdict on the challenger, from its forecasts before the fault": [_verdict(client, folder)],
        f"Alerts on {DAYS[-1]}": [alert["text"] for result in summary["models"] for alert in result["alerts"]],
    }
    for heading, texts in findings.items():
        console.print(f"\n{heading}", style="bold")
        for text in texts:
            console.print(f"  {text}", soft_wrap=True)
    return summary["url"]


def _verdict(client: MlflowClient, folder: Path) -> str:
    """One test on those days. The daily job's own verdict may be read every day, and so waits for more of them."""
    forecasts, actuals = (folder / "data" / f"temperature_{kind}.parquet" for kind in ("forecasts", "actuals"))
    healthy = pd.read_parquet(forecasts, filters=[("time", "<", pd.Timestamp(FAULT_FROM, tz=ZONE))])
    versions = (client.get_model_version_by_alias("temperature", alias).version for alias in _ALIASES)
    champion, challenger = (healthy[healthy.model_version == version] for version in versions)
    return aheadscore.compare(champion, challenger, actuals).summary


def _overlay_link(server: Server) -> str:
    versions = [server.client.get_model_version_by_alias("temperature", alias) for alias in _ALIASES]
    runs = [server.client.get_run(str(version.run_id)).info for version in versions]
    return server.metric_link(runs[0].experiment_id, [run.run_id for run in runs], "outOfSample/samplesAhead/mae")


def _accuracy(client: MlflowClient, results: Sequence[Mapping[str, Any]]) -> Table:
    table = Table("Model", "Metric", title="Out-of-sample accuracy", title_style="bold")
    for heading in ("Backtest", "Daily runs"):
        table.add_column(heading, justify="right")
    for result in results:
        name, metrics = result["model"], _HEADLINES[result["model"]]
        for version in result["versions"]:
            number = version["version"]
            days = [read_report(client, run["run_id"]) for run in result["trend"] if run["version"] == number]
            reports = find_backtest(client, client.get_model_version(name, number)), Report.merge(days)
            sides = [report.to_dict()["all"]["outOfSample"] for report in reports if report]
            cells = ["\n".join(f"{side[metric]:.3f}" for metric in metrics) for side in sides]
            table.add_row(f"{name} v{number} @{version['aliases'][0]}", "\n".join(metrics), *cells, end_section=True)
    return table
