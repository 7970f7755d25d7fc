"""A readable name and description for a run. What the user wrote is never replaced."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from mlflow.entities import Run
from mlflow.utils.mlflow_tags import MLFLOW_RUN_NAME, MLFLOW_RUN_NOTE
from mlflow.utils.name_utils import _GENERATOR_NOUNS, _GENERATOR_PREDICATES

from aheadscore.errors import plural
from aheadscore.results import Report
from aheadscore.results.report_text import headline_metrics, number

SAMPLES = {"outOfSample": "Out of sample", "inSample": "In sample"}
_HEADING = "**Forecast accuracy"
_LONGEST_NOTE = 5_000


def run_labels(
    run: Run, report: Report, accuracy: Mapping[str, Any], prefix: str | None, subject: str | None
) -> dict[str, str]:
    tags = {}
    if chosen_name(run) is None:
        subject = subject or report.settings["columns"].get("forecast") or "forecast"
        tags[MLFLOW_RUN_NAME] = f"{subject[:200]} ({run.info.run_id[:6]})"
    earlier = run.data.tags.get(MLFLOW_RUN_NOTE, "")
    note = f"{earlier}\n\n{_description(report, accuracy['all'], prefix)}".strip()
    if note.startswith(_HEADING) and len(note) <= _LONGEST_NOTE:
        tags[MLFLOW_RUN_NOTE] = note
    return tags


def chosen_name(run: Run) -> str | None:
    """The run's name, unless MLflow made it up, as in `gentle-crow-412`."""
    words = re.fullmatch(r"(\w+)-(\w+)-\d+", run.info.run_name)
    return None if words and words[1] in _GENERATOR_PREDICATES and words[2] in _GENERATOR_NOUNS else run.info.run_name


def _description(report: Report, overall: Mapping[str, Any], prefix: str | None) -> str:
    """The headline numbers in Markdown. A prefix or a metric's name holds no backtick, so it stays text."""
    lines = []
    for sample, words in SAMPLES.items():
        if values := overall[sample]:
            names = [name for name in headline_metrics(report) if isinstance(values[name], (int, float))]
            numbers = "".join(f", `{name}` **{number(values[name])}**" for name in names)
            lines.append(f"- {words}: {plural(report.counts[sample]['scored'], 'row')}{numbers}")
    return "\n".join([f"{_HEADING}{f' of `{prefix}`' if prefix else ''}**", "", *(lines or ["No row was scored."])])
