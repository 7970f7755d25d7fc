"""Logging a result to an MLflow run, and reading a report back."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Run

from aheadscore.errors import InputError, listing
from aheadscore.metrics import Metric
from aheadscore.results import Report
from aheadscore.results.comparison import Comparison
from aheadscore.results.leaderboard import Leaderboard
from aheadscore.tracking.contents import FOLDER, SUMS, ReportContent, marker, points
from aheadscore.tracking.contests import family_of
from aheadscore.tracking.descriptions import telling_name
from aheadscore.tracking.evaluator_config import needs_new_run
from aheadscore.tracking.files import get_run
from aheadscore.tracking.keys import checked_prefix, joined

Writer = Callable[[MlflowClient, Run, bool], None]


def log(
    report: Report | Leaderboard | Comparison, run_id: str | None = None, prefix: str | None = None, html: bool = True
) -> str:
    """Log a result to the given MLflow run, else the active one, else a new one. Returns the run's id.

    A leaderboard or a comparison also gets a child run for each model. A second result of one kind in a run needs a
    `prefix`, which leads its keys and names its folder of artifacts.
    """
    prefix = checked_prefix(prefix)
    if isinstance(report, Report):
        return _log(_report_writer(report, prefix, html, None if run_id else mlflow.get_active_model_id()), run_id)

    return _log(family_of(report, prefix, html).write, run_id)


def log_backtest(report: Report, model_id: str | None, subject: str, params: Mapping[str, str]) -> str:
    """Log a report as `evaluate` would: linked to its model, so that it becomes its versions' backtest."""
    return _log(_report_writer(report, None, True, model_id, subject, params), None)


def _report_writer(
    report: Report,
    prefix: str | None,
    html: bool,
    model_id: str | None,
    title: str | None = None,
    params: Mapping[str, str] | None = None,
) -> Writer:
    content = ReportContent(report, prefix, html, title)
    content.add_params(params or {})
    scalars = points(content.headline, model_id=model_id)
    return lambda client, run, rename: content.write(client, run, scalars, rename=rename)


def _log(write: Writer, run_id: str | None) -> str:
    client, rename = MlflowClient(), not run_id and needs_new_run()
    with ExitStack() as started:
        run_id = run_id or (mlflow.active_run() or started.enter_context(mlflow.start_run())).info.run_id
        write(client, client.get_run(run_id), rename)
    return run_id


def load(run_id: str, prefix: str | None = None, metrics: Sequence[Metric] = ()) -> Report:
    """The report that an MLflow run holds, under `prefix` if it was logged with one.

    Metrics of your own come back only if you pass them again as `metrics`.
    """
    client, prefix = MlflowClient(), checked_prefix(prefix)
    run = get_run(client, run_id)
    if holds_report(run, prefix):
        return read_report(client, run_id, prefix, metrics)
    held = [key.partition("/")[2] or None for key in sorted(run.data.tags) if key.partition("/")[0] == marker("report")]
    if held:
        raise InputError(f"The run {run.info.run_name!r} has no report with {prefix=}. Use one of: {listing(held)}.")
    advice = " Each model's is in a child run." if marker("leaderboard", prefix) in run.data.tags else ""
    raise InputError(f"The run {run.info.run_name!r} holds no report.{advice}")


def write_report(
    client: MlflowClient,
    run: Run,
    report: Report,
    *,
    prefix: str | None = None,
    html: bool = True,
    tags: Mapping[str, str] | None = None,
    files: Mapping[str, bytes] | None = None,
    params: Mapping[str, str] | None = None,
) -> dict[str, float]:
    """Write a report, with further tags and files, and leave the run open. Returns its single numbers."""
    content = ReportContent(report, prefix, html, telling_name(run))
    content.files.update(files or {})
    content.add_params(params or {})
    content.write(client, run, points(content.headline), tags=tags)
    return content.headline


def read_report(client: MlflowClient, run_id: str, prefix: str | None = None, metrics: Sequence[Metric] = ()) -> Report:
    """The report that a run holds. `metrics` are the user's own, if it was scored with any."""
    with tempfile.TemporaryDirectory() as folder:
        path = client.download_artifacts(run_id, joined(FOLDER, prefix, SUMS), folder)
        return Report.from_bytes(Path(path).read_bytes(), metrics)


def holds_report(run: Run, prefix: str | None = None) -> bool:
    return marker("report", prefix) in run.data.tags
