"""A readable name and description for a run. What the user wrote is never replaced."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from mlflow.entities import Run

from aheadscore.errors import plural
from aheadscore.results import Report
from aheadscore.results.report_text import headline_metrics, number

SAMPLES = {"outOfSample": "Out of sample", "inSample": "In sample"}
NOTE_TAG = "mlflow.note.content"
_HEADING = "**Forecast accuracy"
_LONGEST_NOTE = 5_000


def name_tag(run: Run, subject: str) -> dict[str, str]:
    """For a run that was started only to hold a result, and so has a name that MLflow made up."""
    return {"mlflow.runName": f"{subject[:200]} ({run.info.run_id[:6]})"}


def description_tag(run: Run, report: Report, accuracy: Mapping[str, Any], prefix: str | None) -> dict[str, str]:
    earlier = run.data.tags.get(NOTE_TAG, "")
    note = f"{earlier}\n\n{_description(report, accuracy['all'], prefix)}".strip()
    return {NOTE_TAG: note} if note.startswith(_HEADING) and len(note) <= _LONGEST_NOTE else {}


def telling_name(run: Run) -> str | None:
    """The run's name as a page's title, unless it looks made up, like `gentle-crow-412`."""
    return None if re.fullmatch(r"[a-z]+-[a-z]+-\d+", run.info.run_name) else run.info.run_name


def _description(report: Report, overall: Mapping[str, Any], prefix: str | None) -> str:
    """The headline numbers in Markdown. A prefix or a metric's name holds no backtick, so it stays text."""
    lines = []
    for sample, words in SAMPLES.items():
        if values := overall[sample]:
            names = [name for name in headline_metrics(report) if isinstance(values[name], (int, float))]
            numbers = "".join(f", `{name}` **{number(values[name])}**" for name in names)
            lines.append(f"- {words}: {plural(report.counts[sample]['scored'], 'row')}{numbers}")
    return "\n".join([f"{_HEADING}{f' of `{prefix}`' if prefix else ''}**", "", *(lines or ["No row was scored."])])
