"""A readable name and description for a run. What the user wrote is never replaced."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from mlflow.entities import Run
from mlflow.utils.mlflow_tags import MLFLOW_RUN_NAME, MLFLOW_RUN_NOTE
from mlflow.utils.name_utils import _GENERATOR_NOUNS, _GENERATOR_PREDICATES

from aheadscore.report import Report
from aheadscore.report.display import headline_metrics, number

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
    """A Markdown table of the headline numbers. A prefix or a metric's name holds no backtick, so it stays text."""
    sides = {sample: overall[sample] for sample in SAMPLES if overall[sample]}
    title = f"{_HEADING}{f' of `{prefix}`' if prefix else ''}**"
    if not sides:
        return f"{title}: no row could be scored."
    first = next(iter(sides.values()))
    names = [name for name in headline_metrics(report) if isinstance(first[name], (int, float))]
    rows = [["Sample", "Rows", *(f"`{name}`" for name in names)], ["---", *["---:"] * (len(names) + 1)]]
    for sample, values in sides.items():
        scored = report.counts[sample]["scored"]
        rows.append([SAMPLES[sample], f"{scored:,}", *(number(values[name]) for name in names)])
    return "\n".join([title, "", *(f"| {' | '.join(row)} |" for row in rows)])
