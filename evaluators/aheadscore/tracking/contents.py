"""What a result puts in a run: metrics, params, a description and files."""

from __future__ import annotations

import contextvars
import json
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Metric as Point
from mlflow.entities import Param, Run, RunTag

from aheadscore.errors import InputError, listing
from aheadscore.pages import to_html
from aheadscore.results import Report
from aheadscore.table.kept.storing import KeptRows, as_parquet
from aheadscore.tracking import keys, private
from aheadscore.tracking.descriptions import describe_report, description_tag, name_tag
from aheadscore.tracking.keys import joined

FORMAT_VERSION = 1
FOLDER = "aheadscore"
SUMS = "sums.bin"
ROWS_FILE = "rows.parquet"
_PARAMS = ("season", "scale", "freq")


def marker(kind: str, prefix: str | None = None) -> str:
    """The tag which says that a run holds the whole of a report, a leaderboard or a comparison."""
    return joined(f"aheadscore.{kind}", prefix)


def refuse_second(run: Run, kind: str, prefix: str | None) -> None:
    """MLflow would keep both results' points in each curve, and only the later artifacts."""
    if marker(kind, prefix) in run.data.tags:
        raise InputError(
            f"The run {run.info.run_name!r} already holds a {kind}{f' with the prefix {prefix!r}' if prefix else ''}. "
            f'Start another run, or give this {kind} a prefix of its own, such as prefix="holdout".'
        )


def points(values: Mapping[str, float], step: int = 0, **links: str | None) -> list[Point]:
    now = int(time.time() * 1000)
    return [Point(key, float(value), now, int(step), **links) for key, value in values.items()]


def as_json(value: object) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode()


@dataclass
class RunContent:
    """It is rendered in full before any of it is written, so that a fault in rendering writes nothing."""

    kind: str
    prefix: str | None
    subject: str
    """What was scored, for the run's name."""
    description: str
    headline: dict[str, float]
    """The single numbers, which `write` leaves to its caller, as MLflow's `evaluate` may log them itself."""
    curves: list[Point] = field(default_factory=list)
    params: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)

    def keep(self, rows: KeptRows | None) -> None:
        """Add the scored rows, or why there are none."""
        if rows and rows.table is not None:
            self.files[ROWS_FILE] = as_parquet(rows.table)
            self.tags[marker("kept_rows", self.prefix)] = str(len(rows.table))
        elif rows:
            self.tags[marker("no_rows", self.prefix)] = rows.why_not
            self.description += f"\n\nNo rows were kept: {rows.why_not}."

    @property
    def folder(self) -> str:
        return joined(FOLDER, self.prefix)

    def add_params(self, params: Mapping[str, str]) -> None:
        self.params |= {f"aheadscore.{joined(self.prefix, name)}": value for name, value in params.items()}

    def write(
        self,
        client: MlflowClient,
        run: Run,
        scalars: Sequence[Point],
        tags: Mapping[str, str] | None = None,
        rename: bool = False,
    ) -> None:
        """`scalars` are the headline values that nobody else will log."""
        refuse_second(run, self.kind, self.prefix)
        self._upload(client, run)
        labels = description_tag(run, self.description) | (name_tag(run, self.subject) if rename else {})
        labels |= {marker(self.kind, self.prefix): str(FORMAT_VERSION), **self.tags, **(tags or {})}
        _log_batch(
            client,
            run.info.run_id,
            metrics=[*scalars, *self.curves],
            params=[Param(key, value) for key, value in self.params.items()],
            tags=[RunTag(key, value) for key, value in labels.items()],
        )

    def _upload(self, client: MlflowClient, run: Run) -> None:
        """All of the files or, after a full disk or Ctrl-C, none. Other reports may share the folder."""
        with tempfile.TemporaryDirectory() as folder:
            for name, content in self.files.items():
                Path(folder, name).write_bytes(content)
            store = private.artifact_store(client, run)
            try:
                store.log_artifacts(folder, self.folder)
            except (OSError, KeyboardInterrupt):
                with suppress(Exception):  # the first fault is the one to report
                    for name in self.files:
                        store.delete_artifacts(joined(self.folder, name))
                raise


class ReportContent(RunContent):
    def __init__(self, report: Report, prefix: str | None, html: bool, title: str | None = None) -> None:
        if unfit := [metric.name for metric in report.metrics if not keys.NAME.fullmatch(metric.name)]:
            raise InputError(f"MLflow cannot store a metric named {listing(unfit)}. Use letters, digits and _ - .")
        self.accuracy, self.series = report.to_dict(), report.by_series()
        self.slices = keys.keyed_slices(report, prefix)
        self.details = {
            "formatVersion": FORMAT_VERSION,
            "settings": report.settings,
            "counts": report.counts,
            "notes": list(report.notes),
            "findings": [finding.to_dict() for finding in report.findings],
        }
        files = {
            "accuracy.json": as_json(self.accuracy),
            "details.json": as_json(self.details),
            "series.parquet": self.series.to_parquet(index=False),
            SUMS: report.to_bytes(),
        }
        if len(self.slices):
            files["slices.parquet"] = self.slices.to_parquet(index=False)
        if html:
            files["report.html"] = to_html(report, title).encode()
        overall = self.accuracy["all"]
        super().__init__(
            kind="report",
            prefix=prefix,
            subject=title or report.settings["columns"].get("forecast") or "forecast",
            description=describe_report(report, overall, prefix),
            headline=keys.overall_values(report, overall, prefix) | keys.slice_values(report, self.slices),
            curves=[point for values in keys.curve_values(report, self.accuracy, prefix) for point in points(*values)],
            # A param can be written only once, so ours leave plain names such as `season` to the user.
            params={
                f"aheadscore.{joined(prefix, name)}": str(report.settings[name])
                for name in _PARAMS
                if report.settings.get(name) is not None
            },
            files=files,
        )
        self.keep(report.kept_rows)


def _log_batch(client: MlflowClient, run_id: str, **batch: Any) -> None:
    """MLflow links each point to the thread's active model, then fetches them all whenever that model is used."""
    if mlflow.get_active_model_id() is None:
        client.log_batch(run_id, **batch, synchronous=True)
        return
    context = contextvars.copy_context()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: context.run(client.log_batch, run_id, **batch, synchronous=True)).result()
