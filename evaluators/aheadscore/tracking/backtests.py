"""Find the report that a registered version earned before it was deployed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from aheadscore.errors import InputError
from aheadscore.metrics import Metric
from aheadscore.results import Report
from aheadscore.tracking.contents import FOLDER, SUMS
from aheadscore.tracking.files import read_file
from aheadscore.tracking.keys import joined
from aheadscore.tracking.logging import holds_report
from aheadscore.tracking.registry import model_id_of, version_tags

BACKTEST_TAG = "aheadscore.backtest"
_HEADLINE = re.compile(r"(?:(?P<prefix>.+)/)?outOfSample/all/[^/]+")
_ABSENT = "RESOURCE_DOES_NOT_EXIST"


def find_backtest(client: MlflowClient, version: ModelVersion, metrics: Sequence[Metric] = ()) -> Report | None:
    """The report of the version's backtest, if it has one."""
    place = locate_backtest(client, version)
    return read_backtest(client, *place, metrics) if place else None


def read_backtest(client: MlflowClient, run: Run, prefix: str | None, metrics: Sequence[Metric]) -> Report:
    return Report.from_bytes(read_file(client, run, joined(FOLDER, prefix, SUMS)), metrics)


def locate_backtest(client: MlflowClient, version: ModelVersion) -> tuple[Run, str | None] | None:
    """The run and prefix: the run that the version's tag names, else its model's latest evaluation, else its own."""
    if chosen := version_tags(version).get(BACKTEST_TAG):
        if not ((run := _live_run(client, chosen)) and holds_report(run)):
            raise InputError(
                f"The tag {BACKTEST_TAG} of {version.name!r} version {version.version} is {chosen!r}, "
                "which is not the id of a run that holds a report. Correct the tag or delete it."
            )
        return run, None
    for run_id, prefix in _evaluations(client, version):
        if (run := _live_run(client, run_id)) and holds_report(run, prefix):
            return run, prefix
    # If the run made several models, its report may be about any of them.
    run = _live_run(client, version.run_id) if version.run_id else None
    if run and holds_report(run) and not (run.outputs and len(run.outputs.model_outputs) > 1):
        return run, None
    return None


def logged_model(client: MlflowClient, model_id: str | None) -> LoggedModel | None:
    """None for a model that this store does not know, such as one copied from another."""
    try:
        return client.get_logged_model(model_id) if model_id else None
    except MlflowException as error:
        if error.error_code != _ABSENT:
            raise
        return None


def _evaluations(client: MlflowClient, version: ModelVersion) -> Iterator[tuple[str, str | None]]:
    """The run and prefix of each report that is linked to the version's model, latest first."""
    model = logged_model(client, model_id_of(version))
    linked = sorted((model and model.metrics) or [], key=lambda point: -point.timestamp)
    keys = ((point.run_id, _HEADLINE.fullmatch(point.key)) for point in linked)
    yield from dict.fromkeys((run_id, key["prefix"]) for run_id, key in keys if run_id and key)


def _live_run(client: MlflowClient, run_id: str) -> Run | None:
    try:
        run = client.get_run(run_id)
    except MlflowException as error:
        if error.error_code != _ABSENT:
            raise
        return None
    return run if run.info.lifecycle_stage == "active" else None
