"""A report as an MLflow run holds it: metrics, params, a description and artifacts."""

from __future__ import annotations

import contextvars
import json
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
from mlflow import MlflowClient
from mlflow.entities import Metric as Point
from mlflow.entities import Param, Run, RunTag
from mlflow.exceptions import MlflowException

from aheadscore.errors import InputError, listing
from aheadscore.metrics import Metric
from aheadscore.pages import to_html
from aheadscore.results import Report
from aheadscore.tracking import private
from aheadscore.tracking.descriptions import SAMPLES, description_tag, name_tag, telling_name
from aheadscore.tracking.evaluator import needs_new_run

FORMAT_VERSION = 1
FOLDER = "aheadscore"
SUMS = "sums.bin"
MOST_POINTS = 1_000
_PARAMS = ("season", "scale", "freq")
_NAME = re.compile(r"[\w\-][\w.\- ]{0,99}")


def log(report: Report, run_id: str | None = None, prefix: str | None = None, html: bool = True) -> str:
    """Log a report to the given MLflow run, else the active one, else a new one. Returns the run's id.

    A second report in one run needs a `prefix`, which leads its keys and names its folder of artifacts.
    """
    record, client = RunContent(report, prefix, html), MlflowClient()
    scalars = points(record.headline, model_id=None if run_id else mlflow.get_active_model_id())
    rename = not run_id and needs_new_run()
    with ExitStack() as started:
        run_id = run_id or (mlflow.active_run() or started.enter_context(mlflow.start_run())).info.run_id
        record.write(client, client.get_run(run_id), scalars, rename=rename)
    return run_id


def load(run_id: str, prefix: str | None = None, metrics: Sequence[Metric] = ()) -> Report:
    """The report that an MLflow run holds, under `prefix` if it was logged with one.

    Metrics of your own come back only if you pass them again as `metrics`.
    """
    client, prefix = MlflowClient(), checked_prefix(prefix)
    try:
        run = client.get_run(run_id)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        raise InputError(f"There is no run with the id {run_id!r} in the MLflow at {client.tracking_uri}.") from None
    if holds_report(run, prefix):
        return read_report(client, run_id, prefix, metrics)
    held = [key.partition("/")[2] or None for key in sorted(run.data.tags) if key.partition("/")[0] == _marker(None)]
    if held:
        raise InputError(f"The run {run.info.run_name!r} has no report with {prefix=}. Use one of: {listing(held)}.")
    raise InputError(f"The run {run.info.run_name!r} holds no report.")


def write_report(
    client: MlflowClient,
    run: Run,
    report: Report,
    *,
    prefix: str | None = None,
    html: bool = True,
    tags: Mapping[str, str] | None = None,
    files: Mapping[str, bytes] | None = None,
) -> dict[str, float]:
    """Write a report, with further tags and files, and leave the run open. Returns the `all` metrics."""
    record = RunContent(report, prefix, html, telling_name(run))
    record.files.update(files or {})
    record.write(client, run, points(record.headline), tags=tags)
    return record.headline


def read_report(client: MlflowClient, run_id: str, prefix: str | None = None, metrics: Sequence[Metric] = ()) -> Report:
    """The report that a run holds. `metrics` are the user's own, if it was scored with any."""
    with tempfile.TemporaryDirectory() as folder:
        path = client.download_artifacts(run_id, joined(FOLDER, prefix, SUMS), folder)
        return Report.from_bytes(Path(path).read_bytes(), metrics)


def holds_report(run: Run, prefix: str | None = None) -> bool:
    return _marker(prefix) in run.data.tags


def refuse_second_report(run: Run, prefix: str | None) -> None:
    """MLflow would keep both reports' points in each curve, and only the later artifacts."""
    if holds_report(run, prefix):
        raise InputError(
            f"The run {run.info.run_name!r} already holds a report{f' with the prefix {prefix!r}' if prefix else ''}. "
            'Start another run, or give this report a prefix of its own, such as prefix="holdout".'
        )


def checked_prefix(prefix: object) -> str | None:
    if prefix is None or prefix == "":
        return None
    if not isinstance(prefix, str) or not all(map(_NAME.fullmatch, prefix.removesuffix("/").split("/"))):
        raise InputError(f"prefix={prefix!r} is not valid: use up to 100 letters, digits, spaces and the marks _ - .")
    return prefix.removesuffix("/")


def joined(*parts: str | None) -> str:
    return "/".join(filter(None, parts))


def points(values: Mapping[str, float], step: int = 0, **links: str | None) -> list[Point]:
    now = int(time.time() * 1000)
    return [Point(key, float(value), now, int(step), **links) for key, value in values.items()]


class RunContent:
    """All that a report puts in a run. It is rendered in full first, so that a fault here writes nothing."""

    def __init__(self, report: Report, prefix: str | None, html: bool, subject: str | None = None) -> None:
        """`subject` says what was scored, for the page's title and the run's name."""
        if not isinstance(report, Report):
            raise InputError(f"Only a Report from aheadscore.score can be logged, not a {type(report).__name__}.")
        if unfit := [metric.name for metric in report.metrics if not _NAME.fullmatch(metric.name)]:
            raise InputError(f"MLflow cannot store a metric named {listing(unfit)}. Use letters, digits and _ - .")
        self.report, self.prefix, self.subject = report, checked_prefix(prefix), subject
        self.folder = joined(FOLDER, self.prefix)
        self.accuracy = report.to_dict()
        self.details = {
            "formatVersion": FORMAT_VERSION,
            "settings": report.settings,
            "counts": report.counts,
            "notes": list(report.notes),
        }
        self.series = report.by_series()
        self.headline = self._values("all", self.accuracy["all"])
        self.files = {
            "accuracy.json": _json(self.accuracy),
            "details.json": _json(self.details),
            "series.parquet": self.series.to_parquet(index=False),
            SUMS: report.to_bytes(),
        }
        if html:
            self.files["report.html"] = to_html(report, subject).encode()

    def write(
        self,
        client: MlflowClient,
        run: Run,
        scalars: Sequence[Point],
        tags: Mapping[str, str] | None = None,
        rename: bool = False,
    ) -> None:
        """`scalars` are the headline values that nobody else will log."""
        refuse_second_report(run, self.prefix)
        self._upload(client, run)
        labels = description_tag(run, self.report, self.accuracy, self.prefix)
        if rename:
            labels |= name_tag(run, self.subject or self.report.settings["columns"].get("forecast") or "forecast")
        labels |= {_marker(self.prefix): str(FORMAT_VERSION), **(tags or {})}
        _log_batch(
            client,
            run.info.run_id,
            metrics=[*scalars, *self._curves()],
            params=list(self._params()),
            tags=[RunTag(key, value) for key, value in labels.items()],
        )

    def _upload(self, client: MlflowClient, run: Run) -> None:
        """All of the files or, after a full disk or Ctrl-C, none. Other reports may share the folder."""
        with tempfile.TemporaryDirectory() as folder:
            for name, content in self.files.items():
                Path(folder, name).write_bytes(content)
            try:
                client.log_artifacts(run.info.run_id, folder, self.folder)
            except (OSError, KeyboardInterrupt):
                with suppress(Exception):  # the first fault is the one to report
                    store = private.artifact_store(client, run)
                    for name in self.files:
                        store.delete_artifacts(joined(self.folder, name))
                raise

    def _values(self, section: str, entry: Mapping[str, Any]) -> dict[str, float]:
        """An entry's defined values by their keys. The confusion matrix gives a key for each count."""
        values: dict[str, float] = {}
        for sample in SAMPLES:
            for name, value in (entry[sample] or {}).items():
                values |= {
                    joined(self.prefix, sample, section, key): number
                    for key, number in (value if isinstance(value, dict) else {name: value}).items()
                    if number is not None
                }
        return values

    def _curves(self) -> Iterator[Point]:
        last_steps = {one.name: one.last for one in self.report.bins}
        for entry in _thinned(self.accuracy["bin"]):
            yield from points(self._values("bin", entry), last_steps[entry["name"]])
        for entry in _thinned(self.accuracy["samplesAhead"]):
            yield from points(self._values("samplesAhead", entry), int(entry["name"]))

    def _params(self) -> Iterator[Param]:
        """A param can be written only once, so ours leave plain names such as `season` to the user."""
        for name in _PARAMS:
            if (setting := self.report.settings.get(name)) is not None:
                yield Param(f"aheadscore.{joined(self.prefix, name)}", str(setting))


def _marker(prefix: str | None) -> str:
    return joined("aheadscore.report", prefix)


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode()


def _thinned(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = np.linspace(0, len(entries) - 1, min(len(entries), MOST_POINTS)).round().astype(int)
    return [entries[index] for index in kept]


def _log_batch(client: MlflowClient, run_id: str, **batch: Any) -> None:
    """MLflow links each point to the thread's active model, then fetches them all whenever that model is used."""
    if mlflow.get_active_model_id() is None:
        client.log_batch(run_id, **batch, synchronous=True)
        return
    context = contextvars.copy_context()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: context.run(client.log_batch, run_id, **batch, synchronous=True)).result()
